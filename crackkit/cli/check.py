"""crackkit check"""

from pathlib import Path

import click

from crackkit.cli import main, options


@main.command()
@click.argument("folder", type=options.PATH)
@options.mm_per_px
@options.rig
@click.option("--all", "decode_all", is_flag=True, help="Decode every frame of a large survey, not a sample.")
def check(folder: Path, mm_per_px: str | None, rig: Path | None, decode_all: bool) -> None:
    """Say what a delivery holds and what is wrong with it, without processing it."""
    from crackkit.survey.check import check_survey

    found = check_survey(folder, mm_per_px=mm_per_px, rig=rig, decode_all=decode_all)
    click.echo(found)
    if found.problems:
        raise SystemExit(1)
