"""The sheets of an Excel workbook, as rows of text."""

import datetime as dt
import io
import re
import warnings
import zipfile
import zlib
from pathlib import Path
from typing import Any

from crackkit.errors import CrackkitError
from crackkit.typed.text import Row, check_size

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
UNREAD_SUFFIXES = (".xls", ".xlsb", ".ods", ".numbers")
MAX_UNPACKED_BYTES = 100_000_000  # about two million cells, which take 1 GB to read


def read_sheets(path: Path) -> dict[str, list[Row]]:
    """The sheets that are not hidden, by name. A formula gives the value that it had when the file was saved."""
    import openpyxl  # takes 0.2 s, which runs without a workbook are spared

    check_size(path)
    if path.suffix.lower() in UNREAD_SUFFIXES:
        raise CrackkitError(f"{path}: {path.suffix} files are not read. Save it as .xlsx or CSV.")
    try:
        with zipfile.ZipFile(content := io.BytesIO(path.read_bytes())) as packed:
            if sum(part.file_size for part in packed.infolist()) > MAX_UNPACKED_BYTES:
                raise CrackkitError(f"{path}: it unpacks to over {MAX_UNPACKED_BYTES // 10**6} MB. Save it as CSV.")
        with warnings.catch_warnings(action="ignore"):  # about styles and extensions, which are of no use here
            book = openpyxl.load_workbook(content, data_only=True, keep_links=False)
    except (zipfile.BadZipFile, zlib.error, KeyError, ValueError, TypeError, SyntaxError):
        raise CrackkitError(f"{path}: not a readable workbook. Save it again as .xlsx, without a password.") from None
    return {sheet.title: _rows(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}


def _rows(sheet: Any) -> list[Row]:
    # iter_rows would make every cell up to the last formatted one, which is often a million rows down.
    cells = {place: _text(cell) for place, cell in sheet._cells.items() if cell.value is not None}
    for merged in sheet.merged_cells.ranges:  # a cell merged down a column holds for each of its rows
        for row in range(merged.min_row, merged.max_row + 1):
            cells[row, merged.min_col] = cells.get((merged.min_row, merged.min_col), "")
    rows: dict[int, list[str]] = {}
    for (row, column), text in sorted(cells.items()):
        if text:
            own = rows.setdefault(row, [])
            own += [""] * (column - 1 - len(own)) + [text]
    return list(rows.items())


def _text(cell: Any) -> str:
    """The value in full, but spelt as the sheet shows it where that changes its meaning: 12%, or section 007."""
    value = cell.value
    if isinstance(value, dt.datetime):
        return str(value).removesuffix(" 00:00:00")
    if isinstance(value, bool) or not isinstance(value, int | float):
        return str(value).strip()
    shown = re.sub(r'"[^"]*"|\\.', "", cell.number_format)  # less any quoted text
    if "%" in shown:
        return f"{100 * value:.15g}%"
    return f"{value:.15g}".zfill(0 if shown.strip("0") else len(shown))
