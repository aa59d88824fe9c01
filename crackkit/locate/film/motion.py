"""How far the road moves from frame to frame in the video of a camera that looks down."""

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
    """It goes one frame past the stretch, which links it to the next."""
    steps, at_s, anchor, last, moved = [], stretch[0], np.zeros(0), np.zeros(0), 0.0
    while at_s < stretch[1] + video.frame_s / 2 and (clip := video.clip_at(at_s)) and clip.times[-1] >= at_s - 0.001:
        for seconds, frame in clip.frames(roughly=True):
            if not stretch[0] - video.frame_s / 2 < seconds:
                continue
            if seconds > stretch[1] + video.frame_s / 2:
                break
            grain = grain_of(oriented(clip.grey(frame, SMALL_PX), camera))
            further = advance(anchor, grain)
            if len(last):
                steps.append((seconds, further - moved if np.isfinite(further) else advance(last, grain)))
            anchor, moved = (anchor, further) if abs(further) < ANCHOR_LENGTHS else (grain, 0.0)
            last = grain
        following = video.times[np.searchsorted(video.times, clip.times[-1] + video.frame_s / 2) :]
        at_s = following[0] if len(following) else np.inf
    return steps
