"""Probabilities to a mask."""

import cv2
import numpy as np

from crackkit import labels
from crackkit.detect.architecture import CELL_PX, Decision
from crackkit.detect.tiling import Box

# The certain pixels that a stretch needs: about 8 px of a thin crack.
CORE_PX = 24
VOTING_CELLS, SURELY_OPEN = 21, 0.1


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
        core = np.bincount(part[crack[box.slices][y, x] >= decision.core * 255], minlength=count)
        certain = core >= CORE_PX
        cells = Box(top, top + height, left, left + width).slices
        cell = y // CELL_PX * width + x // CELL_PX
        kept = certain[part] & (islands[cells].ravel()[cell] == island)
        is_sealed = _sealed_cells(sealed[cells], cell[kept], decision.sealed).ravel()
        mask[box.slices][y[kept], x[kept]] = np.where(is_sealed[cell[kept]], labels.SEALED, labels.OPEN)
    return mask


def parts_with_a_core(likely: np.ndarray, certain: np.ndarray) -> np.ndarray:
    """The connected parts of one boolean mask that hold some of another."""
    count, parts = cv2.connectedComponents(likely.view(np.uint8))
    return (np.bincount(parts[certain & likely], minlength=count) > 0).take(np.asarray(parts, np.intp))


def worth_drawing(cracked: np.ndarray, decision: Decision) -> np.ndarray:
    """1 for the cells that the Parallel ResNet must draw, from the context network's chance that each is cracked."""
    likely = cv2.dilate((cracked >= decision.screen).view(np.uint8), np.ones((3, 3))).view(bool)
    return parts_with_a_core(likely, cracked >= decision.screen_core).view(np.uint8)


def _sealed_cells(chance: np.ndarray, cell_of_pixel: np.ndarray, threshold: float) -> np.ndarray:
    """The crack's pixels vote, so that a doubtful spot in a band of sealant is not graded as a wide opening."""
    if chance.max() <= threshold:
        return np.zeros(chance.shape, bool)
    pixels = np.bincount(cell_of_pixel, minlength=chance.size).reshape(chance.shape).astype(float)
    ayes, votes = (cv2.blur(v, (VOTING_CELLS,) * 2, borderType=cv2.BORDER_CONSTANT) for v in (pixels * chance, pixels))
    return (ayes > threshold * votes) & (chance > SURELY_OPEN)


def _cell_peaks(values: np.ndarray) -> np.ndarray:
    peaks = np.zeros([-(-side // CELL_PX) for side in values.shape], np.uint8)
    rows = np.zeros((len(peaks), values.shape[1]), np.uint8)
    for into, source in ((rows, values), (peaks.T, rows.T)):
        for offset in range(CELL_PX):
            every = source[offset::CELL_PX]
            np.maximum(into[: len(every)], every, out=into[: len(every)])
    return peaks
