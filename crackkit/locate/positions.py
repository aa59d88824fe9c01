"""Each frame's chainage, fix and time, from the table, the log and EXIF; and the order in which they were driven."""

import datetime as dt
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from crackkit.errors import CrackkitError
from crackkit.locate.exif import read_exif
from crackkit.locate.frame_table import find_frame_table, read_frame_table
from crackkit.locate.gps import GAP_S, is_fix, stray_fixes
from crackkit.locate.log_formats import DAY_S
from crackkit.locate.logs import check_clock, find_logs, positions_at, read_logs
from crackkit.locate.order import drive_order, steady_times
from crackkit.locate.streams import number_shots
from crackkit.sources.listing import list_files, printable
from crackkit.sources.settings import PositionSettings, SurveyFile
from crackkit.typed.times import NO_DAY

OTHER_TRACKS = (".kml", ".kmz", ".tcx", ".fit", ".igc", ".srt", ".gpx.gz", ".gpx.zip", ".nmea.gz")
EPOCH = pd.Timestamp(0, tz="UTC")


def locate(
    folder: Path, frames: pd.DataFrame, values: SurveyFile, notes: list[str]
) -> tuple[pd.DataFrame, dt.date | None]:
    """`frames` (image, camera) in drive order, with shot, chainage_m, latitude, longitude and time; and the date."""
    settings, files = values.positions, list_files(folder)
    found = _gather(folder, files, frames, values, notes)
    found["seconds"] = _seconds(folder, found, settings)
    found["shot"] = _shots(folder, frames, found)

    # Cameras that fire together share whatever is known of one of them.
    shared = ["image", "line", "chainage_m", "latitude", "longitude", "seconds"]
    shots = found.join(frames.image).groupby("shot")[shared].first()
    shots["seconds"], clock_trusted = steady_times(shots.seconds.to_numpy(), shots.image.tolist(), notes)
    day = _first_day(found, shots.seconds.sort_values() if clock_trusted else shots.seconds, settings)
    if logs := _logs_to_use(folder, files, settings, shots, notes):
        log = read_logs(folder, logs, shots.seconds.to_numpy(), day is not None, notes)
        if day is None:
            shots["seconds"] += _day_of_log(folder, log, shots.seconds)
            day = _date(shots.seconds.min())
        zone_known = settings.time_zone or settings.clock_offset_s is not None or found.utc_offset.notna().any()
        check_clock(folder, log, shots.seconds.to_numpy(), bool(zone_known))
        shots["longitude"], shots["latitude"] = positions_at(log, shots.seconds.to_numpy())
        used = log.file[log.seconds.between(shots.seconds.min() - GAP_S, shots.seconds.max() + GAP_S)].unique()
        notes.append(f"Frames are matched by time to {', '.join(used if len(used) else log.file.unique())[:200]}.")

    shots = shots.iloc[drive_order(shots, clock_trusted, falling=values.direction == "decreasing")]
    shots["order"] = range(len(shots))
    if (known := shots.dropna(subset="latitude")).size:
        shots.loc[known.index[stray_fixes(known)], ["latitude", "longitude"]] = np.nan
    own = shots.loc[found.shot].set_index(frames.index)
    located = frames.assign(
        shot=own.order,
        chainage_m=found.chainage_m.fillna(own.chainage_m),
        latitude=own.latitude,
        longitude=own.longitude,
        time=pd.to_datetime((own.seconds * (1000 if day else np.nan)).round(), unit="ms", utc=True),
    )
    return located.sort_values("shot", kind="stable", ignore_index=True), day


def _gather(
    folder: Path, files: Sequence[str], frames: pd.DataFrame, values: SurveyFile, notes: list[str]
) -> pd.DataFrame:
    """What the table says of each frame. EXIF stands in for the columns that it lacks."""
    settings = values.positions
    found = pd.DataFrame(index=frames.index)
    if table := folder / settings.file if settings.file else find_frame_table(folder, files, notes):
        found = read_frame_table(table, frames, settings, values.date, notes).reindex(frames.index)
    found = found.reindex(columns=["line", "chainage_m", "latitude", "longitude", "clock", "utc_offset"])
    pairs = (["latitude", "longitude"], ["clock", "utc_offset"])
    if lacking := [column for pair in pairs if found[pair[0]].isna().all() for column in pair]:
        found[lacking] = read_exif(folder, frames.image)[lacking]
    found.loc[~is_fix(found.longitude, found.latitude), ["latitude", "longitude"]] = np.nan
    return found


def _seconds(folder: Path, found: pd.DataFrame, settings: PositionSettings) -> pd.Series:
    """Seconds since 1970 UTC."""
    try:
        local = found.clock.dt.tz_localize(settings.zone, ambiguous="infer", nonexistent="shift_forward")
    except ValueError:
        raise CrackkitError(
            f'{folder}: the clocks changed in {settings.time_zone} at this hour. Give time_zone as an offset: "+02:00".'
        ) from None
    stated = (found.clock - found.utc_offset).dt.tz_localize("UTC")
    return (stated.fillna(local.dt.tz_convert("UTC")) - EPOCH).dt.total_seconds() + (settings.clock_offset_s or 0)


def _shots(folder: Path, frames: pd.DataFrame, found: pd.DataFrame) -> pd.Series:
    if (shots := number_shots(frames)) is not None:
        return shots
    for column in ("seconds", "chainage_m"):
        if found[column].notna().all():
            return found[column].rank(method="dense").astype(int)
    counts = ", ".join(f"{camera} has {count}" for camera, count in frames.camera.value_counts().items())
    raise CrackkitError(
        f"{folder}: the cameras' frames do not pair up by number ({counts}). List their chainages in frames.csv."
    )


def _logs_to_use(
    folder: Path, files: Sequence[str], settings: PositionSettings, shots: pd.DataFrame, notes: list[str]
) -> list[str]:
    timed = shots.seconds.notna().any()
    if settings.log and not timed:
        raise CrackkitError(f"{folder / settings.log}: the frames have no times to match. Give them in frames.csv.")
    logs = find_logs(folder, files, settings.log)
    located = shots.latitude.notna().mean() >= 0.5
    if logs and not settings.log and (located or not timed):
        cause = "have fixes of their own" if located else "have no times to match it by"
        notes.append(f"{printable(logs[0])} is not used: the frames {cause}.")
        return []
    if not logs and not located and (tracks := [name for name in files if name.lower().endswith(OTHER_TRACKS)]):
        notes.append(f"{printable(tracks[0])} is not read. If it is the drive's track, export it as GPX.")
    return logs


def _first_day(found: pd.DataFrame, seconds: pd.Series, settings: PositionSettings) -> dt.date | None:
    """The date of the first of `seconds`, on the clock that the frames were stamped by."""
    if seconds.isna().all():
        return None
    ahead_s = ((found.clock.dt.tz_localize("UTC") - EPOCH).dt.total_seconds() - found.seconds).median()
    return _date(round(seconds.dropna().iloc[0] + ahead_s + (settings.clock_offset_s or 0), 3))


def _date(seconds: float) -> dt.date | None:
    day = pd.Timestamp(seconds, unit="s").date()
    return day if day.year > NO_DAY.year else None


def _day_of_log(folder: Path, log: pd.DataFrame, seconds: pd.Series) -> float:
    """The whole days that take times without a date to the log."""
    if np.ptp(log.seconds.quantile([0.01, 0.99], interpolation="nearest")) > 0.75 * DAY_S:
        raise CrackkitError(
            f"{folder}: the frames' times have no date, and the logs cover several days. Set date in survey.toml."
        )
    return round((log.seconds.median() - seconds.median()) / DAY_S) * DAY_S
