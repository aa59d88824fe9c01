"""The whole network, as a flow: the stages that are stale for each survey, then one publication."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from crackkit.flows.notifying import notify_on_failure
from crackkit.flows.runner import runner_for

from crackkit.jobs import reprocessing
from crackkit.jobs.summary import Summary
from crackkit.store.recipes import Choices


def reprocess(
    store: Path | str,
    *,
    routes: Sequence[str] = (),
    hours: float | None = None,
    device: str = "auto",
    workers: int | None = None,
    ray: str | None = None,
    **choices: Unpack[Choices],
) -> Summary:
    """Bring every survey to the store's model and settings, or to new ones, and publish them as one snapshot.

    A new `scoring`, `network`, `sections` or `observations` needs no images; a new `model` does. With `routes`, their
    surveys are done as a trial, and nothing is published. After `hours` it stops; the same call goes on from there.
    """
    return notify_on_failure(
        "reprocess",
        lambda: reprocessing.reprocess(
            store, routes=routes, hours=hours, runner=runner_for(device, workers, ray), **choices
        ),
    )
