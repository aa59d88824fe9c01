"""Graphs given as (links, 2) arrays of node numbers. Link `i` has the ends `2 * i` and `2 * i + 1`."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csgraph, csr_array


class Chains(NamedTuple):
    """Links in walking order, chain after chain: the end by which each is entered, and how many each chain has."""

    entries: np.ndarray
    counts: np.ndarray

    def nodes(self, links: np.ndarray) -> np.ndarray:
        """The nodes passed, chain after chain: one more in each than it has links."""
        stops = np.cumsum(self.counts)
        return np.insert(links.ravel()[self.entries], stops, links.ravel()[self.entries[stops - 1] ^ 1])


def components(size: int, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A label from 0 for each of `size` nodes, shared by those that the pairs connect.

    >>> components(4, np.array([0]), np.array([2])).tolist()
    [0, 1, 0, 2]
    """
    graph = csr_array((np.ones(len(first)), (first, second)), shape=(size, size))
    return csgraph.connected_components(graph, directed=False)[1].astype(np.intp)


def through_mates(links: np.ndarray) -> np.ndarray:
    """For each end, the other end at its node if exactly two meet there, or else -1."""
    node = links.ravel()
    end = np.arange(len(node))
    other = np.bincount(node, end).astype(np.intp)[node] - end
    return np.where(np.bincount(node)[node] == 2, other, -1)


def chains(mate: np.ndarray) -> Chains:
    """Put in order the links whose ends are paired by `mate`. A ring is opened at its first link.

    >>> links = np.array([[0, 1], [2, 3], [2, 1]])
    >>> chains(through_mates(links)).nodes(links).tolist()
    [0, 1, 2, 3]
    """
    end = np.arange(len(mate))
    paired = np.flatnonzero(mate > end)
    label = components(len(mate) // 2, paired >> 1, mate[paired] >> 1)
    counts = np.bincount(label)
    free = np.flatnonzero(mate < 0)
    first = 2 * best_of(label, end[: len(label)])
    last = mate[first]
    free = free[np.argsort(label[free >> 1], kind="stable")]
    first[label[free[::2] >> 1]], last[label[free[::2] >> 1]] = free[::2], free[1::2]
    # With each chain's way out tied to the next one's way in, one walk in compiled code visits them all.
    following = np.where(mate[end ^ 1] < 0, end, mate[end ^ 1])
    following[last ^ 1] = np.roll(first, -1)
    graph = csr_array((np.ones(len(end)), following, np.arange(len(end) + 1)), shape=(len(end), len(end)))
    return Chains(csgraph.breadth_first_order(graph, first[0], return_predecessors=False).astype(np.intp), counts)


def best_of(group: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """The position of the lowest cost in each group that occurs, in order of group. The first wins a tie."""
    lowest = np.full(group.max(initial=-1) + 1, np.inf)
    np.minimum.at(lowest, group, cost.astype(float))
    candidates = np.flatnonzero(cost == lowest[group])
    return candidates[np.unique(group[candidates], return_index=True)[1]]


def mutual_best(pairs: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """Which of the (n, 2) pairs are the cheapest choice of both their members."""
    chosen = best_of(pairs.ravel(), np.repeat(cost, 2)) >> 1
    return np.bincount(chosen, minlength=len(pairs)) == 2


def mean_by(group: np.ndarray, values: np.ndarray, weights: np.ndarray | None = None, size: int = 0) -> np.ndarray:
    """The weighted mean of real or complex values in each group; NaN where a group has no weight."""
    if np.iscomplexobj(values):
        return mean_by(group, values.real, weights, size) + 1j * mean_by(group, values.imag, weights, size)
    total = np.bincount(group, weights, size)
    return np.bincount(group, values if weights is None else values * weights, size) / np.where(total, total, np.nan)


def max_by(group: np.ndarray, values: np.ndarray, size: int = 0) -> np.ndarray:
    """The largest of the values, none negative, in each group."""
    largest = np.zeros(max(size, group.max(initial=-1) + 1))
    np.maximum.at(largest, group, values.astype(float))
    return largest
