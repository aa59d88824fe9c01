"""Every frame of a drive's videos, with its time, its position and the distance driven to it."""

import datetime as dt
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from crackkit.errors import CrackkitError
from crackkit.locate.film.chapters import Chapter, chapters_of
from crackkit.locate.gps import Plane, distance_along, is_fix, smooth, stray_fixes
from crackkit.locate.logs import check_clock, find_logs, positions_at, read_logs
from crackkit.sources.listing import list_files
from crackkit.sources.settings import SurveyFile

# A log that is as long as an unstamped video, to within these seconds, was made with it.
SAME_LENGTH_S = 3.0


@dataclass(frozen=True)
class Timeline:
    """The arrays have a value for each frame."""

    chapters: list[Chapter]
    log: pd.DataFrame | None  # seconds, longitude, latitude
    shift_s: float = 0.0  # added to the chapters' starts

    @cached_property
    def chapter(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.chapters)), [len(each.video.times) for each in self.chapters])

    @cached_property
    def own_s(self) -> np.ndarray:
        """Seconds into its file."""
        return np.concatenate([each.video.times for each in self.chapters])

    @cached_property
    def seconds(self) -> np.ndarray:
        return self.own_s + np.array([each.start_s for each in self.chapters])[self.chapter] + self.shift_s

    @property
    def dated(self) -> bool:
        return bool(self.chapters[0].start_s + self.shift_s)

    def day(self, zone: dt.tzinfo) -> dt.date | None:
        return dt.datetime.fromtimestamp(self.seconds[0], zone).date() if self.dated else None

    @cached_property
    def positions(self) -> np.ndarray:
        """Rows of longitude and latitude; NaN where the log does not say."""
        if self.log is None:
            return np.full((len(self.seconds), 2), np.nan)
        return np.column_stack(positions_at(self.log, self.seconds))

    @cached_property
    def driven_m(self) -> np.ndarray:
        """By the log alone."""
        if self.log is None:
            return np.full(len(self.seconds), np.nan)
        clock = self.log["seconds"].to_numpy()
        along = distance_along(smooth(Plane(self.log).points, clock))
        # As far as positions are carried on past the log's ends, so is the distance.
        ends = along[[0, -1]] + np.array([-1, 1]) * (np.diff(along) / np.diff(clock))[[0, -1]]
        driven = np.interp(self.seconds, np.r_[clock[0] - 1, clock, clock[-1] + 1], np.r_[ends[0], along, ends[1]])
        return np.where(np.isnan(self.positions[:, 0]), np.nan, driven)


def timeline_of(folder: Path, videos: list[str], values: SurveyFile, notes: list[str]) -> Timeline:
    """Positions are from the log that survey.toml names, or else the camera's own track, or else any logs there."""
    settings = values.positions
    chapters = chapters_of(folder, videos, settings, notes)
    own = pd.concat(each.fixes.assign(seconds=each.fixes["seconds"] + each.start_s) for each in chapters)
    own = own[is_fix(own["longitude"], own["latitude"])].drop_duplicates("seconds").sort_values("seconds")
    if len(own) > 1 and not settings.log:
        notes.append("Positions are from the camera's own GPS.")
        return Timeline(chapters, own[~stray_fixes(own)])
    bare = Timeline(chapters, None)
    if not (logs := find_logs(folder, list_files(folder), settings.log)):
        return bare
    log = read_logs(folder, logs, bare.seconds, bare.dated, notes)
    notes.append(f"The video is matched by time to {', '.join(log['file'].unique())[:200]}.")
    if bare.dated:
        zone_known = chapters[0].sure or settings.time_zone or settings.clock_offset_s is not None
        check_clock(folder, log, bare.seconds, bool(zone_known))
        return Timeline(chapters, log)
    if abs(np.ptp(log["seconds"]) - chapters[-1].end_s) > SAME_LENGTH_S:
        raise CrackkitError(
            f"{folder / chapters[0].name} does not say when it was filmed, so it cannot be matched to {logs[0]}. Give "
            "the time of its first frame under [positions] in survey.toml: start = 2026-05-04T10:15:00+02:00."
        )
    notes.append("The video does not say when it was filmed. It is as long as the log, and is taken to start with it.")
    return Timeline(chapters, log, log["seconds"].iloc[0] + (settings.clock_offset_s or 0))
