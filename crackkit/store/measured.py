"""What was found in each frame. This is the costly work, so it is kept by content and never done twice.

A survey has one folder of Parquet files for each method. Each finished chunk of frames adds a file.
"""

import uuid
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from crackkit.sources.contents import STAT, FrameDigests
from crackkit.sources.deliveries import StillChanging
from crackkit.store.files import appearing, file_name
from crackkit.store.pruning import reuse

# A frame's result stands for any file of this content that is read in this way.
SAME_FRAME = ["digest", "reading"]
LOOKED_UP = [*STAT, *SAME_FRAME, "crashed"]


def add_frames(store: Path, folder: Path, frames: pa.Table) -> None:
    with appearing(store, folder / f"{uuid.uuid4().hex}.parquet") as draft:
        pq.write_table(frames, draft, compression="zstd", row_group_size=4096)


class MeasuredFrames:
    """One survey's, by one method. `wanted` is a delivery's files, with the `reading` of each."""

    def __init__(self, store: Path, survey_id: str, method: str) -> None:
        self.store, self.path = store, store / "measured" / file_name(survey_id, method)
        reuse(store, self.path)

    def lacking(self, wanted: pd.DataFrame, digests: FrameDigests) -> pd.DataFrame:
        if not (files := self._files()):
            return wanted
        return wanted[np.isnan(_rows_for(wanted, digests, _read(files, LOOKED_UP)))]

    def gather(self, wanted: pd.DataFrame, digests: FrameDigests) -> pa.Table:
        """A row for each wanted file, under its present name."""
        stored = _read(files := self._files())
        if len(files) > 1:  # stopped halfway, this leaves some rows twice, which is harmless
            add_frames(self.store, self.path, stored)
            for file in files:
                file.unlink()
        rows = _rows_for(wanted, digests, stored)
        if np.isnan(rows).any():
            raise StillChanging.of(digests.folder)
        frames = stored.take(rows.astype(np.int64))
        for name in STAT:
            field = frames.field(name)
            frames = frames.set_column(frames.schema.get_field_index(name), field, pa.array(wanted[name], field.type))
        return frames

    def _files(self) -> list[Path]:
        return sorted(self.path.glob("*.parquet"))


def _read(files: list[Path], columns: list[str] | None = None) -> pa.Table:
    return pa.concat_tables(pq.ParquetFile(file).read(columns, use_threads=False) for file in files)


def _rows_for(wanted: pd.DataFrame, digests: FrameDigests, stored: pa.Table) -> np.ndarray:
    """The stored row for each wanted file, or NaN."""
    index = stored.select(LOOKED_UP).to_pandas().reset_index(names="row")
    # A crash may have been the machine's fault, so touching the file, or copying it, earns it another try.
    crashed = index["crashed"].notna()
    rows = pd.concat([index[~crashed], index[crashed].merge(wanted[STAT])]).drop_duplicates(SAME_FRAME)
    found = wanted[["reading"]].assign(digest=digests.against(index)).merge(rows, how="left", on=SAME_FRAME)
    return found["row"].to_numpy(float)
