"""Where a survey's frames come from. Later stages ask a source, and never open a frame's file themselves."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from crackkit.digests import digest_of
from crackkit.sources.listing import frame_path, list_images, printable


class Encoded(NamedTuple):
    """A frame as it was delivered."""

    name: str
    data: bytes

    @property
    def digest(self) -> str:
        """Names its content, which stays the same when a copy changes its name and time."""
        return digest_of(self.data)


class Source(ABC):
    @abstractmethod
    def images(self) -> list[str]:
        """The frames' names, in natural order. There is at least one."""

    @abstractmethod
    def stamp(self, image: str) -> tuple[int, int]:
        """A frame's size, and when it was written in nanoseconds. While these stay the same, so does its content."""

    @abstractmethod
    def read(self, images: Iterable[str]) -> Iterator[Encoded]:
        """A run of frames. An OSError is the source's fault, and says nothing of the frame."""

    def read_one(self, image: str) -> Encoded:
        return next(self.read([image]))


@dataclass(frozen=True)
class Folder(Source):
    """A picture file for each frame, in and below a folder."""

    path: Path

    def images(self) -> list[str]:
        return [printable(name) for name in list_images(self.path)]

    def stamp(self, image: str) -> tuple[int, int]:
        stat = frame_path(self.path, image).stat()
        return stat.st_size, stat.st_mtime_ns

    def read(self, images: Iterable[str]) -> Iterator[Encoded]:
        return (Encoded(image, frame_path(self.path, image).read_bytes()) for image in images)


def source_of(delivery: Path) -> Source:
    """The one place that tells which kind of source a delivery is."""
    return Folder(delivery)
