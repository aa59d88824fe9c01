"""One mask, and its picture if there is one, to measured centre lines and their totals."""

from typing import NamedTuple

import cv2
import numpy as np

from crackkit.labels import SEALED, Class
from crackkit.measure.centre_lines import CentreLines, centre_lines
from crackkit.measure.graph import best_of, mean_by
from crackkit.measure.lines import NO_LINES, TOTALS_SCHEMA, Lines
from crackkit.measure.polylines import Runs, as_xy
from crackkit.measure.profiles import averaged, cuts_across, mask_extents
from crackkit.measure.width import RESOLVED_PX, opening_mm
from crackkit.scale import Scale

SEGMENT_MM, SEGMENT_PX = 25.0, (8, 24)


class FrameMeasure(NamedTuple):
    """`totals` is a row of `TOTALS_SCHEMA`."""

    totals: dict[str, float | None]
    lines: Lines


def measure_frame(mask: np.ndarray, scale: Scale, grey: np.ndarray | None = None) -> FrameMeasure:
    """Measure a uint8 mask as given. Widths come from the uint8 picture `grey`; without it, the mask is the crack.

    >>> mask = np.zeros((40, 300), np.uint8)
    >>> mask[18:23, 50:250] = 255
    >>> totals = measure_frame(mask, Scale(2, 2)).totals
    >>> round(totals["crack_length_m"], 3), round(totals["mean_width_mm"], 1)
    (0.4, 10.0)
    """
    cracked = cv2.countNonZero(mask)
    if not cracked:
        return FrameMeasure({name: None if "width" in name else 0 for name in TOTALS_SCHEMA.names}, NO_LINES)
    solid = cv2.threshold(mask, 0, 255, cv2.THRESH_BINARY)[1]
    centre = centre_lines(solid, scale)
    lines = _measure_lines(centre, mask, solid, scale, grey)
    length_m, area_m2 = float(lines.length_m.sum()), float(lines.length_m @ lines.width_mm) / 1e3
    mask_area_m2 = cracked * scale.across_mm * scale.down_mm / 1e6
    totals: dict[str, float | None] = {
        "crack_count": int(centre.crack.max()) + 1,
        "crack_length_m": length_m,
        "crack_area_m2": area_m2,
        "mean_width_mm": 1e3 * area_m2 / length_m,
        "max_width_mm": float(lines.width_mm.max()),
        "bounding_area_m2": _bounding_area_m2(solid, scale),
        "mask_area_m2": mask_area_m2,
        "mask_width_mm": 1e3 * mask_area_m2 / length_m,
        "sealed_length_m": float(lines.length_m[lines.sealed].sum()),
    }
    return FrameMeasure(totals, lines)


def _measure_lines(
    centre: CentreLines, mask: np.ndarray, solid: np.ndarray, scale: Scale, grey: np.ndarray | None
) -> Lines:
    lines = centre.lines
    segment_mm = np.clip(SEGMENT_MM, *np.multiply(SEGMENT_PX, min(scale)))
    segments = Runs(np.ceil(lines.lengths / segment_mm).astype(np.intp).clip(1))
    line, crack = segments.owner, centre.crack[segments.owner]
    length = (lines.lengths / segments.counts)[line]
    start = segments.rank * length

    clearance = np.minimum(start - centre.blind[line, 0], lines.lengths[line] - start - length - centre.blind[line, 1])
    read = clearance >= 0
    read[best_of(crack, -clearance)] = True
    cuts = cuts_across(lines, centre.depth, line[read], start[read], length[read], scale)
    cover = averaged(cuts.values(solid, scale)) / 255
    extents = mask_extents(cover)
    mask_width = np.maximum(extents.sum(axis=0) * cuts.step, cuts.pixel / 2)
    columns, rows = (as_xy(cuts.centres) / scale).astype(np.intp).clip(0, np.array(mask.shape[::-1]) - 1).T
    labels = mask[rows, columns]
    sealed = 2 * (labels == SEALED).sum(axis=1) > (labels > 0).sum(axis=1)
    width, finest = mask_width, RESOLVED_PX * cuts.pixel
    if grey is not None:
        # Sealant may be as light as the road, and hides the opening: its width is the band's.
        width, finest = np.where(sealed, (width, finest), opening_mm(grey, scale, cuts, cover, extents))

    def everywhere(values: np.ndarray) -> np.ndarray:
        """Unread segments take the nearest reading on their line, or else their crack's mean."""
        index, own = np.flatnonzero(read), line[read]
        first, last = np.searchsorted(own, line), np.searchsorted(own, line, side="right") - 1
        nearest = np.searchsorted(index, np.arange(len(line))).clip(first, last)
        return np.where(first <= last, values[nearest], mean_by(crack[read], values, length[read])[crack])

    corners = Runs(segments.counts + 1)
    points = lines.at(corners.owner, corners.rank * (lines.lengths / segments.counts)[corners.owner])
    points[corners.first], points[corners.last] = lines.points[lines.first], lines.points[lines.last]
    return Lines(
        segments.counts,
        points.real / 1e3,
        points.imag / 1e3,
        np.maximum(length / 1e3, 1e-6),
        everywhere(width),
        everywhere(mask_width),
        np.where(everywhere(sealed) > 0.5, Class.SEALED_CRACK, Class.OPEN_CRACK),
        everywhere(width / finest) >= 1,
    )


def _bounding_area_m2(solid: np.ndarray, scale: Scale) -> float:
    outlines, family = cv2.findContours(solid, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    pixel_corners = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
    area = 0.0
    for index in np.flatnonzero(family.reshape(-1, 4)[:, 3] < 0).tolist():
        hull = cv2.convexHull(outlines[index]).reshape(-1, 1, 2)
        sides = cv2.minAreaRect(((hull + pixel_corners) * scale).reshape(-1, 2).astype(np.float32))[1]
        area += sides[0] * sides[1]
    return area / 1e6
