"""A video file: the times of its frames, and any of those frames, without reading the rest."""

import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from itertools import takewhile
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
_UNREADABLE = "damaged or unsupported video: it has no index, or its start cannot be decoded"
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
            for packet in [*takewhile(self._is_whole, self.packets), None]:
                for frame in decoder.decode(packet):
                    if frame.is_corrupt or frame.decode_error_flags or shown == len(self.times):
                        return
                    # AVI records only the order of decoding.
                    yield self.times[shown] if self.video.untimed else self.video.seconds(frame.pts), frame
                    shown += 1

    def _is_whole(self, packet: av.Packet) -> bool:
        """A lost sector reads as zeros. These codecs never hold a run of them, and yet may decode one unawares."""
        return self.video.codec_name not in ("h264", "hevc") or bytes(64) not in bytes(packet).rstrip(b"\0")

    def grey(self, frame: av.VideoFrame, longest_px: int | None = None) -> np.ndarray:
        """The way up that a player shows it."""
        shrink = min((longest_px or np.inf) / max(frame.width, frame.height), 1)
        size = round(frame.width * shrink), round(frame.height * shrink)
        grey = frame.reformat(*size, "gray", interpolation="AREA", threads=1).to_ndarray()
        return np.ascontiguousarray(np.rot90(grey, self.video.quarter_turns))


class Video:
    """Times are seconds from its first frame. Raises FrameRejected if the file cannot be read at all."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb", HEAD_BYTES) as file:
            self.head = digest_of(file.read(HEAD_BYTES))  # the same in a copy that is cut short
            file.seek(0)
            try:
                with av.open(file, options=_OPTIONS) as container:
                    self._describe(container)
            except (av.FFmpegError, StopIteration):
                raise FrameRejected(_UNREADABLE) from None

    def _describe(self, container: Any) -> None:
        if (stream := container.streams.best("video")) is None:
            raise FrameRejected(_UNREADABLE)
        first, codec = next(container.decode(stream)), stream.codec_context
        self._start, self._tick = stream.start_time or 0, Fraction(stream.time_base)
        self.untimed, self.tags = container.format.name == "avi", dict(container.metadata)
        self.codec_name, self.codec = codec.name, {name: value for name in _CODEC if (value := getattr(codec, name))}
        self.quarter_turns = round(first.rotation / 90)
        self.shape = (first.height, first.width)[:: -1 if self.quarter_turns % 2 else 1]
        self.times, self.key_times = self._index(stream)
        self.frame_s = float(np.median(np.diff(self.times))) if len(self.times) > 1 else 0.04
        self.duration_s = self.times[-1] + self.frame_s
        tracks = (track for track in container.streams.data if "GoPro MET" in track.metadata.get("handler_name", ""))
        self._samples = [(float(e.timestamp * t.time_base), e.pos, e.size) for t in tracks for e in t.index_entries]

    def seconds(self, ticks: int | None) -> float:
        return float(((ticks or 0) - self._start) * self._tick)

    def clip_at(self, seconds: float) -> Clip | None:
        """None where the file has been cut off."""
        container, lock = _reader(self)
        with lock:
            try:
                for back_s in (0, 1, np.inf):  # a seek goes by the order of decoding, and may land a little late
                    packets = self._packets(container, max(seconds - back_s, 0))
                    first = next((packet for packet in packets if packet.is_keyframe), None)
                    if first is None or self._time_of(first) <= seconds + self.frame_s / 2:
                        return None if first is None else self._clip(first, packets, seconds)
            except OSError:
                _reader.cache_clear()  # the demuxer takes a failed read for the end of the file
                raise
        return None

    def telemetry(self) -> Iterator[tuple[float, bytes]]:
        """The samples of a GoPro's own track, each with its time."""

        def read(sample: tuple[float, int, int]) -> tuple[float, bytes]:
            with self.path.open("rb", max(sample[2], 2)) as file:
                file.seek(sample[1])
                return sample[0], file.read(sample[2])

        return side_by_side(self.path, read, self._samples)

    def _index(self, stream: Any) -> tuple[np.ndarray, np.ndarray]:
        entries = stream.index_entries
        ticks = np.fromiter((entry.timestamp for entry in entries), np.int64)
        keys = np.flatnonzero(np.fromiter((entry.is_keyframe for entry in entries), bool))
        if self.untimed and (not len(ticks) or ticks[-1] < 0.99 * stream.frames - 2):
            # The index is at the end, and is lost with it. The header still tells how long the file was.
            times = np.arange(0, max(stream.frames * float(self._tick), 0.01), 1 / float(stream.guessed_rate))
            return times, np.arange(0, times[-1] + 1, 1.0)
        if np.diff(keys, append=len(ticks)).max(initial=0) > MOST_FRAMES_A_CLIP:
            raise CrackkitError(
                f"{self.path}: its key frames are over {MOST_FRAMES_A_CLIP:,} frames apart. Give the camera's own file."
            )
        # The index has the times of decoding. They are those of showing, but start a few frames early.
        early = int((ticks < self._start).sum())
        step = np.median(np.diff(ticks)) if len(ticks) > 1 else 0
        late = min(early, stream.codec_context.reorder_depth)
        ticks = np.r_[ticks, ticks[-1] + step * np.arange(1, late + 1)][early:]
        times = (ticks - self._start) * float(self._tick)
        return times, times[(keys - early + late).clip(0, len(times) - 1)]

    def _time_of(self, packet: av.Packet) -> float:
        return self.seconds(packet.dts if self.untimed else packet.pts)

    def _packets(self, container: Any, start_s: float) -> Iterator[av.Packet]:
        """Up to the end of the file, or its cut."""
        with suppress(av.FFmpegError):
            stream = container.streams.best("video")
            container.seek(self._start + int(start_s / self._tick + 0.5), stream=stream)
            yield from takewhile(
                lambda packet: not packet.is_corrupt, (each for each in container.demux(stream) if each.size)
            )

    def _clip(self, key: av.Packet, following: Iterator[av.Packet], seconds: float) -> Clip | None:
        packets, end_s = [key], np.inf
        for packet in following:
            time = self._time_of(packet)
            # Some frames are stored after the next key frame, and shown before it.
            if time > end_s or len(packets) > 2 * MOST_FRAMES_A_CLIP:
                break
            if packet.is_keyframe and time <= seconds + self.frame_s / 2:
                packets = []
            elif packet.is_keyframe:
                end_s = time
            packets.append(packet)
        times = sorted(time for time in map(self._time_of, packets) if self._time_of(packets[0]) <= time < end_s)
        return Clip(self, packets, times) if times[-1] > seconds - 2 * self.frame_s or end_s < np.inf else None


@lru_cache(maxsize=4)  # a dash camera leaves hundreds of files, too many to hold open
def _reader(video: Video) -> tuple[Any, threading.Lock]:
    return av.open(video.path.open("rb", READ_BYTES), options=_OPTIONS), threading.Lock()


def open_video(path: Path) -> Video:
    """Its index is read once, for as long as the file stays the same."""
    stat = path.stat()
    return _opened(path, stat.st_size, stat.st_mtime_ns)


@lru_cache(maxsize=256)
def _opened(path: Path, *stamp: int) -> Video:
    return Video(path)
