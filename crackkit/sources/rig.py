"""The vehicle's cameras, and how their pictures lie on the road."""

from typing import Annotated, Any, Literal, Self

import cv2
import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator

from crackkit.errors import CrackkitError
from crackkit.scale import Scale
from crackkit.typed.toml import Settings

USUAL_LANE_M = 3.6

Folded = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
Four = tuple[float, float, float, float]
Sideways = Annotated[float, Field(ge=-20, le=20)]


class Camera(Settings):
    """One camera. Pixels are those of the picture as a viewer shows it."""

    mm_per_px: tuple[float, float] | None = None
    pattern: str | None = None
    travel: Annotated[Literal["up", "down", "left", "right"], Folded] = "up"
    mirrored: bool = False
    offset_m: Sideways = 0.0  # to the right of the vehicle's centre
    ahead_m: Sideways = 0.0
    ignore: tuple[Four, ...] = ()  # left, top, right, bottom
    grey_range: tuple[float, float] | None = None
    looks_down: bool = False  # whatever the model thinks

    # Facing forward: four of (x px, y px, metres to the right, metres ahead), or the camera's pose.
    ground_points: tuple[Four, Four, Four, Four] | None = None
    height_m: float | None = Field(default=None, gt=0.2, le=10)
    pitch_deg: float | None = Field(default=None, ge=-10, le=90)  # below the horizontal
    focal_px: float | None = Field(default=None, ge=100)
    yaw_deg: float = Field(default=0.0, ge=-45, le=45)  # to the right of the way driven
    distortion: float = Field(default=0.0, ge=0, le=0.8)  # of a wide lens, as `Lens` takes it
    trusted: bool = False  # whatever the pictures say of the pose
    strip_m: tuple[float, float] | None = None

    @property
    def forward(self) -> bool:
        return self.ground_points is not None or self.height_m is not None

    @field_validator("mm_per_px", mode="before")
    @classmethod
    def _scale(cls, value: Any) -> Scale | None:
        if isinstance(value, bool) or (isinstance(value, str) and "," in value):
            raise ValueError("write one number with a decimal point, such as 2.3, or a pair, such as [1.0, 4.0]")
        try:
            return None if value is None else Scale.of(value)
        except CrackkitError as error:
            raise ValueError(str(error)) from None

    @field_validator("ignore", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return [value] if isinstance(value, list) and value and isinstance(value[0], int | float) else value

    @model_validator(mode="after")
    def _rising(self) -> Self:
        if any(not (0 <= left < right and 0 <= top < bottom) for left, top, right, bottom in self.ignore):
            raise ValueError("ignore takes rectangles as [left, top, right, bottom], in pixels")
        if self.grey_range and self.grey_range[0] >= self.grey_range[1]:
            raise ValueError("grey_range takes [black, white], such as [0, 4095]")
        if self.strip_m and not 0.5 <= self.strip_m[1] - self.strip_m[0] <= 20:
            raise ValueError("strip_m takes [near, far], from 0.5 to 20 m apart")
        return self


class Mounting(Settings):
    """What the cameras share."""

    spacing_m: float | None = Field(default=None, gt=0, le=200)
    lane_width_m: float | None = Field(default=None, gt=0.1, le=20)
    lane_centre_m: Sideways | None = None  # to the right of the vehicle's centre


class Rig(Mounting):
    cameras: dict[str, Camera]  # a lone camera is named ""
    model: str | None = None  # its own, in place of the store's: a shipped one's name, or a file's full path

    def to_json(self) -> str:
        return self.model_dump_json(exclude_defaults=True)

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls.model_validate_json(text)

    def reading_json(self, camera: str) -> str:
        """Just the settings that change what `read_frame` gives, so that correcting others segments nothing again."""
        settings = self.cameras[camera]
        unread = {"pattern", "offset_m", "ahead_m", "looks_down", "trusted"}
        reading = settings.model_dump_json(exclude=unread, exclude_defaults=True)
        return f"[{reading},{list(self.lane_from(camera))}]" if settings.forward else reading

    def lane_from(self, camera: str) -> tuple[float, float]:
        """The lane's edges, in metres to the right of a forward camera."""
        centre = (self.lane_centre_m or 0.0) - self.cameras[camera].offset_m
        half = (self.lane_width_m or USUAL_LANE_M) / 2
        return centre - half, centre + half


def ground_to_pixels(camera: Camera, shape: tuple[int, ...]) -> np.ndarray | None:
    """The homography from (metres right, metres ahead) to undistorted pixels, with positive depth in front.

    None where the ground points cannot be those of a flat road.
    """
    if camera.ground_points:
        points = np.array(camera.ground_points, np.float32)
        if any(len(cv2.convexHull(corners.copy())) < 4 for corners in (points[:, :2], points[:, 2:])):
            return None
        homography = cv2.getPerspectiveTransform(points[:, 2:].copy(), points[:, :2].copy())
        depths = np.c_[points[:, 2:], np.ones(4)] @ homography[2]
        return homography * np.sign(depths[0]) if (depths * depths[0] > 0).all() else None
    assert camera.height_m and camera.focal_px and camera.pitch_deg is not None
    sin, cos = np.sin(np.radians(camera.pitch_deg)), np.cos(np.radians(camera.pitch_deg))
    pose = [[-1 if camera.mirrored else 1, 0, 0], [0, -sin, camera.height_m * cos], [0, cos, camera.height_m * sin]]
    lens = [[camera.focal_px, 0, (shape[1] - 1) / 2], [0, camera.focal_px, (shape[0] - 1) / 2], [0, 0, 1]]
    sin, cos = np.sin(np.radians(camera.yaw_deg)), np.cos(np.radians(camera.yaw_deg))
    return np.array(lens) @ np.array(pose) @ np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
