"""The finest crack that a picture could still show, and so whether a lack of cracks in it means anything.

A crack shows only if detail of its size gets through the light, the lens and the sensor, and the road's own grain
says what does. The spectrum of small patches is followed from coarse detail to fine, until it sinks into the noise.
Noise is as strong at one size as at any other, so however much of it there is, it never passes for grain.
"""

import io
import warnings
from functools import cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from scipy.fft import rfft2

from crackkit.errors import FrameRejected
from crackkit.scale import Scale

SMALLEST_PX = PATCH_PX = 32
BLOCKS, PATCHES = 8, 16  # on each side of the picture
# A frame must show a crack of this many pixels, or millimetres. At a blur of 3 px, half of real cracking is missed.
COARSEST_PX, FINE_ENOUGH_MM = 1.5, 1.5
DARKEST, WHITE = 20, 248  # real frames at half exposure reach 29
MOST_CLIPPED = 0.98
BLURRED = "too blurred or noisy"

# Detail is counted in waves across a patch. A crack is taken to show while it is a quarter of a wave wide: the blur
# that ends the detail there leaves it a third of its darkness.
WAVES = np.arange(1, 16)
COARSE, GRAIN, FINE, FINEST = 1, slice(1, 4), slice(6, 9), slice(12, None)  # places in WAVES
# Powers are in squared grey levels, as the variance of white noise of that strength. The limits lie between the
# training pictures of sixteen public sets and their spoilt copies: see benchmarks/accuracy/placing.py.
FAINTEST = (5 / WAVES) ** 3  # fainter grain is lost in eight bits
NOISE_MARGIN = 1.2
SMOOTHED_NOISE = 150  # JPEG takes noise up to this strength out of the finest waves
ALIKE_PATCHES = 16
LETTERING = 0.06  # the share of patches that a caption may sharpen
# A dim block shows road if its grain has this many times the power of its noise.
_GRAIN_OVER_NOISE = 1.5


class NotSeen(FrameRejected):
    """A picture that would not show a crack. `finest_crack_mm` is None where it shows no detail at all."""

    def __init__(self, reason: str, finest_crack_mm: float | None = None) -> None:
        super().__init__(reason)
        self.finest_crack_mm = finest_crack_mm


def finest_crack_mm(grey: np.ndarray, scale: Scale, valid: np.ndarray | None = None, rounding: float = 0) -> float:
    """In the picture's worst direction, as motion blurs one way only. Raises NotSeen where that is too coarse.

    `rounding` is the power of the false detail that the file's compression makes.
    """
    if min(grey.shape) < SMALLEST_PX:
        raise FrameRejected(f"too small: {grey.shape[1]} x {grey.shape[0]} pixels")
    patches = _patches(grey)
    if valid is not None and (on_road := _patches(valid)[:, PATCH_PX // 2, PATCH_PX // 2]).any():
        patches = patches[on_road]
    levels = patches.mean(axis=(1, 2), dtype=np.float32)
    if not (exposed := (levels >= DARKEST) & (levels < WHITE)).any():
        raise NotSeen("too bright" if np.median(levels) >= WHITE else "too dark")

    finest_px = _finest_px(_power(patches[exposed]), levels[exposed], rounding)
    finest_mm = finest_px * np.array([scale.across_mm, np.mean(scale), scale.down_mm, np.mean(scale)])
    worst_mm = round(float(finest_mm.max()), 1)
    if ((finest_px > COARSEST_PX) & (finest_mm > FINE_ENOUGH_MM)).any():
        cause = "too dark" if np.median(levels) < 2 * DARKEST else BLURRED
        raise NotSeen(cause, worst_mm if np.isfinite(worst_mm) else None)
    return worst_mm


def detail_pct(grey: np.ndarray) -> float:
    """The contrast of the road's fine grain, as a share of its brightness, in the direction that has least.

    It depends on the road too, so it serves only to compare a camera with itself.
    """
    patches = _patches(grey)[::5]
    fine = _power(patches)[..., FINE].mean(axis=2) / (patches.mean(axis=(1, 2))[:, None] + 1) ** 2
    return round(100 * float(np.sqrt(np.median(fine, axis=0).min())), 3)


def jpeg_rounding(data: bytes) -> float:
    """JPEG rounds each wave to a step, which adds a power of step squared over 12 to the waves that matter here."""
    with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(data)) as header:
        steps = getattr(header, "quantization", {}).get(0)
    return float(np.mean(np.reshape(steps, (8, 8))[:3, :3] ** 2) / 12) if steps else 0.0


def lit_blocks(grey: np.ndarray) -> np.ndarray:
    """Which of BLOCKS x BLOCKS parts of the picture show road: not plain black or white, nor under a failed lamp."""
    sample = cv2.resize(grey, (BLOCKS * 12, BLOCKS * 12), interpolation=cv2.INTER_NEAREST)
    lit = _by_block((sample < DARKEST) | (sample >= WHITE)) <= MOST_CLIPPED
    levels = _by_block(sample)
    # Shade is as dim as that, but has grain.
    if (dim := lit & (levels < np.quantile(levels, 0.9) / 3)).any() and min(grey.shape) >= PATCH_PX:
        power = _power(_patches(grey)).mean(axis=1).reshape(PATCHES, PATCHES, -1)
        grain, noise = (_by_block(power[..., waves].mean(axis=2)) for waves in (GRAIN, FINE))
        lit &= ~dim | (grain > _GRAIN_OVER_NOISE * noise + FAINTEST[GRAIN].mean())
    return lit


def _finest_px(power: np.ndarray, levels: np.ndarray, rounding: float) -> np.ndarray:
    """For each direction, from the power by patch, direction and wave."""
    plain = np.argsort(power[..., GRAIN.stop :].sum(axis=(1, 2)))[: len(power) - int(LETTERING * len(power))]
    road = power[plain].mean(axis=0)
    # Noise is alike in all patches of one brightness, while a grain as fine as noise comes and goes.
    alike = np.array_split(plain[np.argsort(levels[plain])], 1 + len(plain) // ALIKE_PATCHES)
    slight = np.concatenate([_quietest(power[own]) for own in alike])[..., FINE].mean(axis=(0, 2))
    noise = np.maximum(slight.clip(max=SMOOTHED_NOISE), _quietest(power)[..., FINEST].mean())
    least = (NOISE_MARGIN * noise + rounding)[:, None] + FAINTEST

    # The first wave is mostly shading. From the second, find where the margin over `least` first runs out.
    margins = np.log(road / least + 1e-9)[:, COARSE:]
    waves = np.array([_first_zero(WAVES[COARSE:], margin) for margin in margins])
    with np.errstate(divide="ignore"):
        return np.maximum(PATCH_PX / waves / 4, 1)


def _quietest(power: np.ndarray) -> np.ndarray:
    """The quarter of the patches that have least in their finer waves."""
    return power[np.argsort(power[..., FINE.stop :].sum(axis=(1, 2)))[: 1 + len(power) // 4]]


def _first_zero(waves: np.ndarray, margin: np.ndarray) -> float:
    if margin[0] <= 0:
        return 0.0
    end = int(np.argmax(np.append(margin, 0) <= 0))
    return float(np.interp(0, -margin[end - 1 : end + 1], waves[end - 1 : end + 1]))


def _by_block(values: np.ndarray) -> np.ndarray:
    return values.reshape(BLOCKS, len(values) // BLOCKS, BLOCKS, -1).mean(axis=(1, 3))


def _patches(pixels: np.ndarray) -> np.ndarray:
    """An even sample of the picture, row after row."""
    middles = (np.arange(PATCHES) + 0.5) / PATCHES
    tops, lefts = ((middles * side - PATCH_PX / 2).clip(0, side - PATCH_PX).astype(int) for side in pixels.shape)
    return sliding_window_view(pixels, (PATCH_PX, PATCH_PX))[tops[:, None], lefts].reshape(-1, PATCH_PX, PATCH_PX)


def _power(patches: np.ndarray) -> np.ndarray:
    """By patch, direction and wave."""
    window, rings = _weights()
    pixels = patches.astype(np.float32)
    pixels -= pixels.mean(axis=(1, 2), keepdims=True)
    pixels *= window
    amplitudes = abs(rfft2(pixels)).reshape(len(patches), -1)
    return (np.square(amplitudes, out=amplitudes) @ rings).reshape(len(patches), -1, len(WAVES))


@cache
def _weights() -> tuple[np.ndarray, np.ndarray]:
    """A Hann window, and what averages a spectrum by wave and direction: across, aslant, down and aslant."""
    taper = np.hanning(PATCH_PX + 2)[1:-1]
    frequency = PATCH_PX * (np.fft.rfftfreq(PATCH_PX) + 1j * np.fft.fftfreq(PATCH_PX)[:, None]).reshape(-1, 1, 1)
    facing = np.cos(2 * np.angle(frequency) - np.arange(4)[:, None] * np.pi / 2).clip(0) ** 4
    rings = (facing * (1 - abs(abs(frequency) - WAVES)).clip(0)).reshape(len(frequency), -1)
    return (np.outer(taper, taper) / (taper @ taper)).astype(np.float32), (rings / rings.sum(axis=0)).astype(np.float32)
