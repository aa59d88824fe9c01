"""Where the pictures show asphalt and where concrete. One frame may be wrong, so the whole drive decides."""

from itertools import accumulate

import numpy as np
import pandas as pd
import shapely

from crackkit.assemble.joining import RoadCracks
from crackkit.assemble.joints import cross_joints, marks_of
from crackkit.locate.placement import Placement

# A frame speaks for concrete by how far its chance is above the first, and by no more than the second.
_EVEN_CHANCE, _PLAIN = 0.55, 0.3
# Another surface must last this long, where the pictures are plain. A shorter one is a patch or a mistake.
SHORTEST_RUN_M = 8.0


def pictured_surface(placement: Placement, concrete: pd.Series, road: RoadCracks) -> pd.DataFrame:
    """Rows of along_from_m, along_to_m and surface. `concrete` has the chance of that surface, by image."""
    seen = placement.seen.assign(chance=placement.seen["image"].map(concrete).astype(float)).dropna(subset="chance")
    if seen.empty:
        return placement.pictured
    start, end = seen["along_from_m"].to_numpy(), seen["along_to_m"].to_numpy()
    metres = (end - start) * (seen["across_to_m"] - seen["across_from_m"]) / placement.lane_width_m
    order = np.argsort(start + end, kind="stable")
    is_concrete = _likeliest(((seen["chance"] - _EVEN_CHANCE).clip(-_PLAIN, _PLAIN) * metres).to_numpy()[order])
    last = np.flatnonzero(np.diff(is_concrete))
    changes = (end[order][last] + start[order][last + 1]) / 2
    changes = _at_joints(changes, road, placement.frames["length_m"].median(), placement.lane_width_m)
    edges = np.sort([*placement.track["along_m"].iloc[[0, -1]], *changes])
    surface = np.where(is_concrete[[0, *last + 1]], "concrete", "asphalt")
    return pd.DataFrame({"along_from_m": edges[:-1], "along_to_m": edges[1:], "surface": surface})


def _likeliest(evidence: np.ndarray) -> np.ndarray:
    """Viterbi's path through two states, where each change has a price. True where the evidence is for it.

    >>> _likeliest(np.array([-2, 1, -2, 1.5, 1.5, -0.5, 1.5, -2.0])).astype(int).tolist()
    [0, 0, 0, 1, 1, 1, 1, 0]
    """
    price = _PLAIN * SHORTEST_RUN_M / 2
    lead = np.fromiter(accumulate(evidence, lambda lead, more: max(-price, min(lead, price)) + more), float)
    # Where neither state leads by the price, what comes later decides.
    decided = np.append(np.flatnonzero(abs(lead[:-1]) > price), len(lead) - 1)
    return lead[decided[np.searchsorted(decided, np.arange(len(lead)))]] > 0


def _at_joints(changes: np.ndarray, road: RoadCracks, frame_m: float, lane_width_m: float) -> np.ndarray:
    """The frames place a change only to within their length. Concrete ends at a joint, so take the nearest."""
    if not len(changes):
        return changes
    windows = shapely.STRtree(shapely.box(changes - frame_m, -lane_width_m, changes + frame_m, lane_width_m))
    shapes = (rows["geometry"].to_numpy(object) for rows in (road.cracks, road.joint_areas))
    joints = cross_joints(marks_of(*(each[np.unique(windows.query(each)[0])] for each in shapes)), lane_width_m)
    nearest = pd.merge_asof(
        pd.DataFrame({"change": changes}).sort_values("change"),
        joints[joints["sure"]],
        left_on="change",
        right_on="along_m",
        direction="nearest",
        tolerance=min(0.75 * frame_m, SHORTEST_RUN_M / 2),
    )
    return nearest["along_m"].fillna(nearest["change"]).to_numpy()
