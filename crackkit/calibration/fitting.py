"""A forward camera's pose and lens, from its pictures and from what was measured with a tape.

The road's lines give the horizon. The lane's width, or the camera's height, gives the scale across the road. Neither
gives the scale along it: that takes the distance between two pictures, or else the lens's field of view.
"""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from scipy.optimize import least_squares, minimize_scalar

from crackkit.calibration.horizon import POINTING_DEG, meeting_point, misses, straight_edges
from crackkit.calibration.lanes import lane_of
from crackkit.calibration.samples import Sample
from crackkit.calibration.travel import Travel, shown_over_driven, travels_of
from crackkit.errors import CrackkitError
from crackkit.frames.projection import Lens, Projection
from crackkit.sources.rig import Camera

DISTORTIONS, MOST_DISTORTION, LEAST_GAIN = (0.0, 0.15, 0.3), 0.6, 0.05
USUAL_HEIGHT_M, FIRST_FOV_DEG = 1.5, 75.0
TAPE_AGREES = 0.1
ROUNDS = 3


@dataclass(frozen=True)
class Pose:
    lens: Lens
    meeting: complex
    focal_px: float
    height_m: float

    @property
    def view(self) -> Projection:
        off = (self.lens.centre - self.meeting) / self.focal_px
        pitch = np.arctan(off.imag)
        angles = {"pitch_deg": np.degrees(pitch), "yaw_deg": np.degrees(np.arctan(off.real * np.cos(pitch)))}
        camera = Camera.model_construct(
            None, height_m=self.height_m, focal_px=self.focal_px, distortion=self.lens.distortion, **angles
        )
        return Projection(camera, self.lens.shape)

    def lane_m(self, leans: tuple[float, float]) -> tuple[float, float]:
        left, right = lane_on_ground(self.view, self.lens, self.meeting, leans, self.view.nearest_m(0) + 1)
        return left, right


@dataclass(frozen=True)
class Fit:
    pose: Pose
    lane_m: tuple[float, float] | None  # its edges, to the right of the camera
    notes: list[str]


def lane_on_ground(
    view: Projection, lens: Lens, meeting: complex, leans: tuple[float, float], ahead_m: float
) -> np.ndarray:
    """Where this view puts the lane's edges, about so far ahead."""
    down = (lens.straightened(view.pixels(np.array(1j * ahead_m))) - meeting).imag
    return view.ground(lens.bent(meeting + down * (np.array(leans) + 1j))).real


def fit_camera(
    samples: list[Sample], usable: np.ndarray, lane_width_m: float | None, height_m: float | None, fov_deg: float | None
) -> Fit:
    greys, shape = [sample.grey for sample in samples], usable.shape
    edges = np.concatenate(by_picture := [straight_edges(grey, usable) for grey in greys])
    starts = [(found, Lens(shape, each)) for each in DISTORTIONS if (found := meeting_point(edges, Lens(shape, each)))]
    if not starts:
        raise CrackkitError("no lines along the road were found. Film a straight, level road with markings or kerbs.")
    start, lens = max(starts, key=lambda each: each[0].support * (1 - each[1].distortion) ** 0.5)
    pose, travels = (
        Pose(lens, start.point, _focal_px(lens, fov_deg or FIRST_FOV_DEG), height_m or USUAL_HEIGHT_M),
        list[Travel](),
    )
    for _ in range(ROUNDS):
        pose = _straightened(pose, edges, travels)
        if not (leans := lane_of(greys, by_picture, pose.lens, pose.meeting, usable)) and not height_m:
            raise CrackkitError(
                "the lane's edges were not found. Give --height, or film a road with markings or kerbs."
            )

        def scaled(focal_px: float, pose: Pose = pose, leans: tuple[float, float] | None = leans) -> Pose:
            """With its height from the tape, from the lane, or halfway between the two."""
            own = replace(pose, focal_px=focal_px, height_m=height_m or USUAL_HEIGHT_M)
            by_lane = (
                own.height_m * lane_width_m / np.ptp(own.lane_m(leans)) if leans and lane_width_m else own.height_m
            )
            return replace(own, height_m=np.sqrt(by_lane * (height_m or by_lane)))

        pose = scaled(pose.focal_px)
        travels = travels_of(samples, pose.view, pose.lane_m(leans) if leans else (-0.7, 0.7), usable) or travels
        if travels:
            # A camera that is tilted by over 45 degrees would fit as well, and is not one that faces forward.
            focals = max(0.2 * shape[1], abs((pose.lens.centre - pose.meeting).imag)), 5 * shape[1]
            best = minimize_scalar(
                lambda focal_px: np.log(_typical(shown_over_driven(travels, scaled(focal_px).view))) ** 2,  # noqa: B023
                bounds=focals,
            )
            pose = scaled(best.x)
        elif fov_deg:
            pose = scaled(_focal_px(pose.lens, fov_deg))
    return Fit(
        pose, pose.lane_m(leans) if leans else None, _notes(pose, leans, travels, lane_width_m, height_m, fov_deg)
    )


def _notes(
    pose: Pose,
    leans: tuple[float, float] | None,
    travels: list[Travel],
    lane_width_m: float | None,
    height_m: float | None,
    fov_deg: float | None,
) -> list[str]:
    """What the fit rests on. Raises CrackkitError where that is too little, or disagrees."""
    if not travels and not fov_deg:
        raise CrackkitError(
            "nothing gives the scale along the road. Add positions (a GPS log, frames.csv or spacing_m) to pictures "
            "that overlap, or give the lens's horizontal field of view with --fov."
        )
    along = (
        f"the distance driven between {len(travels)} pairs of pictures" if travels else "--fov, and nothing checks it"
    )
    notes = [f"The scale along the road is from {along}."]
    if not leans:
        notes.append("The lane's edges were not found, so the camera is taken to be above its centre.")
    elif lane_width_m and height_m and abs((out := (height_m / pose.height_m) ** 2) - 1) > TAPE_AGREES:
        raise CrackkitError(
            f"from {height_m:g} m up, the lane in the pictures is {lane_width_m * out:.2f} m wide, and not "
            f"{lane_width_m:g} m. Measure both again, or give only the one that you are sure of."
        )
    return notes


def _typical(ratios: np.ndarray) -> float:
    """GPS is noisy, and a mean averages that out. A false match is left out first."""
    return float(ratios[abs(ratios / np.quantile(ratios, 0.5, method="nearest") - 1) < 0.25].mean())


def _straightened(pose: Pose, edges: np.ndarray, travels: list[Travel]) -> Pose:
    """The horizon and distortion with which edges point at one place, and a pair's patches all move alike."""
    shape, pixel = pose.lens.shape, pose.lens.shape[1] / 1000

    def posed(values: np.ndarray) -> Pose:
        return replace(pose, lens=Lens(shape, values[2]), meeting=complex(*values[:2]))

    def faults(values: np.ndarray) -> np.ndarray:
        trial = posed(values)
        # Measured as pictured: straightening turns every edge towards the centre, and so would seem to help any.
        view, middle = trial.view, trial.lens.straightened(edges.mean(axis=1))
        towards = trial.lens.bent(middle + 1e-3 * (trial.meeting - middle)) - edges.mean(axis=1)
        off = [(np.diff(edges)[:, 0].conj() * towards).imag / abs(towards) / 2]
        for travel in travels:
            moved = travel.moved(view)
            expected = view.pixels(view.ground(travel.after) + np.nanmedian(moved.real) + 1j * np.nanmedian(moved.imag))
            off.append((expected - travel.before).view(float))
        return np.nan_to_num(np.concatenate(off), nan=100) / pixel

    edges = edges[abs(misses(pose.lens.straightened(edges), pose.meeting)) < np.radians(3 * POINTING_DEG)]
    start = np.array([pose.meeting.real, pose.meeting.imag, max(pose.lens.distortion, 0.01)])
    bounds = [-np.inf, -np.inf, 0], [np.inf, np.inf, MOST_DISTORTION]
    bent = least_squares(faults, start, bounds=bounds, loss="cauchy", x_scale=[pixel, pixel, 0.01])
    plain = least_squares(lambda point: faults(np.append(point, 0)), bent.x[:2], loss="cauchy")
    # Lines through the middle of the picture stay straight in any lens, so a distortion must earn its place.
    return posed(bent.x if bent.cost < (1 - LEAST_GAIN) * plain.cost else np.append(plain.x, 0))


def _focal_px(lens: Lens, fov_deg: float) -> float:
    half_width = (lens.straightened(np.array(lens.centre + lens.shape[1] / 2)) - lens.centre).real
    return float(half_width / np.tan(np.radians(fov_deg) / 2))


def bonnet_row(greys: list[np.ndarray]) -> int | None:
    """The top of the highest edge that runs across the foot of every picture: the bonnet's, or a caption's."""
    small = (cv2.resize(grey, (160, 120), interpolation=cv2.INTER_AREA).astype(np.float32) for grey in greys)
    steps = np.array([np.log((grey[2:] + 10) / (grey[:-2] + 10)) for grey in small])[:, :, 40:120]
    lasting = (np.quantile(steps, 0.15, axis=0) > 0.1) | (np.quantile(steps, 0.85, axis=0) < -0.1)
    _, _, parts, _ = cv2.connectedComponentsWithStats(lasting.astype(np.uint8))
    tops = [top for _, top, wide, tall, _ in parts[1:] if wide > 50 and tall < wide / 4 and top > 78]
    return int(min(tops) * len(greys[0]) / 120) if tops and len(greys) > 3 else None
