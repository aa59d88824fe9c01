"""The commands that read a store."""

from pathlib import Path
from typing import Any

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


@main.command()
@options.store
@click.option("--dates", nargs=2, metavar="A B", help="The road as last seen by each of two days, or years.")
@click.option("--surveys", nargs=2, metavar="A B", help="Two surveys, such as repeat runs.")
@click.option("--snapshots", nargs=2, metavar="A B", help="Two snapshots; either may be a trial, or `current`.")
@click.option("--noise", type=click.FloatRange(0), default=5.0, show_default=True, help="Points that are no change.")
@click.option("--out", type=options.PATH, help="Write every unit's change to a .csv, .parquet or .xlsx file.")
def compare(store: Path, out: Path | None, **choices: Any) -> None:
    """Tell what changed, and whether it was the road or the model.

    With no pair given, each unit's latest survey is compared with the one before.
    """
    from crackkit.report.comparison import compare
    from crackkit.report.tables import write_table

    comparison = compare(store, **choices)
    if out:
        write_table(comparison.units, out, "changes")
    click.echo(comparison)


@main.command()
@options.store
@click.option(
    "--out", type=options.PATH, required=True, help=".gpkg, .xlsx, .csv, .parquet, .txt (HPMS), .xml (PAVER)."
)
@click.option("--table", "tables", multiple=True, help="Such as sections, units, cracks or work_list. May be repeated.")
@options.routes
@click.option("--direction", help="Only this direction.")
@click.option("--lane", help="Only this lane.")
@click.option("--state", type=click.IntRange(1, 99), help="Write HPMS rows, with this FIPS code.")
@click.option("--year", type=click.IntRange(1900, 9999), help="Their inventory year, if not the newest survey's.")
@options.units
@options.snapshot
def export(store: Path, out: Path, **choices: Any) -> None:
    """Write the latest condition for GIS, a spreadsheet, HPMS or PAVER."""
    from crackkit.report.exports import export

    click.echo(f"Wrote {export(store, out, tell=click.echo, **choices)}")


@main.command()
@options.store
@click.option("--out", type=options.PATH, default="report.html", show_default=True, help="The file to write.")
@options.routes
@click.option(
    "--pictures", type=click.IntRange(0), default=20, show_default=True, help="Picture this many worst units."
)
@click.option("--unit", "units", multiple=True, help="Picture this unit instead of the worst. May be repeated.")
@click.option("--agency", metavar="NAME", help="The name at the head of the page.")
@options.budget
@options.rules
@click.option("--currency", default="", metavar="SIGN", help="Written before each amount, such as $.")
@options.units
@options.snapshot
def report(store: Path, out: Path, **choices: Any) -> None:
    """Write the condition report: one HTML file that opens offline."""
    from crackkit.report.page import write_report

    click.echo(f"Wrote {write_report(store, out, **choices)}")


def _example_rules(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        from crackkit.report.rules import EXAMPLE_RULES

        click.echo(EXAMPLE_RULES.read_text("utf-8"), nl=False)
        context.exit()


@main.command()
@options.store
@options.budget
@options.rules
@click.option("--out", type=options.PATH, required=True, help="A .csv, .xlsx or .parquet file, with a row a section.")
@click.option("--crew", type=options.PATH, help="Also write the list of cracks to seal. An .xlsx plan has it anyway.")
@options.routes
@options.units
@options.snapshot
@click.option(
    "--example-rules",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_example_rules,
    help="Print the rules that are used without --rules, to save and edit.",
)
def plan(store: Path, out: Path, **choices: Any) -> None:
    """Choose a treatment for each section, and those that a budget should buy."""
    from crackkit.report.planning import plan

    click.echo(f"{plan(store, out, **choices)}\nWrote {out}")
