"""The M values of lines that hold true arcs. GDAL turns arcs into short straights, but loses the values."""

import struct

import numpy as np

_LINE, _ARCS, _COMPOUND = 2, 8, 9
_COLLECTIONS = (5, _COMPOUND, 11)  # the numbers are those of well-known binary (ISO 13249-3)


def m_values_at(points: np.ndarray, wkb: bytes) -> np.ndarray:
    """The M value of each of the straightened `points` of a curve; NaN for those that were added inside its arcs."""
    values, corners = np.full(len(points), np.nan), iter(_corners(wkb, 0)[0])
    corner = next(corners, None)
    for index, point in enumerate(points.tolist()):
        if corner and corner[:2] == point:
            values[index], corner = corner[2], next(corners, None)
    return values


def _corners(wkb: bytes, at: int) -> tuple[list[list[float]], int]:
    """x, y and M at the ends of each straight and arc of the geometry that starts `at`, and where that one ends."""
    order = "<" if wkb[at] else ">"
    code, count = struct.unpack_from(f"{order}II", wkb, at + 1)
    (extra, kind), at = divmod(code, 1000), at + 9  # extra is 1 for Z, 2 for M and 3 for both
    if kind in (_LINE, _ARCS):
        width = 2 + extra.bit_count()
        points = np.frombuffer(wkb, f"{order}f8", count * width, at).reshape(count, width)
        corners = np.c_[points[:, :2], points[:, -1] if extra >= 2 else np.full(count, np.nan)]
        return corners[:: 2 if kind == _ARCS else 1].tolist(), at + points.nbytes
    found: list[list[float]] = []
    for _ in range(count if kind in _COLLECTIONS else 0):
        own, at = _corners(wkb, at)
        found += own[1:] if kind == _COMPOUND and found else own  # its members share their ends
    return found, at
