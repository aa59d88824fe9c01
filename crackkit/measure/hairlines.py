"""The blur that the cracks themselves show.

A narrow crack's profile is a slot of some width and darkness, blurred. Its shape, whatever its darkness, says a little
about the blur. That is weighed against what the road's grain says, with one correction for the whole picture.
"""

import numpy as np
from scipy.special import ndtr

from crackkit.measure.profiles import OFFSETS

# Lengths here are in sigmas of the grain's blur. A crack over `WIDEST` fills its profile, and blur does not widen it.
STEP, WIDEST = 0.4, 7.0
_WIDTHS, _BLURS = np.geomspace(0.2, 9, 64), np.geomspace(0.3, 1.7, 32)
# Student's t on the log. Coarse stones often look more blurred than the lens is, and seldom less.
_PRIOR = -2.5 * np.log1p((np.log(_BLURS) / np.where(_BLURS > 1, 0.16, 0.35)) ** 2 / 4)
_GROUP_SEGMENTS = 12
# These were chosen on drawn cracks, and on real training frames under changed light: how many independent values a
# profile holds; the share of it that no slot fits; and one segment's squared misfit by chance, in squared grains.
_VALUES, _MODEL_MISFIT, _CHANCE_MISFIT = 10, 1e-4, 20


def slots(widths: np.ndarray, across: np.ndarray, blur: np.ndarray | float = 1.0) -> np.ndarray:
    """Profiles of blurred slots of darkness one: (..., widths, across)."""
    return ndtr((across + widths[:, None] / 2) / blur) - ndtr((across - widths[:, None] / 2) / blur)


# Less their means, so that the road's level does not matter: (blurs, widths, offsets).
_SHAPES = slots(_WIDTHS, OFFSETS * STEP, _BLURS[:, None, None]).astype(np.float32)
_SHAPES -= _SHAPES.mean(axis=-1, keepdims=True)
_SIZES = (_SHAPES**2).sum(axis=-1)


def blur_factor(dark: np.ndarray, grain: float) -> float:
    """The lens's blur over the grain's, from centred darkness profiles: (offsets, segments) at `STEP`.

    They come in order of width, and neighbours are averaged: a mean of unlike widths would pass for blur.
    """
    groups = np.array_split(dark.T, -(-dark.shape[1] // _GROUP_SEGMENTS))
    means, counts = np.array([group.mean(axis=0) for group in groups], np.float32), len(groups[0])
    means -= means.mean(axis=1, keepdims=True)
    match = np.tensordot(means, _SHAPES, (1, 2))
    darkness = np.maximum(match / _SIZES, 0)
    total = (1 + _MODEL_MISFIT) * (means**2).sum(axis=1) + _CHANCE_MISFIT * grain**2 / counts
    # Misfits are compared as ratios, so a crack that is like no slot has little say.
    misfit = total[:, None, None] - match * darkness
    likely = (misfit.min(axis=(1, 2), keepdims=True) / misfit) ** (_VALUES / 2)
    # No slot takes more than all the light, though a steep tone curve may make it seem to.
    by_blur = np.log((likely / np.maximum(darkness, 1) ** 8).sum(axis=-1) + 1e-30)
    # The groups share their errors, so together they count as one observation.
    belief = _PRIOR + by_blur.mean(axis=0)
    return float(np.average(_BLURS, weights=np.exp(belief - belief.max())))
