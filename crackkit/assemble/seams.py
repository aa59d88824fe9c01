"""Counting each crack once where frames meet.

Two frames never agree exactly on where a crack lies, so a plain cut at the seam would double or lose one that runs
along it. Each frame therefore keeps a margin of its neighbours' ground, the later of two sightings is dropped, and the
loose ends are tied.
"""

from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

from crackkit.assemble.segments import Segments
from crackkit.measure.graph import best_of, mutual_best
from crackkit.measure.polylines import Runs, as_xy, dot, unit

# How far apart two frames may place one crack, beyond its own width.
MARGIN_M = 0.03
# How far apart the two ends of a crack that crosses a seam may lie: the vehicle sways between frames.
TIE_M = 0.1
_PARALLEL = np.cos(np.radians(50))
# Segments lie side by side if their middles are within this share of their summed lengths: just under touching.
_ABREAST = 0.45


class Footprints(NamedTuple):
    """Rectangles as (along, across) from and to: each frame's picture, and the disjoint parts `seen`, by frame."""

    pictures: np.ndarray
    seen: np.ndarray
    seen_by: np.ndarray
    tree: shapely.STRtree


def sew(segments: Segments, ground: Footprints) -> Segments:
    """The segments of all frames, on seen ground only, each stretch of crack once, connected across the seams."""
    depth = _depth_in_own_ground(segments, ground)
    inner = depth > TIE_M + MARGIN_M + segments.length_m + segments.mask_width_mm / 1e3
    near = ~inner & (depth > -MARGIN_M - segments.length_m)
    hem, twice = _without_repeats(_clipped(segments.take(near), depth[near] > -MARGIN_M, ground), ground)
    kept = hem.plus(segments.take(inner))
    return kept.plus(_ties(hem, twice, kept.links()))


def _depth(points: np.ndarray, rectangles: np.ndarray) -> np.ndarray:
    """Distance to the nearest side, negative outside."""
    along = np.minimum(points.real - rectangles[:, 0], rectangles[:, 2] - points.real)
    return np.minimum(along, np.minimum(points.imag - rectangles[:, 1], rectangles[:, 3] - points.imag))


def _depth_in_own_ground(segments: Segments, ground: Footprints) -> np.ndarray:
    first, stop = (np.searchsorted(ground.seen_by, segments.frame + shift) for shift in (0, 1))
    pairs = Runs(stop - first)
    depth = _depth(segments.middles[pairs.owner], ground.seen[first[pairs.owner] + pairs.rank])
    return np.maximum.reduceat(depth, pairs.first)


def _clipped(segments: Segments, in_margin: np.ndarray, ground: Footprints) -> Segments:
    """The parts that lie on their frame's own ground, or on any seen ground for segments `in_margin`."""
    index, rectangle = ground.tree.query(shapely.linestrings(as_xy(segments.ends)))
    allowed = in_margin[index] | (ground.seen_by[rectangle] == segments.frame[index])
    parts, bounds = segments.take(index[allowed]), ground.seen[rectangle[allowed]].reshape(-1, 2, 2)
    # Liang and Barsky: the shares of the segment at which it passes the low and the high side on each axis.
    chords = as_xy(parts.chords)
    passes = (bounds - as_xy(parts.ends[:, :1]) - 1e-12) / np.where(chords, chords, 1e-30)[:, None]
    shares = np.column_stack([passes.min(axis=1).max(axis=1), passes.max(axis=1).min(axis=1)]).clip(0, 1)
    share = shares[:, 1] - shares[:, 0]
    ends = parts.ends[:, :1] * (1 - shares) + parts.ends[:, 1:] * shares
    return parts._replace(ends=ends, length_m=parts.length_m * share).take(share > 1e-6)


def _near_pairs(points: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """In a fixed order, each with the point from the earlier frame first."""
    pairs = KDTree(as_xy(points)).query_pairs(TIE_M, output_type="ndarray")
    pairs = np.where((frame[pairs[:, 0]] < frame[pairs[:, 1]])[:, None], pairs, pairs[:, ::-1])
    return pairs[np.lexsort(pairs.T)]


def _without_repeats(hem: Segments, ground: Footprints) -> tuple[Segments, np.ndarray]:
    """Drop what runs beside a segment of an earlier frame, and say which of the rest were seen twice."""
    middles, heading, half = hem.middles, unit(hem.chords), hem.mask_width_mm / 2e3
    early, late = _near_pairs(middles, hem.frame).T
    offset = (middles[late] - middles[early]) / heading[early]
    beside = (
        (hem.frame[early] != hem.frame[late])
        & (np.abs(offset.imag) < half[early] + half[late] + MARGIN_M)
        & (np.abs(offset.real) < _ABREAST * (hem.length_m[early] + hem.length_m[late]))
        & (np.abs(dot(heading[early], heading[late])) > _PARALLEL)
    )
    early, late, distance = early[beside], late[beside], np.abs(offset[beside])
    kept = np.bincount(late, minlength=len(middles)) == 0

    nearest = best_of(early, distance)
    early, late = early[nearest], late[nearest]
    twice = np.bincount(early, minlength=len(middles)) > 0
    # Where each frame saw one side of a crack, their widths add up.
    picture = ground.pictures[hem.frame]
    lengthwise = np.abs(heading.real) > np.abs(heading.imag)
    room = np.where(
        lengthwise,
        np.minimum(middles.imag - picture[:, 1], picture[:, 3] - middles.imag),
        np.minimum(middles.real - picture[:, 0], picture[:, 2] - middles.real),
    )
    cut_off = room < 1.3 * half + 0.002
    early, late = early[cut_off[early]], late[cut_off[early]]
    for width in (hem.width_mm, hem.mask_width_mm):
        width[early] = width[late] + width[early] * cut_off[late]
    hem.resolved[early] |= hem.resolved[late]
    return hem.take(kept), twice[kept]


def _ties(hem: Segments, twice: np.ndarray, links: np.ndarray) -> Segments:
    """Segments from the loose ends to another frame's. `links` are those of the whole road, with the hem first."""
    node, end = np.unique(links[: len(hem.ends)], return_index=True)
    loose = np.bincount(links.ravel())[node] == 1
    points, segment = hem.ends.ravel()[end], end >> 1
    heading = unit(points - hem.ends.ravel()[end ^ 1]) * loose
    pairs = _near_pairs(points, hem.frame[segment])
    gap = points[pairs[:, 1]] - points[pairs[:, 0]]
    onward = heading[pairs[:, 0]] - heading[pairs[:, 1]]

    # First end to end; then an end that is left over, to the side of a crack.
    across_frames = np.not_equal(*hem.frame[segment[pairs.T]])
    seen_whole_by_other = twice[segment[pairs]].all(axis=1) & (dot(gap, onward) > 0)
    tied = np.flatnonzero(loose[pairs].all(axis=1) & (np.abs(onward) > 1) & (across_frames | seen_whole_by_other))
    tied = tied[mutual_best(pairs[tied], np.abs(gap[tied]))]
    loose[pairs[tied]] = False
    touching = np.abs(gap) < MARGIN_M + hem.length_m[segment[pairs]].max(axis=1) / 2 + (
        hem.mask_width_mm[segment[pairs]].mean(axis=1) / 1e3
    )
    pair, side = np.nonzero(loose[pairs] & (touching & across_frames)[:, None])
    tied = np.union1d(tied, pair[best_of(pairs[pair, side], np.abs(gap[pair]))])

    # A step sideways is the frames' disagreement, and no part of the crack's length.
    length_m = dot(gap[tied], unit(onward[tied])).clip(1e-6)
    return hem.take(segment[pairs[tied, 0]])._replace(ends=points[pairs[tied]], length_m=length_m)
