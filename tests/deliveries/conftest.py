from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
from pyproj import Geod

from crackkit.errors import FrameRejected
from crackkit.frames.reading import read_frame
from crackkit.locate.placement import place_frames
from crackkit.locate.plan import plan_survey
from crackkit.sources.source import Source


def _gravel(seed, rows=200, columns=360):
    noise = np.random.default_rng(seed).normal(0, 40, (rows, columns)).astype(np.float32)
    return (120 + cv2.GaussianBlur(noise, (0, 0), 0.8)).clip(0, 255).astype(np.uint8)


class Delivery:
    """A survey folder under construction. At its 10 mm a pixel, a frame of gravel is 3.6 m wide and 2 m long."""

    def __init__(self, folder: Path):
        self.folder = folder
        folder.mkdir()
        self.settings()

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, np.ndarray):
            content = cv2.imencode(path.suffix.lower(), content)[1].tobytes()
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def settings(self, camera="", top=""):
        self.write("survey.toml", f"{top}\n[camera]\nmm_per_px = 10\n{camera}\n")

    def frames(self, names, seed=0):
        names = [f"{number}.jpg" for number in range(names)] if isinstance(names, int) else names
        for number, name in enumerate(names):
            self.write(name, _gravel([seed, number]))
        return names

    def table(self, **columns):
        count = len(next(iter(columns.values())))
        columns = {"image": self.frames(count)} | columns if "image" not in columns else columns
        self.write("frames.csv", pd.DataFrame(columns).to_csv(index=False))

    def plan(self, **options):
        return plan_survey(self.folder, **options)

    def place(self):
        plan, rows = self.plan(), []
        for image, camera in zip(plan.frames.image, plan.frames.camera, strict=True):
            try:
                frame = read_frame(Source(plan.folder).read_one(image), plan.rig, camera)
                rows.append((image, "ok", None, frame.width_m, frame.length_m, frame.signature))
            except FrameRejected as reason:
                rows.append((image, "rejected", str(reason), None, None, None))
        columns = ["image", "status", "reason", "width_m", "length_m", "signature"]
        return place_frames(plan, pd.DataFrame(rows, columns=columns))


@pytest.fixture
def delivery(tmp_path):
    return Delivery(tmp_path / "A12 north")


@pytest.fixture(scope="session")
def gravel():
    return _gravel


@pytest.fixture(scope="session")
def to_degrees():
    """Longitude and latitude of points so many metres east and north of Prague."""

    def convert(east_m, north_m):
        east_m, north_m = np.broadcast_arrays(np.asarray(east_m, float), np.asarray(north_m, float))
        start = np.full(east_m.shape, 14.4), np.full(east_m.shape, 50.1)
        return Geod(ellps="WGS84").fwd(*start, np.degrees(np.arctan2(east_m, north_m)), np.hypot(east_m, north_m))[:2]

    return convert
