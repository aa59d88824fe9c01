"""Lines of pixels that show no road, and would be taken for cracks: a black border, and a sensor's dead columns."""

import numpy as np

from crackkit.frames.quality import DARKEST

EDGE_PX = 2  # over which scaling and JPEG spread a border's edge
WIDEST_DEAD_PX = 8
# A column is dead if it is this much darker than the next in this share of the rows. No crack runs so straight.
DEAD_LEVEL, DEAD_ROWS = 0.85, 0.8
# A border fades into the road, which begins at this share of its level.
_FADED = 0.75


def inside_border(grey: np.ndarray) -> tuple[slice, slice]:
    """The rows and columns that the border leaves.

    >>> inside_border(np.pad(np.full((50, 80), 120, np.uint8), ((0, 4), (2, 0))))
    (slice(0, 50, None), slice(2, 82, None))
    """
    rows, columns = (slice(_border_px(lines), len(lines) - _border_px(lines[::-1])) for lines in (grey, grey.T))
    return rows, columns


def mend_columns(grey: np.ndarray) -> np.ndarray:
    """The picture with the road beside each run of dead columns mirrored into it."""
    sample = grey[:: max(1, len(grey) // 64)].astype(np.float32)
    left, right = sample[:, :-1], sample[:, 1:]
    falls, rises = (
        np.flatnonzero(np.mean(dead < DEAD_LEVEL * live, axis=0) >= DEAD_ROWS) + 1
        for dead, live in ((right, left), (left, right))
    )
    source = np.arange(grey.shape[1])
    for start in falls[::-1]:
        if len(stops := rises[(start < rises) & (rises <= start + WIDEST_DEAD_PX)]):
            dead = np.arange(start, stops[-1])
            source[dead] = np.maximum(2 * start - 1 - dead, 0)
    return grey.take(source, axis=1) if len(falls) and len(rises) else grey


def _border_px(lines: np.ndarray) -> int:
    """How many of the first lines are black. Light that fades towards the edge is no border."""
    sample = lines[:, :: max(1, lines.shape[1] // 128)]
    if sample[0].mean() >= DARKEST:
        return 0
    levels = sample.mean(axis=1)
    black = int(np.argmax(levels >= DARKEST))
    edge = levels[black : black + EDGE_PX + 1]
    if not black or edge[-1] < levels[black - 1] + DARKEST:
        return 0
    return black + int(np.argmax(edge > _FADED * edge[-1]))
