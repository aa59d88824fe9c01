"""Decoding JPEG so that damage raises and a writer's quirks do not.

OpenCV and Pillow paint over a damaged stretch. simplejpeg raises, but at libjpeg's first warning, however harmless.
Ignoring a warning would hide any damage after it, so the quirks are taken out and the file is decoded strictly again.
"""

import re

import cv2
import numpy as np
import simplejpeg
from scipy.ndimage import median_filter

_SCAN, _END = 0xDA, b"\xff\xd9"
_PROGRESSIVE = (0xC2, 0xCA)
_JFIF, _ADOBE = 0xE0, 0xEE
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")  # restart markers belong to their scan
_BLOCK_PIXELS = {"420": 256, "411": 256, "422": 128, "440": 128}  # coded together, by subsampling
_READ_AHEAD_BYTES = 16  # libjpeg does not count as spare what it has already fetched


def decode_jpeg(data: bytes) -> np.ndarray:
    """Grey levels. Raises ValueError unless every pixel is there."""
    try:
        return simplejpeg.decode_jpeg(data, "GRAY")[..., 0]
    except ValueError:
        plain, closed = _without_quirks(data)
    try:
        return simplejpeg.decode_jpeg(plain, "GRAY")[..., 0]
    except ValueError as error:
        spare = re.search(r"(\d+) extraneous bytes before marker 0xd([0-79])", str(error))
        if spare and closed:
            grey = simplejpeg.decode_jpeg(plain, "GRAY", strict=False)[..., 0]
            if _is_padding(plain, int(spare[1]), grey) if spare[2] == "9" else not _has_seam(grey):
                return grey
        raise


def _is_padding(data: bytes, spare: int, grey: np.ndarray) -> bool:
    """Bytes left over after the last pixel are a camera's padding, or blocks that damage has pushed off the end."""
    alike = len(data) - 2 - len(data[:-2].rstrip(data[-3:-2]))
    if alike > spare + _READ_AHEAD_BYTES:  # a blank tail was decoded as picture
        return False
    block_bytes = len(data) / grey.size * _BLOCK_PIXELS.get(simplejpeg.decode_jpeg_header(data)[3], 64)
    return alike >= spare or 2 * spare + _READ_AHEAD_BYTES < block_bytes or not _has_seam(grey)


def _without_quirks(data: bytes) -> tuple[bytes, bool]:
    """The file with only what decides its pixels, and whether it had its end marker."""
    kept, at, progressive, in_scan = [data[:2]], 2, False, False
    while found := _MARKER.search(data, at):
        if in_scan:
            kept.append(data[at : found.start()])
        if found[0] == _END:
            return b"".join([*kept, _END]), True
        kind, start = found[0][1], found.end()
        at = start + max(2, int.from_bytes(data[start : start + 2]))
        segment = data[found.start() : at]
        progressive, in_scan = progressive or kind in _PROGRESSIVE, kind == _SCAN
        if in_scan and not progressive:
            segment = segment[:-3] + b"\x00\x3f\x00"  # fields that only progressive scans use
        # Of the notes that writers add, only Adobe's changes the pixels: by saying that they are RGB or YCCK.
        if kind < _JFIF or (kind == _ADOBE and segment[15:16] in (b"\0", b"\2")):
            kept.append(segment)
    # A progressive file that stops between two scans looks whole, and is not.
    return b"".join([*kept, data[at:], b"" if progressive else _END]), False


def _has_seam(grey: np.ndarray) -> bool:
    """Whether the texture breaks off between two rows of blocks, or is too faint to tell.

    Blocks that are lost or gained shift all that follows sideways. That leaves a seam as long as the picture is wide,
    on two neighbouring edges, which between them lose one edge's worth of likeness from row to row.
    """
    edges = np.arange(8, len(grey), 8)
    if len(edges) < 4:
        return True
    likeness = (_texture(grey[edges - 1]) * _texture(grey[edges])).mean(axis=1)
    lost = 1 - likeness / np.maximum(median_filter(likeness, 9, mode="mirror"), 1e-3)
    return any((lost[apart:] + lost[:-apart]).max() > 2 / 3 for apart in (1, 2))  # blocks are 8 or 16 rows high


def _texture(rows: np.ndarray) -> np.ndarray:
    """The grain along each row, with the same strength in light and shade."""
    rows = rows.astype(np.float32)
    grain = cv2.blur(rows, (2, 1)) - cv2.blur(rows, (12, 1))
    return grain / np.sqrt(cv2.blur(grain**2, (31, 1)) + 1e-3)
