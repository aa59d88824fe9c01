"""HPMS cracking percent: the length of wheel path with fatigue-type cracks, times its width, over the lane's area."""

import numpy as np
import pandas as pd
import shapely

from crackkit.condition.findings import KIND_NAMES, Findings, zone_edges
from crackkit.condition.geometry import inside_boxes
from crackkit.condition.ground import Ground
from crackkit.condition.protocols import reason_unscored
from crackkit.condition.settings import ScoringSettings
from crackkit.distresses import ALLIGATOR
from crackkit.intervals import length_within, merge_ranges

# The longest piece of crack: one that turns aside does not break a cracked length of wheel path.
_GAP_M = 0.25
# An alligator area affects a wheel path where it reaches this far into it. An outline is no better.
_REACH_M = 0.1


def hpms_table(found: Findings, ground: Ground, cells: pd.DataFrame, settings: ScoringSettings) -> pd.DataFrame:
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

    seen_m2, coverage = ground.seen_in(cells)
    reason = reason_unscored(coverage, cells["surface"], settings)
    if ground.lane_width_m < 0.95 * np.ptp(wheel_paths):
        reason = reason.fillna(f"a lane of {ground.lane_width_m:.2f} m does not hold both wheel paths")
    # 23 CFR 490: round to a whole percent first, then rate.
    percent = np.floor(100 * cracked_m * settings.hpms_wheel_path_m / np.where(reason.isna(), seen_m2, np.nan) + 0.5)
    fair, poor = settings.hpms_limits_pct
    return cells.assign(
        coverage=coverage,
        wheel_path_length_m=np.where(coverage > 0, cracked_m, np.nan),
        cracking_percent=pd.array(percent, "Int64"),
        rating=pd.Series(np.select([percent < fair, percent <= poor], ["Good", "Fair"], "Poor")).where(reason.isna()),
        reason=reason,
    )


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
