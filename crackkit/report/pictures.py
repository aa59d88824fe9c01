"""A sample unit's frames laid end to end, left to right as driven, and the stored cracks to draw over them."""

import base64
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
import shapely
import simplejpeg

from crackkit.errors import CrackkitError
from crackkit.store.files import file_digest
from crackkit.store.runs import read_run
from crackkit.store.snapshots import Snapshot
from crackkit.survey import Rig, read_frame

PIXEL_M = 0.006
ROW_M = 15.0
JPEG_QUALITY = 45
UNSEEN_GREY = 225
_CRACK_COLUMNS = ["severity", "sealed", "direction", "from_m", "to_m", "along_from_m", "along_to_m", "road_geometry"]


def unit_pictures(snapshot: Snapshot, units: pd.DataFrame) -> Iterator[tuple[int, list[dict[str, Any]]]]:
    """For each numbered unit of one survey, its rows of road. Coordinates are centimetres from a row's corner."""
    entry = snapshot.surveys[units.survey_id.iloc[0]]
    read = partial(read_run, snapshot.store, entry.run_id)
    stretches = read("stretches").to_pandas().query("counted")
    if stretches.empty:
        return
    frames = read("images").to_pandas().query("status != 'duplicate'")
    cracks = read("cracks", _CRACK_COLUMNS).to_pandas()
    rig = Rig.from_json(read("runs")["rig"][0].as_py())

    def rows_of(unit_id: str) -> list[dict[str, Any]]:
        picture = cache(partial(_picture, Path(entry.source), rig))  # a frame may lie in two rows
        return [_row(frames, cracks, picture, *span) for span in _spans(stretches[stretches.unit_id == unit_id])]

    with ThreadPoolExecutor() as pool:
        yield from zip(units.n, pool.map(rows_of, units.unit_id), strict=True)


def _spans(stretches: pd.DataFrame) -> Iterator[tuple[float, float]]:
    """Rows of equal length, in distance driven, over each pass of the unit."""
    stretches = stretches.sort_values("along_from_m")
    passes = (stretches.along_from_m > stretches.along_to_m.shift() + 0.01).cumsum()
    for _, driven in stretches.groupby(passes):
        start, end = driven.along_from_m.min(), driven.along_to_m.max()
        if end - start > 10 * PIXEL_M:
            ends = np.linspace(start, end, max(round((end - start) / ROW_M), 1) + 1)
            yield from pairwise(ends)


def _row(frames: pd.DataFrame, cracks: pd.DataFrame, picture: Any, start_m: float, end_m: float) -> dict[str, Any]:
    left_m, right_m = frames.left_m.min(), (frames.left_m + frames.width_m).max()
    if np.isnan(right_m):  # no frame could be read, so none has a size
        left_m, right_m = -1.8, 1.8
    corner, size = np.array([start_m, left_m]), np.array([end_m - start_m, right_m - left_m])
    canvas = np.full(np.round(size[::-1] / PIXEL_M).astype(int), UNSEEN_GREY, np.uint8)
    labels = []
    # Later frames go on top, so each place is shown by the frame that was nearest to it.
    for frame in frames[(frames.along_m < end_m) & (frames.along_m + frames.length_m > start_m)].itertuples():
        place = np.array([frame.along_m, frame.left_m]) - corner
        problem = frame.reason
        if frame.status == "ok":
            grey = picture(frame.image, frame.camera, frame.digest, frame.width_m, frame.length_m)
            problem = "the file has moved or changed" if grey is None else None
            if grey is not None:
                shift = np.column_stack([np.eye(2), np.round(place / PIXEL_M)])
                cv2.warpAffine(grey, shift, canvas.shape[::-1], canvas, cv2.INTER_NEAREST, cv2.BORDER_TRANSPARENT)
        box = np.nan_to_num(np.round(100 * np.array([*place, frame.length_m, frame.width_m])))
        labels.append({"image": frame.image, "problem": problem, "box": box.tolist()})

    shown = cracks[(cracks.along_from_m < end_m) & (cracks.along_to_m > start_m)]
    jpeg = simplejpeg.encode_jpeg(canvas[..., None], JPEG_QUALITY, "GRAY")
    return {
        "size": np.round(100 * size).tolist(),
        "jpeg": base64.b64encode(jpeg).decode(),
        "frames": labels,
        "cracks": {name: _path(group, corner) for name, group in shown.groupby(shown.severity.mask(shown.sealed, "S"))},
    }


def _picture(folder: Path, rig: Rig, image: str, camera: str, digest: str, width_m: float, length_m: float) -> Any:
    """The frame at the row's scale, with travel to the right; None unless the file is the one that was measured."""
    try:
        if file_digest(folder / image) != digest:
            return None
        grey = read_frame(folder, image, rig, camera).grey
    except (OSError, CrackkitError):
        return None
    size = (round(width_m / PIXEL_M), int(np.ceil(length_m / PIXEL_M)))
    return cv2.rotate(cv2.resize(grey, size, interpolation=cv2.INTER_AREA), cv2.ROTATE_90_CLOCKWISE)


def _path(cracks: pd.DataFrame, corner: np.ndarray) -> str:
    """The centre lines as an SVG path. They are stored by the route's measure, which may run against the drive."""
    parts, owners = shapely.get_parts(shapely.from_wkb(cracks.road_geometry.to_numpy(object)), return_index=True)
    commands = []
    for line, crack in zip(shapely.simplify(parts, 0.005), cracks.iloc[owners].itertuples(), strict=True):
        origin, sign = ((crack.from_m, 0), 1) if crack.direction == "increasing" else ((crack.to_m, 0), -1)
        points = (shapely.get_coordinates(line) - origin) * sign + (crack.along_from_m, 0) - corner
        commands.append("M" + " ".join(f"{value:.1f}" for value in 100 * points.ravel()))
    return "".join(commands)
