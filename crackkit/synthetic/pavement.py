"""Sound pavement, and what a camera makes of it."""

import cv2
import numpy as np

from crackkit.scale import Scale


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def mottle(rng: np.random.Generator, shape: tuple[int, ...], size_px: float | tuple[float, float]) -> np.ndarray:
    """Noise of about unit variance whose blobs are `size_px` (across, down) in size."""
    across, down = np.maximum(np.broadcast_to(size_px, 2), 1.0)
    knots = rng.standard_normal((int(shape[0] / down) + 3, int(shape[1] / across) + 3), np.float32)
    return cv2.resize(knots, None, fx=across, fy=down, interpolation=cv2.INTER_CUBIC)[: shape[0], : shape[1]] * 1.15


def asphalt(
    rng: np.random.Generator, shape: tuple[int, ...], scale: Scale, *, stone_mm: float = 6.0, contrast: float = 0.09
) -> np.ndarray:
    """Grey levels around 110: stones in dark binder, the odd bright chip, and streaks along the road."""

    def blobs(across_mm: float, down_mm: float) -> np.ndarray:
        return mottle(rng, shape, (across_mm / scale.across_mm, down_mm / scale.down_mm))

    # Stones smaller than a pixel average out.
    sharpness = min(1.0, stone_mm / (1.5 * max(scale)))
    stones = blobs(stone_mm, stone_mm) * 0.75 + blobs(stone_mm * 0.55, stone_mm * 0.55) * 0.65
    chips = np.maximum(blobs(stone_mm * 1.3, stone_mm * 1.3) - 2.3, 0)
    texture = np.tanh(stones) * 1.2 + stones * 0.25 + chips * 6 + blobs(1, 1) * 0.3
    wear = 0.02 * blobs(70, 90) + 0.035 * blobs(350, 2500)
    return (110 * np.exp(np.float32(contrast * sharpness) * texture + wear)).astype(np.float32)


def photograph(grey: np.ndarray, rng: np.random.Generator, *, blur_px: float = 0.6, noise: float = 1.5) -> np.ndarray:
    """Through a lens and a sensor, to eight bits."""
    seen = cv2.GaussianBlur(grey, (0, 0), blur_px) + noise * rng.standard_normal(grey.shape, np.float32)
    return np.clip(seen + 0.5, 0, 255).astype(np.uint8)
