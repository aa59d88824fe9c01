"""A survey's cracks and regions, counted once and put in their sample units. Every protocol starts from these."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
import shapely

from crackkit.assemble.joining import RoadCracks
from crackkit.condition.geometry import inside_boxes
from crackkit.condition.grading import class_of, grade_areas, pothole_count
from crackkit.condition.ground import Ground, join_runs
from crackkit.condition.settings import ScoringSettings
from crackkit.distresses import ALLIGATOR, BLOCK, EDGE, KINDS, POTHOLE
from crackkit.errors import CrackkitError

KIND_NAMES = np.array(KINDS)
# LTPP parts longitudinal from transverse cracking at 45 degrees.
_LENGTHWISE = np.cos(np.radians(45))


@dataclass(frozen=True, eq=False)
class Findings:
    """`kind` indexes KINDS and `severity` (D6433) SEVERITIES; `crack`, `pattern`, `stretch` and `unit` are rows."""

    # crack, stretch, unit, kind, severity, in_pattern (alligator or block), in_wheel_path, lengthwise, and the
    # measures of `RoadCracks.pieces`
    pieces: pd.DataFrame
    # Each region's part in each unit: pattern, unit, kind, severity, quantity (a count of potholes, else the area),
    # area_m2, wheel_path_m2, its cracks' length_m and open_width_mm, and `start` and `end` on the roads' axis
    areas: pd.DataFrame
    # The same parts as polygons on the drive, one for each pass: pattern, kind and geometry
    parts: pd.DataFrame


def zone_edges(settings: ScoringSettings, wheel_path_m: float | None = None) -> np.ndarray:
    """The four lines that bound the two wheel paths, from the left."""
    centre = (settings.wheel_path_gap_m + settings.wheel_path_width_m) / 2
    half = (wheel_path_m or settings.wheel_path_width_m) / 2
    return np.array([-centre - half, -centre + half, centre - half, centre + half])


def totals(rows: pd.DataFrame, keys: list[str], amount: str) -> pd.DataFrame:
    """The sum of `amount`, as `quantity`, for each combination of `keys` that has any."""
    sums = rows.groupby(keys)[amount].sum()
    return sums[sums > 1e-6].reset_index(name="quantity")


def gather(road_cracks: RoadCracks, ground: Ground, units: pd.DataFrame, settings: ScoringSettings) -> Findings:
    pieces = _pieces(road_cracks, ground, units, settings)
    patterns = road_cracks.patterns
    parts = cut_at(patterns.assign(kind=_kind_codes(patterns["kind"])), ground, units)
    inside = pieces[pieces["pattern"] >= 0]
    areas = _sum_parts(parts, ground, settings).join(_cracks_in(inside))
    # A sliver of a region across a unit's end may hold no piece of crack, and is then as the whole region is.
    whole = _cracks_in(inside.assign(unit=0)).droplevel("unit").reindex(areas.index.get_level_values("pattern"))
    share = areas["area_m2"] / areas.groupby("pattern")["area_m2"].transform("sum")
    whole = whole.set_axis(areas.index).mul(share, axis=0)
    areas = areas.fillna(whole[share < 0.5]).fillna(0)

    mostly_open = areas["open_m"] > areas["length_m"] / 2
    areas["open_width_mm"] = (areas["open_mm_m"] / areas["open_m"]).where(mostly_open, 0)
    closed = patterns["cell_m"].notna().to_numpy()[areas.index.get_level_values("pattern")]
    areas["severity"] = grade_areas(areas.assign(name=KIND_NAMES[areas["kind"]], closed=closed), settings)
    if "graded" in patterns:  # by a reviewer
        graded = patterns["graded"].to_numpy()[areas.index.get_level_values("pattern")]
        areas["severity"] = np.where(np.isnan(graded), areas["severity"], graded).astype(np.int8)
    areas["quantity"] = areas["area_m2"].where(areas["kind"] != POTHOLE, pothole_count(areas["area_m2"].to_numpy()))
    area = areas.index.get_indexer(pd.MultiIndex.from_frame(inside[["pattern", "unit"]]))
    pieces.loc[inside.index[area >= 0], "severity"] = areas["severity"].to_numpy()[area[area >= 0]]
    return Findings(pieces, areas.reset_index(), parts)


def cut_at(regions: pd.DataFrame, ground: Ground, cells: pd.DataFrame) -> pd.DataFrame:
    """The regions' parts on counted ground in each cell: pattern (a row of `regions`), cell, kind and geometry.

    A pothole is not cut: it goes whole with its middle.
    """
    stretches = ground.stretches
    used = stretches["counted"] & (stretches["coverage"] > 1e-3)
    runs = join_runs(stretches.assign(cell=ground.cells_of(cells), used=used), ["cell", "used"]).query("used")
    along_from, along_to = runs["along_from_m"].to_numpy(), runs["along_to_m"].to_numpy()
    shapes, kind = regions["geometry"].to_numpy(object), regions["kind"].to_numpy()
    probes = shapes.copy()
    # The nudge keeps a middle off the very end of a cell, which is in two.
    probes[kind == POTHOLE] = shapely.transform(shapely.centroid(shapes[kind == POTHOLE]), lambda xy: xy + 1.1e-7)
    pattern, run = shapely.STRtree(shapely.box(along_from, -1e3, along_to, 1e3)).query(probes)
    spare = np.where(kind[pattern] == POTHOLE, np.inf, 0)
    parts = inside_boxes(shapes[pattern], along_from[run] - spare, -1e3, along_to[run] + spare, 1e3)
    rows = {"pattern": pattern, "cell": runs["cell"].to_numpy()[run], "kind": kind[pattern], "geometry": parts}
    return pd.DataFrame(rows)[shapely.area(parts) > 1e-6]


def _pieces(road_cracks: RoadCracks, ground: Ground, units: pd.DataFrame, settings: ScoringSettings) -> pd.DataFrame:
    given = road_cracks.pieces
    stretch = ground.stretch_at(given["along_m"].to_numpy(float))
    kind = _kind_codes(given["kind"])
    sealed = given["sealed"].to_numpy(bool)
    measures = {
        name: given[name].to_numpy(float) for name in ("along_m", "across_m", "along_extent_m", "length_m", "width_mm")
    }
    measures["across_extent_m"] = given.get("across_extent_m", given["length_m"]).to_numpy(float)  # 0.2 has none
    # A sealed crack is low whatever the width of its band.
    open_width = np.where(sealed, 0, measures["width_mm"])
    severity, unit = np.zeros(len(given), np.int8), ground.cells_of(units)[stretch]
    for pavement, at_edge in product(units["pavement"].unique(), (False, True)):
        own = (units["pavement"] == pavement).to_numpy()[unit] & ((kind == EDGE) == at_edge)
        severity[own] = class_of(open_width[own], settings.crack_limits_mm(pavement, at_edge))
    pieces = pd.DataFrame(
        {
            "crack": pd.Index(road_cracks.cracks["crack_id"]).get_indexer(given["crack_id"]),
            "pattern": pd.Index(road_cracks.patterns["pattern_id"]).get_indexer(given["pattern_id"]),
            "stretch": stretch,
            "unit": unit,
            "kind": kind,
            "severity": severity,
            "sealed": sealed,
            "open_width_mm": open_width,
            "in_pattern": (kind == ALLIGATOR) | (kind == BLOCK),
            "in_wheel_path": np.searchsorted(zone_edges(settings), measures["across_m"]) % 2 == 1,
            "lengthwise": measures["along_extent_m"] > _LENGTHWISE * measures["length_m"],
            **measures,
        },
        copy=False,
    )
    counted = ground.stretches["counted"].to_numpy()
    return pieces if counted.all() else pieces[counted[stretch]].reset_index(drop=True)


def _kind_codes(kinds: pd.Series) -> np.ndarray:
    codes, names = pd.factorize(kinds, use_na_sentinel=False)
    if unknown := [name for name in names if name not in KINDS]:
        raise CrackkitError(f"There is a crack or region of kind {unknown[0]!r}, which this crackkit cannot score.")
    return pd.Index(KINDS).get_indexer(names).astype(np.int8)[codes]


def _cracks_in(pieces: pd.DataFrame) -> pd.DataFrame:
    """Sums over the cracks of each region in each unit."""
    length_m, open_m = pieces["length_m"], pieces["length_m"] * ~pieces["sealed"]
    sums = {
        "length_m": length_m,
        "crosswise_m": length_m * ~pieces["lengthwise"],
        "open_m": open_m,
        "open_mm_m": open_m * pieces["open_width_mm"],
    }
    return pd.DataFrame(sums).groupby([pieces["pattern"], pieces["unit"]]).sum()


def _sum_parts(parts: pd.DataFrame, ground: Ground, settings: ScoringSettings) -> pd.DataFrame:
    """The extent of each region in each unit, indexed by both."""
    shapes, alligator = parts["geometry"].to_numpy(object), (parts["kind"] == ALLIGATOR).to_numpy()
    wheel_paths = np.zeros(len(parts))
    for left, right in zone_edges(settings).reshape(2, 2):
        wheel_paths[alligator] += shapely.area(inside_boxes(shapes[alligator], -1e3, left, 1e9, right))
    along_from, _, along_to, _ = shapely.bounds(shapes).T
    middle, half = ground.place_at((along_from + along_to) / 2), (along_to - along_from) / 2
    sums = {"area_m2": shapely.area(shapes), "outline_m": shapely.length(shapes), "wheel_path_m2": wheel_paths}
    rows = parts.assign(**sums, start=middle - half, end=middle + half)
    how = {"kind": "first", "start": "min", "end": "max"} | dict.fromkeys(sums, "sum")
    return rows.rename(columns={"cell": "unit"}).groupby(["pattern", "unit"]).agg(how)
