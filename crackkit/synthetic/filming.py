"""A road as an action camera films it: from above or looking forward, with a GPS log."""

import datetime as dt
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from numpy.typing import ArrayLike

from crackkit.scale import Scale
from crackkit.synthetic.drive import positions_of
from crackkit.synthetic.ground import window
from crackkit.synthetic.road import Road

START = dt.datetime(2026, 5, 4, 10, tzinfo=dt.UTC)
SHOULDER_M, PAINT_M, SKY_GREY, FAR_M = 1.5, 0.12, 210, 30.0


def marked_lane(road: Road, mm_per_px: float) -> np.ndarray:
    """All of the road from above, its start at the foot: with shoulders, a dashed line on the left and a solid one."""
    px = 1000 / mm_per_px
    lane = window(road, Scale.of(mm_per_px), 0, round(road.length_m * px)).astype(np.float32)
    shoulder, paint = round(SHOULDER_M * px), round(PAINT_M * px / 2)
    ground = np.pad(lane, [(0, 0), (shoulder, shoulder)], constant_values=float(np.median(lane)))
    stains = np.random.default_rng(road.seed).normal(size=(round(road.length_m * 25), 160)).astype(np.float32)
    ground *= 1 + 0.05 * cv2.resize(stains, ground.shape[::-1], interpolation=cv2.INTER_CUBIC)
    ground[:, -shoulder - paint : -shoulder + paint] = 215
    ground[np.arange(len(ground)) / px % 9 < 3, shoulder - paint : shoulder + paint] = 215
    return ground.clip(0, 255).astype(np.uint8)


@dataclass(frozen=True)
class ForwardCamera:
    """Its wide lens is an equidistant fisheye, which is not the model that calibration fits."""

    shape: tuple[int, int] = (720, 1280)
    height_m: float = 1.6
    pitch_deg: float = 20.0
    yaw_deg: float = 0.0
    right_m: float = 0.0  # of the lane's centre
    focal_px: float = 900.0
    fisheye: bool = False

    @cached_property
    def ground(self) -> tuple[np.ndarray, np.ndarray]:
        """For each pixel, the metres right of the lane's centre and ahead of the camera. NaN in the sky."""
        down, right = (np.indices(self.shape) - (np.array(self.shape) - 1)[:, None, None] / 2) / self.focal_px
        off = np.hypot(right, down) + 1e-9
        depth = off / np.tan(off) if self.fisheye else 1
        tilted = (depth + 1j * down) * np.exp(1j * np.radians(self.pitch_deg))
        level = (tilted.real + 1j * right) * np.exp(1j * np.radians(self.yaw_deg))
        reach = np.where(tilted.imag > 1e-3, self.height_m / tilted.imag, np.nan)
        return (level.imag * reach + self.right_m).astype(np.float32), (level.real * reach).astype(np.float32)

    def view(self, ground: np.ndarray, mm_per_px: float, at_m: float) -> np.ndarray:
        px, (right_m, ahead_m) = 1000 / mm_per_px, self.ground
        top, foot = (int(np.clip(len(ground) - (at_m + m) * px, 0, len(ground) - 1)) for m in (FAR_M, -1))
        x, y = right_m * px + (ground.shape[1] - 1) / 2, len(ground) - top - 0.5 - (ahead_m + np.float32(at_m)) * px
        # A pixel far ahead gathers a long piece of road, so the road is blurred by the pixel's own length.
        level, picture = ground[top : foot + 1], np.full(self.shape, SKY_GREY, np.uint8)
        rows_a_pixel = abs(np.gradient(y, axis=0))
        for shrink in (1, 2, 4, 8, 16, 32):
            seen = cv2.remap(
                level, np.nan_to_num(x), np.nan_to_num((y + 0.5) / shrink - 0.5), cv2.INTER_LINEAR, borderValue=110
            )
            np.copyto(picture, seen, where=rows_a_pixel >= 0.8 * shrink * (shrink > 1))
            even = level[: max(len(level) // 2 * 2, 1)]
            level = cv2.resize(even, (even.shape[1], max(len(even) // 2, 1)), interpolation=cv2.INTER_AREA)
        return picture


def write_video(
    path: Path,
    frames: Iterable[tuple[float, np.ndarray]],
    *,
    start: dt.datetime | None = START,
    codec: str = "libx264",
    turn_deg: int = 0,
    **options: str,
) -> Path:
    """Grey frames, each with its seconds. They are stored turned, to be turned back by `turn_deg` anticlockwise."""
    path.parent.mkdir(parents=True, exist_ok=True)
    tick = Fraction(1, 30 if path.suffix.lower() == ".avi" else 30_000)
    flags = {} if path.suffix.lower() == ".avi" else {"movflags": options.pop("movflags", "faststart")}
    quality = {"preset": "veryfast", "crf": "17", "g": "30"} if codec.startswith("libx") else {}
    with av.open(path, "w", options=flags) as container:
        container.metadata.update({"creation_time": start.isoformat()} if start else {})
        stream: Any = container.add_stream(codec, 30, quality | options)
        encoder = stream.codec_context
        encoder.pix_fmt, encoder.time_base = "yuvj420p" if codec == "mjpeg" else "yuv420p", tick
        for seconds, grey in frames:
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(np.rot90(grey, -turn_deg // 90)), "gray")
            if not encoder.is_open:
                encoder.width, encoder.height = frame.width, frame.height
                stream.set_display_rotation(turn_deg)
            frame.pts, frame.time_base = round(seconds / tick), tick
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def write_gpx(path: Path, seconds: np.ndarray, driven_m: ArrayLike, noise_m: float = 0.0) -> None:
    noise = np.random.default_rng(0).normal(0, noise_m / 90_000, (len(seconds), 2))
    points = (
        f'<trkpt lon="{lon:.8f}" lat="{lat:.8f}"><time>{(START + dt.timedelta(seconds=at)).isoformat()}</time></trkpt>'
        for at, (lon, lat) in zip(seconds.tolist(), positions_of(driven_m) + noise, strict=True)
    )
    path.write_text(f"<gpx><trk><trkseg>{''.join(points)}</trkseg></trk></gpx>")
