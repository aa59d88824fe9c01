"""Grey levels across a crack to darkness: the share of the road's light that is lost."""

from typing import NamedTuple

import numpy as np

from crackkit.measure.polylines import Runs
from crackkit.measure.profiles import OFFSETS, SIDE, Cuts, averaged
from crackkit.measure.sampling import border_distance
from crackkit.scale import Scale

# The mask may be narrower than the crack, or lie beside it, so the road begins at this many extents plus pixels.
_MARGIN_EXTENTS, _MARGIN_PX = 1.25, 1.5
# A side is at most this much lighter than the other, or paint would make the road beside it look dark.
_LIGHTEST_SIDE = 1.1


class Light(NamedTuple):
    """Each segment's `road` level (offsets, segments) and `sign`; the `grain` is the darkness of sound road, as RMS."""

    road: np.ndarray
    sign: np.ndarray
    grain: float


def darkness(
    grey: np.ndarray, scale: Scale, cuts: Cuts, cover: np.ndarray, extents: np.ndarray
) -> tuple[np.ndarray, np.ndarray, Light]:
    """The profiles, zero away from the mask; the share of each value that lies in the picture; and the light."""
    profiles, in_picture = grey_profiles(grey, scale, cuts)
    margin = np.minimum(_MARGIN_EXTENTS * extents + _MARGIN_PX * cuts.pixel / cuts.step, SIDE - 3)
    within = (OFFSETS[:, None] >= -margin[0]) & (OFFSETS[:, None] <= margin[1])
    is_road = in_picture * (1 - cover) * ~within
    road = _road_level(profiles, is_road, cuts.runs, np.median(grey[::23, ::23]))
    dark = (1 - profiles / road) * in_picture
    # The lower quartile leaves out the sides that have paint or a shadow's edge on them.
    squares = _by_side(dark**2 * is_road) / (_by_side(is_road) + 1e-3)
    grain = float(np.sqrt(np.quantile(squares, 0.25))) + 1e-3
    sign = _polarity(dark * cover * within, cuts.runs, grain)
    return dark * within * sign, in_picture, Light(road, sign, grain)


def grey_profiles(grey: np.ndarray, scale: Scale, cuts: Cuts) -> tuple[np.ndarray, np.ndarray]:
    """The mean profile of each segment's cuts, and the share of each mean that lies in the picture."""
    share = np.ones((len(OFFSETS), len(cuts.step)), np.float32)
    room = border_distance(cuts.centres, grey.shape, scale).min(axis=0)
    near = np.flatnonzero(room < (SIDE + 1) * cuts.step + cuts.pixel)
    if len(near):
        share[:, near] = averaged(cuts.take(near).values(np.full_like(grey, 255), scale)) / 255
    return averaged(cuts.values(grey, scale)) / np.maximum(share, 1e-3), share


def _by_side(values: np.ndarray) -> np.ndarray:
    return np.add.reduceat(values, [0, SIDE])


def _road_level(profiles: np.ndarray, is_road: np.ndarray, runs: Runs, usual: float) -> np.ndarray:
    """The grey level that each profile would have without its crack. Each side has its own: one may lie in shadow."""
    light, weight = runs.window_mean(np.stack([_by_side(profiles * is_road), _by_side(is_road)]), 2)
    both = (light.sum(axis=0) + 1e-3 * usual) / (weight.sum(axis=0) + 1e-3)
    sides = (light + 0.1 * both) / (weight + 0.1)
    sides = np.clip(sides, 1, _LIGHTEST_SIDE * np.maximum(sides[::-1], usual) + 1).astype(np.float32)
    return np.where(OFFSETS[:, None] < 0, *sides)


def _polarity(dark: np.ndarray, runs: Runs, grain: float) -> np.ndarray:
    """Minus one where a crack is full of dust: plainly lighter than the road, with no dark line beside the dust."""
    darkest, lightest = runs.window_mean(np.stack([dark.max(axis=0), -dark.min(axis=0)]), 4)
    return np.where(lightest > np.maximum(2 * darkest, 3 * grain), np.float32(-1), np.float32(1))
