"""One question to the store, answered on the screen or in a file."""

import shutil
import sys
import tempfile
from pathlib import Path

from duckdb import DuckDBPyRelation

from crackkit.report.tables import rewritten, write_table
from crackkit.store.reader import open_store, plain_errors

SHOWN_ROWS = 200


def query(
    sql: str, store: Path | str, *, out: Path | str | None = None, csv: bool = False, snapshot: str | int | None = None
) -> None:
    """Write the result to `out`, or print it as a table or as CSV. For a data frame, use `open_store(...).sql`."""
    reader = open_store(store, snapshot)
    result = reader.relation(sql)
    if out:
        write_table(result, out, "query")
    elif csv:
        with tempfile.TemporaryDirectory() as folder:
            write_table(result, file := Path(folder, "result.csv"))
            with file.open(encoding="utf-8", newline="") as text:
                shutil.copyfileobj(text, sys.stdout)
    else:
        show(result)


def show(result: DuckDBPyRelation) -> None:
    """Print a table, whose middle is left out if it is long, as are columns that the terminal has no room for."""
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 10_000
    with plain_errors():
        shown = rewritten(result, {"double": "printf('%.7g', {})::DOUBLE"})
        shown.show(max_rows=SHOWN_ROWS, max_width=width, null_value="")
