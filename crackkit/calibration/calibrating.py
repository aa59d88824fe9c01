"""A forward camera's rig profile, from a short drive."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crackkit.calibration.fitting import bonnet_row, fit_camera
from crackkit.calibration.picture import draw_rig
from crackkit.calibration.samples import pairs_of_film, pairs_of_frames, read_samples
from crackkit.drafts import drafting
from crackkit.errors import CrackkitError
from crackkit.frames.projection import Projection
from crackkit.frames.rectify import STRIP_LENGTH_M, usable_pixels
from crackkit.locate.plan import plan_frames
from crackkit.sources.deliveries import survey_folder
from crackkit.sources.encoded import is_video
from crackkit.sources.listing import list_footage
from crackkit.sources.rig import USUAL_LANE_M, Camera, Rig
from crackkit.sources.settings import read_settings
from crackkit.typed.toml import validate
from crackkit.urls import lies_in, local_path

SAMPLES = 16
# The strip ends where a pixel covers this much of the road's length, but is no shorter than the second.
COARSEST_M, SHORTEST_STRIP_M = 0.02, 3.0
_HEADER = "# Written by crackkit calibrate."


@dataclass(frozen=True)
class Calibration:
    rig: Rig
    profile: Path
    picture: Path
    notes: list[str]

    def __str__(self) -> str:
        look = (
            f"Wrote {self.profile}, for --rig. Look at {self.picture}: from above, the lane's edges should be upright."
        )
        return "\n".join([*self.notes, look])


def calibrate(
    folder: Path | str,
    out: Path | str = "rig.toml",
    *,
    lane_width_m: float | None = None,
    height_m: float | None = None,
    fov_deg: float | None = None,
) -> Calibration:
    """Write a rig profile for the pictures or video in a folder, and beside it a picture to check it by.

    It needs the lane's width or the camera's height, and checks one against the other. The horizontal field of view
    is needed only where the pictures have no positions, or do not overlap.
    """
    folder, out = survey_folder(folder), local_path(out)
    values = read_settings(folder, own_rig=False).values
    lane_width_m, height_m = lane_width_m or values.camera.lane_width_m, height_m or values.camera.height_m
    _check_request(folder, out, lane_width_m, height_m, fov_deg)
    footage = list_footage(folder, values.camera.pattern, [])
    if filmed := is_video(footage[0]):
        pairs = pairs_of_film(folder, footage, values, SAMPLES)
    elif (frames := plan_frames(folder, footage, values, None, [])[0])["camera"].nunique() > 1:
        raise CrackkitError(f"{folder} has several cameras. Calibrate each from a folder of its own pictures.")
    else:
        pairs = pairs_of_frames(frames, values.camera.spacing_m, SAMPLES)
    samples = read_samples(folder, pairs, values.camera)
    greys, shape, ignore = [sample.grey for sample in samples], samples[0].grey.shape, values.camera.ignore
    if not ignore and (top := bonnet_row(greys)):
        ignore = ((0, top, shape[1], shape[0]),)
    usable = usable_pixels(Camera(ignore=ignore), shape)
    try:
        fit = fit_camera(samples, usable, lane_width_m, height_m, fov_deg)
    except CrackkitError as error:
        raise CrackkitError(f"{folder}: {error}") from None

    centre_m = np.mean(fit.lane_m or 0)
    width_m = lane_width_m or (np.ptp(fit.lane_m) if fit.lane_m else USUAL_LANE_M)
    step_m = 0 if filmed else np.median([pair.step_m for pair in pairs if pair.later] or [STRIP_LENGTH_M])
    strip_m = _strip_m(fit.pose.view, centre_m + np.array([-0.5, 0.5]) * width_m, usable, step_m)
    keys = fit.pose.view.camera.model_dump(include={"height_m", "pitch_deg", "yaw_deg", "focal_px", "distortion"})
    keys |= {"strip_m": strip_m, "ignore": ignore, "lane_width_m": width_m, "lane_centre_m": centre_m}
    keys = {name: (np.round(value, 3) + 0.0).tolist() for name, value in keys.items() if np.size(value)}
    mounting = {name: keys[name] for name in ("lane_width_m", "lane_centre_m")}
    camera = validate({name: keys[name] for name in keys.keys() - mounting.keys()}, Camera, str(folder))
    rig = validate(mounting | {"cameras": {"": camera}}, Rig, str(folder))
    picture = draw_rig({"": greys}, rig, out.with_suffix(".jpg"))
    with drafting(out) as draft:
        lines = [f"{_HEADER} It holds for pictures of {shape[1]} x {shape[0]}, until the camera is moved.", "[camera]"]
        draft.write_text("\n".join([*lines, *(f"{name} = {value}" for name, value in keys.items()), ""]))
    return Calibration(rig, out, picture, [*_described(fit.pose.view, strip_m), *fit.notes])


def _check_request(folder: Path, out: Path, lane_m: float | None, height_m: float | None, fov: float | None) -> None:
    if not lane_m and not height_m:
        raise CrackkitError("Give --lane-width or --height, in metres. Both are better, as each checks the other.")
    limits = {"--lane-width": (lane_m, 0.5, 12, "metres"), "--height": (height_m, 0.3, 6, "metres")}
    for option, (value, least, most, unit) in (limits | {"--fov": (fov, 15, 165, "degrees")}).items():
        if value is not None and not least <= value <= most:
            raise CrackkitError(f"{option} is {value:g}. Give it in {unit}, from {least} to {most}.")
    if lies_in(out, folder):
        raise CrackkitError(f"{out} is in the survey's folder, where its picture would pass for a frame. Give --out.")
    if out.suffix.lower() != ".toml" or (out.exists() and not out.read_bytes().startswith(_HEADER.encode())):
        raise CrackkitError(f"{out}: give --out a .toml file that is new, or that calibrate wrote.")


def _strip_m(view: Projection, lane_m: np.ndarray, usable: np.ndarray, step_m: float) -> tuple[float, float]:
    """From where nearly all of the lane is in view. Still pictures need it long enough to reach the next."""
    ahead = np.nan_to_num(view.nearest_m(lane_m.mean(), usable)) + np.arange(0, 12, 0.05)
    whole = view.in_view(np.linspace(lane_m[0], lane_m[1], 40) + 1j * ahead[:, None], usable).mean(axis=1) >= 0.9
    near = min(next(iter(ahead[whole]), np.inf), ahead[0] + 3)
    coarse = ahead[1:][0.05 / abs(np.diff(view.pixels(lane_m.mean() + 1j * ahead))) > COARSEST_M]
    length = np.clip(next(iter(coarse), np.inf) - near, SHORTEST_STRIP_M, STRIP_LENGTH_M)
    return near, near + max(length, min(1.2 * step_m, 2 * STRIP_LENGTH_M))


def _described(view: Projection, strip_m: tuple[float, float]) -> list[str]:
    camera, far = view.camera, view.pixels(np.array(1j * strip_m[1]))
    across, along = (1000 * abs(np.diff(view.ground(np.array([far, far + step])))).item() for step in (1, 1j))
    return [
        f"The camera is {camera.height_m:.2f} m up and tilted down by {camera.pitch_deg:.1f} degrees. "
        f"Its focal length is {camera.focal_px:.0f} px, and its distortion {camera.distortion:.2f}.",
        f"The road from {strip_m[0]:.1f} to {strip_m[1]:.1f} m ahead is scored. "
        f"At the far end a pixel covers {across:.0f} mm across the road and {along:.0f} mm along it.",
    ]
