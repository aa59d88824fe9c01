"""How far the road moves from frame to frame in the video of a camera that looks down."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache, partial
from itertools import pairwise

import numpy as np

from crackkit.cores import usable_cores
from crackkit.frames.reading import oriented
from crackkit.frames.signature import advance, grain_of
from crackkit.sources.rig import Camera
from crackkit.sources.video import Video

SMALL_PX = 480
# A creeping vehicle moves too little to see between two frames, so each is compared with one up to this far back.
ANCHOR_LENGTHS = 0.25
STRETCH_S = 5.0

Stretch = tuple[float, float]


def stretches_of(video: Video) -> list[Stretch]:
    """Its seconds, cut at key frames into parts that can be decoded side by side."""
    _, first = np.unique(video.key_times // STRETCH_S, return_index=True)
    return list(pairwise([0.0, *video.key_times[first[1:]].tolist(), video.duration_s]))


@lru_cache(maxsize=64)  # a survey is planned more than once in a run
def steps_in(video: Video, camera: Camera, stretches: tuple[Stretch, ...]) -> np.ndarray:
    """To each frame from the one before, in lengths of the picture. NaN where it does not show, or was not asked."""
    steps = np.full(len(video.times), np.nan)
    with ThreadPoolExecutor(usable_cores()) as threads:
        for found in threads.map(partial(_steps, video, camera), stretches):
            for seconds, step in found:
                steps[np.searchsorted(video.times[:-1], seconds - video.frame_s / 2)] = step
    return steps


def _steps(video: Video, camera: Camera, stretch: Stretch) -> list[tuple[float, float]]:
    steps, anchor, last, moved = [], None, None, 0.0
    for seconds, grey in _frames(video, stretch):
        grain = None if grey is None else grain_of(oriented(grey, camera))
        further = np.nan
        if grain is not None and anchor is not None and last is not None:
            further = advance(anchor, grain)
            steps.append((seconds, further - moved if np.isfinite(further) else advance(last, grain)))
        anchor, moved = (anchor, further) if abs(further) < ANCHOR_LENGTHS else (grain, 0.0)
        last = grain
    return steps


def _frames(video: Video, stretch: Stretch) -> Iterator[tuple[float, np.ndarray | None]]:
    """Small, and None at any damage. They go one past the stretch, which links it to the next."""
    at_s, (first_s, last_s) = stretch[0], np.add(stretch, [-video.frame_s / 2, video.frame_s / 2])
    while at_s < last_s and (clip := video.clip_at(at_s)) and clip.times[-1] >= at_s - 0.001:
        seconds = -np.inf
        for seconds, frame in clip.frames(roughly=True):
            if seconds > last_s:
                return
            if seconds > first_s:
                yield seconds, clip.grey(frame, SMALL_PX)
        if seconds < clip.times[-1]:
            yield seconds, None
        at_s = next(iter(video.times[np.searchsorted(video.times, clip.times[-1] + video.frame_s / 2) :]), np.inf)
