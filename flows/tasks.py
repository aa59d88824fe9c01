"""The flow and its tasks. Each is handed its work as a function, which Prefect neither searches nor stores."""

from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

import httpx
from prefect import Flow, get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.context import FlowRunContext

from crackkit.errors import CrackkitError
from crackkit.jobs.summary import Summary

# Not a parameter or a closure, which Prefect would send to its server, or to a cluster with every task.
_JOB: ContextVar[Callable[[], None]] = ContextVar("job")


class SurveysFailed(CrackkitError):
    """Fails the flow run once every other survey has been done."""


@task(cache_policy=NO_CACHE, persist_result=False)
def stage(work: Callable[[], Any]) -> Any:
    return work()


measure_chunk = stage.with_options(name="measure_chunk")


def _job(**shown: Any) -> None:
    _JOB.get()()


def run_as_flow(name: str, parameters: dict[str, Any], work: Callable[[], Summary]) -> Summary:
    """Within a deployment's run, or a user's own flow, the work joins that flow."""
    if FlowRunContext.get():
        return work()
    summaries = []

    def work_and_conclude() -> None:
        summaries.append(work())
        conclude(name, summaries[0])

    _JOB.set(work_and_conclude)
    try:
        with suppress(SurveysFailed):
            Flow(_job, name=f"crackkit-{name}", persist_result=False, validate_parameters=False)(**parameters)
    except httpx.HTTPError as error:
        if not summaries:
            raise CrackkitError(f"The Prefect server failed ({error}). Check it, and run again.") from error
        summaries[0].notes.append(f"The Prefect server could not be told how the run ended ({error}).")
    return summaries[0]


def conclude(name: str, summary: Summary) -> None:
    """Leave the summary as an artifact, and fail the run if a survey failed."""
    text = str(summary).encode(errors="backslashreplace").decode()
    try:
        # Indented as code, so that users' names stay text.
        create_markdown_artifact("".join(f"    {line}\n" for line in text.splitlines()), key=f"crackkit-{name}")
    except Exception as error:  # the tables are what matters, and they are safe
        get_run_logger().warning("The summary could not be saved: %s", error)
    if not summary.ok:
        raise SurveysFailed(text)
