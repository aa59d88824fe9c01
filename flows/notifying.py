"""Telling someone that an unattended job has failed."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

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
    for service in recipients:
        if service.overflow_mode == apprise.OverflowMode.UPSTREAM:  # which leaves the service to refuse a long text
            service.overflow_mode = apprise.OverflowMode.TRUNCATE

    def send(text: str) -> None:
        body = text.encode(errors="backslashreplace").decode()
        if not recipients.notify(
            body, f"crackkit {name} failed", apprise.NotifyType.FAILURE, apprise.NotifyFormat.TEXT
        ):
            logging.getLogger(__name__).warning("The failure could not be notified. Check %s.", VARIABLE)

    try:
        with _unwinding_on_sigterm():
            summary = job()
    except Exception as error:
        send(str(error) or repr(error))
        raise
    except BaseException:
        send("The run was cancelled or stopped before it finished. Finished work is kept: run it again.")
        raise
    if not summary.ok:
        send(summary.failures_first())
    return summary


@contextmanager
def _unwinding_on_sigterm() -> Iterator[None]:
    """By default the signal ends Python on the spot. Within a deployment's run, Prefect already makes it an error."""
    if threading.current_thread() is not threading.main_thread() or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
