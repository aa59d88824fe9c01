"""Which rectangles of a frame to run a network on."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np


class Box(NamedTuple):
    top: int
    bottom: int
    left: int
    right: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def grown(self, halo: int, shape: tuple[int, ...]) -> "Box":
        return Box(
            max(self.top - halo, 0),
            min(self.bottom + halo, shape[0]),
            max(self.left - halo, 0),
            min(self.right + halo, shape[1]),
        )

    def within(self, outer: "Box") -> "Box":
        return Box(self.top - outer.top, self.bottom - outer.top, self.left - outer.left, self.right - outer.left)

    def times(self, factor: float) -> "Box":
        return Box(*(int(edge * factor) for edge in self))


class Tile(NamedTuple):
    core: Box  # the cells that it answers for
    window: Box  # those and the halo that the network must see


def _cuts(start: int, stop: int, longest: int, step: int = 1) -> Iterator[tuple[int, int]]:
    """The fewest, nearly equal spans of at most `longest` that start on multiples of `step`."""
    parts = -(-(stop - start) // longest)
    size = -(-(stop - start) // (parts * step)) * step
    return ((edge, min(edge + size, stop)) for edge in range(start, stop, size))


def blocks(shape: tuple[int, ...], side: int, step: int) -> Iterator[Box]:
    """Cover a picture with boxes of at most side x side pixels, or the same area in another shape.

    >>> list(blocks((64, 96), side=64, step=32))
    [Box(top=0, bottom=64, left=0, right=64), Box(top=0, bottom=64, left=64, right=96)]
    """
    if shape[0] * shape[1] <= side**2:
        yield Box(0, shape[0], 0, shape[1])
        return
    for rows in _cuts(0, shape[0], side, step):
        for columns in _cuts(0, shape[1], side, step):
            yield Box(*rows, *columns)


def _runs(flags: np.ndarray, gap: int) -> Iterator[tuple[int, int]]:
    """Spans of set flags, joined across gaps of up to `gap`."""
    set_at = np.flatnonzero(flags)
    breaks = np.flatnonzero(np.diff(set_at) > gap + 1)
    if len(set_at):
        yield from zip(set_at[np.r_[0, breaks + 1]].tolist(), (set_at[np.r_[breaks, -1]] + 1).tolist(), strict=True)


def fitted_tiles(wanted: np.ndarray, halo: int, height: int = 16, width: int = 128) -> Iterator[Tile]:
    """Tiles that hold every wanted cell and little else. Those whose halos would meet are one tile."""
    for top, bottom in _cuts(0, len(wanted), height):
        band = wanted[top:bottom]
        for run in _runs(band.max(axis=0), 2 * halo):
            for left, right in _cuts(*run, width):
                for first, last in _runs(band[:, left:right].max(axis=1), 2 * halo):
                    core = Box(top + first, top + last, left, right)
                    yield Tile(core, core.grown(halo, wanted.shape))


def equal_tiles(wanted: np.ndarray, halo: int, side: int = 12) -> Iterator[Tile]:
    """Tiles whose windows are all one size, so that they can be batched. At an edge, the window slides inward."""
    height, width = (min(side + 2 * halo, length) for length in wanted.shape)
    holds = wanted
    for axis, length in enumerate(wanted.shape):
        holds = np.maximum.reduceat(holds, range(0, length, side), axis)
    for top, left in (np.argwhere(holds) * side).tolist():
        y, x = min(max(top - halo, 0), wanted.shape[0] - height), min(max(left - halo, 0), wanted.shape[1] - width)
        yield Tile(Box(top, top + side, left, left + side).grown(0, wanted.shape), Box(y, y + height, x, x + width))
