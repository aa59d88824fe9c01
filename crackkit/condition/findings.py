"""A survey's cracks and patterns, counted once and put in their sample units. Every protocol starts from these."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, get_args

import numpy as np
import pandas as pd
import shapely

from crackkit.condition.ground import Ground, join_runs
from crackkit.condition.settings import Kind, ScoringSettings

if TYPE_CHECKING:
    from crackkit.measure import RoadCracks

KINDS = np.array(get_args(Kind))
ALLIGATOR, BLOCK = (KINDS.tolist().index(kind) for kind in ("alligator", "block"))


@dataclass(frozen=True, eq=False)
class Findings:
    """`kind` indexes KINDS and `severity` (D6433) SEVERITIES; `crack`, `stretch` and `unit` are row numbers."""

    # crack, stretch, unit, kind, severity, in_pattern, in_wheel_path, and the measures of `RoadCracks.pieces`
    pieces: pd.DataFrame
    # Each pattern's part in each unit: unit, kind, severity, open_width_mm, area_m2, wheel_path_m2
    areas: pd.DataFrame


def width_class(width_mm: np.ndarray, limits_mm: tuple[float, float]) -> np.ndarray:
    """0, 1 or 2 for low, medium or high. Both limits are medium.

    >>> width_class(np.array([9.9, 10, 75, 75.1]), (10, 75)).tolist()
    [0, 1, 1, 2]
    """
    return (width_mm >= limits_mm[0]).astype(np.int8) + (width_mm > limits_mm[1])


def zone_edges(settings: ScoringSettings, wheel_path_m: float | None = None) -> np.ndarray:
    """The four lines that bound the two wheel paths, from the left."""
    centre = (settings.wheel_path_gap_m + settings.wheel_path_width_m) / 2
    half = (wheel_path_m or settings.wheel_path_width_m) / 2
    return np.array([-centre - half, -centre + half, centre - half, centre + half])


def totals(rows: pd.DataFrame, keys: list[str], amount: str) -> pd.DataFrame:
    """The sum of `amount`, as `quantity`, for each combination of `keys` that has any."""
    sums = rows.groupby(keys)[amount].sum()
    return sums[sums > 1e-6].reset_index(name="quantity")


def gather(road_cracks: "RoadCracks", ground: Ground, units: pd.DataFrame, settings: ScoringSettings) -> Findings:
    given, unit_of_stretch = road_cracks.pieces, ground.cells_of(units)
    stretch = ground.stretch_at(given["along_m"].to_numpy(float))
    kind = _kind_codes(given["kind"])
    sealed = given["sealed"].to_numpy(bool)
    measures = {
        name: given[name].to_numpy(float) for name in ("along_m", "across_m", "along_extent_m", "length_m", "width_mm")
    }
    # A sealed crack is low whatever the width of its band.
    open_width = np.where(sealed, 0, measures["width_mm"])
    pieces = pd.DataFrame(
        {
            "crack": pd.Index(road_cracks.cracks["crack_id"]).get_indexer(given["crack_id"]),
            "pattern": pd.Index(road_cracks.patterns["pattern_id"]).get_indexer(given["pattern_id"]),
            "stretch": stretch,
            "unit": unit_of_stretch[stretch],
            "kind": kind,
            "severity": width_class(open_width, settings.width_limits_mm),
            "sealed": sealed,
            "open_width_mm": open_width,
            "in_pattern": (kind == ALLIGATOR) | (kind == BLOCK),
            "in_wheel_path": np.searchsorted(zone_edges(settings), measures["across_m"]) % 2 == 1,
            **measures,
        },
        copy=False,
    )
    if not (counted := ground.stretches["counted"].to_numpy()).all():
        pieces = pieces[counted[stretch]].reset_index(drop=True)

    areas = _cut_patterns(road_cracks.patterns, ground.stretches.assign(unit=unit_of_stretch), settings)
    netted = pieces.loc[pieces["in_pattern"], ["pattern", "unit", "sealed", "length_m", "open_width_mm"]]
    width = _pattern_widths(netted).reindex(areas.index).fillna(areas["mean_width_mm"]).to_numpy()
    by_proxy, by_width = (
        width_class(width, limits) for limits in (settings.alligator_limits_mm, settings.width_limits_mm)
    )
    areas = areas.assign(open_width_mm=width, severity=np.where(areas["kind"] == ALLIGATOR, by_proxy, by_width))
    area = areas.index.get_indexer(pd.MultiIndex.from_frame(netted[["pattern", "unit"]]))
    pieces.loc[netted.index[area >= 0], "severity"] = areas["severity"].to_numpy()[area[area >= 0]]
    return Findings(pieces, areas.reset_index())


def _kind_codes(kinds: pd.Series) -> np.ndarray:
    codes, names = pd.factorize(kinds)
    return pd.Index(KINDS).get_indexer(names).astype(np.int8)[codes]


def _pattern_widths(pieces: pd.DataFrame) -> pd.Series:
    """The mean width of the open cracks of each pattern in each unit; zero where most of them are sealed."""
    open_m = pieces["length_m"] * ~pieces["sealed"]
    parts = pd.DataFrame({"all": pieces["length_m"], "open": open_m, "wide": open_m * pieces["open_width_mm"]})
    sums = parts.groupby([pieces["pattern"], pieces["unit"]]).sum()
    return (sums["wide"] / sums["open"]).where(sums["open"] >= sums["all"] / 2, 0)


def _cut_patterns(patterns: pd.DataFrame, stretches: pd.DataFrame, settings: ScoringSettings) -> pd.DataFrame:
    """The area of each pattern in each unit, indexed by both."""
    runs = join_runs(stretches.assign(used=stretches["counted"] & (stretches["coverage"] > 1e-3)), ["unit", "used"])
    runs = runs[runs["used"]]
    along_from, along_to = runs["along_from_m"].to_numpy(), runs["along_to_m"].to_numpy()
    shapes = patterns["geometry"].to_numpy(object)
    pattern, run = shapely.STRtree(shapely.box(along_from, -1e3, along_to, 1e3)).query(shapes)
    parts = _within(shapes[pattern], along_from[run], -1e3, along_to[run], 1e3)
    kind = _kind_codes(patterns["kind"])[pattern]
    wheel_paths = np.zeros(len(parts))
    for left, right in zone_edges(settings).reshape(2, 2):
        wheel_paths[kind == ALLIGATOR] += shapely.area(_within(parts[kind == ALLIGATOR], -1e3, left, 1e9, right))
    areas = pd.DataFrame(
        {
            "pattern": pattern,
            "unit": runs["unit"].to_numpy()[run],
            "kind": kind,
            "mean_width_mm": patterns["mean_width_mm"].to_numpy(float)[pattern],
            "area_m2": shapely.area(parts),
            "wheel_path_m2": wheel_paths,
        }
    )
    how = {"kind": "first", "mean_width_mm": "first", "area_m2": "sum", "wheel_path_m2": "sum"}
    return areas.groupby(["pattern", "unit"]).agg(how)


def _within(shapes: np.ndarray, *box: np.ndarray | float) -> np.ndarray:
    """Each shape's part inside its box. Most lie wholly inside or outside, and need no cutting."""
    boxes = np.column_stack(np.broadcast_arrays(*box, np.empty(len(shapes)))[:4])
    bounds = shapely.bounds(shapes)
    inside = (bounds[:, :2] >= boxes[:, :2]).all(axis=1) & (bounds[:, 2:] <= boxes[:, 2:]).all(axis=1)
    outside = (bounds[:, 2:] <= boxes[:, :2]).any(axis=1) | (bounds[:, :2] >= boxes[:, 2:]).any(axis=1)
    parts = np.where(outside, shapely.Polygon(), shapes)
    crossing = ~inside & ~outside
    parts[crossing] = shapely.intersection(shapes[crossing], shapely.box(*boxes[crossing].T))
    return parts
