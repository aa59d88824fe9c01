"""Files that appear whole or not at all, even if the power fails, and the names and locks that go with them."""

import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock


@contextmanager
def appearing(store: Path, target: Path) -> Iterator[Path]:
    """A path at which to make a file, link or folder, which then takes the name `target` in one step.

    Drafts lie apart from the tables, because no temporary name is skipped by every Parquet reader.
    """
    draft = draft_path(store)
    try:
        yield draft
        if not draft.is_symlink():
            # A file with a second name is a hard link to one that was flushed when it was written.
            for path in [*draft.rglob("*"), draft]:
                if path.is_dir() or path.stat().st_nlink == 1:
                    _flush(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(target)
        _flush(target.parent)
    finally:
        remove(draft)


def draft_path(store: Path) -> Path:
    (store / "drafts").mkdir(parents=True, exist_ok=True)
    return store / "drafts" / uuid.uuid4().hex


def write_json(store: Path, target: Path, value: Any) -> None:
    with appearing(store, target) as draft:
        draft.write_text(json.dumps(value, indent=1))


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def discard(store: Path, path: Path) -> None:
    """Remove a folder so that half of it is never taken for the whole."""
    remove(path.rename(draft_path(store)))


def lock(store: Path, name: str) -> FileLock:
    """Held across threads, processes and machines, and released by the death of its holder."""
    return FileLock(store / "locks" / name)


def key(*parts: Any) -> str:
    """A short name for these values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def shared_digest(path: Path) -> str | None:
    """Of a file that many surveys name, read once for as long as it stays the same. None if it is not there."""
    if not path.is_file():
        return None
    stat = path.stat()
    return _digest_of(path, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)


def file_name(survey_id: str, *parts: Any) -> str:
    """Recognisable to a person, unique, and plain enough for every file system and reader.

    >>> file_name("_A12 north/2", "model")[:-16]
    'A12-north-2-'
    """
    plain = re.sub(r"[^A-Za-z0-9]+", "-", survey_id).strip("-")[:60] or "survey"
    return f"{plain}-{key(survey_id, *parts)}"


@lru_cache
def _digest_of(path: Path, *state: int) -> str:
    return file_digest(path)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
