"""One survey's way through the stages, as a subflow run that bears its name."""

import time
from collections import deque
from dataclasses import replace
from typing import Any

import pandas as pd
from prefect import flow

from crackkit.errors import CrackkitError
from crackkit.sources.deliveries import Delivery
from crackkit.store.files import lock
from crackkit.store.intake.admission import Arrival, admit, inheriting
from crackkit.store.intake.belief import detail_of
from crackkit.store.intake.taking import outcome_of
from crackkit.store.keys import needs_its_folder
from crackkit.store.publishing import Batch
from crackkit.store.snapshots import Entry
from crackkit.store.stages import Survey
from crackkit.store.summary import SurveySummary

from .artifacts import progress, show
from .machines import Machines, close_pool
from .tasks import Chunk, assemble, frames, plan, plan_again, score

# A few seconds of work: little to lose in a crash, and long beside the cost of a task and a file.
FRAMES_A_WORKER = 32


class OutOfTime(CrackkitError):
    """The run's hours are over. Finished work is kept."""


@flow(name="crackkit-survey", flow_run_name="{name}", persist_result=False, validate_parameters=False)
def take_survey(name: str, delivery: Delivery, batch: Batch, machines: Machines) -> tuple[Arrival, Entry]:
    """A delivery to scored tables that are ready to publish."""
    arrival = plan(delivery, batch, machines.device)
    if isinstance(entry := arrival.survey, Survey):
        entry = inheriting(arrival, _measure_and_assemble(entry, machines), batch)
        entry = admit(arrival, score(arrival.survey_id, entry, batch), batch)
    outcome = outcome_of(batch.surveys.get(arrival.survey_id), entry)
    show(SurveySummary.of(batch.store, arrival.survey_id, outcome, entry))
    return arrival, entry


@flow(name="crackkit-survey-again", flow_run_name="{survey_id}", persist_result=False, validate_parameters=False)
def redo_survey(survey_id: str, batch: Batch, machines: Machines, deadline: float) -> Entry:
    """The stages of a stored survey that are stale. If its images are gone, it is only scored."""
    entry = batch.surveys[survey_id]
    if needs_its_folder(entry, batch.setup) and (survey := plan_again(survey_id, batch, machines.device)):
        entry = _measure_and_assemble(survey, machines, deadline)
        entry = replace(entry, detail=detail_of(batch.store, entry))
    entry = score(survey_id, entry, batch)
    show(SurveySummary.of(batch.store, survey_id, "reprocessed", entry))
    return entry


def _measure_and_assemble(survey: Survey, machines: Machines, deadline: float = float("inf")) -> Entry:
    with lock(survey.store, survey.measured.path.name):
        started, missing = time.perf_counter(), survey.unmeasured()
        try:
            if len(missing):
                _measure(survey, missing, machines, deadline)
        except BaseException:
            close_pool(machines)  # which ends the other chunks, and gives the next survey fresh workers
            raise
        return assemble(survey, len(missing), time.perf_counter() - started)


def _measure(survey: Survey, missing: pd.DataFrame, machines: Machines, deadline: float) -> None:
    """A task for each chunk of frames. Only a few are under way at once, so that an error stops the rest."""
    plan, model = survey.planned.plan, survey.store / "inputs" / survey.setup.model_file
    size, under_way = FRAMES_A_WORKER * max(2, machines.workers), deque[Any]()
    with progress(survey.survey_id, len(missing)) as advance:
        for start in range(0, len(missing), size):
            if len(under_way) == machines.chunks_at_once:
                advance(under_way.popleft().result())
            if time.monotonic() > deadline:
                raise OutOfTime("Stopped for time.")
            chunk = Chunk(
                survey.store, survey.measured.path, model, plan.folder, plan.rig, missing[start : start + size]
            )
            under_way.append(frames.submit(chunk, machines))
        for future in under_way:
            advance(future.result())
