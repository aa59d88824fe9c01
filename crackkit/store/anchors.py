"""A shape on the drive, tied to the pictures that show it. It then follows them when they are placed again."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from crackkit.digests import key
from crackkit.locate.sharing import SIDES
from crackkit.sources.rig import Camera, Rig
from crackkit.store.runs import read_part

# A picture that has been saved again is the same one if it has its name and lies this near its chainage.
_SAME_CHAINAGE_M = 0.5
# A straight side is given a point this often, so that each picture carries its own part of it.
_POINT_EVERY_M = 5.0


class Pin(NamedTuple):
    """A picture as it lay on the drive when a shape was tied to it."""

    digest: str
    image: str
    chainage_m: float
    view: str  # a key for how its pixels were turned or rectified
    along_m: float
    left_m: float
    length_m: float
    width_m: float


class Anchored(NamedTuple):
    wkt: str  # on the drive as it then was
    pins: list[Pin]
    pin_of_point: list[int]

    @classmethod
    def of(cls, stored: list) -> "Anchored":
        """As JSON gives it back."""
        return cls(stored[0], [Pin(*pin) for pin in stored[1]], stored[2])


@lru_cache(maxsize=4)
def frames_of(store: Path, assembly_id: str) -> pd.DataFrame:
    """The frames that answer for any ground, in order: the fields of `Pin`, camera, and the SIDES of that ground."""
    images, rig = read_part(store, assembly_id, "images"), rig_of(store, assembly_id)
    seen = read_part(store, assembly_id, "placement/seen").groupby("image")
    ground = seen.agg(dict(zip(SIDES, ["min", "max"] * 2, strict=True)))
    frames = images.join(ground, "image", how="inner").sort_values(["along_from_m", "across_from_m"])
    frames["view"] = frames["camera"].map({name: _view_of(camera) for name, camera in rig.cameras.items()})
    return frames[[*Pin._fields, "camera", *SIDES]].reset_index(drop=True)


def rig_of(store: Path, assembly_id: str) -> Rig:
    return Rig.from_json(read_part(store, assembly_id, "facts")["rig"])


def anchored(shape: shapely.Geometry, frames: pd.DataFrame) -> Anchored:
    """Each point is tied to the frame that answers for its ground, or else to the nearest."""
    shape = shapely.segmentize(shape, _POINT_EVERY_M)
    points = shapely.get_coordinates(shape)
    low, high = frames[SIDES[::2]].to_numpy(), frames[SIDES[1::2]].to_numpy()
    near = KDTree((low + high) / 2).query(points, list(range(1, min(len(frames), 6) + 1)))[1]
    outside_m = np.maximum(low[near] - points[:, None], points[:, None] - high[near]).max(axis=2)
    used, pin = np.unique(near[np.arange(len(points)), outside_m.argmin(axis=1)], return_inverse=True)
    pins = [Pin(*row) for row in frames.iloc[used][list(Pin._fields)].itertuples(index=False)]
    return Anchored(shapely.to_wkt(shape, rounding_precision=8), pins, pin.tolist())


class Placer:
    """Puts anchored shapes on a survey's drive as it is today."""

    def __init__(self, frames: pd.DataFrame) -> None:
        self._pins = [Pin(*row) for row in frames[list(Pin._fields)].itertuples(index=False)]
        self._by_digest, self._by_name = frames.groupby("digest").indices, pd.Index(frames["image"])

    def place(self, shape: Anchored) -> shapely.Geometry | None:
        """None if none of its pictures is still in use, as it was. A point whose own is gone goes with the nearest."""
        pairs = [(pin, self._now(pin)) for pin in shape.pins]
        if not (found := [number for number, (_, now) in enumerate(pairs) if now]):
            return None
        then, now = np.array([[pin[4:] for pin in pairs[number] if pin] for number in found]).transpose(1, 0, 2)
        pin = abs(np.array([pin.along_m for pin in shape.pins])[:, None] - then[:, 0]).argmin(axis=1)
        pin[found] = np.arange(len(found))
        then, now = then[pin[shape.pin_of_point]], now[pin[shape.pin_of_point]]
        moved = shapely.transform(
            shapely.from_wkt(shape.wkt), lambda xy: now[:, :2] + (xy - then[:, :2]) * now[:, 2:] / then[:, 2:]
        )
        return shapely.make_valid(moved, method="structure", keep_collapsed=False)

    def _now(self, pin: Pin) -> Pin | None:
        alike = [self._pins[row] for row in self._by_digest.get(pin.digest, [])]
        if len(alike) != 1:
            named = [self._pins[self._by_name.get_loc(pin.image)]] if pin.image in self._by_name else []
            alike = [now for now in named if alike or abs(now.chainage_m - pin.chainage_m) <= _SAME_CHAINAGE_M]
        return next((now for now in alike if now.view == pin.view), None)


def _view_of(camera: Camera) -> str:
    lies = {"travel", "mirrored", "ground_points", "height_m", "pitch_deg", "focal_px", "strip_m"}
    lies |= {"yaw_deg", "distortion"}
    return key(camera.model_dump_json(include=lies, exclude_defaults=True))
