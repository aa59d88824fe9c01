"""A scale that is right across the road and wrong along it, which only the positions can show."""

from pathlib import Path

import numpy as np
import pandas as pd

from crackkit.errors import CrackkitError, FrameRejected
from crackkit.frames.decoding import decode
from crackkit.frames.reading import QUARTER_TURNS
from crackkit.frames.signature import advance, grain_of
from crackkit.locate.gps import Plane, distance_along, smooth
from crackkit.sources.rig import Camera, Rig
from crackkit.sources.source import Source

PAIRS_TRIED = 6
# Between a scale that is roughly right and one with its decimal point moved.
TIMES_OUT = 4


def check_scale_along(folder: Path, frames: pd.DataFrame, rig: Rig) -> None:
    """Refuse a frame length that the distance between frames contradicts. Square pixels are judged by their width."""
    for name, own in frames.groupby("camera"):
        camera = rig.cameras[str(name)]
        if camera.forward or not camera.mm_per_px or len(set(camera.mm_per_px)) == 1:
            continue
        across_mm, along_mm = camera.mm_per_px[:: -1 if QUARTER_TURNS[camera.travel] % 2 else 1]
        pairs = _moving_pairs(folder, own, camera, rig.spacing_m)
        if len(pairs) < 2:
            continue
        step_m, length_m = pairs["step_m"].median(), pairs["rows"].median() * along_mm / 1000
        shown_mm = (1000 * pairs["step_m"] / (pairs["moved"] * pairs["rows"])).dropna()
        if 2 * len(shown_mm) > len(pairs):
            wrong = not 1 / TIMES_OUT < shown_mm.median() / along_mm < TIMES_OUT
            evidence = f"their overlap shows that it is about {shown_mm.median():.2g} mm"
        elif along_mm > across_mm:
            wrong = shown_mm.empty and length_m > TIMES_OUT * step_m
            evidence = "no picture overlaps the next"
        else:  # sparse frames are usual, but not from a camera that is sharpest along the road
            wrong = step_m > TIMES_OUT * length_m
            evidence = "so most of the road would lie between them"
        if wrong:
            raise CrackkitError(
                f"{folder}: at {along_mm:g} mm a pixel along the road, a frame is {length_m:.3g} m long. The frames "
                f"are {step_m:.3g} m apart, and {evidence}. Check both numbers of --mm-per-px or mm_per_px, and the "
                "positions or spacing_m."
            )


def _moving_pairs(folder: Path, frames: pd.DataFrame, camera: Camera, spacing_m: float | None) -> pd.DataFrame:
    """For a few neighbours: the metres between them, their length in pixels, and the share of it that the ground
    moved, which is NaN unless they plainly overlap."""
    steps = steps_m(frames, spacing_m)
    fastest = steps[(steps > 0) & (steps >= steps[steps > 0].median())]  # a standing receiver drifts
    pairs = []
    for first, step_m in fastest.sample(min(len(fastest), PAIRS_TRIED), random_state=0).items():
        try:
            pair = Source(folder).read(frames["image"].iloc[first:][:2])
            greys = [decode(picture, camera.grey_range) for picture in pair]
        except (FrameRejected, OSError):
            continue
        greys = [np.rot90(grey, QUARTER_TURNS[camera.travel]) for grey in greys]
        pairs.append((step_m, len(greys[0]), abs(advance(*map(grain_of, greys)))))
    return pd.DataFrame(pairs, columns=["step_m", "rows", "moved"]).query("moved != 0")


def steps_m(frames: pd.DataFrame, spacing_m: float | None) -> pd.Series:
    """From each frame to the next; NaN where that is not known."""
    along = frames.get("driven_m", frames["chainage_m"]).to_numpy(float, copy=True)
    if np.isnan(along).all():
        if spacing_m:
            along = spacing_m * frames["shot"].to_numpy()
        elif len(fixed := np.flatnonzero(frames["longitude"].notna())) > 1:
            along[fixed] = distance_along(smooth(Plane(frames).points[fixed], fixed))
    return pd.Series(abs(np.diff(along)))
