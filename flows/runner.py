"""A job as a flow run, with a task for each stage and for each chunk of frames.

A chunk's task feeds worker processes that know nothing of Prefect: they start sooner, and their death breaks no flow.
Prefect is imported only once there is work to do.
"""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from crackkit.flows.server import connected

from crackkit.jobs.runner import Chunk, Result, Runner, Tick, measure_chunk
from crackkit.jobs.summary import Summary


class FlowRunner(Runner):
    def records_quiet_nights(self) -> bool:
        return bool(os.environ.get("PREFECT_API_URL"))  # whoever watches that server expects a run each night

    def run(self, name: str, parameters: dict[str, Any], work: Callable[[], Summary]) -> Summary:
        try:
            with connected():
                from crackkit.flows.tasks import run_as_flow

                return run_as_flow(name, parameters, partial(super().run, name, parameters, work))
        finally:
            self.close()

    def stage(self, work: Callable[..., Result], *arguments: Any) -> Result:
        from crackkit.flows import tasks

        return tasks.stage.with_options(name=work.__name__)(partial(work, *arguments))

    def measure_chunks(self, model: Path, chunks: Sequence[Chunk], tick: Tick) -> None:
        from crackkit.flows import tasks

        pool = self.pool(model)
        self.in_turn(chunks, lambda chunk: tasks.measure_chunk.submit(partial(measure_chunk, chunk, pool, tick)))


def runner_for(device: str, workers: int | None, ray: str | None) -> Runner:
    if ray is None:
        return FlowRunner(device, workers)
    from crackkit.flows.cluster import RayRunner

    return RayRunner(device, workers, address=ray)
