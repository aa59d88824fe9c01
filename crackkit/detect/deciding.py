"""Probabilities to a mask."""

import cv2
import numpy as np

from crackkit import labels
from crackkit.detect.architecture import CELL_PX, Decision
from crackkit.detect.tiling import Box

# The certain pixels that a stretch needs: about 8 px of a thin crack.
CORE_PX = 24


def decide(crack: np.ndarray, sealed: np.ndarray, decision: Decision) -> np.ndarray:
    """Keep each likely stretch of crack that is near certain somewhere, and mark what is sealed.

    `crack` is in 255ths for each pixel, `sealed` from 0 to 1 for each cell.
    """
    mask = np.zeros(crack.shape, np.uint8)
    # Most of a frame is sound, so the work is done on each island of cells that holds anything.
    likely = cv2.dilate(_cell_peaks(crack), np.ones((3, 3), np.uint8)) > decision.threshold * 255
    _, islands, boxes, _ = cv2.connectedComponentsWithStats(likely.view(np.uint8))
    for island, (left, top, width, height, _) in enumerate(boxes[1:].tolist(), 1):
        box = Box(top, top + height, left, left + width).times(CELL_PX)
        smooth = cv2.GaussianBlur(crack[box.slices], (5, 5), 0)  # a frayed edge grows spurs, which count as length
        above = cv2.threshold(smooth, decision.threshold * 255, 1, cv2.THRESH_BINARY)[1]
        if (found := cv2.findNonZero(above)) is None:
            continue
        x, y = found.reshape(-1, 2).T.astype(np.intp)
        count, parts = cv2.connectedComponents(above)
        part = parts[y, x].astype(np.intp)
        certain = np.bincount(part[crack[box.slices][y, x] >= decision.core * 255], minlength=count) >= CORE_PX
        cell = (y // CELL_PX + top, x // CELL_PX + left)
        kept = certain[part] & (islands[cell] == island)
        kind = np.where(sealed[cell] > decision.sealed, labels.SEALED, labels.OPEN)
        mask[box.slices][y[kept], x[kept]] = kind[kept]
    return mask


def _cell_peaks(values: np.ndarray) -> np.ndarray:
    peaks = np.zeros([-(-side // CELL_PX) for side in values.shape], np.uint8)
    rows = np.zeros((len(peaks), values.shape[1]), np.uint8)
    for into, source in ((rows, values), (peaks.T, rows.T)):
        for offset in range(CELL_PX):
            every = source[offset::CELL_PX]
            np.maximum(into[: len(every)], every, out=into[: len(every)])
    return peaks
