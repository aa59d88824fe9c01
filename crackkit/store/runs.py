"""A survey's finished work, each part a folder that is written once and named by all that went into it.

An assembly is the survey placed and its cracks joined: all that scoring needs. A run is an assembly scored.
"""

import dataclasses
import json
from pathlib import Path
from typing import Any, get_type_hints

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import shapely
from pydantic import TypeAdapter

from crackkit.sources.settings import SurveyInfo
from crackkit.store.files import appearing
from crackkit.store.schemas import RUN_SCHEMAS, SCHEMAS


def assembly_folder(store: Path, assembly_id: str) -> Path:
    return store / "assemblies" / assembly_id


def run_folder(store: Path, run_id: str) -> Path:
    return store / "runs" / run_id


def write_assembly(store: Path, assembly_id: str, assembly: Any) -> None:
    with appearing(store, assembly_folder(store, assembly_id)) as draft:
        _write_fields(draft, assembly)


def read_assembly[Value](store: Path, assembly_id: str, kind: type[Value]) -> Value:
    return _read_fields(assembly_folder(store, assembly_id), kind)


def read_info(store: Path, assembly_id: str) -> SurveyInfo:
    return SurveyInfo.model_validate(read_part(store, assembly_id, "info"))


def read_files(store: Path, assembly_id: str) -> pd.DataFrame:
    """The image files that an assembly was made from."""
    return read_part(store, assembly_id, "files")


def read_part(store: Path, assembly_id: str, field: str) -> Any:
    """One field of an assembly, such as `images` or `placement/seen`: a data frame, or a plain value."""
    path = assembly_folder(store, assembly_id) / field
    file = path.with_suffix(".parquet")
    return _read_frame(file) if file.exists() else json.loads(path.with_name("values.json").read_bytes())[path.name]


def write_run(store: Path, run_id: str, tables: dict[str, pa.Table]) -> None:
    with appearing(store, run_folder(store, run_id)) as draft:
        draft.mkdir()
        for name, schema in RUN_SCHEMAS.items():
            if tables[name].num_rows:
                table = tables[name].select(schema.names).cast(schema)
                pq.write_table(table, draft / f"{name}.parquet", compression="zstd")


def read_run(store: Path, run_id: str, table: str, columns: list[str] | None = None) -> pa.Table:
    file = run_folder(store, run_id) / f"{table}.parquet"
    return pq.ParquetFile(file).read(columns) if file.exists() else SCHEMAS[table].empty_table()


def add_new_columns(store: Path, run_id: str) -> None:
    """Give an earlier release's run today's columns, as nulls: most readers need one schema for a folder.

    Each file is replaced and not changed, so earlier snapshots keep theirs.
    """
    for file in run_folder(store, run_id).iterdir():
        if not set(SCHEMAS[file.stem].names) <= set(pq.read_schema(file).names):
            tables = [SCHEMAS[file.stem].empty_table(), pq.ParquetFile(file).read()]
            with appearing(store, file) as draft:
                pq.write_table(pa.concat_tables(tables, promote_options="permissive"), draft, compression="zstd")


def _write_fields(folder: Path, value: Any) -> None:
    """A dataclass as a folder: data frames as Parquet, dataclasses as folders, and the rest in one JSON file."""
    folder.mkdir()
    hints, plain = get_type_hints(type(value)), {}
    for field in dataclasses.fields(value):
        part = getattr(value, field.name)
        if isinstance(part, pd.DataFrame):
            stored = (
                part.assign(geometry=shapely.to_wkb(part["geometry"].to_numpy(object))) if "geometry" in part else part
            )
            stored.to_parquet(folder / f"{field.name}.parquet", compression="zstd")
        elif dataclasses.is_dataclass(part):
            _write_fields(folder / field.name, part)
        else:
            plain[field.name] = TypeAdapter(hints[field.name]).dump_python(
                part, mode="json", fallback=lambda n: n.item()
            )
    (folder / "values.json").write_text(json.dumps(plain))


def _read_fields(folder: Path, kind: Any) -> Any:
    hints, plain = get_type_hints(kind), json.loads((folder / "values.json").read_bytes())
    parts = {}
    for name in (field.name for field in dataclasses.fields(kind)):
        if name in plain:
            parts[name] = TypeAdapter(hints[name]).validate_python(plain[name])
        elif (folder / f"{name}.parquet").exists():
            parts[name] = _read_frame(folder / f"{name}.parquet")
        elif (folder / name).exists():  # a field that an earlier release lacks takes its default
            parts[name] = _read_fields(folder / name, hints[name])
    return kind(**parts)


def _read_frame(file: Path) -> pd.DataFrame:
    frame = pq.ParquetFile(file).read().to_pandas()
    return frame.assign(geometry=shapely.from_wkb(frame["geometry"].to_numpy(object))) if "geometry" in frame else frame
