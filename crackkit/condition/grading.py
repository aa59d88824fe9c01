"""The ASTM D6433 severity of an area distress, from what pictures show of it: 0, 1 or 2 for low, medium or high."""

import numpy as np
import pandas as pd

from crackkit.condition.settings import ScoringSettings

# Alligator cracks that close few cells are hardly connected if under this share of their length runs across the road.
_PARALLEL_SHARE = 0.25
# Pieces are distinct up to the first size. Up to the second they break up even between narrower cracks.
_PIECE_M, _SMALL_PIECE_M = 0.5, 0.15
# Metres of open crack in a square metre of patch. One crack over a lane's patch is medium; a net of 1 m is high.
_PATCH_LIMITS = (0.2, 2.0)
# D6433 grades potholes by diameter and depth. Pictures show no depth, so these are the limits for 25 to 50 mm.
_POTHOLE_LIMITS_M = (0.2, 0.45)
# A pothole over 750 mm across counts as one for each 0.5 m2.
_POTHOLE_M2 = 0.5


def class_of(size: np.ndarray, limits: tuple[float, float]) -> np.ndarray:
    """Both limits are medium.

    >>> class_of(np.array([9.9, 10, 75, 75.1]), (10, 75)).tolist()
    [0, 1, 1, 2]
    """
    return (size >= limits[0]).astype(np.int8) + (size > limits[1])


def grade_areas(areas: pd.DataFrame, settings: ScoringSettings) -> np.ndarray:
    """`areas` has the `name` of each kind, area_m2, outline_m, whether it is a net of `closed` cells, and its cracks'
    length_m, crosswise_m, open_m and open_width_mm.
    """
    area_m2, width_mm = areas["area_m2"].to_numpy(), areas["open_width_mm"].to_numpy()
    by_kind = {
        "alligator": _alligator(areas, settings.alligator_limits_mm),
        "block": class_of(width_mm, settings.width_limits_mm),
        "patch": class_of(areas["open_m"].to_numpy() / area_m2, _PATCH_LIMITS),
        "pothole": class_of(2 * np.sqrt(area_m2 / np.pi), _POTHOLE_LIMITS_M),
    }
    return np.select([areas["name"] == name for name in by_kind], list(by_kind.values())).astype(np.int8)


def pothole_count(area_m2: np.ndarray) -> np.ndarray:
    """
    >>> pothole_count(np.array([0.1, 1.5])).tolist()
    [1.0, 3.0]
    """
    return np.maximum(area_m2 / _POTHOLE_M2, 1)


def _alligator(areas: pd.DataFrame, limits_mm: tuple[float, float]) -> np.ndarray:
    """Low is parallel cracks, medium a network, and high distinct pieces with spalled edges.

    Width stands in for spalling. An area that was seen by its texture, with no crack drawn, is a network.
    """
    length_m, area_m2 = areas["length_m"].to_numpy(), areas["area_m2"].to_numpy()
    spalling = class_of(areas["open_width_mm"].to_numpy(), limits_mm)
    parallel = (areas["crosswise_m"].to_numpy() < _PARALLEL_SHARE * length_m) & ~areas["closed"].to_numpy()
    # Each piece of a net has half of four sides to itself. The cracks round the net are not shared.
    piece_m = 2 * area_m2 / np.maximum(length_m - areas["outline_m"].to_numpy() / 2, 1e-9)
    broken = piece_m < np.array([0, _SMALL_PIECE_M, _PIECE_M])[spalling]
    return np.where(parallel, spalling == 2, 1 + broken)
