"""The fixes in a GPX or NMEA file, as receivers and apps really write them."""

import contextlib
import datetime as dt
import io
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pynmea2
from lxml import etree

from crackkit.typed.text import check_size

DAY_S = 86_400
LOG_SUFFIXES = (".gpx", ".nmea", ".nma", ".nme")
MAYBE_LOG_SUFFIXES = (".log", ".txt", ".gps", ".ubx", ".dat")
SNIFFED_BYTES = 500_000  # Android's logger writes pages of raw measurements before its first fix

# A sentence may lie anywhere among labels, time stamps and binary messages, with or without line ends.
_SENTENCE = re.compile(rb"\$[A-Z]{2}(RMC|GGA|GNS|GLL),[-\w., ]*(\*[0-9A-Fa-f]{2})?")
_FEWEST_COMMAS = {b"RMC": 10, b"GGA": 7, b"GNS": 7, b"GLL": 6}  # up to the last field that is read


def is_log(folder: Path, name: str) -> bool:
    if name.lower().endswith(MAYBE_LOG_SUFFIXES) and (folder / name).is_file():
        with (folder / name).open("rb") as file:
            start = _narrow(file.read(SNIFFED_BYTES))
        return b"<gpx" in start or bool(_SENTENCE.search(start))
    return name.lower().endswith(LOG_SUFFIXES)


def read_fixes(path: Path, near_s: float) -> np.ndarray:
    """Rows of seconds since 1970, longitude and latitude. `near_s` dates a log without dates."""
    check_size(path)
    data = path.read_bytes()
    return _gpx_fixes(data) if b"trkpt" in _narrow(data) or b"<wpt" in data else _nmea_fixes(_narrow(data), near_s)


def _narrow(data: bytes) -> bytes:
    """ASCII from UTF-16, in which Windows saves what it captures from a port."""
    return data.replace(b"\0", b"")


def _gpx_fixes(data: bytes) -> np.ndarray:
    """Loggers that lose power leave their file open, and those that restart add a second document to it."""
    rows = [row for document in re.split(rb"(?=<\?xml\s)", data) for row in _gpx_points(document)]
    cells = pd.DataFrame(rows, columns=range(3), dtype="str")
    time, *degrees = (cells[column].str.strip().str.replace(",", ".") for column in cells)
    time = pd.to_datetime(time, format="ISO8601", utc=True, errors="coerce")
    seconds = (time - pd.Timestamp(0, tz="UTC").as_unit("us")).dt.total_seconds()
    return np.column_stack([seconds, *(pd.to_numeric(axis, errors="coerce").astype(float) for axis in degrees)])


def _gpx_points(document: bytes) -> list[tuple[str | None, ...]]:
    """The track's points, or else the waypoints. Each is let go once read, as a tree takes 20 times a file's size."""
    found: dict[str, list[tuple[str | None, ...] | None]] = {"trkpt": [], "wpt": []}
    points = etree.iterparse(io.BytesIO(document), tag=("{*}trkpt", "{*}wpt"), recover=True, resolve_entities=False)
    with contextlib.suppress(etree.XMLSyntaxError):
        for _, point in points:
            said = {str(child.tag).rpartition("}")[2]: child.text for child in point}
            row = (said.get("time"), point.get("lon"), point.get("lat")) if said.get("fix") != "none" else None
            found[point.tag.rpartition("}")[2]].append(row)
            while point.getprevious() is not None:
                del point.getparent()[0]
    own = found["trkpt"] or found["wpt"]
    # The last of a faulty file may be cut in the middle of its time.
    return list(filter(None, own[:-1] if points.error_log else own))


def _nmea_fixes(data: bytes, near_s: float) -> np.ndarray:
    sentences = list(_SENTENCE.finditer(data))
    # Where the receiver sends checksums, a sentence without one was cut short.
    checked = 2 * sum(bool(found[2]) for found in sentences) > len(sentences)
    whole = (found[0] for found in sentences if found[2] or (not checked and _is_whole(found)))
    fixes = np.array([fix for sentence in whole if (fix := _nmea_fix(sentence.decode()))]).reshape(-1, 4)
    # Only RMC has the date. Other sentences go with the dated one before or after them that is nearer in time.
    of_day, dated = fixes[:, 0], pd.Series(fixes[:, 3] + fixes[:, 0])
    if dated.isna().all():
        seconds = np.unwrap(of_day, period=DAY_S)
        seconds += DAY_S * np.round((near_s - seconds[:1].sum()) / DAY_S)
    else:
        beside = np.array([dated.ffill().bfill(), dated.bfill().ffill()])
        choices = of_day + DAY_S * np.round((beside - of_day) / DAY_S)
        seconds = np.choose(abs(choices - beside).argmin(axis=0), choices)
    return np.c_[seconds.round(3), fixes[:, 1:3]]


def _is_whole(sentence: re.Match[bytes]) -> bool:
    return sentence[0].count(b",") >= _FEWEST_COMMAS[sentence[1]]


def _nmea_fix(sentence: str) -> tuple[float, float, float, float] | None:
    """Seconds of the day, longitude, latitude, and that day's midnight (NaN if the sentence has no date)."""
    try:
        said = pynmea2.parse(sentence)
        if isinstance(said, pynmea2.RMC):  # its is_valid refuses the navigational status "V", which many always send
            fixed = said.status == "A" and said.mode_indicator != "N"
        else:
            fixed = said.mode_indicator.strip("N") if isinstance(said, pynmea2.GNS) else said.is_valid
        if not (fixed and said.lat and said.lon and said.lat_dir in ("N", "S") and said.lon_dir in ("E", "W")):
            return None
        time, day = said.timestamp, getattr(said, "datestamp", None)
        of_day = time.hour * 3600 + time.minute * 60 + time.second + time.microsecond / 1e6
        return of_day, said.longitude, said.latitude, (day - dt.date(1970, 1, 1)).days * DAY_S if day else np.nan
    except (ValueError, AttributeError, TypeError):
        return None
