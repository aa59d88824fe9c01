"""The store's model and scoring settings. It keeps its own copy of each file, so the originals may move."""

import io
import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypedDict

from crackkit.digests import digest_of
from crackkit.errors import CrackkitError
from crackkit.shipped import DEFAULT_MODEL, SHIPPED, model_path
from crackkit.store.files import appearing
from crackkit.store.pruning import reuse
from crackkit.store.repeating import same_meaning
from crackkit.store.snapshots import Entry, Setup, Snapshot, model_copy

if TYPE_CHECKING:
    import pandas as pd

    from crackkit.condition.settings import ScoringSettings
    from crackkit.locate.roads.routes import RoadNetwork


class Choices(TypedDict, total=False):
    """Whatever is left out, or None, stays as the store has it."""

    model: str | Path | None
    scoring: "ScoringSettings | str | Path | None"
    network: str | Path | None
    sections: str | Path | None
    observations: str | Path | None
    work: str | Path | None


class Scoring(NamedTuple):
    settings: "ScoringSettings"
    network: "RoadNetwork | None"
    observations: "pd.DataFrame | None"
    work: "pd.DataFrame | None"


@dataclass(frozen=True)
class Amendment:
    """A caller's choices, read and checked: the fields of a setup that they set, and the files that those name."""

    fields: dict[str, Any]
    defaults: dict[str, Any]  # for a new store
    files: dict[str, bytes]
    shipped: bool = False  # the model was chosen by a shipped one's name

    def applied_to(self, setup: Setup | None) -> Setup:
        return replace(setup, **self.fields) if setup else Setup(**self.defaults | self.fields)

    def inherited_from(self, setup: Setup | None, store: Path) -> Setup:
        """The first ingest sets the setup. Later ones may repeat it, but a network is never on two models."""
        if setup is None:
            return self.applied_to(None)
        for name, value in self.fields.items():
            stored = getattr(setup, name)
            if name == "model" or stored == value or (name == "model_sha256" and self.has_newer_model(setup)):
                continue
            if not same_meaning(name, stored, value, store, self.files):
                option = name.partition("_")[0]
                raise CrackkitError(
                    f"{store} was made with another --{option}, and all its surveys must share one. Leave the option "
                    f"out, or change them all with crackkit reprocess --{option}."
                )
        return setup

    def has_newer_model(self, setup: Setup | None) -> bool:
        """Whether the store was made with the shipped model that is chosen, but with another release's."""
        if not setup or self.fields.get("model") != setup.model:
            return False
        return self.shipped and self.fields["model_sha256"] != setup.model_sha256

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
        from crackkit.detect.model_file import resolve_model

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
        fields[f"{kind}_file"] = name = f"{kind}-{digest_of(content)}.parquet"
        files[name] = content
    return Amendment(fields, defaults, files, shipped)


def load_scoring(store: Path, setup: Setup) -> Scoring:
    files = setup.network_file, setup.observations_file, setup.work_file
    return _scoring(store / "inputs", json.dumps(setup.scoring), *files)


@lru_cache(maxsize=1)  # the files are named by their content, so they never change
def _scoring(inputs: Path, settings: str, network_file: str | None, *tables: str | None) -> Scoring:
    import pandas as pd
    import pyarrow.parquet as pq

    from crackkit.condition.settings import ScoringSettings

    network = None
    if network_file:
        from crackkit.locate.roads.routes import RoadNetwork

        network = RoadNetwork.from_table(pq.ParquetFile(inputs / network_file).read())
    observations, work = (pd.read_parquet(inputs / file) if file else None for file in tables)
    return Scoring(ScoringSettings.model_validate_json(settings), network, observations, work)


def with_rig_model(store: Path, setup: Setup, model: str, surveys: Iterable[Entry]) -> Setup:
    """The setup for a rig that names its own model, of which the store keeps a copy. If the file is gone, the copy
    that was last taken stands in."""
    copies = {entry.model_sha256 for entry in surveys if entry.model == model and entry.model_sha256}
    if copies and not model_path(model).exists():
        latest = max(copies, key=lambda sha256: (store / "inputs" / model_copy(sha256)).stat().st_mtime_ns)
        return replace(setup, model=Path(model).name, model_sha256=latest)
    amendment = read_choices({"model": model}, new_store=False)
    amendment.keep_files(store)
    return amendment.applied_to(setup)


def _tables(choices: Choices, completing: Snapshot | None) -> dict[str, bytes]:
    tables = {}
    if choices.get("network") or choices.get("sections"):
        import pyarrow.parquet as pq

        from crackkit.locate.roads.files import read_network

        network, buffer = read_network(choices.get("network"), choices.get("sections")), io.BytesIO()
        if completing and (stored := load_scoring(completing.store, completing.setup).network):
            kept = {part: getattr(stored, part) for part in ("lines", "sections") if getattr(network, part).empty}
            network = replace(network, **kept)
        # There and back, so that a network has the same bytes, and so the same name, however it was put together.
        pq.write_table(network.from_table(network.to_table()).to_table(), buffer)
        tables["network"] = buffer.getvalue()
    if observations := choices.get("observations"):
        from crackkit.condition.observations import read_observations

        tables["observations"] = read_observations(observations).to_parquet()
    if work := choices.get("work"):
        from crackkit.condition.work import read_work

        tables["work"] = read_work(work).to_parquet()
    return tables
