"""Making a snapshot current. Swapping one link is the commit, so readers see all of a publication or none of it."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from crackkit.digests import key
from crackkit.errors import CrackkitError
from crackkit.spelling import name_key
from crackkit.store.files import appearing, discard, lock
from crackkit.store.pruning import PASSING
from crackkit.store.snapshots import (
    FORMAT,
    TRIAL_PREFIX,
    Entry,
    Setup,
    Snapshot,
    current,
    number_of,
    pin,
    snapshot_names,
    survey_rows,
)


class Overtaken(Exception):
    """Another writer published something that this work did not allow for. Look again: finished work is kept."""


class Batch:
    """Surveys that are published together. They are prepared while `base` is current, and other writers go on."""

    __slots__ = ("action", "base", "changes", "setup", "store", "surveys")  # so Prefect logs its name, not its content

    def __init__(self, store: Path, action: str, base: Snapshot | None, setup: Setup) -> None:
        self.store, self.action, self.base, self.setup = store, action, base, setup
        self.surveys = dict(base.surveys) if base else {}  # those that the next survey must fit in with
        self.changes: dict[str, Entry] = {}


def publish(batch: Batch) -> Snapshot:
    """Make a snapshot of the batch and of what others have published meanwhile, or raise Overtaken.

    A trial holds its own surveys alone, and never becomes current.
    """
    store, base = batch.store, batch.base
    with lock(store, "store"):
        if batch.action == "trial":
            return _build(batch, TRIAL_PREFIX, base, batch.changes)
        latest = current(store)
        if latest and (base is None or latest.name != base.name):
            _check_compatible(batch, latest)
        absorbed = base.surveys.keys() - batch.surveys if base else set()
        kept = {name: entry for name, entry in (latest.surveys if latest else {}).items() if name not in absorbed}
        snapshot = _build(batch, "", latest, kept | batch.changes)
        if _goes_on(batch, latest):
            assert latest
            (latest.path / PASSING).touch()
        _make_current(store, snapshot)
        return snapshot


def publish_again(store: Path | str, action: str, change: Callable[[Batch], None]) -> Snapshot:
    """Publish a change to the current snapshot, made afresh for as long as other writers get in first."""
    store = pin(store).store
    while True:
        base = open_for_writing(store) or pin(store)
        change(batch := Batch(store, action, base, base.setup))
        with suppress(Overtaken):
            return publish(batch)


def rollback(store: Path | str, to: str | int | None = None) -> Snapshot:
    """Make the previous snapshot current, or a named one, with its model and settings. Nothing is deleted."""
    store = pin(store).store
    with lock(store, "store"):
        latest = pin(store)
        if to is None and (to := latest.manifest["parent"]) not in snapshot_names(store):
            raise CrackkitError(f"{store}: no snapshot before {latest.name} is kept. See crackkit status.")
        target = pin(store, to)
        if target.name.startswith(TRIAL_PREFIX):
            raise CrackkitError(f"{target.name} is a trial of a few routes. To publish it, run crackkit reprocess.")
        _make_current(store, target)
        return target


def open_for_writing(store: Path) -> Snapshot | None:
    """The current snapshot, if there is one yet, with both pointers to it in order.

    A writer may have been killed between the two, or the store copied without its link.
    """
    if store.is_file():
        raise CrackkitError(f"{store} is a file. A store is a folder: give another path.")
    if (latest := current(store)) is None:
        return None
    note = store / "CURRENT"
    if not ((store / "current").is_symlink() and note.exists() and note.read_text() == _pointer(latest)):
        with lock(store, "store"):
            _make_current(store, latest := pin(store))
    return latest


def _goes_on(batch: Batch, parent: Snapshot | None) -> bool:
    """An audit publishes at every click. To `rollback` and to pruning, a run of such snapshots is one."""
    return bool(parent and batch.action == parent.manifest["action"] == "correct")


def _check_compatible(batch: Batch, latest: Snapshot) -> None:
    base, changes = batch.base, batch.changes
    if latest.setup != batch.setup or batch.action == "reprocess":  # which must bring every survey along
        raise Overtaken
    before, probes = base.surveys if base else {}, {probe for entry in changes.values() for probe in entry.probes}
    routes = {name_key(route) for entry in changes.values() for route in entry.routes}
    for survey_id in before.keys() | latest.surveys.keys():
        entry = latest.surveys.get(survey_id)
        # Shared probes may mean that the other writer has the same survey under another name, and shared routes
        # that one survey would hide the other.
        related = entry and (probes.intersection(entry.probes) or routes.intersection(map(name_key, entry.routes)))
        if entry != before.get(survey_id) and (survey_id in changes or related):
            raise Overtaken


def _build(batch: Batch, prefix: str, parent: Snapshot | None, surveys: dict[str, Entry]) -> Snapshot:
    import pyarrow.parquet as pq

    from crackkit.store.audits import audit_rows
    from crackkit.store.runs import add_new_columns
    from crackkit.store.schemas import SCHEMAS, table_of

    store = batch.store
    number = 1 + max(map(number_of, snapshot_names(store)), default=0)
    path = store.resolve() / "snapshots" / f"{prefix}{number:06d}"
    columns = key({table: schema.names for table, schema in SCHEMAS.items()})
    if parent and parent.manifest.get("columns") != columns:
        for entry in surveys.values():
            add_new_columns(store, entry.run_id)
    manifest = {
        "format": FORMAT,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "action": batch.action,
        "parent": parent and (parent.manifest["parent"] if _goes_on(batch, parent) else parent.name),
        "tables": list(SCHEMAS),
        "columns": columns,
        "recipe": vars(batch.setup),
        "surveys": {survey_id: vars(surveys[survey_id]) for survey_id in sorted(surveys)},
    }
    with appearing(store, path) as draft:
        for table in SCHEMAS:
            (draft / table).mkdir(parents=True)
        for entry in surveys.values():
            # Plain strings, as a large store has tens of thousands of these.
            for name in os.listdir(run := f"{store}/runs/{entry.run_id}"):  # noqa: PTH208
                os.link(f"{run}/{name}", f"{draft}/{name.removesuffix('.parquet')}/{entry.run_id}.parquet")
        for table, rows in {"surveys": survey_rows(surveys), "audit_units": audit_rows(store)}.items():
            pq.write_table(table_of(rows, SCHEMAS[table]), draft / table / "all.parquet")
        for table, schema in SCHEMAS.items():
            if not any((draft / table).iterdir()):  # DuckDB takes a glob that matches nothing for an error
                pq.write_table(schema.empty_table(), draft / table / "empty.parquet")
        (draft / "manifest.json").write_text(json.dumps(manifest))
    return Snapshot(path, manifest)


def _make_current(store: Path, snapshot: Snapshot) -> None:
    link = store / "current"
    if previous := current(store):
        os.utime(previous.path)  # its retention time runs from now, for whoever has it pinned
    if link.exists() and not link.is_symlink():
        discard(store, link)
    # The note is written before the commit, so that a full disk cannot come between the two.
    with appearing(store, store / "CURRENT") as note:
        note.write_text(_pointer(snapshot))
        with appearing(store, link) as draft:
            draft.symlink_to(_pointer(snapshot))


def _pointer(snapshot: Snapshot) -> str:
    return f"snapshots/{snapshot.name}"
