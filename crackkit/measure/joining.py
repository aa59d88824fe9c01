"""The centre lines of all frames to the cracks of one road, in drive coordinates: x = along_m, y = across_m."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from crackkit.measure.crack_tables import RoadTables, no_tables, tables_of
from crackkit.measure.lines import SEGMENT_COLUMNS, lines_of
from crackkit.measure.polylines import Runs
from crackkit.measure.seams import TIE_M, Ground, sew
from crackkit.measure.segments import Segments, stretches

# The road is worked in parts of about this many segments, cut where no crack comes near.
# To bound memory, cracking that runs unbroken for more (about 25 km of crack) is cut between two frames.
_PART_SEGMENTS, _MOST_SEGMENTS = 100_000, 1_000_000
_CLEAR_M = 3 * TIE_M


@dataclass(frozen=True)
class RoadCracks:
    """`cracks`, one a row; their `pieces` of at most 0.25 m; and the `patterns`: nets, each also one crack."""

    cracks: pd.DataFrame
    pieces: pd.DataFrame
    patterns: pd.DataFrame


def join_cracks(lines: pa.Table, frames: pd.DataFrame, seen: pd.DataFrame) -> RoadCracks:
    """Join `lines` (of `LINES_SCHEMA`, in any order) as a placement's `frames` and `seen` lay them on the road."""
    frames = frames[frames["image"].isin(seen["image"])].sort_values(["along_m", "left_m", "image"])
    ground = _ground(frames, seen)
    frame = pc.index_in(lines["image"], pa.array(frames["image"], pa.string())).fill_null(-1).to_numpy()
    parts: list[RoadTables] = [no_tables()]
    cracks = patterns = 0
    for rows in _parts(lines, frame, ground):
        segments = sew(_placed(lines.take(rows), frame[rows], ground), ground)
        if len(segments.ends):
            parts.append(tables_of(segments, ground, cracks, patterns))
            cracks, patterns = cracks + len(parts[-1].cracks), patterns + len(parts[-1].patterns)
    return RoadCracks(*(pd.concat(tables, ignore_index=True) for tables in zip(*parts, strict=True)))


def _ground(frames: pd.DataFrame, seen: pd.DataFrame) -> Ground:
    corner = frames[["along_m", "left_m"]].to_numpy(float)
    pictures = np.hstack([corner, corner + frames[["length_m", "width_m"]].to_numpy(float)])
    seen_by = pd.Index(frames["image"]).get_indexer(seen["image"])
    order = np.argsort(seen_by, kind="stable")
    bounds = seen[["along_from_m", "across_from_m", "along_to_m", "across_to_m"]].to_numpy(float)[order]
    return Ground(pictures, bounds, seen_by[order], shapely.STRtree(shapely.box(*bounds.T)))


def _parts(lines: pa.Table, frame: np.ndarray, ground: Ground) -> Iterator[np.ndarray]:
    """Rows of the placed frames, part after part of the road."""
    rows = np.flatnonzero(frame >= 0)
    if not len(rows):
        return
    rows = rows[np.argsort(frame[rows], kind="stable")]
    points = Runs(pc.list_value_length(lines["y_m"]).to_numpy())
    down_m, top_m = pc.list_flatten(lines["y_m"]).to_numpy(), ground.pictures[frame[rows], 2]
    low, high = (top_m - extreme.reduceat(down_m, points.first)[rows] for extreme in (np.maximum, np.minimum))
    stretch = stretches(low, high + _CLEAR_M)
    sizes = np.bincount(stretch, points.counts[rows]).astype(np.int64)
    part = ((np.cumsum(sizes) - sizes) // _PART_SEGMENTS)[stretch]
    before = np.cumsum(points.counts[rows])[np.searchsorted(frame[rows], frame[rows])]
    forced = np.where(sizes[stretch] > _MOST_SEGMENTS, before // _MOST_SEGMENTS, 0)
    order = np.lexsort([forced, part])
    yield from np.split(rows[order], np.flatnonzero(np.diff(part[order]) | np.diff(forced[order])) + 1)


def _placed(table: pa.Table, frame: np.ndarray, ground: Ground) -> Segments:
    lines = lines_of(table)
    ends, frame = lines.end_points, np.repeat(frame, lines.counts)
    along = ground.pictures[frame, 2, None] - lines.y_m[ends]
    across = ground.pictures[frame, 1, None] + lines.x_m[ends]
    return Segments(along + 1j * across, frame, *(getattr(lines, name) for name in SEGMENT_COLUMNS))
