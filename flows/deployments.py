"""The flows that schedules start: on one machine by `serve`, or on a work pool by infra/prefect.yaml."""

from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

import prefect
from crackkit.flows import nightly as nightly_job
from crackkit.flows import reprocess as reprocess_job
from crackkit.flows.server import connected
from crackkit.flows.tasks import conclude
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType
from tzlocal import get_localzone_name

from crackkit.errors import CrackkitError
from crackkit.jobs.intake import SETTLE_MINUTES
from crackkit.scale import Scale
from crackkit.store.deliveries import survey_folders
from crackkit.store.files import file_name
from crackkit.store.pruning import KEEP_DAYS, check_retention
from crackkit.store.snapshots import current


@prefect.flow(name="crackkit-nightly", persist_result=False)
def nightly(
    inbox: str,
    store: str,
    mm_per_px: float | list[float] | str | None = None,
    rig: str | None = None,
    settle_minutes: float = SETTLE_MINUTES,
    keep_days: float = KEEP_DAYS,
    device: str = "auto",
    workers: int | None = None,
    ray: str | None = None,
) -> None:
    """Take each finished folder of the inbox that is new or changed."""
    conclude("nightly", nightly_job.nightly(**locals()))


@prefect.flow(name="crackkit-reprocess", persist_result=False)
def reprocess(
    store: str,
    model: str | None = None,
    scoring: str | None = None,
    network: str | None = None,
    sections: str | None = None,
    observations: str | None = None,
    hours: float | None = None,
    device: str = "auto",
    workers: int | None = None,
    ray: str | None = None,
) -> None:
    """Bring every survey to the store's model and settings, or to new ones."""
    conclude("reprocess", reprocess_job.reprocess(**locals()))


def serve(
    inbox: Path | str,
    store: Path | str,
    *,
    nightly_cron: str = "0 2 * * *",
    reprocess_cron: str = "0 12 * * 6",
    timezone: str | None = None,
    port: int = 4200,
    **options: Any,
) -> None:
    """Run both schedules until stopped. `options` are those of the `nightly` flow.

    Without a Prefect server, one is started on loopback at `port`. The time zone is by default this machine's.
    """
    survey_folders(Path(inbox))  # what would fail at 2 a.m. should fail now
    current(Path(store))
    if options.get("mm_per_px"):
        Scale.of(options["mm_per_px"])
    check_retention(options.get("keep_days", KEEP_DAYS))
    paths = {"inbox": inbox, "store": store, "rig": options.get("rig")}
    options = {name: value for name, value in options.items() if value is not None}
    options |= {name: str(Path(path).resolve()) for name, path in paths.items() if path}
    shared: dict[str, Any] = {name: options[name] for name in ("store", "device", "workers", "ray") if name in options}
    timezone = timezone or get_localzone_name()
    if timezone not in available_timezones():
        raise CrackkitError(f"There is no time zone {timezone!r}. Give --timezone, such as Europe/London or UTC.")
    try:
        schedules = [Cron(cron, timezone=timezone) for cron in (nightly_cron, reprocess_cron)]
    except ValueError as error:
        raise CrackkitError(f"{error}. Give minute, hour, day, month and weekday, such as '0 2 * * *'.") from error
    jobs: list[prefect.Flow[..., None]] = [nightly, reprocess]
    deployments: list[Any] = [
        job.to_deployment(
            name=file_name(Path(options["store"]).name, options["store"]),  # one server may serve many stores
            schedule=schedule,
            parameters=parameters,
            concurrency_limit=1,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        for job, schedule, parameters in zip(jobs, schedules, (options, shared), strict=True)
    ]
    with connected(port):
        prefect.serve(*deployments)
