"""survey.toml, and the rig profile that it may share with other surveys."""

import datetime as dt
import difflib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo

import pandas as pd
from pydantic import BeforeValidator, Field, StringConstraints, field_validator

from crackkit.errors import CrackkitError
from crackkit.scale import Scale, ScaleLike
from crackkit.shipped import SHIPPED
from crackkit.sources.rig import USUAL_LANE_M, Camera, Folded, Mounting, Rig, ground_to_pixels
from crackkit.sources.settings_file import find_settings
from crackkit.spelling import plain_lane
from crackkit.surfaces import pavement_of
from crackkit.typed.tables import heading_key
from crackkit.typed.times import offset_minutes, parse_times
from crackkit.typed.toml import Settings, read_toml, validate
from crackkit.urls import is_url, local_path, path_or_url

DIRECTIONS = {"increasing": ("+", "inc", "rising"), "decreasing": ("-", "dec", "falling")}
COLUMNS = ("image", "chainage_m", "latitude", "longitude", "time", "date")
UNITS = {
    "m": ("metres", "meters", "metre", "meter"),
    "km": ("kilometres", "kilometers"),
    "mi": ("miles", "mile"),
    "ft": ("feet",),
}


def _usual_word(words: dict[str, tuple[str, ...]]) -> BeforeValidator:
    usual = {spelling: word for word, others in words.items() for spelling in (word, *others)}

    def respell(typed: Any) -> Any:
        word = heading_key(str(typed)) or str(typed).strip()
        if word not in usual and (close := difflib.get_close_matches(word, words, 1, 0.75)):
            raise ValueError(f'did you mean "{close[0]}"?')
        return usual.get(word, typed)

    return BeforeValidator(respell)


Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Surface = Annotated[
    Literal["asphalt", "concrete", "jrcp", "crcp"],
    _usual_word({"asphalt": (), "concrete": ()}),
    BeforeValidator(lambda typed: pavement_of(str(typed))),  # runs first
]


class SurveyInfo(Settings):
    route: Label | None = None
    direction: Annotated[Label, _usual_word(DIRECTIONS)] = "increasing"
    lane: Label = "1"
    surface: Surface | None = None  # None leaves it to the pictures
    date: dt.date | None = None
    control: bool = False  # a run to check the vehicle, which is no part of the network's condition

    @field_validator("lane")
    @classmethod
    def _plain_number(cls, lane: str) -> str:
        return plain_lane(lane)

    @field_validator("date", mode="before")
    @classmethod
    def _any_spelling(cls, value: Any) -> dt.date | None:
        if type(value) is dt.date or re.fullmatch(r"\d{4}-\d\d-\d\d", str(value)):  # as a store reads it back, often
            return value
        return parse_times(pd.Series([str(value).strip()])).clock[0].date() if value else None


class PositionSettings(Settings):
    file: str | None = None  # the table, if it is not frames.csv
    log: str | None = None
    columns: dict[str, str] = Field(default={})
    chainage_unit: Annotated[Literal["m", "km", "mi", "ft"], _usual_word(UNITS)] | None = None
    date_order: Annotated[Literal["dmy", "mdy"], Folded] | None = None
    start: dt.datetime | None = None  # of a video's first frame
    time_zone: str | None = None
    clock_offset_s: float | None = Field(default=None, ge=-2e9, le=2e9)  # added to the frames' times

    @property
    def zone(self) -> dt.tzinfo:
        return _zone(self.time_zone or "UTC")

    @field_validator("columns")
    @classmethod
    def _known_columns(cls, columns: dict[str, str]) -> dict[str, str]:
        columns = {"chainage_m" if name == "chainage" else name: heading for name, heading in columns.items()}
        if unknown := columns.keys() - COLUMNS:
            raise ValueError(f"{min(unknown)} is not one of {', '.join(COLUMNS)}")
        return columns

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            _zone(name)
        except (KeyError, ValueError, OSError):
            raise ValueError('expected a zone such as "Europe/Prague", "+02:00" or "UTC"') from None
        return name


class CameraTable(Camera, Mounting):
    """[camera]: the one camera, or what several have in common."""


class SurveyFile(SurveyInfo):
    rig: str | None = None
    model: Label | None = None
    camera: CameraTable = CameraTable()
    cameras: dict[str, Camera] = Field(default={})
    positions: PositionSettings = PositionSettings()


@dataclass(frozen=True)
class SurveySettings:
    values: SurveyFile  # survey.toml over its profile
    place: str  # where to send someone who has to correct them
    profile: Path | None
    notes: list[str]

    @property
    def scales(self) -> list[list[float]]:
        """Those that the files state."""
        cameras = (self.values.camera, *self.values.cameras.values())
        return [list(camera.mm_per_px) for camera in cameras if camera.mm_per_px]


def read_settings(folder: Path, profile: Path | str | None = None, *, own_rig: bool = True) -> SurveySettings:
    """A profile that survey.toml names is used before the one passed in, if it may be its `own_rig`."""
    notes: list[str] = []
    path = find_settings(folder, notes)
    own, home = (read_toml(path, SurveyFile), path.parent) if path else (SurveyFile(), folder)
    profile = _named_from(home, own.rig) if own.rig and own_rig else path_or_url(profile) if profile else None
    shared = read_toml(profile, SurveyFile) if profile else SurveyFile()
    place = str(path or profile or folder / "survey.toml")
    merged = _overlay(shared.model_dump(exclude_unset=True), own.model_dump(exclude_unset=True))
    if merged.get("model") not in (None, *SHIPPED):  # named from beside the file that names it
        beside = profile.resolve().parent if profile and not own.model else home.resolve()
        merged["model"] = os.path.abspath(local_path(_named_from(beside, merged["model"])))  # noqa: PTH100
    for key in ("file", "log"):  # named from beside survey.toml
        if home != folder and (name := merged.get("positions", {}).get(key)):
            merged["positions"][key] = str(home.relative_to(folder) / name)
    return SurveySettings(validate(merged, SurveyFile, place), place, profile.resolve() if profile else None, notes)


def _named_from(folder: Path, name: str) -> Path:
    return path_or_url(name) if is_url(name) else folder / name.replace("\\", "/")


def build_rig(settings: SurveySettings, mm_per_px: ScaleLike | None, notes: list[str]) -> Rig:
    """Each camera with all its settings, checked to be enough to measure with."""
    values = settings.values
    notes += settings.notes
    common = values.camera.model_dump(exclude_unset=True, exclude=set(Mounting.model_fields))
    scale = {} if mm_per_px is None else {"mm_per_px": Scale.of(mm_per_px)}
    cameras = {}
    for name, own in (values.cameras or {"": Camera()}).items():
        keys = common | own.model_dump(exclude_unset=True)
        if scale and keys.get("mm_per_px") not in (None, scale["mm_per_px"]):
            notes.append(f"--mm-per-px is used in place of the mm_per_px in {Path(settings.place).name}.")
        cameras[name] = camera = Camera.model_validate(keys | scale)
        if problem := _lack(camera, several=len(values.cameras) > 1):
            raise CrackkitError(f"{settings.place}: " + problem.format(f"[cameras.{name}]" if name else "[camera]"))
    rig = Rig(cameras=cameras, model=values.model, **values.camera.model_dump(include=set(Mounting.model_fields)))
    forward = any(camera.forward for camera in cameras.values())
    if forward:
        notes.append("A camera faces forward: only its near strip is used, and its widths are unreliable.")
    elif not any("travel" in camera.model_fields_set for camera in cameras.values()):
        notes.append("The vehicle is taken to drive up the picture.")
    if rig.model:
        notes.append(f"The rig has its own model, {Path(rig.model).name}.")
    if rig.lane_width_m is None:
        notes.append(f"The lane is taken to be {f'{USUAL_LANE_M} m wide' if forward else 'the whole width pictured'}.")
    return rig


def _lack(camera: Camera, several: bool) -> str | None:
    pose = [camera.height_m, camera.pitch_deg, camera.focal_px]
    if pose.count(None) not in ((3,) if camera.ground_points else (0, 3)) or (camera.strip_m and not camera.forward):
        return "a forward camera needs either ground_points, or all of height_m, pitch_deg and focal_px, under {}."
    if (camera.yaw_deg or camera.distortion) and not camera.height_m:
        return "yaw_deg and distortion go with height_m, pitch_deg and focal_px, under {}."
    if camera.ground_points and ground_to_pixels(camera, (0, 0)) is None:
        return (
            "the ground_points under {} are not the corners of one patch of road. Give [x px, y px, right m, ahead m]."
        )
    if not camera.forward and camera.mm_per_px is None:
        return "the scale is not given. Pass --mm-per-px (such as 2.0), or set mm_per_px under {} in this file."
    if several and not {"pattern", "offset_m"} <= camera.model_fields_set:
        return 'each of several cameras needs its files and its place. Set pattern = "left/*" and offset_m under {}.'
    return None


def _overlay(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    tables = {key: _overlay(below.get(key, {}), value) for key, value in above.items() if isinstance(value, dict)}
    return below | above | tables


def _zone(name: str) -> dt.tzinfo:
    if re.fullmatch(r"(?i)Z|UTC|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?", name):
        return dt.timezone(dt.timedelta(minutes=offset_minutes(name)))
    return ZoneInfo(name)
