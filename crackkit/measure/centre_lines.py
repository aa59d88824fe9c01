"""Smooth, sub-pixel centre lines that meet where the cracks meet and stop where they stop.

A skeleton is only right away from its ends: it stops short of a tip or swerves into a corner, and it forks too late.
So each branch is cut back to where it can be trusted, and run on straight from there.
"""

from typing import NamedTuple

import numpy as np

from crackkit.measure.branches import JUNCTION_RADII, Branches, trace
from crackkit.measure.graph import components, max_by, mean_by
from crackkit.measure.polylines import Polylines, as_xy, dot, unit
from crackkit.measure.sampling import border_distance, pixel_along, reach
from crackkit.scale import Scale

# Seen from its centre, a round end is as far away in every direction. A square end's distance has a fourth harmonic.
_FAN = np.exp(1j * np.radians(np.linspace(-84, 84, 15)))
_HARMONICS = np.linalg.pinv(np.column_stack([_FAN.real**0, as_xy(_FAN), as_xy(_FAN**4)]))
_ROUND, _SQUARE = 0.055, 0.09


class CentreLines(NamedTuple):
    """Lines in millimetres, with the mask's rough half-width in pixels (`depth`) at each point.

    `crack` numbers the connected cracks. `blind` (n, 2) is the length at each end over which no width can be read.
    """

    lines: Polylines
    depth: np.ndarray
    crack: np.ndarray
    blind: np.ndarray


def centre_lines(solid: np.ndarray, scale: Scale) -> CentreLines:
    """The centre lines of a 0/255 mask that has some crack in it."""
    branches = trace(solid, scale)
    depth = branches.lines.window_mean(branches.depth, 6)
    lines = _smoothed(branches.lines, depth, scale)
    nodes = branches.nodes
    free = np.bincount(nodes.ravel())[nodes] == 1
    line = np.broadcast_to(np.arange(len(nodes))[:, None], nodes.shape)
    lengths = lines.lengths[:, None]

    def inward(distance: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        return lines.at(line, np.where([True, False], distance, lengths - distance), values)

    pixel = np.sqrt(scale.across_mm * scale.down_mm)
    usual = pixel * lines.mean(depth)
    radius = inward(np.minimum(3 * usual[:, None], lengths / 2), depth) * pixel
    # Where the picture's edge cuts a slanting crack, the skeleton follows the wedge. A longer one runs along the edge.
    wedge = _lead_in(lines, border_distance(lines.points, solid.shape, scale) > 1.3 * usual[lines.owner])
    wedge *= wedge < np.minimum(10 * usual[:, None], lengths / 2)
    nearer_end = (2 * lines.rank > lines.counts[lines.owner]).astype(np.intp)
    swerve = _lead_in(lines, branches.depth * pixel >= 0.85 * radius[lines.owner, nearer_end])
    at_tip = np.maximum(np.minimum(swerve, 2 * radius) + 0.3 * radius + pixel, wedge)
    wanted = np.where(free, at_tip, JUNCTION_RADII * branches.radii + pixel)
    # A loop keeps half of itself, or it would shrink to its node.
    spare = np.where(nodes[:, :1] == nodes[:, 1:], lengths / 2, lengths)
    cut = wanted * np.minimum(1, spare / wanted.sum(axis=1, keepdims=True))
    anchors = inward(cut)

    # The heading comes from the trusted stretch behind the anchor; on a stub, from all of it.
    trusted = lengths - cut.sum(axis=1, keepdims=True)
    base = np.where(free, 1, 2) * radius + 4 * pixel
    stub, outermost = trusted < base / 2, inward(0 * cut)
    heading = unit(np.where(stub, outermost - outermost[:, ::-1], anchors - inward(cut + np.minimum(base, trusted))))
    heading[lines.lengths < 1e-6] = [-1, 1]

    ends = _junctions(branches, anchors, heading, np.where(stub, 0.0, 1.0))
    known = np.where(wedge > 0, 0, dot(outermost - anchors, heading))
    run, cap = _tips(solid, scale, anchors[free], heading[free], radius[free], cut[free])
    # A speck is all cap, and keeps its length.
    cap *= np.clip((lengths / (2 * radius))[free], 0, 1)
    ends[free] = anchors[free] + heading[free] * np.maximum(np.maximum(run, known[free]) - cap, 0.01 * pixel)

    inner = (lines.along > cut[lines.owner, 0]) & (lines.along < (lengths[:, 0] - cut[:, 1])[lines.owner])
    counts = np.bincount(lines.owner[inner], minlength=len(nodes))
    stops = np.cumsum(counts)
    slots = np.column_stack([stops - counts, stops - counts, stops, stops]).ravel()
    # Between two junctions that close, the skeleton says nothing.
    anchors = np.where((trusted < 1e-6) & ~free.any(axis=1, keepdims=True), ends.mean(axis=1, keepdims=True), anchors)
    points = np.insert(lines.points[inner], slots, np.column_stack([ends[:, 0], anchors, ends[:, 1]]).ravel())
    return CentreLines(
        Polylines(counts + 4, points),
        np.insert(depth[inner], slots, np.repeat(inward(cut, depth).ravel(), 2)),
        components(nodes.max() + 1, *nodes.T)[nodes[:, 0]],
        np.abs(ends - anchors) + np.where(free, 0, wanted - cut),
    )


def _smoothed(lines: Polylines, depth: np.ndarray, scale: Scale) -> Polylines:
    """Over about the crack's width, and further where long pixels make its stairs steep."""
    steepness: np.ndarray | float = 1.0
    if scale.across_mm != scale.down_mm:
        heading = unit(np.subtract(*(lines.at(lines.owner, lines.along + side * max(scale)) for side in (4, -4))))
        steepness = np.maximum(pixel_along(1j * heading, scale) / pixel_along(heading, scale), 1)
    return lines.smoothed(np.rint(np.maximum(2, 0.8 * depth) * steepness).astype(np.intp))


def _lead_in(lines: Polylines, good: np.ndarray) -> np.ndarray:
    """The distance from each end, (n, 2), to the nearest good point; the line's length if it has none."""
    lengths = lines.lengths[lines.owner]
    distances = (np.where(good, distance, lengths) for distance in (lines.along, lengths - lines.along))
    return np.column_stack([np.minimum.reduceat(distance, lines.first) for distance in distances])


def _junctions(branches: Branches, anchors: np.ndarray, heading: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For each end, the point nearest to the straight continuations of all the branches at its node."""
    lines, node = branches.lines, branches.nodes.ravel()
    skeleton = mean_by(node, lines.points[np.column_stack([lines.first, lines.last]).ravel()])
    normal, weight = 1j * heading.ravel(), weight.ravel()
    # Least squares, a z + b conj(z) = c, with a slight pull to the skeleton's node that settles parallel branches.
    a = mean_by(node, weight) / 2 + 0.004
    b = mean_by(node, weight * normal**2) / 2
    c = mean_by(node, weight * normal * dot(anchors.ravel() - skeleton[node], normal))
    shift = (a * c - b * c.conj()) / (a**2 - np.abs(b) ** 2)
    shift = unit(shift) * np.minimum(np.abs(shift), JUNCTION_RADII * max_by(node, branches.radii.ravel()))
    return (skeleton + shift)[branches.nodes]


def _tips(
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
