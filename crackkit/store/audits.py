"""Audits: which units a person was to check, and what came of each. They are kept beside the corrections."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from crackkit.store.files import file_name, lock, write_json
from crackkit.store.journal import FOLDER, Record, read_records


def read_audits(store: Path) -> list[Record]:
    """Oldest first. Each has its name as `audit`, how it was `chosen`, and its `units`."""
    audits = map(read_records, (store / FOLDER / "audits").glob("*.json"))
    return sorted(audits, key=lambda audit: audit["started_at"])


def read_audit(store: Path, name: str) -> Record:
    return read_records(_file(store, name)) or {}


@contextmanager
def editing(store: Path, name: str) -> Iterator[Record]:
    """An audit, or an empty record to make one of, which is saved afterwards."""
    with lock(store, "audits"):
        yield (audit := read_audit(store, name))
        write_json(store, _file(store, name), audit)


def audit_rows(store: Path) -> list[Record]:
    """The rows of `audit_units`."""
    return [audit | unit for audit in read_audits(store) for unit in audit["units"]]


def _file(store: Path, name: str) -> Path:
    return store / FOLDER / "audits" / f"{file_name(name)}.json"
