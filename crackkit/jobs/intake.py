"""Taking deliveries into a store: one folder, or each finished one in an inbox. Neither needs an orchestrator."""

from __future__ import annotations

import logging
import os
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from crackkit.errors import CrackkitError
from crackkit.jobs.runner import Runner
from crackkit.jobs.summary import Summary
from crackkit.scale import Scale, ScaleLike
from crackkit.store.deliveries import Delivery, StillChanging, look_at, survey_folders
from crackkit.store.failures import cause_of, clear_failure, read_failures, record_failure
from crackkit.store.pruning import KEEP_DAYS, check_retention, prune
from crackkit.store.publishing import Overtaken, open_for_writing, publish
from crackkit.store.recipes import Amendment, Choices, read_choices
from crackkit.store.snapshots import Entry, Snapshot, current, pin

if TYPE_CHECKING:
    from crackkit.jobs.stages import Planned

SETTLE_MINUTES = 60.0
# A night's surveys are published together unless that would keep the first of them waiting longer than this.
PUBLISH_EVERY_S = 1800

log = logging.getLogger(__name__)


def ingest(
    folder: Path | str,
    store: Path | str,
    *,
    mm_per_px: ScaleLike | None = None,
    rig: Path | str | None = None,
    runner: Runner | None = None,
    **choices: Unpack[Choices],
) -> Summary:
    """Take one survey folder into the store, which is made if need be. Raises CrackkitError if that fails."""
    folder, store, runner = Path(os.path.abspath(folder)), Path(store).resolve(), runner or Runner()  # noqa: PTH100
    folder = folder.parent.resolve() / folder.name  # a link keeps its own name, which is the survey's
    delivery = look_at(folder, _options(mm_per_px, rig))
    if store.is_relative_to(folder.resolve()):
        raise CrackkitError(f"{store} is inside the survey's folder, which is only ever read. Put the store elsewhere.")
    intake = Intake.into(store, "ingest", runner, choices)
    if intake.snapshot and (survey_id := intake.holder_of(delivery)):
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
    options, folders = _options(mm_per_px, rig), survey_folders(inbox)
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


@dataclass
class Intake:
    """Deliveries on their way into a store that others may be writing to as well."""

    store: Path
    action: str
    runner: Runner
    amendment: Amendment
    snapshot: Snapshot | None
    summary: Summary
    plans: dict[Path, Planned] = field(default_factory=dict)

    @classmethod
    def into(cls, store: Path, action: str, runner: Runner, choices: Choices) -> Intake:
        snapshot = open_for_writing(store)
        amendment = read_choices(choices, new_store=snapshot is None)
        amendment.inherited_from(snapshot.recipe if snapshot else None, store)
        return cls(store, action, runner, amendment, snapshot, Summary(store, snapshot.name if snapshot else None))

    def holder_of(self, delivery: Delivery) -> str | None:
        """The survey that already accounts for this delivery, if one does."""
        for survey_id, entry in self._earlier(delivery).items():
            if delivery.is_in(entry):
                clear_failure(self.store, str(delivery.folder))
                return survey_id
        return None

    def plan(self, delivery: Delivery) -> Planned:
        from crackkit.jobs.stages import plan

        earlier = list(self._earlier(delivery).values())
        return plan(delivery, earlier[-1].options if earlier else {})

    def run(self, due: list[Delivery], frames: int) -> Summary:
        """`frames` is the most that can lie ahead, so that workers can start beside the orchestrator."""
        self.runner.check()
        self.amendment.keep_files(self.store)
        model = self.amendment.applied_to(self.snapshot.recipe if self.snapshot else None).model_file
        self.runner.prepare(self.store / "inputs" / model, frames)
        parameters = {"store": str(self.store), "folders": [str(delivery.folder) for delivery in due[:20]]}
        return self.runner.run(self.action, parameters, lambda: self._take_all(due))

    def fail(self, folder: Path, error: Exception) -> None:
        if isinstance(error, StillChanging) and self.action == "nightly":
            self.summary.waiting[str(folder)] = "it changed while it was being read"
            return
        if not isinstance(error, CrackkitError | OSError):
            log.error("%s failed unexpectedly", folder, exc_info=error)
        self.summary.failed[str(folder)] = cause = cause_of(error, self.store)
        record_failure(self.store, self.action, str(folder), cause)

    def _earlier(self, delivery: Delivery) -> dict[str, Entry]:
        return self.snapshot.by_folder.get(str(delivery.folder), {}) if self.snapshot else {}

    def _take_all(self, due: list[Delivery]) -> Summary:
        while due:
            due = self._take_some(due)
        if self.summary.published:
            self.summary.note_unused_observations(pin(self.store))
        return self.summary

    def _take_some(self, due: list[Delivery]) -> list[Delivery]:
        """Take deliveries as far as one publication. Returns those that are still to do."""
        from crackkit.jobs.stages import Stages

        self.snapshot = base = current(self.store)
        recipe = self.amendment.inherited_from(base.recipe if base else None, self.store)
        stages, before = Stages(self.store, recipe, self.runner), base.surveys if base else {}
        surveys, outcomes, rest = dict(before), {}, due[::-1]
        taken: list[Delivery] = []
        deadline = time.monotonic() + PUBLISH_EVERY_S
        while rest and not (taken and time.monotonic() > deadline):
            delivery = rest.pop()
            try:
                planned = self.plans.pop(delivery.folder, None) or self.runner.stage(self.plan, delivery)
                survey_id, entry = stages.take(planned, surveys)
            except Exception as error:  # one bad survey stops no other
                self.fail(delivery.folder, error)
                continue
            surveys[survey_id] = entry
            outcomes[survey_id] = _outcome(before.get(survey_id), entry)
            taken.append(delivery)
        try:
            if changes := {name: surveys[name] for name in outcomes if surveys[name] != before.get(name)}:
                base = self.runner.stage(publish, self.store, base, recipe, changes, self.action)
                self.summary.published = True
        except Overtaken:
            return taken + rest[::-1]
        except OSError as error:
            for delivery in taken:
                self.fail(delivery.folder, error)
            return rest[::-1]
        for subject in [*(str(delivery.folder) for delivery in taken), *changes]:
            clear_failure(self.store, subject)
        if base:
            self.summary.record(base, outcomes)
        return rest[::-1]


def _options(mm_per_px: ScaleLike | None, rig: Path | str | None) -> dict[str, Any]:
    """As they will read back from a manifest, so that the two can be compared."""
    options = {} if mm_per_px is None else {"mm_per_px": list(Scale.of(mm_per_px))}
    return options if rig is None else options | {"rig": str(Path(rig).resolve())}


def _outcome(before: Entry | None, entry: Entry) -> str:
    if before is None:
        return "new"
    if entry.content != before.content:
        return "changed"
    if entry.source != before.source:
        return "moved"
    return "copy" if entry.deliveries.keys() != before.deliveries.keys() else "unchanged"
