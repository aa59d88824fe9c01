"""Taking deliveries into a store: one folder, or each finished one in an inbox. Neither needs an orchestrator."""

from __future__ import annotations

import dataclasses
import os
import sys
import time
from pathlib import Path
from typing import Any, Unpack

from crackkit.errors import CrackkitError
from crackkit.jobs.runner import Runner
from crackkit.jobs.summary import Summary
from crackkit.jobs.taking import Intake
from crackkit.scale import Scale, ScaleLike
from crackkit.store.deliveries import look_at, survey_folders
from crackkit.store.failures import clear_failure, read_failures
from crackkit.store.pruning import KEEP_DAYS, check_retention, prune
from crackkit.store.recipes import Choices

SETTLE_MINUTES = 60.0


def ingest(
    folder: Path | str,
    store: Path | str,
    *,
    mm_per_px: ScaleLike | None = None,
    rig: Path | str | None = None,
    replace: bool = False,
    runner: Runner | None = None,
    **choices: Unpack[Choices],
) -> Summary:
    """Take one survey folder into the store, which is made if need be. Raises CrackkitError if that fails."""
    folder, store, runner = Path(os.path.abspath(folder)), Path(store).resolve(), runner or Runner()  # noqa: PTH100
    folder = folder.parent.resolve() / folder.name  # a link keeps its own name, which is the survey's
    delivery = dataclasses.replace(look_at(folder, _options("mm_per_px", mm_per_px, rig)), replaces=replace)
    if store.is_relative_to(folder.resolve()):
        raise CrackkitError(f"{store} is inside the survey's folder, which is only ever read. Put the store elsewhere.")
    intake = Intake.into(store, "ingest", runner, choices)
    if intake.snapshot and not replace and (survey_id := intake.holder_of(delivery)):
        intake.summary.record(intake.snapshot, {survey_id: "unchanged"})
        return intake.summary
    planned = intake.plans[folder] = intake.plan(delivery)
    summary = intake.run([delivery], len(planned.plan.frames))
    if not summary.ok:
        raise CrackkitError(summary.failed[str(folder)])
    return summary


def nightly(
    inbox: Path | str,
    store: Path | str,
    *,
    mm_per_px: ScaleLike | None = None,
    rig: Path | str | None = None,
    settle_minutes: float = SETTLE_MINUTES,
    keep_days: float = KEEP_DAYS,
    runner: Runner | None = None,
    **choices: Unpack[Choices],
) -> Summary:
    """Take each finished folder of the inbox that is new or changed, then prune. A bad one is listed in `failed`."""
    inbox, store, runner = Path(inbox).resolve(), Path(store).resolve(), runner or Runner()
    check_retention(keep_days)
    options, folders = _options("default_mm_per_px", mm_per_px, rig), survey_folders(inbox)
    if store == inbox:
        raise CrackkitError(f"{store} is the inbox, which is only ever read. Put the store elsewhere.")
    intake = Intake.into(store, "nightly", runner, choices)
    summary, due = intake.summary, []
    for folder in folders:
        if store.is_relative_to(folder.resolve()):
            continue
        try:
            delivery = look_at(folder, options)
            quiet_minutes = (time.time() - delivery.changed_at) / 60
            if intake.holder_of(delivery):
                summary.unchanged += 1
            elif delivery.marked_done or max(quiet_minutes, 0) >= settle_minutes:
                due.append(delivery)
            else:
                summary.waiting[str(folder)] = f"no DONE marker, and it changed under {settle_minutes:g} minutes ago"
        except (CrackkitError, OSError) as error:
            intake.fail(folder, error)
    if not folders:
        summary.notes.append(f"{inbox} holds no survey folders.")
    if due or summary.failed or runner.records_quiet_nights():
        intake.run(due, sys.maxsize if due else 0)
    for failure in read_failures(store):  # a bad delivery that has been taken away needs no more attention
        if Path(failure.subject).parent == inbox and Path(failure.subject) not in folders:
            clear_failure(store, failure.subject)
    if store.exists() and (pruned := prune(store, keep_days)):
        summary.notes.append(f"Snapshots pruned: {len(pruned)}")
    return summary


def _options(scale_as: str, mm_per_px: ScaleLike | None, rig: Path | str | None) -> dict[str, Any]:
    """As they will read back from a manifest, so that the two can be compared."""
    options = {} if mm_per_px is None else {scale_as: list(Scale.of(mm_per_px))}
    return options if rig is None else options | {"rig": str(Path(rig).resolve())}
