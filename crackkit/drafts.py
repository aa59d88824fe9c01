"""Files, links and folders that appear whole or not at all, even if the power fails."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def drafting(target: Path, drafts: Path | None = None) -> Iterator[Path]:
    """A path at which to make it, in `drafts` or else beside `target`, whose name it then takes in one step."""
    folder = drafts / uuid.uuid4().hex if drafts else target.with_name(f".crackkit-{uuid.uuid4().hex}")
    folder.mkdir(parents=True)
    try:
        yield (draft := folder / target.name)
        if not draft.is_symlink():
            for path in _unflushed(draft):
                _flush(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(target)
        _flush(target.parent)
    finally:
        remove(folder)


def _unflushed(path: Path) -> Iterator[Path]:
    """A file with a second name is a hard link to one that was flushed when it was written."""
    if path.is_dir():
        for entry in list(os.scandir(path)):
            if entry.is_dir() or entry.stat().st_nlink == 1:
                yield from _unflushed(Path(entry))
    yield path


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
