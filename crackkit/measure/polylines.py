"""Many lines in one array, so that no step loops over them. Points are complex numbers, x + iy."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class Runs:
    """How a flat array divides into consecutive runs, none of them empty."""

    counts: np.ndarray

    @staticmethod
    def of(owners: np.ndarray) -> "Runs":
        """The runs of equal values in a sorted array."""
        return Runs(np.unique(owners, return_counts=True)[1])

    @cached_property
    def last(self) -> np.ndarray:
        return np.cumsum(self.counts) - 1

    @cached_property
    def first(self) -> np.ndarray:
        return self.last - self.counts + 1

    @cached_property
    def owner(self) -> np.ndarray:
        """The run of each item."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    @cached_property
    def rank(self) -> np.ndarray:
        """The place of each item in its run."""
        return np.arange(len(self.owner)) - self.first[self.owner]

    def mean(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.first) / self.counts

    def window_mean(self, values: np.ndarray, reach: np.ndarray | int) -> np.ndarray:
        """The mean, on the last axis, of each item and up to `reach` on either side of it in its run.

        >>> Runs(np.array([3, 1])).window_mean(np.array([0.0, 3.0, 9.0, 1.0]), 1).tolist()
        [1.5, 4.0, 6.0, 1.0]
        """
        index = np.arange(len(self.owner))
        low = np.maximum(index - reach, self.first[self.owner])
        high = np.minimum(index + reach, self.last[self.owner]) + 1
        return _range_mean(values, low, high)


@dataclass(frozen=True)
class Polylines(Runs):
    """Lines of two points or more."""

    points: np.ndarray

    @cached_property
    def arc(self) -> np.ndarray:
        """Distance to each point along all the lines, with a step of one between a line and the next."""
        steps = np.abs(np.diff(self.points, prepend=self.points[:1]))
        steps[self.first] = 1
        return np.cumsum(steps)

    @cached_property
    def along(self) -> np.ndarray:
        """Distance to each point from the start of its own line."""
        return self.arc - self.arc[self.first][self.owner]

    @cached_property
    def lengths(self) -> np.ndarray:
        return self.arc[self.last] - self.arc[self.first]

    def at(self, line: np.ndarray, distance: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """The point, or else the points' value, at a distance along each given line, kept within its ends."""
        arc = self.arc[self.first[line]] + np.clip(distance, 0, self.lengths[line])
        return np.interp(arc, self.arc, self.points if values is None else values)

    def smoothed(self, reach: np.ndarray) -> "Polylines":
        """Without wiggles shorter than about four times `reach` points. The ends stay where they are."""
        index = np.arange(len(self.points))
        reach = np.minimum(reach, np.minimum(self.rank, self.last[self.owner] - index))
        low, high = index - reach, index + reach + 1

        def blur(points: np.ndarray) -> np.ndarray:
            return _range_mean(_range_mean(points, low, high), low, high)

        # Blurring cuts corners. Adding back the blurred residue (Tukey's twicing) restores the length of bends.
        once = blur(self.points)
        return Polylines(self.counts, once + blur(self.points - once))


def unit(vectors: np.ndarray) -> np.ndarray:
    """Vectors of length one; along x where there is no direction."""
    size = np.abs(vectors)
    return np.where(size > 1e-9, vectors / np.maximum(size, 1e-9), 1)


def dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return first.real * second.real + first.imag * second.imag


def as_xy(points: np.ndarray) -> np.ndarray:
    return np.stack([points.real, points.imag], axis=-1)


def _range_mean(values: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    total = np.zeros((*values.shape[:-1], values.shape[-1] + 1), np.result_type(values, float))
    np.cumsum(values, axis=-1, dtype=total.dtype, out=total[..., 1:])
    return (total.take(high, axis=-1) - total.take(low, axis=-1)) * (1 / (high - low))


def parts_of(first: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A pair for each number from a row's `first` up to its `stop`: the row, and the number.

    >>> np.array(parts_of(np.array([4, 9, 0]), np.array([6, 8, 1]))).tolist()
    [[0, 0, 2], [4, 5, 0]]
    """
    runs = Runs(np.maximum(stop - first, 0))
    return runs.owner, first[runs.owner] + runs.rank
