"""Deliveries through their stages, and into one publication."""

from __future__ import annotations

import logging
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from crackkit.errors import CrackkitError
from crackkit.jobs.runner import Runner
from crackkit.jobs.summary import Summary
from crackkit.store.deliveries import Delivery, StillChanging
from crackkit.store.failures import cause_of, clear_failure, record_failure
from crackkit.store.publishing import Overtaken, open_for_writing, publish
from crackkit.store.recipes import Amendment, Choices, read_choices
from crackkit.store.snapshots import Entry, Snapshot, current, pin

if TYPE_CHECKING:
    from crackkit.jobs.planning import Planned

# A night's surveys are published together unless that would keep the first of them waiting longer than this.
PUBLISH_EVERY_S = 1800

log = logging.getLogger(__name__)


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
        summary = Summary(store, snapshot.name if snapshot else None)
        if snapshot and amendment.has_newer_model(snapshot.recipe):
            name = snapshot.recipe.model
            summary.notes.append(
                f"This release has a newer model {name}. The store goes on with its own copy until you run crackkit "
                f"reprocess --model {name}."
            )
        return cls(store, action, runner, amendment, snapshot, summary)

    def holder_of(self, delivery: Delivery) -> str | None:
        """The survey that already accounts for this delivery, if one does."""
        for survey_id, entry in self._earlier(delivery).items():
            if delivery.is_in(entry):
                clear_failure(self.store, str(delivery.folder))
                return survey_id
        return None

    def plan(self, delivery: Delivery) -> Planned:
        from crackkit.jobs.planning import plan

        return plan(self.store, delivery, self._earlier(delivery))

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
        # Corrections come before the new surveys that may be waiting for them, and a redelivery after its original.
        due = sorted(due, key=lambda delivery: (not self._earlier(delivery), delivery.changed_at))
        while due:
            due = self._take_some(due)
        if self.summary.published:
            snapshot = pin(self.store)
            changed = {survey.survey_id for survey in self.summary.surveys if survey.outcome in ("new", "changed")}
            self.summary.note_superseding(snapshot, [name for name in changed if name in snapshot.surveys])
            self.summary.note_unused_observations(snapshot)
        return self.summary

    def _take_some(self, due: list[Delivery]) -> list[Delivery]:
        """Take deliveries as far as one publication. Returns those that are still to do."""
        from crackkit.jobs.admission import admit
        from crackkit.jobs.stages import Stages

        self.snapshot = base = current(self.store)
        recipe = self.amendment.inherited_from(base.recipe if base else None, self.store)
        stages, before = Stages(self.store, recipe, self.runner), base.surveys if base else {}
        surveys, outcomes, rest = dict(before), {}, due[::-1]
        taken: list[Delivery] = []
        notes: list[str] = []
        deadline = time.monotonic() + PUBLISH_EVERY_S
        while rest and not (taken and time.monotonic() > deadline):
            delivery = rest.pop()
            try:
                planned = self.plans.pop(delivery.folder, None) or self.runner.stage(self.plan, delivery)
                survey_id, entry, absorbed, its_notes = admit(stages, planned, surveys)
            except Exception as error:  # one bad survey stops no other
                self.fail(delivery.folder, error)
                continue
            surveys[survey_id] = entry
            outcomes[survey_id] = _outcome(before.get(survey_id), entry)
            taken.append(delivery)
            notes += its_notes
            for name in absorbed:
                del surveys[name]
                outcomes.pop(name, None)
        try:
            if changes := {name: surveys[name] for name in outcomes if surveys[name] != before.get(name)}:
                base = self.runner.stage(
                    publish, self.store, base, recipe, changes, self.action, [*before.keys() - surveys]
                )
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
            self.summary.notes += notes
        return rest[::-1]


def _outcome(before: Entry | None, entry: Entry) -> str:
    if before is None:
        return "new"
    if (entry.content, entry.model_sha256) != (before.content, before.model_sha256):
        return "changed"
    if entry.source != before.source:
        return "moved"
    return "copy" if entry.deliveries.keys() != before.deliveries.keys() else "unchanged"
