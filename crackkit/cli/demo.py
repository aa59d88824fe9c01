import os
from pathlib import Path

import click

from crackkit.cli import main, options


@main.command()
@click.option("--out", type=options.PATH, default="crackkit-demo", show_default=True, help="The folder to work in.")
def demo(out: Path) -> None:
    """Generate a survey with known cracks, ingest it, and write its report."""
    click.echo("Drawing a cracked road, and driving it...", err=True)
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    from crackkit.demo import run_demo

    click.echo(run_demo(out))
