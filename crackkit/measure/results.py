"""One frame through reading, detecting and measuring, and the table that keeps the results."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from crackkit.detect.architecture import CELL_PX
from crackkit.detect.detector import Detector
from crackkit.detect.sighting import Sighting
from crackkit.errors import FrameRejected
from crackkit.frames.quality import NotSeen
from crackkit.frames.reading import Frame, read_frame
from crackkit.labels import ROAD, Class
from crackkit.measure.cleanup import clean_mask
from crackkit.measure.frame import FrameMeasure, measure_frame
from crackkit.measure.lines import LINES_SCHEMA, NO_LINES, TOTALS_SCHEMA, Lines, lines_table
from crackkit.measure.outlines import OUTLINES_TYPE, Outline, outlines_of
from crackkit.sources.encoded import Encoded
from crackkit.sources.rig import Rig

BLOCKING_M2 = 0.2  # in the middle half of the lane
FRAME_TIMES = ["read_s", "detect_s", "measure_s"]
FRAMES_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("folder", "image", "digest", "reading", "device", "status", "reason")),
        *((name, pa.int64()) for name in ("size", "mtime_ns")),
        *((name, pa.float64()) for name in ("width_m", "length_m", "finest_crack_mm", "detail_pct", *FRAME_TIMES)),
        ("late_s", pa.float64()),  # as in Encoded
        ("crashed", pa.bool_()),  # true, or else null
        ("surface", pa.string()),
        ("concrete", pa.float64()),  # the chance of that surface
        ("forward", pa.float64()),  # the chance that the camera looks along the road
        ("signature", pa.large_binary()),
        *TOTALS_SCHEMA,
        ("regions", OUTLINES_TYPE),
        ("lines", pa.large_list(pa.struct(LINES_SCHEMA.remove(0)))),
    ]
)


class FrameResult(NamedTuple):
    """`row` has some of the columns of `FRAMES_SCHEMA`; the rest are null."""

    row: dict[str, Any]
    lines: Lines = NO_LINES
    regions: Sequence[Outline] = ()


def process_frame(picture: Encoded, rig: Rig, camera: str, detector: Detector) -> FrameResult:
    """Read, detect, clean and measure one frame. The result does not depend on where the frame lies."""
    started = time.perf_counter()
    try:
        frame = read_frame(picture, rig, camera)
    except NotSeen as reason:
        return FrameResult({"status": "rejected", "reason": str(reason), "finest_crack_mm": reason.finest_crack_mm})
    except FrameRejected as reason:
        return FrameResult({"status": "rejected", "reason": str(reason)})
    read = time.perf_counter()
    sighting = detector.see(frame.grey, frame.scale)
    detected = time.perf_counter()
    verdicts = {"surface": sighting.surface, "forward": sighting.forward}
    verdicts["concrete"] = sighting.concrete if sighting.surface else None
    if sighting.surface == "unpaved" or (regions := _regions_in(frame, sighting)) is None:
        return FrameResult({"status": "rejected", "reason": "no pavement in view", **verdicts})
    if rig.cameras[camera].forward and _is_blocked(frame, sighting):
        return FrameResult({"status": "rejected", "reason": "a vehicle, a person or a verge is in the way", **verdicts})
    found = _measured(frame, sighting.cracks)
    # One picture may take a crack for a joint. Only the whole road tells, so those lines are passed on.
    lines = found.lines if sighting.with_joints is None else _measured(frame, sighting.with_joints).lines
    row = {
        "status": "ok",
        "width_m": frame.width_m,
        "length_m": frame.length_m,
        "signature": frame.signature,
        "finest_crack_mm": frame.finest_crack_mm,
        "detail_pct": frame.detail_pct,
        "read_s": read - started,
        "detect_s": detected - read,
        "measure_s": time.perf_counter() - detected,
    }
    return FrameResult(row | verdicts | found.totals, lines, regions)


def _measured(frame: Frame, mask: np.ndarray) -> FrameMeasure:
    if frame.valid is not None:
        mask[~frame.valid] = ROAD
    return measure_frame(clean_mask(mask, frame.scale), frame.scale, frame.grey)


def _is_blocked(frame: Frame, sighting: Sighting) -> bool:
    """What stands in the lane is smeared over the road behind it, and parts of it pass for potholes and cracks."""
    if sighting.areas is None or frame.valid is None:
        return False
    hidden = (sighting.areas == Class.NOT_PAVEMENT) & frame.valid[::CELL_PX, ::CELL_PX]
    middle = hidden[:, hidden.shape[1] // 4 : -hidden.shape[1] // 4]
    return middle.sum() * frame.width_m * frame.length_m / hidden.size > BLOCKING_M2


def _regions_in(frame: Frame, sighting: Sighting) -> list[Outline] | None:
    """The outlines of the areas outside the ignored parts of the picture. None if no pavement is there."""
    if sighting.areas is None:
        return []
    valid = np.ones(sighting.areas.shape, bool) if frame.valid is None else frame.valid[::CELL_PX, ::CELL_PX]
    if (sighting.areas == Class.NOT_PAVEMENT)[valid].all():
        return None
    return outlines_of(sighting.areas * valid, CELL_PX, frame.grey.shape, frame.scale)


def frames_table(results: Sequence[FrameResult]) -> pa.Table:
    """A row a frame with its lines and regions inside it, so that a frame is taken or left whole."""
    lines = lines_table({str(i): result.lines for i, result in enumerate(results)})
    counts = [len(result.lines.counts) for result in results]
    nested = pa.LargeListArray.from_arrays(
        np.cumsum([0, *counts]), lines.drop_columns("image").to_struct_array().combine_chunks()
    )
    table = pa.Table.from_pylist([result.row | {"regions": result.regions} for result in results], FRAMES_SCHEMA)
    return table.set_column(table.num_columns - 1, FRAMES_SCHEMA.field("lines"), nested)
