"""Reading a picture between its pixels, along rays given in millimetres from its top-left corner."""

import itertools

import cv2
import numpy as np

from crackkit.scale import Scale

# cv2.remap takes no picture and no map with a side of 32,767 or more.
_SIDE = 32_000


def sample(picture: np.ndarray, scale: Scale, origins: np.ndarray, steps: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Bilinear values at `origins + at * steps`, shaped (len(at), *origins.shape); zero outside the picture."""
    at = at.astype(np.float32)[:, None]
    x = at * (steps.real / scale.across_mm).astype(np.float32).ravel()
    x += (origins.real / scale.across_mm - 0.5).astype(np.float32).ravel()
    y = at * (steps.imag / scale.down_mm).astype(np.float32).ravel()
    y += (origins.imag / scale.down_mm - 0.5).astype(np.float32).ravel()
    values = np.zeros(x.shape, picture.dtype)
    height, width = picture.shape
    for top, left, start in itertools.product(*(range(0, size, _SIDE) for size in (height, width, x.shape[1]))):
        tile, part = picture[top : top + _SIDE, left : left + _SIDE], np.s_[:, start : start + _SIDE]
        tile_x, tile_y = (x[part] - left, y[part] - top) if top or left else (x[part], y[part])
        values[part] = cv2.add(values[part], cv2.remap(tile, tile_x, tile_y, cv2.INTER_LINEAR))
    return values.reshape(len(at), *origins.shape)


def reach(solid: np.ndarray, scale: Scale, origins: np.ndarray, rays: np.ndarray, count: int = 24) -> np.ndarray:
    """How far each ray runs in a 0/255 mask before it first leaves it, at most its own length."""
    values = sample(solid, scale, np.broadcast_to(origins, rays.shape), rays, np.linspace(0, 1, count + 1))
    return _falls_to(values, 127.5) * np.abs(rays) / count


def _falls_to(values: np.ndarray, level: float) -> np.ndarray:
    """The fractional index, on the first axis, at which values first fall below a level; the last if they never do.

    >>> _falls_to(np.array([[8.0], [6.0], [2.0], [7.0]]), 4.0).tolist()
    [1.5]
    """
    below = values < level
    below[-1] = True
    after = np.maximum(below.argmax(axis=0), 1)[None]
    high, low = (np.take_along_axis(values, index, axis=0)[0].astype(float) for index in (after - 1, after))
    return after[0] - 1 + np.clip((high - level) / np.maximum(high - low, 1e-9), 0, 1)


def pixel_along(direction: np.ndarray, scale: Scale) -> np.ndarray:
    """Millimetres that a pixel resolves in each unit direction."""
    return np.hypot(direction.real * scale.across_mm, direction.imag * scale.down_mm)


def border_distance(points: np.ndarray, shape: tuple[int, ...], scale: Scale) -> np.ndarray:
    across = np.minimum(points.real, shape[1] * scale.across_mm - points.real)
    return np.minimum(across, np.minimum(points.imag, shape[0] * scale.down_mm - points.imag))
