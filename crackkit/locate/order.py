"""The order in which frames were taken, where their names, times and positions may each tell another story."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from crackkit.locate.gps import Plane

LEAP_STEPS = 50  # a counter that leaps by this many of its usual steps has rolled over or started again
# An order is as good as the best if its path is this nearly as short. It is none at all if its path is this many
# times the road's length, and it turns at this share of the frames.
_AS_SHORT, _TANGLED, _TURNING = 1.05, 1.5, 0.4


def steady_times(seconds: np.ndarray, names: Sequence[str], notes: list[str]) -> tuple[np.ndarray, bool]:
    """The times of frames in name order, put right; and whether they say more of the order than the names do.

    Time may run back where the names start a new count. Where they count on, the clock is doubted: a lone stamp is
    replaced, and a lasting step back is a clock that was set. But if the times, once sorted, make one even drive, or
    run back all the time, it is the names that are out of order. Frames that share a second are spread over it.
    """
    known = np.flatnonzero(np.isfinite(seconds))
    times = seconds[known]
    if len(np.unique(times)) < 2:
        return seconds, False
    count = _counts([names[index] for index in known.tolist()])
    back = np.diff(times) < 0
    stray, trusted = np.zeros(len(times), bool), True
    if back.sum() <= len(times) / 4 and not _sort_evenly(times):
        for own in np.unique(count[1:][back & (np.diff(count) == 0)]):
            stray[count == own] = _strays(times[count == own])
        if (set_back := (np.diff(times[~stray]) < 0) & (np.diff(count[~stray]) == 0)).any():
            notes.append(
                f"The clock goes back at {names[known[~stray][set_back.argmax() + 1]]}, but the names count on."
            )
            trusted = False
    order = np.arange(len(times))
    if trusted:
        by_count = pd.Series(times).mask(stray).groupby(count)
        placed = by_count.ffill().fillna(by_count.bfill())
        falling = back.sum() > (np.diff(times) > 0).sum()
        order = np.lexsort((-order if falling else order, by_count.transform("min"), placed))
    good = ~stray[order]
    steady = seconds.copy()
    steady[known[order]] = np.interp(np.arange(len(order)), np.flatnonzero(good), _spread(times[order][good]))
    return steady, trusted


def _counts(names: Sequence[str]) -> np.ndarray:
    """For each name, which unbroken count it belongs to.

    >>> _counts(["a/0001.jpg", "a/0002.jpg", "a/0004.jpg", "a/9998.jpg", "a/9999.jpg", "b/0001.jpg"]).tolist()
    [0, 0, 0, 1, 1, 2]
    """
    steps = np.diff([int("0" + re.sub("[^0-9]", "", name.rpartition(".")[0])[-15:]) for name in names])
    usual = np.percentile(steps[steps > 0], 25, method="lower") if (steps > 0).any() else 0
    shapes = np.array([re.sub("[0-9]+", "", name) for name in names])
    return np.r_[0, np.cumsum((steps <= 0) | (steps > LEAP_STEPS * usual) | (shapes[1:] != shapes[:-1]))]


def _sort_evenly(times: np.ndarray) -> bool:
    """Whether sorting leaves only usual steps between the frames that it brings together."""
    order, steps = np.argsort(times, kind="stable"), np.diff(times)
    if not (steps > 0).any():
        return True
    joins = np.diff(times[order])[np.diff(order) != 1]
    low, high = np.percentile(steps[steps >= 0], [20, 80], method="nearest")
    # Times that were set back run twice through the same seconds, which then hold twice as many frames.
    crowded = np.unique(times, return_counts=True)[1].max() > np.diff(np.flatnonzero(np.r_[1, steps, 1])).max()
    return not crowded and bool(((joins >= 0.6 * low) & (joins <= 2 * max(high, steps[steps > 0].min()))).all())


def _strays(times: np.ndarray) -> np.ndarray:
    """Lone stamps that are earlier or later than their neighbours allow."""
    backward = np.flatnonzero(np.diff(times) < 0)
    padded = np.r_[-np.inf, times, np.inf]
    early = backward[padded[backward + 3] >= times[backward]] + 1  # the next stamp picks up again
    late = np.setdiff1d(backward[padded[backward] <= times[backward + 1]], early - 1)
    return np.isin(np.arange(len(times)), np.r_[early, late])


def _spread(times: np.ndarray) -> np.ndarray:
    ticks = np.flatnonzero(np.diff(times, prepend=np.nan) != 0)
    sizes = np.diff(ticks, append=len(times))
    if len(ticks) < 2 or sizes.max() == 1:
        return times
    # The first and last seconds are only partly filled, at the rate of the others.
    rates = np.maximum(sizes, np.median(sizes[1:-1]) if len(sizes) > 2 else sizes.max())
    rates[1:-1] = sizes[1:-1]
    rank = np.arange(len(times)) - np.repeat(ticks, sizes)
    rank[: sizes[0]] += int(rates[0] - sizes[0])
    tick_s = np.median(abs(np.diff(times[ticks]))).clip(max=1)
    return times + tick_s * rank / np.repeat(rates, sizes)


def drive_order(shots: pd.DataFrame, clock_trusted: bool, falling: bool) -> np.ndarray:
    """By time, by name or by line of the table: the first of these that does not make the vehicle leap about."""
    by_name = np.arange(len(shots))
    by_time, by_line = (np.argsort(shots[key].ffill().bfill().to_numpy(), kind="stable") for key in ("seconds", "line"))
    orders = [by_time, by_name, by_line]
    if shots.chainage_m.notna().any():
        places = shots.chainage_m.to_numpy()
    elif shots.latitude.notna().any():
        places = Plane(shots).points
    else:
        return by_time if clock_trusted else by_name
    paths = [abs(np.diff(places[order][np.isfinite(places[order])])).sum() for order in orders]
    order = next(order for order, path in zip(orders, paths, strict=True) if path <= _AS_SHORT * min(paths))
    chainage = shots.chainage_m.iloc[order].dropna()
    steps = np.diff(chainage)
    if len(steps) > 2 and min(paths) > _TANGLED * np.ptp(chainage) and np.mean(steps[1:] * steps[:-1] < 0) > _TURNING:
        # No vehicle turns at every other frame: nothing but the chainage says anything of the order.
        return np.argsort(shots.chainage_m.to_numpy() * (-1 if falling else 1), kind="stable")
    return order
