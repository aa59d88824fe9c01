"""A one-pixel skeleton of a mask, at a cost that follows its cracked pixels and not its area."""

from typing import NamedTuple

import cv2
import numpy as np

# A pixel's code has a bit for each neighbour, anticlockwise from the east, and one for itself.
_NEIGHBOURS = [(0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1), (1, 0), (1, 1)]
_EAST, _WEST, _SOUTH_WEST, _SOUTH, _SOUTH_EAST, _SELF, _INTERIOR = 1, 16, 32, 64, 128, 256, 511


class Thinned(NamedTuple):
    """Pixels, each with the layers of mask that lay around it, and the (n, 2) links between neighbours."""

    rows: np.ndarray
    columns: np.ndarray
    depth: np.ndarray
    links: np.ndarray


def _removable() -> np.ndarray:
    """By pass and code, whether a pixel goes: Guo and Hall (1989), Communications of the ACM 32(3), algorithm A1."""
    x = (np.arange(512) >> np.arange(8)[:, None] & 1).astype(bool)
    side, corner, next_side = x[::2], x[1::2], np.roll(x[::2], -1, axis=0)
    one_crossing = (~side & (corner | next_side)).sum(axis=0) == 1
    around = np.minimum((side | corner).sum(axis=0), (corner | next_side).sum(axis=0))
    simple = one_crossing & (around >= 2) & (around <= 3)
    return np.array([simple & ~((x[1] | x[2] | ~x[7]) & x[0]), simple & ~((x[5] | x[6] | ~x[3]) & x[4])])


_REMOVABLE = _removable()


def thin(mask: np.ndarray) -> Thinned:
    """Peel a uint8 mask that has some crack in it. A lone pixel is listed twice and linked, to make a line."""
    framed = cv2.copyMakeBorder(mask, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=0).ravel() > 0
    stride = mask.shape[1] + 2
    offsets = [row * stride + column for row, column in _NEIGHBOURS]
    pixels = np.flatnonzero(framed)
    codes = np.full(len(pixels), _SELF, np.uint16)
    for bit, offset in enumerate(offsets):
        codes |= framed.take(pixels + offset) * np.uint16(1 << bit)
    code = np.zeros(framed.size, np.uint16)
    code[pixels] = codes

    # Only the rim is looked at. A pixel that outlasts both passes unchanged is still kept in it: that is the skeleton.
    rim = pixels[codes != _INTERIOR]
    exposed_in = np.zeros(len(rim), np.int32)
    passes = idle = 0
    while idle < 2:
        going = _REMOVABLE[passes % 2].take(code.take(rim))
        gone, staying = rim[going], ~going
        passes, idle = passes + 1, 0 if len(gone) else idle + 1
        parts = [rim[staying]]
        for bit, offset in enumerate(offsets):
            neighbours = gone - offset
            before = code.take(neighbours)
            parts.append(neighbours[before == _INTERIOR])
            code[neighbours] = before & np.uint16(_INTERIOR - (1 << bit))
        rim = np.concatenate(parts)
        exposed_in = np.concatenate([exposed_in[staying], np.full(len(rim) - len(parts[0]), passes, np.int32)])

    order = np.argsort(rim)
    pixels, depth = rim[order], exposed_in[order] / 2 + 1
    links, lone = _links(pixels, code[pixels], stride)
    rows, columns = np.divmod(np.append(pixels, pixels[lone]), stride)
    return Thinned(rows - 1, columns - 1, np.append(depth, depth[lone]), links)


def _links(pixels: np.ndarray, codes: np.ndarray, stride: int) -> tuple[np.ndarray, np.ndarray]:
    # A diagonal that two straight steps already make would turn every corner into a junction.
    steps = {
        1: codes & _EAST > 0,
        stride: codes & _SOUTH > 0,
        stride + 1: codes & (_SOUTH_EAST | _SOUTH | _EAST) == _SOUTH_EAST,
        stride - 1: codes & (_SOUTH_WEST | _SOUTH | _WEST) == _SOUTH_WEST,
    }
    lone = np.flatnonzero(codes == _SELF)
    starts = [np.flatnonzero(present) for present in steps.values()]
    stops = [np.searchsorted(pixels, pixels[start] + step) for step, start in zip(steps, starts, strict=True)]
    twins = len(pixels) + np.arange(len(lone))
    return np.column_stack([np.concatenate([*starts, lone]), np.concatenate([*stops, twins])]), lone
