"""Smooth, sub-pixel centre lines that meet where the cracks meet and stop where they stop.

A skeleton is only right away from its ends: it stops short of a tip or swerves into a corner, and it forks too late.
"""

from typing import NamedTuple

import numpy as np

from crackkit.measure.branches import JUNCTION_RADII, trace
from crackkit.measure.ends import junctions, tips
from crackkit.measure.graph import components
from crackkit.measure.polylines import Polylines, dot, unit
from crackkit.measure.sampling import border_distance, pixel_along
from crackkit.scale import Scale

# These were chosen on drawn cracks of known length (benchmarks/accuracy/measurement.py). A radius is half a width.
_DEPTH_REACH = 6  # points on either side, over which the depth of a ragged mask is averaged
_SMOOTHING_RADII = 0.8
# An end swerves while it is nearer to the mask's edge than the first share of a radius. The second is a margin.
_CLEAR_RADII, _MARGIN_RADII = 0.85, 0.3
# The picture's edge bends a skeleton that comes within the first. Beyond the second, the crack runs along the edge.
_WEDGE_RADII, _LONGEST_WEDGE_RADII = 1.3, 10


class CentreLines(NamedTuple):
    """Lines in millimetres, with the mask's rough half-width in pixels (`depth`) at each point.

    `crack` numbers the connected cracks. `blind` (n, 2) is the length at each end over which no width can be read.
    """

    lines: Polylines
    depth: np.ndarray
    crack: np.ndarray
    blind: np.ndarray


def centre_lines(solid: np.ndarray, scale: Scale) -> CentreLines:
    """The centre lines of a 0/255 mask that has some crack in it.

    1. The mask is thinned (Guo and Hall 1989) and split into branches at its junctions, without its spurs.
    2. Each branch is smoothed over about its own width, so that the stairs of the pixels add no length.
    3. Each end is cut back to an anchor, where the skeleton can be trusted, and given the heading that it has there.
    4. From the anchors, lines run straight on: to the point where they meet, or to the tip of the mask.

    Within, arrays are (lines, 2), with a value for each end. A bar of 7 x 3 pixels has a skeleton of only five:

    >>> bar = np.pad(np.full((3, 7), 255, np.uint8), 2)
    >>> centre_lines(bar, Scale(1, 1)).lines.lengths.round().tolist()
    [7.0]
    """
    branches = trace(solid, scale)
    depth = branches.lines.window_mean(branches.depth, _DEPTH_REACH)
    lines = _smoothed(branches.lines, depth, scale)
    nodes, lengths = branches.nodes, lines.lengths[:, None]
    free = np.bincount(nodes.ravel())[nodes] == 1
    pixel = np.sqrt(scale.across_mm * scale.down_mm)
    usual_radius = pixel * lines.mean(depth)[:, None]
    radius = pixel * _inward(lines, np.minimum(3 * usual_radius, lengths / 2), depth)

    wedge = _wedges(lines, usual_radius, solid.shape, scale)
    at_tip = np.maximum(_swerves(lines, pixel * branches.depth, radius) + pixel, wedge)
    doubtful = np.where(free, at_tip, JUNCTION_RADII * branches.radii + pixel)
    # A loop keeps half of itself, or it would shrink to its node.
    spare = np.where(nodes[:, :1] == nodes[:, 1:], lengths / 2, lengths)
    cut = doubtful * np.minimum(1, spare / doubtful.sum(axis=1, keepdims=True))
    anchors, outermost = _inward(lines, cut), _inward(lines, 0)

    # The heading comes from the stretch behind the anchor; on a stub, from all of it.
    kept = lengths - cut.sum(axis=1, keepdims=True)
    base = np.where(free, 1, 2) * radius + 4 * pixel
    stub, behind = kept < base / 2, _inward(lines, cut + np.minimum(base, kept))
    heading = unit(np.where(stub, outermost - outermost[:, ::-1], anchors - behind))
    heading[lines.lengths < 1e-6] = [-1, 1]

    ends = junctions(branches, anchors, heading, ~stub)
    run, cap = tips(solid, scale, anchors[free], heading[free], radius[free], cut[free])
    # A ray can leave a tapering, curved tip before the skeleton does. A speck is all cap, and keeps its length.
    run = np.maximum(run, (dot(outermost - anchors, heading) * (wedge == 0))[free])
    cap *= np.minimum(lengths / (2 * radius), 1)[free]
    ends[free] = anchors[free] + heading[free] * np.maximum(run - cap, 0.01 * pixel)
    # Between two junctions that close, the skeleton says nothing.
    anchors = np.where((kept < 1e-6) & ~free.any(axis=1, keepdims=True), ends.mean(axis=1, keepdims=True), anchors)

    inner = (lines.along > cut[lines.owner, 0]) & (lines.along < (lines.lengths - cut[:, 1])[lines.owner])
    counts = np.bincount(lines.owner[inner], minlength=len(nodes))
    slots = np.repeat(np.column_stack([np.cumsum(counts) - counts, np.cumsum(counts)]), 2)
    points = np.insert(lines.points[inner], slots, np.column_stack([ends[:, 0], anchors, ends[:, 1]]).ravel())
    return CentreLines(
        Polylines(counts + 4, points),
        np.insert(depth[inner], slots, np.repeat(_inward(lines, cut, depth).ravel(), 2)),
        components(nodes.max() + 1, *nodes.T)[nodes[:, 0]],
        np.abs(ends - anchors) + np.where(free, 0, doubtful - cut),
    )


def _inward(lines: Polylines, distance: np.ndarray | float, values: np.ndarray | None = None) -> np.ndarray:
    """The point, or else the value, at a distance from each end."""
    along = np.where([True, False], distance, lines.lengths[:, None] - distance)
    return lines.at(np.arange(len(along))[:, None], along, values)


def _wedges(lines: Polylines, radius: np.ndarray, shape: tuple[int, ...], scale: Scale) -> np.ndarray:
    """How far each end follows the wedge that the picture's edge cuts from a slanting crack."""
    wedge = _lead_in(lines, border_distance(lines.points, shape, scale) > _WEDGE_RADII * radius[lines.owner, 0])
    return wedge * (wedge < np.minimum(_LONGEST_WEDGE_RADII * radius, lines.lengths[:, None] / 2))


def _swerves(lines: Polylines, clearance: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """How far each end runs nearer to the mask's edge than the middle of a crack of that radius would."""
    nearer_end = (2 * lines.rank > lines.counts[lines.owner]).astype(np.intp)
    clear = clearance >= _CLEAR_RADII * radius[lines.owner, nearer_end]
    return np.minimum(_lead_in(lines, clear), 2 * radius) + _MARGIN_RADII * radius


def _smoothed(lines: Polylines, depth: np.ndarray, scale: Scale) -> Polylines:
    """Over about the crack's width, and further where long pixels make its stairs steep."""
    steepness: np.ndarray | float = 1.0
    if scale.across_mm != scale.down_mm:
        heading = unit(np.subtract(*(lines.at(lines.owner, lines.along + side * max(scale)) for side in (4, -4))))
        steepness = np.maximum(pixel_along(1j * heading, scale) / pixel_along(heading, scale), 1)
    return lines.smoothed(np.rint(np.maximum(2, _SMOOTHING_RADII * depth) * steepness).astype(np.intp))


def _lead_in(lines: Polylines, good: np.ndarray) -> np.ndarray:
    """The distance from each end, (n, 2), to the nearest good point; the line's length if it has none."""
    lengths = lines.lengths[lines.owner]
    distances = (np.where(good, distance, lengths) for distance in (lines.along, lengths - lines.along))
    return np.column_stack([np.minimum.reduceat(distance, lines.first) for distance in distances])
