"""Bringing every survey of a store to one model and one set of settings, in one publication."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from crackkit.errors import CrackkitError
from crackkit.jobs.runner import OutOfTime, Runner
from crackkit.jobs.summary import Summary
from crackkit.store.deliveries import look_at
from crackkit.store.failures import cause_of, clear_failure, record_failure
from crackkit.store.publishing import Overtaken, open_for_writing, publish_all, publish_trial
from crackkit.store.recipes import Amendment, Choices, is_stale, needs_measuring, read_choices
from crackkit.store.snapshots import Entry, Snapshot, pin

if TYPE_CHECKING:
    from crackkit.jobs.stages import Stages

PAUSED = "reprocess"  # its name among the failures, where it stands until the whole network is done

log = logging.getLogger(__name__)


def reprocess(
    store: Path | str,
    *,
    routes: Sequence[str] = (),
    hours: float | None = None,
    runner: Runner | None = None,
    **choices: Unpack[Choices],
) -> Summary:
    """Redo what the choices, or a new release, have made stale. Only a new model or release needs the images.

    With `routes`, their surveys are done as a trial, and nothing is published. After `hours` it stops; the same call
    goes on from there.
    """
    store, runner, routes = pin(store).store, runner or Runner(), [routes] if isinstance(routes, str) else routes
    snapshot = open_for_writing(store) or pin(store)
    amendment = read_choices(choices, new_store=False, completing=snapshot)
    job = _Reprocessing(store, amendment, runner, routes, Summary(store, snapshot.name))
    recipe, chosen = amendment.applied_to(snapshot.recipe), job.chosen(snapshot)
    if not routes and recipe == snapshot.recipe and not any(is_stale(entry, recipe) for entry in chosen.values()):
        job.summary.unchanged = len(chosen)
        return job.summary
    runner.check()
    runner.deadline = None if hours is None else time.monotonic() + hours * 3600
    amendment.keep_files(store)
    return runner.run("reprocess", {"store": str(store), "model": recipe.model, "routes": list(routes)}, job.run)


@dataclass
class _Reprocessing:
    store: Path
    amendment: Amendment
    runner: Runner
    routes: Sequence[str]
    summary: Summary
    done: dict[tuple[str, str], Entry] = field(default_factory=dict)

    def chosen(self, snapshot: Snapshot) -> dict[str, Entry]:
        known = {route for entry in snapshot.surveys.values() for route in entry.routes}
        if unknown := sorted(set(self.routes) - known):
            some = ", ".join(sorted(known)[:10])
            raise CrackkitError(f"{self.store} has no survey of route {unknown[0]!r}. Its routes include {some}.")
        surveys = snapshot.surveys.items()
        return {name: entry for name, entry in surveys if not self.routes or set(self.routes) & set(entry.routes)}

    def run(self) -> Summary:
        """Surveys that are ingested meanwhile are caught up with: the lock is held only to publish."""
        while True:
            try:
                self._pass(pin(self.store))
            except Overtaken:
                continue
            except OutOfTime:
                self._fail(PAUSED, f"Stopped for time; surveys done: {len(self.done):,}. Run the same again to go on.")
            except OSError as error:
                self._fail(PAUSED, cause_of(error, self.store))
            return self.summary

    def _pass(self, base: Snapshot) -> None:
        from crackkit.jobs.stages import Stages

        recipe, before = self.amendment.applied_to(base.recipe), self.chosen(base)
        stages, surveys, gone = Stages(self.store, recipe, self.runner), {}, []
        self.summary.failed.clear()
        self.summary.notes.clear()
        for survey_id, entry in before.items():
            try:
                surveys[survey_id] = self._bring(stages, survey_id, base)
            except OutOfTime:
                raise
            except Exception as error:  # the others are done all the same, and kept for the next attempt
                if not isinstance(error, CrackkitError | OSError):
                    log.error("%s failed unexpectedly", survey_id, exc_info=error)
                self._fail(survey_id, cause_of(error, self.store))
                continue
            if needs_measuring(surveys[survey_id], recipe):
                gone.append(survey_id)
                self._fail(survey_id, f"Its images are no longer all in {entry.source}, so it keeps its old results.")
            elif not self.routes:
                clear_failure(self.store, survey_id)
        if len(surveys) < len(before):
            self.summary.notes.append("The network changes all at once, so put that right and run the same again.")
            return
        if recipe.model_sha256 != base.recipe.model_sha256:
            sharing = {name for name, entry in surveys.items() if not entry.model}
            if sharing and sharing <= set(gone):
                return  # more likely a share that is not mounted than a network without one picture
            if own := len(surveys) - len(sharing):
                self.summary.notes.append(f"Surveys that stay on their rig's own model: {own:,}")
        outcomes = {name: "reprocessed" for name in surveys if surveys[name] != before[name] and name not in gone}
        if self.routes:
            self.summary.record(publish_trial(base, recipe, surveys), outcomes)
        elif surveys != before or recipe != base.recipe:
            self.summary.record(self.runner.stage(publish_all, base, recipe, surveys), outcomes)
            self.summary.published = True
            self.summary.note_unused_observations(pin(self.store))
            self.summary.note_superseding(
                pin(self.store), [name for name in surveys if _moved(self.store, before[name], surveys[name])]
            )
            clear_failure(self.store, PAUSED)
        self.summary.unchanged = len(surveys) - len(outcomes) - len(gone)

    def _bring(self, stages: "Stages", survey_id: str, base: Snapshot) -> Entry:
        if not is_stale(entry := base.surveys[survey_id], stages.recipe):
            return entry
        task = (repr(entry), repr(stages.recipe))
        if task not in self.done:
            measured = _measure_again(stages, survey_id, base) if needs_measuring(entry, stages.recipe) else None
            self.done[task] = measured or stages.scored(survey_id, entry, base.surveys)
        return self.done[task]

    def _fail(self, subject: str, cause: str) -> None:
        self.summary.failed[subject] = cause
        if not self.routes:
            record_failure(self.store, "reprocess", subject, cause)


def _measure_again(stages: "Stages", survey_id: str, base: Snapshot) -> Entry | None:
    """From the survey's folder, or a true copy of it. None if no folder still holds all of its frames."""
    from crackkit.jobs.planning import plan
    from crackkit.store.difference import Difference
    from crackkit.store.identity import holds_images

    entry = base.surveys[survey_id]
    for folder in dict.fromkeys([entry.source, *entry.deliveries]):
        if not holds_images(Path(folder), stages.store, entry):
            continue
        earlier = base.by_folder.get(folder, {})
        planned = stages.runner.stage(plan, stages.store, look_at(Path(folder), entry.options), earlier)
        difference = Difference(stages.store, entry, planned.plan, planned.digests)
        other_drive = difference.missing["usable"].any() or (difference.added and difference.contradicted)
        if not other_drive and (folder == entry.source or not (difference.corrected or difference.unnamed)):
            return stages.take_as(survey_id, planned, replace(entry, source=folder), base.surveys)
    return None


def _moved(store: Path, before: Entry, entry: Entry) -> bool:
    """Whether a survey is now on other routes or lanes, where it may meet others."""
    from crackkit.store.roads import ROAD, units_of

    old, new = (set(units_of(store, one.run_id)[ROAD].itertuples(index=False)) for one in (before, entry))
    return old != new
