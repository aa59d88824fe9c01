"""How far along the drive each frame lies when there is no chainage: by spacing, fixes and the pictures themselves."""

import numpy as np
import pandas as pd

from crackkit.frames.signature import Signature, advance
from crackkit.locate.chainage import fill_between
from crackkit.locate.gps import DRIFT_M, Plane, distance_along, smooth
from crackkit.locate.streams import lost_shots

# Frames were triggered to abut if their median step is within the first share of their length. Each that is within
# the second is then taken to.
_ABUTTING, _NEARLY_ABUTTING = 0.05, 0.4
# Fixes bear out a spacing while they differ from it by less than these metres, plus this share, in any 100 m.
_FIX_ERROR_M, _SPACING_ERROR = 4, 0.08


def distance_without_chainage(frames: pd.DataFrame, spacing_m: float | None, notes: list[str]) -> np.ndarray:
    """Each frame's distance from some origin; NaN where it has no position."""
    shots = frames.groupby("shot")[["image", "longitude", "latitude", "length_m"]].first()
    points = None
    if len(shots[["longitude", "latitude"]].dropna().drop_duplicates()) > 1:
        points = Plane(shots).points
    if spacing_m and "driven_m" not in frames:
        spaced = spacing_m * (np.arange(len(shots)) + np.cumsum(lost_shots(shots.image)))
        if points is None or _agree(spaced, _by_fixes(points)):
            return spaced[frames.shot]
        notes.append("The fixes show stops or gaps that spacing_m does not allow for, so it is not used.")

    steps, lengths = _picture_steps(frames), shots.length_m.to_numpy()
    heading = -1 if np.sum(steps < 0) > np.sum(steps > 0) else 1
    if "driven_m" in frames:
        along = _corrected(frames.driven_m.to_numpy(), heading * steps)
    elif points is None:
        notes.append("There are no positions and no spacing: frames are taken to abut, in order of time, or else name.")
        along = _by_pictures(heading * steps, lengths)
    else:
        notes.append("There is no chainage: distance comes from GPS, and from the pictures where they overlap.")
        along = _by_fixes_and_pictures(points, heading * steps, lengths)
    if np.isfinite(steps).any() and "driven_m" not in frames:
        notes.append(f"{np.sum(steps == 0)} frames repeat the one before and {np.sum(abs(steps) > 0)} overlap it.")
    if heading < 0:
        notes.append(
            "The ground moves up the picture, so the drive is laid out from its end. Check travel in [camera]."
        )
    return heading * along[frames.shot]


def _picture_steps(frames: pd.DataFrame) -> np.ndarray:
    """Metres from each shot to the next, where some camera's pictures plainly show it."""
    steps = np.full(frames.shot.max(), np.nan)
    for _, own in frames[frames.status == "ok"].groupby("camera"):
        grains = [Signature.from_bytes(signature).grain for signature in own.signature]
        shots, lengths = own.shot.tolist(), own.length_m.tolist()
        for index in range(len(own) - 1):
            here, there = shots[index], shots[index + 1]
            if there > here and np.isnan(steps[here]) and lengths[index] == lengths[index + 1]:
                # A rejected frame between two that overlap takes its share of the step.
                steps[here:there] = advance(grains[index], grains[index + 1]) * lengths[index] / (there - here)
    return steps


def _by_pictures(steps: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    guess = lengths[:-1]
    if np.sum(steps > 0) > np.sum(steps != 0) / 2:
        # Where overlap is the rule, a pair that does not show it (one is rejected, say) is like its neighbours.
        guess = pd.Series(steps).where(steps > 0).ffill().bfill().to_numpy()
    return np.r_[0, np.cumsum(np.where(np.isfinite(steps), steps, guess))]


def _by_fixes(points: np.ndarray) -> np.ndarray:
    known = np.flatnonzero(np.isfinite(points))
    along = np.full(len(points), np.nan)
    # A receiver slower than the camera repeats its last fix; the vehicle has still moved.
    runs = np.flatnonzero(np.diff(points[known], prepend=np.nan) != 0)
    sizes = np.diff(runs, append=len(known))
    if len(runs) > 2 and np.median(sizes) > 1:
        fresh = known[runs]
        along[fresh] = distance_along(smooth(points[fresh], fresh))
        pace = (along[fresh[-1]] - along[fresh[-2]]) / (fresh[-1] - fresh[-2])
        along[fresh[-1] :] = along[fresh[-1]] + pace * np.arange(len(points) - fresh[-1])
        along[known] = np.interp(known, np.flatnonzero(np.isfinite(along)), along[np.isfinite(along)])
    else:
        along[known] = distance_along(smooth(points[known], known))
    return fill_between(along)


def _by_fixes_and_pictures(points: np.ndarray, steps: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Pictures measure a step to millimetres and fixes to metres, so fixes only fill in for them."""
    stop = np.r_[0, np.cumsum(steps != 0)]
    at_stop = pd.DataFrame({"east": points.real, "north": points.imag}).groupby(stop)
    # One picture over more ground than a receiver drifts is a stuck camera, not a stop.
    stuck = np.hypot(*(at_stop.last() - at_stop.first()).to_numpy().T) > 2 * DRIFT_M
    stop = np.r_[0, np.cumsum((steps != 0) | stuck[stop[1:]])]
    places = pd.DataFrame({"east": points.real, "north": points.imag}).groupby(stop).median().to_numpy() @ [1, 1j]
    along = _by_fixes(places)[stop]

    rough = np.diff(along)
    plain = abs(steps) > 0
    unseen = np.isfinite(rough) & (rough > 0) & ~plain
    # Frames triggered to abut would otherwise get a gap or an overlap at every seam, from noise alone.
    if unseen.any() and abs(np.median(rough[unseen] / lengths[:-1][unseen]) - 1) < _ABUTTING:
        steps = np.where(unseen & (abs(rough / lengths[:-1] - 1) < _NEARLY_ABUTTING), lengths[:-1], steps)
    return _corrected(along, steps)


def _corrected(along: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """With those of the steps that are known and are no stop, in place of its own."""
    return along + np.r_[0, np.cumsum(np.nan_to_num(np.where(abs(steps) > 0, steps - np.diff(along), 0)))]


def _agree(spaced: np.ndarray, by_fixes: np.ndarray) -> bool:
    """Whether the fixes bear out the spacing: no stop, no pause in recording, and about the same length."""
    known = np.isfinite(by_fixes)
    lead, length = (spaced - by_fixes)[known], np.ptp(spaced[known])
    lag = int(np.clip(100 / np.diff(spaced).min(), 1, len(lead) - 1))
    return bool(abs(lead[lag:] - lead[:-lag]).max() < _FIX_ERROR_M + _SPACING_ERROR * min(length, 100))
