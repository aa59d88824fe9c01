"""What its cracks make of one concrete slab, by the counting rules of ASTM D6433.

The cracks are drawn on a grid over the slab, squared up, and the pieces between them are counted.
"""

from typing import NamedTuple

import cv2
import numpy as np

from crackkit.assemble.segments import Branches
from crackkit.condition.grading import class_of
from crackkit.measure.polylines import as_xy, unit

_GRID_M = 0.025
# A detector loses a crack at its faint end and under paint, and two frames place it a little apart. So a tip is
# drawn on by this much, and tied to another tip this near, unless it is of a twig.
_DRAWN_ON_M, _TWIG_M = 0.45, 0.3
# Anything smaller is a spall, or a sliver between two sightings of one crack.
_SMALLEST_PIECE_M2, _THINNEST_PIECE_M = 0.04, 0.15
# A corner break meets both joints within half of the slab's sides, and fills less of its box than a quarter slab does.
_HALF, _CORNER_FILL = 0.52, 0.8
# Shrinkage cracks are hairlines under 2 m long. Under the shorter length, a line is more often the detector's slip.
_SHRINKAGE_M = (0.5, 2.0)
# A severity counts if this much crack has it.
_TELLING_M = 1.0
# A divided slab's severity: a row for the class of most of its cracks, and a column for 4 to 5, 6 to 8 or more pieces.
_DIVIDED = np.array([[0, 0, 1], [0, 1, 2], [1, 2, 2]])
NONE = -1


class SlabCracking(NamedTuple):
    """Severities are 0, 1, 2 or NONE. `cracked_across` is the test of HPMS: over at least half of the slab's width."""

    pieces: int = 1
    linear_cracking: int = NONE
    corner_break: int = NONE
    divided_slab: int = NONE
    shrinkage_cracks: int = NONE
    cracked_across: bool = False


def rate_cracking(
    cracks: Branches, size_m: complex, linear_limits_mm: tuple[float, float], corner_limits_mm: tuple[float, float]
) -> SlabCracking:
    """`cracks` are in metres from a corner of a slab whose length and width are `size_m`."""
    segments, runs, _ = cracks
    piece, count = _pieces(cracks, size_m)
    corner_of, corner_pieces = _corners(piece, count)
    width_mm = np.where(segments.sealed, 0, segments.width_mm)
    # A branch is graded whole, so that a crack near a limit is not counted as two.
    order = np.lexsort((width_mm, runs.owner))
    width_mm = width_mm[order][runs.first + runs.counts // 2]
    lengths, severity = cracks.lengths_m, class_of(width_mm, linear_limits_mm)
    chords = abs(as_xy(segments.ends[runs.last, 1] - segments.ends[runs.first, 0])) / as_xy(np.array(size_m))
    crosswise = chords[:, 1] * size_m.imag > chords[:, 0] * size_m.real
    corner = _beside(cracks, corner_of[piece])
    linear = corner == 0
    across = bool(chords[linear & crosswise, 1].sum() >= 0.5)

    main_pieces = count - corner_pieces.sum()
    if main_pieces + np.count_nonzero(corner_pieces) >= 4:
        divided = _DIVIDED[np.bincount(severity, lengths).argmax(), np.searchsorted([6, 9], count, "right")]
        return SlabCracking(count, divided_slab=int(divided), cracked_across=across)

    corner_break = NONE
    for number in np.flatnonzero(corner_pieces):
        by_class = np.bincount(class_of(width_mm, corner_limits_mm), lengths * (corner == number))
        # A corner that is itself cracked in two is at least medium, and in more pieces high.
        corner_break = max(corner_break, int(by_class.argmax()), min(int(corner_pieces[number]) - 1, 2))
    rating = SlabCracking(count, corner_break=corner_break, cracked_across=across)

    by_class = np.bincount(severity[linear], lengths[linear], 3)
    if main_pieces < 2 and by_class.sum() < _SHRINKAGE_M[1] and by_class[1:].sum() < _TELLING_M and not across:
        return rating._replace(shrinkage_cracks=0 if (lengths[linear] >= _SHRINKAGE_M[0]).any() else NONE)
    worst = max(by_class.argmax(), *np.flatnonzero(by_class >= _TELLING_M), 0)
    # Two medium cracks count as high. Each is known by how much of the slab it crosses, since a crack may be in parts.
    medium = linear & (severity == 1)
    crossings = chords[medium & ~crosswise, 0].sum(), chords[medium & crosswise, 1].sum()
    return rating._replace(linear_cracking=2 if np.floor(np.add(crossings, 0.65)).sum() >= 2 else int(worst))


def _cells(points: np.ndarray) -> np.ndarray:
    """As OpenCV takes them: a column for each step along, and a row for each across."""
    return np.floor(as_xy(points) / _GRID_M).astype(np.int32)


def _pieces(cracks: Branches, size_m: complex) -> tuple[np.ndarray, int]:
    """The number of the piece at each cell, from 1, or 0; and how many there are."""
    segments, runs, nodes = cracks
    is_tip = (np.bincount(nodes.ravel())[nodes] == 1) & (cracks.lengths_m >= _TWIG_M)[:, None]
    back = np.minimum(runs.counts - 1, 6)
    tips = np.column_stack([segments.ends[runs.first, 0], segments.ends[runs.last, 1]])[is_tip]
    behind = np.column_stack([segments.ends[runs.first + back, 1], segments.ends[runs.last - back, 0]])[is_tip]
    heading, gap = unit(tips - behind), tips - tips[:, None]
    one, other = np.nonzero((abs(gap) < _DRAWN_ON_M) & ((heading[:, None] * heading.conj()).real < -0.5))
    alone = ~np.isin(np.arange(len(tips)), one)
    drawn_on = np.column_stack([tips, tips + heading * _DRAWN_ON_M])[alone]
    walls = np.vstack([segments.ends, np.column_stack([tips[one], tips[other]]), drawn_on])

    sound = np.ones(_cells(np.array(size_m))[::-1].clip(1), np.uint8)
    cv2.polylines(sound, list(_cells(walls)), False, (0,), 2)
    _, piece, boxes, _ = cv2.connectedComponentsWithStats(sound, connectivity=4)
    area_m2, longest_m = boxes[:, 4] * _GRID_M**2, boxes[:, 2:4].max(axis=1).clip(1) * _GRID_M
    whole = (area_m2 >= 0.7 * _SMALLEST_PIECE_M2) & (area_m2 / longest_m >= _THINNEST_PIECE_M / 1.5)
    whole[0] = False
    return (np.cumsum(whole) * whole)[piece], max(int(whole.sum()), 1)


def _corners(piece: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """For each piece, the corner break that it is part of, from 1, or 0; and the number of pieces in each break."""
    corner_of, (rows, columns) = np.zeros(count + 1, int), piece.shape
    if count > 1:
        sizes = np.bincount(piece.ravel(), minlength=count + 1)
        for number, turned in enumerate((piece, piece[::-1], piece[:, ::-1], piece[::-1, ::-1]), 1):
            quarter = turned[: int(_HALF * rows), : int(_HALF * columns)]
            inside = np.bincount(quarter.ravel(), minlength=count + 1) == sizes
            inside[0] = False
            if inside[turned[0, 0]]:
                _, _, width, height = cv2.boundingRect(inside[quarter].view(np.uint8))
                if sizes[inside].sum() < max(_CORNER_FILL * width * height, 0.1 * piece.size):
                    corner_of[inside] = number
    return corner_of, np.append(0, np.bincount(corner_of, minlength=5)[1:])


def _beside(cracks: Branches, corner_at: np.ndarray) -> np.ndarray:
    """For each branch, the corner break that most of it borders or lies in, or 0."""
    segments, runs, _ = cracks
    near = cv2.dilate(corner_at.astype(np.uint8), np.ones((9, 9), np.uint8))
    columns, rows = _cells(segments.middles).clip(0, np.array(near.shape[::-1]) - 1).T
    corner = near[rows, columns]
    return np.maximum.reduceat(corner, runs.first) * (runs.mean((corner > 0).astype(float)) > 0.5)
