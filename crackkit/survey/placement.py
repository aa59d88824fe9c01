"""Where each frame lies on the drive, and which ground it alone answers for."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crackkit.survey.distance import measure_drive
from crackkit.survey.gps import Plane, smooth
from crackkit.survey.ground import SEEN_COLUMNS, adds_nothing, in_view, share_out
from crackkit.survey.logs import GAP_M
from crackkit.survey.plan import SurveyPlan
from crackkit.survey.positions import EPOCH
from crackkit.survey.rig import USUAL_LANE_M, Rig

FRAME_COLUMNS = ["image", "status", "reason", "chainage_m", "along_m", "left_m", "width_m", "length_m"]


@dataclass(frozen=True)
class Placement:
    """Drive coordinates: `along_m` rises with the distance driven, `across_m` is right of the lane's centre."""

    frames: pd.DataFrame  # FRAME_COLUMNS; along_m is the trailing edge, left_m the left one
    seen: pd.DataFrame  # SEEN_COLUMNS: disjoint rectangles
    track: pd.DataFrame  # along_m, chainage_m, longitude, latitude, time, from end to end
    lane_width_m: float
    widths_reliable: bool
    notes: list[str]
    chainage_known: bool = True  # False where chainage is only the distance from one end of the drive


def place_frames(plan: SurveyPlan, read: pd.DataFrame) -> Placement:
    """`read` has image, status, reason, width_m, length_m and signature for each of the plan's frames."""
    notes: list[str] = []
    frames = plan.frames.join(
        read.set_index("image")[["status", "reason", "width_m", "length_m", "signature"]], "image"
    )
    frames = frames.astype({"status": "str", "reason": "str", "width_m": float, "length_m": float})
    # A frame that could not be read still stands for its stretch of road, which goes unseen.
    for size, last_resort in (("width_m", USUAL_LANE_M), ("length_m", plan.rig.spacing_m or 1.0)):
        known = frames[size].where(frames.status == "ok")
        frames[size] = (
            known.fillna(known.groupby(frames.camera).transform("median")).fillna(known.median()).fillna(last_resort)
        )

    distance, sense = measure_drive(plan, frames, notes)
    frames["along_m"] = distance + frames.camera.map({name: own.ahead_m for name, own in plan.rig.cameras.items()})
    origin = frames.along_m.min()
    frames["along_m"] -= origin
    end_m = (frames.along_m + frames.length_m).max()
    chainage_known = bool(frames.chainage_m.notna().any())
    start_chainage = sense * origin if chainage_known else 0.0 if sense > 0 else end_m
    frames["chainage_m"] = (start_chainage + sense * frames.along_m).round(6)
    if (lost := frames.along_m.isna() & (frames.status == "ok")).any():
        frames.loc[lost, ["status", "reason"]] = "rejected", "no position: outside the track or missing from the log"
        notes.append(f"{lost.sum()} frames have no position, first {frames.image[lost.idxmax()]}.")

    frames["centre_m"], lane_width_m = _across(plan.rig, frames)
    frames["left_m"] = frames.centre_m - frames.width_m / 2
    _drop_stuck(frames, notes)
    views = in_view(frames[frames.status == "ok"])
    repeats = adds_nothing(views, frames.camera)
    frames.loc[repeats, ["status", "reason"]] = "duplicate", "adds no new ground"
    seen = share_out(views.drop(repeats), lane_width_m).join(frames.image)[SEEN_COLUMNS].reset_index(drop=True)

    track = _track(frames[frames.along_m.notna()], end_m)
    track.insert(1, "chainage_m", start_chainage + sense * track.along_m)
    reliable = not any(camera.forward for camera in plan.rig.cameras.values())
    return Placement(frames[FRAME_COLUMNS], seen, track, lane_width_m, reliable, notes, chainage_known)


def _drop_stuck(frames: pd.DataFrame, notes: list[str]) -> None:
    """A recorder that falls behind saves its last picture again, under a position that it does not show."""
    good = frames[(frames.status == "ok") & frames.signature.notna() & (frames.signature != b"")]
    before = good.groupby("camera")[["signature", "along_m"]].shift()
    stuck = good.index[(good.signature == before.signature) & (good.along_m != before.along_m)]
    if len(stuck) > len(good) / 4:
        notes.append(
            f"{len(stuck)} frames are copies of the one before. So many are taken to be meant, and are counted."
        )
    else:
        frames.loc[stuck, ["status", "reason"]] = "duplicate", "a copy of the picture before"


def _across(rig: Rig, frames: pd.DataFrame) -> tuple[pd.Series, float]:
    """Each picture's centre, right of the lane's; and the lane's width."""
    # A forward camera's picture is rectified to the lane.
    offsets = {name: rig.lane_centre_m or 0.0 if own.forward else own.offset_m for name, own in rig.cameras.items()}
    half_widths = frames.groupby("camera").width_m.median() / 2
    left, right = (pd.Series(offsets) - half_widths).min(), (pd.Series(offsets) + half_widths).max()
    centre = rig.lane_centre_m
    if centre is None:
        centre = 0.0 if rig.lane_width_m else (left + right) / 2
    width = rig.lane_width_m or 2 * max(min(centre - left, right - centre), 0) or right - left
    return frames.camera.map(offsets) - centre, round(float(width), 6)


def _track(frames: pd.DataFrame, end_m: float) -> pd.DataFrame:
    first_pass = frames[frames.status != "duplicate"].assign(along_m=frames.along_m.round(3))
    marks = first_pass.groupby("along_m")[["longitude", "latitude", "time"]].first()
    along = np.unique(np.r_[0, marks.index[marks.index < end_m], end_m])
    track = pd.DataFrame({"along_m": along, "longitude": np.nan, "latitude": np.nan})
    fixes = marks.dropna(subset="latitude")
    fixes = fixes[(fixes.longitude.diff() != 0) | (fixes.latitude.diff() != 0)]  # a repeated fix is a stale one
    if len(fixes) > 1:
        plane, at = Plane(fixes.longitude.to_numpy(), fixes.latitude.to_numpy()), fixes.index.to_numpy()
        points = smooth(plane.points, at)
        # The drive goes on to the far edge of its last frame. Beyond that, and in long gaps, the place is unknown.
        reach = frames.length_m.max() + np.median(np.diff(at)) + 1
        inner = (
            np.searchsorted(at, at[0] + 5).clip(1, len(at) - 1),
            np.searchsorted(at, at[-1] - 5).clip(1, len(at) - 1) - 1,
        )
        ends = [
            points[end] + reach * np.exp(1j * np.angle(points[end] - points[near]))
            for end, near in zip((0, -1), inner, strict=True)
        ]
        found = np.interp(
            along, np.r_[at[0] - reach, at, at[-1] + reach], np.r_[ends[0], points, ends[1]], np.nan, np.nan
        )
        in_gap = (np.diff(at) > GAP_M)[np.searchsorted(at[1:-1], along)] & ~np.isin(along, at)
        track["longitude"], track["latitude"] = plane.to_degrees(np.where(in_gap, np.nan, found))
    seconds = (marks.time.dropna() - EPOCH).dt.total_seconds()
    timed = np.interp(along, seconds.index, seconds) if len(seconds) else along * np.nan
    return track.assign(time=pd.to_datetime((timed * 1000).round(), unit="ms", utc=True))
