"""A survey vehicle driven over a synthetic road, and the folder that it delivers."""

import datetime as dt
import json
from pathlib import Path

import numpy as np
import pandas as pd
import simplejpeg
from numpy.typing import ArrayLike

from crackkit.scale import Scale, ScaleLike
from crackkit.synthetic.ground import window
from crackkit.synthetic.pavement import photograph
from crackkit.synthetic.road import Road

SPEED_M_S = 15.0
FRAMES_AT_A_STOP = 5
CAMERA_OVERLAP_M = 0.4
# Every synthetic road starts here, in the open sea, and bends gently to the left.
START_LONGITUDE, START_LATITUDE, BEND_RADIUS_M = -30.0, 45.0, 400.0
METRES_PER_DEGREE = np.array([78_846.8, 111_131.7])  # east and north at that latitude, on WGS 84


def positions_of(chainage_m: ArrayLike) -> np.ndarray:
    """Longitude and latitude of the lane's centre, a row for each chainage."""
    # Left and right bends in turn, so that a long road never meets itself.
    bends, within = np.divmod(np.asarray(chainage_m, float) / BEND_RADIUS_M, 1)
    heading = np.where(bends % 2 == 0, within, 1 - within)
    east = np.where(bends % 2 == 0, np.sin(heading), np.sin(1) - np.sin(heading)) + bends * np.sin(1)
    north = np.where(bends % 2 == 0, 1 - np.cos(heading), np.cos(heading) - np.cos(1)) + bends * (1 - np.cos(1))
    return (START_LONGITUDE, START_LATITUDE) + np.column_stack([east, north]) * BEND_RADIUS_M / METRES_PER_DEGREE


def write_survey(
    road: Road,
    folder: Path | str,
    *,
    mm_per_px: ScaleLike = 2.0,
    frame_length_m: float = 2.0,
    overlap: float = 0.0,
    stop_at_m: float | None = None,
    cameras: int = 1,
    reverse: bool = False,
    positions: bool = True,
    route: str = "A1",
    date: dt.date = dt.date(2026, 5, 4),
) -> Path:
    """Write JPEG frames, `survey.toml`, `DONE` and, with `positions`, `frames.csv`.

    `overlap` is the share of a frame that the next one shows again. Chainage is the road's own, so it falls in
    `reverse`; `stop_at_m` is a distance driven.
    """
    folder, scale = Path(folder), Scale.of(mm_per_px)
    rows = round(frame_length_m * 1000 / scale.down_mm)
    frame_length_m = rows * scale.down_mm / 1000
    driven = _trailing_edges(road.length_m, frame_length_m, overlap, stop_at_m)
    chainage = road.length_m - driven if reverse else driven
    views = _views(cameras, road.lane_width_m, scale)
    rng = np.random.default_rng([road.seed, date.toordinal()])

    log = []
    for number, chainage_m in enumerate(chainage):
        lane = window(road, scale, chainage_m - frame_length_m if reverse else chainage_m, rows)
        for camera, columns in views.items():
            grey = photograph(np.ascontiguousarray((lane[::-1, ::-1] if reverse else lane)[:, columns]), rng)
            image = f"{camera}/{number:05d}.jpg"
            (folder / camera).mkdir(parents=True, exist_ok=True)
            (folder / image).write_bytes(simplejpeg.encode_jpeg(grey[..., None], 90, "GRAY", fastdct=True))
            log.append((image, number, chainage_m))

    if positions:
        frames = pd.DataFrame(log, columns=["image", "time", "chainage_m"]).round(3)
        frames[["longitude", "latitude"]] = positions_of(frames.chainage_m).round(8)
        seconds = frames.time * frame_length_m * (1 - overlap) / SPEED_M_S
        frames["time"] = pd.Timestamp(date, tz="UTC") + pd.to_timedelta((36_000 + seconds).round(3), unit="s")
        frames.to_csv(folder / "frames.csv", index=False, date_format="%Y-%m-%dT%H:%M:%S.%fZ")
    direction = "decreasing" if reverse else "increasing"
    surface = "" if road.paving else 'surface = "asphalt"\n'  # concrete is left for the pictures to tell
    (folder / "survey.toml").write_text(
        f'route = {json.dumps(route)}\ndirection = "{direction}"\nlane = "1"\n{surface}date = {date}\n\n'
        + _rig(views, road.lane_width_m, scale)
    )
    (folder / "DONE").touch()
    return folder


def _trailing_edges(length_m: float, frame_length_m: float, overlap: float, stop_at_m: float | None) -> np.ndarray:
    """Distance driven at each frame. The last frame ends where the road does."""
    step_m, last_m = frame_length_m * (1 - overlap), length_m - frame_length_m
    driven = np.minimum(np.arange(0, last_m + step_m - 1e-6, step_m), last_m)
    if stop_at_m is None:
        return driven
    return np.sort(np.append(driven, [driven[np.abs(driven - stop_at_m).argmin()]] * FRAMES_AT_A_STOP))


def _views(cameras: int, lane_width_m: float, scale: Scale) -> dict[str, slice]:
    """Each camera's folder, and the lane's columns that it sees."""
    lane, shared = round(lane_width_m * 1000 / scale.across_mm), round(CAMERA_OVERLAP_M * 1000 / scale.across_mm)
    if cameras == 1:
        return {"images": slice(0, lane)}
    width = (lane + shared * (cameras - 1)) // cameras
    lefts = np.linspace(0, lane - width, cameras).round().astype(int)
    return {f"camera{number}": slice(left, left + width) for number, left in enumerate(lefts, 1)}


def _rig(views: dict[str, slice], lane_width_m: float, scale: Scale) -> str:
    rig = f"[camera]\nmm_per_px = {list(scale)}\n"
    if len(views) > 1:
        rig += f"lane_width_m = {lane_width_m}\n"
        for name, columns in views.items():
            offset_m = (columns.start + columns.stop) / 2 * scale.across_mm / 1000 - lane_width_m / 2
            rig += f'\n[cameras.{name}]\npattern = "{name}/*"\noffset_m = {offset_m:.4f}\n'
    return rig
