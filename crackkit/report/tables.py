"""Tables to files, in the format that the suffix names. A file appears whole or not at all."""

import errno
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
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
# WKB's codes for a line, a point and a polygon. That for several of them is 3 more.
_MULTIPLES = {2: "MultiLineString", 1: "MultiPoint", 3: "MultiPolygon"}


def write_table(table: "pd.DataFrame | Relation", path: Path | str, name: str = "table") -> None:
    """As .csv, .parquet, .xlsx or .gpkg; `name` is that of the sheet or layer."""
    write_tables({name: table if isinstance(table, Relation) else duckdb.connect().from_df(table)}, path)


def write_tables(tables: dict[str, Relation], path: Path | str) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in _WRITERS:
        raise CrackkitError(f"{path}: the format follows the suffix, which must be one of {', '.join(_WRITERS)}.")
    if len(tables) > 1 and suffix in (".csv", ".parquet"):
        raise CrackkitError(f"{path}: a {suffix} file holds one table. Name one, or write .xlsx or .gpkg.")
    with replacing(Path(path)) as draft, plain_errors(), _as_os_error(duckdb.IOException):
        _WRITERS[suffix](tables, draft)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """`drafting`, for a path that the user chose."""
    if any(
        up.name in ("snapshots", "corrections", *WORK_FOLDERS) and up.with_name("CURRENT").exists()
        for up in path.resolve().parents
    ):
        raise CrackkitError(f"{path} is among a store's own files, which never change. Write it elsewhere.")
    if path.is_dir():
        raise CrackkitError(f"{path} is a folder. Name a file.")
    try:
        with drafting(path) as draft:
            yield draft
    except OSError as error:
        raise CrackkitError(
            f"{path} could not be written: {error.strerror or error}. "
            "Check that its disk has room and that you may write there, or name another place."
        ) from error


@contextmanager
def _as_os_error(*kinds: type[Exception]) -> Iterator[None]:
    """Each library has its own errors for a file that cannot be written."""
    try:
        yield
    except kinds as error:
        full = [text for text in map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)) if text in str(error)]
        raise OSError(full[0] if full else str(error).split(" failed: ")[-1]) from error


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
    book = xlsxwriter.Workbook(path, options | {"tmpdir": path.parent})
    with _as_os_error(xlsxwriter.exceptions.FileCreateError), book:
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

    for name, table in tables.items():
        plain, spatial = {"nested": "{}::VARCHAR", "hugeint": "{}::BIGINT", "decimal": "{}::DOUBLE"}, {}
        if shapes := [place for place, kind in enumerate(table.types) if kind.id == "geometry"]:
            declared, plain["geometry"] = _one_kind(table.select(f"#{shapes[0] + 1} AS shape"))
            spatial = {"geometry_name": table.columns[shapes[0]], "geometry_type": declared, "crs": "EPSG:4326"}
        batches = rewritten(table, plain).to_arrow_reader(BATCH_ROWS)
        with _as_os_error(pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError):
            # Older GIS programs warn of the newest version.
            pyogrio.write_arrow(batches, path, name, "GPKG", dataset_options={"VERSION": "1.2"}, **spatial)
            # GDAL finishes a layer as it closes the file, and reports no failure there.
            if not pyogrio.read_info(path, name)["capabilities"]["fast_spatial_filter"] and spatial:
                raise OSError(f"the index of {name} was left unfinished")


def _one_kind(shapes: Relation) -> tuple[str, str]:
    """GIS programs want one kind of geometry in a layer: its name, and the SQL that makes a shape WKB of that kind."""
    found = shapes.filter("shape IS NOT NULL").select("ST_AsWKB(shape)[2:5]").distinct().fetchall()
    codes = {int.from_bytes(code, "little") for (code,) in found}
    if codes == {1}:
        return "Point", "ST_AsWKB({})"
    for code, name in _MULTIPLES.items():
        if codes <= {code, code + 3}:
            # A shape behind this header is a multiple of one part.
            header = f"unhex('010{code + 3}00000001000000')"
            return name, f"if(ST_AsWKB({{}})[2:2] = unhex('0{code}'), {header}, ''::BLOB) || ST_AsWKB({{}})"
    return "Unknown", "ST_AsWKB({})"


_WRITERS: dict[str, Callable[[dict[str, Relation], Path], None]] = {
    ".csv": _write_csv,
    ".parquet": _write_parquet,
    ".xlsx": _write_excel,
    ".gpkg": _write_geopackage,
}
