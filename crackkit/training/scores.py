"""How well a mask matches its label."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from skimage.morphology import skeletonize

# Fan et al. 2022 forgive 2 px. Centre lines get 4, as labels of one crack differ that much in width.
PIXEL_TOLERANCE_PX, LINE_TOLERANCE_PX = 2, 4


def near(mask: np.ndarray, distance_px: int) -> np.ndarray:
    """Pixels within a Euclidean distance of the mask."""
    offsets = np.arange(-distance_px, distance_px + 1)
    disc = np.hypot(offsets, offsets[:, None]) <= distance_px
    return cv2.dilate(mask.astype(np.uint8), disc.astype(np.uint8)).astype(bool)


@dataclass(frozen=True)
class Match:
    """Pixel counts: what was found and how much of that is right; what is labelled and how much of that was found."""

    right: int = 0
    found: int = 0
    recalled: int = 0
    labelled: int = 0

    def __add__(self, other: "Match") -> "Match":
        return Match(*(mine + theirs for mine, theirs in zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def precision(self) -> float:
        return self.right / self.found if self.found else float(not self.labelled)

    @property
    def recall(self) -> float:
        return self.recalled / self.labelled if self.labelled else float(not self.found)

    @property
    def f1(self) -> float:
        return 2 * self.precision * self.recall / (self.precision + self.recall or 1)


@dataclass(frozen=True)
class MaskMatch:
    pixels: Match
    exact: Match
    lines: Match


def compare_masks(found: np.ndarray, label: np.ndarray) -> MaskMatch:
    """Of two boolean masks."""

    def match(found_part: np.ndarray, label_part: np.ndarray, distance_px: int) -> Match:
        parts = (found_part & near(label, distance_px), found_part, label_part & near(found, distance_px), label_part)
        return Match(*(int(np.count_nonzero(part)) for part in parts))

    lines = match(skeletonize(found), skeletonize(label), LINE_TOLERANCE_PX)
    return MaskMatch(match(found, label, PIXEL_TOLERANCE_PX), match(found, label, 0), lines)


def summarise(comparisons: Sequence[MaskMatch]) -> dict[str, float]:
    """The paper's scores are means over pictures; the rest are pooled over the set."""
    pixels, exact, lines = (
        sum((getattr(c, part) for c in comparisons), Match()) for part in ("pixels", "exact", "lines")
    )
    return {
        "pictures": len(comparisons),
        "precision": float(np.mean([c.pixels.precision for c in comparisons])),
        "recall": float(np.mean([c.pixels.recall for c in comparisons])),
        "pixel_f1": float(np.mean([c.pixels.f1 for c in comparisons])),
        "pooled_f1": pixels.f1,
        "exact_f1": exact.f1,
        "line_precision": lines.precision,
        "line_recall": lines.recall,
        "line_f1": lines.f1,
        "length_ratio": lines.found / lines.labelled if lines.labelled else float("nan"),
    }
