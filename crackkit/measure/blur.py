"""How blurred a picture is, from the grain of the road.

Blur by a Gaussian of variance v multiplies the power at frequency f by exp(-4 pi^2 v f^2). So v is the slope of the log
of the power against f^2, whatever the contrast. Large, smooth stones pass for blur, which `hairlines` corrects.
"""

import cv2
import numpy as np
from scipy.fft import rfft2

from crackkit.measure.polylines import as_xy
from crackkit.measure.profiles import SIDE, Cuts
from crackkit.scale import Scale

_PATCHES, _PATCH_PX = 32, 32
_WINDOW = cv2.createHanningWindow((_PATCH_PX, _PATCH_PX), cv2.CV_32F)
# In cycles a pixel. Below the band lie stains and shadows. The highest frequencies hold only noise.
_ACROSS, _DOWN = np.meshgrid(np.fft.rfftfreq(_PATCH_PX), np.fft.fftfreq(_PATCH_PX))
_FREQUENCY = np.hypot(_ACROSS, _DOWN)
_BAND, _NOISE = (_FREQUENCY > 0.06) & (_FREQUENCY < 0.4), _FREQUENCY > 0.55
_TERMS = np.column_stack([np.ones(_BAND.sum()), *(-((2 * np.pi * axis[_BAND]) ** 2) for axis in (_ACROSS, _DOWN))])
# Variances of blur in square pixels: of reading between the pixels, which the grain does not show; and the least and
# the usual in all. These and the next were chosen on drawn cracks, and on real training frames under changed light.
_READING, _LEAST, _USUAL = 0.4, 0.3, 0.85
# The stones' own size passes for a blur of about this sigma, which matters on a close camera.
_STONES_MM = 1.4
# Power is trusted from this many times the noise, and down to this many times less than the strongest.
_OVER_NOISE, _UNDER_PEAK = 4, 80


def grain_blur_mm(grey: np.ndarray, scale: Scale, cuts: Cuts) -> np.ndarray:
    """The blur's sigma across each segment. It depends on the direction: a moving camera smears along the road."""
    pixel = np.square(scale)
    extra = _extra_variances(_patches_beside(grey, scale, cuts), _USUAL - _READING + _STONES_MM**2 / pixel)
    across, down = np.maximum(_USUAL + extra, _LEAST) * pixel
    return np.sqrt((across * cuts.normals.real**2 + down * cuts.normals.imag**2).mean(axis=0))


def _patches_beside(grey: np.ndarray, scale: Scale, cuts: Cuts) -> np.ndarray:
    """Squares of road along the cracks, in two rows on either side."""
    at = np.linspace(0, len(cuts.step) - 1, _PATCHES).astype(np.intp)
    away = (SIDE * cuts.step + _PATCH_PX / 2 * cuts.pixel)[at] * np.resize([1, -1, 2, -2], _PATCHES)
    centres = as_xy(cuts.centres[0, at] + away * cuts.normals[0, at]) / scale
    # Half pixels are the centres of even squares, which are then copied without interpolation.
    centres = centres.clip(_PATCH_PX / 2, np.subtract(grey.shape[::-1], _PATCH_PX / 2)).round().clip(1) - 0.5
    return np.array([cv2.getRectSubPix(grey, _WINDOW.shape, centre) for centre in centres.tolist()], np.float32)


def _extra_variances(patches: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """How much more blurred than `expected` the grain is, across and down. Zero on a road with no grain."""
    spectra = np.abs(rfft2((patches - patches.mean(axis=(1, 2), keepdims=True)) * _WINDOW)) ** 2
    # The median ignores the patches that hold paint, a shadow's edge or another crack.
    spectrum = np.median(spectra, axis=0) + 1e-6
    power, noise = spectrum[_BAND], np.median(spectrum[_NOISE])
    # JPEG's own noise is not flat, so power far below the strongest is not trusted either.
    trust = np.maximum(1 - max(_OVER_NOISE * noise, power.max() / _UNDER_PEAK) / power, 0) ** 2
    # On sharp pictures of roads, power falls with about the root of the frequency.
    falloff = np.log(np.maximum(power - noise, noise) * np.sqrt(_FREQUENCY[_BAND])) - _TERMS[:, 1:] @ expected
    weighted = _TERMS.T * trust
    return np.linalg.solve(weighted @ _TERMS + np.diag([1e-6, 0.1, 0.1]), weighted @ falloff)[1:]
