"""Telling someone that an unattended job has failed, or has held a survey."""

import logging
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from crackkit.errors import CrackkitError
from crackkit.store.summary import Summary

# The address may hold a password, so it is kept out of command lines and flow parameters.
VARIABLE = "CRACKKIT_NOTIFY"


class SurveysFailed(CrackkitError):
    """Fails a flow run once every other survey has been done."""

    def __init__(self, summary: Summary) -> None:
        super().__init__(summary.failures_first())
        self.summary = summary


@contextmanager
def notifying(name: str) -> Iterator[None]:
    """Tell of whatever is raised within, once. A missing share or server stops a run before its flow begins."""
    if not _recipients():
        yield
        return
    try:
        with _unwinding_on_sigterm():
            yield
    except BaseException as error:
        stopped = "The run was cancelled or stopped before it finished. Finished work is kept: run it again."
        if not vars(error).get("notified"):
            vars(error)["notified"] = True
            notify(f"crackkit {name} failed", str(error) or repr(error) if isinstance(error, Exception) else stopped)
        raise


def notify(title: str, text: str, kind: str = "failure") -> None:
    """`kind` is one of Apprise's."""
    recipients = _recipients()
    if recipients and not recipients.notify(text.encode(errors="backslashreplace").decode(), title, kind, "text"):
        logging.getLogger(__name__).warning("The %s could not be notified. Check %s.", kind, VARIABLE)


def _recipients() -> Any:
    if not (urls := os.environ.get(VARIABLE)):
        return None
    import apprise

    recipients = apprise.Apprise()
    if not recipients.add(urls):
        raise CrackkitError(f"{VARIABLE} is not an Apprise URL. Give one such as mailtos://user:password@example.org.")
    for service in recipients:
        if service.overflow_mode == apprise.OverflowMode.UPSTREAM:  # which leaves the service to refuse a long text
            service.overflow_mode = apprise.OverflowMode.TRUNCATE
    return recipients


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
