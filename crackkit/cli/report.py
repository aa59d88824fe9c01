from pathlib import Path
from typing import Any

import click

from crackkit.cli import main, options


@main.command()
@options.store
@click.option("--out", type=options.PATH, default="report.html", show_default=True, help="The file to write.")
@click.option("--route", "routes", multiple=True, help="Only this route. May be repeated.")
@click.option(
    "--pictures", type=click.IntRange(0), default=20, show_default=True, help="Picture this many worst units."
)
@click.option("--unit", "units", multiple=True, help="Picture this unit instead of the worst. May be repeated.")
@options.snapshot
def report(store: Path, out: Path, **choices: Any) -> None:
    """Write the condition report: one HTML file that opens offline."""
    from crackkit.report.page import write_report

    click.echo(f"Wrote {write_report(store, out, **choices)}")
