"""Sawn joints that the network drew as cracks. It sees too little of a line to tell straight from gently bending."""

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

SHORTEST_PX, WIDEST_PX = 130, 16
# The scatter of a joint's centre line about a ruler. A lens bends a long joint a little more.
VARIANCE_PX2, VARIANCE_PER_PX = 0.6, 1 / 1000
# Lines that meet more often than this are a net of cracks, however straight. Slabs are metres long.
JUNCTION_EVERY_PX = 300
_OFFSETS = np.arange(-WIDEST_PX, WIDEST_PX + 1)
_AIMING_PX = 24


def ruled_length(part: np.ndarray, size: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Each part's length if its pixels spread sideways hardly more than a straight bar's would, and otherwise 0."""

    def mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(part, values, len(size)) / size

    x, y = x - mean(x)[part], y - mean(y)[part]
    xx, yy = mean(x * x), mean(y * y)
    apart = np.hypot((xx - yy) / 2, mean(x * y))
    length = np.sqrt(12 * ((xx + yy) / 2 + apart) + 1)
    width = size / length
    wander = (xx + yy) / 2 - apart - (width**2 - 1) / 12
    return length * (width < WIDEST_PX) * (wander < VARIANCE_PX2 + VARIANCE_PER_PX * length)


def erase_joints(mask: np.ndarray) -> None:
    """Clear each narrow, dead straight line that enters the picture and does not go on as a crack.

    Cracks that meet it are kept.
    """
    joints = [joint for start in _entries(mask) if (joint := _follow(mask, start))]
    for start, end, width in joints:
        # Drawn past the edge, since a slanting line's corner lies beside its entry.
        ends = np.array([start - 2 * width * (end - start) / abs(end - start), end])
        cv2.polylines(mask, [(ends.view(float).reshape(2, 2) * 16).astype(np.int32)], False, (0,), width + 4, shift=4)


def _entries(mask: np.ndarray) -> list[complex]:
    """The middle of each run of crack along the picture's edges, as x + iy."""
    bottom, right = (side - 1 for side in mask.shape)
    edges = ((mask[0], 0, 1), (mask[-1], 1j * bottom, 1), (mask[:, 0], 0, 1j), (mask[:, -1], right, 1j))
    return [
        corner + direction * (first + after - 1) / 2
        for edge, corner, direction in edges
        for first, after in np.flatnonzero(np.diff(edge > 0, prepend=False, append=False)).reshape(-1, 2).tolist()
    ]


def _strip(mask: np.ndarray, start: complex, heading: complex, length: int) -> np.ndarray:
    """The mask along a ray: a row for each pixel ahead, and a column for each of `_OFFSETS`."""
    points = start + heading * (np.arange(length)[:, None] + 1j * _OFFSETS)
    return map_coordinates(mask, [points.imag, points.real], order=0, mode="grid-constant") > 0


def _follow(mask: np.ndarray, start: complex) -> tuple[complex, complex, int] | None:
    """A joint's ends and width, if one starts here. The ruler is laid on ever more of the line."""
    left, top = (max(int(axis) - _AIMING_PX, 0) for axis in (start.real, start.imag))
    y, x = np.nonzero(mask[top : int(start.imag) + _AIMING_PX, left : int(start.real) + _AIMING_PX])
    heading, reach = complex(x.mean() + left, y.mean() + top) - start + 1e-9, 2 * _AIMING_PX
    while True:
        heading /= abs(heading)
        strip = _strip(mask, start, heading, reach + WIDEST_PX)
        widths = strip.sum(axis=1)
        on_line = np.r_[np.ones(WIDEST_PX, bool), strip[WIDEST_PX:reach, np.abs(_OFFSETS) <= 4].any(axis=1), False]
        length = int(on_line.argmin())
        width = int(np.median(widths[:length]))
        plain = np.flatnonzero(np.abs(widths[:length] - width) <= max(1, width // 4))  # not where another line meets it
        if not 0 < width < WIDEST_PX or len(plain) < 0.6 * length or length < min(reach, SHORTEST_PX):
            return None
        plain = plain[widths[plain] > 0]
        centres = strip[plain] @ _OFFSETS / widths[plain]
        slope, offset = np.polyfit(plain, centres, 1)
        if np.var(centres - slope * plain) > VARIANCE_PX2 + VARIANCE_PER_PX * length:
            return None
        start, heading = start + 1j * heading * offset, heading * complex(1, slope)
        if length < reach:
            break
        reach *= 2
    heading /= abs(heading)
    return (start, start + heading * length, width) if _stands_alone(strip, length, width) else None


def _stands_alone(strip: np.ndarray, length: int, width: int) -> bool:
    """Whether the line just stops, leaves the picture or ends in a T, and is not part of a net."""
    beside = np.abs(_OFFSETS) > width / 2 + 4
    left, right = (strip[:, beside & (side * _OFFSETS > 0)].max(axis=1) for side in (-1, 1))
    last = slice(length - WIDEST_PX, length + 3)
    junctions = np.count_nonzero(np.diff((left | right)[: length - WIDEST_PX].astype(int)) > 0)
    return bool(
        not strip[length + width // 2 + 4 : length + WIDEST_PX].any()
        and left[last].any() == right[last].any()
        and junctions <= 1 + length // JUNCTION_EVERY_PX
    )
