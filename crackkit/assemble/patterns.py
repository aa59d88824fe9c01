"""Alligator and block cracking: cells that cracks enclose, and the area that they affect.

Cells are found on a coarse grid, with the cracks drawn thick, because a detector rarely closes every one of them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import shapely

from crackkit.assemble.segments import Branches
from crackkit.intervals import stretches
from crackkit.measure.graph import best_of, mean_by

# ASTM D6433: alligator pieces are under 0.5 m, and blocks up to 3 m, on a side.
ALLIGATOR_CELL_M, BLOCK_CELL_M = 0.5, 3.0
# A net has this many closed cells, or else this many with the half-open ones around them, and some size.
CLOSED_CELLS, ALL_CELLS, MIN_AREA_M2 = 3, 5, 0.1
GRID_M = 0.02
# Cracks are drawn this far to each side, so a gap of twice as much still closes a cell.
_WALL = 2
# Cells too small to show between those walls leave a solid patch: at least this radius, and this area for each cell.
_SOLID, _SOLID_CELL = 6, 25
# Cells that lie this near are one net, and vote on its kind.
_NEAR, _VOTE = 7, 45
# A crack shorter than this many cells is the open edge of a net. A longer one runs out of it.
_FRINGE_CELLS = 1.5
# Bays in a net's outline belong to it, up to this radius in cells.
_BAY_CELLS = 4
# A cell counts as closed up to this many times the largest block, as blocks are not square.
_LONGEST_CELL = 1.2


class Pattern(NamedTuple):
    """An area distress. `cell_m` is NaN unless much of it is a net of closed cells."""

    kind: str
    cell_m: float
    area: shapely.Geometry


class _Net(NamedTuple):
    """Closed cells that lie together. `core` covers them up to their cracks, in the grid's rows from `top`."""

    kind: str
    cells: float
    top: int
    core: np.ndarray


def find_patterns(branches: Branches) -> Iterator[tuple[Pattern, np.ndarray]]:
    """Nets that do not overlap, each with the positions of its segments."""
    segments, runs = branches.segments, branches.runs
    branch_m = branches.lengths_m[runs.owner]
    middles = segments.middles
    order = np.argsort(middles.real, kind="stable")
    along = middles.real[order]

    # Cells have corners, so only the road around several ends of branches is drawn.
    corners = np.append(segments.ends[runs.first, 0], segments.ends[runs.last, 1]).real
    corners.sort()
    stretch = stretches(corners, corners + BLOCK_CELL_M)
    counts = np.bincount(stretch)
    for stop, count in zip(np.cumsum(counts), counts, strict=True):
        if count >= 2 * (CLOSED_CELLS + 1):
            low, high = np.searchsorted(along, corners[[stop - count, stop - 1]] + BLOCK_CELL_M * np.array([-0.5, 0.5]))
            chosen = order[low:high]
            for pattern, members in _patterns_in(segments.ends[chosen], branch_m[chosen]):
                yield pattern, chosen[members]


def _patterns_in(ends: np.ndarray, branch_m: np.ndarray) -> Iterator[tuple[Pattern, np.ndarray]]:
    # Rows run along the road. Each segment is drawn as points, the middle one standing for it.
    middle = int(np.abs(ends[:, 1] - ends[:, 0]).max() / GRID_M / 2) + 1
    points = np.linspace(ends[:, 0], ends[:, 1], 2 * middle + 1) / GRID_M
    grid = np.rint([points.real, points.imag]).astype(np.int32)
    origin = grid.min(axis=(1, 2)) - _NEAR
    grid -= origin[:, None, None]
    lines = np.zeros(grid.max(axis=(1, 2)) + _NEAR + 1, np.uint8)
    lines[*grid] = 1
    taken, claimed = np.zeros(lines.shape, bool), np.zeros(len(ends), bool)

    # Ground goes to sure nets before doubtful ones, and to alligator before block.
    for kind, cells, top, core in sorted(_nets(_grown(lines, _WALL)), key=lambda net: net.cells < CLOSED_CELLS):
        rows = slice(top, top + len(core))
        near = np.arange(*np.searchsorted(grid[0, middle], [rows.start, rows.stop]))
        local = np.stack([(grid[0][:, near] - top).clip(0, len(core) - 1), grid[1][:, near]])
        cell_m = GRID_M * float(np.sqrt(core.sum() / cells))
        area = _with_fringe(core, local[:, :, branch_m[near] < _FRINGE_CELLS * cell_m], cell_m) & ~taken[rows]
        area_m2 = np.count_nonzero(area) * GRID_M**2
        if area_m2 >= MIN_AREA_M2 and (cells >= CLOSED_CELLS or area_m2 >= ALL_CELLS * cell_m**2):
            members = near[(_grown(area, _WALL)[*local[:, middle]] > 0) & ~claimed[near]]
            taken[rows] |= area > 0
            claimed[members] = True
            yield Pattern(kind, cell_m, _polygon(area, origin + np.array([top, 0]))), members


def _nets(walls: np.ndarray) -> Iterator[_Net]:
    for band in _bands_with_cells(walls):
        for kind, inside, weights in _cells(np.pad(walls[band][1:-1], [(1, 1), (0, 0)])):
            _, nets, boxes, _ = cv2.connectedComponentsWithStats(_grown(inside, _NEAR))
            counts = np.rint(np.bincount(nets[inside > 0], weights[inside > 0]))
            for net in np.flatnonzero(counts):
                _, top, _, height, pixels = boxes[net]
                cells = inside[top : top + height] & (nets[top : top + height] == net)
                top, fringe = top + band.start, int(_FRINGE_CELLS * np.sqrt(pixels / counts[net]))
                cells = np.pad(cells, [(min(fringe, top), min(fringe, len(walls) - top - height)), (0, 0)])
                yield _Net(kind, counts[net], max(top - fringe, 0), _closed(_grown(cells, _WALL + 1), _WALL + 1))


def _bands_with_cells(walls: np.ndarray) -> Iterator[slice]:
    """Rows worth a closer look. Tracing outlines is many times cheaper than labelling, and most roads have no cell."""
    hollowed = walls - cv2.erode(walls, np.ones((_SOLID + 3, _SOLID + 3), np.uint8))
    outlines, family = cv2.findContours(hollowed, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    holes = np.array([cv2.boundingRect(outlines[index]) for index in np.flatnonzero(family.reshape(-1, 4)[:, 3] >= 0)])
    if len(holes):
        low, high = holes[:, 1] - _VOTE // 2, holes[:, 1] + holes[:, 3] + _VOTE // 2
        band = stretches(low, high)
        yield from map(slice, low[best_of(band, low)].clip(0), high[best_of(band, -high)])


def _cells(walls: np.ndarray) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """For each kind that occurs: its cells' pixels, and the share of a cell that each pixel is."""
    _, cell, boxes, _ = cv2.connectedComponentsWithStats(1 - walls, connectivity=4)
    wall_m = (2 * _WALL + 1) * GRID_M
    closed = boxes[:, 2:4].max(axis=1) * GRID_M < _LONGEST_CELL * BLOCK_CELL_M
    closed[[0, cell[0, 0]]] = False
    solid = _grown(cv2.erode(walls, _disc(_SOLID)), _SOLID - _WALL - 1) > 0
    if not closed.any() and not solid.any():
        return
    small = np.sqrt(boxes[:, 4]) * GRID_M + wall_m < ALLIGATOR_CELL_M
    # Neighbours vote by area, so that one missed crack makes no block, and one small piece no alligator.
    votes = cv2.blur((closed * np.where(small, 1, -1)).astype(np.float32)[cell] + solid, (_VOTE, _VOTE))
    inside = closed[cell]
    alligator = mean_by(cell[inside], votes[inside], size=len(boxes)) > 0
    weights = np.where(solid, 1 / _SOLID_CELL, (1 / boxes[:, 4].clip(1)).astype(np.float32)[cell])
    yield "alligator", (alligator[cell] | solid).astype(np.uint8), weights
    yield "block", (closed & ~alligator)[cell].astype(np.uint8), weights


def _with_fringe(core: np.ndarray, short_cracks: np.ndarray, cell_m: float) -> np.ndarray:
    """Closed cells, and the half-open ones around them between the short cracks that hang from them."""
    drawn = core.copy()
    drawn[*short_cracks] = 1
    drawn &= _distance_to(core) <= _FRINGE_CELLS * cell_m / GRID_M
    piece = cv2.connectedComponents(_grown(drawn, _WALL))[1]
    drawn &= np.isin(piece, np.flatnonzero(np.bincount(piece[core > 0])))
    bay_m = min(_BAY_CELLS * cell_m, BLOCK_CELL_M)
    return cv2.morphologyEx(_closed(drawn, bay_m / GRID_M), cv2.MORPH_OPEN, _disc(1))


def _polygon(area: np.ndarray, origin: np.ndarray) -> shapely.Geometry:
    outlines = cv2.findContours(area, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    rings = [(cv2.approxPolyDP(outline, 0.8, True).reshape(-1, 2)[:, ::-1] + origin) * GRID_M for outline in outlines]
    shape = shapely.Polygon()
    for ring in rings:
        if len(ring) > 2:
            shape = shape.symmetric_difference(shapely.Polygon(ring).buffer(0))
    return shape


def _disc(radius: int) -> np.ndarray:
    return (np.hypot(*np.ogrid[-radius : radius + 1, -radius : radius + 1]) < radius + 0.5).astype(np.uint8)


def _grown(shape: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(shape, _disc(radius))


def _distance_to(shape: np.ndarray) -> np.ndarray:
    return cv2.distanceTransform(1 - shape, cv2.DIST_L2, 5)


def _closed(shape: np.ndarray, radius: float) -> np.ndarray:
    """With the bays filled that a disc of this radius cannot enter."""
    pad = int(radius) + 2
    outside = (_distance_to(np.pad(shape, pad)) > radius).astype(np.uint8)
    return shape | (_distance_to(outside) > radius)[pad:-pad, pad:-pad]
