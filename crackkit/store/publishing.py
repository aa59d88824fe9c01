"""Making a snapshot current. Swapping one link is the commit, so readers see all of a publication or none of it."""

import json
import os
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path

import pyarrow.parquet as pq

from crackkit.errors import CrackkitError
from crackkit.spelling import name_key
from crackkit.store.files import appearing, discard, key, lock
from crackkit.store.schemas import SCHEMAS
from crackkit.store.snapshots import (
    FORMAT,
    TRIAL_PREFIX,
    Entry,
    Recipe,
    Snapshot,
    current,
    number_of,
    pin,
    snapshot_names,
)


class Overtaken(Exception):
    """Another writer published something that this work did not allow for. Look again: finished work is kept."""


def publish(
    store: Path,
    base: Snapshot | None,
    recipe: Recipe,
    changes: dict[str, Entry],
    action: str,
    absorbed: Sequence[str] = (),
) -> Snapshot:
    """Publish surveys that were prepared while `base` was current, keeping what others have published since."""
    with lock(store, "store"):
        latest = current(store)
        if latest and (base is None or latest.name != base.name):
            _check_compatible(base, latest, recipe, changes)
        kept = {name: entry for name, entry in (latest.surveys if latest else {}).items() if name not in absorbed}
        surveys = kept | changes
        snapshot = _build(store, "", latest, recipe, surveys, action)
        _make_current(store, snapshot)
        return snapshot


def publish_all(base: Snapshot, recipe: Recipe, surveys: dict[str, Entry]) -> Snapshot:
    """Replace the recipe and every survey at once, provided that `base` is still current."""
    with lock(base.store, "store"):
        if pin(base.store).name != base.name:
            raise Overtaken
        snapshot = _build(base.store, "", base, recipe, surveys, "reprocess")
        _make_current(base.store, snapshot)
        return snapshot


def publish_trial(base: Snapshot, recipe: Recipe, surveys: dict[str, Entry]) -> Snapshot:
    """A snapshot to query and compare by its name, which never becomes current."""
    with lock(base.store, "store"):
        return _build(base.store, TRIAL_PREFIX, base, recipe, surveys, "trial")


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


def _check_compatible(base: Snapshot | None, latest: Snapshot, recipe: Recipe, changes: dict[str, Entry]) -> None:
    if latest.recipe != recipe:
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


def _build(
    store: Path, prefix: str, parent: Snapshot | None, recipe: Recipe, surveys: dict[str, Entry], action: str
) -> Snapshot:
    number = 1 + max(map(number_of, snapshot_names(store)), default=0)
    path = store.resolve() / "snapshots" / f"{prefix}{number:06d}"
    columns = key({table: schema.names for table, schema in SCHEMAS.items()})
    if parent and parent.manifest.get("columns") != columns:
        from crackkit.store.runs import add_new_columns

        for entry in surveys.values():
            add_new_columns(store, entry.run_id)
    manifest = {
        "format": FORMAT,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "action": action,
        "parent": parent.name if parent else None,
        "tables": list(SCHEMAS),
        "columns": columns,
        "recipe": vars(recipe),
        "surveys": {survey_id: vars(surveys[survey_id]) for survey_id in sorted(surveys)},
    }
    with appearing(store, path) as draft:
        for table in SCHEMAS:
            (draft / table).mkdir(parents=True)
        for entry in surveys.values():
            for file in (store / "runs" / entry.run_id).iterdir():
                os.link(file, f"{draft}/{file.stem}/{entry.run_id}.parquet")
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
