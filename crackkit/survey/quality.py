"""Whether a picture shows the road well enough for a lack of cracks to mean anything."""

import cv2
import numpy as np

from crackkit.scale import Scale
from crackkit.survey.images import FrameRejected

SMALLEST_PX = 32
BLACK, WHITE = 4, 248
DARKEST = 20  # nine pixels in ten below this; real frames at half exposure reach 29
MOST_CLIPPED = 0.98
# Fine texture over brightness. Real roads give 0.035 and more, a smooth wall 0.016, a road blurred by 3 px 0.01.
LEAST_TEXTURE = 0.014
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

    brightness = float(np.median(sample))
    across, down = _texture(grey, valid, scale.across_mm), _texture(grey.T, valid.T, scale.down_mm)
    weaker, stronger = sorted(float(texture.mean()) for texture in (across, down))
    if weaker < LEAST_TEXTURE * brightness:
        # A smooth surface is still in focus if what lies on it is sharp, unless it is smooth one way only.
        smeared = stronger > max(3 * weaker, 2 * LEAST_TEXTURE * brightness)
        if smeared or max(across.max(), down.max()) < 0.3 * brightness:
            raise FrameRejected("too blurred")


def clipped_blocks(grey: np.ndarray) -> np.ndarray:
    """Which of BLOCKS x BLOCKS parts of the picture are plain black or white, and so show no road."""
    sample = _sample(grey)
    clipped = ((sample <= BLACK) | (sample >= WHITE)).astype(np.float32)
    return cv2.resize(clipped, (BLOCKS, BLOCKS), interpolation=cv2.INTER_AREA) > MOST_CLIPPED


def _sample(pixels: np.ndarray) -> np.ndarray:
    return pixels[:: max(1, pixels.shape[0] // 96), :: max(1, pixels.shape[1] // 96)]


def _texture(grey: np.ndarray, valid: np.ndarray, mm_per_px: float) -> np.ndarray:
    """Second differences along 32 rows, over about 4 mm but at least 2 px, where the picture is not clipped."""
    rows = slice(None, None, max(1, len(grey) // 32))
    lag = int(np.clip(round(4 / mm_per_px), 2, grey.shape[1] // 8))
    lines = cv2.blur(grey[rows].astype(np.float32), (2, 1))  # halves the sensor's noise, which blur leaves alone
    usable = valid[rows] & (lines < WHITE)
    before, here, after = slice(None, -2 * lag), slice(lag, -lag), slice(2 * lag, None)
    texture = abs(lines[:, before] + lines[:, after] - 2 * lines[:, here])
    texture = texture[usable[:, here] & valid[rows][:, before] & valid[rows][:, after]]
    return texture if texture.size else np.zeros(1)
