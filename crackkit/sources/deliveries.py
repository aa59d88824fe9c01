"""Whether a folder is finished, and whether it has changed since the store last saw it. No file in it is opened."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crackkit.digests import key, shared_digest
from crackkit.errors import CrackkitError
from crackkit.folders import entries_in, walk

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
    pictures: int  # the files that do not merely describe pictures
    replaces: bool = False  # the caller wants it in place of its stored survey, whatever that loses

    def fingerprint(self, linked: Iterable[str]) -> str:
        """Changes when the folder does, or one of the files outside it that describe it."""
        return key(self.listing, [shared_digest(Path(path)) for path in linked])


def survey_folder(folder: Path | str) -> Path:
    path = Path(os.path.abspath(folder))  # noqa: PTH100 (a link keeps its own name, which is the survey's)
    if not path.is_dir():
        problem = "this is a file" if path.exists() else "no such folder"
        raise CrackkitError(f"{folder}: {problem}. Give the folder that holds a survey's pictures.")
    return path


def look_at(folder: Path, options: dict[str, Any]) -> Delivery:
    survey_folder(folder)
    listing, changed_at, marked_done = hashlib.sha256(), _changed_at(folder.stat()), False
    pictures = 0
    for name, entry in walk(folder):
        try:
            stat = entry.stat()
        except FileNotFoundError:  # renamed by a copy in progress, or a link that leads nowhere
            continue
        # A copy may keep each file's old time, but not that of the folder which it is filling.
        changed_at = max(changed_at, _changed_at(stat))
        if name.lower() in MARKERS:
            marked_done = True
        elif not entry.is_dir():
            pictures += not name.lower().endswith(DESCRIBING)
            listing.update(os.fsencode(f"{name}\0{stat.st_size}\0{stat.st_mtime_ns}\0"))
    return Delivery(folder, options, listing.hexdigest(), changed_at, marked_done, pictures)


def survey_folders(inbox: Path) -> list[Path]:
    if not inbox.is_dir():
        raise CrackkitError(f"{inbox}: no such folder. Check the path, and that its share is mounted.")
    # A link that leads nowhere stands for a share that has vanished, so it must be reported and not passed over.
    return [Path(entry) for entry in entries_in(str(inbox)) if not entry.is_file()]


def _changed_at(stat: os.stat_result) -> float:
    return min(stat.st_mtime, stat.st_ctime)  # a camera's clock may be years ahead
