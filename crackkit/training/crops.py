"""Training crops: turned, rescaled and relit as another camera might have seen them."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from crackkit import labels
from crackkit.training.chance import log_uniform
from crackkit.training.clean_lines import with_clean_line, with_joint_like_cracks
from crackkit.training.datasets import UNKNOWN, Example
from crackkit.training.recipes import Recipe, Source

NEAR_CRACK_SHARE, NEAR_CLUTTER_SHARE = 0.45, 0.35
_NOISE = np.random.default_rng(0).standard_normal((1024, 1024), np.float32)


@dataclass(frozen=True)
class Pool:
    """The pictures of one source, with a sample of the places (x, y) where each is cracked, or only looks it."""

    examples: Sequence[Example]
    source: Source
    cracks: Sequence[np.ndarray]
    clutter: Sequence[np.ndarray]

    @classmethod
    def of(cls, examples: Sequence[Example], source: Source) -> "Pool":
        cracks, clutter = zip(*map(_places, examples), strict=True)
        return cls(examples, source, cracks, clutter)


def _places(example: Example) -> tuple[np.ndarray, np.ndarray]:
    """Clutter is the sound road that is darkest against its surroundings: edges of paint, joints, stains."""
    size = [max(side // 8, 1) for side in example.grey.shape[::-1]]
    small, cracked = (cv2.resize(part, size, interpolation=cv2.INTER_AREA) for part in (example.grey, example.mask))
    darkness = cv2.blur(small, (5, 5)) / (small + np.float32(8)) * (cv2.dilate(cracked, np.ones((7, 7))) == 0)
    return np.argwhere(cracked > 0)[:, ::-1] * 8, np.argwhere(darkness > np.quantile(darkness, 0.97))[:, ::-1] * 8


def cut(
    pool: Pool, rng: np.random.Generator, size: int, roughness: float = 1.0, *, anywhere: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """A square of picture and mask at a random place, angle, zoom and stretch, mirrored where it leaves the picture."""
    index = int(rng.integers(len(pool.examples)))
    example, chance = pool.examples[index], 1 if anywhere else rng.random()
    spots = (pool.cracks if chance < NEAR_CRACK_SHARE else pool.clutter)[index]
    zoom = log_uniform(rng, *pool.source.zoom) if rng.random() < 0.75 else 1.0
    stretch = log_uniform(rng, 0.7, 1.4) ** roughness if rng.random() < 0.3 else 1.0
    angle = rng.integers(4) * np.pi / 2 + rng.choice([0, rng.normal(0, 0.1), rng.uniform(-0.8, 0.8)])
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    to_source = turn @ np.diag([rng.choice([-1, 1]) * stretch, 1 / stretch]) / zoom

    extent = np.array(example.grey.shape[::-1])
    centre = rng.uniform(0, extent)
    if len(spots) and chance < NEAR_CRACK_SHARE + NEAR_CLUTTER_SHARE:
        centre = spots[rng.integers(len(spots))] + rng.uniform(-0.4, 0.4, 2) * size / zoom
    margin = np.minimum(0.42 * size / zoom, extent / 2)
    centre = np.clip(centre, margin, extent - margin)
    matrix = np.column_stack([to_source, np.round(centre - to_source @ (size / 2, size / 2))])

    def warp(picture: np.ndarray, interpolation: int) -> np.ndarray:
        flags = interpolation | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(picture, matrix, (size, size), flags=flags, borderMode=cv2.BORDER_REFLECT)

    return warp(example.grey, cv2.INTER_LINEAR), warp(example.mask, cv2.INTER_NEAREST)


def overlay(
    first: tuple[np.ndarray, np.ndarray], second: tuple[np.ndarray, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Both roads' texture and cracks in one picture: denser patterns, and cracks on surfaces that never had them."""
    grey = cv2.multiply(first[0], cv2.divide(second[0], cv2.blur(second[0], (151, 151)), scale=100), scale=0.01)
    return grey, np.maximum(first[1], second[1])


def rephotograph(grey: np.ndarray, rng: np.random.Generator, roughness: float = 1.0) -> np.ndarray:
    """Another focus, tone curve, exposure, sensor and compression."""

    def sometimes(chance: float) -> bool:
        return rng.random() < chance * roughness

    if sometimes(0.25):
        grey = cv2.GaussianBlur(grey, (0, 0), rng.uniform(0.4, 1.2))
    elif sometimes(0.35):
        amount = rng.uniform(0.3, 1.5)
        grey = cv2.addWeighted(grey, 1 + amount, cv2.GaussianBlur(grey, (0, 0), rng.uniform(0.7, 1.5)), -amount, 0)
    mean = cv2.mean(grey)[0] + 1
    tones = mean * (np.arange(256) / mean) ** (log_uniform(rng, 0.6, 1.7) ** roughness)
    exposure = min(log_uniform(rng, 0.4, 2.6) ** roughness, max(245 / mean, 1))
    grey = cv2.LUT(grey, np.clip(tones * exposure + 0.5, 0, 255).astype(np.uint8))
    if sometimes(0.3):
        top, left = (rng.integers(len(_NOISE) - side) for side in grey.shape)
        noise = _NOISE[top : top + grey.shape[0], left : left + grey.shape[1]]
        grey = cv2.addWeighted(grey, 1, noise, rng.uniform(0.01, 0.06) * mean * exposure, 0, dtype=cv2.CV_8U)
    if sometimes(0.3):
        coded = cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(40, 95))])[1]
        grey = np.asarray(cv2.imdecode(coded, cv2.IMREAD_GRAYSCALE))
    return grey


def pick(pools: Sequence[Pool], rng: np.random.Generator) -> Pool:
    shares = np.array([pool.source.share for pool in pools])
    return pools[rng.choice(len(pools), p=shares / shares.sum())]


def crop_batch(pools: Sequence[Pool], recipe: Recipe, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Pictures and masks, each (batch, 1, size, size)."""
    size, roughness = recipe.crop_px, recipe.roughness
    greys, masks = np.empty((2, recipe.batch, 1, size, size), np.uint8)
    for index in range(recipe.batch):
        crop = cut(pick(pools, rng), rng, size, roughness)
        if rng.random() < 0.1 * roughness and not (crop[1] == labels.SEALED).any():
            crop = overlay(crop, cut(pick(pools, rng), rng, size, roughness))
        if rng.random() < recipe.clean_lines:
            crop = with_clean_line(crop, rng)
        elif recipe.joint_like and rng.random() < recipe.joint_like:
            crop = with_joint_like_cracks(crop, rng)
        greys[index, 0] = grey = rephotograph(crop[0], rng, roughness)
        lost_in_white = (cv2.erode(grey, np.ones((7, 7), np.uint8)) > 245) & (crop[1] > 0)
        masks[index, 0] = np.where(lost_in_white, UNKNOWN, crop[1])
    return greys, masks


def with_drawable_lines(example: Example, thinnest_px: int = 2) -> Example:
    """Thinner lines gain a pixel each side: they break up when resampled or smoothed, and are hard to hit."""
    cracked = example.cracked.view(np.uint8)
    cross = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
    thick = cv2.dilate(
        cv2.morphologyEx(cracked, cv2.MORPH_OPEN, np.ones((thinnest_px,) * 2, np.uint8)), np.ones((3, 3), np.uint8)
    )
    widened = cv2.dilate(cv2.subtract(cracked, thick), cross).view(bool) & (example.mask <= UNKNOWN)
    return Example(example.name, example.grey, np.where(widened, labels.OPEN, example.mask).astype(np.uint8))
