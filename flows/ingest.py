"""One survey, as a flow: plan, measure each chunk of frames, assemble, score, publish."""

from pathlib import Path
from typing import Unpack

from crackkit.flows.runner import runner_for

from crackkit.jobs import intake
from crackkit.jobs.summary import Summary
from crackkit.scale import ScaleLike
from crackkit.store.recipes import Choices


def ingest(
    folder: Path | str,
    store: Path | str,
    *,
    mm_per_px: ScaleLike | None = None,
    rig: Path | str | None = None,
    replace: bool = False,
    device: str = "auto",
    workers: int | None = None,
    ray: str | None = None,
    **choices: Unpack[Choices],
) -> Summary:
    """Take one survey folder into the store, which is made if need be. Raises CrackkitError if that fails.

    `model`, `scoring`, `network`, `sections` and `observations` set up a new store; after that they are inherited.
    With `replace`, the folder takes the place of its stored survey even if that loses frames' results.
    `ray` is the address of a cluster to measure the frames on.
    """
    runner = runner_for(device, workers, ray)
    return intake.ingest(folder, store, mm_per_px=mm_per_px, rig=rig, replace=replace, runner=runner, **choices)
