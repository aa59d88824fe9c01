"""Writing, naming and locking a store's files."""

import json
import re
import uuid
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

from filelock import FileLock

from crackkit.digests import key
from crackkit.drafts import drafting, remove


def appearing(store: Path, target: Path) -> AbstractContextManager[Path]:
    """A store's drafts lie apart from its tables, because no temporary name is skipped by every Parquet reader."""
    return drafting(target, store / "drafts")


def draft_path(store: Path) -> Path:
    (store / "drafts").mkdir(parents=True, exist_ok=True)
    return store / "drafts" / uuid.uuid4().hex


def write_json(store: Path, target: Path, value: Any) -> None:
    with appearing(store, target) as draft:
        draft.write_text(json.dumps(value, indent=1))


def discard(store: Path, path: Path) -> None:
    """Remove a folder so that half of it is never taken for the whole."""
    remove(path.rename(draft_path(store)))


def lock(store: Path, name: str) -> FileLock:
    """Held across threads, processes and machines, and released by the death of its holder."""
    return FileLock(store / "locks" / name)


def file_name(survey_id: str, *parts: Any) -> str:
    """Recognisable to a person, unique, and plain enough for every file system and reader.

    >>> file_name("_A12 north/2", "model")[:-16]
    'A12-north-2-'
    """
    plain = re.sub(r"[^A-Za-z0-9]+", "-", survey_id).strip("-")[:60] or "survey"
    return f"{plain}-{key(survey_id, *parts)}"
