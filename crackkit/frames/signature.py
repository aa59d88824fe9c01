"""What placing a frame needs to know of its picture, in 1 KB: which parts show road, and the grain of that road.

The grain is one bit a cell, on 64 columns so that a row is one word: whether the cell is lighter than those just ahead
and behind. Lane markings, joints, tining and shading run along whole columns or rows, and are taken out, so only
the stones themselves can make two frames agree.
"""

import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

COLUMNS, ROWS = 64, 128
SIDEWAYS = (0, -1, 1, -2, 2)  # columns that the vehicle may wander between frames
SKEWS = (0, -1, 1, -2, 2)  # rows by which it may turn, at the picture's edge: about a degree
FEWEST_ROWS = 4
# Agreement runs from 0 (chance) to 1. Dirt on the lens or a caption agrees with itself, but stays below a repeat.
REPEAT, OVERLAP = 0.5, 0.22
EVIDENCE = 12.0  # agreement x root of the bits compared; unrelated real frames reach 10
COPY = 0.7  # of the road in view, between two savings of one picture
WHOLE = np.array([[0, 0, 1, 1]], np.float32)


@dataclass(frozen=True)
class Signature:
    boxes: np.ndarray  # (N, 4) left, top, right and bottom of the road in view, as fractions of the picture
    grain: np.ndarray  # (rows,) uint64

    def to_bytes(self) -> bytes:
        return np.uint64(len(self.boxes)).tobytes() + self.boxes.astype(np.float32).tobytes() + self.grain.tobytes()

    @classmethod
    def from_bytes(cls, data: bytes | None) -> "Signature":
        """A frame without one shows road all over, and is like no other."""
        if not isinstance(data, bytes) or not data:
            return cls(WHOLE, np.zeros(0, np.uint64))
        count = int.from_bytes(data[:8], "little")
        boxes = np.frombuffer(data, np.float32, 4 * count, offset=8).reshape(-1, 4)
        return cls(boxes, np.frombuffer(data, np.uint64, offset=8 + 16 * count))


@dataclass(frozen=True)
class Likeness:
    """Tells which of many frames show the very same road."""

    grains: np.ndarray  # (frames, ROWS), filled up with zeros
    rows: np.ndarray
    in_view: np.ndarray  # the share of each picture

    @classmethod
    def of(cls, stored: Iterable[bytes | None]) -> "Likeness":
        signatures = [Signature.from_bytes(each) for each in stored]
        grains = np.zeros((len(signatures), ROWS), np.uint64)
        for grain, signature in zip(grains, signatures, strict=True):
            grain[: len(signature.grain)] = signature.grain
        in_view = [sum((x1 - x0) * (y1 - y0) for x0, y0, x1, y1 in each.boxes.tolist()) for each in signatures]
        return cls(grains, np.array([len(each.grain) for each in signatures]), np.array(in_view))

    def same(self, one: np.ndarray | np.intp, other: np.ndarray | np.intp) -> np.ndarray:
        """For pairs of places among the frames."""
        rows = self.rows[one]
        differing = np.bitwise_count(self.grains[one] ^ self.grains[other]).sum(axis=-1)
        agreement = 1 - 2 * differing / (COLUMNS * np.maximum(rows, 1))
        return (rows > 0) & (rows == self.rows[other]) & (agreement >= np.maximum(COPY * self.in_view[one], OVERLAP))


def boxes_of(valid: np.ndarray) -> np.ndarray:
    """Disjoint rectangles that make up a mask, as fractions of its size."""
    height, width = valid.shape
    edges = [0, *np.flatnonzero((valid[:, 1:] != valid[:, :-1]).any(axis=0)) + 1, width]
    boxes = [
        (edges[band] / width, top / height, edges[band + 1] / width, bottom / height)
        for band, left in enumerate(edges[:-1])
        for top, bottom in np.flatnonzero(np.diff(valid[:, left], prepend=False, append=False)).reshape(-1, 2)
    ]
    return np.array(boxes, np.float32).reshape(-1, 4)


def grain_of(grey: np.ndarray) -> np.ndarray:
    height, width = grey.shape
    # Whole-number shrinking is several times faster, and leaves little for the exact step to do.
    step = max(1, width // COLUMNS)
    narrow = cv2.reduce(
        np.ascontiguousarray(grey[:, : width - width % step]).reshape(-1, step), 1, cv2.REDUCE_SUM, dtype=cv2.CV_32F
    )
    size = (COLUMNS, min(ROWS, height // 2))
    cells = np.log(cv2.resize(narrow.reshape(height, -1) / step, size, interpolation=cv2.INTER_AREA) + 8)
    # A band-pass: less the aliasing of single cells, then less shading along the road, then less bands across it.
    cells = cv2.GaussianBlur(cells, (5, 3), 0.9, sigmaY=0.6)
    grain = cells - cv2.GaussianBlur(cells, (1, 7), 1.5)
    grain -= cv2.GaussianBlur(grain, (17, 1), 4.0)
    # Blank cells would agree in any two pictures. They get bits that agree only in copies of one picture.
    chance = np.random.default_rng(zlib.crc32(cells.tobytes())).random(grain.shape, np.float32) > 0.5
    return np.packbits(np.where(abs(grain) < 2e-5, chance, grain > 0), axis=1).view(">u8").ravel().astype(np.uint64)


def advance(before: np.ndarray, after: np.ndarray) -> float:
    """How far the ground moved down the picture between two grains, in picture lengths. NaN unless it is plain."""
    rows = len(before)
    if rows != len(after) or rows < 2 * FEWEST_ROWS:
        return np.nan
    if np.array_equal(before, after):
        return 0.0
    # Every shift is tried on some of the rows; the most promising is then checked on all of them.
    probes, shared, counts = _shared_rows(rows)
    windows = sliding_window_view(np.concatenate([np.zeros_like(after), after, np.zeros_like(after)]), 2 * rows + 1)[
        probes
    ]
    poses = _poses(before)
    differing = (np.bitwise_count(windows ^ poses[:, probes, None]) * shared).sum(axis=1, dtype=np.uint16)
    evidence = (counts * COLUMNS - 2.0 * differing) / np.sqrt(np.maximum(counts, 1))
    standing = evidence[:, rows - 1 : rows + 2]
    if standing.max() < REPEAT * COLUMNS * np.sqrt(counts[rows]):
        standing[:] = 0
    pose, place = np.unravel_index(evidence.argmax(), evidence.shape)
    shift = int(place) - rows
    if rows - abs(shift) < FEWEST_ROWS:
        return np.nan
    short, best, long = (_agreement(poses[pose], after, shift + off) for off in (-1, 0, 1))
    # A shift that falls between two rows splits its agreement between them.
    evident = (best + max(short, long, 0) / 2) * np.sqrt((rows - abs(shift)) * COLUMNS) >= EVIDENCE
    if not evident or best < (REPEAT if abs(shift) <= 1 else OVERLAP):
        return np.nan
    # The peak of agreement between bits is a tent, not a parabola.
    between = np.clip((long - short) / (2 * max(best - min(short, long), 1e-6)), -1, 1)
    return float(shift + between) / rows if abs(shift + between) > 0.5 else 0.0


@cache
def _shared_rows(rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows to try, which have a partner at each shift, and how many do. A slight overlap needs all its rows."""
    probes = np.unique(np.r_[0:rows:6, :8, rows - 8 : rows])
    shared = sliding_window_view(np.repeat(np.array([0, 1, 0], np.uint8), rows), 2 * rows + 1)[probes]
    return probes, shared, shared.sum(axis=0, dtype=np.int64)


def _poses(grain: np.ndarray) -> np.ndarray:
    """The grain under each small turn and sidestep, unmoved first."""
    eighths = grain.view(np.uint8).reshape(-1, 8)
    rows = np.arange(len(grain))[:, None] + np.outer(SKEWS, np.linspace(-1, 1, 8)).round().astype(int)[:, None]
    turned = np.ascontiguousarray(eighths[rows % len(grain), np.arange(8)]).view(np.uint64)[..., 0]
    return np.concatenate([turned << np.uint64(by) if by >= 0 else turned >> np.uint64(-by) for by in SIDEWAYS])


def _agreement(before: np.ndarray, after: np.ndarray, shift: int) -> float:
    if shift < 0:
        before, after, shift = after, before, -shift
    return 1 - 2 * float(np.bitwise_count(before[: len(before) - shift] ^ after[shift:]).mean()) / COLUMNS
