"""Knowing a delivery's frames by their content, since copies change names and times."""

import heapq
import zlib
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from crackkit.sources.encoded import file_of, is_moment
from crackkit.sources.listing import printable
from crackkit.sources.source import Source

# Surveys are matched on a sample of their frames. At this size, two that share half are missed once in 17,000.
PROBES = 24
_FILE_DIGITS = 8  # of a moment's digest
STAT = ["folder", "image", "size", "mtime_ns"]


class FrameDigests:
    """The digests of a delivery's frames, reading as few files as will do."""

    def __init__(self, folder: Path, frames: pd.DataFrame) -> None:
        self.folder = folder
        self.files = frames[["image", "camera", "size", "mtime_ns"]].assign(folder=printable(str(folder)))
        self.known: dict[str, str] = {}

    def read(self, images: Iterable[str]) -> None:
        unknown = [image for image in images if image not in self.known]
        self.known.update(zip(unknown, Source(self.folder).digests(unknown), strict=True))

    def against(self, stored: pd.DataFrame) -> pd.Series:
        """Each frame's digest, or null where it cannot be one of the stored files."""
        untouched = stored.merge(self.files[STAT])
        self.known.update(zip(untouched["image"], untouched["digest"], strict=True))
        unclaimed = stored["size"][~stored["digest"].isin(set(self.known.values()))]
        self.read(self.files["image"][self.files["size"].isin(unclaimed)])
        return self.files["image"].map(self.known).astype("str")

    def probes(self) -> list[str]:
        """Digests of a few frames, so chosen that any folder with the same frames chooses the same ones."""
        ranked = (
            (zlib.crc32(b"%d" % size), zlib.crc32(image.rpartition("/")[2].encode()), image)
            for image, size in zip(self.files["image"], self.files["size"], strict=True)
        )
        self.read(chosen := [image for *_, image in heapq.nsmallest(PROBES, ranked)])
        return sorted({self.known[image][: _FILE_DIGITS if is_moment(image) else None] for image in chosen})

    def identities(self, stored: pd.DataFrame) -> pd.Series:
        """Like `against`, for files that have been through `by_identity`."""
        if not is_moment(self.files["image"].iloc[0]):
            return self.against(stored)
        videos = self.files["image"].map(file_of)
        self.read(firsts := self.files["image"].groupby(videos).first())
        return videos.map(firsts.map(self.known).str[:_FILE_DIGITS])


def by_identity(files: pd.DataFrame) -> pd.DataFrame:
    """A moment's digest becomes its video's: another rig or log picks other moments from the very same survey."""
    filmed = len(files) and is_moment(files["image"].iloc[0])
    return files.assign(digest=files["digest"].str[:_FILE_DIGITS]) if filmed else files
