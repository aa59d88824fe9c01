"""Folders and files in a bucket, or at any other URL that fsspec reads. They are only ever read."""

import errno
import io
import posixpath
import re
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, cast

from crackkit.errors import CrackkitError

RETRY_DELAYS_S = (0.5, 2.0)  # on top of the library's own retries
READS_AT_ONCE = 24
HEADER_BYTES = 80_000  # holds a picture's EXIF
_TIME_KEYS = ("LastModified", "mtime", "last_modified", "updated", "created")


def is_url(place: object) -> bool:
    return bool(re.match(r"[A-Za-z][\w+.-]+://", str(place)))


def path_or_url(place: Path | str) -> Path:
    """A `Url` stands in for a path wherever a delivery is read."""
    if not is_url(place):
        return Path(place)
    # A store records where each survey came from, so a secret in the URL would be kept and shown.
    if re.match(r"[^/]+//[^/@]*:[^@]*@|[^?]*\?\w[^/]*=", str(place)):
        raise CrackkitError(
            "A URL must not hold a password, key or token. Give them as its library usually takes them."
        )
    return cast(Path, Url(str(place).rstrip("/")))


def local_path(place: Path | str) -> Path:
    if is_url(place):
        raise CrackkitError("Only surveys can be read from a URL. The store and other files must be on a file system.")
    return Path(place)


def lies_in(path: Path, folder: Path) -> bool:
    """Either may be a URL."""
    return f"{path.resolve()}/".startswith(f"{folder.resolve()}".rstrip("/") + "/")


def side_by_side[Item, Result](folder: Path, read: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Like `map`. A bucket is slow to answer, but answers many requests at once."""
    items = iter(items)
    if not isinstance(folder, Url):
        yield from map(read, items)
    while some := list(islice(items, 2 * READS_AT_ONCE)):
        with ThreadPoolExecutor(READS_AT_ONCE) as threads:
            yield from threads.map(read, some)


class Stat(NamedTuple):
    st_size: int
    st_mtime: float
    st_ctime: float
    st_mtime_ns: int
    st_ino: int = 0

    @classmethod
    def of(cls, info: dict[str, Any]) -> "Stat":
        """S3 times a file only to the second, so its tag stands for the rest, and a quick rewrite still shows."""
        written = next((info[name] for name in _TIME_KEYS if info.get(name)), 0)
        written = datetime.fromisoformat(written) if isinstance(written, str) else written
        seconds = written.timestamp() if isinstance(written, datetime) else float(written)
        tag = zlib.crc32(str(info.get("ETag", seconds)).encode()) % 10**9
        return cls(info.get("size") or 0, seconds, seconds, int(seconds) * 10**9 + tag)


# The folder that was listed last, with its files. It spares a request for each frame's size and time.
_listed: tuple[str, dict[str, Stat]] = ("", {})


@dataclass(frozen=True)
class Url:
    """The part of `pathlib.Path` that deliveries need. Every failure is an OSError."""

    text: str

    def __str__(self) -> str:
        return self.text

    def __truediv__(self, other: Path | str) -> "Url | Path":
        if is_url(other) or str(other).startswith("/"):
            return path_or_url(other)
        scheme, _, path = f"{self}/{other}".partition("://")
        return Url(f"{scheme}://{posixpath.normpath(path) if {'.', '..'} & {*path.split('/')} else path}")

    @property
    def name(self) -> str:
        return self.text.rpartition("/")[2]

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.name).suffix

    @property
    def parent(self) -> "Url":
        above = self.text.rpartition("/")[0]
        return Url(above) if "://" in above else self

    def resolve(self) -> "Url":
        return self

    def is_relative_to(self, other: object) -> bool:
        return f"{self}/".startswith(f"{other}/")

    def relative_to(self, other: object) -> PurePosixPath:
        return PurePosixPath(f"{self}/".removeprefix(f"{other}/"))

    def files(self, *, afresh: bool = False) -> dict[str, Stat]:
        """Those in and below it, by their paths from it."""
        global _listed

        def find(files: Any, path: str) -> dict[str, Stat]:
            files.invalidate_cache()
            found, below = files.find(path, detail=True).items(), path.rstrip("/") + "/"
            own = (name.startswith(below) and not name.endswith("/") for name, _ in found)
            return {
                name[len(below) :]: Stat.of(info) for (name, info), is_own in zip(found, own, strict=True) if is_own
            }

        if afresh or (listed := _listed)[0] != self.text:
            listed = _listed = self.text, self._ask(find)
        return listed[1]

    def folders(self) -> list["Url"]:
        entries = self._ask(lambda files, path: files.invalidate_cache() or files.ls(path, detail=True))
        names = (entry["name"].rstrip("/").rpartition("/")[2] for entry in entries if entry["type"] == "directory")
        return [Url(f"{self}/{name}") for name in sorted(names)]

    def stat(self) -> Stat:
        folder, listed = _listed
        if self.text.startswith(f"{folder}/") and (known := listed.get(self.text[len(folder) + 1 :])):
            return known
        return Stat.of(self._ask(lambda files, path: files.invalidate_cache() or files.info(path)))

    def _kind(self) -> str | None:
        if self.text.startswith(f"{_listed[0]}/") and self.text[len(_listed[0]) + 1 :] in _listed[1]:
            return "file"
        try:
            return self._ask(lambda files, path: files.invalidate_cache() or files.info(path))["type"]
        except FileNotFoundError:
            return None

    def exists(self) -> bool:
        return self._kind() is not None

    def is_file(self) -> bool:
        return self._kind() == "file"

    def is_dir(self) -> bool:
        return self._kind() == "directory"

    def read_bytes(self, start: int | None = None, end: int | None = None) -> bytes:
        return self._ask(lambda files, path: files.cat_file(path, start=start, end=end))

    def read_text(self, encoding: str) -> str:
        return io.TextIOWrapper(io.BytesIO(self.read_bytes()), encoding).read()

    def open(self, mode: str = "rb", buffering: int = HEADER_BYTES) -> io.BufferedReader:
        return io.BufferedReader(_Ranges(self), buffering)

    def _ask[Result](self, request: Callable[[Any, str], Result]) -> Result:
        import fsspec

        try:
            files, path = fsspec.url_to_fs(self.text)
        except (ImportError, ValueError) as error:
            raise CrackkitError(f"{self} cannot be read: {error}") from None
        delays = iter(RETRY_DELAYS_S)
        while True:
            try:
                return request(files, path)
            except FileNotFoundError:
                raise FileNotFoundError(errno.ENOENT, "No such file or folder", self.text) from None
            except Exception as error:  # each cloud's library has errors of its own
                if isinstance(error, PermissionError) or (delay := next(delays, None)) is None:
                    raise OSError(errno.EIO, str(error) or type(error).__name__, self.text) from None
                time.sleep(delay)


class _Ranges(io.RawIOBase):
    """A file that is read a range at a time."""

    def __init__(self, url: Url) -> None:
        self._url, self._size, self._place = url, url.stat().st_size, 0

    def readable(self) -> bool:
        return True

    seekable = readable

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._place = max(offset + (0, self._place, self._size)[whence], 0)
        return self._place

    def readinto(self, buffer: Any) -> int:
        end = min(self._place + len(buffer), self._size)
        data = self._url.read_bytes(self._place, end) if self._place < end else b""
        buffer[: len(data)] = data
        self._place += len(data)
        return len(data)
