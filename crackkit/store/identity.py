"""Which survey a folder holds. Frames are known by their content, since copies change names and times."""

import heapq
import zlib
from pathlib import Path

import pandas as pd

from crackkit.store.files import file_digest, key
from crackkit.store.roads import on_routes
from crackkit.store.runs import read_files
from crackkit.store.snapshots import Entry
from crackkit.survey.images import frame_path, printable

# Two folders with half of their frames in common miss each other once in 17,000 times; with three fifths, 700,000.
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
            self.known[image] = file_digest(frame_path(self.folder, image))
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


def surveys_in(store: Path, surveys: dict[str, Entry], digests: FrameDigests, route: str | None) -> list[str]:
    """The stored surveys that these frames are, or are a part of, or contain. The best match is first."""
    name, probes = printable(digests.folder.name), set(digests.probes())
    same_route, matches = on_routes(surveys, [route] if route else []), {}  # a small part may hold no probe
    for survey_id, entry in surveys.items():
        same_name = survey_id == name or str(digests.folder) in entry.deliveries
        candidate = same_name or survey_id in same_route or not probes.isdisjoint(entry.probes)
        if candidate and (shared := _shared_frames(store, entry, digests)):
            matches[survey_id] = (shared, same_name)
    return sorted(matches, key=matches.__getitem__, reverse=True)


def free_id(surveys: dict[str, Entry], digests: FrameDigests) -> str:
    survey_id = name = printable(digests.folder.name)
    while survey_id in surveys:
        survey_id = f"{name}-{key(survey_id, digests.probes())[:6]}"
    return survey_id


def holds_images(folder: Path, store: Path, entry: Entry) -> bool:
    """Whether a file is still there for each of the survey's usable frames."""
    stored = read_files(store, entry.assembly_id)
    return folder.is_dir() and all(frame_path(folder, image).exists() for image in stored["image"][stored["usable"]])


def _shared_frames(store: Path, entry: Entry, digests: FrameDigests) -> int:
    """How many of the survey's frames are here, if they are most of either, or the folder was the survey's; else 0.

    Rejected frames say nothing, because every rig's black frames are alike.
    """
    stored = read_files(store, entry.assembly_id)
    here = digests.against(stored)
    usable = set(stored["digest"][stored["usable"]])
    if not usable:  # nothing to lose, and this is most likely the delivery that puts it right
        return int(str(digests.folder) in entry.deliveries or here.isin(stored["digest"]).all())
    shared = len(usable.intersection(here))
    most = 2 * shared > len(usable) or 2 * here.isin(stored["digest"]).sum() > len(here)
    return shared if most or str(digests.folder) in entry.deliveries else 0
