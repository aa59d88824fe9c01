"""Probabilities to a mask."""

import cv2
import numpy as np

from crackkit import labels
from crackkit.detect.architecture import CELL_PX, Decision
from crackkit.detect.tiling import Box

# The certain pixels that a stretch needs: about 8 px of a thin crack.
CORE_PX = 24
# A narrow stretch that keeps to a ruler this far is a joint, if it is mostly in doubt or leaves the picture.
DOUBTED_PX, RUNNING_OUT_PX = 50, 130
RULED_WIDTH_PX, RULED_VARIANCE_PX2 = 16, 0.6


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
        size = np.bincount(part, minlength=count).clip(1)
        core = np.bincount(part[crack[box.slices][y, x] >= decision.core * 255], minlength=count)
        at_edge = np.isin(x + box.left, (0, crack.shape[1] - 1)) | np.isin(y + box.top, (0, crack.shape[0] - 1))
        runs_out, ruled_px = np.bincount(part[at_edge], minlength=count) > 0, _ruled_length(part, size, x, y)
        joint = ((ruled_px > DOUBTED_PX) & (2 * core < size)) | ((ruled_px > RUNNING_OUT_PX) & runs_out)
        certain = (core >= CORE_PX) & ~joint
        cell = (y // CELL_PX + top, x // CELL_PX + left)
        kept = certain[part] & (islands[cell] == island)
        kind = np.where(sealed[cell] > decision.sealed, labels.SEALED, labels.OPEN)
        mask[box.slices][y[kept], x[kept]] = kind[kept]
    return mask


def _ruled_length(part: np.ndarray, size: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each part's length if its pixels spread sideways hardly more than a straight bar's would, and otherwise 0."""

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(part, values, len(size)) / size

    x, y = x - mean(x)[part], y - mean(y)[part]
    xx, yy = mean(x * x), mean(y * y)
    apart = np.hypot((xx - yy) / 2, mean(x * y))
    length = np.sqrt(12 * ((xx + yy) / 2 + apart) + 1)
    width = size / length
    wander = (xx + yy) / 2 - apart - (width**2 - 1) / 12
    # A lens bends a long joint a little.
    return length * (width < RULED_WIDTH_PX) * (wander < RULED_VARIANCE_PX2 + length / 1000)


def _cell_peaks(values: np.ndarray) -> np.ndarray:
    peaks = np.zeros([-(-side // CELL_PX) for side in values.shape], np.uint8)
    rows = np.zeros((len(peaks), values.shape[1]), np.uint8)
    for into, source in ((rows, values), (peaks.T, rows.T)):
        for offset in range(CELL_PX):
            every = source[offset::CELL_PX]
            np.maximum(into[: len(every)], every, out=into[: len(every)])
    return peaks
