"""A frame of a video survey is a moment: a few neighbouring frames of the file, of which the sharpest is used.

It is named by its file and its milliseconds, as `GH010123.MP4/0012345-0012412`.
"""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import cv2
import numpy as np

from crackkit.digests import key
from crackkit.errors import FrameRejected
from crackkit.sources.encoded import Encoded, span_of
from crackkit.sources.video import Clip, open_video

_DAMAGED = "damaged video: this part is cut off, or cannot be decoded"


def runs_of(path: Path, images: Iterable[str]) -> list[list[str]]:
    """The moments that are decoded from one key frame."""
    try:
        video = open_video(path)
    except FrameRejected:
        return [list(images)]
    by_clip = groupby(images, lambda image: np.searchsorted(video.key_times, np.mean(span_of(image)) + 0.001))
    return [list(run) for _, run in by_clip]


def read_moments(path: Path, images: Iterable[str], *, pixels: bool = True) -> Iterator[Encoded]:
    """As PGM pictures. A digest is half the file's and half the moment's own, and needs no `pixels`."""
    try:
        video = open_video(path)
    except FrameRejected as fault:
        yield from (Encoded(image, b"", key(path.stat().st_size), fault=str(fault)) for image in images)
        return
    clip, slack_s, done_s = None, video.frame_s / 2, np.inf
    for image in images:
        first_s, last_s = span_of(image)
        middle_s = (first_s + last_s) / 2
        if not (clip and done_s < first_s - slack_s and middle_s < clip.times[-1] + slack_s):
            clip = video.clip_at(middle_s)
            frames, content = (clip.frames(), clip.digest) if clip else (iter(()), "")
        picture = Encoded(image, b"", video.head[:8] + key(content, first_s, last_s)[:8], fault=_DAMAGED)
        if clip:
            nearest_s = min(clip.times, key=lambda time: abs(time - middle_s))
            wanted = [time for time in clip.times if first_s - slack_s < time < last_s + slack_s] or [nearest_s]
            done_s = wanted[-1]
            if pixels and (best := _sharpest(clip, frames, wanted)):
                data = b"P5 %d %d 255\n" % best[1].shape[::-1] + best[1].tobytes()
                picture = picture._replace(data=data, late_s=best[0] - first_s, fault=None)
        yield picture


def _sharpest(clip: Clip, frames: Iterator, wanted: list[float]) -> tuple[float, np.ndarray] | None:
    best, most = None, -1.0
    for time, frame in frames:
        if time >= wanted[0]:
            grey = clip.grey(frame)
            # The lower half is road, whichever way the camera faces.
            detail = cv2.meanStdDev(cv2.Laplacian(grey[len(grey) // 2 :], cv2.CV_16S))[1].item() if wanted[1:] else 0
            best, most = ((time, grey), detail) if detail > most else (best, most)
        if time >= wanted[-1]:
            break
    return best
