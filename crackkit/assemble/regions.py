"""The area distresses of a road, from the areas that the model saw and the cells that its cracks close.

Each piece of ground goes to one: to a pothole or a patch first; then to closed cells, whose size says alligator or
block; then to alligator cracking that the model saw; and last to its block cracking, where the cracks bear that out.
"""

from itertools import pairwise

import numpy as np
import pandas as pd
import shapely

from crackkit.assemble.areas import SMALLEST_M2
from crackkit.assemble.patterns import ALLIGATOR_CELL_M, Pattern, find_patterns
from crackkit.assemble.seams import Footprints
from crackkit.assemble.segments import Branches, Segments, branches_of
from crackkit.measure.graph import components
from crackkit.measure.outlines import polygons_of
from crackkit.measure.polylines import as_xy

# The model's areas spill over a net of closed cells. What is left round it counts only where it is twice this wide.
_SPILL_M = 0.15
# A region counts as a net if this share of it is one. A detector leaves many cells of a real net open.
_NET_SHARE = 1 / 3
# Where the model sees alligator cracking, it takes this many large cells to say block.
_GRID_CELLS = 7
# Blocks are borne out in a window of road if cracks would cross it this many times, both along and across.
_BLOCK_WINDOW_M, _BLOCK_CROSSINGS = 8.0, 1.5


def find_regions(branches: Branches, areas: pd.DataFrame, ground: Footprints) -> tuple[list[Pattern], np.ndarray]:
    """Regions that do not overlap, in order along the road, and each segment's region, or -1.

    `areas` has the kind and geometry of those that the model saw.
    """
    segments, middles = branches.segments, branches.segments.middles
    seen = {kind: areas["geometry"].to_numpy(object)[areas["kind"] == kind] for kind in SMALLEST_M2}
    seen["patch"] = _outside(seen["patch"], seen["pothole"])
    regions = [Pattern(kind, np.nan, shape) for kind in ("pothole", "patch") for shape in seen[kind] if shape.area]
    region_of = holders(_shapes(regions), middles)

    if len(free := np.flatnonzero(region_of < 0)):
        if len(free) < len(middles):
            branches, order = branches_of(segments.take(free))
            free = free[order]
        nets = list(find_patterns(branches))
        shapes = _outside(np.array([_seen_part(net.area, ground) for net, _ in nets], object), _shapes(regions))
        in_alligator = shapely.area(_outside(shapes, seen["alligator"])) < shapely.area(shapes) / 2
        for (net, members), shape, contested in zip(nets, shapes, in_alligator, strict=True):
            gap = contested and _is_gap(net, segments.length_m[free[members]].sum())
            if len(members) and shape.area > 0 and not gap:
                region_of[free[members]] = len(regions)
                regions.append(net._replace(area=shape))

    for kind in ("alligator", "block"):
        free, shapes = np.flatnonzero(region_of < 0), _left_of(seen[kind], _shapes(regions))
        if kind == "block" and len(shapes):
            shapes = _borne_out(shapes, segments.take(free))
        shapes = shapes[shapely.area(shapes) >= SMALLEST_M2[kind]]
        holder = holders(shapes, middles[free])
        region_of[free[holder >= 0]] = len(regions) + holder[holder >= 0]
        regions += [Pattern(kind, np.nan, shape) for shape in shapes]

    regions, merged = _merged(regions)
    return regions, np.append(merged, -1)[region_of]


def holders(shapes: np.ndarray, points: np.ndarray) -> np.ndarray:
    """For each complex point, a shape that holds it, or -1."""
    holder = np.full(len(points), -1)
    if len(shapes):
        order = np.argsort(points.real, kind="stable")
        x, y = points.real[order], points.imag[order]
        for number, (low, high) in enumerate(np.searchsorted(x, shapely.bounds(shapes)[:, [0, 2]])):
            holder[order[low:high][shapely.intersects_xy(shapes[number], x[low:high], y[low:high])]] = number
    return holder


def _is_gap(net: Pattern, crack_m: float) -> bool:
    """Missed cracks leave large cells in alligator cracking. Unlike blocks they are few, or full of loose cracks."""
    few, fine = net.area.area < _GRID_CELLS * net.cell_m**2, 2 * net.area.area < ALLIGATOR_CELL_M * crack_m
    return net.kind == "block" and (few or fine)


def _merged(regions: list[Pattern]) -> tuple[list[Pattern], np.ndarray]:
    """A net and the area of its kind that the model saw round it are one. Also gives each old region's new place."""
    shapes, kinds = _shapes(regions), np.array([region.kind for region in regions])
    is_net = np.isfinite([region.cell_m for region in regions])
    one, other = shapely.STRtree(shapes).query(shapes, "dwithin", 1e-3)
    alike = (kinds[one] == kinds[other]) & is_net[one] & ~is_net[other]
    along = np.argsort(shapely.bounds(shapes)[:, 0], kind="stable")
    place = np.empty(len(regions), np.intp)
    place[along] = pd.factorize(components(len(regions), one[alike], other[alike])[along])[0]
    merged = []
    for _, own in sorted(pd.Series(place).groupby(place).indices.items()):
        first, shape = regions[own[0]], shapely.union_all(shapes[own], grid_size=1e-5)
        closed = shapely.area(shapes[own][is_net[own]]).sum() >= _NET_SHARE * shape.area
        merged.append(Pattern(first.kind, first.cell_m if closed else np.nan, shape))
    return merged, place


def _shapes(regions: list[Pattern]) -> np.ndarray:
    return np.array([region.area for region in regions], object)


def _seen_part(area: shapely.Geometry, ground: Footprints) -> shapely.Geometry:
    # The grid welds rectangles whose shared sides differ by a rounding error.
    seen = shapely.union_all(ground.tree.geometries[ground.tree.query(area)], grid_size=1e-5)
    return area.intersection(seen).buffer(0)


def _outside(shapes: np.ndarray, taken: np.ndarray) -> np.ndarray:
    shapes = shapes.copy()
    shape, other = shapely.STRtree(taken).query(shapes, "intersects")
    for number, own in pd.Series(shape).groupby(shape).indices.items():
        shapes[number] = shapes[number].difference(shapely.union_all(taken[other[own]]))
    return shapes


def _left_of(shapes: np.ndarray, taken: np.ndarray) -> np.ndarray:
    """What other regions leave of these, without the thin rinds."""
    left = _outside(shapes, taken)
    cut = shapely.area(left) < shapely.area(shapes) - 1e-3
    wide = shapely.buffer(shapely.buffer(left[cut], -_SPILL_M, quad_segs=1), 1.5 * _SPILL_M, quad_segs=1)
    return np.append(left[~cut], polygons_of(shapely.intersection(left[cut], wide))[0])


def _borne_out(shapes: np.ndarray, segments: Segments) -> np.ndarray:
    """The model learnt block cracking from loose boxes. Keep the ground between cracks that run both ways."""
    kept = []
    for number, own in pd.Series(holder := holders(shapes, segments.middles)).groupby(holder).indices.items():
        if number >= 0:
            inside, (start, _, end, _) = segments.take(own), shapes[number].bounds
            edges = np.linspace(start, end, int(np.ceil((end - start) / _BLOCK_WINDOW_M)) + 1)
            along = inside.middles.real
            hulls = [_block_hull(inside.take((low <= along) & (along <= high))) for low, high in pairwise(edges)]
            kept.append(shapely.union_all(hulls).intersection(shapes[number]))
    return polygons_of(np.array(kept, object))[0]


def _block_hull(segments: Segments) -> shapely.Geometry:
    if not len(segments.ends):
        return shapely.Polygon()
    points, steps = as_xy(segments.ends.ravel()), np.abs(as_xy(segments.chords))
    each_way_m = np.bincount(steps.argmax(axis=1), steps.max(axis=1), 2)
    crossed = (each_way_m >= _BLOCK_CROSSINGS * np.ptp(points, axis=0)).all()
    return shapely.linestrings(points).convex_hull if crossed else shapely.Polygon()
