"""Deleting what nothing needs any more.

A snapshot is kept until `keep_days` after it stopped being current; the current one and the one before it, always.
Work is kept while a kept snapshot uses it, and until `keep_days` after a run last used it. The record of a
failure that has not come again goes after the same time.
"""

import os
import re
import time
from pathlib import Path

from crackkit.drafts import remove
from crackkit.errors import CrackkitError
from crackkit.store.files import draft_path, file_name, lock
from crackkit.store.snapshots import current, model_copy, read_snapshot, snapshot_names

KEEP_DAYS = 30
# This file marks a snapshot that held only the corrections up to some click. It is kept for a day.
PASSING = "passing"
DAY_S = 86_400
WORK_FOLDERS = ("inputs", "measured", "assemblies", "runs", "failures")
# Whatever else a user has put in these folders is not ours to delete.
OUR_NAMES = re.compile(r"(trial-)?\d{6}|[0-9a-f]{32}|.+-[0-9a-f]{16}(\.\w+)?")


def reuse(store: Path, path: Path) -> bool:
    """Whether this work is already done. If it is, its retention time starts again."""
    with lock(store, "pruning"):  # not the store's lock, or a reviewer's click would wait for a publication
        if found := path.exists():
            os.utime(path)
        return found


def check_retention(keep_days: float) -> None:
    if not keep_days >= 1:
        raise CrackkitError(f"Keeping snapshots for {keep_days:g} days could cut off a query or a run. Give 1 or more.")


def prune(store: Path, keep_days: float = KEEP_DAYS) -> list[str]:
    """Apply the policy. Returns the names of the snapshots that were deleted."""
    check_retention(keep_days)
    with lock(store, "store"), lock(store, "pruning"):
        if (latest := current(store)) is None:
            return []
        always = (latest.name, latest.manifest["parent"])
        passing = [path for path in _older(store / "snapshots", 1) if (path / PASSING).exists()]
        snapshots = [path for path in {*_older(store / "snapshots", keep_days), *passing} if path.name not in always]
        # Moved aside first, so that half of a folder is never taken for the whole.
        doomed = [path.rename(draft_path(store)) for path in snapshots]
        unused = {path.name: path for folder in WORK_FOLDERS for path in _older(store / folder, keep_days)}
        for name in reversed(snapshot_names(store)):
            if not unused:  # as on most nights, once the newest manifest has been read
                break
            snapshot = read_snapshot(store / "snapshots" / name)
            setup = snapshot.setup
            used = [setup.model_file, setup.network_file, setup.observations_file, setup.work_file]
            for survey_id, entry in snapshot.surveys.items():
                used += [entry.run_id, entry.machine_run_id, entry.assembly_id, file_name(survey_id, entry.method)]
                used += [model_copy(entry.model_sha256)] if entry.model_sha256 else []
            unused = {name: unused[name] for name in unused.keys() - used}
        doomed += [path.rename(draft_path(store)) for path in unused.values()]
        doomed += _older(store / "drafts", 1)  # left by writers that were killed
    for path in doomed:
        remove(path)
    return sorted(path.name for path in snapshots)


def _older(folder: Path, days: float) -> list[Path]:
    cutoff, found = time.time() - days * DAY_S, []
    for path in filter(lambda path: OUR_NAMES.fullmatch(path.name), folder.glob("*")):
        try:
            if path.lstat().st_mtime < cutoff:
                found.append(path)
        except FileNotFoundError:  # another writer's draft has just been finished
            continue
    return found
