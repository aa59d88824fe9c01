"""Which surveys are stale, and the record of bringing them all to one model and one set of settings."""

from collections.abc import Sequence
from pathlib import Path

from crackkit.errors import CrackkitError
from crackkit.store.failures import cause_of, clear_failure, record_failure
from crackkit.store.keys import needs_its_folder, stale_in
from crackkit.store.publishing import Batch, open_for_writing
from crackkit.store.setups import Choices, read_choices
from crackkit.store.snapshots import Entry, Snapshot, pin
from crackkit.store.summary import Summary

WHOLE_RUN = "reprocess"  # its name among the failures, where it stands until the whole network is done


class Reprocessing:
    """One run of `reprocess`. With `routes` it is a trial of their surveys."""

    def __init__(self, store: Path | str, routes: Sequence[str], choices: Choices) -> None:
        self.store, self.routes = pin(store).store, {routes} if isinstance(routes, str) else set(routes)
        self.base = open_for_writing(self.store) or pin(store)
        self.amendment = read_choices(choices, new_store=False, completing=self.base)
        known = {route for entry in self.base.surveys.values() for route in entry.routes}
        if unknown := self.routes - known:
            some = ", ".join(sorted(known)[:10])
            raise CrackkitError(f"{self.store} has no survey of route {min(unknown)!r}. Its routes include {some}.")
        self.summary = Summary(self.store, self.base.name, unchanged=len(self.chosen))

    @property
    def chosen(self) -> dict[str, Entry]:
        surveys = self.base.surveys.items()
        return {name: entry for name, entry in surveys if not self.routes or self.routes & set(entry.routes)}

    def has_work(self) -> bool:
        setup = self.amendment.applied_to(self.base.setup)
        return bool(self.routes) or setup != self.base.setup or bool(stale_in(self.base, setup))

    def new_batch(self) -> Batch:
        """Of the store as it is now, so that surveys which were ingested meanwhile are caught up with."""
        self.amendment.keep_files(self.store)
        self.base = base = pin(self.store)
        self.summary = Summary(self.store, base.name)
        return Batch(self.store, "trial" if self.routes else "reprocess", base, self.amendment.applied_to(base.setup))

    def fail(self, subject: str, error: Exception) -> None:
        self.summary.failed[subject] = cause = cause_of(error, self.store)
        if not self.routes:
            record_failure(self.store, "reprocess", subject, cause)

    def should_publish(self, batch: Batch) -> bool:
        """Only if every chosen survey is among the changes. One whose images are gone is, with its old measures."""
        done, summary = batch.changes, self.summary
        gone = {name for name, entry in done.items() if needs_its_folder(entry, batch.setup)}
        for name, entry in done.items():
            if name in gone:
                cause = f"Its images are no longer all in {entry.source}, so it keeps its old results."
                self.fail(name, CrackkitError(cause))
            elif not self.routes:
                clear_failure(self.store, name)
        if len(done) < len(self.chosen):
            summary.notes.append("The network changes all at once, so put that right and run the same again.")
            return False
        if batch.setup.model_sha256 != self.base.setup.model_sha256:
            sharing = {name for name, entry in done.items() if not entry.model}
            if sharing and sharing <= gone:
                return False  # more likely a share that is not mounted than a network without one picture
            if own := len(done) - len(sharing):
                summary.notes.append(f"Surveys that stay on their rig's own model: {own:,}")
        summary.unchanged = sum(entry == batch.surveys[name] for name, entry in done.items() if name not in gone)
        return bool(self.routes) or done != batch.surveys or batch.setup != self.base.setup

    def record(self, batch: Batch, snapshot: Snapshot) -> None:
        from crackkit.store.roads import roads_of

        changed = {name: entry for name, entry in batch.changes.items() if entry != batch.surveys[name]}
        self.summary.record(snapshot, {name: "reprocessed" for name in changed if name not in self.summary.failed})
        if not self.routes:
            moved = [n for n, e in changed.items() if roads_of(self.store, e) != roads_of(self.store, batch.surveys[n])]
            self.summary.note_publication(snapshot, moved)
            clear_failure(self.store, WHOLE_RUN)
