from pathlib import Path
from typing import Any

import click

from crackkit.cli import main, options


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
