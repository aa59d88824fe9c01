"""The centre lines of all frames to the cracks of one road, in drive coordinates: x = along_m, y = across_m."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from crackkit.assemble.areas import NO_OUTLINES, join_areas, rims_of
from crackkit.assemble.crack_tables import RoadTables, no_tables, tables_of
from crackkit.assemble.regions import holders
from crackkit.assemble.seams import TIE_M, Footprints, sew
from crackkit.assemble.segments import Segments
from crackkit.cores import on_all_cores
from crackkit.intervals import stretches
from crackkit.labels import Class
from crackkit.measure.graph import mean_by
from crackkit.measure.lines import lines_of
from crackkit.measure.polylines import Runs

# The road is worked in parts of about this many segments, cut where no crack comes near.
# To bound memory, cracking that runs unbroken for more (about 25 km of crack) is cut between two frames.
_PART_SEGMENTS, _MOST_SEGMENTS = 100_000, 1_000_000
_CLEAR_M = 3 * TIE_M
# ASTM D6433: edge cracks lie within 0.5 m of the pavement's edge.
EDGE_M = 0.5
_NO_VERGES = np.empty(0, object)


@dataclass(frozen=True)
class RoadCracks:
    """`cracks`, one a row; their `pieces` of at most 0.25 m; and the `patterns`: the area distresses.

    All the cracks in a pattern are one row of `cracks`.
    """

    cracks: pd.DataFrame
    pieces: pd.DataFrame
    patterns: pd.DataFrame
    # The geometry of what the model took for joints, in every frame. Whether they are depends on the surface.
    joint_areas: pd.DataFrame = field(default_factory=lambda: NO_OUTLINES[["geometry"]])


def join_cracks(
    lines: pa.Table,
    frames: pd.DataFrame,
    seen: pd.DataFrame,
    outlines: pd.DataFrame = NO_OUTLINES,
    verges: np.ndarray = _NO_VERGES,
) -> RoadCracks:
    """Join `lines` (of `LINES_SCHEMA`, in any order) as a placement's `frames` and `seen` lay them on the road.

    The frames' `outlines` (image, area and geometry) and `verges` are already in drive coordinates.
    """
    frames = frames[frames["image"].isin(seen["image"])].sort_values(["along_m", "left_m", "image"])
    ground = _ground(frames, seen)
    frame = pc.index_in(lines["image"], pa.array(frames["image"], pa.string())).fill_null(-1).to_numpy()
    areas = join_areas(outlines.assign(frame=pd.Index(frames["image"]).get_indexer(outlines["image"])), ground)
    rims = shapely.STRtree(rims_of(areas, np.append(verges, outlines["geometry"][outlines["area"] == Class.COVER])))
    by_place = shapely.STRtree(areas["geometry"].to_numpy(object))

    def joined(part: tuple[np.ndarray, shapely.Geometry]) -> RoadTables:
        rows, strip = part
        own = areas.iloc[np.sort(by_place.query(strip))]
        own = own.assign(geometry=shapely.intersection(own["geometry"].to_numpy(object), strip))
        segments = sew(_placed(lines.take(rows), frame[rows], ground), ground)
        own_rims = deepcopy(rims.geometries[rims.query(strip)])  # searching a shape changes it, so threads share none
        return tables_of(segments.take(holders(own_rims, segments.middles) < 0), own, ground)

    parts, cracks, patterns = [no_tables()], 0, 0
    for part in on_all_cores(joined, _parts(lines, frame, shapely.bounds(by_place.geometries), ground)):
        parts.append(part.numbered_from(cracks, patterns))
        cracks, patterns = cracks + len(part.cracks), patterns + len(part.patterns)
    tables = RoadTables(*(pd.concat(each, ignore_index=True) for each in zip(*parts, strict=True)))
    road = RoadCracks(*tables, outlines.loc[outlines["area"] == Class.JOINT, ["geometry"]].reset_index(drop=True))
    _name_edge_cracks(road, verges)
    return road


def _name_edge_cracks(road: RoadCracks, verges: np.ndarray) -> None:
    """A crack outside the patterns is an edge crack if most of it runs by a verge."""
    crack, length_m = road.pieces["crack_id"].to_numpy(), road.pieces["length_m"].to_numpy()
    middles = (road.pieces["along_m"] + 1j * road.pieces["across_m"]).to_numpy()
    near = holders(shapely.buffer(verges, EDGE_M, quad_segs=2), middles) >= 0
    edge = (mean_by(crack, near, length_m) > 0.5) & road.cracks["pattern_id"].isna().to_numpy()
    road.cracks.loc[edge, "kind"] = road.pieces.loc[edge[crack], "kind"] = "edge"


def _ground(frames: pd.DataFrame, seen: pd.DataFrame) -> Footprints:
    corner = frames[["along_m", "left_m"]].to_numpy(float)
    pictures = np.hstack([corner, corner + frames[["length_m", "width_m"]].to_numpy(float)])
    seen_by = pd.Index(frames["image"]).get_indexer(seen["image"])
    order = np.argsort(seen_by, kind="stable")
    bounds = seen[["along_from_m", "across_from_m", "along_to_m", "across_to_m"]].to_numpy(float)[order]
    return Footprints(pictures, bounds, seen_by[order], shapely.STRtree(shapely.box(*bounds.T)))


def _parts(
    lines: pa.Table, frame: np.ndarray, area_bounds: np.ndarray, ground: Footprints
) -> Iterator[tuple[np.ndarray, shapely.Geometry]]:
    """Rows of the placed frames' lines, and the strip of road that they lie in, part after part."""
    rows = np.flatnonzero(frame >= 0)
    points = Runs(pc.list_value_length(lines["y_m"]).to_numpy())
    down_m, top_m = pc.list_flatten(lines["y_m"]).to_numpy(), ground.pictures[frame[rows], 2]
    low, high = (top_m - extreme.reduceat(down_m, points.first)[rows] for extreme in (np.maximum, np.minimum))
    # The areas are sorted in among the lines, as things of no size, so that a cut in the clear misses them too.
    low, high = np.append(low, area_bounds[:, 0]), np.append(high, area_bounds[:, 2])
    counts = np.append(points.counts[rows], np.zeros(len(area_bounds), int))
    stretch = stretches(low, high + _CLEAR_M)
    sizes = np.bincount(stretch, counts).astype(np.int64)
    part = ((np.cumsum(sizes) - sizes) // _PART_SEGMENTS)[stretch]

    frame = np.append(frame[rows], np.searchsorted(ground.pictures[:, 0], area_bounds[:, 0]))
    before = np.cumsum(np.bincount(frame, counts)).astype(np.int64)[frame]
    forced = np.where(sizes[stretch] > _MOST_SEGMENTS, before // _MOST_SEGMENTS, 0)
    order = np.lexsort([frame, forced, part])
    chosen = np.split(order, np.flatnonzero(np.diff(part[order]) | np.diff(forced[order])) + 1) if len(order) else []
    edges = np.array([*(low[own].min() - _CLEAR_M / 2 for own in chosen), 1e9])
    for own, strip in zip(chosen, shapely.box(edges[:-1], -1e3, edges[1:], 1e3), strict=True):
        yield rows[own[own < len(rows)]], strip


def _placed(table: pa.Table, frame: np.ndarray, ground: Footprints) -> Segments:
    lines = lines_of(table)
    ends, frame = lines.end_points, np.repeat(frame, lines.counts)
    along = ground.pictures[frame, 2, None] - lines.y_m[ends]
    across = ground.pictures[frame, 1, None] + lines.x_m[ends]
    return Segments(along + 1j * across, frame, *(getattr(lines, name) for name in Segments._fields[2:]))
