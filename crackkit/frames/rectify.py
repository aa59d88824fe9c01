"""A forward-facing camera's near strip, as if seen from above."""

from dataclasses import dataclass

import cv2
import numpy as np

from crackkit.errors import FrameRejected
from crackkit.scale import Scale
from crackkit.sources.rig import Camera, ground_to_pixels

# From 2 m up, a pixel 10 m ahead covers four times the length of road that one 5 m ahead does.
STRIP_LENGTH_M = 6.0
FINEST_MM, COARSEST_MM = 2.0, 6.0  # of a rectified picture, unless the rig says
BLOCK_M = 0.1  # the edge of the view is followed in steps of this size


@dataclass(frozen=True)
class Strip:
    to_source: np.ndarray  # homography from the strip's pixels to the picture's
    scale: Scale
    valid: np.ndarray
    source_rows: slice

    def rectify(self, grey: np.ndarray) -> np.ndarray:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        size = self.valid.shape[::-1]
        return cv2.warpPerspective(grey, self.to_source, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)


def near_strip(camera: Camera, lane_m: tuple[float, float], usable: np.ndarray) -> Strip:
    """The lane from the nearest road in view. `usable` marks the picture's pixels that are not ignored."""
    homography = ground_to_pixels(camera, usable.shape)
    assert homography is not None
    left, right = lane_m
    middle = (left + right) / 2
    ahead = np.arange(-5, 40, 0.01)
    in_view = ahead[_in_view(homography, np.full_like(ahead, middle), ahead, usable)]
    if not in_view.size:
        raise FrameRejected("the lane is not in view: check the forward camera's settings against the picture's size")
    near, far = camera.strip_m or (in_view[0], in_view[0] + STRIP_LENGTH_M)

    x, y, _ = _project(homography, np.array([middle, middle + 0.001, middle]), np.array([near, near, far]))
    native_mm = float(np.clip(round(1 / np.hypot(x[1] - x[0], y[1] - y[0])), FINEST_MM, COARSEST_MM))
    scale = Scale(*(camera.mm_per_px or (native_mm, native_mm)))
    across_m, down_m = scale.across_mm / 1000, scale.down_mm / 1000
    height, width = round((far - near) / down_m), round((right - left) / across_m)
    to_ground = np.array([[across_m, 0, left + across_m / 2], [0, -down_m, far - down_m / 2], [0, 0, 1]])

    # A block counts as seen when its four corners are.
    columns, rows = np.linspace(left, right, _blocks(right - left)), np.linspace(far, near, _blocks(far - near))
    corners = _in_view(homography, *np.meshgrid(columns, rows), usable, slack_px=2)
    blocks = corners[1:, 1:] & corners[:-1, 1:] & corners[1:, :-1] & corners[:-1, :-1]
    valid = cv2.resize(blocks.astype(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST).astype(bool)
    return Strip(homography @ to_ground, scale, valid, slice(max(0, int(y.min())), max(1, int(y.max()))))


def _blocks(length_m: float) -> int:
    return max(1, round(length_m / BLOCK_M)) + 1


def _project(homography: np.ndarray, right_m: np.ndarray, ahead_m: np.ndarray) -> tuple[np.ndarray, ...]:
    x, y, depth = np.tensordot(homography, np.stack([right_m, ahead_m, np.ones_like(ahead_m)]), 1)
    in_front = depth > 1e-9
    depth = np.where(in_front, depth, 1)
    return x / depth, y / depth, in_front


def _in_view(
    homography: np.ndarray, right_m: np.ndarray, ahead_m: np.ndarray, usable: np.ndarray, slack_px: int = 0
) -> np.ndarray:
    x, y, in_front = _project(homography, right_m, ahead_m)
    column, row = x.clip(0, usable.shape[1] - 1), y.clip(0, usable.shape[0] - 1)
    inside = (abs(x - column) <= slack_px) & (abs(y - row) <= slack_px)
    return in_front & inside & usable[row.astype(int), column.astype(int)]
