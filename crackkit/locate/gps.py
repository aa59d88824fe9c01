"""Noisy fixes to a smooth path and the distance along it."""

import numpy as np
import pandas as pd
from pyproj import Proj
from scipy import sparse
from scipy.ndimage import median_filter
from scipy.optimize import isotonic_regression
from scipy.sparse.linalg import spsolve

DRIFT_M = 15.0  # a standing receiver wanders within this
# Past these, a straight line between two fixes says little of where the vehicle was. They are Mapillary's limits.
GAP_S, GAP_M = 60.0, 600.0
WORST_NOISE_M = 5.0  # more scatter than this between fixes is the road's own shape
# A step of this many times its neighbours' is a leap. The figures here were chosen on drawn drives with noisy fixes.
_LEAP = 5
# This leaves 7 % of noise in the velocity, which is 0.3 % in the length.
_STIFFNESS = 18
# A path is a bend up to this many times its chord: over fewer fixes than `_FEW_FIXES`, and over more.
_QUICK_BEND, _SLOW_BEND, _FEW_FIXES = 1.3, 1.02, 30


def is_fix(longitude: pd.Series, latitude: pd.Series) -> pd.Series:
    """Receivers without a fix report (0, 0), or nothing."""
    return (longitude.abs() <= 180) & (latitude.abs() <= 90) & (longitude.abs() + latitude.abs() > 1e-6)


class Plane:
    """Metres east and north (as complex numbers) of the middle fix."""

    def __init__(self, fixes: pd.DataFrame) -> None:
        longitude, latitude = fixes.longitude.to_numpy(), fixes.latitude.to_numpy()
        known = np.flatnonzero(np.isfinite(longitude))
        middle = known[len(known) // 2]
        self._project = Proj(proj="aeqd", lon_0=longitude[middle], lat_0=latitude[middle], ellps="WGS84")
        east, north = self._project(longitude, latitude)
        self.points = np.full(len(longitude), np.nan, complex)
        self.points[known] = np.asarray(east)[known] + 1j * np.asarray(north)[known]

    def to_degrees(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        longitude, latitude = self._project(points.real, points.imag, inverse=True)
        return np.where(np.isnan(points), np.nan, longitude), np.where(np.isnan(points), np.nan, latitude)


def spikes(values: np.ndarray, least: float) -> np.ndarray:
    """Which values (real or complex) leap away from their neighbours and come straight back."""
    if len(values) < 5:
        return np.zeros(len(values), bool)
    usual = median_filter(values.real, 5, mode="nearest") + 1j * median_filter(values.imag, 5, mode="nearest")
    pace = median_filter(abs(np.diff(values, prepend=values[1])), 11, mode="mirror")
    return abs(values - usual) > np.maximum(least, _LEAP * pace)


def stray_fixes(fixes: pd.DataFrame) -> np.ndarray:
    return spikes(Plane(fixes).points, 2 * DRIFT_M)


def smooth(points: np.ndarray, clock: np.ndarray) -> np.ndarray:
    """A smoothing spline (Whittaker's) through points in rising `clock` order, only as stiff as their noise needs."""
    if len(points) < 5:
        return points
    ticks = np.diff(clock) / np.median(np.diff(clock))
    before, after = ticks[:-1], ticks[1:]
    off_line = points[1:-1] - (points[:-2] * after + points[2:] * before) / (before + after)
    # The lower third of the scatter is about one sigma, and is not swayed by corners and leaps.
    scatter = abs(off_line[off_line != 0])
    noise = min(float(np.percentile(scatter, 30)), WORST_NOISE_M) if scatter.size else 0.0
    near = np.clip(np.arange(1, len(points) - 1) + np.array([[-10], [10]]), 0, len(points) - 1)
    step = (abs(points[near] - points[1:-1]) / abs(near - np.arange(1, len(points) - 1))).max(axis=0)
    stiffness = (_STIFFNESS * (noise / np.maximum(step, noise / 10 + 1e-6)) ** 2) ** (4 / 3)
    # The path is not tied together where recording paused and the vehicle went on.
    pace = abs(np.diff(points)) / ticks
    joined = pace < _LEAP * (median_filter(pace, 5, mode="mirror") + noise)
    weight = np.sqrt(stiffness * 2 / (before + after)) * joined[:-1] * joined[1:]
    diagonals = [weight / before, -weight / before - weight / after, weight / after]
    bend = sparse.diags_array(diagonals, offsets=[0, 1, 2], shape=(len(points) - 2, len(points)))
    system = (sparse.eye_array(len(points)) + bend.T @ bend).tocsc()
    return spsolve(system, np.c_[points.real, points.imag], permc_spec="NATURAL") @ [1, 1j]


def follow(points: np.ndarray, clock: np.ndarray, at: np.ndarray, beyond: float, gaps: np.ndarray) -> np.ndarray:
    """The path at other readings of its clock, carried straight on a little past each end. NaN inside `gaps`."""
    velocity = np.diff(points) / np.diff(clock)
    longer = np.r_[points[0] - beyond * velocity[0], points, points[-1] + beyond * velocity[-1]]
    found = np.interp(at, np.r_[clock[0] - beyond, clock, clock[-1] + beyond], longer, left=np.nan, right=np.nan)
    return np.where(gaps[np.searchsorted(clock[1:-1], at)] & ~np.isin(at, clock), np.nan, found)


def distance_along(points: np.ndarray) -> np.ndarray:
    """Metres driven at each point. It is measured along chords longer than drift, so that a stop adds nothing."""
    path = points.tolist()
    corners = [0]
    for index, point in enumerate(path):
        if abs(point - path[corners[-1]]) >= DRIFT_M:
            corners.append(index)
    if corners[-1] != len(path) - 1:
        corners.append(len(path) - 1)
    if len(corners) == 1:
        return np.zeros(1)
    starts, chords = points[corners[:-1]], np.diff(points[corners])
    chord = np.searchsorted(corners[1:-1], np.arange(len(points)))
    lengths = abs(chords)
    within = ((points - starts[chord]) * chords[chord].conj()).real / np.maximum(lengths[chord], 1e-9)
    # Where the path is hardly longer than its chord it is a bend, not drift, and the path is the truth.
    arc = np.r_[0, np.cumsum(abs(np.diff(points)))]
    arcs = np.diff(arc[corners])
    bend = arcs < np.where(np.diff(corners) < _FEW_FIXES, _QUICK_BEND, _SLOW_BEND) * lengths
    within = np.where(bend[chord], arc - arc[corners[:-1]][chord], within.clip(0, lengths[chord]))
    return isotonic_regression(np.r_[0, np.cumsum(np.where(bend, arcs, lengths))][chord] + within).x
