"""The arithmetic of ASTM D6433: densities, deducts, corrected deduct values and ratings."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from crackkit.distresses import DISTRESSES, QUANTITY_UNITS, RATINGS, curves_of
from crackkit.scale import FOOT_M

SEVERITIES = np.array(["L", "M", "H"])

# From a density per square metre to the curves' density per square foot.
_INCH_POUND = {"m2": 1.0, "m": FOOT_M, "count": FOOT_M**2, "slabs": 1.0}
_MINOR_DEDUCT = 2.0
_MOST_DEDUCTS = 10


@dataclass(frozen=True)
class Worksheet:
    """The scores of some sample units, with every step that led to them."""

    deducts: pd.DataFrame  # the rows given, with quantity_unit, density_pct, deduct and beyond_curve
    steps: pd.DataFrame  # unit, q, deducts, total_deduct, cdv
    scores: pd.DataFrame  # by unit: allowed_deducts, max_cdv, pci, rating


def rating_of(pci: ArrayLike) -> np.ndarray:
    """A score on a boundary takes the better rating; no score has none.

    >>> rating_of([85, 84.9, 0, np.nan]).tolist()
    ['Good', 'Satisfactory', 'Failed', None]
    """
    scores = np.asarray(pci, float)
    names = np.array(list(RATINGS), object)[np.searchsorted(list(RATINGS.values()), scores, side="right") - 1]
    return np.where(np.isnan(scores), np.array(None), names)


def deduct_of(distress: str, severity: str, density_pct: ArrayLike) -> np.ndarray:
    """Linear in the inch-pound density for concrete, and in its logarithm for asphalt. Level past the curve's end.

    Below its first point an asphalt chart is silent. The deduct falls to zero there, or one speck would cost 12 points.

    >>> deduct_of("alligator", "H", [0.05, 0.1, 10]).tolist(), deduct_of("corner_break", "L", [0, 5]).tolist()
    ([6.0, 12.0, 61.8], [0.0, 4.35])
    """
    curve = DISTRESSES[distress].curve
    if DISTRESSES[distress].surface == "concrete":
        density = np.asarray(density_pct, float)
        return np.minimum(np.interp(density, curve["density_pct"], curve[severity]), 100) * (density > 0)
    first = curve["density_pct"][0]
    on_chart = np.interp(np.log(np.maximum(density_pct, first)), np.log(curve["density_pct"]), curve[severity])
    return np.minimum(on_chart * np.minimum(np.divide(density_pct, first), 1), 100)


def cdv_of(total_deduct: ArrayLike, q: ArrayLike, surface: str = "asphalt") -> np.ndarray:
    """The corrected deduct value. A chart's last q, 7 for asphalt and 9 for concrete, serves for more."""
    chart = curves_of(surface)["cdv"]
    on_each = [np.interp(np.asarray(total_deduct, float), chart["total_deduct"], curve) for curve in chart["by_q"]]
    return np.choose(np.clip(q, 1, len(on_each)) - 1, on_each)


def score_quantities(quantities: pd.DataFrame, size: pd.Series) -> Worksheet:
    """Score every unit in the index of `size`, which is its area in m2 if it is asphalt, or else its number of slabs.

    `quantities` has a row for each unit, distress and severity, with its `quantity`. A row of any other unit gets no
    density and no deduct. A row that was found on more ground than its unit's size has the ratio as `ground_ratio`.
    """
    quantity_unit = quantities["distress"].map(QUANTITY_UNITS)
    share = quantities["quantity"].to_numpy(float) / size.reindex(quantities["unit"]).to_numpy(float)
    share /= np.asarray(quantities.get("ground_ratio", 1.0), float)
    density = 100 * share * quantity_unit.map(_INCH_POUND).to_numpy(float)
    deduct, beyond = np.full(len(density), np.nan), np.zeros(len(density), bool)
    for (distress, severity), rows in quantities.groupby(["distress", "severity"]).indices.items():
        deduct[rows] = deduct_of(distress, severity, density[rows])
        beyond[rows] = density[rows] > DISTRESSES[distress].curve["density_pct"][-1] * (1 + 1e-9)
    deducts = quantities.assign(quantity_unit=quantity_unit, density_pct=density, deduct=deduct, beyond_curve=beyond)
    return score_deducts(deducts, size.index, size.index.isin(quantities["unit"][quantity_unit == "slabs"]))


def score_deducts(deducts: pd.DataFrame, units: pd.Index, concrete: ArrayLike = False) -> Worksheet:
    """From rows of `unit` and `deduct` to the PCI of each of `units`, which are `concrete` or asphalt."""
    ranked = deducts[deducts["deduct"] > 0].sort_values("deduct", ascending=False, kind="stable")
    rank = ranked.groupby("unit").cumcount().to_numpy()
    values = np.zeros((len(units), rank.max(initial=0) + 1))
    values[units.get_indexer(ranked["unit"]), rank] = ranked["deduct"]

    # Only the m largest deducts count, the last of them in part; but a lone large deduct takes all the minor ones.
    allowed = np.minimum(1 + 9 / 98 * (100 - values[:, 0]), _MOST_DEDUCTS)
    place = np.arange(values.shape[1])
    several = (values > _MINOR_DEDUCT).sum(axis=1) > 1
    values[several] *= np.clip(allowed[several, None] - place, 0, 1)

    # One row for each q down to 1: the deducts after the q largest are cut to 2.
    large = (values > _MINOR_DEDUCT).sum(axis=1)
    row_count = np.maximum(large, 1)
    first_row = np.cumsum(row_count) - row_count
    unit = np.repeat(np.arange(len(units)), row_count)
    q = large[unit] - (np.arange(len(unit)) - first_row[unit])
    rows = np.where(place < q[:, None], values[unit], np.minimum(values[unit], _MINOR_DEDUCT))
    total = rows.sum(axis=1)
    cdv = np.where(np.broadcast_to(concrete, len(units))[unit], cdv_of(total, q, "concrete"), cdv_of(total, q))

    max_cdv = np.maximum.reduceat(cdv, first_row)
    pci = (100 - max_cdv).round(1)
    steps = {"unit": units[unit], "q": q, "deducts": [row[row > 0] for row in rows], "total_deduct": total, "cdv": cdv}
    scores = {"allowed_deducts": allowed, "max_cdv": max_cdv, "pci": pci, "rating": rating_of(pci)}
    return Worksheet(deducts, pd.DataFrame(steps), pd.DataFrame(scores, units))
