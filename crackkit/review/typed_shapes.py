"""A shape for a distress that was typed as a quantity along a route, so that it can be counted as a drawn one is."""

import numpy as np
import pandas as pd
import shapely

from crackkit.distresses import DISTRESSES
from crackkit.errors import CrackkitError
from crackkit.locate.roads.routes import SNAP_M
from crackkit.spelling import ROAD_KEYS

# AASHTO R 85: the wheel paths are 1 m wide, and centred this far to each side.
_WHEEL_PATH_M = 0.875
# A pothole's diameter for each severity. Each counts as one.
_POTHOLE_M = {"L": 0.15, "M": 0.33, "H": 0.6}
_MOST_LINES = 40  # side by side


def driven_ranges(
    stretches: pd.DataFrame, road: dict[str, str], from_m: float, to_m: float, *, whole: bool
) -> pd.DataFrame:
    """`start` and `end` on the drive of these measures, in each sample unit, and that unit's `low` and `high`.

    Whatever of `road` is empty is the survey's own. Unless the `whole` must have been driven, the rest is let go.
    """
    own = stretches[stretches["counted"]]
    for part, key_of in ROAD_KEYS.items():
        if road[part]:
            known, own = own[part].unique(), own[own[part].map(key_of) == key_of(road[part])]
            if own.empty:
                raise CrackkitError(f'the survey did not drive {part} "{road[part]}". It has {", ".join(known[:8])}.')
    limits = own.groupby("unit_id").agg(low=("along_from_m", "min"), high=("along_to_m", "max"))
    driven = f"{own['from_m'].min():.0f} to {own['to_m'].max():.0f} m"
    reach = own["to_m"] >= from_m, own["from_m"] <= to_m
    own = own[(own["to_m"] > from_m) & (own["from_m"] < to_m)] if from_m < to_m else own[reach[0] & reach[1]]
    for part in ROAD_KEYS:
        if own[part].nunique() > 1:
            raise CrackkitError(f"the survey drove more than one {part} at these measures. Give the {part}.")
    own = own if from_m < to_m else own[:1]
    ends = np.clip([[from_m], [to_m]], own["from_m"], own["to_m"]) if len(own) else np.zeros((2, 0))
    if own.empty or (whole and np.diff(ends, axis=0).sum() < to_m - from_m - SNAP_M):
        raise CrackkitError(f"the survey did not drive {from_m:g} to {to_m:g} m. It drove {driven}.")
    share = (ends - own["from_m"].to_numpy()) / (own["to_m"] - own["from_m"]).to_numpy().clip(1e-9)
    along_from, along_to = own[["along_from_m", "along_to_m"]].to_numpy().T
    start, end = np.sort(
        along_from + (along_to - along_from) * np.where(own["measure_falls"], 1 - share, share), axis=0
    )
    rows = pd.DataFrame({"unit_id": own["unit_id"], "start": start, "end": end}).sort_values("start")
    apart = (rows["start"] > rows["end"].shift() + 0.01) | (rows["unit_id"] != rows["unit_id"].shift())
    return rows.groupby(apart.cumsum()).agg({"unit_id": "first", "start": "min", "end": "max"}).join(limits, "unit_id")


def shape_for(distress: str, severity: str, quantity: float, ranges: pd.DataFrame, lane_m: float) -> shapely.Geometry:
    """The quantity is shared among the `ranges` by length. At a spot, it takes the room that it needs."""
    start, end, low, high = ranges[["start", "end", "low", "high"]].to_numpy().T
    if distress == "potholes":
        return _potholes(quantity, _POTHOLE_M.get(severity, 0.3), start, end, (low[0], high[-1]))
    if not (end - start).any():
        needed_m = min(quantity / 2 if DISTRESSES[distress].unit == "m2" else quantity / lane_m, (high - low)[0])
        start = np.clip(start - needed_m / 2, low, high - needed_m)
        end = start + needed_m
    make = _lines if DISTRESSES[distress].unit == "m" else _areas
    shares = quantity * (end - start) / (end - start).sum()
    parts = [part for one in zip(shares, start, end, strict=True) if one[0] for part in make(distress, *one, lane_m)]
    return shapely.multilinestrings(parts) if make is _lines else shapely.union_all(parts)


def _areas(distress: str, area_m2: float, start: float, end: float, lane_m: float) -> list[shapely.Geometry]:
    """Alligator cracking is put in a wheel path, and then in both. No area is drawn out thin to fill its range."""
    width_m = max(area_m2 / (end - start), min(1, np.sqrt(area_m2)))
    if width_m > 1.001 * lane_m:
        raise CrackkitError(f"{area_m2:.0f} m2 is more than the lane has there. Correct the quantity or the measures.")
    centres = [0.0]
    if distress == "alligator" and width_m / 2 <= min(2 * _WHEEL_PATH_M, lane_m - 2 * _WHEEL_PATH_M):
        centres = [_WHEEL_PATH_M] if width_m <= 1 else [-_WHEEL_PATH_M, _WHEEL_PATH_M]
    middle, half_m, side_m = (start + end) / 2, area_m2 / width_m / 2, width_m / len(centres) / 2
    return [shapely.box(middle - half_m, at - side_m, middle + half_m, at + side_m) for at in centres]


def _lines(distress: str, length_m: float, start: float, end: float, lane_m: float) -> list[shapely.Geometry]:
    """They run along the lane's centre, or its right edge: nothing says that they are in a wheel path."""
    if (count := int(np.ceil(length_m / (end - start) - 1e-6))) > _MOST_LINES:
        raise CrackkitError(f"{length_m:.0f} m of crack does not fit there. Correct the quantity or the measures.")
    middle, half_m = (start + end) / 2, length_m / count / 2 - 1e-6
    across = (lane_m / 2 - 0.2 if distress == "edge" else 0) + np.linspace(-0.18, 0.18, count + 2)[1:-1]
    return [shapely.LineString([(middle - half_m, at), (middle + half_m, at)]) for at in across]


def _potholes(count: float, diameter_m: float, start: np.ndarray, end: np.ndarray, limits: tuple) -> shapely.Geometry:
    if count % 1:
        raise CrackkitError(f"{count:g} is not a count of potholes.")
    spread_m = max(end[-1] - start[0], count * 1.1 * diameter_m)
    if spread_m > limits[1] - limits[0] + 1e-6:
        raise CrackkitError(f"{count:g} potholes do not fit there. Correct the quantity or the measures.")
    first = np.clip((start[0] + end[-1] - spread_m) / 2, limits[0], limits[1] - spread_m)
    middles = first + spread_m * (np.arange(count) + 0.5) / count
    return shapely.multipolygons(shapely.buffer(shapely.points(middles, _WHEEL_PATH_M), diameter_m / 2, quad_segs=4))
