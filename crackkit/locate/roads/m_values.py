"""Measures that a file keeps with each point of its lines."""

import numpy as np
import pandas as pd
import shapely

from crackkit.errors import CrackkitError
from crackkit.locate.roads.routes import GEOD, SNAP_M
from crackkit.typed.tables import METRES_PER, Table

NO_VALUE = 1e37  # a shapefile writes less than -1e38 for no value


def follow_m_values(table: Table, features: pd.DataFrame, m_values: np.ndarray) -> pd.DataFrame:
    """Cut lines where their M values change pace, so that each piece has its measure evenly spread.

    Pieces keep their feature's index. An end that no M value settles has NaN.
    """
    parts, feature = shapely.get_parts(features["geometry"].to_numpy(), return_index=True)
    lonlat, part = shapely.get_coordinates(parts, return_index=True)
    run = np.r_[0, np.cumsum(GEOD.line_lengths(*lonlat.T) * (part[1:] == part[:-1]))]
    measure = _in_metres(
        pd.DataFrame({"part": part, "run": run, "m": np.where(abs(m_values) < NO_VALUE, m_values, np.nan)})
    )

    kept = np.flatnonzero((np.diff(part, prepend=-1) != 0) | (np.diff(part, append=-1) != 0))
    if (known := np.flatnonzero(np.isfinite(measure))).size:
        twice = np.repeat(known, 2)  # so that a lone value is a line too
        graphs = shapely.linestrings(run[twice], measure[twice], twice, indices=pd.factorize(part[twice])[0])
        corners = shapely.get_coordinates(shapely.simplify(graphs, 0.5, preserve_topology=False), include_z=True)
        kept = np.union1d(kept, corners[:, 2].astype(int))
    first, last = kept[:-1], kept[1:]
    length, span = (run[last] - run[first]) * (part[first] == part[last]), abs(measure[last] - measure[first])
    # Where the measure leaps or stands still it says nothing of where on the road one is.
    fits = ~((span == 0) | (span > 2 * length + 20) | (length > 2 * span + 20))
    if length[~fits].sum() > length.sum() / 2:
        raise CrackkitError(f"{table.path}: its M values are not distances along its lines. Export it without them.")
    first, last, length = (values[fits & (length > 0)] for values in (first, last, length))
    pieces = [shapely.linestrings(lonlat[start : end + 1]) for start, end in zip(first, last, strict=True)]
    lines = features.iloc[feature[part[first]]]
    return lines.assign(geometry=pieces, length_m=length, from_m=measure[first], to_m=measure[last])


def _in_metres(points: pd.DataFrame) -> np.ndarray:
    """The `m` of points `run` metres along, with NaN for the zeros and constants that stand for no value.

    Files do not say what unit the values are in, but their ratio to the lines' length does.
    """
    spread = points.groupby("part").transform("max") - points.groupby("part").transform("min")
    points = points.assign(m=points["m"].mask((spread["m"] == 0) & ((spread["run"] > SNAP_M) | (points["m"] == 0))))
    zero = points["m"] == 0
    others = points[["run", "m"]].mask(zero | points["m"].isna(), axis=0).groupby(points["part"])
    before, after = others.ffill(), others.bfill()
    points["m"] = points["m"].mask(zero & (before["m"] * after["m"] > 0))

    steps = points.dropna().groupby("part").diff().abs().query("run > 0")
    pace = steps["m"] / steps["run"]
    steps = steps[pace <= 10 * pace[pace > 0].quantile(0.5, "lower")]  # leaps would sway the ratio
    if steps.empty:
        return np.full(len(points), np.nan)
    ratio = steps["run"].sum() / steps["m"].sum()
    unit_m = min(METRES_PER.values(), key=lambda metres: abs(np.log(metres / ratio)))
    nearest = before.fillna(after)
    false_start = zero & (abs(nearest["m"]) * unit_m > 2 * abs(nearest["run"] - points["run"]) + 20)
    false_start &= others["m"].transform("count") > 1  # one value alone may be the wrong one
    return points["m"].mask(false_start).to_numpy() * unit_m
