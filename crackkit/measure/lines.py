"""What passes from a frame to the survey: its measured centre lines, and their totals."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crackkit.labels import Class
from crackkit.measure.polylines import Runs


class Lines(NamedTuple):
    """Lines cut into short segments. Lines that meet share the very same end point.

    `counts` has the segments in each line. `x_m` and `y_m` (picture coordinates) have one value more a line than that;
    the rest have one a segment. `length_m` follows the crack, so it is a little more than the segment's chord.
    """

    counts: np.ndarray
    x_m: np.ndarray
    y_m: np.ndarray
    length_m: np.ndarray
    width_mm: np.ndarray
    mask_width_mm: np.ndarray
    classes: np.ndarray  # the Class of each segment
    resolved: np.ndarray

    @property
    def sealed(self) -> np.ndarray:
        return self.classes == Class.SEALED_CRACK

    @property
    def end_points(self) -> np.ndarray:
        """For each segment, the places of its two ends among the points."""
        line = Runs(self.counts).owner
        return (np.arange(len(line)) + line)[:, None] + [0, 1]


POINT_COLUMNS = Lines._fields[1:3]
_TYPES: dict[str, Any] = dict.fromkeys(Lines._fields[1:], np.float32) | {"classes": np.uint8, "resolved": bool}
NO_LINES = Lines(np.zeros(0, np.intp), *(np.zeros(0, kind) for kind in _TYPES.values()))
LINES_SCHEMA = pa.schema(
    [("image", pa.string()), *((name, pa.list_(pa.from_numpy_dtype(kind))) for name, kind in _TYPES.items())]
)
TOTALS_SCHEMA = pa.schema(
    pa.field(name, pa.int64() if name == "crack_count" else pa.float64(), metadata={"description": description})
    for name, description in {
        "crack_count": "Connected cracks.",
        "crack_length_m": "Length of their centre lines.",
        "crack_area_m2": "Area of their openings: width times length.",
        "mean_width_mm": "Mean width by length; null without cracks.",
        "max_width_mm": "Greatest width, away from junctions; null without cracks.",
        "bounding_area_m2": "Sum of the smallest rotated rectangles around each part of the mask.",
        "mask_area_m2": "Area of the mask's pixels.",
        "mask_width_mm": "Mask area over length; null without cracks.",
        "sealed_length_m": "The part of the length that is sealed.",
    }.items()
)


def lines_table(lines: Mapping[str, Lines]) -> pa.Table:
    """The lines of many images as one table of `LINES_SCHEMA`, a row a line."""
    merged = Lines(*map(np.concatenate, zip(NO_LINES, *lines.values(), strict=True)))
    image = np.repeat(np.arange(len(lines)), [len(of_image.counts) for of_image in lines.values()])
    return _table(pa.array(list(lines), pa.string()).take(image), merged)


def lines_of(table: pa.Table) -> Lines:
    """All the rows of a table of `LINES_SCHEMA`."""
    counts = pc.list_value_length(table["length_m"]).to_numpy()
    return Lines(counts, *(pc.list_flatten(table[name]).to_numpy(zero_copy_only=False) for name in _TYPES))


def only_segments(table: pa.Table, kept: np.ndarray) -> pa.Table:
    """A table of `LINES_SCHEMA` with only these of its segments. A line is cut where it loses some."""
    lines = lines_of(table)
    runs = Runs(lines.counts)
    opens = kept & ((runs.rank == 0) | ~np.roll(kept, 1))
    parts = Runs.of(np.cumsum(opens)[kept])
    starts = lines.end_points[kept, 0]
    points = np.insert(starts, parts.last + 1, starts[parts.last] + 1)
    columns = (getattr(lines, name)[points if name in POINT_COLUMNS else kept] for name in _TYPES)
    return _table(table["image"].take(runs.owner[opens]), Lines(parts.counts, *columns))


def _table(images: pa.Array, lines: Lines) -> pa.Table:
    columns = [images]
    for name, kind in _TYPES.items():
        offsets = np.append(0, np.cumsum(lines.counts + (name in POINT_COLUMNS))).astype(np.int32)
        columns.append(pa.ListArray.from_arrays(offsets, getattr(lines, name).astype(kind)))
    return pa.table(columns, schema=LINES_SCHEMA)
