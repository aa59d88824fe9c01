"""How well the areas found match those that were painted or boxed."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from crackkit.labels import Class
from crackkit.training.datasets import Example
from crackkit.training.scores import Match

SCORED = (Class.ALLIGATOR, Class.BLOCK, Class.PATCH, Class.POTHOLE)
SMALLEST_POTHOLE_PX = 200


@dataclass(frozen=True)
class AreaComparison:
    pixels: Match
    places: Match  # for potholes, whole ones; for the others, the rows of the picture that hold any


def compare_areas(found: np.ndarray, example: Example) -> dict[Class, AreaComparison]:
    """For each class that the example's set labels. `found` has a `Class` for each pixel."""
    comparisons = {}
    for kind in (kind for kind in SCORED if kind in example.labelled):
        ours, theirs = found == kind, example.marked(kind)
        if example.lane is not None:
            ours, theirs = ours & example.lane, theirs & example.lane
        if kind == Class.POTHOLE:
            places = Match(*_touching(ours, theirs), *_touching(theirs, ours))
        else:
            places = _overlap(ours.max(axis=1), theirs.max(axis=1))
        comparisons[kind] = AreaComparison(_overlap(ours, theirs), places)
    return comparisons


def _overlap(found: np.ndarray, label: np.ndarray) -> Match:
    return Match(*(int(np.count_nonzero(part)) for part in (found & label, found, found & label, label)))


def _touching(mask: np.ndarray, other: np.ndarray) -> tuple[int, int]:
    """How many of the mask's large parts touch the other mask, and how many it has."""
    count, parts, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    large = stats[1:, cv2.CC_STAT_AREA] >= SMALLEST_POTHOLE_PX
    return int((large & (np.bincount(parts[other], minlength=count)[1:] > 0)).sum()), int(large.sum())


def summarise_areas(comparisons: Sequence[dict[Class, AreaComparison]]) -> dict[str, float]:
    """Pooled over the pictures. A class that none of them is labelled with gets no score."""
    scores: dict[str, float] = {}
    for kind in SCORED:
        pixels, places = (
            sum((getattr(each[kind], part) for each in comparisons if kind in each), Match())
            for part in ("pixels", "places")
        )
        if places.labelled and kind == Class.POTHOLE:
            scores |= {"pothole_recall": places.recall, "pothole_precision": places.precision}
        elif places.labelled:
            name = kind.name.lower()
            scores |= {f"{name}_lane_f1": places.f1, f"{name}_area_ratio": pixels.found / pixels.labelled}
    return scores
