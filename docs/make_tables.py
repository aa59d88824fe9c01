"""Write tables.md from the schemas: python docs/make_tables.py"""

from pathlib import Path

import pyarrow as pa

from crackkit.store.schemas import SCHEMAS

HEAD = """# Tables

`STORE/current/<table>/*.parquet` holds exactly the current rows, one file for each survey.
`pd.read_parquet("STORE/current/images")` and a DuckDB glob both read them. While a run may be publishing,
[pin a snapshot](operations.md#reading-while-it-runs). [queries.md](queries.md) has the views and examples.

Units are in column names, and ids are text. What was not seen is null, never zero. Tables with a `geometry` are
GeoParquet. `python docs/make_tables.py` writes this page from the schemas.
"""
TYPE_NAMES = {"double": "number", "int64": "integer", "int32": "integer", "string": "text", "binary": "WKB"}


def page() -> str:
    lines = [HEAD, "| table | a row is |", "|---|---|"]
    lines += [f"| [`{name}`](#{name}) | {description(schema)} |" for name, schema in SCHEMAS.items()]
    for name, schema in SCHEMAS.items():
        lines += ["", f"## {name}", "", "| column | type | meaning |", "|---|---|---|"]
        lines += [f"| `{field.name}` | {type_name(field.type)} | {description(field)} |" for field in schema]
    return "\n".join(lines) + "\n"


def description(described: pa.Schema | pa.Field) -> str:
    return described.metadata[b"description"].decode()


def type_name(kind: pa.DataType) -> str:
    if pa.types.is_list(kind):
        return f"list of {type_name(kind.value_type)}"
    return TYPE_NAMES.get(str(kind), str(kind).partition("[")[0].removesuffix("32"))


if __name__ == "__main__":
    Path(__file__).with_name("tables.md").write_text(page())
