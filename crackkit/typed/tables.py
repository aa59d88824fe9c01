"""Tables that people type or save from spreadsheets: positions, sections, distresses."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from crackkit.errors import CrackkitError
from crackkit.scale import FOOT_M, MILE_M
from crackkit.typed.headers import Header, Spellings, find_header
from crackkit.typed.headers import heading_key as heading_key
from crackkit.typed.text import Row, read_text, separated_rows, top_rows
from crackkit.typed.times import BadTime, parse_times
from crackkit.typed.workbooks import UNREAD_SUFFIXES, WORKBOOK_SUFFIXES, read_sheets
from crackkit.urls import path_or_url

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOK_SUFFIXES, *UNREAD_SUFFIXES)
HEADER_WITHIN_ROWS = 50
BLANKS = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
METRES_PER = {"m": 1.0, "km": 1000.0, "mi": MILE_M, "ft": FOOT_M}


@dataclass(frozen=True)
class Table:
    """The wanted columns of a file, as stripped text. Every Series is indexed by line number."""

    path: Path
    cells: pd.DataFrame
    headings: dict[str, str]  # each wanted column as the file spells it
    separator: str  # "" for a workbook or a map layer, whose numbers come with a decimal point
    unread: Sequence[str] = ()  # the other headings

    def __contains__(self, column: str) -> bool:
        return column in self.cells

    def __len__(self) -> int:
        return len(self.cells)

    def error(self, line: int, problem: str) -> CrackkitError:
        return CrackkitError(f"{self.path}, line {line}: {problem}")

    def refuse(self, bad: pd.Series, column: str, problem: str) -> None:
        """Raise for the first row where `bad` holds, quoting its cell before `problem`."""
        if bad.any():
            line = bad.idxmax()
            more = f" ({bad.sum() - 1} more like it.)" if bad.sum() > 1 else ""
            raise self.error(line, f'{self.headings[column]} "{self.cells[column][line][:60]}" {problem}{more}')

    def text(self, column: str, *, required: bool = False) -> pd.Series:
        """Empty cells, and all those of an absent column, are ""."""
        cells = self.cells[column] if column in self else pd.Series("", self.cells.index, dtype="str")
        if required:
            self.refuse(cells == "", column, "is empty. Fill it in or delete the row.")
        return cells

    def numbers(self, column: str, *, required: bool = False) -> pd.Series:
        """Floats, with a decimal point or comma. Empty cells are NaN unless `required`."""
        return self._parse_numbers(column, self._filled(column), required, "Expected one such as 12.5.")

    def metres(self, column: str, unit: str = "m", *, required: bool = False) -> pd.Series:
        """Distances along a road, written in `unit` (a key of METRES_PER) or as 12+345."""
        cells = self._filled(column).str.replace(rf"(?i)(?<=\d)\s*{unit}$", "", regex=True)
        # Stations count thousands of metres (12+345) or hundreds of feet (123+45).
        station = rf"(?i)^(?:km|pk|k)?\s*(\d+)\s*\+\s*(\d{{{2 if unit == 'ft' else 3}}}(?:[.,]\d+)?)$"
        is_station = cells.str.match(station)
        stations = cells[is_station].str.replace(station, r"\1\2", regex=True).str.replace(",", ".").astype(float)
        expected = f"Expected {unit} (4100) or " + ("stations (41+00)." if unit == "ft" else "km+m (4+100).")
        values = self._parse_numbers(column, cells.mask(is_station, "0"), required, expected) * METRES_PER[unit]
        return values.mask(is_station, stations * (METRES_PER["ft"] if unit == "ft" else 1.0))

    def times(self, column: str, *, day: date | None = None, day_first: bool | None = None) -> pd.DataFrame:
        """`clock`, the time as written, and its `utc_offset` where one is written. See `parse_times`."""
        try:
            return parse_times(self._filled(column), day=day, day_first=day_first)
        except BadTime as bad:
            raise self.error(bad.row, f"{self.headings[column]} {bad}") from None

    def _filled(self, column: str) -> pd.Series:
        cells = self.text(column).str.normalize("NFKC").str.replace("\N{MINUS SIGN}", "-")
        return cells.mask(cells.str.lower().isin(BLANKS), "")

    def _parse_numbers(self, column: str, cells: pd.Series, required: bool, expected: str) -> pd.Series:
        cells = cells.str.replace(r"(\d)[ '](\d{3})\b", r"\1\2", regex=True)
        decimal = self._decimal_mark(column, cells)
        thousands = "," if decimal == "." else "."
        grouped = cells.str.fullmatch(rf"[+-]?[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+(?:[{decimal}]\d*)?")
        plain = cells.mask(grouped, cells.str.replace(thousands, "")).str.replace(",", ".")
        values = pd.to_numeric(plain, errors="coerce").astype(float)
        self.refuse(~np.isfinite(values) & ((cells != "") | required), column, f"is not a number. {expected}")
        return values

    def _decimal_mark(self, column: str, cells: pd.Series) -> str:
        """1.234 and 1,234 can be read two ways: go by the rest of the column, then the file, then the separator."""
        doubtful = cells.str.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
        if not doubtful.any():
            return "," if _decimal_marks(cells) == {","} else "."
        marks = _decimal_marks(cells) or set().union(*(_decimal_marks(self.cells[name]) for name in self.cells))
        if len(marks) == 1 and self.separator:
            return marks.pop()
        usual = "," if self.separator == ";" else "."
        self.refuse(
            doubtful & ~cells.str.contains(usual, regex=False),
            column,
            "may have decimals or thousands. Write it without a thousands mark, or with one more decimal.",
        )
        return usual


def read_table(
    path: Path | str,
    columns: Mapping[str, Sequence[str]] | Sequence[str],
    required: Collection[str] = (),
    renamed: Mapping[str, str] | None = None,
) -> Table:
    """Read the `columns` of a workbook, or of a file separated by commas, semicolons, tabs or bars.

    `columns` lists the names wanted, or maps each to the other headings that it goes by, best first. The header is
    the first row with the `required` ones. Titles above it, blank rows, # comments and other columns are passed over.
    `renamed` holds the headings that a user has named: such a column must be there, under that heading.
    """
    path = path_or_url(path)
    spellings = {name: [name, *(columns[name] if isinstance(columns, Mapping) else ())] for name in columns}
    spellings |= {name: [heading] for name, heading in (renamed or {}).items()}
    required = list(dict.fromkeys([*required, *(renamed or ())]))
    read = _read_workbook if path.suffix.lower() in (*WORKBOOK_SUFFIXES, *UNREAD_SUFFIXES) else _read_separated
    separator, header, all_rows = read(path, spellings, required)
    header.check(path, spellings, required)
    places, width = header.places, max(place for place, heading in enumerate(header.cells) if heading) + 1
    rows = {}
    for line, row in all_rows:
        if line <= header.line or row == header.cells or (row[0].startswith("#") and not any(row[1:])):
            continue
        if separator and any(row[width:]):
            raise CrackkitError(
                f"{path}, line {line}: {len(row)} cells under {width} headings. "
                f"Put quotes round any value that holds {separator!r}."
            )
        if any(row[:width]):
            rows[line] = [row[place] if place < len(row) else "" for place in places.values()]
    cells = pd.DataFrame(list(rows.values()), index=list(rows), columns=list(places), dtype="str")
    return Table(path, cells, {name: header.cells[place] for name, place in places.items()}, separator, header.unread)


def _read_separated(path: Path, spellings: Spellings, required: Collection[str]) -> tuple[str, Header, Iterable[Row]]:
    text = read_text(path)
    headers = {
        separator: find_header(top_rows(text, separator, HEADER_WITHIN_ROWS), spellings) for separator in ",;\t|"
    }
    separator = max(headers, key=lambda separator: headers[separator].fit)
    return separator, headers[separator], separated_rows(path, text, separator)


def _read_workbook(path: Path, spellings: Spellings, required: Collection[str]) -> tuple[str, Header, Iterable[Row]]:
    """The table is on the one sheet that has its columns. Others may hold notes and lists."""
    sheets = read_sheets(path) or {"": []}
    headers = {name: find_header(rows[:HEADER_WITHIN_ROWS], spellings) for name, rows in sheets.items()}
    fitting = [
        name
        for name, header in headers.items()
        if len(header.places) > 1 and header.places.keys() >= set(required) and sheets[name][-1][0] > header.line
    ]
    if len(fitting) > 1:
        raise CrackkitError(
            f"{path}: several sheets have these columns ({', '.join(fitting)}). "
            "Put all the rows on one sheet, and hide or delete the others."
        )
    name = max(fitting or headers, key=lambda name: headers[name].fit)
    return "", headers[name], sheets[name]


def _decimal_marks(cells: pd.Series) -> set[str]:
    """The marks that some cell shows beyond doubt to be the decimal one."""
    shown = set()
    for mark, other in (".,", ",."):
        decimal = rf"(?:0|\d{{4,}})?[{mark}]\d+|\d+[{mark}](?:\d\d?|\d{{4,}})"
        grouped = rf"\d{{1,3}}(?:(?:[{other}]\d{{3}})+[{mark}]\d+|(?:[{other}]\d{{3}}){{2,}})"
        if cells.str.fullmatch(rf"[+-]?(?:{decimal}|{grouped})").any():
            shown.add(mark)
    return shown
