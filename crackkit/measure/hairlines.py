"""Widths of cracks that are hardly wider than the lens's blur.

Such a profile is a slot of some width and darkness, blurred. Blur keeps the product of the two, but the shape says
only a little about how it divides. So the shape is weighed against what lenses and cracks are usually like, with one
blur for the whole picture and one darkness for each stretch of crack.
"""

import numpy as np
from scipy.special import ndtr

from crackkit.measure.polylines import Runs
from crackkit.measure.profiles import OFFSETS

STEP_PX = 0.45
# Mean and spread. The blur is a Gaussian's sigma, and includes that of the pixel and of interpolation.
_BLUR_PX, DARKNESS = (1.0, 0.22), (0.6, 0.14)
# Anything fainter than this is a stain or the texture, not a crack's floor.
FAINTEST = 0.2
# The error of a stretch's mean profile: what is left however long it is, and the texture in one segment.
_MODEL_ERROR, _TEXTURE = 0.006, 0.02
_STRETCH_SEGMENTS, _STRETCHES_FOR_BLUR = 24, 24

_WIDTHS = np.geomspace(0.1, 9, 96)
_BLURS = np.linspace(0.45, 1.6, 24)
_ACROSS = OFFSETS * STEP_PX


def widths_px(dark: np.ndarray, runs: Runs) -> np.ndarray:
    """From centred darkness profiles, (offsets, segments) at `STEP_PX`, and the lines that they lie on."""
    parts = -(-runs.counts // _STRETCH_SEGMENTS)
    stretches = Runs.of(runs.first[runs.owner] + runs.rank * parts[runs.owner] // runs.counts[runs.owner])
    means = (np.add.reduceat(dark, stretches.first, axis=1) / stretches.counts).T
    noise = _MODEL_ERROR**2 + _TEXTURE**2 / stretches.counts

    # The stretches share their errors, so together they count as one observation of the blur.
    longest = np.argsort(-stretches.counts, kind="stable")[:_STRETCHES_FOR_BLUR]
    by_blur = np.log(_likelihood(means[longest], noise[longest], _SLOTS).sum(axis=-1) + 1e-30)
    belief = (
        np.average(by_blur, axis=0, weights=stretches.counts[longest]) - ((_BLURS - _BLUR_PX[0]) / _BLUR_PX[1]) ** 2 / 2
    )
    blur = np.average(_BLURS, weights=np.exp(belief - belief.max()))

    weights = _likelihood(means, noise, _slots(np.array([blur])))[:, 0]
    width = weights @ _WIDTHS / weights.sum(axis=1)
    # Within a stretch, width goes with the light that is lost.
    window = np.abs(_ACROSS[:, None]) < (width / 2 + 2 * blur)[stretches.owner]
    lost = np.maximum((dark * window).sum(axis=0), 0) + 0.05
    return (width / stretches.mean(lost))[stretches.owner] * lost


def _slots(blurs: np.ndarray) -> np.ndarray:
    """Profiles of darkness one, less their mean so that the road's level does not matter: (blurs, widths, offsets)."""
    slots = np.subtract(*(ndtr((_ACROSS + side * _WIDTHS[:, None]) / blurs[:, None, None]) for side in (0.5, -0.5)))
    return slots - slots.mean(axis=-1, keepdims=True)


_SLOTS = _slots(_BLURS)


def _likelihood(profiles: np.ndarray, noise: np.ndarray, slots: np.ndarray) -> np.ndarray:
    """Of each slot for each profile, with its best darkness: (profiles, blurs, widths), the best of each being one."""
    match, size = np.tensordot(profiles, slots, (1, 2)), (slots**2).sum(axis=-1)
    darkness = np.clip(match / size, FAINTEST, 1)
    fit = (2 * match - darkness * size) * darkness / (2 * noise[:, None, None])
    # Student's t, so that a crack that is plainly wide and faint is believed.
    fit -= 4 * np.log1p(((darkness - DARKNESS[0]) / DARKNESS[1]) ** 2 / 7)
    return np.exp(fit - fit.max(axis=(1, 2), keepdims=True))
