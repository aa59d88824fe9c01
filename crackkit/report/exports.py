"""The latest condition, for GIS, spreadsheets and the Highway Performance Monitoring System."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from duckdb import DuckDBPyRelation

from crackkit.errors import CrackkitError
from crackkit.report.tables import replacing, write_table, write_tables
from crackkit.scale import MILE_M
from crackkit.store.reader import Store, literal, open_store

HPMS_SUFFIX = ".txt"
# Every survey's rows would count the same road once a survey, so these names export their `latest_` views.
LATEST = ("sections", "units", "distresses", "cracks", "hpms")
DEFAULT_TABLES = {
    ".gpkg": ["sections", "units", "cracks"],
    ".xlsx": ["sections", "units", "distresses", "work_list", "drive_again", "never_driven", "hpms"],
}
ORDER = ["route", "direction", "lane", "from_m", "unit_id", "work", "width_from_mm", "distress", "severity"]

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
    snapshot: str | int | None = None,
) -> Path:
    """Write tables to .gpkg, .xlsx, .csv or .parquet; or, given a `state`'s FIPS code, HPMS rows, also to .txt."""
    reader, out = open_store(store, snapshot), Path(out)
    suffix, wanted = out.suffix.lower(), {"route": routes, "direction": direction, "lane": lane}
    conditions = {column: among(reader, column, values) for column, values in wanted.items() if values}
    chosen = " AND ".join(conditions.values()) or "true"
    if len(conditions) > 1 and reader.sql(f"SELECT 1 FROM units WHERE {chosen} LIMIT 1").empty:
        raise CrackkitError(f"No road was surveyed with {chosen}. Leave one of those choices out.")
    names = [tables] if isinstance(tables, str) else list(tables)
    if (state is not None or suffix == HPMS_SUFFIX) and names not in ([], ["hpms"]):
        raise CrackkitError("--state and .txt are for HPMS rows. Write other tables to .csv, .xlsx, .gpkg or .parquet.")
    if suffix == HPMS_SUFFIX:
        with replacing(out) as draft:
            _hpms_rows(reader, chosen, state).to_csv(draft, sep="|", index=False)
    elif state is not None:
        write_table(_hpms_rows(reader, chosen, state), out, "hpms")
    else:
        names = names or DEFAULT_TABLES.get(suffix, ["sections"])
        if len(names) > 1:
            reader.keep("units", conditions.get("route", "true"))
            reader.keep("latest_units")
        write_tables({name: _table(reader, name, conditions, suffix == ".gpkg") for name in names}, out)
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
    order = [column for column in ORDER if column in table.columns]
    # Cracks come in survey order; sorting millions of them would cost more than writing them.
    return table.order(", ".join(order)) if order and view != "latest_cracks" else table


def _hpms_rows(store: Store, chosen: str, state: int | None) -> pd.DataFrame:
    """One value for each piece of a route: the increasing direction's, where that was surveyed."""
    if state is None:
        raise CrackkitError("HPMS rows name their state. Give its FIPS code, such as --state 54.")
    rows = store.sql(f"""
        FROM latest_hpms WHERE {chosen} AND cracking_percent IS NOT NULL
        QUALIFY direction = 'increasing' OR NOT bool_or(direction = 'increasing') OVER (PARTITION BY route)
        ORDER BY route, from_m
    """)
    if rows.empty:
        raise CrackkitError("No road has an HPMS cracking percent. The hpms table's `reason` says why.")
    if len(undated := rows[rows.survey_date.isna()]):
        raise CrackkitError(f"HPMS rows need dates. Set `date` in survey.toml of {undated.survey_id.iloc[0]}.")
    lanes = rows.direction + "/" + rows.lane
    doubled = rows[(rows.route == rows.route.shift()) & (lanes != lanes.shift()) & (rows.from_m < rows.to_m.shift())]
    if len(doubled):
        raise CrackkitError(
            f"Route {doubled.route.iloc[0]} was surveyed in several lanes or directions. HPMS takes the rightmost "
            "through lane of the inventory direction: name it with --lane and --direction."
        )
    return pd.DataFrame(
        {
            "BeginDate": rows.survey_date.dt.strftime("01/01/%Y"),
            "StateID": state,
            "RouteID": rows.route,
            "BeginPoint": (rows.from_m / MILE_M).round(3),
            "EndPoint": (rows.to_m / MILE_M).round(3),
            "DataItem": "CRACKING_PERCENT",
            "ValueNumeric": rows.cracking_percent,
            "ValueText": None,
            "ValueDate": rows.survey_date.dt.strftime("%m/%d/%Y"),
            "Comments": None,
        }
    ).query("EndPoint > BeginPoint")
