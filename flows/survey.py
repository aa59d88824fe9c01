"""One survey's way through the stages, as a subflow run that bears its name."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any

import pandas as pd
from prefect import flow

from crackkit.errors import CrackkitError
from crackkit.sources.deliveries import Delivery
from crackkit.store.files import lock
from crackkit.store.intake.admission import Arrival, admit, identify, inheriting
from crackkit.store.intake.belief import detail_of
from crackkit.store.intake.taking import outcome_of
from crackkit.store.keys import needs_its_folder
from crackkit.store.publishing import Batch
from crackkit.store.snapshots import Entry
from crackkit.store.stages import Survey
from crackkit.store.summary import SurveySummary

from .artifacts import progress, show
from .machines import Machines, close_pool, pool_of
from .tasks import Chunk, assemble, frames, plan, plan_again, score

# A few seconds of work: little to lose in a crash, and long beside the cost of a task and a file.
FRAMES_A_WORKER = 32


class OutOfTime(CrackkitError):
    """The run's hours are over. Finished work is kept."""


@flow(name="crackkit-survey", flow_run_name="{name}", persist_result=False, validate_parameters=False)
def take_survey(
    name: str, delivery: Delivery, batch: Batch, machines: Machines, following: Delivery | None = None
) -> tuple[Arrival, Entry]:
    """A delivery to scored tables that are ready to publish. The workers go on to the `following` one meanwhile."""
    arrival = plan(delivery, batch, machines.device)
    if isinstance(entry := arrival.survey, Survey):
        measured = _measure_missing(entry, machines)
        if following and not machines.ray:
            _begin_on(following, entry, batch, machines)
        entry = inheriting(arrival, _assemble(entry, *measured), batch)
        entry = admit(arrival, score(arrival.survey_id, entry, batch), batch)
    outcome = outcome_of(batch.surveys.get(arrival.survey_id), entry)
    show(SurveySummary.of(batch.store, arrival.survey_id, outcome, entry))
    return arrival, entry


@flow(name="crackkit-survey-again", flow_run_name="{survey_id}", persist_result=False, validate_parameters=False)
def redo_survey(survey_id: str, batch: Batch, machines: Machines, deadline: float) -> Entry:
    """The stages of a stored survey that are stale. If its images are gone, it is only scored."""
    entry = batch.surveys[survey_id]
    if needs_its_folder(entry, batch.setup) and (survey := plan_again(survey_id, batch, machines.device)):
        entry = _assemble(survey, *_measure_missing(survey, machines, deadline))
        entry = replace(entry, detail=detail_of(batch.store, entry))
    entry = score(survey_id, entry, batch)
    show(SurveySummary.of(batch.store, survey_id, "reprocessed", entry))
    return entry


def _measure_missing(survey: Survey, machines: Machines, deadline: float = float("inf")) -> tuple[int, float]:
    """Gives the number of frames that were missing, and the seconds that they took."""
    with lock(survey.store, survey.measured.path.name):
        started, missing = time.perf_counter(), survey.unmeasured()
        try:
            if len(missing):
                _measure(survey, missing, machines, deadline)
        except BaseException:
            close_pool(machines)  # which ends the other chunks, and gives the next survey fresh workers
            raise
        return len(missing), time.perf_counter() - started


def _assemble(survey: Survey, new_frames: int, frames_s: float) -> Entry:
    with lock(survey.store, survey.measured.path.name):
        return assemble(survey, new_frames, frames_s)


def _measure(survey: Survey, missing: pd.DataFrame, machines: Machines, deadline: float) -> None:
    """A task for each chunk of frames. Only a few are under way at once, so that an error stops the rest."""
    under_way = deque[Any]()
    with progress(survey.survey_id, len(missing)) as advance:
        for chunk in _chunks(survey, missing, machines):
            if len(under_way) == machines.chunks_at_once:
                advance(under_way.popleft().result())
            if time.monotonic() > deadline:
                raise OutOfTime("Stopped for time.")
            under_way.append(frames.submit(chunk, machines))
        for future in under_way:
            advance(future.result())


def _chunks(survey: Survey, missing: pd.DataFrame, machines: Machines) -> Iterator[Chunk]:
    plan, model = survey.planned.plan, survey.store / "inputs" / survey.setup.model_file
    size, target = FRAMES_A_WORKER * max(2, machines.workers), survey.measured.path
    for start in range(0, len(missing), size):
        yield Chunk(survey.store, target, model, plan.folder, plan.rig, missing[start : start + size])


def _begin_on(delivery: Delivery, present: Survey, batch: Batch, machines: Machines) -> None:
    """Give the workers a delivery's first chunk, so that they are busy while the present survey is assembled."""
    with suppress(Exception):  # its own run will meet the fault again, and report it
        survey = identify(delivery, batch, machines.device).survey
        # The batch lacks the present survey as yet, so a copy of it would pass for new.
        known = set(present.planned.digests.probes())
        if isinstance(survey, Survey) and known.isdisjoint(survey.planned.digests.probes()):
            for chunk in islice(_chunks(survey, survey.unmeasured(), machines), 1):
                pool_of(machines).work_ahead(chunk.model, chunk.folder, chunk.rig, chunk.runs())
