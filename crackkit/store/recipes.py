"""The store's model and scoring settings. It keeps its own copy of each file, so the originals may move."""

import hashlib
import io
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from crackkit.errors import CrackkitError
from crackkit.store.files import appearing, key, shared_digest
from crackkit.store.pruning import reuse
from crackkit.store.repeating import same_meaning
from crackkit.store.snapshots import Entry, Recipe, Snapshot, model_copy

if TYPE_CHECKING:
    import pandas as pd

    from crackkit.condition.settings import ScoringSettings
    from crackkit.network.routes import Network

LIBRARIES = ("crackkit", "numpy", "onnxruntime", "opencv-python-headless", "simplejpeg", "torch")


class Choices(TypedDict, total=False):
    """Whatever is left out, or None, stays as the store has it."""

    model: str | Path | None
    scoring: "ScoringSettings | str | Path | None"
    network: str | Path | None
    sections: str | Path | None
    observations: str | Path | None


class Scoring(NamedTuple):
    settings: "ScoringSettings"
    network: "Network | None"
    observations: "pd.DataFrame | None"


@dataclass(frozen=True)
class Amendment:
    """A caller's choices, read and checked: the fields of a recipe that they set, and the files that those name."""

    fields: dict[str, Any]
    defaults: dict[str, Any]  # for a new store
    files: dict[str, bytes]
    shipped: bool = False  # the model was chosen by a shipped one's name

    def applied_to(self, recipe: Recipe | None) -> Recipe:
        return replace(recipe, **self.fields) if recipe else Recipe(**self.defaults | self.fields)

    def inherited_from(self, recipe: Recipe | None, store: Path) -> Recipe:
        """The first ingest sets the recipe. Later ones may repeat it, but a network is never on two models."""
        if recipe is None:
            return self.applied_to(None)
        for name, value in self.fields.items():
            stored = getattr(recipe, name)
            if name == "model" or stored == value or (name == "model_sha256" and self.has_newer_model(recipe)):
                continue
            if not same_meaning(name, stored, value, store, self.files):
                option = name.partition("_")[0]
                raise CrackkitError(
                    f"{store} was made with another --{option}, and all its surveys must share one. Leave the option "
                    f"out, or change them all with crackkit reprocess --{option}."
                )
        return recipe

    def has_newer_model(self, recipe: Recipe | None) -> bool:
        """Whether the store was made with the shipped model that is chosen, but with another release's."""
        if not recipe or self.fields.get("model") != recipe.model:
            return False
        return self.shipped and self.fields["model_sha256"] != recipe.model_sha256

    def keep_files(self, store: Path) -> None:
        for name, content in self.files.items():
            if not reuse(store, store / "inputs" / name):
                with appearing(store, store / "inputs" / name) as draft:
                    draft.write_bytes(content)


def read_choices(choices: Choices, *, new_store: bool, completing: Snapshot | None = None) -> Amendment:
    """A new store takes the default of whatever is not chosen. Centre lines and sections are one file in the store,
    so where only one of them is chosen, the other is taken from `completing`."""
    if unknown := choices.keys() - Choices.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    fields: dict[str, Any] = {}
    defaults: dict[str, Any] = {}
    files: dict[str, bytes] = {}
    shipped = False
    if new_store or choices.get("model"):
        from crackkit.detect.model_file import DEFAULT_MODEL, SHIPPED, resolve_model

        name = choices.get("model") or DEFAULT_MODEL
        model, shipped = resolve_model(name), name in SHIPPED
        target = fields if choices.get("model") else defaults
        target.update(model=Path(name).name.encode(errors="replace").decode(), model_sha256=model.sha256)
        files[model_copy(model.sha256)] = model.path.read_bytes()
    if new_store or choices.get("scoring"):
        from crackkit.condition.settings import ScoringSettings, read_settings

        scoring = choices.get("scoring") or ScoringSettings()
        settings = scoring if isinstance(scoring, ScoringSettings) else read_settings(scoring)
        (fields if choices.get("scoring") else defaults)["scoring"] = settings.model_dump(mode="json")
    for kind, content in _tables(choices, completing).items():
        fields[f"{kind}_file"] = name = f"{kind}-{hashlib.sha256(content).hexdigest()[:16]}.parquet"
        files[name] = content
    return Amendment(fields, defaults, files, shipped)


def load_scoring(store: Path, recipe: Recipe) -> Scoring:
    import pandas as pd
    import pyarrow.parquet as pq

    from crackkit.condition.settings import ScoringSettings

    network = observations = None
    if recipe.network_file:
        from crackkit.network.routes import Network

        network = Network.from_table(pq.ParquetFile(store / "inputs" / recipe.network_file).read())
    if recipe.observations_file:
        observations = pd.read_parquet(store / "inputs" / recipe.observations_file)
    return Scoring(ScoringSettings.model_validate(recipe.scoring), network, observations)


@cache
def versions() -> dict[str, str]:
    return {library: version(library) for library in LIBRARIES}


def method_of(model_sha256: str) -> str:
    return key(model_sha256, _release())


def scoring_of(recipe: Recipe) -> str:
    return key(recipe.scoring, recipe.network_file, recipe.observations_file, _release())


def is_stale(entry: Entry, recipe: Recipe) -> bool:
    return needs_measuring(entry, recipe) or entry.scoring != scoring_of(recipe)


def needs_measuring(entry: Entry, recipe: Recipe) -> bool:
    """Whether its model, the rig's own or else the store's, or the release has changed."""
    sha256, file = entry.model_sha256 or recipe.model_sha256, rig_model_file(entry.model)
    return entry.method != method_of(sha256) or not sha256.startswith((file and shared_digest(file)) or "")


def rig_model_file(model: str | None) -> Path | None:
    """None for a shipped model, which changes only with the release."""
    return Path(model) if model and Path(model).is_absolute() else None


def with_rig_model(store: Path, recipe: Recipe, model: str, surveys: Iterable[Entry]) -> Recipe:
    """The recipe for a rig that names its own model, of which the store keeps a copy. If the file is gone, the copy
    that was last taken stands in."""
    copies = {entry.model_sha256 for entry in surveys if entry.model == model and entry.model_sha256}
    if copies and (file := rig_model_file(model)) and not file.exists():
        latest = max(copies, key=lambda sha256: (store / "inputs" / model_copy(sha256)).stat().st_mtime_ns)
        return replace(recipe, model=Path(model).name, model_sha256=latest)
    amendment = read_choices({"model": model}, new_store=False)
    amendment.keep_files(store)
    return amendment.applied_to(recipe)


@cache
def _release() -> str:
    return version("crackkit")


def _tables(choices: Choices, completing: Snapshot | None) -> dict[str, bytes]:
    tables = {}
    if choices.get("network") or choices.get("sections"):
        import pyarrow.parquet as pq

        from crackkit.network.files import read_network

        network, buffer = read_network(choices.get("network"), choices.get("sections")), io.BytesIO()
        if completing and (stored := load_scoring(completing.store, completing.recipe).network):
            kept = {part: getattr(stored, part) for part in ("lines", "sections") if getattr(network, part).empty}
            network = replace(network, **kept)
        # There and back, so that a network has the same bytes, and so the same name, however it was put together.
        pq.write_table(network.from_table(network.to_table()).to_table(), buffer)
        tables["network"] = buffer.getvalue()
    if observations := choices.get("observations"):
        from crackkit.condition.observations import read_observations

        tables["observations"] = read_observations(observations).to_parquet()
    return tables
