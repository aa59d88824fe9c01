"""What counts as being in a user's folder."""

import os
from collections.abc import Iterator
from pathlib import Path

from crackkit.urls import Url

# What file servers and browsers leave about. Names that start with a dot are passed over too.
LITTER = (
    *("thumbs.db", "desktop.ini", "__macosx", "@eadir", "lost+found"),
    *("#recycle", "$recycle.bin", "system volume information"),
)


def is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in LITTER


def entries_in(folder: str) -> list[os.DirEntry[str]]:
    """By name, and without litter."""
    with os.scandir(folder) as entries:
        return sorted((entry for entry in entries if not is_litter(entry.name)), key=lambda entry: entry.name)


def files_at(url: Url) -> list[str]:
    """The relative paths of the files in and below it, in the order that `walk` would give."""
    return sorted(
        (name for name in url.files() if not any(map(is_litter, name.split("/")))), key=lambda name: name.split("/")
    )


def walk(folder: Path | str, *, links_last: bool = False) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Each file and folder below, depth first, with its relative path. A folder that links lead to is entered once."""

    def listed(path: str, real: str, prefix: str) -> list[tuple[str, str, os.DirEntry[str]]]:
        visited.add(real)
        entries = sorted(entries_in(path), key=lambda entry: links_last and entry.is_symlink())
        return [(prefix + entry.name, real, entry) for entry in reversed(entries)]

    visited: set[str] = set()
    ahead = listed(str(folder), os.path.realpath(folder), "")  # a stack, as folders may nest deeper than calls can
    while ahead:
        name, parent, entry = ahead.pop()
        yield name, entry
        if entry.is_dir():
            real = os.path.realpath(entry) if entry.is_symlink() else f"{parent}/{entry.name}"
            ahead += [] if real in visited else listed(entry.path, real, f"{name}/")
