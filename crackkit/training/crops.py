"""Training crops: turned, rescaled and relit as another camera might have seen them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from crackkit import labels
from crackkit.cores import in_threads
from crackkit.detect.architecture import CELL_PX
from crackkit.labels import VIEWS, Class
from crackkit.synthetic.pavement import log_uniform
from crackkit.training.clean_lines import with_clean_line, with_joint_like_cracks
from crackkit.training.datasets import UNKNOWN
from crackkit.training.lessons import ANY, AREA_PX, NETS, Lesson, one_of, surface_bits
from crackkit.training.light import rephotograph
from crackkit.training.recipes import Recipe, SetTraits

# The shares of crops that are cut near a crack, near something that only looks like one, in an area, and anywhere.
AIMS = (0.35, 0.25, 0.25, 0.15)
SHARED_FROM_PX = 512
_ROAD, _OFF_ROAD = one_of(Class.ROAD), one_of(Class.NOT_PAVEMENT)


class Crop(NamedTuple):
    grey: np.ndarray
    mask: np.ndarray
    cells: np.ndarray  # (3, rows, columns): the bits of the areas, surfaces and views that each cell may be


@dataclass(frozen=True, eq=False)
class LessonSet:
    """The pictures of one source, with a sample of the places (x, y) in each that crops are aimed at."""

    lessons: Sequence[Lesson]
    source: SetTraits
    places: Sequence[tuple[np.ndarray, ...]]

    @classmethod
    def of(cls, lessons: Sequence[Lesson], source: SetTraits) -> "LessonSet":
        return cls(lessons, source, list(in_threads(_places, lessons)))

    @cached_property
    def side_px(self) -> float:
        return float(np.median([min(lesson.grey.shape) for lesson in self.lessons]))


def _places(lesson: Lesson) -> tuple[np.ndarray, ...]:
    """Clutter is the sound road that is darkest against its surroundings: edges of paint, joints, stains."""
    size = [max(side // 8, 1) for side in lesson.grey.shape[::-1]]
    small, cracked = (
        cv2.resize(p, size, interpolation=cv2.INTER_AREA) for p in (lesson.grey, lesson.mask & labels.SEALED)
    )
    darkness = cv2.blur(small, (5, 5)) / (small + np.float32(8)) * (cv2.dilate(cracked, np.ones((7, 7))) == 0)
    areas = (lesson.areas[:: 8 // AREA_PX, :: 8 // AREA_PX] & _ROAD) == 0
    aims = (cracked > 0, darkness > np.quantile(darkness, 0.97), areas)
    return tuple((np.argwhere(aim)[:, ::-1] * 8).astype(np.int32) for aim in aims)


def _shifted(by: np.ndarray | Sequence[float]) -> np.ndarray:
    return np.array([[1, 0, by[0]], [0, 1, by[1]], [0, 0, 1]])


def _tilted(squash: float, horizon_px: float, aside_px: float) -> np.ndarray:
    """From the ground to a forward camera's picture, both about a spot that lies `aside_px` right of straight on."""
    nearing = squash / horizon_px
    return np.array([[1, aside_px * nearing, 0], [0, squash, 0], [0, -nearing, 1]])


def cut(
    pool: LessonSet, rng: np.random.Generator, size: int, roughness: float = 1.0, *, anywhere: bool = False
) -> Crop:
    """A square at a random place, angle, zoom and stretch, mirrored where it leaves the picture.

    Some forward views are flattened and some downward ones tilted, so that the view is not told by the camera's grain.
    """
    index, source = int(rng.integers(len(pool.lessons))), pool.source
    lesson, aim = pool.lessons[index], rng.choice(len(AIMS), p=AIMS)
    zoom = log_uniform(rng, *source.zoom) if rng.random() < 0.75 else 1.0
    extent = np.array(lesson.grey.shape[::-1])
    centre = rng.uniform(0, extent)
    if not anywhere and aim < len(pool.places[index]) and len(spots := pool.places[index][aim]):
        centre = spots[rng.integers(len(spots))] + rng.uniform(-0.4, 0.4, 2) * size / zoom
    margin = np.minimum(0.45 * size / zoom, extent / 2)
    stretch = log_uniform(rng, 0.7, 1.4) ** roughness if rng.random() < 0.3 else 1.0
    angle = rng.integers(4) * np.pi / 2 + rng.choice([0, rng.normal(0, 0.1), rng.uniform(-0.8, 0.8)])
    view, before, after, chance = source.view, np.eye(3), np.eye(3), 0.7 if anywhere else rng.random()
    if view == "forward" and 0.5 <= chance < 0.9:
        view, squash = "down", log_uniform(rng, 0.17, 0.65)
        margin[1] *= squash
        centre[1] = centre[1] if centre[1] > 0.45 * extent[1] else rng.uniform(0.45, 1) * extent[1]
        horizon_px = max(centre[1] - source.horizon * extent[1], 0.8 * size / zoom)
        after = _tilted(squash, horizon_px, centre[0] - extent[0] / 2)
    elif view == "forward":
        view, angle = (view, rng.normal(0, 0.04)) if chance < 0.5 else (None, angle)
    elif view == "down" and chance < 0.05 and pool.side_px >= size:
        zoom, view = zoom * 1.3, "forward"
        before = np.linalg.inv(_tilted(rng.uniform(0.4, 0.7), size * rng.uniform(0.9, 1.8), rng.normal(0, size / 4)))
    centre = np.clip(centre, margin, extent - margin).round()
    turn = np.array([[np.cos(angle), -np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0], [0, 0, 1]])
    turn = turn @ np.diag([rng.choice([-1, 1]) * stretch / zoom, 1 / stretch / zoom, 1])
    matrix = _shifted(centre) @ after @ turn @ before @ _shifted([-size / 2] * 2)

    grey, mask = _warp(lesson.grey, matrix, size, cv2.INTER_LINEAR), _warp(lesson.mask, matrix, size)
    if source.view == "down" and view == "forward":  # squashed labels break up
        mask[:] = UNKNOWN
    cells = np.empty((3, size // CELL_PX, size // CELL_PX), np.uint8)
    cells[0] = _warp(lesson.areas, np.linalg.inv(_middles(AREA_PX)) @ matrix @ _middles(CELL_PX), size // CELL_PX)
    hidden = (cells[0] == _OFF_ROAD) & (lesson.surface != "unpaved")
    cells[1], cells[2] = np.where(hidden, ANY, surface_bits(lesson.surface)), 1 << VIEWS.index(view) if view else ANY
    return Crop(grey, mask, cells)


def _middles(side: int) -> np.ndarray:
    """From a grid of squares to the pixels at their middles."""
    return _shifted([(side - 1) / 2] * 2) @ np.diag([side, side, 1])


def _warp(picture: np.ndarray, matrix: np.ndarray, size: int, interpolation: int = cv2.INTER_NEAREST) -> np.ndarray:
    flags = interpolation | cv2.WARP_INVERSE_MAP
    if matrix[2, :2].any():
        return cv2.warpPerspective(picture, matrix, (size, size), flags=flags, borderMode=cv2.BORDER_REFLECT)
    return cv2.warpAffine(picture, matrix[:2], (size, size), flags=flags, borderMode=cv2.BORDER_REFLECT)


def overlay(first: Crop, second: Crop) -> Crop:
    """Both roads' texture and distress in one picture: denser patterns, on surfaces that never had them."""
    grey = cv2.multiply(first.grey, second.grey, scale=1 / (cv2.mean(second.grey)[0] + 1))
    cells = first.cells | second.cells
    one, other = first.cells[0], second.cells[0]
    cells[0] = np.select([one == _ROAD, other == _ROAD], [other, one], cells[0])
    return Crop(grey, np.maximum(first.mask, second.mask), cells)


def pick(pools: Sequence[LessonSet], rng: np.random.Generator) -> LessonSet:
    shares = np.array([pool.source.share for pool in pools])
    return pools[rng.choice(len(pools), p=shares / shares.sum())]


def _varied(pool: LessonSet, others: Sequence[LessonSet], recipe: Recipe, rng: np.random.Generator, size: int) -> Crop:
    crop = cut(pool, rng, size, recipe.roughness)
    if rng.random() < 0.1 * recipe.roughness:
        both = overlay(crop, cut(pick(others, rng), rng, size, recipe.roughness))
        crop = crop if (both.mask == labels.SEALED).any() or (both.cells[0] == _OFF_ROAD).any() else both
    grey, mask, cells = crop
    if (cells[0] == _ROAD).mean() > 0.9:
        is_asphalt = (cells[1] == surface_bits("asphalt")).all()
        if rng.random() < recipe.clean_lines:
            grey, mask = with_clean_line((grey, mask), rng, may_be_straight=bool(is_asphalt))
        elif rng.random() < recipe.joint_like:
            grey, mask = with_joint_like_cracks((grey, mask), rng)
            cells[0] |= NETS
    # Snow that is dimmed, or gravel that is blurred, looks just like road.
    grey = rephotograph(grey, rng, recipe.roughness * (0.35 if (cells[0] == _OFF_ROAD).mean() > 0.3 else 1))
    if grey.max() > 245:  # what is burnt out cannot be seen
        mask[(cv2.erode(grey, np.ones((7, 7), np.uint8)) > 245) & (mask > 0)] = UNKNOWN
    return Crop(grey, mask, cells)


def crop_batch(pools: Sequence[LessonSet], recipe: Recipe, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Pictures and masks, each (batch, 1, size, size), and their cells. Small pictures share a large crop in fours."""
    size = recipe.crop_px
    small = [pool for pool in pools if size >= SHARED_FROM_PX and pool.side_px < 0.95 * size]
    large = [pool for pool in pools if pool not in small]
    crops = []
    for _ in range(recipe.batch):
        if (pool := pick(pools, rng)) in large:
            crops.append(_varied(pool, large, recipe, rng, size))
        else:
            four = [_varied(pick(small, rng), small, recipe, rng, size // 2) for _ in range(4)]
            crops.append(Crop(*(np.block([[a, b], [c, d]]) for a, b, c, d in zip(*four, strict=True))))
    greys, masks, cells = map(np.stack, zip(*crops, strict=True))
    return greys[:, None], masks[:, None], cells
