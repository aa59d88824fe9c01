"""A drive's video files in order, each with the time at which it starts."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from crackkit.errors import CrackkitError, FrameRejected
from crackkit.locate.film.gopro import gopro_fixes
from crackkit.sources.listing import frame_path, natural_key
from crackkit.sources.settings import PositionSettings
from crackkit.sources.video import Video, open_video

# A file is stamped to the second, so one that starts this near the end of the last follows straight on.
FOLLOWS_S = 1.5
_GOPRO = re.compile(r"(?i)(?:GOPR|G[PHX](\d\d))(\d{4})\.\w+$")  # the chapter, and then the recording
_UNSET_CLOCK = pd.Timestamp("2001-01-01", tz="UTC")


@dataclass(frozen=True)
class Chapter:
    name: str
    video: Video
    fixes: pd.DataFrame  # its own, as `gopro_fixes` gives them
    start_s: float  # since 1970 UTC; NaN if it is not known
    sure: bool  # that this is UTC, and not some local time

    @property
    def end_s(self) -> float:
        return self.start_s + self.video.duration_s


def chapters_of(folder: Path, names: list[str], settings: PositionSettings, notes: list[str]) -> list[Chapter]:
    """Without any stamp, the first starts at 0. A file whose time depends on a lost one is left out."""
    names, opened = sorted(names, key=_in_order), {}
    for name in names:
        try:
            opened[name] = _stamped(name, open_video(frame_path(folder, name)), settings)
        except FrameRejected as fault:
            notes.append(f"{name} is left out, and its road is not seen: {fault}.")
    if not opened:
        raise CrackkitError(f"{folder}: {notes[-1]} Copy it again, or have the camera repair it.")
    stamped = not any(np.isnan(chapter.start_s) for chapter in opened.values())
    first, *rest = sorted(opened.values(), key=lambda chapter: chapter.start_s * stamped if stamped else 0)
    chapters, stamp_s = [first if first.start_s > 0 else replace(first, start_s=0.0)], first.start_s
    for chapter in rest:
        last = chapters[-1]
        own_stamp = chapter.start_s > stamp_s + last.video.duration_s / 2  # some cameras stamp all chapters alike
        if not own_stamp and _series(chapter.name) != _series(last.name) and stamped:
            raise CrackkitError(
                f"{folder}: {last.name} and {chapter.name} were filmed at the same time. Set pattern under [camera] in "
                'survey.toml to the one that shows the road, such as "*F.MP4".'
            )
        if not own_stamp and _lost_between(last.name, chapter.name, names, set(opened)):
            notes.append(f"A chapter is lost after {last.name}, so the later ones cannot be placed, and are not seen.")
            break
        stamp_s, follows = chapter.start_s, not own_stamp or abs(chapter.start_s - last.end_s) < FOLLOWS_S
        chapters.append(replace(chapter, start_s=last.end_s) if follows else chapter)
    if settings.start:
        shift_s = _utc_s(pd.Timestamp(settings.start), settings) - chapters[0].start_s
        chapters = [replace(chapter, start_s=chapter.start_s + shift_s, sure=True) for chapter in chapters]
    return chapters


def _stamped(name: str, video: Video, settings: PositionSettings) -> Chapter:
    fixes = gopro_fixes(video.telemetry())
    if fixes["utc_s"].notna().any():
        return Chapter(name, video, fixes, float((fixes["utc_s"] - fixes["seconds"]).median()), True)
    # The standard says that creation_time is UTC, but many cameras write their own clock there. Phones do not.
    apple, android = video.tags.get("com.apple.quicktime.creationdate"), "com.android.version" in video.tags
    stamp = pd.to_datetime(apple or video.tags.get("creation_time", ""), errors="coerce", utc=True)
    if not stamp > _UNSET_CLOCK:
        return Chapter(name, video, fixes, np.nan, False)
    start_s = _utc_s(stamp if apple or android else stamp.tz_localize(None), settings)
    # Android stamps a file when it closes it.
    return Chapter(name, video, fixes, start_s - android * video.duration_s, bool(apple or android))


def _utc_s(time: pd.Timestamp, settings: PositionSettings) -> float:
    time = time if time.tz else time.tz_localize(settings.zone, ambiguous=True, nonexistent="shift_forward")
    return time.timestamp() + (settings.clock_offset_s or 0)


def _in_order(name: str) -> tuple[list[str], str]:
    """
    >>> sorted(["GH010124.MP4", "GH020123.MP4", "GH010123.MP4"], key=_in_order)
    ['GH010123.MP4', 'GH020123.MP4', 'GH010124.MP4']
    """
    return natural_key(_GOPRO.sub(lambda found: f"{found[2]}-{found[1] or 0}.mp4", name))


def _series(name: str) -> str:
    return re.sub(r"\d", "", _GOPRO.sub("", name)).casefold()


def _lost_between(before: str, after: str, names: list[str], readable: set[str]) -> bool:
    one, other = _GOPRO.search(before), _GOPRO.search(after)
    skipped = bool(one and other and one[2] == other[2] and int(other[1] or 0) > int(one[1] or 0) + 1)
    return skipped or not readable.issuperset(names[names.index(before) : names.index(after)])
