"""The fixes in a GoPro's own track. Its format, GPMF, is described at github.com/gopro/gpmf-parser."""

import struct
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime

import numpy as np
import pandas as pd

YEAR_2000_S = 946_684_800
WORST_DOP = 10  # GoPro calls a dilution of precision under 5 good
_GPS9 = np.dtype([("values", ">i4", 7), ("dop", ">u2"), ("fix", ">u2")])


def gopro_fixes(samples: Iterable[tuple[float, bytes]]) -> pd.DataFrame:
    """`seconds` into the video, `longitude`, `latitude`, and `utc_s`, which the older cameras give once a sample."""
    timed, rows = [(seconds, _fixes_in(data)) for seconds, data in samples], [np.empty((0, 4))]
    starts = np.array([seconds for seconds, _ in timed])
    usual_s = np.median(np.diff(starts)) if len(starts) > 1 else 1.0
    rate = np.median([len(fixes) for _, fixes in timed if len(fixes)] or [1]) / usual_s
    for start, fixes in timed:
        step_s = min(1 / rate, usual_s / max(len(fixes), 1))
        rows.append(np.column_stack([start + step_s * np.arange(len(fixes)), fixes]))
    return pd.DataFrame(np.vstack(rows), columns=["seconds", "longitude", "latitude", "utc_s"]).dropna(
        subset="latitude"
    )


def _fixes_in(sample: bytes) -> np.ndarray:
    """Rows of longitude, latitude and time, which are NaN without a good fix."""
    devices = (device for name, device in _items(sample) if name == b"DEVC")
    streams = [dict(_items(stream)) for device in devices for name, stream in _items(device) if name == b"STRM"]
    for stream in sorted(streams, key=lambda stream: b"GPS9" not in stream):
        with suppress(KeyError, ValueError):  # another sensor's, or damaged
            scale = np.frombuffer(stream[b"SCAL"], ">i4")
            if b"GPS9" in stream:
                rows = np.frombuffer(stream[b"GPS9"], _GPS9)
                values, fix, dop = rows["values"] / scale[:7], rows["fix"], rows["dop"] / scale[7]
                utc_s = YEAR_2000_S + 86_400 * values[:, 5] + values[:, 6]
            else:
                values = np.frombuffer(stream[b"GPS5"], ">i4").reshape(-1, 5) / scale
                fix, dop = np.frombuffer(stream[b"GPSF"], ">u4"), np.frombuffer(stream[b"GPSP"], ">u2") / 100
                first = datetime.strptime(stream[b"GPSU"].decode(), "%y%m%d%H%M%S.%f").replace(tzinfo=UTC)
                utc_s = np.where(np.arange(len(values)), np.nan, first.timestamp())
            good = np.broadcast_to((fix >= 2) & (dop <= WORST_DOP), len(values))
            return np.where(good[:, None], np.column_stack([values[:, 1], values[:, 0], utc_s]), np.nan)
    return np.empty((0, 3))


def _items(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Each is a name, a type, a size and a count, and then its value, padded to four bytes."""
    place = 0
    while place + 8 <= len(data):
        name, size, count = struct.unpack_from(">4sxBH", data, place)
        yield name, data[place + 8 : place + 8 + size * count]
        place += 8 + -(-size * count // 4) * 4
