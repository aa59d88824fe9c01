"""Each frame's chainage, fix and time, from the table, the log and EXIF; and the order in which they were driven."""

import datetime as dt
from pathlib import Path

import numpy as np
import pandas as pd

from crackkit.errors import CrackkitError
from crackkit.survey.exif import read_exif
from crackkit.survey.frame_table import read_frame_table
from crackkit.survey.gps import Plane, is_fix, stray_fixes
from crackkit.survey.logs import DAY_S, check_clock, positions_at, read_log
from crackkit.survey.settings import PositionSettings, SurveyFile, find_file
from crackkit.survey.streams import number_shots
from crackkit.typed.times import NO_DAY

LOG_SUFFIXES = (".gpx", ".nmea", ".nma")
EPOCH = pd.Timestamp(0, tz="UTC")


def locate(
    folder: Path, frames: pd.DataFrame, values: SurveyFile, notes: list[str]
) -> tuple[pd.DataFrame, dt.date | None]:
    """`frames` (image, camera) in drive order, with shot, chainage_m, latitude, longitude and time; and the date."""
    settings = values.positions
    found = _gather(folder, frames, values, notes)
    found["seconds"] = _seconds(folder, found, settings)
    found["shot"] = _shots(folder, frames, found)
    start = found.clock.dropna().head(1) + pd.Timedelta(seconds=settings.clock_offset_s or 0)
    day = start.iloc[0].date() if len(start) and start.iloc[0].year > NO_DAY.year else None

    # Cameras that fire together share whatever is known of one of them.
    shots = found.groupby("shot")[["line", "chainage_m", "latitude", "longitude", "seconds"]].first()
    shots["seconds"] = _steady(shots.seconds.to_numpy())
    if path := _find_log(folder, settings, shots, notes):
        log = read_log(path, shots.seconds.min())
        if day is None:
            shots["seconds"] += round((log.seconds.median() - shots.seconds.median()) / DAY_S) * DAY_S
            day = pd.Timestamp(shots.seconds.min(), unit="s").date()
        zone_known = settings.time_zone or settings.clock_offset_s is not None or found.utc_offset.notna().any()
        check_clock(path, log, shots.seconds.to_numpy(), bool(zone_known))
        shots["longitude"], shots["latitude"] = positions_at(log, shots.seconds.to_numpy())
        notes.append(f"Frames are matched by time to {path.name}.")

    shots = shots.iloc[_drive_order(shots, falling=values.direction == "decreasing")]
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


def _gather(folder: Path, frames: pd.DataFrame, values: SurveyFile, notes: list[str]) -> pd.DataFrame:
    """What the table says of each frame. EXIF stands in for the columns that it lacks."""
    settings = values.positions
    found = pd.DataFrame(index=frames.index)
    if table := folder / settings.file if settings.file else find_file(folder, "frames.csv"):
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


def _find_log(folder: Path, settings: PositionSettings, shots: pd.DataFrame, notes: list[str]) -> Path | None:
    timed = shots.seconds.notna().any()
    if settings.log and not timed:
        raise CrackkitError(f"{folder / settings.log}: the frames have no times to match. Give them in frames.csv.")
    if settings.log:
        return folder / settings.log
    logs = sorted(path for path in folder.glob("[!.]*") if _is_log(path))
    if not logs or shots.latitude.notna().any():
        return None
    if not timed:
        notes.append(f"{logs[0].name} is not used: the frames have no times to match it by.")
        return None
    if len(logs) > 1:
        names = ", ".join(log.name for log in logs)
        raise CrackkitError(f"{folder}: there are several logs ({names}). Set log under [positions] in survey.toml.")
    return logs[0]


def _is_log(path: Path) -> bool:
    if path.name.lower().endswith((".log", ".txt")) and path.is_file():
        with path.open("rb") as file:
            start = file.read(20_000)
        return b"RMC," in start or b"GGA," in start
    return path.name.lower().endswith(LOG_SUFFIXES)


def _steady(seconds: np.ndarray) -> np.ndarray:
    """Times in name order, with stray stamps put right and frames that share a second spread over it."""
    known = np.flatnonzero(np.isfinite(seconds))
    times = seconds[known]
    backward = np.flatnonzero(np.diff(times) < 0)
    if len(np.unique(times)) < 2 or len(backward) > len(times) / 4:  # the names are not in order of time
        return seconds
    padded = np.r_[-np.inf, times, np.inf]
    early = backward[padded[backward + 3] >= times[backward]] + 1  # the next stamp picks up again
    late = np.setdiff1d(backward[padded[backward] <= times[backward + 1]], early - 1)
    good = np.delete(known, np.r_[early, late])
    steady = seconds.copy()
    steady[known] = np.interp(known, good, _spread(seconds[good]))
    return steady


def _spread(times: np.ndarray) -> np.ndarray:
    ticks = np.flatnonzero(np.diff(times, prepend=np.nan) != 0)
    sizes = np.diff(ticks, append=len(times))
    if len(ticks) < 2 or sizes.max() == 1:
        return times
    # The first and last seconds are only partly filled, at the rate of the others.
    rates = np.maximum(sizes, np.median(sizes[1:-1]) if len(sizes) > 2 else sizes.max())
    rates[1:-1] = sizes[1:-1]
    rank = np.arange(len(times)) - np.repeat(ticks, sizes)
    rank[: sizes[0]] += int(rates[0] - sizes[0])
    tick_s = np.median(abs(np.diff(times[ticks]))).clip(max=1)
    return times + tick_s * rank / np.repeat(rates, sizes)


def _drive_order(shots: pd.DataFrame, falling: bool) -> np.ndarray:
    """By time, by name or by line of the table: the first of these that does not make the vehicle leap about."""
    by_name = np.arange(len(shots))
    if shots.chainage_m.notna().any():
        places = shots.chainage_m.to_numpy()
    elif shots.latitude.notna().any():
        places = Plane(shots).points
    else:
        return by_name
    by_time, by_line = (np.argsort(shots[key].ffill().bfill().to_numpy(), kind="stable") for key in ("seconds", "line"))
    orders = [by_time, by_name, by_line]
    paths = [abs(np.diff(places[order][np.isfinite(places[order])])).sum() for order in orders]
    order = next(order for order, path in zip(orders, paths, strict=True) if path <= 1.05 * min(paths))
    chainage = shots.chainage_m.iloc[order].dropna()
    steps = np.diff(chainage)
    if len(steps) > 2 and min(paths) > 1.5 * np.ptp(chainage) and np.mean(steps[1:] * steps[:-1] < 0) > 0.4:
        # No vehicle turns at every other frame: nothing but the chainage says anything of the order.
        return np.argsort(shots.chainage_m.to_numpy() * (-1 if falling else 1), kind="stable")
    return order
