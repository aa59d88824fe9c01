"""A forward-facing camera's near strip, as if seen from above."""

from dataclasses import dataclass

import cv2
import numpy as np

from crackkit.errors import FrameRejected
from crackkit.frames.projection import Projection, as_map
from crackkit.scale import Scale
from crackkit.sources.rig import Camera

# From 2 m up, a pixel 10 m ahead covers four times the length of road that one 5 m ahead does.
STRIP_LENGTH_M = 6.0
FINEST_MM, COARSEST_MM = 2.0, 6.0  # of a rectified picture, unless the rig says
BLOCK_M = 0.1  # the edge of the view is followed in steps of this size


@dataclass(frozen=True)
class Strip:
    to_source: tuple[np.ndarray, np.ndarray]  # for each of its pixels, the picture's, as `cv2.remap` takes them
    scale: Scale
    valid: np.ndarray
    source_rows: slice

    def rectify(self, grey: np.ndarray) -> np.ndarray:
        return cv2.remap(grey, *self.to_source, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def usable_pixels(camera: Camera, shape: tuple[int, ...]) -> np.ndarray:
    """Those that the rig does not ignore."""
    usable = np.ones(shape, bool)
    for left, top, right, bottom in camera.ignore:
        usable[round(top) : round(bottom), round(left) : round(right)] = False
    return usable


def near_strip(camera: Camera, lane_m: tuple[float, float], usable: np.ndarray) -> Strip:
    """The lane from the nearest road in view. `usable` marks the picture's pixels that are not ignored."""
    view, (left, right), middle = Projection(camera, usable.shape), lane_m, sum(lane_m) / 2
    if np.isnan(nearest := view.nearest_m(middle, usable)):
        raise FrameRejected("the lane is not in view: check the forward camera's settings against the picture's size")
    near, far = camera.strip_m or (nearest, nearest + STRIP_LENGTH_M)

    # Its pixels are as wide as the camera's half way along it. Finer ones cost time, and show no more cracks.
    places = middle + 1j * np.array([(near + far) / 2, (near + far) / 2, near, far]) + [0, 0.001, 0, 0]
    marks = np.nan_to_num(view.pixels(places), nan=1e6)
    native_mm = float(np.clip(np.round(1 / max(abs(marks[1] - marks[0]), 1e-9)), FINEST_MM, COARSEST_MM))
    scale = Scale(*(camera.mm_per_px or (native_mm, native_mm)))
    across_m, down_m = scale.across_mm / 1000, scale.down_mm / 1000
    height, width = round((far - near) / down_m), round((right - left) / across_m)
    across, ahead = left + across_m * (np.arange(width) + 0.5), far - down_m * (np.arange(height) + 0.5)
    bands = [as_map(view.pixels(across + 1j * some[:, None])) for some in np.array_split(ahead, 32)]  # to spare memory
    to_source = cv2.convertMaps(np.vstack(bands), None, cv2.CV_16SC2)

    # A block counts as seen when its four corners are.
    columns, rows = np.linspace(left, right, _blocks(right - left)), np.linspace(far, near, _blocks(far - near))
    corners = view.in_view(columns + 1j * rows[:, None], usable, slack_px=2)
    blocks = corners[1:, 1:] & corners[:-1, 1:] & corners[1:, :-1] & corners[:-1, :-1]
    valid = cv2.resize(blocks.astype(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST).astype(bool)
    return Strip(to_source, scale, valid, slice(max(0, int(marks.imag.min())), max(1, int(marks.imag.max()))))


def _blocks(length_m: float) -> int:
    return max(1, round(length_m / BLOCK_M)) + 1
