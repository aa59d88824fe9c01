"""The latest condition, for GIS, spreadsheets, PAVER and the Highway Performance Monitoring System."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from duckdb import DuckDBPyRelation

from crackkit.errors import CrackkitError
from crackkit.report.styles import styles_of
from crackkit.report.tables import replacing, write_table, write_tables
from crackkit.report.us_units import UnitSystem, in_us_units, is_us
from crackkit.store.reader import Store, literal, open_store

log = logging.getLogger(__name__)

HPMS_SUFFIX, PAVER_SUFFIX = ".txt", ".xml"
# Every survey's rows would count the same road once a survey, so these names export their `latest_` views.
LATEST = ("sections", "units", "distresses", "cracks", "regions", "slabs", "frames", "hpms")
DEFAULT_TABLES = {
    ".gpkg": ["sections", "units", "cracks", "regions", "slabs", "frames"],
    ".xlsx": ["sections", "units", "distresses", "work_list", "drive_again", "never_driven", "hpms"],
}
ORDER = [
    "route",
    "direction",
    "lane",
    "from_m",
    "chainage_m",
    "unit_id",
    "work",
    "kind",
    "width_from_mm",
    "distress",
    "severity",
]

# A section's line is the lines of its units, joined as well-known text.
_SECTIONS_WITH_LINES = """(
    SELECT s.*, geometry FROM latest_sections s LEFT JOIN (
        SELECT section_id, route, direction, lane,
            ('MULTILINESTRING (' || string_agg(replace(geometry::VARCHAR, 'LINESTRING', ''), ',' ORDER BY from_m)
            || ')')::GEOMETRY AS geometry
        FROM latest_units WHERE geometry IS NOT NULL GROUP BY section_id, route, direction, lane
    ) USING (section_id, route, direction, lane)
)"""


def export(
    store: Path | str,
    out: Path | str,
    tables: Sequence[str] = (),
    *,
    routes: Sequence[str] = (),
    direction: str | None = None,
    lane: str | None = None,
    state: int | None = None,
    year: int | None = None,
    system: UnitSystem = "metric",
    snapshot: str | int | None = None,
    tell: Callable[[str], object] = log.warning,
) -> Path:
    """Write tables to .gpkg, .xlsx, .csv or .parquet, or PAVER inspections to .xml.

    Given a `state`'s FIPS code, it writes the HPMS rows of one inventory `year`, also to .txt.
    `tell` is given a line for each cause of road being left out of those, or of the inspections.
    """
    reader, out, us = open_store(store, snapshot), Path(out), is_us(system)
    suffix, wanted = out.suffix.lower(), {"route": routes, "direction": direction, "lane": lane}
    conditions = {column: among(reader, column, values) for column, values in wanted.items() if values}
    chosen = " AND ".join(conditions.values()) or "true"
    if len(conditions) > 1 and reader.sql(f"SELECT 1 FROM units WHERE {chosen} LIMIT 1").empty:
        raise CrackkitError(f"No road was surveyed with {chosen}. Leave one of those choices out.")
    names = [tables] if isinstance(tables, str) else list(tables)
    if suffix == PAVER_SUFFIX:
        from crackkit.report.paver import write_paver

        if names or state is not None or year is not None:
            raise CrackkitError(".xml is for PAVER inspections. Leave out --table, --state and --year.")
        for line in write_paver(reader, out, chosen, us):
            tell(line)
    elif state is not None or year is not None or suffix == HPMS_SUFFIX:
        from crackkit.report.hpms import hpms_rows

        if names not in ([], ["hpms"]):
            raise CrackkitError(
                "--state, --year and .txt are for HPMS rows. Write other tables to .csv, .xlsx, .gpkg or .parquet."
            )
        rows, left_out = hpms_rows(reader, chosen, conditions.get("route", "true"), state, year)
        if suffix == HPMS_SUFFIX:
            with replacing(out) as draft:
                rows.to_csv(draft, sep="|", index=False)
        else:
            write_table(rows, out, "hpms")
        for line in left_out:
            tell(line)
    else:
        names = names or DEFAULT_TABLES.get(suffix, ["sections"])
        if len(names) > 1:
            reader.keep("units", conditions.get("route", "true"))
            reader.keep("latest_units")
        found = {name: _table(reader, name, conditions, suffix == ".gpkg") for name in names}
        found = {name: in_us_units(table) for name, table in found.items()} if us else found
        write_tables(found | (styles_of(names) if suffix == ".gpkg" else {}), out)
    return out


def among(store: Store, column: str, values: Sequence[str] | str) -> str:
    """The SQL condition that a column of `units` has one of these values; with none, that is always so."""
    values = [values] if isinstance(values, str) else values
    if not values:
        return "true"
    known = store.sql(f"SELECT DISTINCT {column} FROM units ORDER BY 1")[column].tolist()
    if unknown := [value for value in values if str(value) not in known]:
        raise CrackkitError(f"The store has no {column} {unknown[0]!r}. It has {', '.join(known[:20])}.")
    return f"{column} IN ({', '.join(map(literal, values))})"


def _table(store: Store, name: str, conditions: dict[str, str], spatial: bool) -> DuckDBPyRelation:
    view = store.checked(f"latest_{name}" if name in LATEST else name)
    table = store.relation(f"FROM {_SECTIONS_WITH_LINES if spatial and view == 'latest_sections' else view}")
    if conditions and "route" not in table.columns:
        raise CrackkitError(f"{name} has no route or lane to choose by. Export all of it, or use crackkit query.")
    for column in conditions.keys() & table.columns:
        table = table.filter(conditions[column])
    if {"pci", "crack_pci"} <= set(table.columns):  # it leads, but the stored tables have it after crack_pci
        first, second = sorted(map(table.columns.index, ("pci", "crack_pci")))
        columns = list(table.columns)
        columns[first], columns[second] = "pci", "crack_pci"
        table = table.select(*columns)
    order = [column for column in ORDER if column in table.columns]
    # Cracks come in survey order; sorting millions of them would cost more than writing them.
    return table.order(", ".join(order)) if order and view != "latest_cracks" else table
