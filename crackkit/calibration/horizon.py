"""The point at which the road's lines meet. It lies on the horizon, straight ahead."""

from typing import NamedTuple

import cv2
import numpy as np

from crackkit.frames.projection import Lens

SHORTEST = 0.02  # of the picture's width
MOST_LINES, TRIES = 150, 600  # from each picture; and pairs of them whose crossing is tried
POINTING_DEG = 1.5
SWERVE = 0.05  # of the picture's width


class Meeting(NamedTuple):
    point: complex  # with the lens's distortion taken out
    support: float


def straight_edges(grey: np.ndarray, usable: np.ndarray) -> np.ndarray:
    """Rows of two ends, the longest first. Those that run across the picture say nothing of the road's direction."""
    found = cv2.createLineSegmentDetector(scale=min(0.8, 900 / grey.shape[1])).detect(grey)[0]
    ends = np.empty((0, 2), complex) if found is None else found.reshape(-1, 4).view(np.complex64).astype(complex)
    chord, middle = ends[:, 1] - ends[:, 0], ends.mean(axis=1)
    rows, columns = middle.imag.astype(int).clip(0, len(grey) - 1), middle.real.astype(int).clip(0, grey.shape[1] - 1)
    kept = (abs(chord) > SHORTEST * grey.shape[1]) & (abs(chord.imag) > 0.1 * abs(chord)) & usable[rows, columns]
    return ends[kept][np.argsort(-abs(chord[kept]))[:MOST_LINES]]


def misses(edges: np.ndarray, point: complex | np.ndarray) -> np.ndarray:
    """The sine of the angle by which each edge fails to point at it. 1 for those that reach above it."""
    chord, towards = edges[:, 1] - edges[:, 0], point - edges.mean(axis=1)
    below = edges.imag.min(axis=1) > np.imag(point)
    return np.where(below, (chord.conj() * towards).imag / np.maximum(abs(chord * towards), 1e-9), 1)


def meeting_point(edges: np.ndarray, lens: Lens) -> Meeting | None:
    """The crossing that most length points at."""
    edges = lens.straightened(edges)
    chord, middle, rng = edges[:, 1] - edges[:, 0], edges.mean(axis=1), np.random.default_rng(0)
    if not all(side.any() for side in _sides(chord)):
        return None
    chances = (side * abs(chord) ** 2 for side in _sides(chord))
    left, right = (rng.choice(len(edges), TRIES, p=each / each.sum()) for each in chances)
    run = (chord[right].conj() * (middle[right] - middle[left])).imag / (chord[right].conj() * chord[left]).imag
    points = middle[left] + run * chord[left]
    points = points[(abs(points.real / lens.shape[1] - 0.5) < 0.5) & (points.imag > -3 * lens.shape[0])]
    if not len(points):
        return None
    support = _support(edges, points)
    return Meeting(complex(points[support.argmax()]), float(support.max()))


def swerved(edges: np.ndarray, lens: Lens, usual: complex) -> complex:
    """One picture's own meeting point: the vehicle is not always heading straight along the road."""
    shifts = np.linspace(-SWERVE, SWERVE, 41)
    support = _support(lens.straightened(edges), usual + shifts * lens.shape[1]) + 1e-9
    return usual + shifts[(support * (1 - 0.3 * abs(shifts) / SWERVE)).argmax()] * lens.shape[1]


def _sides(chord: np.ndarray) -> list[np.ndarray]:
    return [side * chord.real / chord.imag > 0.15 for side in (-1, 1)]


def _support(edges: np.ndarray, points: np.ndarray) -> np.ndarray:
    """It takes both sides, since any point on one long line has all of that line's length."""
    chord = edges[:, 1] - edges[:, 0]
    votes = abs(chord) * np.exp(-((misses(edges, points[:, None]) / np.radians(POINTING_DEG)) ** 2))
    return np.sqrt(np.prod([votes @ side for side in _sides(chord)], axis=0))
