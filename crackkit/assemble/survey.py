"""A survey's measured frames to its assembly: the frames placed, and their cracks and regions joined."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from crackkit.assemble.areas import on_the_drive, outlines_table, stays_put
from crackkit.assemble.blemishes import LAGS, totals_left, without_blemishes
from crackkit.assemble.hidden import hidden_ground
from crackkit.assemble.joining import RoadCracks, join_cracks
from crackkit.assemble.joints import is_sawn
from crackkit.assemble.surface import pictured_surface
from crackkit.frames.focus import rejecting_soft_runs
from crackkit.locate.frozen import shows_other_road
from crackkit.locate.placement import Placement, place_frames
from crackkit.locate.plan import SurveyPlan
from crackkit.measure.lines import TOTALS_SCHEMA, lines_of
from crackkit.measure.polylines import Runs
from crackkit.measure.results import FRAME_TIMES
from crackkit.sources.settings import SurveyInfo
from crackkit.surfaces import CONCRETES


@dataclass(frozen=True)
class Assembly:
    """All that scoring needs of a survey, and what `images` and `runs` say of it."""

    info: SurveyInfo
    placement: Placement
    cracks: RoadCracks
    images: pd.DataFrame
    files: pd.DataFrame
    facts: dict[str, Any]


def assemble(plan: SurveyPlan, frames: pa.Table) -> Assembly:
    """Place the frames and join their cracks. `frames` has a row of `FRAMES_SCHEMA` for each frame of the plan."""
    read = frames.drop_columns(["regions", "lines"]).to_pandas()
    judged = rejecting_soft_runs(read, plan.frames.set_index("image")["camera"], plan.rig)
    placement = place_frames(plan, judged)
    lines = pa.Table.from_struct_array(pc.list_flatten(frames["lines"]))
    lines = lines.add_column(0, "image", frames["image"].take(pc.list_parent_indices(frames["lines"])))
    lines, outlines, corrected, notes = _on_the_road(lines, outlines_table(frames), plan, placement, read)
    outlines = on_the_drive(outlines, placement.frames)
    hidden, verges = hidden_ground(outlines, placement.frames, placement.seen, placement.lane_width_m)
    placement = replace(placement, hidden=hidden, areas_known=bool(read["surface"].notna().any()))
    cracks = join_cracks(lines, placement.frames, placement.seen, outlines, verges)
    placement = replace(placement, pictured=pictured_surface(placement, read.set_index("image")["concrete"], cracks))
    unknown = placement.pictured.empty and len(placement.seen) and not plan.info.surface
    notes += ["The model knows no surfaces, so road in no section is taken to be asphalt."] * bool(unknown)

    of_image = ["image", "digest", "finest_crack_mm", "detail_pct", "surface", *TOTALS_SCHEMA.names]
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
    lines: pa.Table, outlines: pd.DataFrame, plan: SurveyPlan, placement: Placement, read: pd.DataFrame
) -> tuple[pa.Table, pd.DataFrame, pd.DataFrame, list[str]]:
    """What the frames in use show, less what stays put in the picture; the totals that this changes; and notes."""
    used = placement.frames[placement.frames["status"] == "ok"].join(read.set_index("image")["signature"], "image")
    outlines = outlines[outlines["image"].isin(used["image"])]
    # Joints come back on the same pixels too, where a slab is a whole number of frames long.
    joints = _sawn_in(lines, read["image"][(read["surface"] == "concrete") | (plan.info.surface in CONCRETES)])
    parts, changed, notes, lines = [lines.filter(joints)], [], [], lines.filter(~joints)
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
    return lines, outlines, totals_left(lines[len(parts[0]) :], changed), notes


def _sawn_in(lines: pa.Table, images: pd.Series) -> np.ndarray:
    """Which lines are in these images and are too straight to be cracks."""
    chosen = pc.is_in(lines["image"], pa.array(images, pa.string())).to_numpy(zero_copy_only=False).copy()
    if chosen.any():
        own = lines_of(lines.filter(chosen))
        chosen[chosen] = is_sawn(shapely.linestrings(own.x_m, own.y_m, indices=Runs(own.counts + 1).owner))
    return chosen
