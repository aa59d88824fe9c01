"""Wheel distance as loggers write it: rising or falling, with slips of the pen, restarts and missing rows."""

from pathlib import Path

import numpy as np
import pandas as pd

from crackkit.errors import CrackkitError
from crackkit.locate.gps import Plane, spikes

LEAP_M = 50.0
TURNED_M = 30.0  # further than a survey vehicle backs up
SHORTEST_STEP_M = 0.025  # frames 25 m apart, if km were taken for metres
FASTEST_M_S = 50.0
LONGEST_M = 5_000_000.0
# In usual steps: a leap, which is no driving, and the least way back that is a turn.
_LEAP_STEPS, _TURN_STEPS = 5, 10


def tidy_chainage(folder: Path, frames: pd.DataFrame, notes: list[str]) -> pd.Series:
    """Each frame's chainage, carried on through restarts and filled in for frames between others."""
    chainage = frames.chainage_m.copy()
    known = chainage.dropna()
    if known.nunique() == 1 and frames.shot[known.index].nunique() > 2 and known.iloc[0] == 0:
        notes.append("The chainage is 0 throughout, and is not used.")
        return chainage * np.nan
    if (stray := known.index[spikes(known.to_numpy(), LEAP_M)]).size:
        notes.append(f"{len(stray)} chainages far from their neighbours are set aside, first {frames.image[stray[0]]}.")
        chainage[stray] = np.nan
    known = chainage.dropna()
    steps = known.groupby(frames.shot).first().diff().dropna()
    if (
        len(steps) > 1
        and steps.any()
        and steps.abs().max() < SHORTEST_STEP_M
        and abs(steps.sum()) > steps.abs().sum() / 2
    ):
        raise CrackkitError(
            f"{folder}: the chainage moves at most {steps.abs().max():g} m between frames. If it is in km or miles, "
            'set chainage_unit = "km" or "mi" under [positions] in survey.toml.'
        )
    if len(known) > 2:
        chainage[known.index] += _restarts(frames.loc[known.index], notes)
    if chainage.max() - chainage.min() > LONGEST_M:
        raise CrackkitError(
            f"{folder}: the chainage runs from {chainage.min():.0f} to {chainage.max():.0f} m, more than "
            f"{LONGEST_M / 1000:.0f} km. Check its unit, and the row of {frames.image[chainage.idxmax()]}."
        )
    by_shot = fill_between(chainage.groupby(frames.shot).first().to_numpy())
    return chainage.fillna(pd.Series(by_shot[frames.shot], frames.index))


def senses_of(frames: pd.DataFrame) -> pd.Series:
    """For each frame, 1 while the chainage rises and -1 while it falls; 0 throughout if nothing says.

    The sense changes only where the vehicle drives a good way back. Leaps and backing up a little do not change it.
    """
    chainage = frames.chainage_m.groupby(frames.shot).first().dropna()
    steps = np.diff(chainage)
    senses = pd.Series(int(np.sign(np.sign(steps).sum())), chainage.index)
    if steps.any():
        driven = np.r_[0, np.cumsum(np.where(abs(steps) > _LEAP_STEPS * np.median(abs(steps[steps != 0])), 0, steps))]
        turn_m = max(TURNED_M, _TURN_STEPS * np.median(abs(steps)))
        sense, lowest, highest = 0, 0, 0
        turns = {}
        for shot, here in enumerate(driven):
            lowest, highest = (
                (shot if here <= driven[lowest] else lowest),
                (shot if here >= driven[highest] else highest),
            )
            if sense <= 0 and here - driven[lowest] > turn_m:
                turns[lowest + 1 if sense else 0], sense, highest = 1, 1, shot
            elif sense >= 0 and driven[highest] - here > turn_m:
                turns[highest + 1 if sense else 0], sense, lowest = -1, -1, shot
        if turns:
            senses[:] = pd.Series(turns).reindex(range(len(senses))).ffill().astype(int).to_numpy()
    return frames.shot.map(senses).ffill().bfill().fillna(0).astype(int)


def fill_between(distance: np.ndarray) -> np.ndarray:
    """Space out the frames without a distance, where their neighbours leave about the right room for them."""
    known = np.flatnonzero(np.isfinite(distance))
    if len(known) < 2:
        return distance
    pace = abs(np.diff(distance[known])) / np.diff(known)
    listed = np.diff(known) == 1
    fits = pace <= 2 * np.percentile(pace[listed] if listed.any() else pace, 90, method="lower") + 1e-6
    every = np.arange(len(distance))
    filled = np.interp(every, known, distance[known], left=np.nan, right=np.nan)
    return np.where(fits[np.searchsorted(known[1:-1], every)], filled, distance)


def _restarts(frames: pd.DataFrame, notes: list[str]) -> np.ndarray:
    """What to add to undo leaps back that the fixes or the clock show the vehicle did not make.

    Any other leap back is a second run over the same road.
    """
    sense = senses_of(frames).replace(0, 1).to_numpy()[1:]
    steps = sense * np.diff(frames.chainage_m)
    usual = np.median(abs(steps))
    reach = abs(frames.time.diff().dt.total_seconds().to_numpy()[1:]) * FASTEST_M_S
    if frames.latitude.notna().any():
        moved = abs(np.diff(Plane(frames).points))
        reach = np.where(np.isnan(moved), reach, 3 * moved)
    restart = (-steps > max(LEAP_M / 2, 3 * usual)) & (-steps > reach) & (reach > 0)
    if restart.any():
        notes.append(f"The chainage starts again at {frames.image.iloc[restart.argmax() + 1]}, and is counted on.")
    return np.r_[0, np.cumsum(sense * np.where(restart, usual - steps, 0))]
