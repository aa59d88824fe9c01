"""A road's cracks read again where it is concrete: its joints are no cracks, and its cells are no nets.

Only scoring knows the agency's sections, and so the surface. It calls this on the stored cracks.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from crackkit.assemble.editing import LooseCracks
from crackkit.assemble.joining import RoadCracks
from crackkit.assemble.joints import LongJoints, cross_joints, marks_of, runs_along
from crackkit.assemble.slabs import SLAB_COLUMNS, outlines_of, slab_ends, slabs_between
from crackkit.intervals import merge_ranges, within
from crackkit.locate.placement import TURN_M, Placement
from crackkit.locate.sharing import SIDES

# The joint at which concrete ends may lie this far outside it, by the error in a section's measure.
_OUTSIDE_M = 2.5
_ON_CUT_M = 0.03
_SIDE_TO_SIDE = 0.85


def read_as_concrete(
    road: RoadCracks, placement: Placement, jointed: np.ndarray, continuous: np.ndarray
) -> tuple[RoadCracks, pd.DataFrame]:
    """The road, and its slabs in the order driven, with SLAB_COLUMNS and geometry.

    `jointed` and `continuous` are the rows of along_m, from and to, of each kind of concrete.
    """
    concrete = merge_ranges(np.vstack([jointed, continuous]), 0.01)
    if not len(concrete):
        return road, pd.DataFrame(columns=[*SLAB_COLUMNS, "geometry"])
    loose = LooseCracks.of(road, concrete + np.array([-_OUTSIDE_M, _OUTSIDE_M]))
    cracks, ends = road.cracks[road.cracks["crack_id"].isin(loose.segments.frame)], loose.segments.ends
    slabs, joints, saw_cuts = _slabs_and_cuts(cracks, road.joint_areas, placement, jointed, continuous)
    inside = within(ends.mean(axis=1).real, concrete)
    loose.drop(runs_along(ends, joints) | (runs_along(ends, saw_cuts, _ON_CUT_M) & inside))

    bounds = shapely.bounds(road.patterns["geometry"].to_numpy(object))
    nets = road.patterns["kind"].isin(["alligator", "block"]) & within(bounds[:, [0, 2]].mean(axis=1), concrete)
    in_net = np.isin(loose.pattern, road.patterns["pattern_id"][nets].to_numpy(int))
    loose.pattern[in_net], loose.changed[in_net] = -1, True
    return loose.put_into(replace(road, patterns=road.patterns[~nets].reset_index(drop=True))), slabs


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
