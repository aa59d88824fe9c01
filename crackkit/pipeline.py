"""The stages, in order, as plain functions: each frame is measured, each survey assembled, and each assembly scored.

Workers import this module, so the later stages' libraries are loaded only when they are used.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crackkit import measure, survey
from crackkit.detect.architecture import CELL_PX
from crackkit.labels import ROAD, Class
from crackkit.measure import LINES_SCHEMA, TOTALS_SCHEMA, Lines, clean_mask, lines_table, measure_frame
from crackkit.measure.outlines import OUTLINES_TYPE, on_the_drive, outlines_of, outlines_table
from crackkit.survey import Frame, FrameRejected, Rig, read_frame
from crackkit.survey.focus import rejecting_soft_runs
from crackkit.survey.quality import NotSeen

if TYPE_CHECKING:
    from crackkit.detect import Detector
    from crackkit.detect.sighting import Sighting
    from crackkit.store.recipes import Scoring

FRAME_TIMES = ["read_s", "detect_s", "measure_s"]
PLACING_COLUMNS = ["image", "status", "reason", "width_m", "length_m", "signature"]
FRAMES_SCHEMA = pa.schema(
    [
        *((name, pa.string()) for name in ("folder", "image", "digest", "reading", "device", "status", "reason")),
        *((name, pa.int64()) for name in ("size", "mtime_ns")),
        *((name, pa.float64()) for name in ("width_m", "length_m", "finest_crack_mm", *FRAME_TIMES)),
        ("crashed", pa.bool_()),  # true, or else null
        ("surface", pa.string()),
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
    lines: Lines | None = None


@dataclass(frozen=True)
class Assembly:
    """All that scoring needs of a survey, and what `images` and `runs` say of it."""

    info: survey.SurveyInfo
    placement: survey.Placement
    cracks: measure.RoadCracks
    images: pd.DataFrame
    files: pd.DataFrame
    facts: dict[str, Any]


def process_frame(folder: Path, image: str, rig: Rig, camera: str, detector: Detector) -> FrameResult:
    """Read, detect, clean and measure one frame. The result does not depend on where the frame lies."""
    started = time.perf_counter()
    try:
        frame = read_frame(folder, image, rig, camera)
    except NotSeen as reason:
        return FrameResult({"status": "rejected", "reason": str(reason), "finest_crack_mm": reason.finest_crack_mm})
    except FrameRejected as reason:
        return FrameResult({"status": "rejected", "reason": str(reason)})
    read = time.perf_counter()
    sighting = detector.see(frame.grey, frame.scale)
    detected = time.perf_counter()
    verdicts = {"surface": sighting.surface, "forward": sighting.forward}
    if sighting.surface == "unpaved" or (regions := _regions_in(frame, sighting)) is None:
        return FrameResult({"status": "rejected", "reason": "no pavement in view", **verdicts})
    mask = sighting.cracks
    if frame.valid is not None:
        mask[~frame.valid] = ROAD
    found = measure_frame(clean_mask(mask, frame.scale), frame.scale, frame.grey)
    rows, columns = frame.grey.shape
    row = {
        "status": "ok",
        "width_m": columns * frame.scale.across_mm / 1000,
        "length_m": rows * frame.scale.down_mm / 1000,
        "signature": frame.signature,
        "regions": regions,
        "finest_crack_mm": frame.finest_crack_mm,
        "read_s": read - started,
        "detect_s": detected - read,
        "measure_s": time.perf_counter() - detected,
    }
    return FrameResult(row | verdicts | found.totals, found.lines)


def _regions_in(frame: Frame, sighting: Sighting) -> list[dict[str, Any]] | None:
    """The outlines of the areas outside the ignored parts of the picture. None if no pavement is there."""
    if sighting.areas is None:
        return []
    valid = np.ones(sighting.areas.shape, bool) if frame.valid is None else frame.valid[::CELL_PX, ::CELL_PX]
    if (sighting.areas == Class.NOT_PAVEMENT)[valid].all():
        return None
    return outlines_of(sighting.areas * valid, CELL_PX, frame.grey.shape, frame.scale)


def frames_table(results: Sequence[FrameResult]) -> pa.Table:
    """A row a frame with its lines inside it, so that a frame is taken or left whole."""
    lines = lines_table({str(i): result.lines for i, result in enumerate(results) if result.lines is not None})
    counts = [0 if result.lines is None else len(result.lines.counts) for result in results]
    nested = pa.LargeListArray.from_arrays(
        np.cumsum([0, *counts]), lines.drop_columns("image").to_struct_array().combine_chunks()
    )
    table = pa.Table.from_pylist([result.row for result in results], FRAMES_SCHEMA)
    return table.set_column(table.num_columns - 1, FRAMES_SCHEMA.field("lines"), nested)


def assemble(plan: survey.SurveyPlan, frames: pa.Table) -> Assembly:
    """Place the frames and join their cracks. `frames` has a row of `FRAMES_SCHEMA` for each frame of the plan."""
    from crackkit.measure.hidden import hidden_ground

    flat = FRAMES_SCHEMA.names[:-2]
    read = frames.select([name for name in flat if name in frames.column_names])  # older ones lack some
    read = read.to_pandas().reindex(columns=flat)
    judged = rejecting_soft_runs(read, plan.frames.set_index("image")["camera"], plan.rig)
    placement = survey.place_frames(plan, judged[PLACING_COLUMNS])
    lines = pa.Table.from_struct_array(pc.list_flatten(frames["lines"]))
    lines = lines.add_column(0, "image", frames["image"].take(pc.list_parent_indices(frames["lines"])))
    lines, outlines, corrected, notes = _on_the_road(lines, outlines_table(frames), plan, placement, read)
    outlines = on_the_drive(outlines, placement.frames)
    hidden, verges = hidden_ground(outlines, placement.frames, placement.seen, placement.lane_width_m)
    placement = replace(placement, hidden=hidden, areas_known=bool(read["surface"].notna().any()))
    cracks = measure.join_cracks(lines, placement.frames, placement.seen, outlines, verges)

    of_image = ["image", "digest", "finest_crack_mm", "surface", *TOTALS_SCHEMA.names]
    images = placement.frames.merge(read[of_image], on="image")
    images["camera"] = images["image"].map(plan.frames.set_index("image")["camera"])
    images[TOTALS_SCHEMA.names] = images[TOTALS_SCHEMA.names].where(images["status"] != "rejected")
    images.loc[pd.Index(images["image"]).get_indexer(corrected.index), TOTALS_SCHEMA.names] = corrected.to_numpy()
    files = read[["folder", "image", "size", "mtime_ns", "digest"]].assign(usable=read["status"] == "ok")
    facts = {
        "rig": plan.rig.to_json(),
        "device": ", ".join(sorted(read["device"].dropna().unique())),
        "notes": [*plan.notes, *placement.notes, *notes],
        "frames": len(images),
        "frames_rejected": int((images["status"] == "rejected").sum()),
        "frames_duplicate": int((images["status"] == "duplicate").sum()),
        "length_km": float(np.ptp(placement.track["along_m"])) / 1000 if len(placement.track) else None,
        **{name: float(read[name].sum()) for name in FRAME_TIMES},
    }
    return Assembly(plan.info, placement, cracks, images, files, facts)


def _on_the_road(
    lines: pa.Table, outlines: pd.DataFrame, plan: survey.SurveyPlan, placement: survey.Placement, read: pd.DataFrame
) -> tuple[pa.Table, pd.DataFrame, pd.DataFrame, list[str]]:
    """What the frames in use show, less what stays put in the picture; the totals that this changes; and notes."""
    from crackkit.measure.areas import stays_put
    from crackkit.measure.blemishes import LAGS, totals_left, without_blemishes
    from crackkit.survey.frozen import shows_other_road

    used = placement.frames[placement.frames["status"] == "ok"].join(read.set_index("image")["signature"], "image")
    outlines = outlines[outlines["image"].isin(used["image"])]
    parts, changed, notes = [lines[:0]], [], []
    for _, own in used.groupby(plan.frames["camera"]):
        witnesses = shows_other_road(own, LAGS)
        kept, marked = without_blemishes(lines, own["image"], witnesses)
        parts.append(kept)
        changed += marked
        spots = stays_put(outlines, own, LAGS, witnesses)
        spotted, outlines = outlines["image"][spots].unique().tolist(), outlines[~spots]
        notes += [
            f"A {mark} that stays put in {len(images):,} pictures, first {images[0]}, is not counted as {what}. "
            "Check the lens and the sensor."
            for mark, what, images in [("line", "a crack", marked), ("spot", "a distress", spotted)]
            if images
        ]
    lines = pa.concat_tables(parts)
    return lines, outlines, totals_left(lines, changed), notes


def score(survey_id: str, assembly: Assembly, scoring: Scoring) -> dict[str, pa.Table]:
    """Every table but `runs`. No image is needed."""
    from crackkit.condition.scoring import score_survey
    from crackkit.store.schemas import IMAGES

    rows = assembly.images.assign(survey_id=survey_id).reindex(columns=IMAGES.names)  # older assemblies lack some
    images = pa.Table.from_pandas(rows, IMAGES, preserve_index=False)
    return {"images": images, **score_survey(survey_id, assembly.info, assembly.placement, assembly.cracks, *scoring)}
