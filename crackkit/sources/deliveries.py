"""Whether a folder is finished, and whether it has changed since the store last saw it. No file in it is opened."""

import hashlib
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crackkit.digests import key, shared_digest
from crackkit.errors import CrackkitError
from crackkit.folders import entries_in, files_at, is_litter, walk
from crackkit.sources.encoded import is_video
from crackkit.urls import Url, path_or_url

MARKERS = ("done", "done.txt")
DESCRIBING = (".toml", ".txt", ".csv", ".tsv", ".xlsx", ".gpx", ".nmea", ".nma", ".log", ".json", ".xml", ".md", ".pdf")


class StillChanging(CrackkitError):
    @classmethod
    def of(cls, folder: Path) -> "StillChanging":
        return cls(f"{folder} changed while it was being read. Run again once it has been copied in full.")


@dataclass(frozen=True)
class Delivery:
    """A folder as it was when looked at."""

    folder: Path
    options: dict[str, Any]  # the scale or rig that the caller gave
    listing: str  # a hash of every file's name, size and time
    changed_at: float
    marked_done: bool
    pictures: int  # the files that do not merely describe pictures; a video counts as many
    replaces: bool = False  # the caller wants it in place of its stored survey, whatever that loses

    def fingerprint(self, linked: Iterable[str]) -> str:
        """Changes when the folder does, or one of the files outside it that describe it."""
        return key(self.listing, [shared_digest(path_or_url(path)) for path in linked])


def survey_folder(folder: Path | str) -> Path:
    """At a URL, its files are listed afresh."""
    if isinstance(path := path_or_url(folder), Url):
        if not path.files(afresh=True):
            raise CrackkitError(f"{path}: no files here. Give the folder that holds a survey's pictures.")
        return path
    path = Path(os.path.abspath(folder))  # noqa: PTH100 (a link keeps its own name, which is the survey's)
    if not path.is_dir():
        problem = "this is a file" if path.exists() else "no such folder"
        raise CrackkitError(f"{folder}: {problem}. Give the folder that holds a survey's pictures.")
    return path


def look_at(folder: Path, options: dict[str, Any]) -> Delivery:
    survey_folder(folder)
    listing, changed_at, marked_done, pictures = hashlib.sha256(), 0.0, False, 0
    for name, stat, is_file in _stats(folder):
        # A copy may keep each file's old time, but not that of the folder which it is filling.
        changed_at = max(changed_at, _changed_at(stat))
        if name.lower() in MARKERS:
            marked_done = True
        elif is_file:
            pictures += (not name.lower().endswith(DESCRIBING)) + 1000 * is_video(name)
            listing.update(os.fsencode(f"{name}\0{stat.st_size}\0{stat.st_mtime_ns}\0"))
    return Delivery(folder, options, listing.hexdigest(), changed_at, marked_done, pictures)


def _stats(folder: Path) -> Iterator[tuple[str, Any, bool]]:
    """Of the folder and all that is in it, each with its name and whether it is a file."""
    if isinstance(folder, Url):
        yield from ((name, folder.files()[name], True) for name in files_at(folder))
        return
    yield "", folder.stat(), False
    for name, entry in walk(folder):
        with suppress(FileNotFoundError):  # renamed by a copy in progress, or a link that leads nowhere
            yield name, entry.stat(), not entry.is_dir()


def survey_folders(inbox: Path) -> list[Path]:
    if not inbox.is_dir():
        raise CrackkitError(f"{inbox}: no such folder. Check the path, and that its share is mounted.")
    if isinstance(inbox, Url):
        return [folder for folder in inbox.folders() if not is_litter(folder.name)]
    # A link that leads nowhere stands for a share that has vanished, so it must be reported and not passed over.
    return [Path(entry) for entry in entries_in(str(inbox)) if not entry.is_file()]


def _changed_at(stat: os.stat_result) -> float:
    return min(stat.st_mtime, stat.st_ctime)  # a camera's clock may be years ahead
