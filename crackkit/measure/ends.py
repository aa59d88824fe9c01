"""Where a crack really ends, given points (`anchors`) near the ends and the outward `heading` there."""

import numpy as np

from crackkit.measure.branches import JUNCTION_RADII, Skeleton
from crackkit.measure.graph import max_by, mean_by
from crackkit.measure.polylines import as_xy, dot, unit
from crackkit.measure.sampling import border_distance, reach
from crackkit.scale import Scale

# Seen from its centre, a round end is as far away in every direction. A square end's distance has a fourth harmonic.
_FAN = np.exp(1j * np.radians(np.linspace(-84, 84, 15)))
_HARMONICS = np.linalg.pinv(np.column_stack([_FAN.real**0, as_xy(_FAN), as_xy(_FAN**4)]))
_ROUND, _SQUARE = 0.055, 0.09
# Against a weight of 1 for a branch. It decides only where the branches are nearly parallel.
_PULL = 0.004


def junctions(branches: Skeleton, anchors: np.ndarray, heading: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    """For each end, the point nearest to the straight continuations of the trusted branches at its node."""
    lines, node = branches.lines, branches.nodes.ravel()
    skeleton = mean_by(node, lines.points[np.column_stack([lines.first, lines.last]).ravel()])
    normal, weight = 1j * heading.ravel(), trusted.ravel().astype(float)
    # Least squares, a z + b conj(z) = c, with a slight pull to the skeleton's node that settles parallel branches.
    a = mean_by(node, weight) / 2 + _PULL
    b = mean_by(node, weight * normal**2) / 2
    c = mean_by(node, weight * normal * dot(anchors.ravel() - skeleton[node], normal))
    shift = (a * c - b * c.conj()) / (a**2 - np.abs(b) ** 2)
    shift = unit(shift) * np.minimum(np.abs(shift), JUNCTION_RADII * max_by(node, branches.radii.ravel()))
    return (skeleton + shift)[branches.nodes]


def tips(
    solid: np.ndarray, scale: Scale, anchors: np.ndarray, heading: np.ndarray, radius: np.ndarray, cut: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How far the mask runs on from each anchor, and how much of that is a round cap.

    A square end is the crack's own. A round one is the shape of the brush or the detector, whose centre marks the end.
    """
    left, right = reach(solid, scale, anchors, np.array([[1j], [-1j]]) * heading * (2 * radius + max(scale)))
    half, middle = (left + right) / 2 + 1e-3, anchors + 1j * heading * (left - right) / 2
    run = reach(solid, scale, middle, heading * (cut + 4 * radius + 2 * max(scale)), count=48)
    fan = reach(solid, scale, middle + heading * (run - half), _FAN[:, None] * heading * (2 * half + max(scale)))
    corners = np.hypot(*(_HARMONICS[3:] @ fan)) / half
    cap = half * np.clip((_SQUARE - corners) / (_SQUARE - _ROUND), 0, 1)
    return run, cap * (border_distance(middle + heading * run, solid.shape, scale) > max(scale))
