"""Between a forward camera's pixels and the flat road, in metres to the right of the camera and ahead of it.

Points are complex numbers: x + iy in the picture, and right + i ahead on the road.
"""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from crackkit.sources.rig import Camera, ground_to_pixels


@dataclass(frozen=True)
class Lens:
    """Fitzgibbon's division model. A point at r half-diagonals from the centre belongs at r / (1 - distortion r²).

    >>> lens = Lens((600, 800), 0.2)
    >>> corner = lens.straightened(np.array(-0.5 - 0.5j))
    >>> print(abs(corner - lens.centre).round(), lens.bent(corner).round(1))
    625.0 (-0.5-0.5j)
    """

    shape: tuple[int, ...]
    distortion: float

    @property
    def centre(self) -> complex:
        return complex(self.shape[1] - 1, self.shape[0] - 1) / 2

    def straightened(self, pixels: np.ndarray) -> np.ndarray:
        return self.centre + (pixels - self.centre) * (1 / (1 - self._bend(pixels)))

    def bent(self, pixels: np.ndarray) -> np.ndarray:
        return self.centre + (pixels - self.centre) * (2 / (1 + np.sqrt(1 + 4 * self._bend(pixels))))

    def _bend(self, pixels: np.ndarray) -> np.ndarray:
        return 4 * self.distortion * abs(pixels - self.centre) ** 2 / (self.shape[0] ** 2 + self.shape[1] ** 2)


@dataclass(frozen=True)
class Projection:
    camera: Camera
    shape: tuple[int, ...]

    @property
    def lens(self) -> Lens:
        return Lens(self.shape, self.camera.distortion)

    @cached_property
    def _homography(self) -> np.ndarray:
        homography = ground_to_pixels(self.camera, self.shape)
        assert homography is not None
        return homography

    def pixels(self, ground: np.ndarray) -> np.ndarray:
        """NaN behind the camera."""
        return self.lens.bent(_through(self._homography, ground))

    def ground(self, pixels: np.ndarray) -> np.ndarray:
        """NaN above the horizon."""
        return _through(np.linalg.inv(self._homography), self.lens.straightened(pixels))

    def in_view(self, ground: np.ndarray, usable: np.ndarray | None = None, slack_px: int = 0) -> np.ndarray:
        """`usable` marks the pixels that are not ignored."""
        pixels = np.nan_to_num(self.pixels(ground), nan=-1e6)
        column, row = pixels.real.clip(0, self.shape[1] - 1), pixels.imag.clip(0, self.shape[0] - 1)
        inside = (abs(pixels.real - column) <= slack_px) & (abs(pixels.imag - row) <= slack_px)
        return inside if usable is None else inside & usable[row.astype(int), column.astype(int)]

    def nearest_m(self, right_m: float, usable: np.ndarray | None = None) -> float:
        """How far ahead the road comes into view. NaN if it never does."""
        ahead = np.arange(-5, 40, 0.01)
        return next(iter(ahead[self.in_view(right_m + 1j * ahead, usable)]), np.nan)


def as_map(pixels: np.ndarray) -> np.ndarray:
    """As `cv2.remap` takes it."""
    pixels = np.nan_to_num(pixels, nan=-1e4).astype(np.complex64)
    return pixels[..., None].view(np.float32).clip(-1e4, 3e4)


def remapped(picture: np.ndarray, pixels: np.ndarray, border: int = cv2.BORDER_REPLICATE) -> np.ndarray:
    """The picture's values at these pixels."""
    return cv2.remap(picture, as_map(pixels), None, cv2.INTER_LINEAR, borderMode=border)


def _through(homography: np.ndarray, points: np.ndarray) -> np.ndarray:
    x, y, depth = (row[0] * np.real(points) + row[1] * np.imag(points) + row[2] for row in homography)
    return (x + 1j * y) * (1 / np.where(depth > 1e-9, depth, np.nan))
