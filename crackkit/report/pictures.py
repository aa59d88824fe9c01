"""A sample unit's frames laid end to end, left to right as driven, and what was found, to draw over them."""

import base64
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pandas as pd
import shapely
import simplejpeg

from crackkit.assemble.survey import Assembly
from crackkit.condition.geometry import as_driven
from crackkit.errors import CrackkitError
from crackkit.frames.reading import Frame, read_frame
from crackkit.locate.sharing import SIDES
from crackkit.sources.rig import Rig
from crackkit.sources.source import Source
from crackkit.store.anchors import frames_of
from crackkit.store.runs import read_assembly, read_run
from crackkit.store.snapshots import Entry, Snapshot
from crackkit.urls import path_or_url

# A unit of 60 x 3.6 m comes to four rows at 6 mm a pixel, and a larger one to no more pixels than that.
ROW_LENGTH_PX, ROW_WIDTH_PX, UNIT_PIXELS = 2500, 600, 6e6
JPEG_QUALITY = 45
UNSEEN_GREY = 225
CLEAR_M = 0.15  # kept blank beside what is not pavement
_PLACE = ["measure_falls", "from_m", "to_m", "along_from_m", "along_to_m", "road_geometry"]

Row = dict[str, Any]


def unit_pictures(snapshot: Snapshot, survey_id: str, unit_ids: list[str]) -> list[list[Row]]:
    """The rows of road of each unit, with frames, cracks and regions in pixels from a row's top left corner."""
    entry = snapshot.surveys[survey_id]
    read = partial(read_run, snapshot.store, entry.run_id)
    frames = read("images").to_pandas().query("status != 'duplicate' and width_m > 0")
    if frames.empty:
        return [[] for _ in unit_ids]
    rig = Rig.from_json(read("runs")["rig"][0].as_py())
    cracks, regions = (
        read("cracks", [*_PLACE, "severity", "sealed"]),
        read("regions", [*_PLACE, "severity", "kind", "area_m2"]),
    )
    slabs = read("slabs", [*_PLACE, "distresses", "ends"])
    drive = _Drive(snapshot.store, entry, rig, frames, *(found.to_pandas() for found in (cracks, regions, slabs)))
    stretches = read("stretches").to_pandas().query("counted").sort_values("along_from_m")
    with ThreadPoolExecutor() as pool:
        return list(pool.map(drive.rows, (stretches[stretches.unit_id == unit_id] for unit_id in unit_ids)))


def picture_of(store: Path, entry: Entry, rig: Rig, frame: Any) -> Frame:
    """A row of `images`, read as it was measured. Cracks must not be drawn on some other picture."""
    cause = "the file can no longer be read"
    for folder in dict.fromkeys([entry.source, *entry.twins]):
        with suppress(OSError, CrackkitError):
            if (picture := Source(path_or_url(folder)).read_one(frame.image)).digest == frame.digest:
                read = read_frame(picture, rig, frame.camera)
                return _road_alone(read, frame, store, entry) if rig.cameras[frame.camera].forward else read
            cause = "the file has changed since it was measured"
    raise CrackkitError(cause)


def _road_alone(read: Frame, frame: Any, store: Path, entry: Entry) -> Frame:
    """A forward camera sees people and cars beside the lane. Only the band of plain pavement between them is shown.

    What is not pavement is known only on the ground that the frame answers for, so the rest is blank too.
    """
    seen, hidden = _ground_of(store, entry.assembly_id)
    start, end, left, right = seen.loc[frame.image] if frame.image in seen.index else np.zeros(4)
    hidden = hidden[(hidden.along_from_m < end) & (hidden.along_to_m > start)]
    on_left = hidden.across_from_m + hidden.across_to_m < 0
    left = max([left, *hidden.across_to_m[on_left] + CLEAR_M])
    right = min([right, *hidden.across_from_m[~on_left] - CLEAR_M])
    rows = (frame.along_m + frame.length_m - np.array([end, start])) * 1000 / read.scale.down_mm
    columns = (np.array([left, right]) - frame.left_m) * 1000 / read.scale.across_mm
    shown = tuple(slice(*np.rint(ends).clip(0).astype(int)) for ends in (np.add(rows, [-1, 1]), columns))
    valid = np.zeros(read.grey.shape, bool)
    valid[shown] = True if read.valid is None else read.valid[shown]
    return replace(read, grey=np.where(valid, read.grey, np.uint8(UNSEEN_GREY)), valid=valid)


@lru_cache(maxsize=2)
def _ground_of(store: Path, assembly_id: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    hidden = read_assembly(store, assembly_id, Assembly).placement.hidden
    return frames_of(store, assembly_id).set_index("image")[SIDES], hidden


@dataclass(frozen=True)
class _Drive:
    store: Path
    entry: Entry
    rig: Rig
    frames: pd.DataFrame
    cracks: pd.DataFrame
    regions: pd.DataFrame
    slabs: pd.DataFrame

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
                row = self._row(np.array([start, left_m]), np.array([end - start, width_m]), pixel_m)
                rows.append(row | {"ends": _on_route(driven, start, end)})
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

        found = (self.cracks, self.regions, self.slabs)
        cracks, regions, slabs = (_in_row(each, corner_m, end_m, pixel_m) for each in found)
        by_class = cracks.groupby(cracks.severity.mask(cracks.sealed, "S"))
        return {
            "size": size,
            "jpeg": base64.b64encode(simplejpeg.encode_jpeg(canvas[..., None], JPEG_QUALITY, "GRAY")).decode(),
            "frames": labels,
            "cracks": {name: _path(group.pixels) for name, group in by_class},
            "regions": [
                {"kind": row.kind, "severity": row.severity, "area": row.area_m2, "d": _path(row.pixels.boundary)}
                for row in regions.sort_values("area_m2", ascending=False).itertuples()
            ],
            "slabs": [
                {
                    "distresses": distresses,
                    "ends": ends,
                    "d": _path(pixels.boundary),
                    "box": np.round(pixels.bounds).tolist(),
                }
                for distresses, ends, pixels in slabs[["distresses", "ends", "pixels"]].fillna("").to_numpy()
            ],
        }

    def _paste(self, frame: Any, canvas: np.ndarray, near: np.ndarray, far: np.ndarray) -> str | None:
        """Lay a frame between two corners, or say why not."""
        try:
            grey = picture_of(self.store, self.entry, self.rig, frame).grey
        except CrackkitError as error:
            return str(error)
        small = cv2.resize(grey, np.maximum(far - near, 1)[::-1].tolist(), interpolation=cv2.INTER_AREA)
        turned, shift = cv2.rotate(small, cv2.ROTATE_90_CLOCKWISE), np.column_stack([np.eye(2), near])
        laid = cv2.warpAffine(turned, shift, canvas.shape[::-1], flags=cv2.INTER_NEAREST, borderValue=(UNSEEN_GREY,))
        np.copyto(canvas, laid, where=laid != UNSEEN_GREY)
        return None


def _on_route(stretches: pd.DataFrame, *along_m: float) -> list[float]:
    """The measures of places in the distance driven."""
    measures = stretches[["from_m", "to_m"]].to_numpy()
    # Release 0.2 did not store which way the measure ran.
    stored = stretches.reindex(columns=["measure_falls"]).astype("boolean")
    falls = stored.fillna(stretches.direction.iloc[0] == "decreasing").to_numpy(bool)
    measures = np.where(falls, measures[:, ::-1], measures)
    return np.interp(along_m, stretches[["along_from_m", "along_to_m"]].to_numpy().ravel(), measures.ravel()).tolist()


def _in_row(found: pd.DataFrame, corner_m: np.ndarray, end_m: float, pixel_m: float) -> pd.DataFrame:
    """The cracks, regions or slabs that reach into a row, with their shapes in its `pixels`."""
    found = found[(found.along_from_m < end_m) & (found.along_to_m > corner_m[0])]
    shapes = shapely.simplify(as_driven(found), pixel_m)
    return found.assign(pixels=shapely.transform(shapes, lambda points: (points - corner_m) / pixel_m))


def _path(lines: Any) -> str:
    """As an SVG path."""
    parts = (shapely.get_coordinates(line).ravel() for line in shapely.get_parts(lines))
    return "".join("M" + " ".join(f"{value:.1f}" for value in part) for part in parts)
