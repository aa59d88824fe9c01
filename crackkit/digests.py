"""Short names for values and for the contents of files."""

import hashlib
import json
from functools import lru_cache
from pathlib import Path
from typing import Any


def key(*parts: Any) -> str:
    """A short name for these values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def digest_of(*parts: bytes) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:16]


def shared_digest(path: Path) -> str | None:
    """Of a file that many surveys name, read once for as long as it stays the same. None if it is not there."""
    if not path.is_file():
        return None
    stat = path.stat()
    return _digest_of(path, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime)


@lru_cache
def _digest_of(path: Path, *state: float) -> str:
    return digest_of(path.read_bytes())
