"""Slips of the keyboard that would give numbers which look right: in the date, and in the scale."""

import datetime as dt
from itertools import islice
from pathlib import Path
from statistics import median

import pandas as pd

from crackkit.errors import CrackkitError, FrameRejected
from crackkit.frames.decoding import decode
from crackkit.frames.reading import QUARTER_TURNS
from crackkit.locate.scale_along import check_scale_along
from crackkit.sources.rig import Rig
from crackkit.sources.source import Source
from crackkit.urls import side_by_side

# A lane is 2.5 to 4.5 m wide. These take in one wheel path or three lanes, but no lane with its decimal point moved.
NARROWEST_M, WIDEST_M = 0.5, 12.0
TIMES_THE_LANE = 5
FRAMES_TRIED = 5
# Half a year out is a slip in the year. A clock that was never set, or has rolled over, is many years behind.
WRONG_YEAR, UNSET_CLOCK = dt.timedelta(days=183), dt.timedelta(days=5 * 365)


def survey_date(folder: Path, typed: dt.date | None, of_frames: dt.date | None, notes: list[str]) -> dt.date | None:
    """The date decides which survey of a road counts, so one that cannot be right is refused."""
    latest = dt.date.today() + dt.timedelta(days=1)  # it may be tomorrow where the vehicle is
    if (day := typed or of_frames) and day > latest:
        source = "its date is" if typed else "its frames are dated"
        other = f", and its frames are dated {of_frames}" if typed and of_frames else ""
        raise CrackkitError(
            f"{folder}: {source} {day}, which is in the future{other}. Set the true date in survey.toml."
        )
    if not typed:
        notes.append(f"The date is that of the frames: {day}." if day else "The date is not known.")
    elif of_frames and abs(typed - of_frames) > dt.timedelta(days=1):
        clash = f"date is given as {typed}, but the frames are dated {of_frames}."
        if abs(typed - of_frames) > WRONG_YEAR and typed - UNSET_CLOCK < of_frames <= latest:
            seconds = (typed - of_frames).total_seconds()
            raise CrackkitError(
                f"{folder}: the {clash} Correct the date in survey.toml or, if the camera's clock was wrong, add "
                f"{seconds:.0f} to clock_offset_s under [positions]."
            )
        notes.append(f"The {clash} The given date is used.")
    return day


def check_scale(folder: Path, frames: pd.DataFrame, rig: Rig) -> None:
    """Refuse a scale at which the pictures cannot be of a lane. A few of each camera's are decoded."""
    _check_width(folder, frames, rig)
    check_scale_along(folder, frames, rig)


def _check_width(folder: Path, frames: pd.DataFrame, rig: Rig) -> None:
    widths = [_width_m(folder, own["image"], rig, str(camera)) for camera, own in frames.groupby("camera")]
    if not all(widths):
        return
    width_m, lane_m = sum(widths), rig.lane_width_m
    least, most = (lane_m / TIMES_THE_LANE, lane_m * TIMES_THE_LANE) if lane_m else (NARROWEST_M, WIDEST_M)
    if not least <= round(width_m, 3) <= most:
        lane = f"the lane is {lane_m:g} m wide" if lane_m else "no lane is"
        raise CrackkitError(
            f"{folder}: at this scale the pictures show a road {width_m:.2f} m wide, and {lane}. Check --mm-per-px or "
            "mm_per_px: it is in millimetres. If it is right, set lane_width_m under [camera] to the width to score."
        )


def _width_m(folder: Path, images: pd.Series, rig: Rig, name: str) -> float:
    """0 where it cannot be told, or the camera faces forward and so has no scale of its own."""
    camera = rig.cameras[name]
    if camera.forward or camera.mm_per_px is None:
        return 0
    sideways = QUARTER_TURNS[camera.travel] % 2

    def width_px(image: str) -> int:
        try:
            return decode(Source(folder).read_one(image)).shape[1 - sideways]
        except (FrameRejected, OSError):
            return 0

    tried = images.sample(min(len(images), 4 * FRAMES_TRIED), random_state=0)
    widths = list(islice(filter(None, side_by_side(folder, width_px, tried)), FRAMES_TRIED))
    return median(widths or [0]) * camera.mm_per_px[sideways] / 1000
