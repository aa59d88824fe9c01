"""AASHTO R 85, LTPP and the work list's width bands, all from the same pieces of crack."""

from itertools import pairwise

import numpy as np
import pandas as pd
import shapely

from crackkit.condition.findings import KIND_NAMES, Findings, cut_at, totals, zone_edges
from crackkit.condition.geometry import inside_boxes
from crackkit.condition.ground import Ground
from crackkit.condition.pci import SEVERITIES
from crackkit.condition.settings import ScoringSettings
from crackkit.distresses import ALLIGATOR, BLOCK, EDGE, PATCH

_R85_KINDS = np.array(["longitudinal", "pattern", "other", "transverse"])
_LTPP_LINES = np.array(["longitudinal_non_wheel_path", "longitudinal_wheel_path", "edge"])
_LTPP_AREAS = {ALLIGATOR: "fatigue", BLOCK: "block", PATCH: "patch"}


def reason_unscored(coverage: np.ndarray, surface: pd.Series, settings: ScoringSettings) -> pd.Series:
    """Why a piece of road gets no score, or null where it does."""
    reason = pd.Series(None, surface.index, dtype="str")
    thin = coverage < settings.min_coverage
    reason[thin] = [
        f"only {int(100 * share)} % was seen; {100 * settings.min_coverage:g} % is needed" for share in coverage[thin]
    ]
    return reason.where(
        surface.isin(["asphalt", "concrete"]), surface + " is not scored: only asphalt and concrete are"
    )


def r85_table(
    found: Findings, cracks: pd.DataFrame, ground: Ground, cells: pd.DataFrame, settings: ScoringSettings
) -> pd.DataFrame:
    """Sixteen rows a summary section: three kinds in five zones, and transverse cracks across all of them."""
    pieces, angle = found.pieces, cracks["angle_deg"].to_numpy(float)
    most_along, least_across = settings.r85_angles_deg
    long_enough = cracks["length_m"].to_numpy(float) >= settings.r85_min_length_m
    by_angle = np.select([long_enough & (angle <= most_along), long_enough & (angle >= least_across)], [0, 3], 2)
    kind = np.where(pieces["in_pattern"], 1, by_angle[pieces["crack"]])
    edges = zone_edges(settings)
    from_left = np.where(kind == 3, 0, np.searchsorted(edges, pieces["across_m"]))
    slot = ground.cells_of(cells)[pieces["stretch"]] * 16 + kind * 5 + from_left

    length = pieces["length_m"].to_numpy()
    all_m, open_m, wide = (
        np.bincount(slot, weight, 16 * len(cells))
        for weight in (length, length * ~pieces["sealed"], length * pieces["open_width_mm"])
    )
    nets = cut_at(found.parts[found.parts["kind"].isin([ALLIGATOR, BLOCK])], ground, cells)
    area_m2 = np.full((len(cells), 16), np.nan)
    for zone, (left, right) in enumerate(pairwise([-1e3, *edges, 1e3])):
        inside = inside_boxes(nets["geometry"].to_numpy(object), -1e3, left, 1e9, right)
        area_m2[:, 5 + zone] = np.bincount(nets["cell"], shapely.area(inside), len(cells))
    by_zone = [ground.seen_in(cells, *band)[1] for band in pairwise([-np.inf, *edges, np.inf])]
    coverage = np.column_stack([*by_zone * 3, ground.seen_in(cells)[1]]).ravel()
    zones = [1, 2, 3, 4, 5] if settings.inner_side == "left" else [5, 4, 3, 2, 1]
    enough = coverage >= settings.min_coverage
    return cells.loc[cells.index.repeat(16)].assign(
        zone=pd.array([*zones * 3, None], "Int64")[np.tile(np.arange(16), len(cells))],
        kind=pd.Categorical.from_codes(np.tile(np.arange(16) // 5, len(cells)), _R85_KINDS),
        coverage=coverage,
        length_m=np.where(enough, all_m, np.nan),
        area_m2=np.where(enough, area_m2.ravel(), np.nan),
        mean_width_mm=wide / np.where(enough & (open_m > 0), open_m, np.nan),
    )


def ltpp_table(found: Findings, cracks: pd.DataFrame, units: pd.DataFrame, settings: ScoringSettings) -> pd.DataFrame:
    """The manual's cracks and patches in each asphalt unit. It grades potholes by depth alone, so they are left out."""

    def severity_of(rows: pd.DataFrame) -> np.ndarray:
        return np.searchsorted(settings.ltpp_limits_mm, rows["open_width_mm"])

    # The manual grades fatigue by its pattern and patches by their distress, as D6433 does.
    areas = found.areas[found.areas["kind"].isin(_LTPP_AREAS)]
    areas = areas.assign(severity=areas["severity"].where(areas["kind"] != BLOCK, severity_of(areas)))
    areas = totals(areas, ["unit", "kind", "severity"], "area_m2")
    areas = areas.assign(distress=areas["kind"].map(_LTPP_AREAS), quantity_unit="m2")

    lines = found.pieces.loc[
        found.pieces["pattern"] < 0, ["crack", "unit", "kind", "severity", "in_wheel_path", "length_m", "open_width_mm"]
    ]
    at_edge = lines["kind"] == EDGE
    lines = lines.assign(
        severity=lines["severity"].where(at_edge, severity_of(lines)), line=np.where(at_edge, 2, lines["in_wheel_path"])
    )
    is_across = (cracks["angle_deg"].to_numpy(float) > 45)[lines["crack"]] & ~at_edge
    along = totals(lines[~is_across], ["unit", "line", "severity"], "length_m")
    along = along.assign(distress=_LTPP_LINES[along["line"].to_numpy(int)], quantity_unit="m")

    # A transverse crack is recorded whole, at the highest severity that enough of its length reaches.
    lines = lines[is_across]
    by_class = lengths_by_class(lines, len(cracks))
    length = by_class.sum(axis=1)
    at_least = np.cumsum(by_class[:, ::-1], axis=1)[:, :2]
    severity = (at_least >= settings.ltpp_severity_share * length[:, None]).sum(axis=1)
    unit = lines.groupby("crack")["unit"].first()
    whole = pd.DataFrame({"unit": unit, "severity": severity[unit.index], "quantity": length[unit.index]})
    whole = whole[whole["quantity"] >= settings.ltpp_min_transverse_m]
    across = whole.groupby(["unit", "severity"], as_index=False)["quantity"].agg(quantity="sum", count="size")
    across = across.assign(distress="transverse", quantity_unit="m").astype({"count": "Int64"})

    rows = pd.concat([areas, along, across]).sort_values("unit", kind="stable")
    rows = rows[(units["surface"] == "asphalt").to_numpy()[rows["unit"]]]
    return rows.assign(severity=SEVERITIES[rows["severity"]])


def lengths_by_class(pieces: pd.DataFrame, crack_count: int) -> np.ndarray:
    """Each crack's metres at low, medium and high severity."""
    return np.bincount(pieces["crack"] * 3 + pieces["severity"], pieces["length_m"], 3 * crack_count).reshape(-1, 3)


def width_bands_table(found: Findings, settings: ScoringSettings) -> pd.DataFrame:
    banded = found.pieces.assign(band=np.searchsorted(settings.width_bands_mm, found.pieces["width_mm"], side="right"))
    rows = totals(banded, ["unit", "kind", "sealed", "in_wheel_path", "band"], "length_m")
    limits = np.array([0, *settings.width_bands_mm, np.nan])
    return rows.assign(
        kind=KIND_NAMES[rows["kind"]],
        width_from_mm=limits[rows["band"]],
        width_to_mm=limits[rows["band"] + 1],
        length_m=rows["quantity"],
    )
