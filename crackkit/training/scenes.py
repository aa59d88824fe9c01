"""Synthetic training pictures: the cracks and look-alikes that the labelled sets have too few of."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from crackkit import labels
from crackkit.labels import Class
from crackkit.scale import Scale
from crackkit.synthetic import DrawnCrack, areas, asphalt, distractors, draw_cracks, photograph
from crackkit.synthetic.pavement import log_uniform
from crackkit.training.crops import LessonSet, cut, pick
from crackkit.training.datasets import UNKNOWN
from crackkit.training.drawn_cracks import some_cracks
from crackkit.training.lessons import NETS, Lesson, coarse, grown, one_of, surface_bits, with_drawable_lines

# A close scene is mostly for its cracks, and a street for its areas.
CLOSE_PX, STREET_PX = 384, 704
# Twice over, those that are most often taken for cracks.
_LOOK_ALIKES = (*distractors.SURFACE, distractors.marking, distractors.strip)
# ASTM D6433: alligator pieces are under 0.5 m on a side. Between these sizes a net may be called either.
_ALLIGATOR_UP_TO_M, _BLOCK_FROM_M = 0.42, 0.6


@dataclass
class _Canvas:
    """A float picture and its labels, while they are drawn."""

    grey: np.ndarray
    mask: np.ndarray
    areas: np.ndarray
    surface: str | None

    def label(self, share: np.ndarray, area: Class, *, sure: bool = True) -> None:
        """Something now hides what was there."""
        # The crack networks see too little to tell a drawn joint from a straight crack, and are not asked to.
        self.mask[share > 0.5] = UNKNOWN if area == Class.JOINT else labels.ROAD
        self.areas[grown(coarse(share) > 0.1, 1)] |= one_of(area)
        self.areas[coarse(share) > 0.5] = one_of(area) if sure else one_of(area, Class.ROAD)

    def label_net(self, cracks: Sequence[DrawnCrack], cell_m: float, scale: Scale) -> None:
        points = np.concatenate([crack.points_m[::20] for crack in cracks]) * 1000 / scale
        inside = cv2.fillConvexPoly(np.zeros_like(self.mask), cv2.convexHull(points.astype(np.int32)), (1,))
        kinds = [Class.ALLIGATOR] * (cell_m < _BLOCK_FROM_M) + [Class.BLOCK] * (cell_m > _ALLIGATOR_UP_TO_M)
        on_road = (self.areas & one_of(Class.ROAD)) > 0
        self.areas[grown(coarse(inside), 4) & on_road] |= NETS
        if min(scale) >= 1.5 and len(cracks) > 12:  # finer pictures are shrunk before their areas are read
            self.areas[grown(coarse(inside), -2) & on_road] = one_of(*kinds)


def _ground(
    backgrounds: Sequence[LessonSet], rng: np.random.Generator, side: int, scale: Scale, concrete: bool
) -> _Canvas:
    """A crop of a real picture, whose own labels are kept, or generated asphalt or concrete."""
    if backgrounds and not concrete and rng.random() < 0.6:
        picture, mask, cells = cut(pick(backgrounds, rng), rng, side, anywhere=True)
        if (mask == UNKNOWN).mean() < 0.2:
            surface = next((name for name in labels.SURFACES if (cells[1] == surface_bits(name)).any()), None)
            return _Canvas(picture.astype(np.float32), mask, cells[0].repeat(2, 0).repeat(2, 1), surface)
    contrast = log_uniform(rng, 0.025, 0.08 if concrete else 0.28)
    grey = asphalt(rng, (side, side), scale, stone_mm=log_uniform(rng, 3, 14), contrast=contrast)
    mask = np.zeros(grey.shape, np.uint8)
    canvas = _Canvas(grey, mask, coarse(mask) + one_of(Class.ROAD), "concrete" if concrete else "asphalt")
    if concrete:
        grey *= rng.uniform(1, 1.6)
        joints, repair = distractors.concrete(grey, scale, rng)
        canvas.label(grown(joints > 0.4, 3).astype(np.float32), Class.JOINT)
        canvas.label(repair, Class.PATCH)
    return canvas


def _add_look_alike(canvas: _Canvas, scale: Scale, rng: np.random.Generator) -> None:
    # Paint would hide a real crack and leave its label.
    choices = [draw for draw in _LOOK_ALIKES if draw not in distractors.COATINGS or not canvas.mask.any()]
    if (share := choices[rng.integers(len(choices))](canvas.grey, scale, rng)) is not None:
        canvas.label(share, Class.PATCH, sure=False)


def _add_straight_line(canvas: _Canvas, scale: Scale, rng: np.random.Generator) -> None:
    share = distractors.joint(canvas.grey, scale, rng)
    if canvas.surface == "concrete":
        canvas.label(grown(share > 0.4, 3).astype(np.float32), Class.JOINT)
    else:
        canvas.mask[share > 0.4] = labels.OPEN


def _add_things_on_top(canvas: _Canvas, scale: Scale, rng: np.random.Generator, often: float) -> None:
    if rng.random() < 0.1 * often:
        for _ in range(rng.integers(1, 4)):
            canvas.label(areas.pothole(canvas.grey, scale, rng), Class.POTHOLE)
    if rng.random() < 0.3:
        bare = canvas.grey.copy()
        if (cover := distractors.FITTINGS[rng.integers(len(distractors.FITTINGS))](canvas.grey, scale, rng)) is None:
            canvas.mask[canvas.grey != bare] = UNKNOWN  # a dead column is just like a crack, and is mended beforehand
            canvas.label(cv2.medianBlur((canvas.grey != bare).view(np.uint8), 7), Class.NOT_PAVEMENT, sure=False)
        else:
            canvas.label(cover, Class.COVER)
    if rng.random() < 0.36 * often:
        hide = (areas.verge, areas.snow, areas.leaves, areas.gravel)[rng.choice(4, p=[0.22, 0.28, 0.3, 0.2])]
        share = hide(canvas.grey, scale, rng)
        canvas.mask[share > 0.5] = labels.ROAD
        if hide is areas.leaves:  # a stray leaf hides nothing
            share = np.clip(cv2.blur(share, (int(350 / scale.across_mm),) * 2) * 2 - 0.45, 0, 1)
        canvas.label(share, Class.NOT_PAVEMENT)
        canvas.surface = "unpaved" if hide is areas.gravel else canvas.surface


def scene(backgrounds: Sequence[LessonSet], rng: np.random.Generator, side: int, concrete_share: float = 0.0) -> Lesson:
    """A piece of road, with whatever chance puts on it."""
    street = side == STREET_PX
    pixel_mm = log_uniform(rng, *((1.8, 6) if street else (0.8, 4)))
    scale = Scale(pixel_mm, pixel_mm * (log_uniform(rng, 0.5, 2) if rng.random() < 0.2 else 1))
    canvas = _ground(backgrounds, rng, side, scale, concrete=rng.random() < concrete_share)
    grey = canvas.grey
    texture = float(np.median(np.abs(grey / (cv2.blur(grey, (15, 15)) + 1) - 1)[::3, ::3])) * 1.5

    for _ in range(rng.choice([0, 1, 1, 2, 2, 3])):
        _add_look_alike(canvas, scale, rng)
    if canvas.surface and rng.random() < (0.3 if canvas.surface == "concrete" else 0.15):
        _add_straight_line(canvas, scale, rng)
    cracks, cell_m = some_cracks(rng, np.array(scale) * side / 1000, scale, texture, canvas.surface == "concrete")
    patched, patch_first = street and rng.random() < 0.45, rng.random() < 0.25
    if patched and patch_first:
        _add_patch(canvas, backgrounds, scale, rng)
    debris, kept = rng.choice([(0, 0), (0, 1), (0.03, 0), (0.15, 0), (0.3, 0)])
    kept *= rng.uniform(0, 0.5) if any(crack.sealed for crack in cracks) else 1
    drawn = draw_cracks(grey, cracks, scale, rng, debris=debris, texture=kept)
    canvas.mask = np.where(drawn > 0, drawn, canvas.mask)
    if cell_m and cracks:
        canvas.label_net(cracks, cell_m, scale)
    if patched and not patch_first:
        _add_patch(canvas, backgrounds, scale, rng)
    _add_things_on_top(canvas, scale, rng, often=1 if street else 0.25)
    if rng.random() < 0.15:
        (distractors.shadow, distractors.tree_shade)[rng.integers(2)](grey, scale, rng)
    seen = photograph(grey, rng, blur_px=rng.uniform(0.3, 0.9), noise=rng.uniform(0, 2.5))
    return Lesson("scene", seen, with_drawable_lines(canvas.mask, thinnest_px=3), canvas.areas, canvas.surface)


def _add_patch(canvas: _Canvas, backgrounds: Sequence[LessonSet], scale: Scale, rng: np.random.Generator) -> None:
    mix = _ground(backgrounds, rng, len(canvas.grey), scale, concrete=False)
    share = areas.patch(canvas.grey, scale, rng, mix.grey)
    canvas.label(share, Class.PATCH, sure=share.mean() < 0.85)  # with no edge in sight, a patch is just road
    canvas.mask = np.where(share > 0.5, mix.mask, canvas.mask)
