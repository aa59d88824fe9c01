"""Smooth, sub-pixel centre lines that meet where the cracks meet and stop where they stop.

A skeleton is only right away from its ends: it stops short of a tip or swerves into a corner, and it forks too late.
So each branch is cut back to where it can be trusted, and run on straight from there.
"""

from typing import NamedTuple

import numpy as np

from crackkit.measure.branches import Branches, trace
from crackkit.measure.graph import components, max_by, mean_by
from crackkit.measure.polylines import Polylines, dot, unit
from crackkit.measure.sampling import border_distance, pixel_along, reach
from crackkit.scale import Scale

# Side rays run at this share of the half-width, where a round end falls 0.29 half-widths short of its tip.
_SIDE_RAY = 0.7
_ROUND_FROM, _ROUND_TO = 0.08, 0.2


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
    lines = branches.lines.smoothed(np.maximum(2, np.rint(0.8 * depth)).astype(np.intp))
    nodes = branches.nodes
    free = np.bincount(nodes.ravel())[nodes] == 1
    line = np.broadcast_to(np.arange(len(nodes))[:, None], nodes.shape)
    lengths = lines.lengths[:, None]

    def inward(distance: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        return lines.at(line, np.where([True, False], distance, lengths - distance), values)

    pixel = np.sqrt(scale.across_mm * scale.down_mm)
    radius = inward(np.minimum(3 * pixel * lines.mean(depth)[:, None], lengths / 2), depth) * pixel
    wedge = _border_wedges(lines, depth * pixel, solid.shape, scale) * free
    wanted = np.where(free, np.maximum(1.5 * radius, wedge), 1.3 * branches.radii + pixel)
    cut = wanted * np.minimum(1, lengths / wanted.sum(axis=1, keepdims=True))
    anchors = inward(cut)
    # The heading comes from the trusted stretch behind the anchor; on a stub, from all of it.
    base = 2 * radius + 4 * pixel
    trusted = lengths - cut.sum(axis=1, keepdims=True)
    stub = trusted < base / 2
    heading = unit(
        np.where(stub, inward(0 * cut) - inward(lengths + 0 * cut), anchors - inward(cut + base.clip(max=trusted)))
    )
    heading[lines.lengths < 1e-6] = [-1, 1]

    ends = _junctions(branches, anchors, heading, np.where(stub, 0.0, 1.0))
    known = np.where(wedge > 0, 0, dot(inward(0 * cut) - anchors, heading))
    run, cap = _tips(solid, scale, anchors[free], heading[free], radius[free], cut[free], known[free])
    # A speck is all cap, and keeps its length.
    cap *= np.clip((lengths / (2 * radius))[free], 0, 1)
    ends[free] = anchors[free] + heading[free] * np.maximum(run - cap, 0.01 * pixel)

    along = lines.arc - lines.arc[lines.first][lines.owner]
    inner = (along > cut[lines.owner, 0]) & (along < (lengths[:, 0] - cut[:, 1])[lines.owner])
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
        np.abs(ends - anchors) * np.where(free & (wedge == 0), 0.5, 1) + np.where(free, 0, wanted - cut),
    )


def _border_wedges(lines: Polylines, radius: np.ndarray, shape: tuple[int, ...], scale: Scale) -> np.ndarray:
    """The length at each end that follows the wedge which the picture's edge cuts from a slanting crack."""
    usual = lines.mean(radius)[lines.owner]
    clear = np.flatnonzero(border_distance(lines.points, shape, scale) > 1.3 * usual)
    if not len(clear):
        return np.zeros((len(lines.counts), 2))
    first = clear[np.searchsorted(clear, lines.first).clip(max=len(clear) - 1)]
    last = clear[np.searchsorted(clear, lines.last, side="right") - 1]
    wedge = np.column_stack([lines.arc[first] - lines.arc[lines.first], lines.arc[lines.last] - lines.arc[last]])
    # Any longer, and the crack runs along the edge.
    limit = np.minimum(10 * lines.mean(radius), lines.lengths / 2)[:, None]
    return np.where((wedge > 0) & (wedge < limit), wedge, 0)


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
    shift = unit(shift) * np.minimum(np.abs(shift), 1.3 * max_by(node, branches.radii.ravel()))
    return (skeleton + shift)[branches.nodes]


def _tips(
    solid: np.ndarray,
    scale: Scale,
    anchors: np.ndarray,
    heading: np.ndarray,
    radius: np.ndarray,
    cut: np.ndarray,
    known: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """How far the mask runs on from each anchor (at least `known`), and how much of that is a round cap.

    A square end is the crack's own. A round one is the shape of the brush or the detector, whose centre marks the end.
    """
    sides = np.array([[1j], [-1j]]) * heading
    left, right = reach(solid, scale, np.stack([anchors, anchors]), sides * (2 * radius + max(scale)))
    half = (left + right) / 2
    origins = anchors + sides[0] * ((left - right) / 2 + np.array([[0], [_SIDE_RAY], [-_SIDE_RAY]]) * half)
    rays = heading * (cut + 4 * radius + 2 * pixel_along(heading, scale))
    middle, *outer = reach(solid, scale, origins, np.stack([rays] * 3), count=48)
    shortfall = (middle - np.mean(outer, axis=0)) / np.maximum(half, 1e-9)
    cap = half * np.clip((shortfall - _ROUND_FROM) / (_ROUND_TO - _ROUND_FROM), 0, 1)
    cap[border_distance(anchors + heading * middle, solid.shape, scale) < max(scale)] = 0
    return np.maximum(middle, known), np.minimum(cap, np.maximum(middle - known, 0))
