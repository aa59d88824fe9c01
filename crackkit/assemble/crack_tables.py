"""A road's connected segments to its tables of cracks, pieces and patterns."""

from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from crackkit.assemble.areas import NO_AREAS
from crackkit.assemble.kinds import TWIG_M, group_branches, kind_by_angle
from crackkit.assemble.patterns import Pattern
from crackkit.assemble.regions import find_regions
from crackkit.assemble.seams import Footprints
from crackkit.assemble.segments import Branches, Segments, branches_of
from crackkit.distresses import KINDS
from crackkit.measure.graph import max_by, mean_by
from crackkit.measure.polylines import Runs, as_xy

PIECE_M = 0.25
_GEOMETRY_TOLERANCE_M = 0.004


class RoadTables(NamedTuple):
    cracks: pd.DataFrame
    pieces: pd.DataFrame
    patterns: pd.DataFrame

    def numbered_from(self, crack: int, pattern: int) -> "RoadTables":
        firsts = {"crack_id": crack, "pattern_id": pattern}
        return RoadTables(*(t.assign(**{id: t[id] + firsts[id] for id in firsts if id in t}) for t in self))


def tables_of(segments: Segments, areas: pd.DataFrame, ground: Footprints) -> RoadTables:
    """The tables of these segments and the model's `areas`, with ids that rise along the road."""
    if not len(segments.ends):
        patterns, _ = find_regions(Branches(segments, Runs(np.zeros(0, int)), np.zeros((0, 2))), areas, ground)
        return no_tables()._replace(patterns=_patterns(patterns, no_tables().cracks))
    branches, patterns, pattern_of = _split_at_regions(branches_of(segments)[0], areas, ground)
    kinds = [pattern.kind for pattern in patterns]
    cracks, pieces, _ = crack_rows_of(branches, pattern_of, kinds)
    return RoadTables(cracks, pieces, _patterns(patterns, cracks.dropna(subset="pattern_id")))


def crack_rows_of(
    branches: Branches, pattern_of: np.ndarray, pattern_kinds: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame, np.ndarray]:
    """The cracks, their pieces, and each segment's row among the cracks. `pattern_of` has its region, or -1."""
    segments, runs, _ = branches
    net = pattern_of[runs.first]
    group, angles = group_branches(branches, net < 0)
    group = np.where(net < 0, group, len(angles) + net)
    by_place = np.argsort(np.minimum.reduceat(segments.ends.real.min(axis=1), runs.first), kind="stable")
    crack = np.empty_like(group)
    crack[by_place], groups = pd.factorize(group[by_place])
    kinds = np.append(kind_by_angle(angles), [KINDS.index(kind) for kind in pattern_kinds]).astype(int)
    identity = pd.DataFrame(
        {
            "crack_id": np.arange(len(groups)),
            "kind": pd.Categorical.from_codes(kinds[groups], KINDS),
            "pattern_id": pd.arrays.IntegerArray(groups - len(angles), groups < len(angles)),
        }
    )
    angles = np.append(angles, [np.nan] * len(pattern_kinds))[groups]
    cracks = identity.assign(angle_deg=angles, **_cracks(branches, crack))
    return cracks, _pieces(branches, crack, identity), crack[runs.owner]


@cache
def no_tables() -> RoadTables:
    """Tables with the right columns and no rows."""
    one, flag = np.ones(1), np.ones(1, bool)
    segment = Segments(np.array([[0, 1j]]), one, one, one, one, flag, flag)
    tables = tables_of(segment, NO_AREAS, Footprints(one, one, one, shapely.STRtree([])))
    return RoadTables(*(table[:0] for table in tables))


def _split_at_regions(
    branches: Branches, areas: pd.DataFrame, ground: Footprints
) -> tuple[Branches, list[Pattern], np.ndarray]:
    """Branches that lie wholly in a region or wholly outside; the regions; and each segment's region, or -1."""
    segments, runs, _ = branches
    patterns, pattern_of = find_regions(branches, areas, ground)
    if not patterns:
        return branches, patterns, pattern_of
    # A branch that only bulges out of a region is not split off.
    outside = pattern_of < 0
    bulge = outside & (np.add.reduceat(segments.length_m * outside, runs.first) < TWIG_M)[runs.owner]
    pattern_of[bulge] = np.maximum.reduceat(pattern_of, runs.first)[runs.owner[bulge]]
    branches, order = branches_of(segments, pattern_of)
    return branches, patterns, pattern_of[order]


def _cracks(branches: Branches, crack_of_branch: np.ndarray) -> dict[str, np.ndarray]:
    segments, runs, _ = branches
    crack = crack_of_branch[runs.owner]
    length_m = np.bincount(crack, segments.length_m)
    width_mm, mask_width_mm, sealed, resolved = (
        mean_by(crack, column, segments.length_m)
        for column in (segments.width_mm, segments.mask_width_mm, segments.sealed, segments.resolved)
    )

    points = np.insert(segments.ends[:, 0], runs.last + 1, segments.ends[runs.last, 1])
    parts = shapely.linestrings(as_xy(points), indices=Runs(runs.counts + 1).owner)
    order = np.argsort(crack_of_branch, kind="stable")
    geometry = shapely.multilinestrings(parts[order], indices=crack_of_branch[order])
    rectangle = shapely.oriented_envelope(geometry)
    area, sides = shapely.area(rectangle), shapely.length(rectangle) / shapely.get_dimensions(rectangle).clip(1)
    long_side = (sides + np.sqrt(np.maximum(sides**2 - 4 * area, 0))) / 2
    # A loop smaller than the tolerance would shrink to a line of no length.
    simple = shapely.simplify(geometry, _GEOMETRY_TOLERANCE_M, preserve_topology=False)
    return {
        "length_m": length_m,
        "area_m2": length_m * width_mm / 1e3,
        "mean_width_mm": width_mm,
        "max_width_mm": max_by(crack, segments.width_mm),
        "bounding_area_m2": area + long_side * width_mm / 1e3,
        "mask_area_m2": length_m * mask_width_mm / 1e3,
        "mask_width_mm": mask_width_mm,
        "sealed": sealed > 0.5,
        "width_resolved": resolved > 0.5,
        "geometry": np.where(shapely.is_valid(simple), simple, geometry),
    }


def _pieces(branches: Branches, crack_of_branch: np.ndarray, identity: pd.DataFrame) -> pd.DataFrame:
    segments, runs, _ = branches
    length_m, lengths = segments.length_m.astype(float), branches.lengths_m
    # Whole segments go to the piece that holds their middle, so the longest one is left as room.
    room = np.maximum(PIECE_M - np.maximum.reduceat(length_m, runs.first), 0.01)
    before = np.cumsum(length_m) - length_m
    place = before - before[runs.first][runs.owner] + length_m / 2
    number = (place * (np.ceil(lengths / room) / lengths)[runs.owner]).astype(int)
    starts = (runs.rank == 0) | (number != np.roll(number, 1)) | (segments.sealed != np.roll(segments.sealed, 1))
    first, piece = np.flatnonzero(starts), np.cumsum(starts) - 1
    middles, along = mean_by(piece, segments.middles, length_m), segments.ends.real
    pieces = identity.take(crack_of_branch[runs.owner[first]]).reset_index(drop=True)
    return pieces.assign(
        along_m=middles.real,
        across_m=middles.imag,
        along_extent_m=np.maximum.reduceat(along.max(axis=1), first) - np.minimum.reduceat(along.min(axis=1), first),
        across_extent_m=abs(np.add.reduceat(segments.chords.imag, first)),
        length_m=np.add.reduceat(length_m, first),
        width_mm=mean_by(piece, segments.width_mm, length_m),
        max_width_mm=np.maximum.reduceat(segments.width_mm, first),
        sealed=segments.sealed[first],
    )


def _patterns(patterns: list[Pattern], nets: pd.DataFrame) -> pd.DataFrame:
    """`nets` has one crack for each region with any."""
    ids, geometry = np.arange(len(patterns)), np.array([pattern.area for pattern in patterns], object)
    cracks = nets.set_index("pattern_id")[["length_m", "mean_width_mm"]].reindex(ids)
    return pd.DataFrame(
        {
            "pattern_id": pd.array(ids, "Int64"),
            "kind": pd.Categorical([pattern.kind for pattern in patterns], KINDS),
            "area_m2": shapely.area(geometry),
            "cell_m": np.array([pattern.cell_m for pattern in patterns], float),
            "crack_length_m": cracks["length_m"].fillna(0).to_numpy(),
            "mean_width_mm": cracks["mean_width_mm"].to_numpy(),
            "geometry": geometry,
        }
    )
