"""Text files, and the rows of those that are separated by commas or the like."""

import csv
import io
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from crackkit.errors import CrackkitError

MAX_BYTES = 200_000_000  # about two million rows

Row = tuple[int, list[str]]  # a line's number, and its stripped cells


def check_size(path: Path) -> None:
    if not path.is_file():
        raise CrackkitError(f"{path}: no such file. Check the path.")
    if path.stat().st_size > MAX_BYTES:
        raise CrackkitError(f"{path}: the file is larger than {MAX_BYTES // 10**6} MB. Split it.")


def read_text(path: Path) -> str:
    """A UTF-8 file, with or without a byte-order mark."""
    check_size(path)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise CrackkitError(
            f"{path}, line {line}: the text is not UTF-8. Save the file as UTF-8 (in Excel: CSV UTF-8)."
        ) from None


def top_rows(text: str, separator: str, count: int) -> Iterator[Row]:
    """The first lines, each split by itself, so that a stray quote in a title hides no header."""
    for line, written in enumerate(islice(io.StringIO(text), count), 1):
        cells = next(csv.reader([written[:50_000]], delimiter=separator, skipinitialspace=True))
        yield line, [cell.strip() for cell in cells]


def separated_rows(path: Path, text: str, separator: str) -> Iterator[Row]:
    """The rows that are not blank."""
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
