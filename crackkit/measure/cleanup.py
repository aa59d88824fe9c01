"""Tidying a detector's mask, by sizes on the road. It works on outlines and erodes nothing, so hairlines are safe."""

from collections.abc import Sequence

import cv2
import numpy as np
from scipy.spatial import KDTree

from crackkit.labels import ROAD
from crackkit.measure.graph import best_of, mutual_best
from crackkit.measure.polylines import Runs, dot, unit
from crackkit.scale import Scale

NOMINAL_SCALE = Scale(2.0, 2.0)
# AASHTO R 86: a crack is at least 25 mm long.
SPECK_MM = 25.0
# Well under the smallest cells of a net, which are about 50 mm across.
PINHOLE_MM2, SLIVER_MM = 15.0**2, 20.0
GAP_MM, GAP_DEGREES = 50.0, 35.0
_TIP_MM = 24.0
# An outline turns back at a tip, which juts out by this share of its breadth. A half circle juts out by 0.5.
_JUTTING = 0.8


def clean_mask(mask: np.ndarray, scale: Scale | None) -> np.ndarray:
    """A copy with gaps closed along the cracks, specks dropped and pinholes filled. Labels are kept."""
    scale = scale or NOMINAL_SCALE
    cleaned = mask.copy()
    outlines, family = cv2.findContours(cleaned, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    if not outlines:
        return cleaned
    if _close_gaps(cleaned, outlines, scale):
        outlines, family = cv2.findContours(cleaned, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    parents = family.reshape(-1, 4)[:, 3]
    for outline, parent, fill in zip(outlines, parents, _too_small_for_cells(outlines, parents, scale), strict=True):
        if parent >= 0:
            if fill:
                column, row = outline.reshape(-1, 2)[0]
                cv2.fillPoly(cleaned, [outline], int(cleaned[row, column]))
        elif np.hypot(*np.multiply(cv2.boundingRect(outline)[2:], scale)) < SPECK_MM:
            cv2.fillPoly(cleaned, [outline], ROAD)
    return cleaned


def _too_small_for_cells(outlines: Sequence[np.ndarray], parents: np.ndarray, scale: Scale) -> np.ndarray:
    """Of the holes: pinholes, and slivers narrower than the crack round them, which would double its length."""
    areas, lengths = np.array([(cv2.contourArea(outline), len(outline)) for outline in outlines]).T
    pixel_mm2 = scale.across_mm * scale.down_mm
    # The outline runs through the pixels around the hole; Pick's theorem counts those inside it.
    pinhole = (areas - lengths / 2 + 1) * pixel_mm2 <= PINHOLE_MM2
    part = np.where(parents < 0, np.arange(len(parents)), parents)
    solid = np.bincount(part, np.where(parents < 0, areas, -areas))
    crack_px = 2 * solid[part] / np.bincount(part, lengths)[part] + 1
    return pinhole | (2 * areas / lengths < np.minimum(crack_px, SLIVER_MM / np.sqrt(pixel_mm2)))


def _close_gaps(mask: np.ndarray, outlines: Sequence[np.ndarray], scale: Scale) -> bool:
    """Draw a line between each two tips that are near and point at each other. Says whether there were any."""
    pixels = np.concatenate(outlines).reshape(-1, 2)
    points = pixels[:, 0] + 1j * pixels[:, 1]
    span = max(4, round(_TIP_MM / min(scale)))
    runs = Runs(np.array([len(outline) for outline in outlines]))
    tips, heading, breadth = _tips(points, runs, span)
    pairs = KDTree(pixels[tips] * scale).query_pairs(GAP_MM, output_type="ndarray")
    pairs = pairs[np.lexsort(pairs.T)]
    gap = points[tips[pairs[:, 1]]] - points[tips[pairs[:, 0]]]
    # Over a few pixels, the gap's own direction means little.
    first, second = heading[pairs[:, 0]], -heading[pairs[:, 1]]
    direction = unit(gap + first + second)
    facing = np.minimum(dot(first, direction), dot(second, direction)) > np.cos(np.radians(GAP_DEGREES))
    # Specks that happen to line up are no crack: each part, half its outline, must be longer than the gap.
    facing &= runs.counts[runs.owner[tips[pairs]]].min(axis=1) > 2 * np.abs(gap)
    pairs = pairs[facing][mutual_best(pairs[facing], np.abs(gap[facing]))]
    for pair in pairs:
        start, stop = pixels[tips[pair]].tolist()
        cv2.line(mask, start, stop, int(mask[start[1], start[0]]), 1 if breadth[pair].min() < 2 else 2)
    return len(pairs) > 0


def _tips(points: np.ndarray, outlines: Runs, span: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where the outlines turn back within `span` points: the positions, their headings and the breadth behind them."""
    size, first = outlines.counts[outlines.owner], outlines.first[outlines.owner]
    reach = np.minimum(span, size // 4)
    behind, ahead = (points[first + (outlines.rank + shift) % size] for shift in (-reach, reach))
    forward, breadth = points - (behind + ahead) / 2, np.abs(ahead - behind)
    # Outlines keep the mask on one side, so the sense of the turn tells a tip from the crotch of a fork.
    sharp = np.flatnonzero((np.abs(forward) > _JUTTING * breadth) & (dot(1j * (ahead - behind), forward) >= 0))
    bend = np.cumsum((np.diff(sharp, prepend=-2) > 1) | (outlines.rank[sharp] == 0))
    tips = sharp[best_of(bend, -np.abs(forward[sharp]))]
    return tips, unit(forward[tips]), breadth[tips]
