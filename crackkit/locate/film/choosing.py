"""The moments of a video that are needed to cover the road."""

import datetime as dt
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crackkit.errors import CrackkitError, FrameRejected
from crackkit.frames.reading import lengths_in_view
from crackkit.locate.film.motion import steps_in, stretches_of
from crackkit.locate.film.timeline import Timeline, timeline_of
from crackkit.sources.encoded import moment_name
from crackkit.sources.rig import Camera, Rig
from crackkit.sources.settings import SurveyFile

# In lengths of the road in view. Whichever frames turn out sharpest, two neighbours are no further apart than the
# first. The rest of the picture is overlap, which shows the exact step and allows for the error of GPS.
REACH, MOMENT_LENGTH, MOST_FRAMES = 0.84, 0.1, 5
# Below this speed, GPS is too rough to follow a picture of two metres, and the pictures themselves are followed.
STEADY_M_S = 6.0


def plan_film(
    folder: Path, videos: list[str], values: SurveyFile, rig: Rig, notes: list[str]
) -> tuple[pd.DataFrame, dt.date | None]:
    """A plan's frames, with `driven_m` at the start of each moment and the `speed` through it; and the date."""
    if len(rig.cameras) > 1:
        raise CrackkitError(
            f"{folder}: a video survey has one camera. Give each camera's videos a folder of their own."
        )
    ((name, camera),), timeline = rig.cameras.items(), timeline_of(folder, videos, values, notes)
    if len(shapes := {chapter.video.shape for chapter in timeline.chapters}) > 1:
        raise CrackkitError(f"{folder}: the videos differ in size, so one rig cannot describe them. Set pattern.")
    try:
        length_m, usable_m = lengths_in_view(rig, name, shapes.pop())
    except FrameRejected as fault:
        raise CrackkitError(f"{folder}: {fault}.") from None
    driven = timeline.driven_m if camera.forward else _with_pictures(folder, timeline, camera, length_m, notes)
    if np.isnan(driven).all():
        raise CrackkitError(
            f"{folder}: the video has no positions, and a camera that faces forward needs them. Put the drive's GPX or "
            "NMEA log in the folder."
        )
    if lost_s := round(np.isnan(driven).sum() * timeline.chapters[0].video.frame_s):
        notes.append(f"{lost_s:,} s of the video have no position, and their road is not seen.")
    first, last = moments(driven, timeline.chapter, usable_m)
    notes.append(f"{len(first):,} of the {len(driven):,} frames of video are needed to cover the road.")
    files, own_s = [timeline.chapters[number].name for number in timeline.chapter[first]], timeline.own_s
    frames = {
        "image": list(map(moment_name, files, own_s[first], own_s[last])),
        "camera": name,
        "shot": np.arange(len(first)),
        "chainage_m": np.nan,
        "latitude": timeline.positions[first, 1],
        "longitude": timeline.positions[first, 0],
        "time": pd.to_datetime(
            (timeline.seconds[first] * (1000 if timeline.dated else np.nan)).round(), unit="ms", utc=True
        ),
        "driven_m": driven[first],
        "speed": (driven[last] - driven[first]) / np.maximum(own_s[last] - own_s[first], 1e-3),
    }
    return pd.DataFrame(frames), timeline.day(values.positions.zone)


def moments(driven_m: np.ndarray, chapter: np.ndarray, length_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The first and last frame of each. A stop, and backing up, get none.

    >>> moments(np.array([0, 0, 0, 1, 2, 3, 3, 3, 3, 3, 4, 5.0]), np.zeros(12), 3)
    (array([ 0,  4, 10, 11]), array([ 2,  4, 10, 11]))
    """
    frames = np.flatnonzero(driven_m >= np.fmax.accumulate(driven_m))
    along, spans = driven_m[frames], list[tuple[Any, Any]]()
    last = min(np.searchsorted(along, along[0] + 0.01, "right"), MOST_FRAMES) - 1
    while True:
        # The ends of the drive are kept whole, so only frames that stand at them will do there.
        first = np.searchsorted(along, along[last] - (MOMENT_LENGTH * length_m if last < len(along) - 1 else 0.01))
        first = max(first, last - MOST_FRAMES + 1, spans[-1][1] + 1 if spans else 0)
        while frames[last] - frames[first] >= MOST_FRAMES or chapter[frames[first]] != chapter[frames[last]]:
            first += 1
        spans.append((first, last))
        if along[-1] - along[first] < MOMENT_LENGTH * length_m or last == len(along) - 1:
            return frames[[first for first, _ in spans]], frames[[last for _, last in spans]]
        reached = np.searchsorted(along, along[first] + REACH * length_m, "right") - 1
        last = max(reached, min(np.searchsorted(along, along[last], "right"), len(along) - 1))


def _with_pictures(folder: Path, timeline: Timeline, camera: Camera, length_m: float, notes: list[str]) -> np.ndarray:
    """Metres driven. The pictures give the steps where GPS is missing or slow, and they show them."""
    seconds, shown = timeline.seconds, []
    tick_s = np.diff(seconds, prepend=seconds[0] - timeline.chapters[0].video.frame_s).clip(1e-6)
    by_log = np.diff(timeline.driven_m, prepend=timeline.driven_m[0])
    steady = np.r_[True, (by_log / tick_s)[1:] > STEADY_M_S]
    for number, chapter in enumerate(timeline.chapters):
        slow_s = chapter.video.times[~steady[timeline.chapter == number]]
        wanted = [span for span in stretches_of(chapter.video) if np.ptp(np.searchsorted(slow_s, span))]
        shown.append(length_m * steps_in(chapter.video, camera, tuple(wanted)))
    steps = np.concatenate(shown)
    steps *= -1 if np.nansum(steps) < 0 else 1  # which placing the frames notes
    steps = np.where(np.isnan(steps), by_log, steps)
    known = np.isfinite(steps)
    if not known.any() or (timeline.log is None and np.nansum(steps) < length_m / 10 and known.mean() < 0.5):
        raise CrackkitError(
            f"{folder}: the frames of the video do not show the road moving, so they cannot be placed. If the camera "
            "looks down, check travel under [camera], or add a GPX or NMEA log. If not, run crackkit calibrate."
        )
    # Between two recordings that nothing places, the road is taken to go straight on.
    guess = np.interp(seconds, seconds[known], (steps / tick_s)[known]).clip(0) * tick_s.clip(max=1)
    if timeline.log is not None:  # across a gap in the log, the distance is at least that between its two sides
        by_time = pd.Series(timeline.driven_m, seconds).interpolate("index", limit_area="inside").diff().to_numpy()
        guess = np.where(np.isnan(by_time), guess, by_time)
    if (guessed_s := tick_s.clip(max=1)[~known].sum()) > 1:
        notes.append(f"For {guessed_s:,.0f} s the pictures do not show the speed, and it is taken from either side.")
    return np.cumsum(np.where(known, steps, guess))
