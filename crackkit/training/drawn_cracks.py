"""The cracks of a synthetic training picture: of every width, course and pattern."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from crackkit.scale import Scale
from crackkit.synthetic import DrawnCrack, crack_along, crack_net
from crackkit.synthetic.cracks import sealant_band, wobble
from crackkit.synthetic.pavement import log_uniform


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
    """Only a plain one, which is never drawn on concrete, may be long, narrow and dead straight."""
    for _ in range(rng.integers(1, 4) if width_mm < 25 else 1):
        length_m = max(extent_m.max() * rng.uniform(0.25, 2), width_mm / 120)
        may_be_straight = width_mm > 35 or length_m < 0.5 * extent_m.max()
        wander = log_uniform(rng, 0.05 if may_be_straight else 0.3 if plain else 0.15, 1.3 if width_mm > 25 else 3.2)
        ragged = rng.choice([0, rng.uniform(0, 1.2)]) if plain else rng.uniform(0.8, 2)
        bend_mm = log_uniform(rng, 30, 300) if plain else 45
        if bend_mm > 70 and not may_be_straight:
            wander = float(np.clip(wander, 0.6, 1.8))
        path = _path(rng, extent_m, length_m)
        if plain and rng.random() < 0.6:
            along = np.eye(2)[rng.integers(2)] + rng.normal(0, 0.06, 2) * rng.integers(2)
            path, wander = path.mean(axis=0) + np.outer([-1, 1], along) * extent_m.max(), 0
        trunk = crack_along(rng, path, width_mm, wander=wander, ragged=ragged, bend_mm=bend_mm)
        yield trunk
        for _ in range(rng.choice([0, 0, 0, 1, 2, 4])):
            start, heading = rng.choice(trunk.points_m), rng.uniform(0, 2 * np.pi)
            end = start + np.array([np.cos(heading), np.sin(heading)]) * extent_m.max() * rng.uniform(0.12, 0.6)
            branch_mm = min(width_mm * rng.uniform(0.3 if width_mm > 12 else 0.75, 1), 150 * np.hypot(*(end - start)))
            yield crack_along(rng, [start, end], branch_mm, wander=max(wander, 0.8), ragged=ragged)


def _net(rng: np.random.Generator, extent_m: np.ndarray, pixel_mm: float) -> tuple[list[DrawnCrack], float, float]:
    """Its cracks, their width in mm, and the size of its cells in m."""
    side_px = extent_m.min() * 1000 / pixel_mm
    cell_px = log_uniform(rng, max(22, side_px / 22), side_px / 2.2)
    cell_m, width_mm = cell_px * pixel_mm / 1000, pixel_mm * log_uniform(rng, 1.1, min(12, cell_px / 8))
    low, high = rng.uniform(-0.4, 0.25, 2), rng.uniform(0.75, 1.4, 2)
    if cell_px < side_px / 7 and rng.random() < 0.6:  # a wheel path
        axis, start = rng.integers(2), rng.uniform(0, 0.5)
        low[axis], high[axis] = start, start + max(rng.uniform(0.2, 0.5), 2.5 * cell_px / side_px)
    wander = rng.choice([0, 1, rng.uniform(0.3, 3)], p=[0.25, 0.3, 0.45])
    disorder = rng.choice([0, 0.15, 0.35, 0.48])
    net = crack_net(rng, [*low * extent_m, *high * extent_m], cell_m, width_mm, disorder=disorder, wander=wander)
    kept = rng.choice([1, 0.75])
    return [crack for crack in net if rng.random() < kept], width_mm, cell_m


def _sealant(rng: np.random.Generator, extent_m: np.ndarray, scale: Scale) -> list[DrawnCrack]:
    """From fresh and black to worn grey."""
    darkness, width_mm = rng.uniform(0.2, 0.88), min(rng.uniform(40, 130), 65 * min(scale))
    ends = (_path(rng, extent_m, extent_m.max() * rng.uniform(0.6, 2))[[0, -1]] for _ in range(rng.choice([1, 1, 3])))
    return [replace(sealant_band(rng, start, end, width_mm), darkness=darkness) for start, end in ends]


def some_cracks(
    rng: np.random.Generator, extent_m: np.ndarray, scale: Scale, texture: float, concrete: bool
) -> tuple[list[DrawnCrack], float]:
    """And the size of their cells in m, if they are a net."""
    pixel_mm, cell_m = max(scale), 0.0
    kind = rng.choice(["none", "narrow", "wide", "net", "sealed"], p=[0.19, 0.33, 0.14, 0.19, 0.15])
    if kind in ("none", "sealed"):
        return _sealant(rng, extent_m, scale) if kind == "sealed" else [], cell_m
    plain = not concrete and rng.random() < 0.45  # even in width and shade, as a fresh crack can be
    if kind == "net":
        cracks, width_mm, cell_m = _net(rng, extent_m, pixel_mm)
    else:
        widest_px = min(72, 130 / min(scale))
        width_px = log_uniform(rng, 1, 10) if kind == "narrow" else log_uniform(rng, 7, widest_px)
        width_mm = width_px * (pixel_mm if kind == "narrow" else min(scale))
        cracks = list(_lines(rng, extent_m, width_mm, plain))
    # Never fainter than the texture lets an eye see; and what is wide and only half dark is sealant or a stain.
    faintest = max(0.25, 2.6 * texture / min(width_mm / pixel_mm, 2)) if kind != "wide" else 0.5
    darkness, unevenness = rng.uniform(min(faintest, 0.8), 0.9), 0 if plain else rng.uniform(0.2, 1.5)
    return [_weathered(crack, rng, darkness, unevenness * (0.4 if kind == "wide" else 1)) for crack in cracks], cell_m
