"""What a run shows in Prefect's pages. The tables are what matters, so none of this can fail a run."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from prefect import Flow, artifacts, get_run_logger
from tqdm import tqdm

from crackkit.store.summary import Summary

from .notifying import SurveysFailed


def legible(flow: Flow) -> Flow:
    """Have a flow's parameters sent as valid text. Prefect takes nothing else, and a folder's name may be any bytes."""

    def serialize(parameters: dict[str, Any]) -> dict[str, Any]:
        text = json.dumps(Flow.serialize_parameters(flow, parameters), ensure_ascii=False)
        return json.loads(text.encode(errors="replace"))

    flow.serialize_parameters = serialize  # type: ignore[method-assign]
    return flow


def show(summary: object, key: str | None = None) -> None:
    lines = str(summary).encode(errors="backslashreplace").decode().splitlines()
    # Indented as code, so that users' names stay text.
    _try(artifacts.create_markdown_artifact, "".join(f"    {line}\n" for line in lines), key=key)


def conclude(action: str, summary: Summary) -> Summary:
    """Leave the run's summary, and fail the run if a survey failed."""
    show(summary, f"crackkit-{action}")
    if not summary.ok:
        raise SurveysFailed(summary)
    return summary


@contextmanager
def progress(survey_id: str, frames: int) -> Iterator[Callable[[int], None]]:
    """Gives a function that counts finished frames, in Prefect's pages and on the terminal."""
    artifact = _try(artifacts.create_progress_artifact, 0, description=f"{frames:,} frames to measure")

    def advance(finished: int) -> None:
        bar.update(finished)
        if artifact:
            _try(artifacts.update_progress_artifact, artifact, 100 * bar.n / frames)

    seconds = 0.2 if sys.stderr.isatty() else 60  # a log needs few lines
    with tqdm(desc=survey_id, total=frames, unit="frame", mininterval=seconds, maxinterval=600) as bar:
        yield advance


def _try(call: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    try:
        return call(*arguments, **options)
    except Exception as error:
        get_run_logger().warning("An artifact could not be saved: %s", error)
