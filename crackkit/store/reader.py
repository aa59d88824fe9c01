"""SQL and data frames from one pinned snapshot."""

import glob
import re
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

import duckdb

from crackkit.distresses import DISTRESSES, RATINGS
from crackkit.errors import CrackkitError
from crackkit.store.snapshots import ACCEPTED, FORMAT, Snapshot, pin, survey_rows

if TYPE_CHECKING:
    import pandas as pd

_VIEWS = "".join(files("crackkit.store").joinpath(name).read_text("utf-8") for name in ("views.sql", "trends.sql"))
_VIEWS = re.sub(r"--.*", "", _VIEWS)
_RATED = " ".join(f"WHEN pci >= {lowest} THEN '{name}'" for name, lowest in reversed(RATINGS.items()))
_TYPES = ", ".join(str((d.name, d.surface, d.number, d.unit, d.title)) for d in DISTRESSES.values())
_VIEWS += f"""CREATE MACRO rating_of(pci) AS CASE {_RATED} END;
CREATE VIEW distress_types AS FROM (VALUES {_TYPES}) AS t(distress, surface, number, quantity_unit, title);"""
_CORRECTED = ("units", "sections", "distresses", "cracks", "regions", "slabs", "hpms")
_DEFINITION = re.compile(r"CREATE (?:VIEW|MACRO) (\w+)[^;]*")


class Store:
    """The tables and views of one snapshot. Whatever is published later, its answers stay the same."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        # DuckDB would spill into the working folder, and draw a progress bar among the rows that are printed.
        spill = Path(tempfile.gettempdir(), f"crackkit-{uuid.uuid4().hex}")
        self._connection = duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": str(spill)})
        self._connection.execute("SET enable_progress_bar = false; SET parquet_metadata_cache = true")
        self._unmade = {found[1]: found[0] for found in _DEFINITION.finditer(_VIEWS)} | _stored(snapshot)
        if snapshot.manifest["format"] < FORMAT:
            self._add_new_columns()
        self.names = [name for name, statement in self._unmade.items() if statement.startswith("CREATE VIEW")]

    def __repr__(self) -> str:
        return f"<Store {self.snapshot.store}, snapshot {self.snapshot.name}: {', '.join(self.names)}>"

    def table(self, name: str) -> "pd.DataFrame":
        """A whole table or view, by one of `names`."""
        return self.sql(f"FROM {self.checked(name)}")

    __getitem__ = table

    def sql(self, query: str, parameters: Any = None) -> "pd.DataFrame":
        """The result of a DuckDB query. `parameters` fill its `?` (a list) or `$name` (a dict); geometry is WKB."""
        with plain_errors():
            relation = self.relation(query, parameters)
            frame = relation.df()
        for column, kind in zip(frame, relation.types, strict=True):
            if str(kind).startswith(("GEOMETRY", "BLOB")):  # shapely takes bytes, and DuckDB gives bytearrays
                frame[column] = [bytes(cell) if isinstance(cell, bytearray) else None for cell in frame[column]]
        return frame

    def relation(self, query: str, parameters: Any = None) -> duckdb.DuckDBPyRelation:
        """The query, not yet run, for results that are too large for a data frame."""
        with plain_errors():
            if not self._only_reads(query):
                raise CrackkitError("The store is read-only: give one query, such as SELECT * FROM latest_sections.")
            # A query that names nothing of ours is asking what there is, or has a typo that DuckDB can then correct.
            self._make(query if _words(query) & set(self.names) else " ".join(self._unmade))
            return self._connection.sql(query, params=parameters)

    def keep(self, view: str, where: str = "true") -> None:
        """Work a view out once and hold these rows of it in memory, for a job that asks it many questions."""
        with plain_errors():
            self._make(f"{self.checked(view)} {where}")
            self._connection.execute(f"CREATE TEMP TABLE IF NOT EXISTS {view} AS FROM {view} WHERE {where}")
            self._connection.execute(f"CREATE OR REPLACE VIEW memory.{view} AS FROM temp.{view}")

    def checked(self, name: str) -> str:
        if name not in self.names:
            raise CrackkitError(f"The store has no table {name!r}. It has {', '.join(self.names)}.")
        return name

    def _add_new_columns(self) -> None:
        """What has been added since the release that wrote the snapshot reads as null, or as an empty table."""
        from crackkit.store.schemas import SCHEMAS, table_of

        for name, schema in SCHEMAS.items():
            rows = survey_rows(self.snapshot.surveys) if name == "surveys" else []
            self._connection.register(f"_{name}_today", table_of(rows, schema))
            stored = self._unmade.get(name)
            self._unmade[name] = f"{stored} UNION ALL BY NAME" if stored else f"CREATE VIEW {name} AS"
            self._unmade[name] += f" FROM _{name}_today"

    def _only_reads(self, query: str) -> bool:
        kinds = [statement.type for statement in self._connection.extract_statements(query)]
        if kinds != [duckdb.StatementType.MULTI]:
            return kinds == [duckdb.StatementType.SELECT]
        # Whatever holds a PIVOT is a MULTI statement, a COPY too. Only a query can stand in brackets.
        try:
            return bool(self._connection.extract_statements(f"FROM ({query.rstrip().rstrip(';')}\n)"))
        except duckdb.ParserException:
            return False

    def _make(self, text: str) -> None:
        """Define only what a statement names: each table means listing a folder of perhaps thousands of files."""
        for name in _words(text):
            if statement := self._unmade.pop(name, None):
                self._make(re.sub("'[^']*'", "", statement))
                self._connection.execute(statement)


def open_store(path: Path | str, snapshot: str | int | None = None) -> Store:
    """Pin the current snapshot, or a named one."""
    return Store(pin(path, snapshot))


@contextmanager
def plain_errors() -> Iterator[None]:
    """DuckDB's own message names the place and the cause."""
    try:
        yield
    except duckdb.Error as error:
        raise CrackkitError(" ".join(str(error).split("\n\nLINE")[0].split())) from error


def literal(text: object) -> str:
    """Text as an SQL string, for the places that take no parameter.

    >>> print(literal("King's Road"))
    'King''s Road'
    """
    return "'" + str(text).replace("'", "''") + "'"


def _stored(snapshot: Snapshot) -> dict[str, str]:
    """The definitions that depend on the snapshot, by name."""

    def parquet(folder: Path, pattern: str) -> str:
        # With hive partitioning, an x=y anywhere in the store's path would become a column.
        return f"read_parquet({literal(Path(glob.escape(str(folder)), pattern))}, hive_partitioning = false)"

    def agencys(file: str | None, **types: str) -> str:
        """These columns of one of the agency's files. Those that it lacks are null."""
        rows = f"SELECT {', '.join(f'NULL AS {name}' for name in types)} WHERE false"
        rows += f" UNION ALL BY NAME FROM {parquet(snapshot.store / 'inputs', file)}" if file else ""
        return f"SELECT {', '.join(f'{name}::{kind} AS {name}' for name, kind in types.items())} FROM ({rows})"

    setup, ids = snapshot.setup, dict.fromkeys(["section_id", "name", "street", "branch_id", "network_id"], "TEXT")
    road = agencys(setup.network_file, route="TEXT", from_m="DOUBLE", to_m="DOUBLE", **ids)
    work = agencys(setup.work_file, section_id="TEXT", route="TEXT", date="DATE", treatment="TEXT")
    entries = snapshot.manifest["surveys"].items()
    left_out = [literal(name) for name, entry in entries if entry.get("state", ACCEPTED) != ACCEPTED]
    corrected = {name: entry["machine_run_id"] for name, entry in entries if entry.get("machine_run_id")}

    def uncorrected(table: str) -> str:
        """A corrected survey's own run is kept beside the one that is published."""
        own = [
            file
            for run_id in corrected.values()
            if (file := snapshot.store / f"runs/{run_id}/{table}.parquet").exists()
        ]
        files = f"[{', '.join(literal(glob.escape(str(file))) for file in own)}]"
        theirs = f" UNION ALL BY NAME FROM read_parquet({files}, hive_partitioning = false, union_by_name = true)"
        return f"FROM {table} WHERE {_not_among(map(literal, corrected))}" + theirs * bool(own)

    return {
        **{f"machine_{name}": f"CREATE VIEW machine_{name} AS {uncorrected(name)}" for name in _CORRECTED},
        "is_accepted": f"CREATE MACRO is_accepted(survey_id) AS {_not_among(left_out)}",
        "recorded_work": f"CREATE VIEW recorded_work AS {work}",
        **{
            name: f"CREATE VIEW {name} AS FROM {parquet(snapshot.table(name), '*.parquet')}" for name in snapshot.tables
        },
        "agency_road": f"CREATE VIEW agency_road AS {road}",
        "min_coverage": f"CREATE MACRO min_coverage() AS {setup.scoring['min_coverage']:f}",
    }


def _not_among(literals: Iterable[str]) -> str:
    return f"survey_id NOT IN ({', '.join(names)})" if (names := list(literals)) else "true"


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
