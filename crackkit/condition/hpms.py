"""HPMS cracking percent: the share of jointed concrete's slabs, or of other pavement's area, that is cracked."""

import numpy as np
import pandas as pd
import shapely

from crackkit.condition.findings import KIND_NAMES, Findings, cut_at, zone_edges
from crackkit.condition.geometry import inside_boxes
from crackkit.condition.ground import Ground
from crackkit.condition.protocols import reason_unscored
from crackkit.condition.settings import ScoringSettings
from crackkit.condition.slabs import reason_too_few
from crackkit.distresses import ALLIGATOR, PATCH, POTHOLE, TRANSVERSE
from crackkit.intervals import length_within, merge_ranges
from crackkit.scale import FOOT_M
from crackkit.surfaces import CONTINUOUS, PLAIN, REINFORCED

# The longest piece of crack: one that turns aside does not break a cracked length of wheel path.
_GAP_M = 0.25
# An alligator area affects a wheel path where it reaches this far into it. An outline is no better.
_REACH_M = 0.1


def hpms_table(
    found: Findings, slabs: pd.DataFrame, ground: Ground, cells: pd.DataFrame, settings: ScoringSettings
) -> pd.DataFrame:
    (seen_m2, coverage), cell = ground.seen_in(cells), ground.cells_of(cells)
    jointed, continuous = cells["pavement"].isin([PLAIN, REINFORCED]), cells["pavement"] == CONTINUOUS
    slabs = slabs[slabs["rated"]]
    of_slab = cell[slabs["stretch"].to_numpy(int)]
    reason = reason_unscored(coverage, cells["surface"], settings).fillna(
        reason_too_few(of_slab, slabs, cells, settings)
    )
    if ground.lane_width_m < 0.95 * np.ptp(zone_edges(settings, settings.hpms_wheel_path_m)):
        narrow = f"a lane of {ground.lane_width_m:.2f} m does not hold both wheel paths"
        reason = reason.mask(reason.isna() & (cells["surface"] == "asphalt"), narrow)

    # HPMS knows no imaginary joints.
    poured = slabs.assign(cell=of_slab).groupby("poured").agg({"cell": "first", "cracked_across": "max"})
    count, cracked = (
        np.bincount(poured["cell"], each, len(cells)) for each in (None, poured["cracked_across"].astype(float))
    )
    wheel_path_m = _cracked_wheel_path_m(found, ground, cells, settings)
    part = np.select(
        [jointed, continuous],
        [cracked, _distressed_m2(found, ground, cells)],
        wheel_path_m * settings.hpms_wheel_path_m,
    )
    whole = np.where(jointed, count, seen_m2)
    reason = reason.mask(reason.isna() & (whole == 0), "it holds only part of a slab")
    # 23 CFR 490: round to a whole percent first, then rate.
    percent = np.floor(100 * part / np.where(reason.isna(), whole, np.nan) + 0.5).clip(max=100)
    limits = np.array([settings.hpms_limits_pct, settings.hpms_jointed_limits_pct, settings.hpms_crcp_limits_pct])
    fair, poor = limits[jointed + 2 * continuous].T
    return cells.assign(
        coverage=coverage,
        wheel_path_length_m=np.where((coverage > 0) & (cells["surface"] != "concrete"), wheel_path_m, np.nan),
        slabs=np.where(jointed, count, np.nan),
        cracked_slabs=np.where(jointed & (count > 0), cracked, np.nan),
        cracking_percent=pd.array(percent, "Int64"),
        rating=pd.Series(np.select([percent < fair, percent <= poor], ["Good", "Fair"], "Poor")).where(reason.isna()),
        reason=reason,
    )


def _distressed_m2(found: Findings, ground: Ground, cells: pd.DataFrame) -> np.ndarray:
    """Of continuously reinforced concrete: patches, holes, and a foot's width along each lengthwise crack."""
    pieces = found.pieces
    pieces = pieces[pieces["lengthwise"] & (pieces["kind"] != TRANSVERSE) & (pieces["pattern"] < 0)]
    cracked_m = np.bincount(ground.cells_of(cells)[pieces["stretch"]], pieces["along_extent_m"], len(cells))
    broken = cut_at(found.parts[found.parts["kind"].isin([PATCH, POTHOLE])], ground, cells)
    return FOOT_M * cracked_m + np.bincount(
        broken["cell"], shapely.area(broken["geometry"].to_numpy(object)), len(cells)
    )


def _cracked_wheel_path_m(
    found: Findings, ground: Ground, cells: pd.DataFrame, settings: ScoringSettings
) -> np.ndarray:
    """Of asphalt: the length of the two wheel paths that has fatigue-type cracks."""
    fatigue = found.pieces.loc[_is_fatigue(found.pieces, settings), ["along_m", "across_m", "along_extent_m"]]
    along, across, extent = fatigue.to_numpy(float).T
    stretches, cell, cracked_m = ground.stretches, ground.cells_of(cells), np.zeros(len(cells))
    wheel_paths = zone_edges(settings, settings.hpms_wheel_path_m).reshape(2, 2)
    areas = found.parts.loc[(found.parts["kind"] == ALLIGATOR) & ("alligator" in settings.hpms_kinds), "geometry"]
    for left, right in wheel_paths:
        parts = shapely.get_parts(inside_boxes(areas.to_numpy(object), -1e3, left + _REACH_M, 1e9, right - _REACH_M))
        netted = shapely.bounds(parts[shapely.area(parts) > 0])[:, [0, 2]]
        inside = (across >= left) & (across <= right)
        # Cracks side by side affect their length of wheel path once. A kink in a cross crack is too short to count.
        ranges = merge_ranges(np.vstack([along[inside, None] + extent[inside, None] * [-0.5, 0.5], netted]), _GAP_M)
        ranges = ranges[ranges[:, 1] - ranges[:, 0] >= settings.r85_min_length_m]
        cracked = length_within(ranges, stretches["along_from_m"], stretches["along_to_m"])
        cracked_m += np.bincount(cell, cracked * stretches["counted"], len(cells))
    return cracked_m


def _is_fatigue(pieces: pd.DataFrame, settings: ScoringSettings) -> np.ndarray:
    """A crack's kind changes as others meet it, and more cracking must never lower the percent.

    So each piece is longitudinal by its own direction, and a net of blocks counts as a net of alligator cracks does.
    """
    kinds = set(settings.hpms_kinds)
    fatigue = np.isin(KIND_NAMES, list(kinds - {"longitudinal"}))[pieces["kind"]]
    if "alligator" in kinds:
        fatigue |= pieces["in_pattern"].to_numpy()
    if "longitudinal" in kinds:
        fatigue |= pieces["lengthwise"].to_numpy()
    return fatigue
