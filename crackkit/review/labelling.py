"""Road that a person has checked, as labelled pictures to train on."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import shapely
from pycocotools import mask as coco_masks

from crackkit.condition.geometry import as_driven
from crackkit.cores import in_threads
from crackkit.drafts import drafting
from crackkit.errors import CrackkitError
from crackkit.labels import LISTED_CLASSES, Class
from crackkit.locate.sharing import SIDES
from crackkit.measure.class_masks import write_classes
from crackkit.report.pictures import picture_of
from crackkit.review.runs import SurveyRun
from crackkit.store.anchors import Anchored, Placer, rig_of
from crackkit.store.audits import audit_rows
from crackkit.store.files import file_name
from crackkit.store.journal import read_journal, with_undoing
from crackkit.store.runs import read_part
from crackkit.store.snapshots import WITHDRAWN, pin

# What a reviewer is shown, and so answers for. Of covers, joints and verges the masks say nothing.
CHECKED = [Class.OPEN_CRACK, Class.SEALED_CRACK, Class.ALLIGATOR, Class.BLOCK, Class.PATCH, Class.POTHOLE]
# A frame with less of its area checked is not worth its file.
LEAST_CHECKED = 0.1


@dataclass(frozen=True)
class Labelled:
    folder: Path
    pictures: int
    lost: dict[str, str]  # the frames that could not be read again, with the cause

    def __str__(self) -> str:
        lost = [f"Left out {len(self.lost):,} frames, first {name}: {cause}." for name, cause in self.lost.items()][:1]
        return "\n".join([f"Wrote {self.pictures:,} labelled pictures to {self.folder}.", *lost])


def export_labels(store: Path | str, out: Path | str) -> Labelled:
    """Write the frames of every checked unit, with their class masks and a COCO file, into a new folder."""
    snapshot, out = pin(store), Path(out)
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise CrackkitError(f"{out} is not empty. Name a new folder.")
    checked = defaultdict(list)
    for unit in audit_rows(snapshot.store):
        if unit.get("outcome") and unit["survey_id"] in snapshot.surveys:
            checked[unit["survey_id"]].append(Anchored.of(unit["checked"]))
    coco: dict[str, list[dict[str, Any]]] = {"images": [], "annotations": []}
    lost = {}
    with drafting(out) as draft:
        for folder in ("images", "class_masks", "lane_masks", "coco"):
            (draft / folder).mkdir(parents=True)
        for survey_id in (name for name in checked if snapshot.surveys[name].state != WITHDRAWN):
            painter = _Painter(SurveyRun(snapshot, survey_id), checked[survey_id], draft)
            for image, written in zip(
                painter.frames["image"], in_threads(painter.write, list(painter.frames.itertuples())), strict=True
            ):
                if isinstance(written, str):
                    lost[f"{survey_id}/{image}"] = written
                else:
                    _add_to_coco(coco, *written)
        if not coco["images"]:
            cause = next(iter(lost.values()), None)
            raise CrackkitError(
                f"No checked frame can be read: {cause}."
                if cause
                else "No unit has been checked yet. Use crackkit review."
            )
        categories = [{"id": int(kind), "name": kind.name.lower()} for kind in CHECKED]
        (draft / "coco/instances.json").write_text(json.dumps(coco | {"categories": categories}))
        (draft / LISTED_CLASSES).write_text("".join(f"{kind.name.lower()}\n" for kind in CHECKED))
    return Labelled(out, len(coco["images"]), lost)


class _Painter:
    def __init__(self, run: SurveyRun, checked: list[Anchored], folder: Path) -> None:
        self.run, self.folder, self.rig = run, folder, rig_of(run.store, run.entry.assembly_id)
        placer = Placer(run.frames)
        # A quantity that was typed has no true outline, so nothing is known of the road that it is on.
        made = [one for one in with_undoing(read_journal(run.store, run.survey_id, run.entry)) if not one["undone_by"]]
        unsure = [
            placer.place(Anchored.of(one["shape"])) for one in made if one["action"] == "exclude" or not one["drawn"]
        ]
        units, (start, _, end, _) = run.machine("units"), shapely.bounds(np.array(unsure, object)).reshape(-1, 4).T
        excluded = np.array(
            [one["action"] == "exclude" for one in made if one["action"] == "exclude" or not one["drawn"]], bool
        )
        low, high = units[["along_from_m", "along_to_m"]].to_numpy().T
        typed = ((low[:, None] < end[~excluded]) & (high[:, None] > start[~excluded])).any(axis=1)
        hidden = read_part(run.store, run.entry.assembly_id, "placement/hidden")[SIDES].to_numpy(float)
        unknown = [*np.array(unsure, object)[excluded], *shapely.box(low[typed], -1e3, high[typed], 1e3)]
        self.unknown = shapely.STRtree([*unknown, *shapely.box(*hidden[:, [0, 2, 1, 3]].T)])
        self.checked = shapely.union_all([placer.place(shape) for shape in checked])

        own = shapely.box(*run.frames[SIDES].to_numpy()[:, [0, 2, 1, 3]].T)
        frames = run.frames.assign(known=own)[shapely.intersects(own, self.checked)]
        known = [self._known(box) for box in frames["known"]]
        self.frames = frames.assign(known=known)[
            shapely.area(known) >= LEAST_CHECKED * frames["length_m"] * frames["width_m"]
        ]
        self.found = {name: run.table(name).assign(shape=as_driven(run.table(name))) for name in ("regions", "cracks")}

    def _known(self, ground: shapely.Geometry) -> shapely.Geometry:
        unknown = shapely.union_all(self.unknown.geometries[self.unknown.query(ground)])
        return ground.intersection(self.checked).difference(unknown)

    def write(self, frame: Any) -> tuple[str, list[dict[str, Any]], tuple[int, ...]] | str:
        """Gives the picture's name, its COCO annotations and its shape; or why it cannot be read."""
        try:
            picture = picture_of(self.run.store, self.run.entry, self.rig, frame)
        except CrackkitError as error:
            return str(error)
        classes, lane = np.zeros((2, *picture.grey.shape), np.uint8)
        corner, px_per_m = np.array([frame.left_m, frame.along_m + frame.length_m]), 1000 / np.array(picture.scale)

        def pixels(line: shapely.Geometry) -> np.ndarray:
            return np.rint((shapely.get_coordinates(line)[:, ::-1] - corner) * px_per_m * [1, -1] - 0.5).astype(
                np.int32
            )

        def fill(mask: np.ndarray, shape: shapely.Geometry, value: int) -> None:
            cv2.fillPoly(mask, [pixels(ring) for ring in shapely.get_rings(shapely.get_parts(shape))], (value,))

        regions, cracks = (
            rows[(rows["along_from_m"] < corner[1]) & (rows["along_to_m"] > frame.along_m)]
            for rows in self.found.values()
        )
        for kind, shape in zip(regions["kind"], regions["shape"], strict=True):
            fill(classes, shape, Class[kind.upper()])
        areas = classes.copy()
        for shape, sealed, width_mm in cracks[["shape", "sealed", "mask_width_mm"]].to_numpy():
            kind, width_px = Class.SEALED_CRACK if sealed else Class.OPEN_CRACK, width_mm * px_per_m.mean() / 1000
            # OpenCV draws a thick line a pixel wider than it is told.
            cv2.polylines(
                classes,
                [pixels(part) for part in shapely.get_parts(shape)],
                False,
                (kind,),
                max(round(width_px - 1), 1),
            )
        fill(lane, frame.known, 255)
        lane = lane if picture.valid is None else lane * picture.valid
        name = file_name(f"{self.run.survey_id} {Path(frame.image).stem}", frame.image)
        for folder, pixels_of in (("images", picture.grey), ("lane_masks", lane)):
            (self.folder / folder / f"{name}.png").write_bytes(cv2.imencode(".png", pixels_of)[1].tobytes())
        write_classes(classes, self.folder / "class_masks" / f"{name}.png")
        marks = [mark for kind in CHECKED for mark in _annotations(kind, (classes == kind) | (areas == kind))]
        return f"{name}.png", marks, classes.shape


def _annotations(kind: Class, mask: np.ndarray) -> list[dict[str, Any]]:
    """One for each connected part, as run lengths, which keep a hairline and a hole as no polygon does."""
    count, parts = cv2.connectedComponents(mask.view(np.uint8))
    encoded = (coco_masks.encode(np.asfortranarray(parts == part, np.uint8)) for part in range(1, count))
    return [
        {
            "category_id": int(kind),
            "iscrowd": 0,
            "area": int(coco_masks.area(runs)),
            "bbox": coco_masks.toBbox(runs).tolist(),
        }
        | {"segmentation": runs | {"counts": runs["counts"].decode()}}
        for runs in encoded
    ]


def _add_to_coco(
    coco: dict[str, list[dict[str, Any]]], name: str, marks: list[dict[str, Any]], shape: tuple[int, ...]
) -> None:
    coco["images"].append({"id": len(coco["images"]) + 1, "file_name": name, "height": shape[0], "width": shape[1]})
    first = len(coco["annotations"]) + 1
    coco["annotations"] += [mark | {"id": n, "image_id": len(coco["images"])} for n, mark in enumerate(marks, first)]
