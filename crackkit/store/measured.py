"""What was found in each frame. This is the costly work, so it is kept by content and never done twice.

A survey has one folder of Parquet files for each model. Each finished chunk of frames adds a file.
"""

import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from crackkit.store.files import appearing, file_name


def measured_folder(store: Path, survey_id: str, method: str) -> Path:
    return store / "measured" / file_name(survey_id, method)


def add_frames(store: Path, folder: Path, frames: pa.Table) -> None:
    with appearing(store, folder / f"{uuid.uuid4().hex}.parquet") as draft:
        pq.write_table(frames, draft, compression="zstd")


def read_frames(folder: Path, schema: pa.Schema, columns: list[str] | None = None) -> pa.Table:
    files = sorted(folder.glob("*.parquet"))
    return pq.read_table(files, schema=schema, columns=columns, partitioning=None) if files else schema.empty_table()


def merge_chunks(store: Path, folder: Path, frames: pa.Table) -> None:
    """Replace the chunks by one file of the same frames. Stopped halfway, it leaves some rows twice, harmlessly."""
    chunks = list(folder.glob("*.parquet"))
    if len(chunks) > 1:
        add_frames(store, folder, frames)
        for chunk in chunks:
            chunk.unlink()
