"""Which deliveries a store lacks, and the record of taking them in. Looking is quick, and opens no file of theirs."""

import time
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from crackkit.errors import CrackkitError
from crackkit.scale import Scale, ScaleLike
from crackkit.sources.deliveries import Delivery, StillChanging, look_at, survey_folder, survey_folders
from crackkit.store.failures import cause_of, clear_failure, read_failures, record_failure
from crackkit.store.pruning import prune
from crackkit.store.publishing import Batch, open_for_writing
from crackkit.store.setups import Choices, read_choices
from crackkit.store.snapshots import HELD, Entry, Snapshot, current
from crackkit.store.summary import Summary
from crackkit.urls import is_url, lies_in, local_path, path_or_url

if TYPE_CHECKING:
    from crackkit.store.intake.admission import Arrival

SETTLE_MINUTES = 60.0


class Intake:
    """One run of `ingest` or `nightly`, into a store that others may be writing to as well."""

    def __init__(self, store: Path | str, action: str, choices: Choices) -> None:
        self.store, self.action, self.due = local_path(store).resolve(), action, list[Delivery]()
        self.taken: list[tuple[Delivery, str, list[str]]] = []  # into the batch: each with its survey and notes
        self.snapshot = snapshot = open_for_writing(self.store)
        self.amendment = read_choices(choices, new_store=snapshot is None)
        self.setup = self.amendment.inherited_from(snapshot.setup if snapshot else None, self.store)
        self.summary = Summary(self.store, snapshot.name if snapshot else None)
        if snapshot and self.amendment.has_newer_model(snapshot.setup):
            self.summary.notes.append(
                f"This release has a newer model {self.setup.model}. The store goes on with its own copy until you run "
                f"crackkit reprocess --model {self.setup.model}."
            )

    def of_folder(self, folder: Path | str, mm_per_px: ScaleLike | None, rig: Path | str | None, force: bool) -> Self:
        """The folder is due, unless the store has it as it is."""
        folder = survey_folder(folder)
        folder = folder if is_url(folder) else folder.parent.resolve() / folder.name
        delivery = look_at(folder, _options("mm_per_px", mm_per_px, rig))
        if lies_in(self.store, folder):
            cause = "is inside the survey's folder, which is only ever read"
            raise CrackkitError(f"{self.store} {cause}. Put the store elsewhere.")
        if self.snapshot and not force and (survey_id := self._holder_of(delivery)):
            self.summary.record(self.snapshot, {survey_id: "unchanged"})
        else:
            self.due.append(replace(delivery, replaces=force))
        return self

    def of_inbox(self, inbox: Path | str, mm_per_px: ScaleLike | None, rig: Path | str | None, minutes: float) -> Self:
        """Each folder is due that is new or changed, and is marked done or has been quiet for these minutes."""
        inbox, options = path_or_url(inbox).resolve(), _options("default_mm_per_px", mm_per_px, rig)
        if self.store == inbox:
            raise CrackkitError(f"{self.store} is the inbox, which is only ever read. Put the store elsewhere.")
        if not (folders := survey_folders(inbox)):
            self.summary.notes.append(f"{inbox} holds no survey folders.")
        for folder in (folder for folder in folders if not lies_in(self.store, folder)):
            try:
                delivery = look_at(folder, options)
                if self._holder_of(delivery):
                    self.summary.unchanged += 1
                elif delivery.marked_done or max(time.time() - delivery.changed_at, 0) >= 60 * minutes:
                    self.due.append(delivery)
                else:
                    self.summary.waiting[str(folder)] = f"no DONE marker, and it changed under {minutes:g} minutes ago"
            except (CrackkitError, OSError) as error:
                self.fail(folder, error)
        if held := [
            name for name, entry in (self.snapshot.surveys if self.snapshot else {}).items() if entry.state == HELD
        ]:
            self.summary.notes.append(f"Held earlier, for crackkit accept or withdraw: {', '.join(held)}")
        for failure in read_failures(self.store):  # a bad delivery that has been taken away needs no more attention
            if (failed := path_or_url(failure.subject)).parent == inbox and failed not in folders:
                clear_failure(self.store, failure.subject)
        # Corrections come before the new surveys that may be waiting for them, and a redelivery after its original.
        self.due.sort(key=lambda delivery: (not self._earlier(delivery), delivery.changed_at))
        return self

    def check(self) -> None:
        """Raise whatever is wrong with the deliveries themselves, before anything is started or written."""
        from crackkit.store.intake.planning import plan

        for delivery in self.due:
            plan(self.store, delivery, self._earlier(delivery))

    def new_batch(self) -> Batch:
        self.amendment.keep_files(self.store)
        base, self.taken = current(self.store), []
        setup = self.amendment.inherited_from(base.setup if base else None, self.store)
        return Batch(self.store, self.action, base, setup)

    def fail(self, folder: Path, error: Exception) -> None:
        if isinstance(error, StillChanging) and self.action == "nightly":
            self.summary.waiting[str(folder)] = "it changed while it was being read"
        else:
            self.summary.failed[str(folder)] = cause = cause_of(error, self.store)
            record_failure(self.store, self.action, str(folder), cause)

    def add(self, batch: Batch, delivery: Delivery, arrival: "Arrival", entry: Entry) -> None:
        self.taken.append((delivery, arrival.survey_id, arrival.notes))
        if batch.surveys.get(arrival.survey_id) != entry:
            batch.surveys[arrival.survey_id] = batch.changes[arrival.survey_id] = entry
        for name in arrival.absorbed:
            del batch.surveys[name]
            batch.changes.pop(name, None)

    def record(self, batch: Batch, snapshot: Snapshot | None) -> None:
        """Add the batch to the summary, now that it is in this snapshot."""
        if snapshot is None:
            return
        taken = self.taken
        before = batch.base.surveys if batch.base else {}
        outcomes = {
            name: outcome_of(before.get(name), batch.surveys[name]) for _, name, _ in taken if name in batch.surveys
        }
        for subject in [*(str(delivery.folder) for delivery, _, _ in taken), *batch.changes]:
            clear_failure(self.store, subject)
        self.summary.record(snapshot, outcomes)
        self.summary.notes += [note for _, _, notes in taken for note in notes]
        if batch.changes:
            self.summary.note_publication(snapshot, [name for name in outcomes if outcomes[name] in ("new", "changed")])

    def prune(self, keep_days: float) -> Summary:
        if self.store.exists() and (pruned := prune(self.store, keep_days)):
            self.summary.notes.append(f"Snapshots pruned: {len(pruned)}")
        return self.summary

    def _earlier(self, delivery: Delivery) -> dict[str, Entry]:
        """The surveys that have come from its folder."""
        return self.snapshot.by_folder.get(str(delivery.folder), {}) if self.snapshot else {}

    def _holder_of(self, delivery: Delivery) -> str | None:
        for survey_id, entry in self._earlier(delivery).items():
            if entry.accounts_for(delivery):
                clear_failure(self.store, str(delivery.folder))
                return survey_id
        return None


def outcome_of(before: Entry | None, entry: Entry) -> str:
    if before is None:
        return "new"
    if (entry.content, entry.model_sha256) != (before.content, before.model_sha256):
        return "changed"
    if entry.source != before.source:
        return "moved"
    return "copy" if entry.deliveries.keys() != before.deliveries.keys() else "unchanged"


def _options(scale_as: str, mm_per_px: ScaleLike | None, rig: Path | str | None) -> dict[str, Any]:
    """As they will read back from a manifest, so that the two can be compared."""
    options = {} if mm_per_px is None else {scale_as: list(Scale.of(mm_per_px))}
    return options if rig is None else options | {"rig": str(path_or_url(rig).resolve())}
