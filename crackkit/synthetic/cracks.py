"""The geometry of drawn cracks, in metres on the picture's axes: x to the right, y down."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter1d
from scipy.spatial import Voronoi

STEP_MM = 2.0


@dataclass(frozen=True)
class DrawnCrack:
    """A centre line with a width at every point.

    `sway_mm` moves both edges sideways together, so that they are ragged independently of each other.
    `darkness` is the share of the road's light that the opening loses.
    """

    points_m: np.ndarray
    widths_mm: np.ndarray
    sealed: bool = False
    sway_mm: np.ndarray | float = 0.0
    darkness: np.ndarray | float = 0.65

    @property
    def length_m(self) -> float:
        return float(_distances(self.points_m)[-1])

    @property
    def mean_width_mm(self) -> float:
        return float(np.trapezoid(self.widths_mm, _distances(self.points_m)) / self.length_m)


def _distances(points: np.ndarray) -> np.ndarray:
    return np.concatenate([[0.0], np.cumsum(np.hypot(*np.diff(points, axis=0).T))])


def wobble(rng: np.random.Generator, count: int, wavelength_mm: float) -> np.ndarray:
    """Smooth noise of unit variance, a value every `STEP_MM`."""
    sigma = max(wavelength_mm / STEP_MM / 6, 0.5)
    stride = max(int(sigma / 3), 1)  # long waves need few knots
    margin = int(4 * sigma / stride) + 1
    knots = gaussian_filter1d(rng.standard_normal(count // stride + 2 + 2 * margin), sigma / stride)
    knots *= np.sqrt(2 * np.sqrt(np.pi) * sigma / stride)
    return np.interp(np.arange(count) / stride + margin, np.arange(len(knots)), knots)


def normals_of(points: np.ndarray) -> np.ndarray:
    tangents = np.gradient(points, axis=0)
    return tangents[:, ::-1] * (-1, 1) / np.maximum(np.hypot(*tangents.T), 1e-12)[:, None]


def crack_along(
    rng: np.random.Generator,
    path_m: ArrayLike,
    width_mm: float,
    *,
    wander: float = 1.0,
    ragged: float = 1.0,
    bend_mm: float = 45.0,
) -> DrawnCrack:
    """A crack that follows a polyline and ends where it ends. With no `wander` and no `ragged` it is a plain band."""
    path = np.asarray(path_m, float)
    corners = _distances(path)
    count = max(round(corners[-1] * 1000 / STEP_MM), 2) + 1
    along = np.linspace(0, corners[-1], count)
    points = np.column_stack([np.interp(along, corners, axis) for axis in path.T])

    # A crack cannot turn within its own width, so the shortest bends grow with it.
    shortest_mm = max(bend_mm, 7 * width_mm)
    offset_mm = sum(
        (size * shortest_mm * factor * wobble(rng, count, shortest_mm * factor))
        for factor, size in ((1, 0.045), (4, 0.035), (16, 0.022))
    )
    offset_mm = wander * (offset_mm - np.linspace(offset_mm[0], offset_mm[-1], count))  # type: ignore[index]
    points += normals_of(gaussian_filter1d(points, 10, axis=0, mode="nearest")) * offset_mm[:, None] / 1000

    tooth_mm = max(12.0, 0.7 * width_mm)
    spread = 0.12 * width_mm if width_mm < 25 else 2.0 + 0.04 * width_mm
    left, right = (ragged * spread * 0.7 * wobble(rng, count, tooth_mm) for _ in range(2))
    swell = np.exp(ragged * 0.07 * wobble(rng, count, 300 + 6 * width_mm))
    widths = np.maximum(width_mm * swell + left + right, 0.3 * width_mm)
    return DrawnCrack(points, widths, sway_mm=(left - right) / 2)


def ragged_crack(rng: np.random.Generator, start_m: ArrayLike, end_m: ArrayLike, width_mm: float) -> DrawnCrack:
    """An open crack between two points.

    >>> crack = ragged_crack(np.random.default_rng(0), (0, 0), (0, 2), 8.0)
    >>> 2.0 < crack.length_m < 2.4, round(crack.mean_width_mm)
    (True, 8)
    """
    return crack_along(rng, np.array([start_m, end_m]), width_mm)


def sealant_band(rng: np.random.Generator, start_m: ArrayLike, end_m: ArrayLike, width_mm: float = 90.0) -> DrawnCrack:
    """Sealant spread over a crack: soft-edged, and less dark than an opening."""
    band = crack_along(rng, np.array([start_m, end_m]), width_mm, wander=0.8, ragged=0)
    swell = np.exp(0.1 * wobble(rng, len(band.points_m), 3 * width_mm))
    return replace(band, widths_mm=band.widths_mm * swell, sealed=True, darkness=0.4)


def crack_net(
    rng: np.random.Generator,
    box_m: Sequence[float],
    cell_m: float,
    width_mm: float,
    *,
    disorder: float = 0.35,
    wander: float = 1.0,
) -> list[DrawnCrack]:
    """Closed cells about `cell_m` across that fill the box (x0, y0, x1, y1); with no `disorder`, a square grid."""
    low, high = np.array(box_m[:2], float), np.array(box_m[2:], float)
    counts = np.maximum(np.round((high - low) / cell_m), 1).astype(int)
    grid = np.indices(counts).reshape(2, -1).T + 0.5
    seeds = low + (grid + rng.uniform(-1, 1, grid.shape) * (disorder + 1e-4)) * (high - low) / counts
    # Seeds mirrored in each side close the outer cells on the box.
    mirrors = [np.where(np.arange(2) == axis, 2 * side - seeds, seeds) for axis in (0, 1) for side in (low, high)]
    cells = Voronoi(np.concatenate([seeds, *mirrors]))
    inner = cells.ridge_points.min(axis=1) < len(seeds)
    sides = cells.vertices[np.array(cells.ridge_vertices)[inner]]
    return [
        crack_along(rng, side, width_mm, wander=wander, ragged=min(wander, 1))
        for side in sides
        if np.hypot(*(side[1] - side[0])) > STEP_MM / 1000
    ]
