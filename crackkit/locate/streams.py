"""Which of a folder's pictures are frames, which camera took each, and which were taken together."""

import fnmatch
import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from crackkit.errors import CrackkitError, FrameRejected
from crackkit.frames.decoding import decode
from crackkit.frames.quality import SMALLEST_PX
from crackkit.frames.signature import advance, grain_of
from crackkit.sources.source import Source

# What vendors call the streams that they deliver side by side.
STREAM_WORDS = re.compile(
    r"intensity|overlay|thumb|preview|(?<![a-z])(?:int|range|rng|depth|3d|masks?|labels?|small|annotated"
    r"|left|right|front|rear|cam(?:era)?(?:\d|[ _-]?[a-d]))(?![a-z])"
)
SIDE = re.compile(r"(?<![a-z])[lr](?:hs?)?(?![a-z])")
# Digits that count frames: not those of cam2, .jp2, 3d or a byte spelt \xe9.
NUMBER = re.compile(r"(?<!\\x)(?<!\\x[0-9a-f])(?<!cam)(?<!camera)(?<!\.jp)(?<!\.j)(?!3d\b)[0-9]+")
MOST_STREAMS = 24
# Names follow a pattern if this share of them do. A gap of more frames than this is no loss, but a new series.
_MOST, _MOST_LOST = 0.8, 10


def assign_cameras(
    folder: Path, images: Sequence[str], patterns: Mapping[str, str | None], notes: list[str]
) -> pd.DataFrame:
    """`image` and `camera` of the pictures that the cameras' patterns take, in the order given."""
    cameras: dict[str, str] = {}
    for camera, pattern in patterns.items():
        taken = matching(folder, images, pattern)
        if shared := next((image for image in taken if image in cameras), None):
            raise CrackkitError(
                f"{folder}: cameras {cameras[shared]} and {camera} both take {shared}. Narrow a pattern."
            )
        _refuse_streams(folder, taken, pattern)
        cameras |= dict.fromkeys(taken, camera)
    if left_out := len(images) - len(cameras):
        notes.append(f"{left_out} pictures match no pattern and are left out.")
    return pd.DataFrame([(image, cameras[image]) for image in images if image in cameras], columns=["image", "camera"])


def matching(folder: Path, images: Sequence[str], pattern: str | None) -> list[str]:
    wanted = fold(pattern or "*").replace("**/", "*")
    below = "" if wanted.startswith("./") else "(?:.*/)?"
    matches = re.compile(below + fnmatch.translate(wanted.removeprefix("./"))).match
    if not (taken := [image for image in images if matches(fold(image))]):
        raise CrackkitError(f'{folder}: no picture matches pattern = "{pattern}". Names are like {images[0]}.')
    return taken


def number_shots(frames: pd.DataFrame) -> pd.Series | None:
    """A number for each moment at which the cameras fired, rising in name order. None if they do not pair up."""
    by_camera = frames.groupby("camera", sort=False)
    rank = by_camera.cumcount()
    if by_camera.ngroups == 1:
        return rank
    counters = pd.concat(_counters(group.image) for _, group in by_camera).reindex(frames.index)
    distinct = sorted(set(counters))
    # Counters that the cameras share keep them in step past a lost frame.
    if len(distinct) < 0.75 * len(frames) and not counters.to_frame().join(frames.camera).duplicated().any():
        return counters.map({counter: shot for shot, counter in enumerate(distinct)}.get)
    return rank if by_camera.size().nunique() == 1 else None


def lost_shots(images: pd.Series) -> np.ndarray:
    """How many frames are missing before each, where the names otherwise count up in ones."""
    steps = np.diff([counter[-1] % 10**15 if counter else 0 for counter in _counters(images)], prepend=-1)
    steps[0] = 1
    return np.where((steps > 1) & (steps <= _MOST_LOST) & (np.mean(steps == 1) >= _MOST), steps - 1, 0)


def fold(name: str) -> str:
    """A path as Windows, macOS and typists would all agree on it."""
    return unicodedata.normalize("NFC", name).casefold().replace("\\", "/")


def _counters(images: pd.Series) -> pd.Series:
    """The numbers in each name, less those that all the names share."""
    numbers = [[int(digits) for digits in NUMBER.findall(image.casefold())] for image in images]
    fixed = {place for place, values in enumerate(zip(*numbers, strict=False)) if len(set(values)) == 1}
    counters = [tuple(value for place, value in enumerate(own) if place not in fixed) for own in numbers]
    return pd.Series(counters, images.index, dtype=object)


def _refuse_streams(folder: Path, images: Sequence[str], pattern: str | None) -> None:
    """Names that differ only in their numbers are one series. Two series with the same numbers may be streams."""
    if pattern == "*":
        return
    series: dict[str, dict[tuple[int, ...], str]] = defaultdict(dict)
    for image in images:
        name = image.casefold()
        series[NUMBER.sub("*", name)][tuple(map(int, NUMBER.findall(name)))] = image
    largest = sorted(series, key=lambda shape: -len(series[shape]))[:MOST_STREAMS]
    streams = {shape for pair in combinations(largest, 2) if _same_frames(folder, pair, series) for shape in pair}
    if streams:
        listed = ", ".join(f'"{shape}" ({len(series[shape])})' for shape in sorted(streams))
        raise CrackkitError(
            f"{folder}: the same frames come in several streams: {listed}. Set pattern under [camera] in survey.toml "
            'to the one with plain pictures, give each camera a [cameras.NAME], or set pattern = "*" if all '
            "are different road."
        )


def _same_frames(folder: Path, shapes: tuple[str, str], series: Mapping[str, Mapping[tuple[int, ...], str]]) -> bool:
    more, fewer = series[shapes[0]], series[shapes[1]]
    shared = sorted(more.keys() & fewer.keys())
    if len(shared) < _MOST * len(fewer) or shared == [()]:
        return False
    if STREAM_WORDS.findall(shapes[0]) != STREAM_WORDS.findall(shapes[1]):
        return True
    if len(shared) < max(2, len(more) / 2):
        return False
    if SIDE.sub("|", shapes[0]) == SIDE.sub("|", shapes[1]):
        return True
    # 0001_a and 0001_b are one frame. part_a/0001 and part_b/0001 are two, unless one is a copy of the other:
    # reduced, or with cracks drawn on.
    stems = {shape.rpartition("*")[0] for shape in shapes}
    if len(stems) == 1 and all("*" in shape.rpartition("/")[2] for shape in shapes):
        return True
    tried = shared[:: max(1, len(shared) // 3)][:3]
    return 2 * sum(_one_picture(folder, more[number], fewer[number]) for number in tried) > len(tried)


def _one_picture(folder: Path, *images: str) -> bool:
    try:
        one, other = map(decode, Source(folder).read(images))
    except FrameRejected:
        return False
    if sorted(one.shape) != sorted(other.shape):
        return True
    return min(one.shape) >= SMALLEST_PX and advance(grain_of(one), grain_of(other)) == 0
