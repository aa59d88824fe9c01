"""Knowing a delivery's frames by their content, since copies change names and times."""

import heapq
import zlib
from pathlib import Path

import pandas as pd

from crackkit.sources.listing import printable
from crackkit.sources.source import source_of

# Surveys are matched on a sample of their frames. At this size, two that share half are missed once in 17,000.
PROBES = 24
STAT = ["folder", "image", "size", "mtime_ns"]


class FrameDigests:
    """The digests of a delivery's frames, reading as few files as will do."""

    def __init__(self, folder: Path, frames: pd.DataFrame) -> None:
        self.folder = folder
        self.files = frames[["image", "camera", "size", "mtime_ns"]].assign(folder=printable(str(folder)))
        self.known: dict[str, str] = {}

    def of(self, image: str) -> str:
        if image not in self.known:
            self.known[image] = source_of(self.folder).read_one(image).digest
        return self.known[image]

    def against(self, stored: pd.DataFrame) -> pd.Series:
        """Each frame's digest, or null where it cannot be one of the stored files."""
        untouched = stored.merge(self.files[STAT])
        self.known.update(zip(untouched["image"], untouched["digest"], strict=True))
        unclaimed = stored["size"][~stored["digest"].isin(set(self.known.values()))]
        for image in self.files["image"][self.files["size"].isin(unclaimed)]:
            self.of(image)
        return self.files["image"].map(self.known).astype("str")

    def probes(self) -> list[str]:
        """Digests of a few frames, so chosen that any folder with the same frames chooses the same ones."""
        ranked = (
            (zlib.crc32(b"%d" % size), zlib.crc32(image.rpartition("/")[2].encode()), image)
            for image, size in zip(self.files["image"], self.files["size"], strict=True)
        )
        return sorted({self.of(image) for *_, image in heapq.nsmallest(PROBES, ranked)})
