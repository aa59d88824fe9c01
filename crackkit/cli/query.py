from pathlib import Path

import click

from crackkit.cli import main, options


@main.command()
@click.argument("sql")
@options.store
@click.option("--out", type=options.PATH, help="Write the result to a .csv, .parquet, .xlsx or .gpkg file.")
@click.option("--csv", is_flag=True, help="Print CSV instead of a table.")
@options.snapshot
def query(sql: str, store: Path, out: Path | None, csv: bool, snapshot: str | None) -> None:
    """Ask the store a question in DuckDB's SQL.

    "SHOW TABLES" lists the tables and views, and "DESCRIBE latest_sections" the columns of one.
    """
    from crackkit.report.queries import query

    query(sql, store, out=out, csv=csv, snapshot=snapshot)
