"""The stages as Prefect tasks. Their results are kept in the store, under its own keys, so Prefect keeps none."""

import logging
from concurrent.futures import wait
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from prefect import State, task
from prefect.cache_policies import NO_CACHE

from crackkit.errors import CrackkitError
from crackkit.measure.results import frames_table
from crackkit.sources.rig import Rig
from crackkit.sources.source import Source
from crackkit.store import publishing, stages
from crackkit.store.intake import admission
from crackkit.store.measured import add_frames

from .machines import Machines, pool_of
from .pool import Rows, Unreadable, reading

# A share that stalls or drops out for a moment is back within these seconds.
READ_RETRY_DELAYS_S = [0.2, 1, 4, 10]
# A chunk takes seconds. The pool times each frame, so this is for a share that never answers.
CHUNK_TIMEOUT_S = 7200

# Prefect warns of each time limit in a thread, as it cannot interrupt a long wait. `frames` makes only short ones.
logging.getLogger("prefect.task_runs").addFilter(lambda record: "Timeouts in worker threads" not in record.getMessage())

stage = partial(task, cache_policy=NO_CACHE, persist_result=False)

plan = stage(admission.identify, name="plan")
plan_again = stage(admission.plan_again, name="plan")
assemble = stage(stages.assemble)
score = stage(stages.score)
publish = stage(publishing.publish)


@dataclass(frozen=True)
class Chunk:
    """Some rows of a plan's frames, and the store's folder for their results."""

    store: Path
    target: Path
    model: Path
    folder: Path
    rig: Rig
    frames: pd.DataFrame
    stored: set[str] = field(default_factory=set)  # by earlier tries

    def runs(self) -> list[Rows]:
        """The rows that are still to be measured, in the groups that are read together."""
        rows = {row["image"]: row for row in self.frames.to_dict("records") if row["image"] not in self.stored}
        with reading(self.folder):
            return [[rows[image] for image in run] for run in Source(self.folder).runs(rows)]


def _may_pass(task: Any, task_run: Any, state: State) -> bool:
    return isinstance(state.data, Unreadable)


@stage(
    retries=4, retry_delay_seconds=READ_RETRY_DELAYS_S, retry_condition_fn=_may_pass, timeout_seconds=CHUNK_TIMEOUT_S
)
def frames(chunk: Chunk, machines: Machines) -> int:
    """Measure a chunk on all the workers, and store the results. A retry does only those that were unreadable."""
    futures = [pool_of(machines).submit(chunk.model, chunk.folder, chunk.rig, run) for run in chunk.runs()]
    results, unread, crashes = [], None, []
    try:
        for future in futures:
            while not future.done():
                wait([future], 1)
            if isinstance(error := future.exception(), Unreadable):
                unread = error
                continue
            results += future.result()
            crashes += [result for result in future.result() if "crashed" in result.row]
            if len(crashes) > max(3, len(chunk.frames) // 2):
                cure = "Check the installation and the memory."
                raise CrackkitError(f"{chunk.folder}: most frames {crashes[-1].row['reason']}. {cure}")
    finally:
        for future in futures:
            future.cancel()
    if results:
        add_frames(chunk.store, chunk.target, frames_table(results))
        chunk.stored.update(result.row["image"] for result in results)
    if unread:
        raise unread
    return len(chunk.frames)
