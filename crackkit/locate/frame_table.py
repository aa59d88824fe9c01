"""frames.csv: the vehicle's own list of where and when each picture was taken."""

import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path

import pandas as pd

from crackkit.errors import CrackkitError
from crackkit.locate.streams import fold
from crackkit.sources.listing import printable
from crackkit.sources.settings import UNITS, PositionSettings
from crackkit.typed.tables import TABLE_SUFFIXES, Table, heading_key, read_table

_DISTANCES = ("chainage", "station", "distance", "dist", "odometer", "dmi")
_UNIT_OF = {
    heading_key(word + spelling): unit
    for word in _DISTANCES
    for unit, others in UNITS.items()
    for spelling in (unit, *others)
} | {"km": "km", "milepost": "mi", "milepoint": "mi"}
HEADINGS = {
    "image": ["image_name", "image_file", "filename", "file", "path", "picture", "photo", "frame", "name"],
    "chainage_m": ["chainage", *_UNIT_OF, "station"],
    "latitude": ["lat", "gps_latitude", "latitude_deg"],
    "longitude": ["lon", "lng", "long", "gps_longitude", "longitude_deg"],
    "time": ["timestamp", "datetime", "time_utc", "utc", "gps_time"],
    "date": [],
}

# Loggers write a picture's path from here or from their own disk, its name, its stem or just its number.
SPELLINGS = (
    r"^(?:\./)?(.+)",
    *(rf"((?:[^/]+/){{{folders}}}[^/]+)$" for folders in (3, 2, 1, 0)),
    r"([^/]+?)(?:\.(?:jpe?g|png|tiff?|jp2|j2k|jpx|bmp|jfif|webp|p[gp]m|hei[cf]))?$",
    r"([^/]*\d)[^\d/]*\.[a-z]\w+$",  # that of another stream: 0001_Range.jpg for 0001_Intensity.jpg
)
NUMBER = r"^(?:(?=.*\.[a-z]\w+$).*\D)?0*(\d+)(?:\D*\.[a-z]\w+)?$"


def find_frame_table(folder: Path, files: Sequence[str], notes: list[str]) -> Path | None:
    """The file called frames.csv, frames.xlsx or the like: at the top of the folder, or else anywhere below."""
    tables = [name for name in files if name.lower().endswith(TABLE_SUFFIXES) and "/~$" not in f"/{name}"]
    named = [name for name in tables if re.fullmatch(r"(?is)(.*/)?frames(\.csv|\.xlsx)?\.\w+", name)]
    cure = 'name it under [positions] in survey.toml: file = "{}".'
    if not named:
        if others := [printable(name) for name in tables if not name.lower().endswith(".txt")]:
            notes.append(f"{others[0]} is not read. If it has the frames' positions, {cure.format(others[0])}")
        return None
    named.sort(key=lambda name: ("/" in name, not name.lower().endswith(".csv"), name))
    if len({name.rpartition("/")[0] for name in named}) > 1 and "/" in named[0]:
        raise CrackkitError(
            f"{folder}: there are several tables of frames ({printable(', '.join(named))[:200]}). Join them into one, "
            f"or ingest each folder by itself. If one holds for all, {cure.format(printable(named[0]))}"
        )
    if named != ["frames.csv"]:
        left_out = f", and not from {', '.join(named[1:])[:200]}" if named[1:] else ""
        notes.append(printable(f"Positions are read from {named[0]}{left_out}."))
    return folder / named[0]


def read_frame_table(
    path: Path, frames: pd.DataFrame, settings: PositionSettings, day: date | None, notes: list[str]
) -> pd.DataFrame:
    """`line`, and those of `chainage_m`, `longitude`, `latitude`, `clock` and `utc_offset` that the file has.

    The index is that of `frames`, less the pictures that the file does not list.
    """
    table = _read(path, settings)
    rows = pd.DataFrame(index=table.cells.index)
    if "chainage_m" in table:
        rows["chainage_m"] = table.metres("chainage_m", settings.chainage_unit or _unit(table.headings["chainage_m"]))
    elif table.unread:
        cure = 'If one is, name it under [positions] in survey.toml: columns = { chainage_m = "Dist" }.'
        notes.append(f"No column of {path.name} is taken for chainage: {', '.join(table.unread)[:200]}. {cure}")
    if "latitude" in table:
        for column, limit in (("latitude", 90), ("longitude", 180)):
            rows[column] = _degrees(table, column)
            table.refuse(rows[column].abs() > limit, column, f"is not in WGS 84 degrees, from -{limit} to {limit}.")
    if "time" in table or "date" in table:
        rows[["clock", "utc_offset"]] = _times(table, settings, day)

    names = table.text("image")
    frame = _match(names, frames)
    if frame.isna().all():
        example = f'such as "{names.iloc[0]}"' if len(table) else "(it has no rows)"
        raise CrackkitError(f"{path}: no name in it {example} is that of a picture, such as {frames.image[0]}.")
    if absent := names[frame.isna() & (names != "")].tolist():
        notes.append(f"{path.name} lists {len(absent)} pictures that are not among the frames, such as {absent[0]}.")
    rows = rows.assign(frame=frame).dropna(subset="frame").drop_duplicates()
    table.refuse(rows.frame.duplicated(), "image", "is listed before with another position. Keep one row a picture.")
    return rows.reset_index(names="line").set_index(rows.frame.astype(int).to_numpy()).drop(columns="frame")


def _read(path: Path, settings: PositionSettings) -> Table:
    table = read_table(path, HEADINGS, ["image"], renamed=settings.columns)
    if ("latitude" in table) != ("longitude" in table) or len(table.headings) == 1:
        raise CrackkitError(
            f"{path}: expected chainage_m, time, or both latitude and longitude. Rename the columns, or map them "
            'under [positions] in survey.toml: columns = { chainage_m = "Dist" }.'
        )
    return table


def _unit(heading: str) -> str:
    last_word = re.findall(r"^|[a-z]+", heading.lower())[-1]
    named = [unit for unit, others in UNITS.items() if last_word in (unit, *others)]
    return named[0] if named else _UNIT_OF.get(heading_key(heading), "m")


def _degrees(table: Table, column: str) -> pd.Series:
    """Decimal degrees, signed or with a compass letter. 0/0 is a camera's way to say that it had no fix."""
    cells = table.text(column).replace("0/0", "")
    bare = cells.str.replace(r"(?i)^[NSEW]?\s*([-\d.,]+)\s*°?\s*[NSEW]?$", r"\1", regex=True)
    degrees = replace(table, cells=table.cells.assign(**{column: bare})).numbers(column)
    return degrees.mask(cells.str.contains(r"(?i)^[SW]|[SW]$"), -degrees.abs())


def _times(table: Table, settings: PositionSettings, day: date | None) -> pd.DataFrame:
    column = "time" if "time" in table else "date"
    time = table.text("time")
    bare = time.str.match(r"\d\d?:") | (column == "date")
    joined = time.mask(bare, (table.text("date") + " " + time).str.strip())
    day_first = None if settings.date_order is None else settings.date_order == "dmy"
    times = replace(table, cells=table.cells.assign(**{column: joined})).times(column, day=day, day_first=day_first)
    if "utc" in heading_key(table.headings[column]):
        times["utc_offset"] = times.utc_offset.fillna(pd.Timedelta(0))
    return times


def _match(names: pd.Series, frames: pd.DataFrame) -> pd.Series:
    """The index of the picture that each name stands for, by the fullest spelling that fits any."""
    found = names.map(pd.Series(frames.index, frames.image))
    if found.notna().all():
        return found
    names, images = names.map(fold), frames.image.map(fold)
    # A name with the same number but another beginning is another survey's.
    for spelling in (*SPELLINGS, NUMBER) if names.str.isdigit().any() else SPELLINGS:
        keys = frames.assign(image=images.str.extract(spelling)[0]).dropna()
        # A name that two cameras share means both. One that a camera uses twice means neither.
        keys = keys.drop_duplicates(keep=False).image.drop_duplicates()
        found = found.fillna(names.str.extract(spelling)[0].map(pd.Series(keys.index, keys)))
        if found.notna().any():
            break
    return found
