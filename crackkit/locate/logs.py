"""GPX and NMEA logs, and where they put a frame taken at a given time."""

import fnmatch
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from pyproj import Geod

from crackkit.errors import CrackkitError
from crackkit.locate.gps import DRIFT_M, GAP_M, GAP_S, Plane, follow, is_fix, smooth, stray_fixes
from crackkit.locate.log_formats import DAY_S, is_log, read_fixes
from crackkit.locate.streams import fold
from crackkit.sources.listing import printable

# GPS sends its week in ten bits, so a receiver that has outlived its firmware dates its fixes 1024 weeks early.
ROLLOVER_S = 1024 * 7 * DAY_S
PAUSE_S = 600.0  # a log that is silent for longer was switched off
SILENCE_S = 2.0  # another log fills in where the first has no fix this near
APART_M = 50.0  # two receivers on one vehicle agree better than this


def find_logs(folder: Path, files: Sequence[str], named: str | None) -> list[str]:
    """The file or pattern `named` in survey.toml, or else every log in and below the folder."""
    if not named:
        return [name for name in files if is_log(folder, name)]
    if (folder / named).is_file():
        return [named]
    if found := [name for name in files if fnmatch.fnmatchcase(fold(name), fold(named))]:
        return found
    raise CrackkitError(f"{folder / named}: no such file. Check log under [positions].")


def read_logs(folder: Path, names: Sequence[str], seconds: np.ndarray, dated: bool, notes: list[str]) -> pd.DataFrame:
    """`seconds`, `longitude`, `latitude` and `file` of the good fixes, in time order.

    `seconds` are the frames' times. They give a log without dates its day, if they are `dated` themselves.
    """
    first_s, last_s = np.nanmin(seconds), np.nanmax(seconds)
    logs = []
    for name in names:
        log = pd.DataFrame(read_fixes(folder / name, first_s), columns=["seconds", "longitude", "latitude"])
        log = log[is_fix(log.longitude, log.latitude) & log.seconds.notna()]
        latest_s = (last_s if dated else pd.Timestamp.now("UTC").timestamp()) + DAY_S
        rollovers = ((latest_s - log.seconds) // ROLLOVER_S).clip(lower=0) * (log.seconds > ROLLOVER_S / 2)
        if dated:
            rollovers *= log.seconds + rollovers * ROLLOVER_S > first_s - DAY_S
        if rollovers.any():
            notes.append(f"{printable(name)} is dated 1024 weeks early, as by an old receiver. That is put right.")
        log = log.assign(seconds=log.seconds + rollovers * ROLLOVER_S, file=printable(name))
        if len(log := log.drop_duplicates("seconds").sort_values("seconds")) > 1:
            logs.append(log[~stray_fixes(log)])
    if not logs:
        raise CrackkitError(
            f"{folder / names[0]}: no fixes with times, so frames cannot be matched to it. Export a timed track."
        )
    return _joined(folder, logs)


def _joined(folder: Path, logs: list[pd.DataFrame]) -> pd.DataFrame:
    """The fullest log, with what the others add. Two that run together are not mixed, or the path would zigzag."""
    joined, *others = sorted(logs, key=len, reverse=True)
    for log in others:
        both = pd.merge_asof(
            log, joined, on="seconds", direction="nearest", tolerance=SILENCE_S, suffixes=("", "_other")
        )
        clock = joined.seconds
        shared = both.file_other.notna() & both.seconds.between(clock.iloc[0], clock.iloc[-1])
        if shared.sum() > 2:
            there = (np.interp(both.seconds[shared], clock, joined[axis]) for axis in ("longitude", "latitude"))
            apart_m = np.median(
                Geod(ellps="WGS84").inv(both.longitude[shared].to_numpy(), both.latitude[shared].to_numpy(), *there)[2]
            )
            if apart_m > APART_M:
                raise CrackkitError(
                    f"{folder}: {both.file_other[shared].iloc[0]} and {both.file[0]} are {apart_m:.0f} m apart at the "
                    'same time. Name this survey\'s under [positions] in survey.toml: log = "van1_*.gpx".'
                )
        joined = pd.concat([joined, log[~shared.to_numpy()]]).sort_values("seconds")
    return joined


def positions_at(log: pd.DataFrame, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Longitude and latitude; NaN before the log, after it and in its gaps."""
    plane, clock = Plane(log), log.seconds.to_numpy()
    points = smooth(plane.points, clock)
    moved = abs(np.diff(points))
    gaps = (moved > GAP_M) | ((np.diff(clock) > GAP_S) & (moved > 2 * DRIFT_M))
    return plane.to_degrees(follow(points, clock, seconds, 1.0, gaps))


def check_clock(folder: Path, log: pd.DataFrame, seconds: np.ndarray, zone_known: bool) -> None:
    """Refuse frames whose times miss the log, or that would fit it as well in another time zone."""
    times, clock = np.sort(seconds[np.isfinite(seconds)]), log.seconds.to_numpy()
    paused = np.diff(clock) > PAUSE_S
    starts, ends = clock[np.r_[True, paused]], clock[np.r_[paused, True]]
    offsets = np.arange(-12, 14.1, 0.5) * 3600
    shifted = offsets[:, None]
    inside = (np.searchsorted(times, ends + 1 + shifted, "right") - np.searchsorted(times, starts - 1 + shifted)).sum(1)
    as_utc = inside[offsets == 0][0]
    rivals = offsets[(inside >= max(as_utc, 1)) & (inside == inside.max()) & (offsets != 0)]
    if as_utc and (zone_known or not rivals.size):
        return
    run = abs((starts + ends) / 2 - np.median(times)).argmin()
    path = folder / log.file.iloc[np.searchsorted(clock, starts[run])]
    spans = [f"{_clock(first)} to {_clock(last)}" for first, last in (times[[0, -1]], (starts[run], ends[run]))]
    cure = "Set time_zone or clock_offset_s under [positions] in survey.toml."
    if rivals.size and not zone_known:
        hours = min(rivals, key=lambda offset: (offset % 3600, abs(offset))) / 3600
        zone = f"{'+' if hours > 0 else '-'}{int(abs(hours)):02}:{int(abs(hours) % 1 * 60):02}"
        cure = f'If that is local time, set time_zone = "{zone}" or the like under [positions] in survey.toml'
        cure += '; if not, time_zone = "UTC".' if as_utc else "."
    raise CrackkitError(f"{path}: the log runs from {spans[1]} UTC, and the frames from {spans[0]}. {cure}")


def _clock(seconds: float) -> str:
    return f"{pd.Timestamp(seconds, unit='s'):%Y-%m-%d %H:%M:%S}"
