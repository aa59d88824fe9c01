"""The commands with which a person checks the results, corrects them, and accepts or refuses a delivery."""

from pathlib import Path
from typing import Any

import click

from crackkit.cli import main, options

_author = click.option("--author", metavar="NAME", help="Who is to be named for it; by default the login name.")
_reason = click.option("--reason", metavar="TEXT", help="Why, for the surveys table.")


@main.command()
@click.argument("survey")
@options.store
@_reason
@_author
def accept(survey: str, **choices: Any) -> None:
    """Let a held, withdrawn or control survey count in the network's condition."""
    from crackkit.store.acceptance import accept

    click.echo(f"{survey} is accepted. Published snapshot {accept(survey, **choices).name}.")


@main.command()
@click.argument("survey")
@options.store
@_reason
@_author
def withdraw(survey: str, **choices: Any) -> None:
    """Take a survey out of the network's condition. Its tables can still be queried."""
    from crackkit.store.acceptance import withdraw

    click.echo(f"{survey} is withdrawn. Published snapshot {withdraw(survey, **choices).name}.")


@main.command()
@click.argument("file", type=options.PATH, required=False)
@options.store
@click.option("--undo", multiple=True, metavar="ID", help="Undo the correction with this id. May be repeated.")
@_author
def correct(file: Path | None, **choices: Any) -> None:
    """Add a table of corrections, and score again.

    FILE has the columns action (remove, regrade, add or exclude) and survey_id. To remove or regrade, give a crack_id
    or region_id. To add or exclude, give route, from_m and to_m. Add distress, severity, quantity and note.
    """
    if not file and not choices["undo"]:
        raise click.UsageError("Give a FILE of corrections, or --undo.")
    from crackkit.review.correcting import correct

    click.echo(correct(file, **choices))


@main.command()
@options.store
@click.option("--sample", type=float, metavar="PERCENT", help="Audit this share of the units, drawn at random.")
@click.option("--seed", default=0, show_default=True, help="Of the sample.")
@click.option("--survey", "surveys", multiple=True, help="Only this survey, even if it is held. May be repeated.")
@click.option("--route", "routes", multiple=True, help="Only this route. May be repeated.")
@_author
@click.option("--port", type=click.IntRange(0, 65535), help="On 127.0.0.1; by default 4300, or else a free one.")
@click.option("--browser/--no-browser", default=True, help="Whether to open the page.")
def review(**choices: Any) -> None:
    """Check and correct units by eye, in a browser.

    Without --sample, the queue holds the units that are most worth a look.
    """
    from crackkit.review.serving import serve_review

    serve_review(tell=click.echo, **choices)


@main.command()
@options.store
@click.option("--out", type=options.PATH, required=True, help="A new folder.")
def labels(store: Path, out: Path) -> None:
    """Write the frames that were checked in review, with their labels, for train or as COCO."""
    from crackkit.review.labelling import export_labels

    click.echo(export_labels(store, out))


@main.command()
@click.argument("surveys", nargs=-1)
@options.store
@click.option("--out", type=options.PATH, help="Write the measures to a .csv, .parquet or .xlsx file.")
@options.snapshot
def repeatability(out: Path | None, **choices: Any) -> None:
    """Compare the control runs of each road, or the SURVEYS named, against the agency's limits."""
    from crackkit.report.repeatability import repeatability
    from crackkit.report.tables import write_table

    found = repeatability(**choices)
    if out:
        write_table(found.measures, out, "repeatability")
    click.echo(found)
    if not found.ok:
        raise SystemExit(1)
