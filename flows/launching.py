"""`crackkit.ingest`, `nightly` and `reprocess`. Prefect takes seconds to start, so each first looks for work to do."""

import os
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, Unpack

from crackkit.errors import CrackkitError
from crackkit.scale import ScaleLike
from crackkit.store.intake.taking import SETTLE_MINUTES, Intake
from crackkit.store.pruning import KEEP_DAYS, check_retention
from crackkit.store.reprocessing import Reprocessing
from crackkit.store.setups import Choices
from crackkit.store.summary import Summary
from crackkit.urls import is_url

from .notifying import SurveysFailed, notifying


def ingest(
    folder: Path | str,
    store: Path | str,
    *,
    mm_per_px: ScaleLike | None = None,
    rig: Path | str | None = None,
    replace: bool = False,
    device: str = "auto",
    workers: int | None = None,
    ray: str | None = None,
    **choices: Unpack[Choices],
) -> Summary:
    """Take one survey folder into the store, which is made if need be. Raises CrackkitError if that fails.

    `model`, `scoring`, `network`, `sections`, `observations` and `work` set up a new store; later they are inherited.
    With `replace`, the folder takes the place of its stored survey even if that loses frames' results.
    `ray` is the address of a cluster to measure the frames on.
    """
    given = dict(locals())
    intake = Intake(store, "ingest", choices).of_folder(folder, mm_per_px, rig, replace)
    if not intake.due:
        return intake.summary
    intake.check()
    try:
        return _run("ingest", given, intake)
    except SurveysFailed as failure:
        raise CrackkitError(*failure.summary.failed.values()) from None


def nightly(
    inbox: Path | str,
    store: Path | str,
    *,
    mm_per_px: ScaleLike | None = None,
    rig: Path | str | None = None,
    settle_minutes: float = SETTLE_MINUTES,
    keep_days: float = KEEP_DAYS,
    device: str = "auto",
    workers: int | None = None,
    ray: str | None = None,
    **choices: Unpack[Choices],
) -> Summary:
    """Take each folder that has a DONE marker, or has not changed for `settle_minutes`; then prune the store.

    `mm_per_px` is for the folders that have no scale of their own.
    One bad survey stops no other: it is listed in the summary's `failed`, and `ok` is false.
    """
    given = dict(locals())
    try:
        with notifying("nightly"):
            check_retention(keep_days)
            intake = Intake(store, "nightly", choices).of_inbox(inbox, mm_per_px, rig, settle_minutes)
            watched = os.environ.get("PREFECT_API_URL")  # whoever watches that server expects a run each night
            quiet = not intake.due and intake.summary.ok and not watched
            return intake.prune(keep_days) if quiet else _run("nightly", given, intake)
    except SurveysFailed as failure:
        return failure.summary


def reprocess(
    store: Path | str,
    *,
    routes: Sequence[str] = (),
    hours: float | None = None,
    device: str = "auto",
    workers: int | None = None,
    ray: str | None = None,
    **choices: Unpack[Choices],
) -> Summary:
    """Bring every survey to the store's model and settings, or to new ones, and publish them as one snapshot.

    Of the new choices, only a `model` needs the images. With `routes`, their
    surveys are done as a trial, and nothing is published. After `hours` it stops; the same call goes on from there.
    """
    given = {name: value for name, value in locals().items() if name != "choices"} | choices
    try:
        with notifying("reprocess"):
            run = Reprocessing(store, routes, choices)
            return _run("reprocess", given) if run.has_work() else run.summary
    except SurveysFailed as failure:
        return failure.summary


def _run(name: str, given: dict[str, Any], intake: Intake | None = None) -> Summary:
    """Run the flow of this name. The workers load their model while Prefect starts."""
    import httpx

    from .machines import Machines, close_pool, pool_of
    from .server import connected

    given = {key: str(value) if is_url(value) else value for key, value in given.items()}
    machines = Machines.local("cpu" if given["ray"] else given["device"], given["workers"])
    try:
        if intake and intake.due and not given["ray"]:
            intake.amendment.keep_files(intake.store)
            pictures = sum(delivery.pictures for delivery in intake.due)
            pool_of(machines).start(intake.store / "inputs" / intake.setup.model_file, pictures)
        with connected():
            from .artifacts import legible

            return legible(getattr(import_module(f".{name}", __package__), name))(**given)
    except httpx.HTTPError as error:
        raise CrackkitError(f"The Prefect server failed ({error}). Check it, and run again.") from error
    finally:
        close_pool(machines)
