"""Where each frame lies on the drive, and which ground it alone answers for."""

from dataclasses import dataclass, field

import pandas as pd

from crackkit.locate.chainage import senses_of
from crackkit.locate.distance import distance_without_chainage
from crackkit.locate.frozen import drop_frozen
from crackkit.locate.plan import SurveyPlan
from crackkit.locate.sharing import SEEN_COLUMNS, adds_nothing, in_view, share_out
from crackkit.locate.track import track_of
from crackkit.sources.rig import USUAL_LANE_M, Rig

TURN_M = 1.0  # left between the way out and the way back, so that no crack joins across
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
    # Disjoint rectangles within `seen` that are not pavement, each a `verge` or not.
    hidden: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=[*SEEN_COLUMNS[1:], "verge"]))
    areas_known: bool = False  # whether the model looked for patches, potholes and the pavement's edge
    # The drive in runs of one `surface`, as the pictures show it. Empty if the model knows no surfaces.
    pictured: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=[*SEEN_COLUMNS[1:3], "surface"]))


def place_frames(plan: SurveyPlan, read: pd.DataFrame) -> Placement:
    """`read` has image, status, reason, width_m, length_m and signature for each frame; and of a video, late_s."""
    notes: list[str] = []
    frames = plan.frames.join(
        read.set_index("image")[["status", "reason", "width_m", "length_m", "signature"]], "image"
    )
    frames = frames.astype({"status": "str", "reason": "str", "width_m": float, "length_m": float})
    if "driven_m" in frames:
        frames["driven_m"] += frames.speed * frames.image.map(read.set_index("image")["late_s"]).astype(float).fillna(0)
    # A frame that could not be read still stands for its stretch of road, which goes unseen.
    for size, last_resort in (("width_m", USUAL_LANE_M), ("length_m", plan.rig.spacing_m or 1.0)):
        known = frames[size].where(frames.status == "ok")
        frames[size] = (
            known.fillna(known.groupby(frames.camera).transform("median")).fillna(known.median()).fillna(last_resort)
        )

    if (odd := frames.width_m != frames.groupby("camera").width_m.transform("median")).any():
        notes.append(f"The frames differ in width, first {frames.image[odd.idxmax()]}. All are taken at one scale.")

    chainage_known = bool(frames.chainage_m.notna().any())
    legs, tracks, start_m = [], [], 0.0
    for sense, leg in _legs(plan, frames):
        legs.append(_lay_out(plan, leg, sense, start_m, notes))
        tracks.append(track_of(legs[-1], sense))
        start_m = tracks[-1].along_m.iloc[-1] + TURN_M
    if len(legs) > 1:
        notes.append(
            f"The chainage turns round at {legs[1].image.iloc[0]}. The way back counts as the other direction."
        )
    frames, track = pd.concat(legs), pd.concat(tracks, ignore_index=True)
    if (lost := frames.along_m.isna() & (frames.status == "ok")).any():
        frames.loc[lost, ["status", "reason"]] = "rejected", "no position: outside the track or missing from the log"
        notes.append(f"{lost.sum()} frames have no position, first {frames.image[lost.idxmax()]}.")

    frames["centre_m"], lane_width_m = _across(plan.rig, frames)
    frames["left_m"] = frames.centre_m - frames.width_m / 2
    drop_frozen(frames, notes)
    views = in_view(frames[frames.status == "ok"])
    repeats = adds_nothing(views, frames.camera)
    frames.loc[repeats, ["status", "reason"]] = "duplicate", "adds no new ground"
    seen = share_out(views.drop(repeats), lane_width_m).join(frames.image)[SEEN_COLUMNS].reset_index(drop=True)

    reliable = not any(camera.forward for camera in plan.rig.cameras.values())
    return Placement(frames[FRAME_COLUMNS], seen, track, lane_width_m, reliable, notes, chainage_known)


def _legs(plan: SurveyPlan, frames: pd.DataFrame) -> list[tuple[int, pd.DataFrame]]:
    """The frames from each turn to the next, and whether chainage rises (1) or falls (-1) over them."""
    stated = -1 if plan.info.direction == "decreasing" else 1
    senses = senses_of(frames).replace(0, stated)
    return [(senses[leg.index[0]], leg) for _, leg in frames.groupby((senses.diff() != 0).cumsum())]


def _lay_out(plan: SurveyPlan, leg: pd.DataFrame, sense: int, start_m: float, notes: list[str]) -> pd.DataFrame:
    by_wheel = leg.chainage_m.notna().any()
    distance = sense * leg.chainage_m if by_wheel else distance_without_chainage(leg, plan.rig.spacing_m, notes)
    distance = distance + leg.camera.map({name: camera.ahead_m for name, camera in plan.rig.cameras.items()})
    if not by_wheel:
        # Chainage is then counted from the drive's start, or down to its end.
        distance -= distance.min() if sense > 0 else (distance + leg.length_m).max()
    return leg.assign(along_m=start_m + distance - distance.min(), chainage_m=(sense * distance).round(6) + 0.0)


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
