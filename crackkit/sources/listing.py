"""Which files are pictures, and what they are called."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from crackkit.errors import CrackkitError
from crackkit.folders import walk

SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".jp2", ".j2k", ".jpx", ".bmp", ".jfif", ".webp", ".pgm", ".ppm")
# Pictures that are not read. They are frames all the same, so that their road counts as not seen.
_PHONES = (".heic", ".heif", ".hif", ".avif", ".jxl")
UNREAD = (*_PHONES, ".dng", ".gpr", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2")


def find_images(paths: Path | str | Iterable[Path | str]) -> list[Path]:
    """The files named, and the pictures in and below the folders named, each folder's in natural order."""
    found = []
    for path in map(Path, [paths] if isinstance(paths, Path | str) else paths):
        if not path.exists():
            raise CrackkitError(f"{path}: no such file or folder. Check the path.")
        found += [path / name for name in list_images(path)] if path.is_dir() else [path]
    return found


def list_images(folder: Path) -> list[str]:
    """Relative paths of the pictures in and below a folder, in natural order. There is at least one."""
    files = list_files(folder)
    names = [name for name in files if name.lower().endswith(SUFFIXES)]
    # A camera's raw file beside its JPEG, or the HEIC that a JPEG was made from, is no further frame.
    stems = {_stem(name) for name in names}
    names += [name for name in files if name.lower().endswith(UNREAD) and _stem(name) not in stems]
    if not names:
        raise CrackkitError(f"{folder}: no pictures here. Give a folder of JPEG, PNG, TIFF or JPEG 2000 files.")
    return sorted(names, key=natural_key)


def list_files(folder: Path) -> list[str]:
    """Relative paths of the files in and below a folder."""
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


def frame_path(folder: Path | str, image: str) -> Path:
    """The file that a table's `image` stands for."""
    if "\\x" in image and not Path(folder, image).exists():
        return Path(folder, re.sub(r"\\x([89a-f][0-9a-f])", lambda byte: chr(0xDC00 + int(byte[1], 16)), image))
    return Path(folder, os.fsdecode(image.encode("utf-8", "surrogateescape")))


def _stem(name: str) -> str:
    """Without the folders and the picture's suffixes: converters write IMG_1.HEIC.jpg as well as IMG_1.jpg."""
    stem = name.lower().rpartition("/")[2]
    while stem.endswith((*SUFFIXES, *UNREAD)):
        stem = stem.rpartition(".")[0]
    return stem
