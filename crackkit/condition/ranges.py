"""Lengths of road, as rows of low and high."""

import numpy as np
from numpy.typing import ArrayLike

from crackkit.network.routes import merge_ranges


def length_within(ranges: np.ndarray, start: ArrayLike, end: ArrayLike) -> np.ndarray:
    """How much of the way from each `start` to its `end` lies in any of the ranges.

    >>> length_within(np.array([[0, 4], [2, 6], [9, 20]]), [0, 5], [3, 10]).tolist()
    [3.0, 2.0]
    """
    start, end = np.asarray(start, float), np.asarray(end, float)
    if not len(ranges):
        return np.zeros(len(start))
    ranges = merge_ranges(ranges)
    so_far = np.concatenate([[0], np.repeat(np.cumsum(ranges[:, 1] - ranges[:, 0]), 2)[:-1]])
    return np.interp(end, ranges.ravel(), so_far) - np.interp(start, ranges.ravel(), so_far)


def parts_of(first: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A pair for each number from a row's `first` up to its `stop`: the row, and the number.

    >>> np.array(parts_of(np.array([4, 9, 0]), np.array([6, 8, 1]))).tolist()
    [[0, 0, 2], [4, 5, 0]]
    """
    count = np.maximum(stop - first, 0)
    row = np.repeat(np.arange(len(count)), count)
    return row, first[row] + np.arange(len(row)) - (np.cumsum(count) - count)[row]
