"""The measures at the two ends of every centre line, from attributes or from the lines' own length."""

import numpy as np
import pandas as pd

from crackkit.intervals import within
from crackkit.locate.roads.chains import as_mostly_drawn, chains_of, ends_of, one_chain
from crackkit.locate.roads.routes import GEOD
from crackkit.typed.tables import Table

ENDS = ["from_m", "to_m"]


def spread_measures(table: Table, lines: pd.DataFrame, from_m: pd.Series, to_m: pd.Series) -> pd.DataFrame:
    """Share each feature's measures among its `lines`. Blank or equal measures are none, and give NaN."""
    length = lines.groupby(level=0)["length_m"].sum()
    from_m, span = from_m[length.index], (to_m - from_m)[length.index].replace(0, np.nan)
    # Where each line's ends lie along its feature. A measure may run on through the gaps between them.
    length_m, ends = lines["length_m"].to_numpy(), ends_of(lines)
    along = np.c_[np.zeros(len(lines)), length_m]
    for feature, rows in lines.groupby(level=0).indices.items():
        if len(rows) > 1 and pd.notna(span[feature]):
            chain, forward = as_mostly_drawn(one_chain(ends[rows]), length_m[rows])
            rows = rows[chain]
            if length_m[rows[forward]].sum() < 0.51 * length[feature]:
                raise table.error(feature, "half of it is drawn each way, so its start is not known. Reverse one part.")
            in_order = _turned(ends[rows], forward)
            gaps = GEOD.inv(*in_order[:-1, 1].T, *in_order[1:, 0].T)[2]
            gaps *= np.clip((abs(span[feature]) - length[feature]) / max(gaps.sum(), 1e-9), 0, 1)
            far = np.cumsum(length_m[rows] + np.r_[0, gaps])
            along[rows] = _turned(np.c_[far - length_m[rows], far], forward)
    whole = pd.Series(along.max(axis=1), lines.index).groupby(level=0).max()
    if (wrong := _misfit(span, whole)).any():
        feature = wrong.idxmax()
        raise table.error(
            feature,
            f"its measures span {abs(span[feature]):.1f} m, but the line is {length[feature]:.1f} m long. "
            "Correct them, or name their unit in the headings: from_m, from_km, from_mi or from_ft.",
        )
    start, scale = (values.loc[lines.index].to_numpy() for values in (from_m, span / whole))
    return lines.assign(from_m=start + along[:, 0] * scale, to_m=start + along[:, 1] * scale)


def fill_measures(table: Table, lines: pd.DataFrame) -> pd.DataFrame:
    """Give measures to lines that lack them, from the lines of their route that they join.

    A route with none at all is measured from 0, the way that most of it is drawn. A further piece of it, not joined
    to the first, starts at a later whole kilometre.
    """
    length_m, ends, given = lines["length_m"].to_numpy(), ends_of(lines), lines[ENDS].to_numpy(float)
    lacking, measures = np.isnan(given).any(axis=1), given.copy()
    for rows in lines.groupby("route").indices.values():
        if not lacking[rows].any():
            continue
        start, measured = 0.0, np.isfinite(given[rows]).any()
        for chain in chains_of(ends[rows]) if len(rows) > 1 else [(np.array([0]), np.array([True]))]:
            order, forward = as_mostly_drawn(chain, length_m[rows])
            own = rows[order]
            along = np.repeat(np.r_[0, np.cumsum(length_m[own])], 2)[1:-1]
            filled = _filled(along, _turned(given[own], forward).ravel()) if measured else start + along
            measures[own] = _turned(filled.reshape(-1, 2), forward)
            start = np.ceil((start + along[-1]) / 1000 + 0.1) * 1000
        new, known = rows[lacking[rows]], rows[~lacking[rows]]
        middles = measures[new].mean(axis=1)
        if (lost := np.isnan(middles) | within(middles, np.sort(given[known]))).any():
            raise table.error(
                lines.index[new[lost.argmax()]],
                f"it lacks measures, and the rest of route {lines['route'].iloc[rows[0]]} does not show what they "
                "are. Give it measures, or a route name of its own.",
            )
    return lines.assign(from_m=measures[:, 0], to_m=measures[:, 1])


def _filled(along: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Measures between and beyond the given ones. They stay NaN where those leave the wrong room, or there are none."""
    known = pd.DataFrame({"along": along, "measure": given}).mask(pd.Series(np.isnan(given)), axis=0)
    before, after = known.ffill(), known.bfill()
    run, rise = (after - before).to_numpy().T
    between = before["measure"] + rise * (along - before["along"]) / np.maximum(run, 1e-9)
    sense = -1 if np.nansum(np.diff(given)[::2]) < 0 else 1
    nearest = before.fillna(after)
    beyond = nearest["measure"] + sense * (along - nearest["along"])
    return np.where(np.isnan(run), beyond, between.mask(_misfit(rise, run)))


def _misfit[Lengths: (np.ndarray, pd.Series)](span_m: Lengths, length_m: Lengths) -> Lengths:
    return abs(abs(span_m) - length_m) > 0.15 * length_m + 20


def _turned(pairs: np.ndarray, forward: np.ndarray) -> np.ndarray:
    """Each line's pair of ends, swapped where the line is not drawn `forward`."""
    turned = pairs.copy()
    turned[~forward] = pairs[~forward, ::-1]
    return turned
