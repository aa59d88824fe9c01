"""What ingesting a delivery would do, and all that is wrong with it, in seconds."""

import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import repeat
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crackkit.calibration.judging import SAMPLES, judge
from crackkit.calibration.picture import draw_rig
from crackkit.calibration.samples import pairs_of_film, pairs_of_frames, read_samples
from crackkit.cores import usable_cores
from crackkit.detect.detector import load_detector
from crackkit.detect.model_file import resolve_model
from crackkit.errors import CrackkitError, FrameRejected
from crackkit.frames.reading import read_frame
from crackkit.frames.view import cameras_to_judge, check_view
from crackkit.locate.placement import Placement, place_frames
from crackkit.locate.plan import SurveyPlan, plan_frames
from crackkit.locate.slips import check_scale
from crackkit.scale import ScaleLike
from crackkit.sources.deliveries import survey_folder
from crackkit.sources.encoded import Encoded, is_moment, is_video
from crackkit.sources.listing import frame_path, list_footage, printable
from crackkit.sources.rig import Camera, Rig
from crackkit.sources.settings import SurveyFile, build_rig, read_settings
from crackkit.sources.source import Source
from crackkit.urls import is_url, lies_in, local_path

SAMPLE_FRAMES, SAMPLE_BYTES = 400, 200_000_000
RUN = 8  # the sample comes in runs of neighbours, so that overlap shows
VIEWS_JUDGED = 5
LISTED = 20


@dataclass
class SurveyCheck:
    """`problems` would stop an ingest, or put its lengths in doubt. Rejected frames would not."""

    name: str
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    rejected: dict[str, str] = field(default_factory=dict)
    frames: int = 0
    decoded: int = 0
    duplicates: int = 0
    scale: str | None = None
    length_km: float | None = None
    lane_width_m: float | None = None
    coverage: float | None = None  # of the lane, from end to end
    overlap: float | None = None  # of the length pictured
    picture: Path | None = None

    def __str__(self) -> str:
        sampled = f" ({self.decoded} decoded; --all decodes the rest)" if self.decoded < self.frames else ""
        lines = [self.name]
        if self.frames:
            lines += [f"  frames    {self.frames}{sampled}: {len(self.rejected)} rejected, {self.duplicates} duplicate"]
        if self.scale:
            lines += [f"  scale     {self.scale}"]
        if self.length_km is not None:
            lines += [
                f"  length    {self.length_km:.3f} km of a {self.lane_width_m:.2f} m lane",
                f"  coverage  {100 * (self.coverage or 0):.1f} %",
                f"  overlap   {100 * (self.overlap or 0):.1f} %",
            ]
        if self.picture:
            lines += [f"  picture   {self.picture}"]
        rejected = [f"{image}: {reason}" for image, reason in self.rejected.items()]
        if len(rejected) > LISTED:
            rest = pd.Series(list(self.rejected.values())[LISTED:]).str.partition(":")[0].value_counts()
            rejected[LISTED:] = [f"and {count} more: {reason}" for reason, count in rest.items()]
        for title, items in (("Notes", self.notes), ("Rejected", rejected), ("Problems", self.problems)):
            lines += [title, *(f"  {item}" for item in items)] if items else []
        return "\n".join(lines)


def check_survey(
    folder: Path | str,
    *,
    mm_per_px: ScaleLike | None = None,
    rig: Path | str | None = None,
    decode_all: bool = False,
    picture: Path | str | None = None,
) -> SurveyCheck:
    """Plan and place a survey without looking for cracks. A large one is judged by a sample of its pictures.

    `picture` is a file for some frames under a metre grid. For a forward camera, a temporary one is made if need be.
    """
    folder = survey_folder(folder)
    check = SurveyCheck(printable(folder.name))
    values, full_rig, model, images, planned = SurveyFile(), None, None, [], None
    with _noting(check):
        settings = read_settings(folder, rig)
        values = settings.values
        full_rig = build_rig(settings, mm_per_px, check.notes)
        model = resolve_model(full_rig.model).path
    with _noting(check):
        images = list_footage(folder, values.camera.pattern, check.notes)
        if full_rig or not is_video(images[0]):
            planned = plan_frames(folder, images, values, full_rig, check.notes)
    if images and full_rig and (picture or any(camera.forward for camera in full_rig.cameras.values())):
        with _noting(check):
            _look_at_rig(check, folder, images, values, full_rig, planned[0] if planned else None, picture)
    if not images or (is_video(images[0]) and not planned):
        return check

    frames = planned[0] if planned else pd.DataFrame({"image": images})
    if planned and full_rig:
        with _noting(check):
            check_scale(folder, frames, full_rig)
        plan = SurveyPlan(folder, check.name, planned[1], full_rig, frames, check.notes)
        read = _read_sample(folder, frames, full_rig, decode_all)
        if model:
            with _noting(check):
                check_view(folder, full_rig, _views(plan, read["image"][read["status"] == "ok"], model))
        assumed_good = read.set_index("image").reindex(frames.image).fillna({"status": "ok"}).reset_index()
        placement = place_frames(plan, assumed_good)
        _describe(check, plan, placement, read)
        outcome = placement.frames
    else:
        # Whatever else is wrong, the files can still be tried.
        stand_in = Rig(cameras={"": Camera(mm_per_px=(2, 2), grey_range=values.camera.grey_range)})
        outcome = read = _read_sample(folder, frames.assign(camera=""), stand_in, decode_all)
    check.frames, check.decoded = len(frames), len(read)
    rejected = outcome[outcome.status == "rejected"]
    check.rejected = dict(zip(rejected.image, rejected.reason, strict=True))
    if not (read.status == "ok").any():
        check.problems.append(f"{folder}: no frame can be used. See why each is rejected.")
    return check


@contextmanager
def _noting(check: SurveyCheck) -> Iterator[None]:
    try:
        yield
    except (CrackkitError, OSError) as error:
        check.problems.append(str(error))


def _look_at_rig(
    check: SurveyCheck,
    folder: Path,
    footage: list[str],
    values: SurveyFile,
    rig: Rig,
    frames: pd.DataFrame | None,
    picture: Path | str | None,
) -> None:
    greys = {}
    for name, camera in rig.cameras.items():
        if is_video(footage[0]):
            pairs = pairs_of_film(folder, footage, values, SAMPLES)
        elif frames is not None:
            pairs = pairs_of_frames(frames[frames["camera"] == name], rig.spacing_m, SAMPLES)
        else:
            return
        samples = read_samples(folder, pairs, camera)
        greys[name] = [sample.grey for sample in samples]
        if camera.forward and not camera.trusted:
            findings, faults, doubts = judge(samples, rig, name)
            check.problems += faults + doubts
            check.notes += findings if findings or faults or doubts else ["Nothing in the pictures checks the rig."]
    out = local_path(picture or Path(tempfile.mkdtemp(prefix="crackkit-"), "check.jpg"))
    if lies_in(out, folder):
        raise CrackkitError(f"{out} is in the survey's folder, where it would pass for a frame. Name another file.")
    check.picture = draw_rig(greys, rig, out)


def _read_sample(folder: Path, frames: pd.DataFrame, rig: Rig, decode_all: bool) -> pd.DataFrame:
    def row_of(picture: Encoded) -> dict[str, Any]:
        try:
            frame = read_frame(picture, rig, cameras[picture.name])
        except FrameRejected as error:
            return {"image": picture.name, "status": "rejected", "reason": str(error)}
        sizes = {"width_m": frame.width_m, "length_m": frame.length_m, "scale": frame.scale}
        return {"image": picture.name, "status": "ok", "signature": frame.signature, "late_s": picture.late_s, **sizes}

    def read(run: list[str]) -> list[dict[str, Any]]:
        try:
            return list(map(row_of, Source(folder).read(run)))
        except OSError as error:
            return [{"image": image, "status": "rejected", "reason": str(error)} for image in run]

    cameras, filmed = dict(zip(frames.image, frames.camera, strict=True)), is_moment(frames.image.iloc[0])
    size = frames["size"].mean() if "size" in frames and not filmed else SAMPLE_BYTES / 100
    wanted = int(np.clip(SAMPLE_BYTES / max(size, 1), 2 * RUN, SAMPLE_FRAMES))
    if not decode_all and len(frames) > wanted:
        sampled = np.arange(len(frames)) // RUN % -(-len(frames) // wanted) == 0
        # Files that look cut short are added. In a bucket, that would take a request for each.
        ends = (filmed or is_url(folder) or _ends_well(frame_path(folder, image)) for image in frames.image)
        doubtful = ~np.fromiter(ends, bool)
        frames = frames[sampled | (doubtful & (doubtful.cumsum() <= wanted))]
    with ThreadPoolExecutor(usable_cores() * (4 if is_url(folder) else 1)) as pool:
        rows = [row for run in pool.map(read, Source(folder).runs(frames.image)) for row in run]
    return pd.DataFrame(
        rows, columns=["image", "status", "reason", "width_m", "length_m", "signature", "scale", "late_s"]
    )


def _views(plan: SurveyPlan, usable: pd.Series, model: Path) -> pd.DataFrame:
    """The model's chance that the camera looks forward, for a few frames of each camera that is in doubt."""
    frames = plan.frames[plan.frames.image.isin(usable) & plan.frames.camera.isin(cameras_to_judge(plan.rig))]
    frames = frames.sample(frac=1, random_state=0).groupby("camera").head(VIEWS_JUDGED)
    read = map(read_frame, Source(plan.folder).read(frames.image), repeat(plan.rig), frames.camera)
    chances = [load_detector(model, "cpu").see(frame.grey, frame.scale).forward for frame in read]
    return frames.assign(forward=np.array(chances, float))


def _ends_well(path: Path) -> bool:
    """A JPEG or PNG that was cut short lacks its end marker."""
    try:
        with path.open("rb", buffering=0) as file:
            file.seek(-16, os.SEEK_END)
            end = file.read()
    except OSError:
        return False
    return b"\xff\xd9" in end or b"IEND" in end or path.suffix.lower() in (".tif", ".tiff", ".bmp")


def _describe(check: SurveyCheck, plan: SurveyPlan, placement: Placement, read: pd.DataFrame) -> None:
    frames, seen = placement.frames, placement.seen
    check.notes += placement.notes
    check.duplicates = int((frames.status == "duplicate").sum())
    if scales := read.scale.dropna().unique().tolist():
        check.scale = ", ".join(f"{across:g} x {along:g}" for across, along in scales) + " mm a pixel (across x along)"
        length_m = float(placement.track.along_m.iloc[-1])
        area_m2 = ((seen.along_to_m - seen.along_from_m) * (seen.across_to_m - seen.across_from_m)).sum()
        check.length_km, check.lane_width_m = length_m / 1000, placement.lane_width_m
        check.coverage = float(area_m2 / (length_m * placement.lane_width_m))
        used = frames[frames.status == "ok"].sort_values("along_m")
        steps = used.along_m.groupby(plan.frames.camera).diff(-1).abs()
        check.overlap = float((1 - steps / used.length_m).clip(lower=0).mean()) if steps.notna().any() else 0.0
        if not 1.5 <= placement.lane_width_m <= 6:
            check.notes.append(f"A lane {placement.lane_width_m:.2f} m wide is unusual. Check the scale.")
    pictures_matter = plan.frames.chainage_m.isna().all() and not plan.rig.spacing_m
    if pictures_matter and check.decoded < check.frames:
        check.notes.append("Length and overlap allow for repeats only among the frames that were decoded.")
