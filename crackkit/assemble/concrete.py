"""A road's cracks read again where it is concrete: its joints are no cracks, and its cells are no nets.

Only scoring knows the agency's sections, and so the surface. It calls this on the stored cracks.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from crackkit.assemble.crack_tables import crack_rows_of
from crackkit.assemble.joining import RoadCracks
from crackkit.assemble.joints import LongJoints, cross_joints, edges_of, marks_of, runs_along
from crackkit.assemble.segments import NO_SEGMENTS, Segments, branches_of
from crackkit.assemble.slabs import SLAB_COLUMNS, outlines_of, slab_ends, slabs_between
from crackkit.intervals import merge_ranges, within
from crackkit.locate.placement import TURN_M, Placement
from crackkit.locate.sharing import SIDES
from crackkit.measure.graph import max_by
from crackkit.measure.polylines import as_xy

# The joint at which concrete ends may lie this far outside it, by the error in a section's measure.
_OUTSIDE_M = 2.5
_SEGMENT_M, _ON_CUT_M = 0.05, 0.03
_SIDE_TO_SIDE = 0.85


class Concrete(NamedTuple):
    road: RoadCracks
    slabs: pd.DataFrame  # SLAB_COLUMNS and geometry, in the order driven
    cracks: Segments  # those on the concrete, outside its patches. `frame` means nothing


def read_as_concrete(road: RoadCracks, placement: Placement, jointed: np.ndarray, continuous: np.ndarray) -> Concrete:
    """`jointed` and `continuous` are the rows of along_m, from and to, of each kind of concrete."""
    concrete = merge_ranges(np.vstack([jointed, continuous]), 0.01)
    if not len(concrete):
        return Concrete(road, pd.DataFrame(columns=[*SLAB_COLUMNS, "geometry"]), NO_SEGMENTS)
    reach = concrete + np.array([-_OUTSIDE_M, _OUTSIDE_M])
    bounds = shapely.bounds(road.patterns["geometry"].to_numpy(object))
    nets = road.patterns["kind"].isin(["alligator", "block"]) & within(bounds[:, [0, 2]].mean(axis=1), concrete)
    near = road.cracks["crack_id"].isin(road.pieces["crack_id"][within(road.pieces["along_m"].to_numpy(), reach)])
    cracks = road.cracks[near]
    segments, crack, piece = _segments_of(cracks, road.pieces[road.pieces["crack_id"].isin(cracks["crack_id"])])

    slabs, joints, saw_cuts = _slabs_and_cuts(cracks, road.joint_areas, placement, jointed, continuous)
    inside = within(segments.middles.real, concrete)
    on_joint = runs_along(segments.ends, joints) | (runs_along(segments.ends, saw_cuts, _ON_CUT_M) & inside)
    in_net = cracks["pattern_id"].isin(road.patterns["pattern_id"][nets]).to_numpy()
    pattern = cracks["pattern_id"].mask(in_net).fillna(-1).to_numpy(int)[crack]
    changed = in_net | (np.bincount(crack, on_joint, len(cracks)) > 0)
    again = changed[crack] & ~on_joint
    road = _regrouped(road, cracks["crack_id"][changed], segments.take(again), pattern[again], piece[again])
    on_slabs = segments.take(~on_joint & (pattern < 0))
    return Concrete(replace(road, patterns=road.patterns[~nets].reset_index(drop=True)), slabs, on_slabs)


def _slabs_and_cuts(
    cracks: pd.DataFrame, joint_areas: pd.DataFrame, placement: Placement, jointed: np.ndarray, continuous: np.ndarray
) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The slabs, the edges of the joints that were seen, and those of other sawn lines."""
    marks = marks_of(cracks["geometry"].to_numpy(object), joint_areas["geometry"].to_numpy(object))
    lane_m, drive = placement.lane_width_m, placement.track["along_m"].to_numpy()[[0, -1]]
    verges = placement.hidden.loc[placement.hidden["verge"].astype(bool), SIDES]
    none = np.empty((0, 2), complex)
    slabs, joints, saw_cuts = [pd.DataFrame(columns=SLAB_COLUMNS)], [none], [none]
    for has_slabs, ranges in ((True, jointed), (False, continuous)):
        for from_m, to_m in merge_ranges(ranges, TURN_M / 2):
            own = marks.between(from_m - _OUTSIDE_M, to_m + _OUTSIDE_M)
            long_joints = LongJoints(own, from_m, to_m, lane_m)
            joints.append(long_joints.edges())
            # Continuously reinforced concrete has no joints across it, and its cracks may be very straight.
            cuts = own.edges[own.sure & (has_slabs | own.lengthwise)]
            if has_slabs:
                paving_ends = from_m > drive[0] + TURN_M, to_m < drive[1] - TURN_M
                lines = cross_joints(own, lane_m)
                ends = slab_ends(lines, from_m, to_m, paving_ends)
                joints.append(_across(ends[ends["how"] == "seen"], lane_m))
                slabs.append(slabs_between(ends, long_joints, verges, lane_m))
                # No loop is sawn from side to side, so such a line in the middle of a slab is a straight crack.
                near_end = within(lines["along_m"].to_numpy(), ends[["along_m"]].to_numpy() + np.array([-1, 1]))
                cuts = cuts[~runs_along(cuts, _across(lines[(lines["share"] >= _SIDE_TO_SIDE) & ~near_end], lane_m))]
            saw_cuts.append(cuts)
    rows = pd.concat(slabs, ignore_index=True).infer_objects()
    rows = rows.assign(poured=pd.factorize(rows["poured"])[0], geometry=outlines_of(rows))
    return rows, np.vstack(joints), np.vstack(saw_cuts)


def _across(lines: pd.DataFrame, lane_m: float) -> np.ndarray:
    """Edges from side to side, from rows of along_m and skew."""
    at, skew = lines[["along_m", "skew"]].to_numpy(float).T
    return at[:, None] + (skew[:, None] + 1j) * lane_m * np.array([-0.6, 0.6])


def _segments_of(cracks: pd.DataFrame, pieces: pd.DataFrame) -> tuple[Segments, np.ndarray, np.ndarray]:
    """The stored cracks cut short again, with their pieces' widths; and each segment's crack and its greatest width."""
    lines, owner = shapely.get_parts(cracks["geometry"].to_numpy(object), return_index=True)
    ends, line = edges_of(shapely.segmentize(lines, _SEGMENT_M))
    crack, chord_m = owner[line], abs(np.diff(ends)[:, 0])
    # A third axis keeps each segment to its own crack's pieces.
    places = np.column_stack([pieces["along_m"], pieces["across_m"], 1e3 * pieces["crack_id"]]).astype(float)
    wanted = np.column_stack([as_xy(ends.mean(axis=1)), 1e3 * cracks["crack_id"].to_numpy()[crack]])
    piece, own = pieces.iloc[KDTree(places).query(wanted)[1]], cracks.iloc[crack]
    length_m = chord_m * own["length_m"].to_numpy() / np.bincount(crack, chord_m)[crack].clip(1e-9)
    widths = piece["width_mm"].to_numpy(float), own["mask_width_mm"].to_numpy(float)
    flags = piece["sealed"].to_numpy(bool), own["width_resolved"].to_numpy(bool)
    widest_mm = piece.get("max_width_mm", piece["width_mm"]).to_numpy(float)  # release 0.2 did not keep it
    return Segments(ends, crack, length_m, *widths, *flags), crack, widest_mm


def _regrouped(
    road: RoadCracks, gone: pd.Series, segments: Segments, pattern: np.ndarray, widest_mm: np.ndarray
) -> RoadCracks:
    """The road without the cracks that are `gone`, and with those that the segments make."""
    cracks, pieces = (rows[~rows["crack_id"].isin(gone)] for rows in (road.cracks, road.pieces))
    if len(segments.ends):
        branches, order = branches_of(segments, pattern)
        first_id, kinds = road.cracks["crack_id"].max() + 1, road.patterns["kind"].tolist()
        new_cracks, new_pieces, crack = crack_rows_of(branches, pattern[order], kinds, first_id, 0)
        new_cracks["max_width_mm"] = max_by(crack, widest_mm[order])
        cracks, pieces = pd.concat([cracks, new_cracks]), pd.concat([pieces, new_pieces])
    return replace(road, cracks=cracks.reset_index(drop=True), pieces=pieces.reset_index(drop=True))
