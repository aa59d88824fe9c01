"""Dates and times as people, loggers and cameras spell them."""

import re
from datetime import date
from typing import Any

import pandas as pd

NO_DAY = date(1900, 1, 1)  # the day of a bare time, when nothing says which it was

_OFFSET = r"(?i)^(.*\d:\d\d(?:[.,]\d+)?(?: ?[ap]m)?|.*T\d{6}) ?(Z|UTC|GMT|(?:UTC|GMT)?[+-]\d\d?(?::?\d\d)?)$"
_DAY_AND_MONTH = r"^(\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d)\b[ T,]*(.*)$"
_TIME_ALONE = r"(?i)\d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?: ?[ap]m)?"


class BadTime(ValueError):
    def __init__(self, cells: pd.Series, bad: pd.Series, problem: str) -> None:
        self.row: Any = bad.idxmax()
        super().__init__(f'"{cells[self.row][:60]}" {problem}')


def parse_times(cells: pd.Series, *, day: date | None = None, day_first: bool | None = None) -> pd.DataFrame:
    """`clock`, the time as written, and `utc_offset` (NaT where none is written). Empty cells give NaT.

    `day` is the date on which the first time is expected. It dates bare times, which may run past midnight, and
    settles whether 04/05/2026 is in April or May; so does `day_first`.

    >>> parse_times(pd.Series(["04.05.2026 23:10:00+02:00"])).iloc[0].tolist()
    [Timestamp('2026-05-04 23:10:00'), Timedelta('0 days 02:00:00')]
    """
    zoned = cells.str.match(_OFFSET)
    zones = cells[zoned].str.replace(_OFFSET, r"\2", regex=True)
    offsets = pd.to_timedelta(zones.map({zone: offset_minutes(zone) for zone in zones.unique()}).astype(float), "min")
    text = cells.str.replace(_OFFSET, r"\1", regex=True).str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    text = text.str.replace(r"^(\d{4})[:/.](\d\d?)[:/.](\d\d?)", r"\1-\2-\3", regex=True)
    text = text.str.replace(r"^(\d{4}-?\d\d-?\d\d)[ _-](\d\d)[-_.]?(\d\d)[-_.]?(\d\d)\b", r"\1T\2:\3:\4", regex=True)
    text = _year_first(text, day, day_first)
    bare = text.str.fullmatch(_TIME_ALONE)
    text = text.mask(bare, f"{day or NO_DAY} " + text)

    unix = text.str.fullmatch(r"(?:\d{10}|\d{13})(?:[.,]\d+)?")
    serial = text.str.fullmatch(r"[3-6]\d{4}(?:[.,]\d+)?")  # a spreadsheet's days since 1899
    count = text[unix | serial].str.replace(",", ".").astype(float)
    seconds = count.mask(count > 1e11, count / 1000).mask(serial, (count - 25569) * 86400)
    # The general parser fills in whatever is left out, so it only sees text with a day, a month and a year.
    whole = text.str.match(r"\d{4}-\d\d?-\d|\d{8}(?:T|$)|\d{14}$|.*\d.*[A-Za-z]{3}.*\d\d|.*[A-Za-z]{3}.*\d.*\d{4}")
    whole &= ~unix & ~text.str.contains(r":\d\d(?:\.\d+)? ?(?:[+-]\d|[A-Z]{3})")
    clock = pd.to_datetime(text.where(whole), format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    rest = pd.to_datetime(text[whole & clock.isna()], format="mixed", errors="coerce", utc=True)
    clock = clock.fillna(rest.dt.as_unit("us")).dt.tz_localize(None)
    clock = clock.fillna(pd.to_datetime((seconds * 1000).round(), unit="ms").dt.as_unit("us"))
    if (bad := (cells != "") & ~clock.dt.year.between(NO_DAY.year, 2200)).any():
        raise BadTime(cells, bad, "is not a date or time. Expected one such as 2026-05-04 13:20:05.")
    midnights = (clock[bare].diff() < pd.Timedelta(hours=-12)).cumsum().reindex(cells.index, fill_value=0)
    return pd.DataFrame(
        {
            "clock": clock + pd.to_timedelta(midnights, "D"),
            "utc_offset": offsets.reindex(cells.index).mask(unix, pd.Timedelta(0)),
        }
    )


def offset_minutes(zone: str) -> int:
    """
    >>> offset_minutes("Z"), offset_minutes("-0330"), offset_minutes("UTC+2")
    (0, -210, 120)
    """
    found = re.search(r"([+-])(\d\d?):?(\d\d)?$", zone)
    return int(f"{found[1]}1") * (int(found[2]) * 60 + int(found[3] or 0)) if found else 0


def _year_first(text: pd.Series, day: date | None, day_first: bool | None) -> pd.Series:
    """Rewrite 04/05/2026 as ISO 8601, in one order for the whole column."""
    parts = text[text.str.match(_DAY_AND_MONTH)].str.extract(_DAY_AND_MONTH)
    if parts.empty:
        return text
    first, second = parts[0].astype(int), parts[2].astype(int)
    if day_first is None:
        opening = (first.iloc[0], second.iloc[0])
        if (first > 12).any() or (second > 12).any():
            day_first = bool((first > 12).any())
        elif (parts[1] == ".").all() or (first == second).all():
            day_first = True
        elif day and opening[0] != opening[1] and opening in ((day.day, day.month), (day.month, day.day)):
            day_first = opening == (day.day, day.month)
        else:
            raise BadTime(text, first != second, "may have the day or the month first. Write it as year-month-day.")
    year = parts[3].mask(parts[3].str.len() == 2, "20" + parts[3])
    month, day_of_month = (parts[2], parts[0]) if day_first else (parts[0], parts[2])
    iso = (year + "-" + month.str.zfill(2) + "-" + day_of_month.str.zfill(2) + " " + parts[4]).str.strip()
    # Left to the general parser, an impossible month would be swapped with the day.
    return iso.mask(month.astype(int) > 12, "?").reindex(text.index).fillna(text)
