"""What reviewers have done to each survey. A journal is only ever added to, and no snapshot or pruning touches it."""

import getpass
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from crackkit.errors import CrackkitError
from crackkit.store.files import file_name, lock, write_json
from crackkit.store.snapshots import Entry, Snapshot

FOLDER = "corrections"
Record = dict[str, Any]


def signature(author: str | None) -> Record:
    """By default the author is whoever is logged in."""
    return {"author": (author or "").strip() or getpass.getuser(), "made_at": datetime.now(UTC).isoformat()}


def read_journal(store: Path, survey_id: str, entry: Entry) -> list[Record]:
    """Oldest first, with those of the surveys that have become part of this one."""
    records = [record for name in (survey_id, *entry.absorbed) for record in read_records(_file(store, name))]
    return sorted(records, key=lambda record: record["made_at"]) if entry.absorbed else records


def append(store: Path, records: dict[str, list[Record]]) -> None:
    """By survey."""
    with lock(store, FOLDER):
        for survey_id, own in records.items():
            write_json(store, file := _file(store, survey_id), read_records(file) + own)


def behind(snapshot: Snapshot) -> list[str]:
    """The surveys that have corrections which the snapshot lacks, as after a rollback or a crash."""
    files = {path.name for path in (snapshot.store / FOLDER).glob("*.json")}
    return [
        name
        for name, entry in (snapshot.surveys if files else {}).items()
        if entry.absorbed or _file(snapshot.store, name).name in files
        if len(read_journal(snapshot.store, name, entry)) > entry.corrections
    ]


def with_undoing(records: list[Record]) -> list[Record]:
    """The corrections alone, each with `undone_by` and `undone_at` if it was."""
    undone = {record["correction_id"]: record for record in reversed(records) if record["action"] == "undo"}
    return [
        record | {"undone_by": undo.get("author"), "undone_at": undo.get("made_at")}
        for record in records
        if record["action"] != "undo"
        for undo in [undone.get(record["correction_id"], {})]
    ]


def read_records(file: Path) -> Any:
    try:
        return json.loads(file.read_bytes()) if file.exists() else []
    except ValueError as error:
        raise CrackkitError(f"{file} is damaged. Restore it from the store's backup.") from error


def _file(store: Path, survey_id: str) -> Path:
    return store / FOLDER / f"{file_name(survey_id)}.json"
