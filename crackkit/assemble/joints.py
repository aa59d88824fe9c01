"""The joints of a concrete road. Edges are (n, 2) complex points, along_m + i across_m.

Two things show a joint: the model's outline of one, and a line that it drew as a crack but that is too straight to be
one. Neither is enough alone, since saw cuts are as straight, so a joint must also cross the lane or run on along it.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.spatial import KDTree

from crackkit.assemble.segments import edges_of
from crackkit.measure.graph import components, mean_by
from crackkit.measure.polylines import Runs, as_xy, dot, unit

# A sawn line keeps within this of straight edges. On real survey frames no crack does, though some do at twice this.
_SAWN_WITHIN_M, _STRAIGHT_EDGE_M, _STRAIGHT_SHARE = 0.01, 0.5, 0.85
# An edge this long is sawn, whatever it runs on into.
_SURELY_SAWN_M = 1.5
# The model's outlines are drawn on a grid of cells, and are a few cells wide.
_OUTLINE_WITHIN_M, _SHORTEST_MARK_M, _BESIDE_M = 0.025, 0.3, 0.07
_STEP_M = 0.05
_MOST_SKEW_DEG, _MOST_SLANT_DEG, _PARALLEL_DEG = 35, 20, 35
# Of the lane's width: what a sure joint crosses, and what is enough where the other joints lead one to expect it.
_SURE_SHARE, _LIKELY_SHARE = 0.6, 0.25
# A joint along the road shows in this share of this length, which no detector loop does, within the vehicle's sway.
_RUNS_ON_SHARE, _RUNS_ON_M, _SWAY_M, _ROW_M = 0.45, 28.0, 0.25, 0.25
_FOLLOWED_EVERY_M = 3.0


class Marks(NamedTuple):
    """Straight `edges` that may be joints. One is not `sure` if a ragged line runs along it, as along a crack."""

    edges: np.ndarray
    sure: np.ndarray

    def take(self, index: np.ndarray) -> "Marks":
        return Marks(*(column[index] for column in self))

    def between(self, from_m: float, to_m: float) -> "Marks":
        return self.take(np.arange(*np.searchsorted(self.edges.mean(axis=1).real, [from_m, to_m])))

    @property
    def degrees(self) -> np.ndarray:
        """To the road's direction, from 0 to 90."""
        chords = np.diff(self.edges)[:, 0]
        return np.degrees(np.arctan2(abs(chords.imag), abs(chords.real)))

    @property
    def lengthwise(self) -> np.ndarray:
        return self.degrees <= _MOST_SLANT_DEG


def is_sawn(lines: np.ndarray) -> np.ndarray:
    """Which LineStrings, in metres, are too straight to be cracks.

    >>> is_sawn(shapely.linestrings([[(0, 0), (0.4, 0.004), (1, 0)], [(0, 0), (0.4, 0.04), (1, 0)]])).tolist()
    [True, False]
    """
    edges, line = edges_of(shapely.simplify(lines, _SAWN_WITHIN_M, preserve_topology=False))
    length = abs(np.diff(edges)[:, 0])
    straight, whole = (np.bincount(line, each, len(lines)) for each in (length * (length >= _STRAIGHT_EDGE_M), length))
    return (straight >= _STRAIGHT_SHARE * whole) & (whole > 0)


def marks_of(cracks: np.ndarray, joint_areas: np.ndarray) -> Marks:
    """In order along the road, from the cracks' centre lines and the model's outlines of joints."""
    lines = shapely.get_parts(cracks)
    drawn, line = edges_of(shapely.simplify(lines, _SAWN_WITHIN_M, preserve_topology=False))
    length = abs(np.diff(drawn)[:, 0])
    sawn = is_sawn(lines)[line] | (length >= _SURELY_SAWN_M)
    rings = shapely.simplify(shapely.get_rings(joint_areas), _OUTLINE_WITHIN_M, preserve_topology=False)
    outlined = edges_of(rings)[0]
    outlined = outlined[abs(np.diff(outlined)[:, 0]) >= _SHORTEST_MARK_M]
    steps, edge = _in_steps(outlined)
    crooked = ~sawn & (length < _STRAIGHT_EDGE_M) & (np.bincount(line)[line] > 2)
    ragged = mean_by(edge, runs_along(steps, drawn[crooked]), size=len(outlined)) > 0.35
    edges = np.vstack([outlined, drawn[sawn]])
    marks = Marks(edges, np.append(~ragged, np.ones(sawn.sum(), bool)))
    return marks.take(np.argsort(edges.mean(axis=1).real, kind="stable"))


def runs_along(segments: np.ndarray, edges: np.ndarray, within_m: float = _BESIDE_M) -> np.ndarray:
    """Which short segments lie beside one of the edges, and run its way."""
    if not len(edges) or not len(segments):
        return np.zeros(len(segments), bool)
    steps = _in_steps(edges)[0]
    tree = KDTree(as_xy(steps.mean(axis=1)))
    # Several neighbours, since the nearest at a crossing may be of the other joint.
    apart, near = tree.query(as_xy(segments.mean(axis=1)), 4, distance_upper_bound=within_m + _STEP_M / 2)
    heading = np.append(unit(np.diff(steps)[:, 0]), 0)[near]
    return (np.isfinite(apart) & (abs(dot(heading, unit(np.diff(segments)))) > np.cos(np.radians(_PARALLEL_DEG)))).any(
        1
    )


def cross_joints(marks: Marks, lane_width_m: float) -> pd.DataFrame:
    """Lines across the lane, in order: `along_m` at its centre, `skew` (along for each metre across), the `share` of
    the lane's width on which they show, and whether they are `sure`.
    """
    marks = marks.take(marks.degrees >= 90 - _MOST_SKEW_DEG)
    joint = _collinear(marks.edges, lane_width_m)
    steps, edge = _in_steps(marks.edges)
    points, joint = steps.mean(axis=1), joint[edge]
    middle = mean_by(joint, points)
    offset = points - middle[joint]
    skew = mean_by(joint, offset.real * offset.imag) / mean_by(joint, offset.imag**2).clip(1e-6)
    scatter_m = np.sqrt(mean_by(joint, (offset.real - skew[joint] * offset.imag) ** 2))

    def share_of(chosen: np.ndarray) -> np.ndarray:
        chosen = chosen & (abs(points.imag) <= lane_width_m / 2)
        cells = np.unique(joint[chosen] + 1j * np.floor(points.imag[chosen] / (2 * _STEP_M)))
        return np.bincount(cells.real.astype(int), minlength=len(middle)) * 2 * _STEP_M / lane_width_m

    share, sure = share_of(np.ones(len(points), bool)), share_of(marks.sure[edge]) >= _SURE_SHARE
    joints = pd.DataFrame({"along_m": middle.real - skew * middle.imag, "skew": skew, "share": share, "sure": sure})
    return joints[(share >= _LIKELY_SHARE) & (scatter_m < _BESIDE_M)].sort_values("along_m", ignore_index=True)


class LongJoints:
    """Where joints run along a stretch of road. They are followed on a grid, which bridges the gaps in them."""

    def __init__(self, marks: Marks, from_m: float, to_m: float, lane_width_m: float) -> None:
        self._corner = complex(from_m, -lane_width_m / 2 - 2 * _SWAY_M)
        shape = int((to_m - from_m) / _ROW_M) + 1, int(-2 * self._corner.imag / _STEP_M) + 1
        self._shown = np.zeros(shape, bool)
        self._shown[self._cells(_in_steps(marks.edges[marks.lengthwise & marks.sure])[0].mean(axis=1))] = True
        near = maximum_filter1d(self._shown, 2 * round(_SWAY_M / _STEP_M) + 1, axis=1).astype(np.float32)
        self._followed = uniform_filter1d(near, round(_RUNS_ON_M / _ROW_M), axis=0) >= _RUNS_ON_SHARE

    def _cells(self, points: np.ndarray) -> tuple[np.ndarray, ...]:
        places = as_xy(points - self._corner) / (_ROW_M, _STEP_M)
        return tuple(places.astype(int).clip(0, np.array(self._shown.shape) - 1).T)

    def edges(self) -> np.ndarray:
        """The joints in short steps, which also cover the parts that did not show as straight."""
        rows = range(0, len(self._shown), step := round(_FOLLOWED_EVERY_M / _ROW_M))
        starts = [self._corner.real + row * _ROW_M for row in rows]
        length_m = step * _ROW_M
        points = [complex(start, side) for start in starts for side in self.across_m(start, start + length_m)]
        return np.array(points, complex)[:, None] + [0, length_m]

    def across_m(self, from_m: float, to_m: float) -> list[float]:
        """Where each lies between two places, from the left."""
        first, last = self._cells(np.array([from_m, to_m], complex))[0]
        shown = self._shown[first : last + 1].sum(axis=0) + 1e-3
        bands = np.flatnonzero(np.diff(self._followed[(first + last) // 2], prepend=False, append=False))
        columns = [np.average(np.arange(low, high), weights=shown[low:high]) for low, high in bands.reshape(-1, 2)]
        return [self._corner.imag + (column + 0.5) * _STEP_M for column in columns]


def _in_steps(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edges cut short, and the edge that each step is of."""
    chords = np.diff(edges)[:, 0]
    runs = Runs(np.ceil(abs(chords) / _STEP_M).astype(int).clip(1))
    shares = (runs.rank[:, None] + [0, 1]) / runs.counts[runs.owner, None]
    return edges[runs.owner, :1] + shares * chords[runs.owner, None], runs.owner


def _collinear(edges: np.ndarray, lane_width_m: float) -> np.ndarray:
    """A number for each edge, shared by those that continue one another. An edge aims less well from further off."""
    middles, chords = edges.mean(axis=1), np.diff(edges)[:, 0]
    pairs = KDTree(as_xy(middles)).query_pairs(lane_width_m, output_type="ndarray")
    long, short = np.where((abs(chords[pairs[:, 0]]) >= abs(chords[pairs[:, 1]]))[:, None], pairs, pairs[:, ::-1]).T
    ends = (edges[short] - middles[long, None]) / unit(chords[long, None])
    in_line = (abs(ends.imag) < _BESIDE_M + 0.03 * abs(ends.real)).all(axis=1)
    return components(len(edges), long[in_line], short[in_line])
