"""The surface of a synthetic road, painted a strip at a time, so that every window shows the same ground."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from crackkit.scale import Scale
from crackkit.synthetic.distractors import band, brushing
from crackkit.synthetic.drawing import draw_cracks
from crackkit.synthetic.pavement import asphalt
from crackkit.synthetic.road import Road

STRIP_ROWS = 2048
BLEND_ROWS = 128
REACH_M = 0.1  # of a crack's edges from its centre line
TINE_PITCH_MM, PATCH_SHADE, EDGE_LINE_M = 25.0, 0.65, (0.08, 0.2)


def window(road: Road, scale: Scale, along_m: float, rows: int) -> NDArray[np.float32]:
    """Grey ground across the whole lane, with its bottom edge at `along_m`, to half a pixel."""
    top = -round(along_m * 1000 / scale.down_mm) - rows
    # Strips are asked for in the order of the drive, up the picture, so that few need be kept.
    indices = range((top + rows - 1) // STRIP_ROWS, top // STRIP_ROWS - 1, -1)
    strips = [_strip(road, scale, i)[max(top - i * STRIP_ROWS, 0) : top + rows - i * STRIP_ROWS] for i in indices]
    return np.vstack(strips[::-1])


@lru_cache(maxsize=4)
def _strip(road: Road, scale: Scale, index: int) -> NDArray[np.float32]:
    top_m, bottom_m = np.array([index, index + 1]) * STRIP_ROWS * scale.down_mm / 1000
    grey, origin_m = _surface(road, scale, index, concrete=False), (-road.lane_width_m / 2, top_m)
    cracks = road.cracks(-bottom_m - REACH_M, -top_m + REACH_M)
    if paving := road.paving:
        along_m, mix = -top_m - np.arange(STRIP_ROWS) * scale.down_mm / 1000, PATCH_SHADE * grey
        rows = (paving.from_m <= along_m) & (along_m <= paving.to_m)
        grey[rows] = _surface(road, scale, index, concrete=True)[rows]
        patched = np.zeros(grey.shape, np.uint8)
        for patch in paving.patches:
            corners = (np.array(patch.exterior.coords) - origin_m) * 1000 / scale
            cv2.fillConvexPoly(patched, corners.round().astype(np.int32), (1,))
        cv2.copyTo(mix, patched, grey)
        cracks = [*paving.cuts, *cracks]
    draw_cracks(grey, cracks, scale, _rng(road, index), origin_m=origin_m)
    if paving:  # an edge line, which covers the ends of the cracks and joints
        line = slice(*np.rint(np.array(EDGE_LINE_M) * 1000 / scale.across_mm).astype(int))
        grey[:, line] = 0.3 * grey[:, line] + 165
    return grey


def _surface(road: Road, scale: Scale, index: int, *, concrete: bool) -> NDArray[np.float32]:
    grey = _texture(road, scale, index, concrete)[:STRIP_ROWS].copy()
    # A visible seam would be a joint. Sine and cosine weights fade between textures at constant contrast.
    own, above = grey[:BLEND_ROWS], _texture(road, scale, index - 1, concrete)[STRIP_ROWS:]
    angle = np.linspace(0, np.pi / 2, BLEND_ROWS, dtype=np.float32)[:, None]
    mean = above.mean()
    own[:] = mean + (own - mean) * np.sin(angle) + (above - mean) * np.cos(angle)
    return grey


def _texture(road: Road, scale: Scale, index: int, concrete: bool) -> NDArray[np.float32]:
    # Making the surface is most of the cost, so each sheet is laid four ways up; no frame then repeats another.
    sheet, way = divmod(index, 4)
    return np.flip(_sheet(road, scale, sheet, concrete), ((), (0, 1), 1, 0)[way])


@lru_cache(maxsize=4)
def _sheet(road: Road, scale: Scale, number: int, concrete: bool) -> NDArray[np.float32]:
    rng, shape = _rng(road, number), (STRIP_ROWS + BLEND_ROWS, round(road.lane_width_m * 1000 / scale.across_mm))
    if not concrete:
        return asphalt(rng, shape, scale)
    grey = 1.25 * asphalt(rng, shape, scale, contrast=0.04)
    down_mm, across_mm = np.indices(shape, np.float32) * np.array(scale[::-1], np.float32)[:, None, None]
    tines = band(down_mm % TINE_PITCH_MM - TINE_PITCH_MM / 2, 4, max(scale)) * np.float32(rng.uniform(0.05, 0.2))
    brushing(grey, down_mm, across_mm, rng, tines)
    return grey


def _rng(road: Road, index: int) -> np.random.Generator:
    return np.random.default_rng([road.seed, index % 2**32])
