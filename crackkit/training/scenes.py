"""Synthetic training pictures: the cracks and look-alikes that the labelled sets have too few of."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np

from crackkit import labels
from crackkit.scale import Scale
from crackkit.synthetic import DrawnCrack, asphalt, crack_along, crack_net, distractors, draw_cracks, photograph
from crackkit.synthetic.cracks import sealant_band, wobble
from crackkit.training.chance import log_uniform
from crackkit.training.crops import Pool, cut, pick, with_drawable_lines
from crackkit.training.datasets import Example

SCENE_PX = 448
# Twice over, those that are most often taken for cracks.
_LOOK_ALIKES = (*distractors.SURFACE, distractors.marking, distractors.strip)


def _path(rng: np.random.Generator, extent_m: np.ndarray, length_m: float) -> np.ndarray:
    """A course through the picture, straight or with a few kinks."""
    heading = rng.choice([rng.uniform(0, np.pi), rng.integers(2) * np.pi / 2 + rng.normal(0, 0.1)])
    legs = rng.choice([1, 1, 3, 6, 14])
    headings = heading + rng.normal(0, rng.uniform(0.1, 0.5), legs) * (legs > 1)
    path = np.cumsum([(0, 0), *np.column_stack([np.cos(headings), np.sin(headings)]) * length_m / legs], axis=0)
    return path - path.mean(axis=0) + rng.uniform(0.15, 0.85, 2) * extent_m


def _weathered(crack: DrawnCrack, rng: np.random.Generator, darkness: float, unevenness: float) -> DrawnCrack:
    """Real cracks pinch, swell, and fade where dust fills them."""
    count, pitch_mm = len(crack.points_m), max(40, 4 * float(crack.widths_mm.mean()))
    fading = unevenness * (0.18 * wobble(rng, count, pitch_mm) + 0.1 * wobble(rng, count, 6 * pitch_mm))
    swelling = np.exp(unevenness * 0.3 * wobble(rng, count, 2 * pitch_mm))
    return replace(crack, widths_mm=crack.widths_mm * swelling, darkness=np.clip(darkness * (1 + fading), 0.08, 0.95))


def _lines(rng: np.random.Generator, extent_m: np.ndarray, width_mm: float, plain: bool) -> Iterator[DrawnCrack]:
    """Only a narrow line that is clean, dead straight and runs right through the picture is a joint."""
    for _ in range(rng.integers(1, 4) if width_mm < 25 else 1):
        length_m = max(extent_m.max() * rng.uniform(0.25, 2), width_mm / 120)
        may_be_straight = width_mm > 35 or length_m < 0.5 * extent_m.max()
        wander = log_uniform(rng, 0.05 if may_be_straight else 0.3 if plain else 0.15, 1.3 if width_mm > 25 else 3.2)
        ragged = rng.choice([0, rng.uniform(0, 1.2)]) if plain else rng.uniform(0.8, 2)
        bend_mm = log_uniform(rng, 30, 300) if plain else 45
        if bend_mm > 70 and not may_be_straight:
            wander = float(np.clip(wander, 0.6, 1.8))
        trunk = crack_along(
            rng, _path(rng, extent_m, length_m), width_mm, wander=wander, ragged=ragged, bend_mm=bend_mm
        )
        yield trunk
        for _ in range(rng.choice([0, 0, 0, 1, 2, 4])):
            start, heading = rng.choice(trunk.points_m), rng.uniform(0, 2 * np.pi)
            end = start + np.array([np.cos(heading), np.sin(heading)]) * extent_m.max() * rng.uniform(0.12, 0.6)
            branch_mm = min(width_mm * rng.uniform(0.3 if width_mm > 12 else 0.75, 1), 150 * np.hypot(*(end - start)))
            yield crack_along(rng, [start, end], branch_mm, wander=max(wander, 0.8), ragged=ragged)


def _net(rng: np.random.Generator, extent_m: np.ndarray, pixel_mm: float) -> tuple[list[DrawnCrack], float]:
    cell_px = log_uniform(rng, 26, 230)
    width_mm = pixel_mm * log_uniform(rng, 1.1, min(12, cell_px / 8))
    box = np.concatenate([rng.uniform(-0.4, 0.25, 2) * extent_m, rng.uniform(0.75, 1.4, 2) * extent_m])
    wander = rng.choice([0, 1, rng.uniform(0.3, 3)], p=[0.3, 0.25, 0.45])
    disorder = rng.choice([0, 0.15, 0.35, 0.48])
    net = crack_net(rng, box.tolist(), cell_px * pixel_mm / 1000, width_mm, disorder=disorder, wander=wander)
    kept = rng.choice([1, 0.75])
    return [crack for crack in net if rng.random() < kept], width_mm


def _cracks(rng: np.random.Generator, scale: Scale, texture: float, plain_share: float) -> list[DrawnCrack]:
    extent_m, pixel_mm = np.array(scale) * SCENE_PX / 1000, max(scale)
    kind = rng.choice(["none", "narrow", "wide", "net", "sealed"], p=[0.22, 0.38, 0.16, 0.15, 0.09])
    if kind == "none":
        return []
    if kind == "sealed":
        ends = _path(rng, extent_m, extent_m.max() * rng.uniform(0.8, 2))[[0, -1]]
        band = sealant_band(rng, ends[0], ends[1], min(rng.uniform(45, 130), 65 * min(scale)))
        return [replace(band, darkness=rng.uniform(0.22, 0.52))]
    plain = rng.random() < plain_share  # even in width and shade, as a fresh crack can be
    if kind == "net":
        cracks, width_mm = _net(rng, extent_m, pixel_mm)
    else:
        width_mm = pixel_mm * log_uniform(rng, 1, 10) if kind == "narrow" else min(scale) * log_uniform(rng, 7, 72)
        cracks = list(_lines(rng, extent_m, width_mm, plain))
    # Never fainter than the texture lets an eye see; and what is wide and only half dark is sealant or a stain.
    faintest = max(0.25, 2.6 * texture / min(width_mm / pixel_mm, 2)) if kind != "wide" else 0.5
    darkness, unevenness = rng.uniform(min(faintest, 0.8), 0.9), 0 if plain else rng.uniform(0.2, 1.5)
    return [_weathered(crack, rng, darkness, unevenness * (0.4 if kind == "wide" else 1)) for crack in cracks]


def scene(backgrounds: Sequence[Pool], rng: np.random.Generator, concrete_share: float = 0.0) -> Example:
    """Drawn on a crop of a real picture, whose own labels are kept, or on generated asphalt or concrete."""
    shape, pixel_mm = (SCENE_PX, SCENE_PX), log_uniform(rng, 0.8, 4)
    scale = Scale(pixel_mm, pixel_mm * (log_uniform(rng, 0.5, 2) if rng.random() < 0.2 else 1))
    concrete = concrete_share > 0 and rng.random() < concrete_share
    real = bool(backgrounds) and not concrete and rng.random() < 0.55
    if real:
        picture, mask = cut(pick(backgrounds, rng), rng, SCENE_PX, anywhere=True)
        grey = picture.astype(np.float32)
    else:
        stone_mm = log_uniform(rng, 3, 14)
        grey = asphalt(
            rng, shape, scale, stone_mm=stone_mm, contrast=log_uniform(rng, 0.025, 0.08 if concrete else 0.28)
        )
        mask = np.zeros(shape, np.uint8)
    if concrete:
        distractors.concrete(grey, scale, rng)
    texture = float(np.median(np.abs(grey / (cv2.blur(grey, (15, 15)) + 1) - 1))) * 1.5

    for _ in range(rng.choice([0, 1, 1, 2, 2, 3])):
        # Paint would hide a real crack and leave its label.
        choices = [draw for draw in _LOOK_ALIKES if draw not in distractors.COATINGS or not mask.any()]
        choices[rng.integers(len(choices))](grey, scale, rng)
    cracks = _cracks(rng, scale, texture, plain_share=0 if concrete else 0.45)
    debris, kept = ((0, 0), (0, 1), (0.03, 0), (0.15, 0), (0.3, 0))[rng.integers(5)]
    kept *= not any(crack.sealed for crack in cracks)
    drawn = draw_cracks(grey, cracks, scale, rng, debris=debris, texture=kept)
    mask = np.where(drawn > 0, drawn, mask)
    if rng.random() < 0.3:
        bare = grey.copy()
        distractors.FITTINGS[rng.integers(len(distractors.FITTINGS))](grey, scale, rng)
        mask[cv2.medianBlur((grey != bare).view(np.uint8), 7) > 0] = labels.ROAD
    if rng.random() < 0.3:
        distractors.shadow(grey, scale, rng)
    seen = photograph(grey, rng, blur_px=rng.uniform(0.3, 0.8 if real else 1.1), noise=rng.uniform(0, 2.5))
    return with_drawable_lines(Example("scene", seen, mask), thinnest_px=3)
