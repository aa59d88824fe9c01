"""A crop as another camera, or another hour of the day, would have shown it."""

from functools import cache

import cv2
import numpy as np

from crackkit.scale import Scale
from crackkit.synthetic import distractors
from crackkit.synthetic.pavement import log_uniform

SHEET_PX, SHADE_SHEETS = 1024, 96
_NOISE = np.random.default_rng(0).standard_normal((SHEET_PX, SHEET_PX), np.float32)


@cache
def _shade(number: int) -> np.ndarray:
    """The light that is let through, in 255ths. Drawing shade is slow, so sheets of it are used many times."""
    sheet, rng = np.full((SHEET_PX, SHEET_PX), 255, np.float32), np.random.default_rng(number)
    (distractors.tree_shade if number % 4 else distractors.shadow)(sheet, Scale(3, 3), rng)
    return sheet.astype(np.uint8)


def _window(sheet: np.ndarray, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    top, left = (rng.integers(SHEET_PX - side + 1) for side in shape)
    return sheet[top : top + shape[0], left : left + shape[1]]


def rephotograph(grey: np.ndarray, rng: np.random.Generator, roughness: float = 1.0) -> np.ndarray:
    """Another shade, focus, tone curve, haze, exposure, sensor and compression."""

    def sometimes(chance: float) -> bool:
        return rng.random() < chance * roughness

    if sometimes(0.25):
        shade = _window(_shade(int(rng.integers(SHADE_SHEETS))), grey.shape, rng)
        grey = cv2.multiply(grey, cv2.flip(shade, int(rng.integers(-1, 2))), scale=1 / 255)
    if sometimes(0.3):
        across, down = rng.uniform(0.4, 1.8) * rng.permutation([1, rng.choice([1, 1, 1, 0.4])])
        grey = cv2.GaussianBlur(grey, (0, 0), sigmaX=across, sigmaY=down)
    elif sometimes(0.3):
        amount = rng.uniform(0.3, 1.5)
        grey = cv2.addWeighted(grey, 1 + amount, cv2.GaussianBlur(grey, (0, 0), rng.uniform(0.7, 1.5)), -amount, 0)
    if sometimes(0.12):
        tiles = max(round(len(grey) / log_uniform(rng, 80, 320)), 1)
        grey = cv2.createCLAHE(log_uniform(rng, 1.5, 6), (tiles, tiles)).apply(grey)
    elif sometimes(0.03):
        amount = rng.uniform(0.4, 1)
        grey = cv2.addWeighted(cv2.equalizeHist(grey), amount, grey, 1 - amount, 0)
    else:
        grey = cv2.LUT(grey, _tone_curve(cv2.mean(grey)[0] + 1, rng, roughness))
    if sometimes(0.3):
        strength = rng.uniform(0.01, 0.06) * cv2.mean(grey)[0]
        grey = cv2.addWeighted(grey, 1, _window(_NOISE, grey.shape, rng), strength, 0, dtype=cv2.CV_8U)
    if sometimes(0.2):
        coded = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(35, 92))])[1]
        grey = np.asarray(cv2.imdecode(coded, cv2.IMREAD_GRAYSCALE))
    return grey


def _tone_curve(mean: float, rng: np.random.Generator, roughness: float) -> np.ndarray:
    """Contrast about the mean, as a power or in a straight line (less of which is haze), and then exposure."""
    levels, contrast = np.arange(256) / mean, log_uniform(rng, 0.4, 2.4) ** (roughness * rng.choice([0.3, 1, 1]))
    tones = mean * (levels**contrast if rng.random() < 0.4 else 1 + (levels - 1) * contrast)
    exposure = min(log_uniform(rng, 0.4, 2.4) ** (roughness * rng.choice([0.3, 1])), max(185 / mean, 1))
    if rng.random() < 0.1 * roughness**2:  # washed out, which must not pass for snow
        tones, exposure = mean * levels ** rng.uniform(0.4, 0.8), rng.uniform(150, 200) / mean
    return np.clip(tones * exposure + 0.5, 0, 255).astype(np.uint8)
