"""What a delivery holds, worked out from its names and typed files."""

from collections.abc import Container
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from crackkit.locate.chainage import senses_of, tidy_chainage
from crackkit.locate.positions import locate
from crackkit.locate.slips import survey_date
from crackkit.locate.streams import assign_cameras, matching
from crackkit.scale import ScaleLike
from crackkit.shipped import SHIPPED
from crackkit.sources.deliveries import survey_folder
from crackkit.sources.encoded import is_video
from crackkit.sources.listing import list_footage, printable
from crackkit.sources.rig import Rig
from crackkit.sources.settings import SurveyFile, SurveyInfo, build_rig, read_settings
from crackkit.sources.source import Source
from crackkit.urls import lies_in


@dataclass(frozen=True)
class SurveyPlan:
    folder: Path
    name: str
    info: SurveyInfo
    rig: Rig
    # In drive order: image, camera, shot (shared by frames taken together), size, mtime_ns, chainage_m, latitude,
    # longitude, time (UTC). What the delivery does not say is null. A video's have `driven_m` and `speed` too.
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
    settings = read_settings(folder, rig)
    notes: list[str] = []
    images = [
        image for image in list_footage(folder, settings.values.camera.pattern, notes) if image not in leaving_out
    ]
    full_rig = build_rig(settings, mm_per_px, notes)
    frames, info = plan_frames(folder, images, settings.values, full_rig, notes)
    named = [folder / name for name in (settings.values.positions.file, settings.values.positions.log) if name]
    read = [path.resolve() for path in (settings.profile, *named) if path]
    read += [Path(full_rig.model)] if full_rig.model and full_rig.model not in SHIPPED else []
    linked = tuple(path for path in read if not lies_in(path, folder))
    stated = frozenset(settings.values.model_fields_set & SurveyInfo.model_fields.keys())
    return SurveyPlan(folder, printable(folder.name), info, full_rig, frames, notes, linked, stated)


def plan_frames(
    folder: Path, images: list[str], values: SurveyFile, rig: Rig | None, notes: list[str]
) -> tuple[pd.DataFrame, SurveyInfo]:
    """`images` may be videos. Only they need the `rig`."""
    patterns = {name: camera.pattern or values.camera.pattern for name, camera in values.cameras.items()}
    if rig and is_video(images[0]):
        from crackkit.locate.film.choosing import plan_film  # the decoder takes a while to import

        frames, day = plan_film(folder, matching(folder, images, values.camera.pattern), values, rig, notes)
    else:
        frames = assign_cameras(folder, images, patterns or {"": values.camera.pattern}, notes)
        frames, day = locate(folder, frames, values, notes)
    frames["chainage_m"] = tidy_chainage(folder, frames, notes)
    frames[["size", "mtime_ns"]] = list(map(Source(folder).stamp, frames.image))

    info = values.model_dump(include=set(SurveyInfo.model_fields), exclude_unset=True)
    by_chainage = {1: "increasing", -1: "decreasing"}.get(senses_of(frames).iloc[0])
    if "direction" not in info:
        info["direction"] = by_chainage or "increasing"
        notes.append(f"The direction is taken from the chainage: {info['direction']}.")
    elif {info["direction"], by_chainage} == {"increasing", "decreasing"}:
        notes.append(f"The direction is given as {info['direction']}, but the chainage is {by_chainage}. Check both.")
    info["date"] = survey_date(folder, values.date, day, notes)
    return frames, SurveyInfo(**info)
