"""The lane's two edges: its painted lines, or else the edges of the pavement."""

from itertools import product

import cv2
import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.signal import find_peaks

from crackkit.calibration.horizon import swerved
from crackkit.frames.projection import Lens, remapped

# A line along the road leans from the meeting point by its distance to the side over the camera's height.
LEANS = np.arange(-3, 3, 0.005)
NEAREST_LEAN, PAINT_LEAN = 0.15, 0.3  # the vehicle is not on a line, and no line is wider than the second
# Paint is lighter than the road by this share, and a pavement's edge differs from it by the other.
PAINT, EDGE = 0.3, 0.2
ALIKE = 0.08


def lane_of(
    greys: list[np.ndarray], edges: list[np.ndarray], lens: Lens, meeting: complex, usable: np.ndarray
) -> tuple[float, float] | None:
    """The usual leans of its left and right edges. None unless half of the pictures agree on its width."""
    own = (swerved(each, lens, meeting) for each in edges)
    strengths = [_strengths(grey, usable, lens, point) for grey, point in zip(greys, own, strict=True)]
    lefts, rights = (
        [
            np.array([_nearest(each[kind], side, least) for each in strengths])
            for kind, least in enumerate((PAINT, EDGE))
        ]
        for side in (-1, 1)
    )
    for left, right in product(lefts, rights):
        alike = abs((right - left)[:, None] / (right - left) - 1) < ALIKE
        if 2 * (agreeing := alike[alike.sum(axis=1).argmax()]).sum() >= len(greys):
            middle, width = np.median((left + right)[agreeing]) / 2, np.median((right - left)[agreeing])
            return middle - width / 2, middle + width / 2
    return None


def _strengths(grey: np.ndarray, usable: np.ndarray, lens: Lens, meeting: complex) -> np.ndarray:
    """At each lean, how much it is a line of paint, which may be dashed, and how much an unbroken edge."""
    top, bottom = lens.straightened(lens.centre + 0.5j * len(usable) * np.array([-1, 1])).imag - meeting.imag
    fan = lens.bent(meeting + np.linspace(max(top, 0.15 * bottom), bottom, 160)[:, None] * (LEANS + 1j))
    seen = remapped(usable.view(np.uint8), fan, cv2.BORDER_CONSTANT).view(bool)
    light = np.log(remapped(grey, fan) + np.float32(10))
    light, width = cv2.blur(light, (5, 7)), round(PAINT_LEAN / (LEANS[1] - LEANS[0]))
    paint = np.sort(cv2.morphologyEx(light, cv2.MORPH_TOPHAT, np.ones((1, width))) * seen, axis=0)
    paint = paint[np.clip(-seen.sum(axis=0) // 12, -len(seen), -3), np.arange(len(LEANS))]
    # Leaves and gravel have light spots at every lean, so only what stands out from its neighbours counts.
    paint = cv2.morphologyEx(paint[None], cv2.MORPH_TOPHAT, np.ones((1, width)))[0]
    steps = cv2.filter2D(light, -1, np.repeat([[-0.1, 0.1]], 10, axis=1)) * seen
    return np.array([paint, abs(steps.sum(axis=0)) / np.maximum(seen.sum(axis=0), 20)])


def _nearest(strength: np.ndarray, side: int, least: float) -> float:
    peaks, about = find_peaks(uniform_filter1d(strength, 3), height=least, prominence=least / 2, width=0)
    leans = side * np.interp((about["left_ips"] + about["right_ips"]) / 2, np.arange(len(LEANS)), LEANS)
    return side * leans[leans > NEAREST_LEAN].min() if len(peaks) and (leans > NEAREST_LEAN).any() else np.nan
