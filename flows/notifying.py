"""Telling someone that an unattended job has failed."""

import logging
import os
from collections.abc import Callable

from crackkit.errors import CrackkitError
from crackkit.jobs.summary import Summary

# The address may hold a password, so it is kept out of command lines and flow parameters.
VARIABLE = "CRACKKIT_NOTIFY"


def notify_on_failure(name: str, job: Callable[[], Summary]) -> Summary:
    """Run the job. It needs no Prefect to notify, because a missing share or server stops a job before its flow."""
    if not (urls := os.environ.get(VARIABLE)):
        return job()
    import apprise

    recipients = apprise.Apprise()
    if not recipients.add(urls):
        raise CrackkitError(f"{VARIABLE} is not an Apprise URL. Give one such as mailtos://user:password@example.org.")

    def send(text: str) -> None:
        body = text.encode(errors="backslashreplace").decode()
        if not recipients.notify(
            body, f"crackkit {name} failed", apprise.NotifyType.FAILURE, apprise.NotifyFormat.TEXT
        ):
            logging.getLogger(__name__).warning("The failure could not be notified. Check %s.", VARIABLE)

    try:
        summary = job()
    except Exception as error:
        send(str(error) or repr(error))
        raise
    if not summary.ok:
        send(str(summary))
    return summary
