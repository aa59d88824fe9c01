from pathlib import Path
from typing import Any

import click

from crackkit.cli import main, options


@main.command()
@options.store
@click.option("--out", type=options.PATH, required=True, help="A .gpkg, .xlsx, .csv or .parquet file; .txt is HPMS.")
@click.option("--table", "tables", multiple=True, help="Such as sections, units, cracks or work_list. May be repeated.")
@click.option("--route", "routes", multiple=True, help="Only this route. May be repeated.")
@click.option("--direction", help="Only this direction.")
@click.option("--lane", help="Only this lane.")
@click.option("--state", type=click.IntRange(1, 99), help="Write HPMS rows, with this FIPS code.")
@click.option("--year", type=click.IntRange(1900, 9999), help="Their inventory year, if not the newest survey's.")
@options.snapshot
def export(store: Path, out: Path, **choices: Any) -> None:
    """Write the latest condition for GIS, a spreadsheet or HPMS."""
    from crackkit.report.exports import export

    click.echo(f"Wrote {export(store, out, tell=click.echo, **choices)}")
