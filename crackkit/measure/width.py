"""The width of the opening, from the grey levels across it."""

import numpy as np

from crackkit.measure.profiles import OFFSETS, SIDE, Cuts
from crackkit.measure.sampling import falls_to
from crackkit.scale import Scale

RESOLVED_PX = 2.0


def opening_mm(grey: np.ndarray, scale: Scale, cuts: Cuts, cover: np.ndarray, extents: np.ndarray) -> np.ndarray:
    profiles = cuts.runs.window_mean(cuts.profiles(grey, scale), 1)
    road = (1 - cover) * (np.abs(OFFSETS) > 0.6 * SIDE)[:, None] + 1e-6
    dark = 1 - profiles / np.maximum((profiles * road).sum(axis=0) / road.sum(axis=0), 1)
    peak = (dark * (cover > 0.5)).max(axis=0).clip(0.05)
    width = falls_to(dark[SIDE:], peak / 2) + falls_to(dark[SIDE::-1], peak / 2)
    return np.maximum(width * cuts.step, 0.5 * cuts.pixel)
