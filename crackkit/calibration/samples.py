"""A few pictures from all along a drive, each with one that was taken a known distance further on."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from crackkit.errors import CrackkitError, FrameRejected
from crackkit.frames.decoding import decode
from crackkit.locate.scale_along import steps_m
from crackkit.locate.streams import matching
from crackkit.sources.encoded import moment_name
from crackkit.sources.rig import Camera
from crackkit.sources.settings import SurveyFile
from crackkit.sources.source import Source
from crackkit.urls import side_by_side

# Far enough for the road to move many pixels, and near enough for it to look the same.
VIDEO_STEP_M = 1.2


class Pair(NamedTuple):
    image: str
    later: str | None
    step_m: float  # NaN if it is not known


class Sample(NamedTuple):
    grey: np.ndarray
    later: np.ndarray | None
    step_m: float


def pairs_of_frames(frames: pd.DataFrame, spacing_m: float | None, count: int) -> list[Pair]:
    """From one camera's rows of a plan."""
    images, steps = frames["image"].tolist(), np.append(steps_m(frames, spacing_m), np.nan)
    moving = steps >= np.nanmedian([*steps[steps > 0], 0.3]) / 2 if (steps > 0).any() else steps != 0
    return [Pair(images[at], images[at + 1] if steps[at] > 0 else None, steps[at]) for at in _spread(moving, count)]


def pairs_of_film(folder: Path, videos: list[str], values: SurveyFile, count: int) -> list[Pair]:
    from crackkit.locate.film.timeline import timeline_of  # the decoder takes a while to import

    timeline = timeline_of(folder, matching(folder, videos, values.camera.pattern), values, [])
    driven, seconds = timeline.driven_m, timeline.seconds
    later = np.searchsorted(np.nan_to_num(np.fmax.accumulate(driven), nan=-np.inf), driven + VIDEO_STEP_M)
    later = later.clip(max=len(driven) - 1)
    moving = (driven[later] - driven >= VIDEO_STEP_M) & (seconds[later] - seconds < 1.5)

    def name(at: int) -> str:
        return moment_name(timeline.chapters[timeline.chapter[at]].name, timeline.own_s[at], timeline.own_s[at])

    if not moving.any():
        return [Pair(name(at), None, np.nan) for at in _spread(~moving, count)]
    return [Pair(name(at), name(later[at]), driven[later[at]] - driven[at]) for at in _spread(moving, count)]


def read_samples(folder: Path, pairs: list[Pair], camera: Camera) -> list[Sample]:
    """Those that can be decoded, and have the usual size."""

    def read(pair: Pair) -> Sample | None:
        try:
            pictures = Source(folder).read(filter(None, pair[:2]))
            grey, *later = (decode(picture, camera.grey_range) for picture in pictures)
        except FrameRejected:
            return None
        return Sample(grey, later[0] if later and later[0].shape == grey.shape else None, pair.step_m)

    if not (samples := list(filter(None, side_by_side(folder, read, pairs)))):
        raise CrackkitError(f"{folder}: none of the pictures that were tried can be read. Run crackkit check.")
    usual = pd.Series([sample.grey.shape for sample in samples]).mode()[0]
    return [sample for sample in samples if sample.grey.shape == usual]


def _spread(chosen: np.ndarray, count: int) -> Iterator[int]:
    places = np.flatnonzero(chosen)
    return iter(places[np.unique(((np.arange(count) + 0.5) / count * len(places)).astype(int))] if len(places) else [])
