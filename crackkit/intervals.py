"""Lengths of road, as rows of low and high."""

import numpy as np
from numpy.typing import ArrayLike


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


def within(values: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    """Which values lie in any of the rows of low and high."""
    return np.searchsorted(merge_ranges(ranges).ravel(), values) % 2 == 1


def merge_ranges(ranges: np.ndarray, gap: float = 0.0) -> np.ndarray:
    """The union of rows of low and high, bridging gaps up to `gap`.

    >>> merge_ranges(np.array([[5, 9], [0, 2], [1, 3], [6, 7]])).tolist()
    [[0, 3], [5, 9]]
    """
    low, high = ranges[np.argsort(ranges[:, 0])].T
    high = np.maximum.accumulate(high)
    apart = low[1:] > high[:-1] + gap
    return np.column_stack([np.concatenate([low[:1], low[1:][apart]]), np.concatenate([high[:-1][apart], high[-1:]])])


def stretches(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """A number for each interval, rising along the road, shared by those that overlap one another.

    >>> stretches(np.array([5.0, 0.0, 1.0]), np.array([6.0, 2.0, 3.0])).tolist()
    [1, 0, 0]
    """
    return np.searchsorted(merge_ranges(np.column_stack([low, high]))[:, 0], low, side="right") - 1
