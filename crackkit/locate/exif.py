"""Times and positions that cameras write into their pictures."""

import datetime as dt
import math
import re
import struct
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from crackkit.frames.decoding import FORMATS
from crackkit.sources.listing import frame_path
from crackkit.typed.times import offset_minutes
from crackkit.urls import side_by_side

SAMPLE = 20
_LAST_S = 7e9  # the year 2191
# DateTime is when the file was last edited, so it is no survey date.
_CAMERA_TAGS = (
    (Base.DateTimeOriginal, Base.SubsecTimeOriginal, Base.OffsetTimeOriginal),
    (Base.DateTimeDigitized, Base.SubsecTimeDigitized, Base.OffsetTimeDigitized),
)


def read_exif(folder: Path, images: pd.Series) -> pd.DataFrame:
    """`clock`, `utc_offset`, `longitude` and `latitude`. If a sample has none, the rest stay unopened."""

    def tags_of(some: pd.Series) -> Iterator[dict[str, Any]]:
        return side_by_side(folder, _tags, (frame_path(folder, image) for image in some))

    with warnings.catch_warnings(action="ignore"):
        tagged = any(tags_of(images[:: max(1, len(images) // SAMPLE)]))
        rows = list(tags_of(images)) if tagged else [{}] * len(images)
    tags = pd.DataFrame(rows, images.index, ["camera_s", "fraction", "zone_s", "gps_s", "longitude", "latitude"])
    fraction, tags = _fractions(tags.fraction.astype("str")), tags.drop(columns="fraction").astype(float)
    seconds, zone_s = tags.camera_s + fraction, tags.zone_s
    # GPS time stands in where the camera's is blank. It is put on the camera's clock, which may be hours from UTC.
    ahead_s = (seconds - tags.gps_s).dropna()
    stand_in = seconds.isna() & tags.gps_s.notna()
    seconds = seconds.fillna(tags.gps_s + (ahead_s.median() if len(ahead_s) else 0))
    zone_s = zone_s.mask(stand_in, zone_s.ffill().bfill() if len(ahead_s) else 0)
    return tags[["longitude", "latitude"]].assign(
        clock=pd.to_datetime((seconds * 1000).round(), unit="ms").dt.as_unit("us"),
        utc_offset=pd.to_timedelta(zone_s, "s"),
    )


def _fractions(digits: pd.Series) -> pd.Series:
    """SubSecTime in seconds. GoPro pads it with spaces for zeros, and some phones leave the zeros out.

    >>> _fractions(pd.Series([" 780", "5780"])).tolist(), _fractions(pd.Series(["78", "580"])).tolist()
    ([0.078, 0.578], [0.078, 0.58])
    """
    digits = digits.str.replace(" ", "0")
    known = digits.dropna()
    # Only a whole number of thousandths or the like ends in a zero, while none begins with one.
    if known.str.match(r"\d+0$").any() and not known.str.match(r"0\d").any():
        digits = digits.str.zfill(int(known.str.len().max()))
    return ("0." + digits).astype(float).fillna(0)


def _tags(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file, Image.open(file, formats=FORMATS) as picture:
            exif = Image.Image.getexif(picture)  # PNG's own getexif decodes the picture to look behind it
            photo, gps = {**exif, **exif.get_ifd(IFD.Exif)}, exif.get_ifd(IFD.GPSInfo)
    except (OSError, ValueError, SyntaxError, struct.error, Image.DecompressionBombError) as error:
        if getattr(error, "errno", None) not in (None, 22):  # the disk's fault; 22 is a seek that the file asked for
            raise
        return {}
    tags: dict[str, Any] = {}
    for moment, fraction, zone in _CAMERA_TAGS:
        if math.isfinite(seconds := _seconds(_text(photo, moment))):
            digits = re.match(r" *[0-9]+", _text(photo, fraction))
            tags |= {"camera_s": seconds, "fraction": digits and digits[0]}
            if offset := _text(photo, zone).strip(": "):
                tags["zone_s"] = 60 * offset_minutes(offset)
            break
    gps_s = _seconds(f"{_text(gps, GPS.GPSDateStamp)} 0:0:0") + 3600 * _sexagesimal(gps.get(GPS.GPSTimeStamp))
    if abs(gps_s) < _LAST_S:
        tags["gps_s"] = gps_s
    if GPS.GPSLatitude in gps and _text(gps, GPS.GPSStatus).strip() != "V":
        south, west = (_text(gps, tag).strip()[:1] in ("S", "W") for tag in (GPS.GPSLatitudeRef, GPS.GPSLongitudeRef))
        tags["latitude"] = _sexagesimal(gps[GPS.GPSLatitude]) * (-1 if south else 1)
        tags["longitude"] = _sexagesimal(gps.get(GPS.GPSLongitude)) * (-1 if west else 1)
    return tags


def _text(tags: Mapping[int, Any], tag: int) -> str:
    value = tags.get(tag, "")
    return (value.decode("latin-1") if isinstance(value, bytes) else str(value)).rstrip("\0 ").upper()


def _seconds(written: str) -> float:
    """Since 1970, on the clock that wrote it. NaN for the spaces or zeros that stand for no time."""
    try:
        year, month, day, hour, minute, second = map(int, re.findall("[0-9]+", written)[:6])
        # Some Android phones count the hours from 1 to 24.
        seconds = dt.datetime(year, month, day, hour % 24, minute, second, tzinfo=dt.UTC).timestamp()
    except (ValueError, OverflowError):
        return math.nan
    return seconds if 0 < seconds < _LAST_S else math.nan


def _sexagesimal(parts: Any) -> float:
    """NaN for the 0/0 that cameras write without a fix."""
    try:
        return sum(float(part) / 60**place for place, part in enumerate(parts))
    except (TypeError, ValueError, ZeroDivisionError):
        return math.nan
