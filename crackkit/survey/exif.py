"""Times and positions that cameras write into their pictures."""

import math
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from crackkit.survey.images import FORMATS, frame_path
from crackkit.typed.times import offset_minutes

SAMPLE = 20


def read_exif(folder: Path, images: pd.Series) -> pd.DataFrame:
    """`clock`, `utc_offset`, `longitude` and `latitude`. If a sample has none, the rest stay unopened."""
    with warnings.catch_warnings(action="ignore"):
        tagged = any(_tags(frame_path(folder, image)) for image in images[:: max(1, len(images) // SAMPLE)])
        rows = [_tags(frame_path(folder, image)) if tagged else {} for image in images]
    tags = pd.DataFrame(rows, images.index, ["clock", "utc_offset", "longitude", "latitude"])
    return tags.astype({"longitude": float, "latitude": float}).assign(
        clock=pd.to_datetime(tags.clock.astype("str"), format="%Y:%m:%d %H:%M:%S.%f", errors="coerce").dt.as_unit("us"),
        utc_offset=pd.to_timedelta(tags.utc_offset.astype(float), "min"),
    )


def _tags(path: Path) -> dict[str, Any]:
    try:
        with Image.open(path, formats=FORMATS) as picture:
            exif = Image.Image.getexif(picture)  # PNG's own getexif decodes the picture to look behind it
            photo, gps = {**exif, **exif.get_ifd(IFD.Exif)}, exif.get_ifd(IFD.GPSInfo)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        if getattr(error, "errno", None) not in (None, 22):  # the disk's fault; 22 is a seek that the file asked for
            raise
        return {}
    tags: dict[str, Any] = {}
    # DateTime is when the file was last edited, so it is no survey date.
    if taken := _text(photo, Base.DateTimeOriginal) or _text(photo, Base.DateTimeDigitized):
        tags["clock"] = f"{taken.replace('-', ':')}.{_text(photo, Base.SubsecTimeOriginal)[:6] or 0}"
        if zone := _text(photo, Base.OffsetTimeOriginal).strip(": "):
            tags["utc_offset"] = offset_minutes(zone)
    elif (day := _text(gps, GPS.GPSDateStamp)) and math.isfinite(hours := _sexagesimal(gps.get(GPS.GPSTimeStamp))):
        minutes, seconds = divmod(round(hours * 3600, 3), 60)
        tags |= {"clock": f"{day} {minutes // 60:02.0f}:{minutes % 60:02.0f}:{seconds:06.3f}", "utc_offset": 0}
    if GPS.GPSLatitude in gps and _text(gps, GPS.GPSStatus) != "V":
        tags["latitude"] = _sexagesimal(gps[GPS.GPSLatitude]) * (-1 if _text(gps, GPS.GPSLatitudeRef) == "S" else 1)
        west = _text(gps, GPS.GPSLongitudeRef) == "W"
        tags["longitude"] = _sexagesimal(gps.get(GPS.GPSLongitude)) * (-1 if west else 1)
    return tags


def _text(tags: Mapping[int, Any], tag: int) -> str:
    return str(tags.get(tag, "")).strip("\0 ").upper()


def _sexagesimal(parts: Any) -> float:
    """NaN for the 0/0 that cameras write without a fix."""
    try:
        return sum(float(part) / 60**place for place, part in enumerate(parts))
    except (TypeError, ValueError, ZeroDivisionError):
        return math.nan
