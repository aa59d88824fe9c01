"""An inbox, as a flow: the stages of `ingest` for each finished folder that is new or changed."""

from pathlib import Path
from typing import Unpack

from crackkit.flows.notifying import notify_on_failure
from crackkit.flows.runner import runner_for

from crackkit.jobs import intake
from crackkit.jobs.summary import Summary
from crackkit.scale import ScaleLike
from crackkit.store.pruning import KEEP_DAYS
from crackkit.store.recipes import Choices


def nightly(
    inbox: Path | str,
    store: Path | str,
    *,
    mm_per_px: ScaleLike | None = None,
    rig: Path | str | None = None,
    settle_minutes: float = intake.SETTLE_MINUTES,
    keep_days: float = KEEP_DAYS,
    device: str = "auto",
    workers: int | None = None,
    ray: str | None = None,
    **choices: Unpack[Choices],
) -> Summary:
    """Take each folder that has a DONE marker, or has not changed for `settle_minutes`; then prune the store.

    `mm_per_px` is for the folders that have no scale of their own.
    One bad survey stops no other: it is listed in the summary's `failed`, and `ok` is false.
    """
    return notify_on_failure(
        "nightly",
        lambda: intake.nightly(
            inbox,
            store,
            mm_per_px=mm_per_px,
            rig=rig,
            settle_minutes=settle_minutes,
            keep_days=keep_days,
            runner=runner_for(device, workers, ray),
            **choices,
        ),
    )
