"""What the review page is sent: a unit's road with all that lies on it, and its pictures."""

import json
from typing import Any

import cv2
import numpy as np
import pandas as pd
import shapely
import simplejpeg

from crackkit.condition.geometry import as_driven
from crackkit.errors import CrackkitError
from crackkit.locate.sharing import SIDES
from crackkit.report.pictures import picture_of
from crackkit.review.runs import SurveyRun
from crackkit.store.anchors import frames_of, rig_of
from crackkit.store.snapshots import Snapshot

# Road beyond the unit's ends that is shown, so that a crack at an end is seen whole.
MARGIN_M = 1.0
# Pictures are sent no finer than this until the reviewer zooms in.
USUAL_MM_PER_PX, JPEG_QUALITY = 4.0, 88
_SHOWN = {
    "cracks": ["crack_id", "kind", "severity", "sealed", "length_m", "mean_width_mm", "pattern_id"],
    "regions": ["region_id", "kind", "severity", "area_m2"],
    "slabs": ["ends", "distresses"],
    "corrections": [
        "correction_id",
        "action",
        "distress",
        "severity",
        "quantity",
        "note",
        "author",
        "made_at",
        "matches",
    ],
}


def unit_view(run: SurveyRun, unit: pd.Series) -> dict[str, Any]:
    """Places are in metres on the drive. The worksheet has the names that the report's has."""
    start, end = unit["along_from_m"] - MARGIN_M, unit["along_to_m"] + MARGIN_M
    view = {
        "survey": run.survey_id,
        "state": run.entry.state,
        "assembly": run.entry.assembly_id,
        "lane": run.lane_width_m,
    }
    for name, columns in _SHOWN.items():
        rows = run.table(name)
        here = (rows["along_from_m"] < end) & (rows["along_to_m"] > start)
        if name == "corrections":
            here = (here | (rows["unit_id"] == unit["unit_id"])) & rows["undone_by"].isna()
        rows = rows[here].sort_values("made_at" if name == "corrections" else "along_from_m", kind="stable")
        placed = rows["road_geometry"].notna().to_numpy()
        shapes = np.full(len(rows), None)
        shapes[placed] = as_driven(rows[placed])
        boxes = shapely.bounds(shapes).round(3).tolist()
        view[name] = _plain(rows[columns].assign(d=[svg_path(shape) for shape in shapes], box=boxes))
    frames = run.frames[(run.frames["along_from_m"] < end) & (run.frames["along_to_m"] > start)]
    stretches = run.machine("stretches")
    falls = stretches["measure_falls"][stretches["unit_id"] == unit["unit_id"]].iloc[0]
    return view | {
        "frames": _plain(frames[["image", *SIDES]].assign(n=frames.index, mm=finest_mm(run, frames))),
        "unit": _worksheet(run, unit) | {"falls": bool(falls)},
    }


def finest_mm(run: SurveyRun, frames: pd.DataFrame) -> pd.Series:
    cameras = rig_of(run.store, run.entry.assembly_id).cameras
    return frames["camera"].map({name: min(own.mm_per_px or [USUAL_MM_PER_PX]) for name, own in cameras.items()})


def svg_path(shape: shapely.Geometry | None) -> str:
    lines = shapely.get_parts(shapely.boundary(shape) if shapely.get_dimensions(shape) == 2 else shape)
    return "".join("M" + " ".join(f"{value:.3f}" for value in shapely.get_coordinates(line).ravel()) for line in lines)


def _worksheet(run: SurveyRun, unit: pd.Series) -> dict[str, Any]:
    deducts, steps = (
        rows[rows["unit_id"] == unit["unit_id"]] for rows in map(run.table, ("pci_distresses", "cdv_steps"))
    )
    names = {"unit_id": "id", "crack_pci": "crackPci", "machine_pci": "machinePci", "seen_area_m2": "area"}
    names |= {"crack_spacing_m": "spacing", "quantity_unit": "unit", "density_pct": "density", "total_deduct": "total"}
    return _plain(unit.drop("geometry").rename(names).to_frame().T)[0] | {
        "m": min(1 + 9 / 98 * (100 - np.nanmax([0, *deducts["deduct"]])), 10),
        "deducts": _plain(deducts.sort_values("deduct", ascending=False).rename(columns=names)),
        "steps": _plain(steps[steps["score"] == "pci"].rename(columns=names)),
    }


def _plain(rows: pd.DataFrame) -> list[dict[str, Any]]:
    return json.loads(rows.to_json(orient="records", date_format="iso"))


def frame_jpeg(snapshot: Snapshot, survey_id: str, assembly_id: str, number: int, full: bool) -> bytes:
    """The ground that a frame answers for, turned so that the drive runs to the right. No other file is served."""
    entry = snapshot.entry(survey_id)
    frames = frames_of(snapshot.store, entry.assembly_id)
    if assembly_id != entry.assembly_id or not 0 <= number < len(frames):
        raise CrackkitError(f"Survey {survey_id} has no such frame now. Load the page again.")
    frame = frames.iloc[number]
    grey = picture_of(snapshot.store, entry, rig_of(snapshot.store, assembly_id), frame).grey
    turned = cv2.rotate(grey, cv2.ROTATE_90_CLOCKWISE)
    px_per_m = np.array(turned.shape[::-1]) / frame[["length_m", "width_m"]].to_numpy(float)
    sides = frame[SIDES].to_numpy(float).reshape(2, 2) - frame[["along_m", "left_m"]].to_numpy(float)[:, None]
    (left, right), (top, bottom) = np.rint(sides * px_per_m[:, None]).clip(0).astype(int)
    own = turned[top : max(bottom, top + 1), left : max(right, left + 1)]
    if not full and (shrink := np.minimum(1000 / USUAL_MM_PER_PX / px_per_m, 1)).min() < 0.9:
        own = cv2.resize(own, np.ceil(own.shape[::-1] * shrink).astype(int).tolist(), interpolation=cv2.INTER_AREA)
    return simplejpeg.encode_jpeg(np.ascontiguousarray(own)[..., None], JPEG_QUALITY, "GRAY")
