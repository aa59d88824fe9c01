"""The joints of a stretch of concrete to its slabs. Joints come at a rhythm, which mends what the pictures miss."""

from bisect import bisect
from itertools import pairwise

import numpy as np
import pandas as pd
import shapely

from crackkit.assemble.joints import LongJoints

# ASTM D6433 cuts a longer slab into equal parts by imaginary joints. A little over 9 m, so that one of 30 ft is whole.
LONGEST_SLAB_M = 9.3
# No jointed road has its joints further apart, or closer together.
WIDEST_SPACING_M, CLOSEST_SPACING_M = 40.0, 1.0
# A narrower strip beyond a joint belongs to the next lane's slabs, or to the shoulder.
NARROWEST_SLAB_M = 1.5
_NEIGHBOURS = 11
# The piece of a slab in which a drive starts or ends is rated if it is this share of the shorter slabs near it.
_NEARLY_WHOLE = 0.8
SLAB_COLUMNS = ["start_m", "end_m", "start_skew", "end_skew", "left_m", "right_m", "abreast", "poured", "ends"]


def slab_ends(joints: pd.DataFrame, from_m: float, to_m: float, paving_ends: tuple[bool, bool]) -> pd.DataFrame:
    """Rows of along_m, skew and `how`: `seen`, `inferred` or `imaginary`.

    `joints` are as `cross_joints` gives them. `paving_ends` says of each end of the stretch whether the concrete ends
    there, or only the drive.
    """
    seen = _with_traces(_without_extras(joints[joints["sure"]]), joints[~joints["sure"]], from_m, to_m)
    at = seen["along_m"].to_numpy()
    guessed = np.concatenate([_missed(at), _beyond(at, from_m, to_m, paving_ends)])
    skew = np.interp(guessed, at, seen["skew"]) if len(at) else 0.0
    ends = pd.concat([seen.assign(how="seen"), pd.DataFrame({"along_m": guessed, "skew": skew, "how": "inferred"})])
    ends = ends.sort_values("along_m", ignore_index=True)[["along_m", "skew", "how"]]
    if len(ends) < 2:
        return ends
    gaps = np.diff(at := ends["along_m"].to_numpy())
    imaginary = _divisions(at, np.where(gaps <= WIDEST_SPACING_M, np.ceil(gaps / LONGEST_SLAB_M), 1))
    added = pd.DataFrame({"along_m": imaginary, "skew": np.interp(imaginary, at, ends["skew"]), "how": "imaginary"})
    return pd.concat([ends, added]).sort_values("along_m", ignore_index=True)


def slabs_between(ends: pd.DataFrame, long_joints: LongJoints, verges: pd.DataFrame, lane_m: float) -> pd.DataFrame:
    """SLAB_COLUMNS. Slabs lie `abreast` where a joint runs down the lane. Those that were `poured` as one share it."""
    at, skew, how = (ends[name].to_numpy() for name in ("along_m", "skew", "how"))
    poured, rows = at[np.maximum.accumulate(np.arange(len(at)) * (how != "imaginary"))], []
    for bay, (left, right) in enumerate(_paved_widths(at, verges, lane_m)):
        if at[bay + 1] - at[bay] > WIDEST_SPACING_M:
            continue
        sides = [left, *(side for side in long_joints.across_m(*at[bay : bay + 2]) if left < side < right), right]
        strips = [(low, high) for low, high in pairwise(sides) if high - low >= min(NARROWEST_SLAB_M, lane_m / 2)]
        own = how[bay : bay + 2]
        least_sure = next(word for word in ("inferred", "imaginary", "seen") if word in own)
        rows += [
            (*at[bay : bay + 2], *skew[bay : bay + 2], *strip, len(strips), complex(poured[bay], place), least_sure)
            for place, strip in enumerate(strips)
        ]
    return pd.DataFrame(rows, columns=SLAB_COLUMNS)


def outlines_of(slabs: pd.DataFrame) -> np.ndarray:
    across = slabs[["left_m", "left_m", "right_m", "right_m"]].to_numpy(float)
    along = slabs[["start_m", "end_m", "end_m", "start_m"]].to_numpy(float)
    along = along + across * slabs[["start_skew", "end_skew", "end_skew", "start_skew"]].to_numpy(float)
    return shapely.polygons(np.stack([along, across], axis=-1))


def _near(gaps: np.ndarray | pd.Series) -> "pd.api.typing.Rolling":
    return pd.Series(gaps).rolling(_NEIGHBOURS, center=True, min_periods=1)


def _rhythm(gaps: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each gap between joints, the shortest that a slab is near it, the usual, and the longest.

    Uneven spacings such as 12, 13, 19 and 18 ft must pass, and the two shortest together must not.
    """
    short, middling, long = (_near(gaps).quantile(share, "lower").to_numpy() for share in (0.25, 0.5, 0.75))
    longest = np.maximum(np.minimum(1.25 * long, 1.85 * middling), 1.7 * short)
    usual = _near(pd.Series(gaps).where(gaps <= longest)).mean().fillna(pd.Series(middling))
    return _NEARLY_WHOLE * short, usual.to_numpy(), longest


def _without_extras(joints: pd.DataFrame) -> pd.DataFrame:
    """A line that cuts a slab of the usual length in two is no joint, and one may be placed twice."""
    if len(joints) < 2:
        return joints
    usual = _near(np.diff(joints["along_m"])).quantile(0.6, "lower").to_numpy()
    joints = joints.assign(usual=np.append(usual[0], usual))
    while True:
        gaps, usual = np.diff(joints["along_m"]), joints["usual"].to_numpy()
        before, after = np.append(np.inf, gaps), np.append(gaps, np.inf)
        extra = (np.minimum(before, after) < CLOSEST_SPACING_M) | (before + after < 1.12 * usual)
        if not extra.any():
            return joints
        # Of neighbours that could each go, the fainter does, or the one that leaves the more usual slab.
        worth = np.where(extra, joints["share"] + (abs(before + after - usual) / usual).clip(max=0.5), np.inf)
        joints = joints[~((worth < np.append(np.inf, worth[:-1])) & (worth <= np.append(worth[1:], np.inf)))]


def _with_traces(joints: pd.DataFrame, traces: pd.DataFrame, from_m: float, to_m: float) -> pd.DataFrame:
    """A faint or spalled line is a joint too, where one is missing and it leaves a whole slab on either side."""
    if len(joints) < 2:
        return joints
    at = joints["along_m"].to_numpy()
    shortest, _, longest = (np.pad(each, 1, "edge") for each in _rhythm(np.diff(at)))
    places, taken = [-np.inf, *at, np.inf], []
    for row, along_m in traces.sort_values("share", ascending=False)["along_m"].items():
        gap, slot = np.searchsorted(at, along_m), bisect(places, along_m)
        before, after = places[slot - 1 : slot + 1]
        wanting = min(after, to_m) - max(before, from_m) > longest[gap]
        if wanting and min(along_m - before, after - along_m) >= shortest[gap]:
            places.insert(slot, along_m)
            taken.append(row)
    return pd.concat([joints, traces.loc[taken]]).sort_values("along_m")


def _missed(at: np.ndarray) -> np.ndarray:
    _, usual, longest = _rhythm(gaps := np.diff(at))
    several = (gaps > longest) & (gaps <= WIDEST_SPACING_M)
    # Rounded a little down, as two long slabs of an uneven spacing come to two and a half usual ones.
    return _divisions(at, np.where(several, np.maximum(np.rint(gaps / usual - 0.2), 2), 1))


def _divisions(at: np.ndarray, parts: np.ndarray) -> np.ndarray:
    """The places that cut each gap into so many equal parts."""
    cuts = [np.linspace(at[gap], at[gap + 1], int(parts[gap]) + 1)[1:-1] for gap in np.flatnonzero(parts > 1)]
    return np.concatenate([[], *cuts])


def _beyond(at: np.ndarray, from_m: float, to_m: float, paving_ends: tuple[bool, bool]) -> np.ndarray:
    """The slabs' ends before the first joint and after the last."""
    limits = np.array([from_m, to_m])
    if len(at) < 2:
        return limits[np.array(paving_ends) & (abs(limits[:, None] - at) > 2 * CLOSEST_SPACING_M).all(axis=1)]
    (shortest, usual, longest), places = _rhythm(np.diff(at)), []
    for end, way in ((0, -1), (-1, 1)):
        place = at[end]
        if way * (limits[end] - place) > WIDEST_SPACING_M:
            continue
        while (left_m := way * (limits[end] - place)) > longest[end]:
            places.append(place := place + way * usual[end])
        if left_m >= (2 * CLOSEST_SPACING_M if paving_ends[end] else shortest[end]):
            places.append(limits[end])
    return np.array(places)


def _paved_widths(at: np.ndarray, verges: pd.DataFrame, lane_m: float) -> np.ndarray:
    """The left and right edge of the pavement in each gap between joints. `verges` are rectangles."""
    if len(at) < 2:
        return np.empty((0, 2))
    start, end, left, right = verges.to_numpy(float).T
    area_m2, middle = (end - start) * (right - left), (start + end) / 2
    taken = [np.histogram(middle, at, weights=area_m2 * side)[0] / np.diff(at) for side in (left < 0, left >= 0)]
    return np.column_stack([taken[0] - lane_m / 2, lane_m / 2 - taken[1]])
