"""The flows that schedules start: on one machine by `serve`, or on a work pool by infra/prefect.yaml."""

from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

import prefect
from prefect.schedules import Cron
from prefect.types.entrypoint import EntrypointType
from tzlocal import get_localzone_name

from crackkit.errors import CrackkitError
from crackkit.scale import Scale
from crackkit.sources.deliveries import survey_folders
from crackkit.store.files import file_name
from crackkit.store.pruning import KEEP_DAYS, check_retention
from crackkit.store.snapshots import current
from crackkit.urls import local_path, path_or_url

from .ingest import ingest
from .nightly import nightly
from .reprocess import reprocess
from .server import connected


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

    `ingest` is served too, with no schedule, so that one survey can be run again from Prefect's pages.
    Without a Prefect server, one is started on loopback at `port`. The time zone is by default this machine's.
    """
    survey_folders(path_or_url(inbox))  # what would fail at 2 a.m. should fail now
    current(local_path(store))
    if options.get("mm_per_px"):
        Scale.of(options["mm_per_px"])
    check_retention(options.get("keep_days", KEEP_DAYS))
    paths = {"inbox": inbox, "store": store, "rig": options.get("rig")}
    options = {name: value for name, value in options.items() if value is not None}
    options |= {name: str(path_or_url(path).resolve()) for name, path in paths.items() if path}
    shared: dict[str, Any] = {name: options[name] for name in ("store", "device", "workers", "ray") if name in options}
    timezone = timezone or get_localzone_name()
    if timezone not in available_timezones():
        raise CrackkitError(f"There is no time zone {timezone!r}. Give --timezone, such as Europe/London or UTC.")
    try:
        schedules = [Cron(cron, timezone=timezone) for cron in (nightly_cron, reprocess_cron)]
    except ValueError as error:
        raise CrackkitError(f"{error}. Give minute, hour, day, month and weekday, such as '0 2 * * *'.") from error
    jobs: list[prefect.Flow[..., Any]] = [nightly, reprocess, ingest]
    deployments: list[Any] = [
        job.to_deployment(
            name=file_name(Path(options["store"]).name, options["store"]),  # one server may serve many stores
            schedule=schedule,
            parameters=parameters,
            concurrency_limit=1,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        for job, schedule, parameters in zip(jobs, (*schedules, None), (options, shared, shared), strict=True)
    ]
    with connected(port):
        prefect.serve(*deployments)
