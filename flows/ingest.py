"""One survey folder into a store; and the way from any deliveries to their publication."""

import time
from collections import deque
from typing import Any

from prefect import flow

from crackkit.sources.listing import printable
from crackkit.store.intake.taking import Intake
from crackkit.store.publishing import Overtaken
from crackkit.store.setups import Choices
from crackkit.store.summary import Summary

from .artifacts import conclude, legible
from .machines import Machines, task_runner, using
from .survey import take_survey
from .tasks import publish

# A night's surveys are published together unless that would keep the first of them waiting longer than this.
PUBLISH_EVERY_S = 1800


@flow(name="crackkit-ingest", persist_result=False, validate_parameters=False)
def ingest(
    folder: str,
    store: str,
    mm_per_px: float | list[float] | str | None = None,
    rig: str | None = None,
    replace: bool = False,
    choices: Any = None,  # the model and settings of a new store, as in `crackkit.ingest`
    device: str = "auto",
    workers: int | None = None,
    ray: str | None = None,
) -> Summary:
    """Take one survey folder into the store."""
    intake = Intake(store, "ingest", choices or Choices()).of_folder(folder, mm_per_px, rig, replace)
    with using(device, workers, ray) as machines:
        take_and_publish(intake, machines)
    return conclude("ingest", intake.summary)


def take_and_publish(intake: Intake, machines: Machines) -> None:
    """A subflow for each delivery that is due, and then one snapshot of them all."""
    ahead, take = deque(intake.due), legible(take_survey.with_options(task_runner=task_runner(machines.ray)))
    while ahead:
        batch, deadline = intake.new_batch(), time.monotonic() + PUBLISH_EVERY_S
        while ahead and not (intake.taken and time.monotonic() > deadline):
            delivery = ahead.popleft()
            try:
                name, following = printable(delivery.folder.name), ahead[0] if ahead else None
                intake.add(batch, delivery, *take(name, delivery, batch, machines, following))
            except Exception as error:  # one bad survey stops no other
                intake.fail(delivery.folder, error)
        try:
            intake.record(batch, publish(batch) if batch.changes else batch.base)
        except Overtaken:  # what was measured is kept, so this is quick
            ahead.extendleft(delivery for delivery, _, _ in reversed(intake.taken))
        except OSError as error:
            for delivery, _, _ in intake.taken:
                intake.fail(delivery.folder, error)
