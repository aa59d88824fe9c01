"""Why each survey's last attempt failed, kept until one succeeds."""

import errno
import json
import logging
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from crackkit.digests import key
from crackkit.errors import CrackkitError
from crackkit.store.files import write_json


class Failure(NamedTuple):
    action: str
    subject: str  # a folder, or for `reprocess` a survey
    cause: str
    at: str


def record_failure(store: Path, action: str, subject: str, cause: str) -> None:
    failure = Failure(action, subject, cause, datetime.now(UTC).isoformat(timespec="seconds"))
    with suppress(OSError):  # the cause may be that this disk is full, and the run's summary has it too
        write_json(store, store / "failures" / f"failure-{key(subject)}.json", failure._asdict())


def clear_failure(store: Path, subject: str) -> None:
    (store / "failures" / f"failure-{key(subject)}.json").unlink(missing_ok=True)


def read_failures(store: Path) -> list[Failure]:
    failures = []
    for file in (store / "failures").glob("*.json"):
        with suppress(FileNotFoundError):  # just cleared by a run
            failures.append(Failure(**json.loads(file.read_bytes())))
    return sorted(failures)


def cause_of(error: Exception, store: Path) -> str:
    """One line. An error that we did not foresee keeps its type and is logged, so that it can be reported."""
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return f"{store}: the disk is full. Free some space and run again; finished work is kept."
    if not (foreseen := isinstance(error, CrackkitError | OSError)):
        logging.getLogger(__name__).error("An unexpected failure", exc_info=error)
    return " ".join((str(error) if foreseen else f"{type(error).__name__}: {error!s:.300}").split())
