"""Settings files that people type."""

import difflib
import tomllib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from crackkit.errors import CrackkitError
from crackkit.typed.text import read_text
from crackkit.urls import path_or_url


class Settings(BaseModel):
    """A table of a TOML file. A key that it does not know is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


def read_toml[Model: BaseModel](path: Path | str, model: type[Model]) -> Model:
    """Read a file into `model`, naming every key that is wrong."""
    try:
        return validate(tomllib.loads(read_text(path_or_url(path))), model, str(path))
    except tomllib.TOMLDecodeError as error:
        raise CrackkitError(
            f'{path}: {error}. Write lines such as key = "text", key = 2.5 or key = 2026-05-04.'
        ) from None


def validate[Model: BaseModel](values: Mapping[str, Any], model: type[Model], place: str) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as invalid:
        known = dict(_keys(model.model_json_schema()))
        problems = dict.fromkeys(_explain(error, known) for error in invalid.errors())
        raise CrackkitError(f"{place}: {' '.join(problems)}") from None


def _keys(schema: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Each key with the table that it belongs in. A key that fits several comes last with the first of them."""
    for table, field in reversed(schema["properties"].items()):
        for name, definition in schema.get("$defs", {}).items():
            if f"/{name}'" in str(field):
                yield from ((key, f"under [{table}]") for key in definition.get("properties", ()))
    yield from ((key, "at the top, before any [table]") for key in schema["properties"])


def _explain(error: Any, known: Mapping[str, str]) -> str:
    path = [part for part in error["loc"] if isinstance(part, str)]
    key = ".".join(path)
    if error["type"] != "extra_forbidden":
        problem = error["msg"].removeprefix("Value error, ").removeprefix("Input ")
        problem += "" if problem.endswith((".", "?")) else "."
        value = "" if isinstance(error["input"], dict) else f" = {str(error['input'])[:60]}"
        return f"{key}{value}: {problem}" if key else problem
    typed = path[-1].lower()
    if path[-1] in known:
        return f"{key} is in the wrong place. Put {path[-1]} {known[typed]}."
    close = difflib.get_close_matches(typed, known, 1) or [name for name in known if typed[:4] in name]
    return f"{key} is not a setting. " + (
        f"Did you mean {close[0]} ({known[close[0]]})?" if close else f"The settings are {', '.join(sorted(known))}."
    )
