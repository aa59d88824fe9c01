"""Cracks as even as a joint, drawn on a crop. Labelled sets have none, so a network would drop every clean line."""

from collections.abc import Iterable

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from crackkit import labels
from crackkit.synthetic.pavement import log_uniform

Labelled = tuple[np.ndarray, np.ndarray]
_STEP_PX = 2


def with_clean_line(crop: Labelled, rng: np.random.Generator, may_be_straight: bool) -> Labelled:
    """A crack that differs from a joint only in bending; or, on asphalt, not even in that."""
    side, straight = len(crop[0]), may_be_straight and rng.random() < 0.55
    width_px = log_uniform(rng, 1.3, 12 if straight or rng.random() < 0.85 else 24)
    steps = int((1.2 if straight else rng.uniform(0.15, 1.2)) * side)
    turns = gaussian_filter1d(rng.standard_normal(steps), log_uniform(rng, max(2, width_px / 2), 70))
    bending = 0 if straight else log_uniform(rng, 0.07, 0.5)
    course = rng.choice([rng.uniform(0, np.pi), rng.integers(2) * np.pi / 2 + rng.choice([0, rng.normal(0, 0.05)])])
    path = _walk(course + (turns - turns.mean()) / turns.std() * bending) + rng.uniform(0.15, 0.85, 2) * side
    return _drawn(crop, [path], width_px, rng)


def with_joint_like_cracks(crop: Labelled, rng: np.random.Generator) -> Labelled:
    """Those most often dropped: a gentle curve that runs square to the picture, or a net of straight sides."""
    side = len(crop[0])
    if rng.random() < 0.6:
        along = np.arange(rng.uniform(0.4, 1) * side) * _STEP_PX
        waves = np.sin(2 * np.pi * along / log_uniform(rng, 120, 700) + rng.uniform(0, 2 * np.pi))
        course = rng.integers(2) * np.pi / 2 + rng.normal(0, 0.06)
        path = _walk(course + waves * log_uniform(rng, 0.07, 0.3)) + rng.uniform(0.15, 0.85, 2) * side
        return _drawn(crop, [path], log_uniform(rng, 1.3, 8), rng)
    cell_px = log_uniform(rng, 35, 0.55 * side)
    corners = np.moveaxis(np.indices(rng.integers(3, int(side / cell_px) + 4, 2).tolist()), 0, -1).astype(float)
    corners += rng.uniform(-1, 1, corners.shape) * rng.choice([0, 0.05, 0.2]) - corners.mean(axis=(0, 1))
    turn = cv2.getRotationMatrix2D((0, 0), rng.choice([0, rng.normal(0, 5)]), cell_px)[:, :2]
    corners = corners @ turn + rng.uniform(0.3, 0.7, 2) * side
    return _drawn(crop, [*corners, *corners.swapaxes(0, 1)], log_uniform(rng, 1.3, 5), rng)


def _walk(headings: np.ndarray) -> np.ndarray:
    """A path about the origin."""
    path = np.cumsum(_STEP_PX * np.column_stack([np.cos(headings), np.sin(headings)]), axis=0)
    return path - path.mean(axis=0)


def _drawn(crop: Labelled, paths: Iterable[np.ndarray], width_px: float, rng: np.random.Generator) -> Labelled:
    grey, mask = crop
    fine = np.zeros(np.multiply(grey.shape, 2), np.uint8)
    points = [(path * 32).astype(np.int32, order="C") for path in paths]
    cv2.polylines(fine, points, False, (255,), max(round(2 * width_px) - 1, 1), shift=4)
    opening = cv2.resize(fine, grey.shape[::-1], interpolation=cv2.INTER_AREA)
    share = cv2.GaussianBlur(opening, (0, 0), rng.uniform(0.4, 0.9))
    surface = grey if rng.random() < 0.5 else cv2.blur(grey, (21, 21))
    floor = cv2.multiply(surface, share, scale=rng.uniform(0.1, 0.65 if width_px < 12 else 0.38) / 255)
    label = cv2.threshold(
        opening if width_px > 2.5 else share, 100 if width_px > 2.5 else 30, labels.OPEN, cv2.THRESH_BINARY
    )[1]
    return cv2.add(cv2.multiply(grey, 255 - share, scale=1 / 255), floor), np.maximum(mask, label)
