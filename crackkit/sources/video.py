"""A video file: the times of its frames, and any of those frames, without reading the rest."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Any

import av
import numpy as np

from crackkit.digests import digest_of
from crackkit.errors import CrackkitError, FrameRejected
from crackkit.urls import side_by_side

# Frames are decoded from the key frame before them, and all that lie between two are held in memory.
MOST_FRAMES_A_CLIP = 2000
HEAD_BYTES, READ_BYTES = 256_000, 4_000_000
_CODEC = ("extradata", "width", "height", "pix_fmt", "codec_tag", "bits_per_coded_sample")
# A file must be what its name says: a playlist under that name could make the decoder open other files.
_OPTIONS = {"format_whitelist": "mov,avi"}


@dataclass(frozen=True)
class Clip:
    """The frames from one key frame up to the next, still compressed."""

    video: "Video"
    packets: list[av.Packet]
    times: list[float]  # in the order shown

    @property
    def digest(self) -> str:
        return digest_of(*self.packets)  # type: ignore[arg-type]

    def frames(self, *, roughly: bool = False) -> Iterator[tuple[float, av.VideoFrame]]:
        """Each with its time. They end at any damage, which a decoder would otherwise paint over."""
        decoder: Any = av.CodecContext.create(self.video.codec_name, "r")
        for name, value in self.video.codec.items():
            with suppress(ValueError):
                setattr(decoder, name, value)
        decoder.options = {"err_detect": "explode", "skip_loop_filter": "all" if roughly else "default"}
        decoder.thread_count, shown = 1, 0
        with suppress(av.FFmpegError):
            for packet in [*self.packets, None]:
                for frame in decoder.decode(packet):
                    if frame.is_corrupt or shown == len(self.times):
                        return
                    # AVI records only the order of decoding.
                    yield self.times[shown] if self.video.untimed else self.video.seconds(frame.pts), frame
                    shown += 1

    def grey(self, frame: av.VideoFrame, longest_px: int | None = None) -> np.ndarray:
        """The way up that a player shows it."""
        shrink = min((longest_px or np.inf) / max(frame.width, frame.height), 1)
        size = round(frame.width * shrink), round(frame.height * shrink)
        grey = frame.reformat(*size, "gray", interpolation="AREA", threads=1).to_ndarray()
        return np.ascontiguousarray(np.rot90(grey, self.video.quarter_turns))


class Video:
    """Times are seconds from its first frame. Raises FrameRejected if the file cannot be read at all."""

    def __init__(self, path: Path) -> None:
        self.path, self._lock, self._file = path, threading.Lock(), path.open("rb", READ_BYTES)
        self.head = digest_of(self._file.read(HEAD_BYTES))  # the same in a copy that is cut short
        try:
            self._open()
            stream = self._container.streams.best("video")
            first = next(self._container.decode(stream), None) if stream else None
        except av.FFmpegError:
            first = None
        if first is None:
            raise FrameRejected("damaged or unsupported video: it has no index, or its start cannot be decoded")
        self._stream: Any = stream
        self._start, self._tick = self._stream.start_time or 0, Fraction(self._stream.time_base)
        self.untimed = self._container.format.name == "avi"
        self.codec_name = self._stream.codec_context.name
        self.codec = {name: value for name in _CODEC if (value := getattr(self._stream.codec_context, name))}
        self.quarter_turns = round(first.rotation / 90)
        self.shape = (first.height, first.width)[:: -1 if self.quarter_turns % 2 else 1]
        self.tags = dict(self._container.metadata)
        self.times, self.key_times = self._index()
        self.frame_s = float(np.median(np.diff(self.times))) if len(self.times) > 1 else 0.04
        self.duration_s = self.times[-1] + self.frame_s

    def seconds(self, ticks: int | None) -> float:
        return float(((ticks or 0) - self._start) * self._tick)

    def clip_at(self, seconds: float) -> Clip | None:
        """None where the file has been cut off."""
        with self._lock:
            try:
                for back_s in (0, 1, np.inf):  # a seek goes by the order of decoding, and may land a little late
                    if (clip := self._clip_from(max(seconds - back_s, 0), seconds)) or self._at_end:
                        return clip
            except OSError:
                self._open()  # the demuxer takes a failed read for the end of the file
                raise
        return None

    def telemetry(self) -> Iterator[tuple[float, bytes]]:
        """The samples of a GoPro's own track, each with its time."""

        def read(sample: tuple[float, int, int]) -> tuple[float, bytes]:
            with self.path.open("rb", max(sample[2], 2)) as file:
                file.seek(sample[1])
                return sample[0], file.read(sample[2])

        for stream in self._container.streams.data:
            if "GoPro MET" in stream.metadata.get("handler_name", ""):
                samples = [(float(e.timestamp * stream.time_base), e.pos, e.size) for e in stream.index_entries]
                yield from side_by_side(self.path, read, samples)

    def _open(self) -> None:
        self._file.seek(0)
        self._container: Any = av.open(self._file, options=_OPTIONS)
        self._stream, self._at_end = self._container.streams.best("video"), False

    def _index(self) -> tuple[np.ndarray, np.ndarray]:
        entries = self._stream.index_entries
        ticks = np.fromiter((entry.timestamp for entry in entries), np.int64)
        keys = np.flatnonzero(np.fromiter((entry.is_keyframe for entry in entries), bool))
        if self.untimed and (not len(ticks) or ticks[-1] < 0.99 * self._stream.frames - 2):
            # The index is at the end, and is lost with it. The header still tells how long the file was.
            times = np.arange(
                0, max(self._stream.frames * float(self._tick), 0.01), 1 / float(self._stream.guessed_rate)
            )
            return times, np.arange(0, times[-1] + 1, 1.0)
        if np.diff(keys, append=len(ticks)).max(initial=0) > MOST_FRAMES_A_CLIP:
            raise CrackkitError(
                f"{self.path}: its key frames are over {MOST_FRAMES_A_CLIP:,} frames apart. Give the camera's own file."
            )
        # The index has the times of decoding. They are those of showing, but start a few frames early.
        early = int((ticks < self._start).sum())
        step = np.median(np.diff(ticks)) if len(ticks) > 1 else 0
        late = min(early, self._stream.codec_context.reorder_depth)
        ticks = np.r_[ticks, ticks[-1] + step * np.arange(1, late + 1)][early:]
        times = (ticks - self._start) * float(self._tick)
        return times, times[(keys - early + late).clip(0, len(times) - 1)]

    def _clip_from(self, start_s: float, seconds: float) -> Clip | None:
        def time_of(packet: av.Packet) -> float:
            return self.seconds(packet.dts if self.untimed else packet.pts)

        packets: list[av.Packet] = []
        end_s, self._at_end = np.inf, True
        with suppress(av.FFmpegError):
            self._container.seek(self._start + int(start_s / self._tick + 0.5), stream=self._stream)
            for packet in self._container.demux(self._stream):
                # Some frames are stored after the next key frame, and shown before it.
                if packet.is_corrupt or time_of(packet) > end_s or len(packets) > 2 * MOST_FRAMES_A_CLIP:
                    break
                if packet.is_keyframe and time_of(packet) <= seconds + self.frame_s / 2:
                    packets = []
                elif packet.is_keyframe and not packets:
                    self._at_end = False
                    break
                elif packet.is_keyframe:
                    end_s = time_of(packet)
                packets += [packet] * bool(packet.size and (packets or packet.is_keyframe))
        if not packets:
            return None
        times = sorted(time for time in map(time_of, packets) if time_of(packets[0]) <= time < end_s)
        return Clip(self, packets, times) if times[-1] > seconds - 2 * self.frame_s or end_s < np.inf else None


def open_video(path: Path) -> Video:
    """Its index is read once, for as long as the file stays the same."""
    stat = path.stat()
    return _opened(path, stat.st_size, stat.st_mtime_ns)


@lru_cache(maxsize=8)
def _opened(path: Path, *stamp: int) -> Video:
    return Video(path)
