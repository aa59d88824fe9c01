"""The commands that write to a store, and `status`."""

import gc
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from crackkit.cli import main, options
from crackkit.cli.options import PATH

if TYPE_CHECKING:
    from crackkit.store.summary import Summary

Decorator = Callable[[Any], Any]


def _together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


_delivery = _together(options.mm_per_px, options.rig)
_setup = _together(
    options.model,
    click.option("--scoring", type=PATH, help="Scoring settings (TOML)."),
    click.option("--network", type=PATH, help="The agency's centre lines."),
    click.option("--sections", type=PATH, help="The agency's management sections."),
    click.option("--observations", type=PATH, help="The agency's own distress observations (CSV)."),
    click.option("--work", type=PATH, help="The work done on its sections: section_id, date and treatment (CSV)."),
)
_machine = _together(
    options.device,
    click.option("--workers", type=click.IntRange(min=1), help="Worker processes; by default one for each core."),
    click.option("--ray", metavar="HOST:PORT", help="Measure the frames on this Ray cluster."),
)
_inbox = _together(
    click.option(
        "--settle-minutes",
        type=click.FloatRange(min=0),
        help="A folder without DONE is finished once unchanged for this long (default 60).",
    ),
    click.option("--keep-days", type=float, help="Keep replaced snapshots and unused work this long (default 30)."),
)


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _run(job: Callable[..., "Summary"], values: dict[str, Any]) -> None:
    # The summary says all that Prefect's lines would. They still reach its server.
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    gc.set_threshold(50_000)  # by default a tenth of the start goes on searching the imports for garbage
    summary = job(**_given(values))
    click.echo(click.format_filename(str(summary)))
    if not summary.ok:
        raise SystemExit(1)


@main.command()
@click.argument("folder", type=options.PATH_OR_URL)
@_together(options.store, _delivery, _setup, _machine)
@click.option("--replace", is_flag=True, help="Put the folder in its stored survey's place, even if that loses frames.")
def ingest(**values: Any) -> None:
    """Take one survey folder into a store.

    The first ingest sets the store's model and settings. Later ones inherit them.
    """
    from crackkit.flows.launching import ingest

    _run(ingest, values)


@main.command()
@click.argument("inbox", type=options.PATH_OR_URL)
@_together(options.store, _delivery, _inbox, _setup, _machine)
def nightly(**values: Any) -> None:
    """Take every finished survey folder that is new or changed.

    --mm-per-px is for the folders that have no scale of their own.
    """
    from crackkit.flows.launching import nightly

    _run(nightly, values)


@main.command()
@_together(options.store, _setup)
@click.option("--route", "routes", multiple=True, help="Only try it on this route, and publish nothing. Repeatable.")
@click.option(
    "--hours", type=click.FloatRange(min=0), help="Stop after this long. The same command goes on from there."
)
@_machine
def reprocess(**values: Any) -> None:
    """Bring every survey to the store's model and settings, or to new ones.

    The whole network is published as one snapshot. Only a new model needs the images. A rig that names its own model
    stays on it.
    """
    from crackkit.flows.launching import reprocess

    _run(reprocess, values)


@main.command()
@options.store
@click.option("--to", metavar="SNAPSHOT", help="A snapshot that status lists; by default the previous one.")
def rollback(store: Path, to: str | None) -> None:
    """Go back to an earlier snapshot, with its model and settings."""
    from crackkit.store.journal import behind
    from crackkit.store.publishing import rollback

    snapshot = rollback(store, to)
    click.echo(
        f"Snapshot {snapshot.name} is current. Surveys: {len(snapshot.surveys):,}. Model: {snapshot.setup.model}."
    )
    if lacking := behind(snapshot):
        click.echo(f"It lacks later corrections to {', '.join(lacking)}. They are kept, and come back with the next")
        click.echo("correct, review or reprocess. To be rid of one, use crackkit correct --undo.")


@main.command()
@options.store
@click.option("--all", "everything", is_flag=True, help="List every survey and snapshot.")
def status(store: Path, everything: bool) -> None:
    """Show a store's surveys, snapshots, failures and stale results."""
    from crackkit.store.status import status

    found = status(store)
    click.echo(click.format_filename(found.text(None) if everything else str(found)))


@main.command()
@click.argument("inbox", type=options.PATH_OR_URL)
@_together(options.store, _delivery, _inbox, _machine)
@click.option("--nightly-cron", metavar="CRON", help="When to ingest (default '0 2 * * *').")
@click.option("--reprocess-cron", metavar="CRON", help="When to redo stale surveys (default '0 12 * * 6').")
@click.option("--timezone", help="Of both schedules; by default this machine's.")
@click.option("--port", type=click.IntRange(1, 65535), help="Of the Prefect server, if one is started (default 4200).")
def serve(**values: Any) -> None:
    """Run nightly and reprocess on their schedules, until stopped."""
    from crackkit.flows.deployments import serve

    serve(**_given(values))
