"""GPX and NMEA logs, and where they put a frame taken at a given time."""

import datetime as dt
from collections.abc import Iterator
from pathlib import Path

import gpxpy
import gpxpy.gpx
import numpy as np
import pandas as pd
import pynmea2

from crackkit.errors import CrackkitError
from crackkit.survey.gps import DRIFT_M, GAP_M, GAP_S, Plane, follow, is_fix, smooth, stray_fixes
from crackkit.typed.text import read_text

DAY_S = 86_400

Fix = tuple[float, float, float]  # seconds since 1970, longitude, latitude


def read_log(path: Path, near_s: float) -> pd.DataFrame:
    """`seconds`, `longitude` and `latitude` of the good fixes, in time order. `near_s` dates a log without dates."""
    if not path.is_file():
        raise CrackkitError(f"{path}: no such file. Check log under [positions].")
    fixes = _gpx_fixes(path) if path.suffix.lower() == ".gpx" else _nmea_fixes(path, near_s)
    log = pd.DataFrame(fixes, columns=["seconds", "longitude", "latitude"], dtype=float)
    log = log[is_fix(log.longitude, log.latitude)].drop_duplicates("seconds").sort_values("seconds")
    if len(log) < 2:
        raise CrackkitError(f"{path}: no fixes with times, so frames cannot be matched to it. Export a timed track.")
    return log[~stray_fixes(log)]


def positions_at(log: pd.DataFrame, seconds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Longitude and latitude; NaN before the log, after it and in its gaps."""
    plane, clock = Plane(log), log.seconds.to_numpy()
    points = smooth(plane.points, clock)
    moved = abs(np.diff(points))
    gaps = (moved > GAP_M) | ((np.diff(clock) > GAP_S) & (moved > 2 * DRIFT_M))
    return plane.to_degrees(follow(points, clock, seconds, 1.0, gaps))


def check_clock(path: Path, log: pd.DataFrame, seconds: np.ndarray, zone_known: bool) -> None:
    """Refuse frames whose times miss the log, or that would fit it as well in another time zone."""
    times = np.sort(seconds[np.isfinite(seconds)])
    start, end = log.seconds.iloc[0] - 1, log.seconds.iloc[-1] + 1
    offsets = np.arange(-12, 14.1, 0.5) * 3600
    inside = np.searchsorted(times, end + offsets, "right") - np.searchsorted(times, start + offsets)
    as_utc = inside[offsets == 0][0]
    rivals = offsets[(inside >= max(as_utc, 1)) & (inside == inside.max()) & (offsets != 0)]
    if as_utc and (zone_known or not rivals.size):
        return
    spans = [f"{_clock(first)} to {_clock(last)}" for first, last in ((times[0], times[-1]), (start + 1, end - 1))]
    cure = "Set time_zone or clock_offset_s under [positions] in survey.toml."
    if rivals.size and not zone_known:
        hours = min(rivals, key=lambda offset: (offset % 3600, abs(offset))) / 3600
        zone = f"{'+' if hours > 0 else '-'}{int(abs(hours)):02}:{int(abs(hours) % 1 * 60):02}"
        cure = f'If that is local time, set time_zone = "{zone}" or the like under [positions] in survey.toml'
        cure += '; if not, time_zone = "UTC".' if as_utc else "."
    raise CrackkitError(f"{path}: the log runs from {spans[1]} UTC, and the frames from {spans[0]}. {cure}")


def _clock(seconds: float) -> str:
    return f"{pd.Timestamp(seconds, unit='s'):%Y-%m-%d %H:%M:%S}"


def _gpx_fixes(path: Path) -> Iterator[Fix]:
    try:
        gpx = gpxpy.parse(read_text(path))
    except (gpxpy.gpx.GPXException, ValueError) as error:
        raise CrackkitError(f"{path}: not valid GPX ({error}). Export the log again.") from None
    for point in gpx.walk(only_points=True):
        if point.time and point.type_of_gpx_fix != "none":
            yield point.time.replace(tzinfo=point.time.tzinfo or dt.UTC).timestamp(), point.longitude, point.latitude


def _nmea_fixes(path: Path, near_s: float) -> np.ndarray:
    rows = []
    # Serial logs hold binary noise and broken lines; checksums sort them out.
    for line in path.read_text("ascii", "replace").splitlines():
        line = line[line.find("$") :].strip()
        if line[3:6] not in ("RMC", "GGA", "GLL"):
            continue
        try:
            said = pynmea2.parse(line)
            # RMC's own is_valid refuses the navigational status "V", which many receivers always send.
            fixed = said.status == "A" if isinstance(said, pynmea2.RMC) else said.is_valid
            if fixed and said.lat and said.lon and said.lon_dir:
                time, day = said.timestamp, getattr(said, "datestamp", None)
                of_day = time.hour * 3600 + time.minute * 60 + time.second + time.microsecond / 1e6
                midnight = (day - dt.date(1970, 1, 1)).days * DAY_S if day else np.nan
                rows.append((of_day, said.longitude, said.latitude, midnight + of_day))
        except (ValueError, AttributeError, TypeError):
            continue
    fixes = np.array(rows).reshape(-1, 4)
    # Only RMC has the date. Other sentences take the day that puts them nearest to the last dated one.
    of_day, dated = np.unwrap(fixes[:, 0], period=DAY_S), pd.Series(fixes[:, 3])
    days = (dated - of_day).ffill().bfill().fillna(near_s - of_day[:1].sum())
    return np.c_[(of_day + (days / DAY_S).round() * DAY_S).round(3), fixes[:, 1:3]]
