"""The surface of a synthetic road, painted a slab at a time, so that every window shows the same ground."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from crackkit.scale import Scale
from crackkit.synthetic.drawing import draw_cracks
from crackkit.synthetic.pavement import asphalt
from crackkit.synthetic.road import Road

SLAB_ROWS = 2048
BLEND_ROWS = 128
REACH_M = 0.1  # of a crack's edges from its centre line


def window(road: Road, scale: Scale, along_m: float, rows: int) -> NDArray[np.float32]:
    """Grey ground across the whole lane, with its bottom edge at `along_m`, to half a pixel."""
    top = -round(along_m * 1000 / scale.down_mm) - rows
    # Slabs are asked for in the order of the drive, up the picture, so that few need be kept.
    indices = range((top + rows - 1) // SLAB_ROWS, top // SLAB_ROWS - 1, -1)
    strips = [_slab(road, scale, i)[max(top - i * SLAB_ROWS, 0) : top + rows - i * SLAB_ROWS] for i in indices]
    return np.vstack(strips[::-1])


@lru_cache(maxsize=4)
def _slab(road: Road, scale: Scale, index: int) -> NDArray[np.float32]:
    grey = _texture(road, scale, index)[:SLAB_ROWS].copy()
    # A visible seam would be a joint. Sine and cosine weights fade between textures at constant contrast.
    own, above = grey[:BLEND_ROWS], _texture(road, scale, index - 1)[SLAB_ROWS:]
    angle = np.linspace(0, np.pi / 2, BLEND_ROWS, dtype=np.float32)[:, None]
    mean = above.mean()
    own[:] = mean + (own - mean) * np.sin(angle) + (above - mean) * np.cos(angle)

    top_m, bottom_m = np.array([index, index + 1]) * SLAB_ROWS * scale.down_mm / 1000
    cracks = road.cracks(-bottom_m - REACH_M, -top_m + REACH_M)
    draw_cracks(grey, cracks, scale, _rng(road, index), origin_m=(-road.lane_width_m / 2, top_m))
    return grey


def _texture(road: Road, scale: Scale, index: int) -> NDArray[np.float32]:
    # Making asphalt is most of the cost, so each sheet is laid four ways up; no frame then repeats another.
    sheet, way = divmod(index, 4)
    return np.flip(_sheet(road, scale, sheet), ((), (0, 1), 1, 0)[way])


@lru_cache(maxsize=2)
def _sheet(road: Road, scale: Scale, number: int) -> NDArray[np.float32]:
    columns = round(road.lane_width_m * 1000 / scale.across_mm)
    return asphalt(_rng(road, number), (SLAB_ROWS + BLEND_ROWS, columns), scale)


def _rng(road: Road, index: int) -> np.random.Generator:
    return np.random.default_rng([road.seed, index % 2**32])
