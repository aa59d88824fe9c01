"""Tables to files, in the format that the suffix names. A file appears whole or not at all."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb
from duckdb import DuckDBPyRelation as Relation

from crackkit.drafts import drafting
from crackkit.errors import CrackkitError
from crackkit.store.pruning import WORK_FOLDERS
from crackkit.store.reader import plain_errors

if TYPE_CHECKING:
    import pandas as pd

EXCEL_ROWS = 1_048_575
BATCH_ROWS = 65_536


def write_table(table: "pd.DataFrame | Relation", path: Path | str, name: str = "table") -> None:
    """As .csv, .parquet, .xlsx or .gpkg; `name` is that of the sheet or layer."""
    write_tables({name: table if isinstance(table, Relation) else duckdb.connect().from_df(table)}, path)


def write_tables(tables: dict[str, Relation], path: Path | str) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise CrackkitError(f"{path}: the format follows the suffix, which must be one of {', '.join(_WRITERS)}.")
    if len(tables) > 1 and suffix in (".csv", ".parquet"):
        raise CrackkitError(f"{path}: a {suffix} file holds one table. Name one, or write .xlsx or .gpkg.")
    with replacing(Path(path)) as draft, plain_errors():
        _WRITERS[suffix](tables, draft)


def replacing(path: Path) -> AbstractContextManager[Path]:
    """`drafting`, for a path that the user chose."""
    if any(
        up.name in ("snapshots", *WORK_FOLDERS) and up.with_name("CURRENT").exists() for up in path.resolve().parents
    ):
        raise CrackkitError(f"{path} is among a store's own files, which never change. Write it elsewhere.")
    if path.is_dir():
        raise CrackkitError(f"{path} is a folder. Name a file.")
    return drafting(path)


def rewritten(relation: Relation, expressions: Mapping[str, str | None]) -> Relation:
    """Apply an SQL expression to each column of a type: `{}` is the column, and None drops it. `nested` is any list."""
    columns = []
    for position, (name, kind) in enumerate(zip(relation.columns, relation.types, strict=True), 1):
        key = "nested" if kind.id in ("list", "array", "struct", "map") else kind.id
        if expression := expressions.get(key, "{}"):
            quoted = name.replace('"', '""')
            columns.append(f'{expression.replace("{}", f"#{position}")} AS "{quoted}"')
    return relation.select(", ".join(columns))


def _write_csv(tables: dict[str, Relation], path: Path) -> None:
    # Spreadsheets run a cell that starts with one of these as a formula, unless an apostrophe comes first.
    text = (
        r"CASE WHEN regexp_matches({}, '^[=+\-@\t\r]') AND try_cast({} AS DOUBLE) IS NULL THEN '''' || {} ELSE {} END"
    )
    (table,) = tables.values()
    rewritten(table, {"varchar": text, "blob": "hex({})"}).write_csv(str(path), header=True)


def _write_parquet(tables: dict[str, Relation], path: Path) -> None:
    (table,) = tables.values()
    table.write_parquet(str(path), compression="zstd")


def _write_excel(tables: dict[str, Relation], path: Path) -> None:
    import xlsxwriter

    plain = dict.fromkeys(["nested", "timestamp with time zone", "uuid", "interval"], "{}::VARCHAR")
    options = {"constant_memory": True, "nan_inf_to_errors": True, "default_date_format": "yyyy-mm-dd"}
    with xlsxwriter.Workbook(path, options) as book:
        for name, table in tables.items():
            table = rewritten(table, {**plain, "geometry": None, "blob": None})
            rows = table.limit(EXCEL_ROWS + 1).fetchall()
            if len(rows) > EXCEL_ROWS:
                raise CrackkitError(f"{name} has more than Excel's {EXCEL_ROWS:,} rows. Write .csv, .parquet or .gpkg.")
            sheet = book.add_worksheet(name)
            # Left to itself, the library makes formulas and links of some text.
            sheet.add_write_handler(str, type(sheet).write_string)
            for column, heading in enumerate(table.columns):
                sheet.set_column(column, column, 32 if heading == "unit_id" else max(len(heading) + 4, 12))
            sheet.write_row(0, 0, table.columns, book.add_format({"bold": True}))
            sheet.freeze_panes(1, 0)
            sheet.autofilter(0, 0, len(rows), len(table.columns) - 1)
            for number, row in enumerate(rows, 1):
                sheet.write_row(number, 0, row)


def _write_geopackage(tables: dict[str, Relation], path: Path) -> None:
    import pyogrio

    # GIS programs want one kind of geometry in a layer. A WKB line behind this header is a multi-line of one part.
    multi = r"CASE WHEN ST_AsWKB({})[2:2] = '\x02' THEN unhex('010500000001000000') ELSE '' END || ST_AsWKB({})"
    plain = {"geometry": multi, "nested": "{}::VARCHAR", "hugeint": "{}::BIGINT", "decimal": "{}::DOUBLE"}
    spatial = {"geometry_type": "MultiLineString", "crs": "EPSG:4326"}
    for name, table in tables.items():
        batches = rewritten(table, plain).to_arrow_reader(BATCH_ROWS)
        lines = [column for column, kind in zip(table.columns, table.types, strict=True) if kind.id == "geometry"]
        pyogrio.write_arrow(batches, path, name, "GPKG", **({"geometry_name": lines[0], **spatial} if lines else {}))


_WRITERS: dict[str, Callable[[dict[str, Relation], Path], None]] = {
    ".csv": _write_csv,
    ".parquet": _write_parquet,
    ".xlsx": _write_excel,
    ".gpkg": _write_geopackage,
}
