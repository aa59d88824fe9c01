"""The areas that a model saw in one frame, as polygons."""

from typing import NamedTuple

import cv2
import numpy as np
import pyarrow as pa
import shapely

from crackkit.labels import Class
from crackkit.scale import Scale

OUTLINES_TYPE = pa.large_list(pa.struct([("area", pa.uint8()), ("outline", pa.large_binary())]))
# The cells at the picture's rim are repeated this far out, so that smoothing takes nothing off an area that reaches it.
_MARGIN = 2
_SMOOTHING_CELLS = 0.6


class Outline(NamedTuple):
    area: int  # its Class
    outline: bytes  # WKB, in metres right of and down from the picture's top left corner


def outlines_of(areas: np.ndarray, cell_px: int, shape: tuple[int, ...], scale: Scale) -> list[Outline]:
    """A row of `OUTLINES_TYPE`. `areas` has the `Class` of each square of `cell_px` in a picture of this shape.

    >>> areas = np.zeros((6, 6), np.uint8)
    >>> areas[2:, 1:4] = Class.PATCH
    >>> [shapely.from_wkb(found.outline).bounds for found in outlines_of(areas, 10, (55, 60), Scale(100, 100))]
    [(1.0, 2.0, 4.0, 5.5)]
    """
    pixel_m = np.divide(scale, 1000)
    picture, padded = shapely.box(0, 0, *shape[::-1] * pixel_m), np.pad(areas, _MARGIN, "edge")
    rows: list[Outline] = []
    for area in np.unique(areas[areas > Class.ROAD.value]).tolist():
        in_metres = shapely.transform(_traced(padded == area), lambda cells: (cells - _MARGIN) * cell_px * pixel_m)
        parts = polygons_of(shapely.intersection(in_metres, picture))[0]
        rows += [Outline(area, outline) for outline in shapely.to_wkb(parts)]
    return rows


def polygons_of(shapes: np.ndarray | shapely.Geometry) -> tuple[np.ndarray, np.ndarray]:
    """The polygons in the results of an overlay, without its lines and points, and the shape that each came from."""
    parts, owner = shapely.get_parts(shapes, return_index=True)
    kept = shapely.area(parts) > 0
    return parts[kept], owner[kept]


def _traced(cells: np.ndarray) -> np.ndarray:
    """Polygons round the true cells, with a cell as the unit of length."""
    # A contour runs through pixels' middles, so it is taken on a grid that has a pixel for each corner of a cell.
    corners = np.zeros(np.multiply(cells.shape, 2) + 1, np.uint8)
    corners[1::2, 1::2] = cells
    corners = cv2.dilate(corners, np.ones((3, 3), np.uint8))
    contours, family = cv2.findContours(corners, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings: dict[int, list[np.ndarray]] = {}
    for index, (contour, parent) in enumerate(zip(contours, family[0, :, 3].tolist(), strict=True)):
        rings.setdefault(index if parent < 0 else parent, []).insert(0 if parent < 0 else 1, contour[:, 0] / 2)
    shapes = [shapely.Polygon(shell, holes) for shell, *holes in rings.values()]
    return shapely.make_valid(shapely.simplify(shapes, _SMOOTHING_CELLS), method="structure", keep_collapsed=False)
