"""Cracks that are not plain slots, and cameras that are not plain either, to check widths against."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from crackkit.scale import Scale
from crackkit.synthetic.cracks import DrawnCrack
from crackkit.synthetic.drawing import cover

# Nested slots, as shares of the crack's width and darkness. At half its depth, each shape has the crack's width.
SHAPES = {
    "slot": [(1.0, 1.0)],
    "V-groove": [((2 * step + 1) / 8, 1 / 8) for step in range(8)],
    "spalled": [(1.0, 0.75), (2.0, 0.25)],
    "half full of dust": [(1.0, 0.4)],
    "full of light dust": [(1.0, -0.5)],
}


def _contrast(grey: np.ndarray, gain: float) -> np.ndarray:
    return cv2.addWeighted(grey, gain, grey, 0, (1 - gain) * grey.mean())


CAMERAS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "plain": lambda grey: grey,
    "haze": lambda grey: _contrast(grey, 0.5),
    "contrast doubled": lambda grey: _contrast(grey, 2),
    "gamma 2.2": lambda grey: (255 * (grey / 255) ** (1 / 2.2)).round().astype(np.uint8),
    "equalised": lambda grey: cv2.createCLAHE(3, (8, 8)).apply(grey),
    "blur 1.5 px": lambda grey: cv2.GaussianBlur(grey, (0, 0), 1.5),
}


def draw_groove(grey: np.ndarray, crack: DrawnCrack, scale: Scale, shape: str) -> np.ndarray:
    """Darken a float picture in place with one of `SHAPES`, and return the mask of its widest slot."""
    mask, lost = np.zeros(grey.shape, np.uint8), np.zeros(grey.shape, np.float32)
    for width, darkness in SHAPES[shape]:
        where, share, labelled, _ = cover(replace(crack, widths_mm=width * crack.widths_mm), grey.shape, scale)
        lost[where] += share * darkness * crack.darkness
        mask[where[0][labelled], where[1][labelled]] = 255
    grey *= 1 - lost
    return mask
