"""Centre lines on the road, as loose segments. Points are complex numbers: along_m + i across_m."""

from typing import NamedTuple

import numpy as np
import shapely

from crackkit.measure.graph import chains, through_mates
from crackkit.measure.polylines import Runs

_SAME_POINT_M = 1e-5


class Segments(NamedTuple):
    """`ends` is (n, 2); segments that share an end are connected. `frame` numbers the picture that each came from."""

    ends: np.ndarray
    frame: np.ndarray
    length_m: np.ndarray
    width_mm: np.ndarray
    mask_width_mm: np.ndarray
    sealed: np.ndarray
    resolved: np.ndarray

    @property
    def middles(self) -> np.ndarray:
        return (self.ends[:, 0] + self.ends[:, 1]) / 2

    @property
    def chords(self) -> np.ndarray:
        return self.ends[:, 1] - self.ends[:, 0]

    def take(self, index: np.ndarray) -> "Segments":
        return Segments(*(column[index] for column in self))

    def plus(self, other: "Segments") -> "Segments":
        return Segments(*map(np.concatenate, zip(self, other, strict=True)))

    def links(self) -> np.ndarray:
        """A node number for each end, rising along the road."""
        along, across = (np.rint(part / _SAME_POINT_M).astype(np.int64) for part in (self.ends.real, self.ends.imag))
        return np.unique((along << 24) + across, return_inverse=True)[1].reshape(-1, 2)


NO_SEGMENTS = Segments(np.empty((0, 2), complex), np.empty(0, int), *np.empty((3, 0)), *np.empty((2, 0), bool))


class Branches(NamedTuple):
    """Segments turned and sorted so that each of the `runs` leads from one of its (n, 2) `nodes` to the other."""

    segments: Segments
    runs: Runs
    nodes: np.ndarray

    @property
    def lengths_m(self) -> np.ndarray:
        return np.add.reduceat(self.segments.length_m, self.runs.first)


def edges_of(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each straight piece of the LineStrings, and the line that it is in."""
    points, line = shapely.get_coordinates(lines, return_index=True)
    first = np.flatnonzero(np.diff(line) == 0)
    return (points @ [1, 1j])[first[:, None] + [0, 1]], line[first]


def branches_of(segments: Segments, group: np.ndarray | int = 0) -> tuple[Branches, np.ndarray]:
    """Chain the segments between tips, junctions and changes of group. Also gives their new order."""
    links = segments.links()
    mate = through_mates(links)
    group = np.broadcast_to(group, len(links))
    mate[np.repeat(group, 2) != group[mate >> 1]] = -1
    entries, counts = chains(mate)
    runs, turned = Runs(counts), np.column_stack([entries, entries ^ 1])
    ordered = segments.take(entries >> 1)._replace(ends=segments.ends.ravel()[turned])
    nodes = links.ravel()[np.column_stack([turned[runs.first, 0], turned[runs.last, 1]])]
    return Branches(ordered, runs, nodes), entries >> 1
