"""Every survey of a store to one model and one set of settings, in one publication."""

import math
import time

from prefect import flow

from crackkit.store.keys import stale_in
from crackkit.store.publishing import Batch, Overtaken
from crackkit.store.reprocessing import WHOLE_RUN, Reprocessing
from crackkit.store.setups import Choices
from crackkit.store.snapshots import Entry
from crackkit.store.summary import Summary

from .artifacts import conclude
from .machines import Machines, task_runner, using
from .notifying import notifying
from .survey import OutOfTime, redo_survey
from .tasks import publish


@flow(name="crackkit-reprocess", persist_result=False, validate_parameters=False)
def reprocess(
    store: str,
    model: str | None = None,
    scoring: str | None = None,
    network: str | None = None,
    sections: str | None = None,
    observations: str | None = None,
    work: str | None = None,
    routes: list[str] | None = None,
    hours: float | None = None,
    device: str = "auto",
    workers: int | None = None,
    ray: str | None = None,
) -> Summary:
    """Bring every survey to the store's model and settings, or to new ones."""
    choices = Choices(
        model=model, scoring=scoring, network=network, sections=sections, observations=observations, work=work
    )
    deadline = math.inf if hours is None else time.monotonic() + hours * 3600
    with notifying("reprocess"), using(device, workers, ray) as machines:
        run, done = Reprocessing(store, routes or (), choices), dict[str, Entry]()
        while True:
            try:
                batch = run.new_batch()
                _redo_stale(run, batch, machines, deadline, done)
                if run.should_publish(batch):
                    run.record(batch, publish(batch))
            except Overtaken:  # by a night's ingestion, which is never held up
                continue
            except OutOfTime:
                cure = "Run the same again to go on."
                run.fail(WHOLE_RUN, OutOfTime(f"Stopped for time; surveys done: {len(done):,}. {cure}"))
            except OSError as error:
                run.fail(WHOLE_RUN, error)
            return conclude("reprocess", run.summary)


def _redo_stale(run: Reprocessing, batch: Batch, machines: Machines, deadline: float, done: dict[str, Entry]) -> None:
    """A subflow for each stale survey. `done` remembers their results, in case the run is overtaken."""
    redo = redo_survey.with_options(task_runner=task_runner(machines.ray))
    stale = stale_in(run.base, batch.setup)
    for survey_id, entry in run.chosen.items():
        start = repr((entry, batch.setup))
        try:
            if survey_id in stale and start not in done:
                if time.monotonic() > deadline:
                    raise OutOfTime
                done[start] = redo(survey_id, batch, machines, deadline)
            batch.changes[survey_id] = done.get(start, entry)
        except OutOfTime:
            raise
        except Exception as error:  # the others are done all the same, and kept for the next attempt
            run.fail(survey_id, error)
