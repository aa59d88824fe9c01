"""Things that cover part of a road.

Each draws in place on a float picture, and gives the share of each pixel that it covers.
"""

import cv2
import numpy as np

from crackkit.scale import Scale
from crackkit.synthetic.distractors import axes_mm, band, paint, rim
from crackkit.synthetic.pavement import asphalt, log_uniform, mottle


def _blotches(rng: np.random.Generator, shape: tuple[int, ...], size_px: float, roughness: float = 0.5) -> np.ndarray:
    """Noise with detail at four sizes, as natural outlines have."""
    return np.sum([mottle(rng, shape, size_px / 2.7**step) * roughness**step for step in range(4)], axis=0)


def _relief(height: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The change of light on a surface that is lit from one side."""
    sun = rng.uniform(0, 2 * np.pi)
    slope = cv2.Sobel(height, -1, 1, 0) * float(np.cos(sun)) + cv2.Sobel(height, -1, 0, 1) * float(np.sin(sun))
    return slope / (slope.std() + 1e-6)


def rounded_shape(grey: np.ndarray, scale: Scale, rng: np.random.Generator, size_mm: float) -> np.ndarray:
    """Something between an oval and a box, with an uneven edge."""
    across, along = axes_mm(grey, scale, rng)
    power = rng.choice([2, 2, 3, 5]).item()
    radius = (np.abs(across) ** power + np.abs(along / log_uniform(rng, 1, 2.5)) ** power) ** (1 / power)
    uneven = _blotches(rng, grey.shape, size_mm / scale.across_mm / 2, rng.uniform(0.3, 0.55)) * rng.uniform(0.02, 0.1)
    return band(np.maximum(radius + uneven * size_mm, 0), size_mm, 1.5 * max(scale))


def patch(grey: np.ndarray, scale: Scale, rng: np.random.Generator, mix: np.ndarray | None = None) -> np.ndarray:
    """A repair, cut square or shovelled in, with its own shade and stones. `mix` is a picture of its material."""
    size_mm = log_uniform(rng, 300, 2000)
    if rng.random() < 0.55:
        across, along = axes_mm(grey, scale, rng)
        uneven = mottle(rng, grey.shape, 12) * rng.uniform(0, 4) + mottle(rng, grey.shape, 80) * rng.uniform(0, 8)
        long_mm = size_mm * log_uniform(rng, 1, 4)
        share = band(across + uneven, size_mm, max(scale)) * band(along + uneven, long_mm, max(scale))
    else:
        share = rounded_shape(grey, scale, rng, size_mm)
    if mix is None:
        mix = asphalt(rng, grey.shape, scale, stone_mm=log_uniform(rng, 3, 14), contrast=log_uniform(rng, 0.03, 0.22))
    shade = rng.uniform(0.35, 0.88) if rng.random() < 0.75 else rng.uniform(1.12, 1.5)
    paint(grey, share, mix * np.float32(grey.mean() * shade / mix.mean()))
    if rng.random() < 0.4:  # tack coat along the seam
        grey *= 1 - rim(share, rng.uniform(1, 4)) * rng.uniform(0.05, 0.45)
    return share


def pothole(grey: np.ndarray, scale: Scale, rng: np.random.Generator) -> np.ndarray:
    """A hole with a shadow under one wall, and a floor of stones, dust or water."""
    size_mm = log_uniform(rng, 130, 700)
    share = rounded_shape(grey, scale, rng, size_mm)
    stones = _blotches(rng, grey.shape, max(log_uniform(rng, 12, 45) / scale.across_mm, 3), 0.6)
    rough = np.exp(rng.uniform(0.08, 0.3) * np.tanh(stones) + rng.uniform(0.05, 0.25) * _relief(stones, rng))
    floor = rough * np.float32(grey.mean() * (rng.uniform(0.35, 0.9) if rng.random() < 0.7 else rng.uniform(1, 1.4)))
    if rng.random() < 0.2:
        water = cv2.blur(share, (int(size_mm / scale.across_mm / 3) + 1,) * 2) > 0.9
        floor[water] = grey.mean() * rng.uniform(0.3, 1.4)
    paint(grey, share, floor)
    cast = np.exp(2j * np.pi * rng.random()) * min(rng.uniform(10, 50), size_mm / 4) / scale.across_mm
    moved = cv2.warpAffine(share, np.array([[1, 0, cast.real], [0, 1, cast.imag]]), share.shape[::-1])
    grey *= 1 - share * cv2.GaussianBlur(1 - moved, (0, 0), rng.uniform(0.7, 3)) * rng.uniform(0.4, 0.85)
    grey *= 1 - rim(share, rng.uniform(1, 3)) * np.clip(stones + 0.7, 0, 1) * rng.uniform(0.1, 0.55)
    return share


def _scatter(
    grey: np.ndarray, rng: np.random.Generator, spots: np.ndarray, size_px: float, slender: float, level: float
) -> np.ndarray:
    """Stones or leaves at the (x, y) spots, each of its own shade and over its own shadow. Gives what they cover."""
    covered, count = np.zeros(grey.shape, np.float32), len(spots)
    turns = np.exp(2j * np.pi * np.arange(10) / 10)
    radii = 1 + rng.uniform(0, 0.25) * rng.standard_normal((count, 10))
    corners = (turns.real + 1j * turns.imag / slender) * radii * np.exp(2j * np.pi * rng.random((count, 1)))
    corners = corners * size_px / 2 * np.exp(rng.normal(0, 0.3, (count, 1))) + (spots @ [1, 1j])[:, None]
    shapes = corners.view(float).reshape(count, 10, 2).round().astype(np.int32)
    shadow = np.round(rng.uniform(-1, 1, 2) * (1 + 0.12 * size_px)).astype(np.int32)
    dark = level * rng.choice([rng.uniform(0.15, 0.7), 0.8])
    for shape, shade in zip(shapes, level * np.exp(rng.normal(0, rng.uniform(0.15, 0.45), count)), strict=True):
        cv2.fillPoly(grey, [shape + shadow], (dark,))
        cv2.fillPoly(grey, [shape], (min(shade, 250),))
        cv2.fillPoly(covered, [shape], (1,))
    grey *= 1 + covered * mottle(rng, grey.shape, max(size_px / 5, 1)) * rng.uniform(0, 0.1)
    return covered


def gravel(grey: np.ndarray, scale: Scale, rng: np.random.Generator) -> np.ndarray:
    """An unpaved road: loose stones on dirt, all over the picture."""
    level, size_px = float(grey.mean()) * rng.uniform(0.9, 1.5), max(log_uniform(rng, 14, 55) / scale.across_mm, 5)
    lumps = _blotches(rng, grey.shape, size_px * rng.uniform(1, 2), 0.6)
    loose = rng.random() < 0.7
    relief = (0.15 if loose else 0.4) * rng.uniform(0.5, 1) * (np.tanh(2 * lumps) + 0.6 * _relief(lumps, rng))
    grey[:] = level * np.exp(relief + 0.07 * _blotches(rng, grey.shape, 160))
    if loose:
        count = min(int(grey.size / size_px**2 * rng.uniform(0.3, 2)), 9000)
        _scatter(grey, rng, rng.random((count, 2)) * grey.shape[::-1], size_px, rng.uniform(1, 1.6), level * 1.1)
    return np.ones_like(grey)


def leaves(grey: np.ndarray, scale: Scale, rng: np.random.Generator) -> np.ndarray:
    """From a few strays to a carpet."""
    size_px = log_uniform(rng, 45, 150) / scale.across_mm
    spots = rng.random((min(int(grey.size / size_px**2 * log_uniform(rng, 0.3, 14)) + 1, 6000), 2)) * grey.shape[::-1]
    drifts = mottle(rng, grey.shape, 200)[*spots.astype(int).T[::-1]] > rng.choice([-9, -0.5, 0.2])
    level = float(grey.mean()) * log_uniform(rng, 0.6, 1.7)
    return _scatter(grey, rng, spots[drifts], size_px, rng.uniform(1.2, 3), level)


def snow(grey: np.ndarray, scale: Scale, rng: np.random.Generator) -> np.ndarray:
    """A blanket, or drifts and slush, smooth or crusted."""
    lying = _blotches(rng, grey.shape, log_uniform(rng, 300, 1500) / scale.across_mm)
    share = np.clip((lying + rng.choice([9, rng.uniform(-0.3, 1.5)]).item()) * rng.uniform(3, 12), 0, 1)
    crust = _blotches(rng, grey.shape, log_uniform(rng, 6, 80), rng.uniform(0.3, 0.8))
    grain = log_uniform(rng, 0.006, 0.06) * (crust + _relief(crust, rng) * rng.random()) + 0.015 * lying
    grey *= min(1, rng.uniform(60, 120) / grey.mean())
    paint(grey, share, rng.uniform(200, 248) * (1 + grain) + (grey - grey.mean()) * rng.choice([0, 0, 0.12]).item())
    return share


def verge(grey: np.ndarray, scale: Scale, rng: np.random.Generator) -> np.ndarray:
    """Grass or gravel beyond a broken edge, or a kerb."""
    across, along = axes_mm(grey, scale, rng)
    kind, level, ground = rng.choice(["grass", "gravel", "kerb"], p=[0.5, 0.2, 0.3]), float(grey.mean()), grey.copy()
    if kind == "gravel":
        gravel(ground, scale, rng)
    else:
        tufts = _blotches(rng, grey.shape, log_uniform(rng, 8, 50), 0.8)
        ground[:] = level * rng.uniform(0.45, 1.1) * np.exp(rng.uniform(0.15, 0.45) * tufts)
        roots = rng.random((12, 400, 1, 2)) * grey.shape[::-1]
        blades = np.concatenate([roots, roots + rng.normal(0, rng.uniform(12, 50) / scale.across_mm, roots.shape)], 2)
        for some in blades.astype(np.int32)[: rng.integers(13)]:
            cv2.polylines(ground, list(some), False, (level * log_uniform(rng, 0.3, 1.7),))
    if kind == "kerb":
        width_mm = rng.uniform(150, 500)
        stone = level * rng.uniform(0.9, 1.6) * (1 + 0.03 * _blotches(rng, grey.shape, 60, 0.9))
        stone *= 1 - 0.5 * band(along % rng.uniform(900, 3000) - 20, 10, max(scale))
        stone *= 1 - rng.uniform(0.1, 0.7) * band(across, rng.uniform(10, 60), max(scale))
        paint(ground, (across < width_mm).astype(np.float32), stone)
    else:
        across = across + _blotches(rng, grey.shape, 400 / scale.across_mm, 0.6) * rng.uniform(5, 50)
    share = np.clip(across / (2 * max(scale)) + 0.5, 0, 1)
    paint(grey, share, ground)
    return share
