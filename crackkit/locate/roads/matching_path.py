"""The likeliest way through the network for a string of positions: a hidden Markov model, solved by Viterbi.

Costs are negative log-likelihoods. The nearest line alone would be wrong at every junction and beside every
second carriageway; heading and continuity put that right.
"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from crackkit.locate.roads.segments import RoadEdges

# GPS error, the lane's distance from the centre line, and the centre line's own error, together.
_SPREAD_M = 6.0
_WITHIN_M = 35.0
_OFF_NETWORK = (25.0 / _SPREAD_M) ** 2 / 2
_CROSSWISE = 12.0
# Carriageways are drawn the way that their traffic goes, so of two lines alike the one drawn our way is ours.
_AGAINST_DRAWING = 0.6
_WRONG_WAY = 4.0
_TURN, _JUMP = 3.0, 15.0
MEET_WITHIN_M = 3.0


class _State(NamedTuple):
    cost: float  # of the best path that ends here
    before: "_State | None"
    row: int  # of the candidates; -1 is off the network
    route: int = -1
    sign: int = 0
    measure_m: float = 0.0
    x: float = 0.0
    y: float = 0.0


def likeliest_path(segments: RoadEdges, along_m: np.ndarray, xy: np.ndarray, heading: np.ndarray) -> pd.DataFrame:
    """The feet (see `RoadEdges.feet`) of the positions that lie on the network, each with the `sign` of travel."""
    candidates = _candidates(segments, xy, heading)
    columns = (candidates[name].tolist() for name in ("cost", "route", "sign", "measure_m", "x", "y"))
    rows = list(zip(*columns, strict=True))
    first_row = np.searchsorted(candidates["point"], np.arange(len(xy) + 1)).tolist()
    meeting = _routes_that_meet(segments)

    states = [_State(0.0, None, -1)]
    for point, step_m in enumerate(np.diff(along_m, prepend=along_m[0]).tolist()):
        entry = _JUMP if point else 0.0
        cheapest = min(states, key=lambda state: state.cost)
        stay_off = states[0].cost <= cheapest.cost + _JUMP
        following = [
            _State(min(states[0].cost, cheapest.cost + _JUMP) + _OFF_NETWORK, states[0] if stay_off else cheapest, -1)
        ]
        for row in range(first_row[point], first_row[point + 1]):
            cost, route, sign, measure_m, x, y = rows[row]
            best, before = states[0].cost + entry, states[0]
            for state in states[1:]:
                if state.cost >= best:
                    continue
                move = _TURN if sign != state.sign or route != state.route else _JUMP
                if (route, state.route) not in meeting:
                    move = _JUMP
                move += max(math.hypot(x - state.x, y - state.y) - step_m, 0) / 2
                if route == state.route and sign == state.sign:
                    move = min(move, abs(sign * (measure_m - state.measure_m) - step_m) / _SPREAD_M)
                if state.cost + move < best:
                    best, before = state.cost + move, state
            following.append(_State(best + cost, before, row, route, sign, measure_m, x, y))
        states = following

    chosen = []
    last: _State | None = min(states, key=lambda state: state.cost)
    while last is not None:
        if last.row >= 0:
            chosen.append(last.row)
        last = last.before
    return candidates.iloc[chosen[::-1]].reset_index(drop=True)


def _candidates(segments: RoadEdges, xy: np.ndarray, heading: np.ndarray) -> pd.DataFrame:
    feet = segments.feet(xy, _WITHIN_M)
    segment = feet["segment"].to_numpy()
    cosine = (heading[feet["point"]] * segments.heading[segment]).sum(axis=1)
    sign = np.where(cosine < 0, -1, 1)
    one_way = segments.one_way[segment]
    against = np.where(
        one_way == 0, _AGAINST_DRAWING * (sign != segments.drawn[segment]), _WRONG_WAY * (sign != one_way)
    )
    cost = (feet["distance_m"] / _SPREAD_M) ** 2 / 2 + _CROSSWISE * (1 - np.abs(cosine)) + against
    return feet.assign(route=segments.route_code[segment], sign=sign, cost=cost)


def _routes_that_meet(segments: RoadEdges) -> set[tuple[int, int]]:
    pairs = segments.tree.query(shapely.points(segments.ends.reshape(-1, 2)), "dwithin", MEET_WITHIN_M)
    crossing = segments.tree.query(segments.tree.geometries, "intersects")
    one, other = segments.route_code[np.hstack([[pairs[0] // 2, pairs[1]], crossing])].tolist()
    return {*zip(one, other, strict=True), *zip(other, one, strict=True)}
