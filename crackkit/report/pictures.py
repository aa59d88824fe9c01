"""A sample unit's frames laid end to end, left to right as driven, and the stored cracks to draw over them."""

import base64
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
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
from crackkit.survey.images import frame_path

# A unit of 60 x 3.6 m comes to four rows at 6 mm a pixel, and a larger one to no more pixels than that.
ROW_LENGTH_PX, ROW_WIDTH_PX, UNIT_PIXELS = 2500, 600, 6e6
JPEG_QUALITY = 45
UNSEEN_GREY = 225
_CRACKS = ["severity", "sealed", "measure_falls", "from_m", "to_m", "along_from_m", "along_to_m", "road_geometry"]

Row = dict[str, Any]


def unit_pictures(snapshot: Snapshot, survey_id: str, unit_ids: list[str]) -> list[list[Row]]:
    """The rows of road of each unit, with frames and cracks in pixels from a row's top left corner."""
    entry = snapshot.surveys[survey_id]
    read = partial(read_run, snapshot.store, entry.run_id)
    frames = read("images").to_pandas().query("status != 'duplicate' and width_m > 0")
    if frames.empty:
        return [[] for _ in unit_ids]
    rig = Rig.from_json(read("runs")["rig"][0].as_py())
    drive = _Drive(Path(entry.source), rig, frames, read("cracks", _CRACKS).to_pandas())
    stretches = read("stretches").to_pandas().query("counted").sort_values("along_from_m")
    with ThreadPoolExecutor() as pool:
        return list(pool.map(drive.rows, (stretches[stretches.unit_id == unit_id] for unit_id in unit_ids)))


@dataclass(frozen=True)
class _Drive:
    folder: Path
    rig: Rig
    frames: pd.DataFrame
    cracks: pd.DataFrame

    def rows(self, stretches: pd.DataFrame) -> list[Row]:
        """Each pass over a unit, cut into rows of equal length."""
        left_m = self.frames.left_m.min()
        width_m = (self.frames.left_m + self.frames.width_m).max() - left_m
        area_m2 = width_m * (stretches.along_to_m - stretches.along_from_m).sum()
        pixel_m = max(width_m / ROW_WIDTH_PX, np.sqrt(area_m2 / UNIT_PIXELS))
        rows = []
        for _, driven in stretches.groupby((stretches.along_from_m > stretches.along_to_m.shift() + 0.01).cumsum()):
            first, last = driven.along_from_m.min(), driven.along_to_m.max()
            count = max(round((last - first) / pixel_m / ROW_LENGTH_PX), 1)
            for start, end in pairwise(np.linspace(first, last, count + 1)):
                rows.append(self._row(np.array([start, left_m]), np.array([end - start, width_m]), pixel_m))
        return rows

    def _row(self, corner_m: np.ndarray, size_m: np.ndarray, pixel_m: float) -> Row:
        start_m, end_m = corner_m[0], corner_m[0] + size_m[0]
        size = np.maximum(np.round(size_m / pixel_m), 1).astype(int).tolist()
        canvas, labels, frames = np.full(size[::-1], UNSEEN_GREY, np.uint8), [], self.frames
        for frame in frames[(frames.along_m < end_m) & (frames.along_m + frames.length_m > start_m)].itertuples():
            near = np.array([frame.along_m, frame.left_m]) - corner_m
            near, far = np.round(np.array([near, np.add(near, (frame.length_m, frame.width_m))]) / pixel_m).astype(int)
            problem = frame.reason if frame.status != "ok" else self._paste(frame, canvas, near, far)
            labels.append({"image": frame.image, "problem": problem, "box": [*near.tolist(), *(far - near).tolist()]})

        cracks = self.cracks[(self.cracks.along_from_m < end_m) & (self.cracks.along_to_m > start_m)]
        by_class = cracks.groupby(cracks.severity.mask(cracks.sealed, "S"))
        return {
            "size": size,
            "jpeg": base64.b64encode(simplejpeg.encode_jpeg(canvas[..., None], JPEG_QUALITY, "GRAY")).decode(),
            "frames": labels,
            "cracks": {name: _path(group, corner_m, pixel_m) for name, group in by_class},
        }

    def _paste(self, frame: Any, canvas: np.ndarray, near: np.ndarray, far: np.ndarray) -> str | None:
        """Lay a frame between two corners, or say why not. Cracks must not be drawn on some other picture."""
        try:
            if file_digest(frame_path(self.folder, frame.image)) != frame.digest:
                return "the file has changed since it was measured"
            grey = read_frame(self.folder, frame.image, self.rig, frame.camera).grey
        except (OSError, CrackkitError):
            return "the file can no longer be read"
        small = cv2.resize(grey, np.maximum(far - near, 1)[::-1].tolist(), interpolation=cv2.INTER_AREA)
        turned, shift = cv2.rotate(small, cv2.ROTATE_90_CLOCKWISE), np.column_stack([np.eye(2), near])
        cv2.warpAffine(turned, shift, canvas.shape[::-1], canvas, cv2.INTER_NEAREST, cv2.BORDER_TRANSPARENT)
        return None


def _path(cracks: pd.DataFrame, corner_m: np.ndarray, pixel_m: float) -> str:
    """The centre lines as an SVG path. They are stored by the route's measure, which may run against the drive."""
    parts, owners = shapely.get_parts(shapely.from_wkb(cracks.road_geometry.to_numpy(object)), return_index=True)
    commands = []
    for line, crack in zip(shapely.simplify(parts, pixel_m), cracks.iloc[owners].itertuples(), strict=True):
        origin, sign = ((crack.to_m, 0), -1) if crack.measure_falls else ((crack.from_m, 0), 1)
        points = (shapely.get_coordinates(line) - origin) * sign + (crack.along_from_m, 0) - corner_m
        commands.append("M" + " ".join(f"{value:.1f}" for value in points.ravel() / pixel_m))
    return "".join(commands)
