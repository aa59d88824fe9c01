"""An inbox into a store."""

from typing import Any

from prefect import flow

from crackkit.store.intake.taking import SETTLE_MINUTES, Intake
from crackkit.store.pruning import KEEP_DAYS, check_retention
from crackkit.store.setups import Choices
from crackkit.store.summary import Summary

from .artifacts import conclude
from .ingest import take_and_publish
from .machines import using
from .notifying import notify, notifying


@flow(name="crackkit-nightly", persist_result=False, validate_parameters=False)
def nightly(
    inbox: str,
    store: str,
    mm_per_px: float | list[float] | str | None = None,
    rig: str | None = None,
    settle_minutes: float = SETTLE_MINUTES,
    keep_days: float = KEEP_DAYS,
    choices: Any = None,  # the model and settings of a new store, as in `crackkit.ingest`
    device: str = "auto",
    workers: int | None = None,
    ray: str | None = None,
) -> Summary:
    """Take each finished folder of the inbox that is new or changed, and then prune the store."""
    with notifying("nightly"), using(device, workers, ray) as machines:
        check_retention(keep_days)
        intake = Intake(store, "nightly", choices or Choices()).of_inbox(inbox, mm_per_px, rig, settle_minutes)
        take_and_publish(intake, machines)
        summary = conclude("nightly", intake.prune(keep_days))
        if summary.held:
            notify("crackkit nightly held a survey", summary.failures_first(), "warning")
        return summary
