"""What a delivery holds, worked out from its names and typed files."""

import os
from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from crackkit.detect.model_file import SHIPPED
from crackkit.errors import CrackkitError
from crackkit.scale import ScaleLike
from crackkit.survey.chainage import senses_of, tidy_chainage
from crackkit.survey.images import frame_path, list_images, printable
from crackkit.survey.positions import locate
from crackkit.survey.rig import Rig
from crackkit.survey.settings import SurveyFile, SurveyInfo, build_rig, read_settings
from crackkit.survey.slips import survey_date
from crackkit.survey.streams import assign_cameras


@dataclass(frozen=True)
class SurveyPlan:
    folder: Path
    name: str
    info: SurveyInfo
    rig: Rig
    # In drive order: image, camera, shot (shared by frames taken together), size, mtime_ns, chainage_m, latitude,
    # longitude, time (UTC). What the delivery does not say is null.
    frames: pd.DataFrame
    notes: list[str]
    linked: tuple[Path, ...] = ()  # files outside the folder that the plan depends on
    stated: frozenset[str] = frozenset()  # the fields of `info` that were typed


def plan_survey(
    folder: Path | str,
    *,
    mm_per_px: ScaleLike | None = None,
    rig: Path | str | None = None,
    leaving_out: Container[str] = (),
) -> SurveyPlan:
    """List, order and locate a folder's frames. `rig` is a profile that many surveys share."""
    folder = survey_folder(folder)
    images = [image for image in list_frames(folder) if image not in leaving_out]
    settings = read_settings(folder, rig)
    notes: list[str] = []
    full_rig = build_rig(settings, mm_per_px, notes)
    frames, info = plan_frames(folder, images, settings.values, notes)
    named = [folder / name for name in (settings.values.positions.file, settings.values.positions.log) if name]
    read = [path.resolve() for path in (settings.profile, *named) if path]
    read += [Path(full_rig.model)] if full_rig.model and full_rig.model not in SHIPPED else []
    linked = tuple(path for path in read if not path.is_relative_to(folder.resolve()))
    stated = frozenset(settings.values.model_fields_set & SurveyInfo.model_fields.keys())
    return SurveyPlan(folder, printable(folder.name), info, full_rig, frames, notes, linked, stated)


def survey_folder(folder: Path | str) -> Path:
    path = Path(os.path.abspath(folder))  # noqa: PTH100 (a link keeps its own name, which is the survey's)
    if not path.is_dir():
        problem = "this is a file" if path.exists() else "no such folder"
        raise CrackkitError(f"{folder}: {problem}. Give the folder that holds the survey's pictures.")
    return path


def list_frames(folder: Path) -> list[str]:
    return [printable(name) for name in list_images(folder)]


def plan_frames(
    folder: Path, images: list[str], values: SurveyFile, notes: list[str]
) -> tuple[pd.DataFrame, SurveyInfo]:
    """The part of planning that needs no scale."""
    patterns = {name: camera.pattern or values.camera.pattern for name, camera in values.cameras.items()}
    frames = assign_cameras(folder, images, patterns or {"": values.camera.pattern}, notes)
    frames, day = locate(folder, frames, values, notes)
    frames["chainage_m"] = tidy_chainage(folder, frames, notes)
    stats = (frame_path(folder, image).stat() for image in frames.image)
    frames[["size", "mtime_ns"]] = [(stat.st_size, stat.st_mtime_ns) for stat in stats]

    info = values.model_dump(include=set(SurveyInfo.model_fields), exclude_unset=True)
    by_chainage = {1: "increasing", -1: "decreasing"}.get(senses_of(frames).iloc[0])
    if "direction" not in info:
        info["direction"] = by_chainage or "increasing"
        notes.append(f"The direction is taken from the chainage: {info['direction']}.")
    elif {info["direction"], by_chainage} == {"increasing", "decreasing"}:
        notes.append(f"The direction is given as {info['direction']}, but the chainage is {by_chainage}. Check both.")
    if "surface" not in info:
        notes.append("The surface is taken to be asphalt.")
    info["date"] = survey_date(folder, values.date, day, notes)
    return frames, SurveyInfo(**info)
