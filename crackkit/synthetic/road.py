"""A seeded lane whose cracks and distresses are exactly known.

The lane is one long picture: a crack's x is metres right of the lane centre, and its y is minus the distance along.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from crackkit.condition.pci import score_quantities
from crackkit.synthetic.cracks import DrawnCrack, crack_net, ragged_crack

# Widths keep clear of the limits of ASTM D6433 (10 and 75 mm), so that the true severity is not in doubt.
CRACK_WIDTH_MM = {"L": (4.5, 6.5), "M": (16.0, 26.0)}
# It grades alligator cracking by its pattern: a network is medium however fine its cracks, and spalled pieces are high.
ALLIGATOR_SEVERITIES = {"fine": "M", "open": "M", "spalled": "H"}
ALLIGATOR_CELL_M_AND_WIDTH_MM = {"fine": (0.28, 4.5), "open": (0.26, 11.0), "spalled": (0.24, 24.0)}
BLOCK_CELL_M = 1.0
WHEEL_PATH_CENTRE_M = 0.875
# Clear road round each distress, so that no two touch and none counts as random cracking beside another.
CLEARANCE_M = 0.6


# A condition is the mix of bays that make up the road: how often each kind is drawn, at each severity or state.
Mix = dict[tuple[str, str], float]
CONDITIONS: dict[str, Mix] = {
    "good": {("sound", ""): 6, ("transverse", "L"): 3, ("longitudinal", "L"): 1},
    "satisfactory": {("sound", ""): 1, ("transverse", "L"): 2, ("transverse", "M"): 3, ("longitudinal", "M"): 4},
    "fair": {("transverse", "M"): 4, ("longitudinal", "L"): 1, ("longitudinal", "M"): 3, ("alligator", "fine"): 0.7},
    "poor": {("transverse", "M"): 2, ("longitudinal", "M"): 3, ("block", "M"): 1, ("alligator", "open"): 5},
    "very poor": {("longitudinal", "M"): 2, ("block", "L"): 1, ("alligator", "open"): 3, ("alligator", "spalled"): 4},
}


class Feature(NamedTuple):
    """One thing that a rater would record: a crack's centre line, or the area that a net affects."""

    kind: str
    severity: str
    shape: shapely.Geometry
    cracks: list[DrawnCrack]


class Paving(NamedTuple):
    """A stretch of concrete. `slabs` has from_m, to_m, left_m, right_m, and `distresses` as that table lists them."""

    from_m: float
    to_m: float
    cuts: list[DrawnCrack]  # joints and other saw cuts
    patches: list[shapely.Polygon]
    slabs: pd.DataFrame


@dataclass(frozen=True, eq=False)
class Road:
    seed: int
    length_m: float
    lane_width_m: float
    features: tuple[Feature, ...]
    paving: Paving | None = None  # the rest is asphalt

    def cracks(self, from_m: float = 0.0, to_m: float | None = None) -> list[DrawnCrack]:
        """The cracks that reach into a stretch, those of nets included."""
        return [self._cracks[index] for index in sorted(self._lines.query(self._stretch(from_m, to_m)))]

    def crack_length_m(self, from_m: float = 0.0, to_m: float | None = None) -> float:
        """Length of those cracks within the stretch."""
        inside = shapely.clip_by_rect(self._lines.geometries, *self._stretch(from_m, to_m).bounds)
        return float(shapely.length(inside).sum())

    def distresses(self, from_m: float = 0.0, to_m: float | None = None) -> pd.DataFrame:
        """What a rater would record for a stretch: `distress, severity, quantity` (m, or m2 for nets)."""
        quantities: Counter[tuple[str, str]] = Counter()
        stretch = self._stretch(from_m, to_m)
        for feature in self.features:
            part = feature.shape.intersection(stretch)
            if feature.kind in ("alligator", "block"):
                quantities[feature.kind, feature.severity] += part.area
            else:
                quantities["long_trans", feature.severity] += part.length
        rows = [(*key, quantity) for key, quantity in sorted(quantities.items()) if quantity > 0]
        return pd.DataFrame(rows, columns=["distress", "severity", "quantity"])

    def crack_pci(self, from_m: float = 0.0, to_m: float | None = None) -> float:
        """The score of those distresses, with the stretch as one sample unit."""
        area_m2 = ((self.length_m if to_m is None else to_m) - from_m) * self.lane_width_m
        sheet = score_quantities(self.distresses(from_m, to_m).assign(unit=0), pd.Series([area_m2]))
        return float(sheet.scores["pci"].iloc[0])

    @cached_property
    def _cracks(self) -> list[DrawnCrack]:
        return [crack for feature in self.features for crack in feature.cracks]

    @cached_property
    def _lines(self) -> shapely.STRtree:
        return shapely.STRtree([shapely.LineString(crack.points_m) for crack in self._cracks])

    def _stretch(self, from_m: float, to_m: float | None) -> shapely.Polygon:
        return shapely.box(-self.lane_width_m, -(self.length_m if to_m is None else to_m), self.lane_width_m, -from_m)


def cracked_road(
    seed: int, length_m: float, condition: str | Sequence[str] = "fair", lane_width_m: float = 3.6
) -> Road:
    """A lane in one of CONDITIONS, or in several that share its length equally.

    >>> road = cracked_road(seed=1, length_m=60, condition="good")
    >>> road.distresses()[["distress", "severity"]].values.tolist()
    [['long_trans', 'L']]
    """
    rng = np.random.default_rng(seed)
    stretches = [condition] if isinstance(condition, str) else condition
    ends = np.linspace(0, length_m, len(stretches) + 1)
    features = [
        feature
        for name, from_m, to_m in zip(stretches, ends, ends[1:], strict=False)
        for feature in _bays(rng, CONDITIONS[name], from_m, to_m, lane_width_m / 2 - 0.2)
    ]
    return Road(seed, length_m, lane_width_m, tuple(features))


def _bays(rng: np.random.Generator, mix: Mix, from_m: float, to_m: float, edge_m: float) -> Iterator[Feature]:
    """Fill a stretch with bays, one after another, each of one kind of distress."""
    shares = np.array(list(mix.values()))
    start = from_m + CLEARANCE_M
    while start < to_m - 3 * CLEARANCE_M:
        kind, severity = list(mix)[rng.choice(len(mix), p=shares / shares.sum())]
        end = min(start + (1.0 if kind == "transverse" else rng.uniform(3, 6)), to_m - CLEARANCE_M)
        if kind in ("transverse", "longitudinal"):
            if kind == "transverse":
                x, along = edge_m * rng.uniform(0.5, 1, 2) * (-1, 1), start + rng.uniform(0.3, 0.7, 2)
            else:
                x, along = rng.uniform(-0.75, 0.75) * edge_m + rng.uniform(-0.1, 0.1, 2), np.array([start, end])
            first, last = np.column_stack([x, -along])
            crack = ragged_crack(rng, first, last, rng.uniform(*CRACK_WIDTH_MM[severity]))
            yield Feature(kind, severity, shapely.LineString(crack.points_m), [crack])
        elif kind == "alligator":
            middle = rng.choice([-1, 1]) * WHEEL_PATH_CENTRE_M
            box = (middle - 0.65, -end, middle + 0.65, -start)
            net = _oval_net(rng, box, *ALLIGATOR_CELL_M_AND_WIDTH_MM[severity])
            yield Feature(kind, ALLIGATOR_SEVERITIES[severity], *net)
        elif kind == "block" and end - start >= 3 * BLOCK_CELL_M:
            box = (-edge_m, -end, edge_m, -start)
            cracks = crack_net(rng, box, BLOCK_CELL_M, rng.uniform(*CRACK_WIDTH_MM[severity]))
            yield Feature(kind, severity, shapely.box(*box), cracks)
        start = end + CLEARANCE_M


def _oval_net(
    rng: np.random.Generator, box: tuple[float, float, float, float], cell_m: float, width_mm: float
) -> tuple[shapely.Geometry, list[DrawnCrack]]:
    """The area and the cracks of those cells of a net that lie in an oval, as a wheel path wears."""
    cracks = crack_net(rng, box, cell_m, width_mm)
    sides = shapely.linestrings([crack.points_m[[0, -1]].round(6) for crack in cracks])
    cells = shapely.get_parts(shapely.polygonize(sides))
    low, high = np.reshape(box, (2, 2))
    centres = (shapely.get_coordinates(shapely.centroid(cells)) - low) / (high - low) * 2 - 1
    area = shapely.union_all(cells[(np.abs(centres) ** 2.5).sum(axis=1) < 0.85])
    return area, list(compress(cracks, shapely.covers(area, sides)))
