"""Whether a picture shows the road well enough for a lack of cracks to mean anything."""

import cv2
import numpy as np

from crackkit.scale import Scale
from crackkit.survey.images import FrameRejected

SMALLEST_PX = 32
BLACK, WHITE = 4, 248
DARKEST = 20  # nine pixels in ten below this; real frames at half exposure reach 29
MOST_CLIPPED = 0.98
# Texture at 4 mm over brightness. Real roads give 0.035 and more, a smooth wall 0.016, a road blurred by 3 px 0.01.
LEAST_TEXTURE = 0.014
LEAST_GRAIN = 1.5  # squared grey levels; rounding and JPEG blocks make less
SHARP_EDGE = 0.25
BLOCKS = 8


def judge(grey: np.ndarray, scale: Scale, valid: np.ndarray | None = None) -> None:
    """Raise FrameRejected for a picture that is too dark, bright or blurred. Looks at a few hundredths of it."""
    if min(grey.shape) < SMALLEST_PX:
        raise FrameRejected(f"too small: {grey.shape[1]} x {grey.shape[0]} pixels")
    valid = np.broadcast_to(True, grey.shape) if valid is None else valid
    sample = _sample(grey)[_sample(valid)]
    if not sample.size:
        raise FrameRejected("no road in view: all of the picture is ignored")
    if np.mean(sample < DARKEST) > 0.9:
        raise FrameRejected("too dark")
    if np.mean(sample >= WHITE) > MOST_CLIPPED:
        raise FrameRejected("too bright")

    if _blurred(grey, valid, scale, float(np.median(sample))):
        raise FrameRejected("too blurred")


def _blurred(grey: np.ndarray, valid: np.ndarray, scale: Scale, brightness: float) -> bool:
    ways = [(grey, valid, max(2, 4 / scale.across_mm)), (grey.T, valid.T, max(2, 4 / scale.down_mm))]
    fine = [_texture(*way) / max(brightness, 1) for way in ways]
    weak = int(fine[1].mean() < fine[0].mean())
    weaker = fine[weak].mean()
    streaked = weaker < 0.5 * fine[1 - weak].mean()
    if weaker >= 2 * LEAST_TEXTURE or (not streaked and all(_fine_grained(*way[:2]) for way in ways)):
        return False
    if weaker >= LEAST_TEXTURE:
        # This much may be the sensor's noise on a blurred picture. Against the coarse detail, more of it is a fine
        # grain, and less is the slope of that detail itself.
        pixels, usable, lag = ways[weak]
        coarse, coarser = (_texture(pixels, usable, times * lag).mean() / brightness for times in (6, 24))
        if not 0.2 * coarse < weaker < 0.6 * max(coarse, coarser):
            return False
    # A smooth surface is still in focus if what lies on it is sharp. Motion leaves edges sharp one way, so that is
    # enough only on ground with no grain at all.
    edges = fine if np.median(fine[1 - weak]) == 0 else [fine[weak]]
    return bool(max(texture.max() for texture in edges) < SHARP_EDGE)


def _fine_grained(grey: np.ndarray, valid: np.ndarray) -> bool:
    """Whether a smooth surface, however faint its grain, has more of it at 4 pixels than blur would have left.

    The sensor's noise is alike at every lag, so differences between lags are free of it.
    """
    at_2, at_4, at_8 = (_texture(grey, valid, lag).mean() ** 2 for lag in (2, 4, 8))
    return bool(at_4 - at_2 > max(LEAST_GRAIN, 0.6 * (at_8 - at_4)))


def clipped_blocks(grey: np.ndarray) -> np.ndarray:
    """Which of BLOCKS x BLOCKS parts of the picture are plain black or white, and so show no road."""
    sample = _sample(grey)
    clipped = ((sample <= BLACK) | (sample >= WHITE)).astype(np.float32)
    return cv2.resize(clipped, (BLOCKS, BLOCKS), interpolation=cv2.INTER_AREA) > MOST_CLIPPED


def _sample(pixels: np.ndarray) -> np.ndarray:
    return pixels[:: max(1, pixels.shape[0] // 96), :: max(1, pixels.shape[1] // 96)]


def _texture(grey: np.ndarray, valid: np.ndarray, lag_px: float) -> np.ndarray:
    """Second differences along 32 rows, where the picture is not clipped."""
    rows = slice(None, None, max(1, len(grey) // 32))
    lag = min(round(lag_px), grey.shape[1] // 4)
    lines = cv2.blur(grey[rows].astype(np.float32), (2, 1))  # halves the sensor's noise, which blur leaves alone
    usable = valid[rows] & (lines < WHITE)
    before, here, after = slice(None, -2 * lag), slice(lag, -lag), slice(2 * lag, None)
    texture = abs(lines[:, before] + lines[:, after] - 2 * lines[:, here])
    texture = texture[usable[:, here] & valid[rows][:, before] & valid[rows][:, after]]
    return texture if texture.size else np.zeros(1)
