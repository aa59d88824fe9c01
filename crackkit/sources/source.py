"""Where a survey's frames come from. Later stages ask a source, and never open a frame's file themselves."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from crackkit.sources.encoded import Encoded, file_of, is_video
from crackkit.sources.listing import frame_path
from crackkit.urls import side_by_side


@dataclass(frozen=True)
class Source:
    """The pictures and videos in and below a folder, which may be at a URL. A frame's name tells which it is from."""

    folder: Path

    def stamp(self, image: str) -> tuple[int, int]:
        """Its file's size, and when that was written in nanoseconds. While these stay the same, so does its content."""
        stat = self._file(image).stat()
        return stat.st_size, stat.st_mtime_ns

    def has(self, image: str) -> bool:
        return self._file(image).exists()

    def runs(self, images: Iterable[str]) -> list[list[str]]:
        """The frames, in groups that are cheaper to read together than one by one."""
        runs = []
        for file, own in groupby(images, file_of):
            if is_video(file):
                from crackkit.sources.moments import runs_of  # the decoder takes a while to import

                runs += runs_of(self._file(file), own)
            else:
                runs += [[image] for image in own]
        return runs

    def read(self, images: Iterable[str]) -> Iterator[Encoded]:
        """An OSError is the source's fault, and says nothing of the frame."""
        return (picture for file, own in groupby(images, file_of) for picture in self._read(file, own, pixels=True))

    def read_one(self, image: str) -> Encoded:
        return next(self.read([image]))

    def digests(self, images: Iterable[str]) -> Iterator[str]:
        def of_run(run: list[str]) -> list[str]:
            return [picture.digest for picture in self._read(file_of(run[0]), run, pixels=False)]

        return (digest for run in side_by_side(self.folder, of_run, self.runs(images)) for digest in run)

    def _read(self, file: str, images: Iterable[str], *, pixels: bool) -> Iterator[Encoded]:
        if not is_video(file):
            return (Encoded(image, self._file(image).read_bytes()) for image in images)
        from crackkit.sources.moments import read_moments

        return read_moments(self._file(file), images, pixels=pixels)

    def _file(self, image: str) -> Path:
        return frame_path(self.folder, file_of(image))
