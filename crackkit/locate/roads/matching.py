"""From distance driven to route and measure."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.ndimage import gaussian_filter1d

from crackkit.locate.roads.matching_path import MEET_WITHIN_M, likeliest_path
from crackkit.locate.roads.routes import SNAP_M, RoadNetwork
from crackkit.locate.roads.segments import RoadEdges

STEP_M = 4
# How far the odometer alone may carry a match past its last position, where the vehicle might have turned off.
_REACH_M = 30.0
# A longer spell away from the centre line is a detour, not a GPS error.
_STRAY_M = 200.0
# The odometer is trusted over this distance, and GPS beyond it.
_SMOOTH_M = 40.0


@dataclass(frozen=True, eq=False)
class Pass:
    """An unbroken run along one route in one direction. The measure is linear between its knots."""

    route: str
    along_m: np.ndarray
    measure_m: np.ndarray
    on_network: bool

    @property
    def sign(self) -> int:
        return 1 if self.measure_m[-1] > self.measure_m[0] else -1


def match_drive(
    track: pd.DataFrame, network: RoadNetwork, survey_id: str, route: str | None = None, chainage_known: bool = False
) -> list[Pass]:
    """Passes that cover the whole of a track (along_m, chainage_m, longitude, latitude), in the order driven.

    Positions are matched to the centre lines. Where there are none, or they only bear out the chainage, the drive is on
    its own `route`, measured by that chainage.
    """
    route = network.spelling_of(route)
    start, end = track["along_m"].iloc[[0, -1]]
    matched = _match_positions(track, network) if len(network.lines) and end - start > STEP_M else []
    if route in network and chainage_known and all(_bears_out(one, track, route) for one in matched):
        # Chainage that misses the whole of the centre line is a trip meter's, or in another unit.
        low, high = network.extents(str(route)).T
        if not len(low) or ((low < track["chainage_m"].max()) & (high > track["chainage_m"].min())).any():
            return _follow_chainage(track, str(route), on_network=True)
    # A measure that is only the distance driven must not pass for one on a route of the network.
    unplaced = f"{survey_id} (off network)"
    if not matched:
        return _follow_chainage(track, unplaced if route in network else route or survey_id, on_network=False)
    edges = [start, *(along for one in matched for along in one.along_m[[0, -1]]), end]
    gaps = [np.array(gap) for gap in zip(edges[::2], edges[1::2], strict=True) if gap[1] - gap[0] > 1e-6]
    strays = [Pass(unplaced, gap, gap, on_network=False) for gap in gaps]
    return sorted(matched + strays, key=lambda one: one.along_m[0])


def _bears_out(one: Pass, track: pd.DataFrame, route: str | None) -> bool:
    chainage = np.interp(one.along_m, track["along_m"], track["chainage_m"])
    return one.route == route and np.abs(one.measure_m - chainage).max() < SNAP_M


def _follow_chainage(track: pd.DataFrame, route: str, on_network: bool) -> list[Pass]:
    """A new pass begins where the chainage jumps or turns round. The odometer carries the one before up to it."""
    along, chainage = track["along_m"].to_numpy(), track["chainage_m"].to_numpy()
    driven, change = np.diff(along), np.diff(chainage)
    sign = np.where(np.abs(np.abs(change) - driven) < 0.25 * driven, np.sign(change), 0)
    starts = np.flatnonzero((sign != 0) & (sign != np.concatenate([[0], sign[:-1]]))) if sign.any() else np.array([0])
    passes = []
    for first, (start, end) in zip(starts, pairwise([along[0], *along[starts[1:]], along[-1]]), strict=True):
        ends = np.array([start, end])
        passes.append(Pass(route, ends, chainage[first] + (sign[first] or 1) * (ends - along[first]), on_network))
    return passes


def _match_positions(track: pd.DataFrame, network: RoadNetwork) -> list[Pass]:
    along = track["along_m"].to_numpy()
    fine = np.linspace(along[0], along[-1], STEP_M * int((along[-1] - along[0]) / STEP_M + 1))
    columns = [fine, *(np.interp(fine, along, track[name]) for name in ("longitude", "latitude"))]
    samples = np.column_stack(columns).reshape(-1, STEP_M, 3).mean(axis=1)
    samples = samples[~np.isnan(samples).any(axis=1)]
    if len(samples) < 2:
        return []
    lonlat = samples[:, 1:]
    segments = RoadEdges.near(network, lonlat)
    if not len(segments.route):
        return []
    xy = segments.to_plane(lonlat)
    heading = gaussian_filter1d(xy, 1.5, axis=0, order=1, mode="nearest")
    heading /= np.maximum(np.hypot(*heading.T), 1e-9)[:, None]
    path = likeliest_path(segments, samples[:, 0], xy, heading)
    if path.empty:
        return []
    return _passes(path.assign(along_m=samples[path["point"], 0]), segments, network, along[0], along[-1])


class _Run(NamedTuple):
    """Successive rows of the path on one route. Its chain's distance there is `shift_m` plus the signed measure."""

    route: str
    sign: int
    first: int
    last: int
    shift_m: float
    joins_at_m: float  # the chain's distance at the junction before it


def _chains(path: pd.DataFrame, segments: RoadEdges) -> list[list[_Run]]:
    """The path's runs, grouped where each meets the next at a junction."""
    along, measure, sign, segment = (path[name].to_numpy() for name in ("along_m", "measure_m", "sign", "segment"))
    driven, feet = np.diff(along), path[["x", "y"]].to_numpy()
    carries_on = (np.diff(path["route"]) == 0) & (np.diff(sign) == 0) & (np.diff(path["point"]) < _STRAY_M / STEP_M)
    carries_on &= np.abs(sign[1:] * np.diff(measure) - driven) < 20 + 0.03 * driven
    chains: list[list[_Run]] = []
    for first, end in pairwise([0, *np.flatnonzero(~carries_on) + 1, len(path)]):
        run = _Run(segments.route[segment[first]], sign[first], first, end - 1, 0.0, -np.inf)
        pair = slice(first - 1, first + 1)
        close = first > 0 and driven[first - 1] < 2 * _REACH_M
        if close and (junction := _junction(segments, segment[pair], feet[pair], measure[pair], sign[pair])):
            before = chains[-1][-1]
            joins_at_m = before.shift_m + before.sign * junction[0]
            chains[-1].append(run._replace(shift_m=joins_at_m - run.sign * junction[1], joins_at_m=joins_at_m))
        else:
            chains.append([run])
    return chains


def _passes(path: pd.DataFrame, segments: RoadEdges, network: RoadNetwork, start_m: float, end_m: float) -> list[Pass]:
    """Fit the odometer to each chain as a whole, and cut it at the junctions.

    One position is metres out, but the mean of many is not: that is what puts a frame on the right side of a junction.
    """
    along, measure = path["along_m"].to_numpy(), path["measure_m"].to_numpy()
    room = np.concatenate([[along[0] - start_m], np.diff(along) / 2, [end_m - along[-1]]])
    reach = np.where(room < _REACH_M, room, STEP_M / 2)
    passes = []
    for chain in _chains(path, segments):
        first, last = chain[0].first, chain[-1].last
        distance = np.concatenate([run.shift_m + run.sign * measure[run.first : run.last + 1] for run in chain])
        knots, fitted = _fit(
            along[first : last + 1], distance, along[first] - reach[first], along[last] + reach[last + 1]
        )
        cuts = np.maximum.accumulate(np.clip([*(run.joins_at_m for run in chain), np.inf], fitted[0], fitted[-1]))
        for run, (low, high) in zip(chain, pairwise(cuts), strict=True):
            at = np.unique([low, *fitted[slice(*np.searchsorted(fitted, [low, high]))], high])
            passes += _within_route(run.route, np.interp(at, fitted, knots), run.sign * (at - run.shift_m), network)
    return passes


def _junction(
    segments: RoadEdges, segment: np.ndarray, feet: np.ndarray, measure_m: np.ndarray, sign: np.ndarray
) -> tuple[float, float] | None:
    """The measure on each of two routes of the place where they meet, near two successive positions."""
    routes = segments.route_code[segment]
    if routes[0] == routes[1] and sign[0] != sign[1]:
        return None
    reach = 15 + np.hypot(*(feet[1] - feet[0]))
    near = segments.tree.query(shapely.box(*(feet.min(axis=0) - reach), *(feet.max(axis=0) + reach)))
    low, high = segments.measures[near].T
    one, other = (
        near[(segments.route_code[near] == route) & (low < at + reach) & (high > at - reach)]
        for route, at in zip(routes, measure_m, strict=True)
    )
    one, other = np.repeat(one, len(other)), np.tile(other, len(one))
    links = shapely.shortest_line(segments.tree.geometries[one], segments.tree.geometries[other])
    ends = shapely.get_coordinates(links).reshape(-1, 2, 2)
    gap, away = shapely.length(links), np.hypot(*(ends[:, 0] - feet.mean(axis=0)).T)
    meets = (gap <= MEET_WITHIN_M) & (away <= reach) & (one != other)
    if not meets.any():
        return None
    best = np.argmin(np.where(meets, gap + away / 100, np.inf))
    leaves, joins = segments.project(ends[best], np.array([one[best], other[best]]))[1]
    return leaves, joins


def _fit(along_m: np.ndarray, distance_m: np.ndarray, start_m: float, end_m: float) -> tuple[np.ndarray, np.ndarray]:
    """Knots from start to end, and a smooth, rising distance at each."""
    knots = np.linspace(start_m, end_m, int((end_m - start_m) / STEP_M) + 2)
    slip = np.interp(knots, along_m, distance_m - along_m)
    slip = gaussian_filter1d(slip, _SMOOTH_M / STEP_M)
    return knots, np.maximum.accumulate(knots / 2 + slip) + knots / 2


def _within_route(route: str, along_m: np.ndarray, measure_m: np.ndarray, network: RoadNetwork) -> list[Pass]:
    """The pass, ended where its route ends. A small overshoot is GPS error, and is squeezed in."""
    if along_m[-1] - along_m[0] < 1e-6:
        return []
    order = np.argsort(measure_m)
    low, high = measure_m[order[[0, -1]]]
    extents = network.extents(route)
    first, last = extents[np.argmax(np.minimum(extents[:, 1], high) - np.maximum(extents[:, 0], low))]
    kept = np.array([first if low < first - SNAP_M else low, last if high > last + SNAP_M else high])
    squeezed = np.clip(kept, first, last)
    if squeezed[1] <= squeezed[0]:
        return []
    at = np.unique(np.clip(measure_m, *kept))[:: 1 if order[0] == 0 else -1]
    return [
        Pass(route, np.interp(at, measure_m[order], along_m[order]), np.interp(at, kept, squeezed), on_network=True)
    ]
