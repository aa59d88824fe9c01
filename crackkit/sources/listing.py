"""Which files are pictures, and what they are called."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from crackkit.errors import CrackkitError
from crackkit.folders import files_at, walk
from crackkit.sources.encoded import is_video
from crackkit.urls import Url, path_or_url

SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".jp2", ".j2k", ".jpx", ".bmp", ".jfif", ".webp", ".pgm", ".ppm")
# Pictures that are not read. They are frames all the same, so that their road counts as not seen.
_PHONES = (".heic", ".heif", ".hif", ".avif", ".jxl")
UNREAD = (*_PHONES, ".dng", ".gpr", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2")


def find_images(paths: Path | str | Iterable[Path | str]) -> list[Path]:
    """The files named, and the pictures in and below the folders named, each folder's in natural order."""
    found = []
    for path in map(path_or_url, [paths] if isinstance(paths, Path | str) else paths):
        if not path.exists():
            raise CrackkitError(f"{path}: no such file or folder. Check the path.")
        found += [path / name for name in list_images(path)] if path.is_dir() else [path]
    return found


def list_images(folder: Path) -> list[str]:
    """Relative paths of the pictures in and below a folder, in natural order. There is at least one."""
    if not (names := _pictures_among(list_files(folder))):
        raise CrackkitError(f"{folder}: no pictures here. Give a folder of JPEG, PNG, TIFF or JPEG 2000 files.")
    return names


def list_footage(folder: Path, pattern: str | None, notes: list[str]) -> list[str]:
    """A survey's pictures, or else its videos, by printable names. `pattern` decides if it ends as either does."""
    files = list_files(folder)
    pictures, videos = _pictures_among(files), [name for name in files if is_video(name)]
    if not pictures and not videos:
        raise CrackkitError(
            f"{folder}: no pictures here. Give a folder of JPEG, PNG, TIFF or JPEG 2000 files, or of MP4, MOV or AVI."
        )
    # Survey vans deliver a video beside their frames, and action cameras a thumbnail beside each video.
    filmed = len(pictures) <= len(videos)
    if pictures and videos:
        ending = (pattern or "").lower()
        filmed = is_video(ending) or (filmed and not ending.endswith(SUFFIXES))
        unread, kind = (pictures, "pictures") if filmed else (videos, "videos")
        cure = f'set pattern = "*.{unread[0].rpartition(".")[2]}" under [camera]'
        if not pattern:
            notes.append(printable(f"The {kind} here, such as {unread[0]}, are not used. To use them, {cure}."))
    return [printable(name) for name in (videos if filmed else pictures)]


def _pictures_among(files: list[str]) -> list[str]:
    names = [name for name in files if name.lower().endswith(SUFFIXES)]
    # A camera's raw file beside its JPEG, or the HEIC that a JPEG was made from, is no further frame.
    stems = {_stem(name) for name in names}
    names += [name for name in files if name.lower().endswith(UNREAD) and _stem(name) not in stems]
    return sorted(names, key=natural_key)


def list_files(folder: Path) -> list[str]:
    """Relative paths of the files in and below a folder."""
    if isinstance(folder, Url):
        return files_at(folder)
    return [name for name, entry in walk(folder, links_last=True) if not entry.is_dir()]


def natural_key(name: str) -> tuple[list[str], str]:
    """
    >>> sorted(["b/1.jpg", "A/10.jpg", "a/9.JPG"], key=natural_key)
    ['a/9.JPG', 'A/10.jpg', 'b/1.jpg']
    """
    return re.sub("[0-9]+", lambda digits: digits[0].zfill(24), name.rpartition(".")[0].casefold()).split("/"), name


def printable(name: str) -> str:
    r"""A file name as valid text: bytes that are not UTF-8 become \xNN. `frame_path` is the way back."""
    return os.fsencode(name).decode("utf-8", "backslashreplace")


def frame_path(folder: Path, image: str) -> Path:
    """The file that a table's `image` stands for."""
    if "\\x" in image and not (folder / image).exists():
        return folder / re.sub(r"\\x([89a-f][0-9a-f])", lambda byte: chr(0xDC00 + int(byte[1], 16)), image)
    return folder / os.fsdecode(image.encode("utf-8", "surrogateescape"))


def _stem(name: str) -> str:
    """Without the folders and the picture's suffixes: converters write IMG_1.HEIC.jpg as well as IMG_1.jpg."""
    stem = name.lower().rpartition("/")[2]
    while stem.endswith((*SUFFIXES, *UNREAD)):
        stem = stem.rpartition(".")[0]
    return stem
