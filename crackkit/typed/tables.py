"""Tables that people type or save from spreadsheets: positions, sections, distresses."""

import csv
import io
import re
import unicodedata
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from difflib import get_close_matches
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from crackkit.errors import CrackkitError
from crackkit.scale import FOOT_M, MILE_M
from crackkit.typed.times import BadTime, parse_times

MAX_BYTES = 200_000_000  # about two million rows
HEADER_WITHIN_ROWS = 50
BLANKS = ("", "-", "na", "n/a", "#n/a", "nan", "null", "none")
METRES_PER = {"m": 1.0, "km": 1000.0, "mi": MILE_M, "ft": FOOT_M}


def read_text(path: Path) -> str:
    """A UTF-8 file, with or without a byte-order mark."""
    if not path.is_file():
        raise CrackkitError(f"{path}: no such file. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise CrackkitError(f"{path}: the file is larger than {MAX_BYTES // 10**6} MB. Split it.")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CrackkitError(
            f"{path}, line {line}: the text is not UTF-8. Save the file as UTF-8 (in Excel: CSV UTF-8)."
        ) from None


def heading_key(heading: str) -> str:
    """What is left of a column's heading when case, spaces and punctuation are set aside.

    >>> heading_key(" Chainage (m)") == heading_key("chainage_m")
    True
    """
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())


@dataclass(frozen=True)
class Table:
    """The wanted columns of a file, as stripped text. Every Series is indexed by line number."""

    path: Path
    cells: pd.DataFrame
    headings: dict[str, str]  # each wanted column as the file spells it
    separator: str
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
        if len(marks) == 1:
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
    """Read the `columns` of a file separated by commas, semicolons, tabs or bars.

    `columns` lists the names wanted, or maps each to the other headings that it goes by, best first. The header is
    the first row with the `required` ones. Titles above it, blank rows, # comments and other columns are passed over.
    `renamed` holds the headings that a user has named: such a column must be there, under that heading.
    """
    path = Path(path)
    text = read_text(path)
    spellings = {name: [name, *(columns[name] if isinstance(columns, Mapping) else ())] for name in columns}
    spellings |= {name: [heading] for name, heading in (renamed or {}).items()}
    required = list(dict.fromkeys([*required, *(renamed or ())]))
    separator, header_line, header, places = _find_header(path, text, spellings, required)
    unread = [heading for place, heading in enumerate(header) if heading and place not in places.values()]
    _refuse_misspelt(f"{path}, line {header_line}", unread, spellings, places)
    width = max(place for place, heading in enumerate(header) if heading) + 1
    rows = {}
    for line, row in _rows(path, text, separator):
        if line <= header_line or row == header or (row[0].startswith("#") and not any(row[1:])):
            continue
        if any(row[width:]):
            raise CrackkitError(
                f"{path}, line {line}: {len(row)} cells under {width} headings. "
                f"Put quotes round any value that holds {separator!r}."
            )
        rows[line] = [row[place] if place < len(row) else "" for place in places.values()]
    cells = pd.DataFrame(list(rows.values()), index=list(rows), columns=list(places), dtype="str")
    return Table(path, cells, {name: header[place] for name, place in places.items()}, separator, unread)


def _rows(path: Path, text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line, unpaired = 1, text.count('"') % 2
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cell.count("\n") + unpaired > 1 and separator in cell for cell in cells):
                raise csv.Error("a quote swallows the rows below")
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise CrackkitError(f"{path}, line {line}: {error}. Look for an unclosed quote.") from None


def _find_header(
    path: Path, text: str, spellings: Mapping[str, Sequence[str]], required: Collection[str]
) -> tuple[str, int, list[str], dict[str, int]]:
    """The separator, line, cells and column places of the row near the top that names the most wanted columns."""
    top = "".join(islice(io.StringIO(text), HEADER_WITHIN_ROWS))
    candidates = []
    for separator in ",;\t|":
        for line, written in enumerate(top.split("\n"), 1):
            row = [
                cell.strip()
                for cell in next(csv.reader([written[:50_000]], delimiter=separator, skipinitialspace=True))
            ]
            keys = [heading_key(cell) for cell in row]
            found = {name: [key for key in map(heading_key, known) if key in keys] for name, known in spellings.items()}
            candidates.append((separator, line, row, {name: keys.index(key[0]) for name, key in found.items() if key}))
    separator, line, header, places = max(candidates, key=lambda candidate: (len(candidate[3]), len(candidate[2])))
    if not text.strip():
        raise CrackkitError(f"{path}: the file is empty. Expected the columns {', '.join(required or spellings)}.")
    if missing := [spellings[name][0] for name in required or ([] if places else spellings) if name not in places]:
        found_here = ", ".join(header)[:200]
        raise CrackkitError(f"{path}, line {line}: no column {', '.join(missing)}. The headings are: {found_here}.")
    keys = [heading_key(cell) for cell in header]
    if twice := [header[place] for place in places.values() if keys.count(keys[place]) > 1]:
        raise CrackkitError(f'{path}, line {line}: two columns are headed "{twice[0]}". Remove or rename one.')
    return separator, line, header, places


def _refuse_misspelt(
    place: str, unread: Sequence[str], spellings: Mapping[str, Sequence[str]], found: Collection[str]
) -> None:
    """A slip in the heading of an optional column would drop it unnoticed."""
    known = {heading_key(spelling): name for name, own in spellings.items() for spelling in own}
    for heading in unread:
        # One letter in six or more. "altitude" is no slip for "latitude".
        like = get_close_matches(heading_key(heading), known, 1, cutoff=0.91)
        if like and known[like[0]] not in found:
            raise CrackkitError(f'{place}: "{heading}" is not a column. Did you mean {known[like[0]]}? Rename it.')


def _decimal_marks(cells: pd.Series) -> set[str]:
    """The marks that some cell shows beyond doubt to be the decimal one."""
    shown = set()
    for mark, other in (".,", ",."):
        decimal = rf"(?:0|\d{{4,}})?[{mark}]\d+|\d+[{mark}](?:\d\d?|\d{{4,}})"
        grouped = rf"\d{{1,3}}(?:(?:[{other}]\d{{3}})+[{mark}]\d+|(?:[{other}]\d{{3}}){{2,}})"
        if cells.str.fullmatch(rf"[+-]?(?:{decimal}|{grouped})").any():
            shown.add(mark)
    return shown
