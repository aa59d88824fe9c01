"""Snapshots: what the store held at one moment. A snapshot never changes, so whoever pins one reads whole surveys."""

import json
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Any

from crackkit.errors import CrackkitError
from crackkit.sources.deliveries import Delivery
from crackkit.urls import local_path, path_or_url

FORMAT = 3
ACCEPTED, HELD, WITHDRAWN, CONTROL = "accepted", "held", "withdrawn", "control"
TRIAL_PREFIX = "trial-"


@dataclass(frozen=True)
class Setup:
    """What decides the numbers, the pictures apart. The files are named by their content, under `inputs/`."""

    model: str
    model_sha256: str
    scoring: dict[str, Any]
    network_file: str | None = None
    observations_file: str | None = None
    work_file: str | None = None

    @property
    def model_file(self) -> str:
        return model_copy(self.model_sha256)


@dataclass(frozen=True)
class Entry:
    """A survey's place in a snapshot."""

    assembly_id: str
    method: str  # a key for the model, the code and the device that measured the frames
    source: str
    options: dict[str, Any]  # the scale or rig that the caller gave
    content: str  # stands for the frames and all that describes them
    probes: list[str]  # digests of a few frames, by which a copy is recognised
    deliveries: dict[str, str]  # each folder known to hold this survey, with its fingerprint then
    linked: list[str]  # files outside the folder that describe it, such as a shared rig profile
    twins: list[str] = field(default_factory=list)  # those of the other folders that are exact copies
    run_id: str = ""
    scoring: str = ""  # the settings, network and observations that scored it
    date: str | None = None
    routes: list[str] = field(default_factory=list)
    described: dict[str, list[str]] = field(default_factory=dict)  # keys for what each folder last said of it
    model: str | None = None  # as its rig names it; None where the store's is used
    model_sha256: str | None = None
    device: str = "cpu"  # the kind that measured its frames
    assembly_version: int = 0
    respelt: dict[str, str] = field(default_factory=dict)  # its route, direction or lane, as the store spells them
    state: str = ACCEPTED
    reason: str | None = None
    decided: dict[str, str] | None = None  # the author and time, if a person gave it its state
    detail: dict[str, float] = field(default_factory=dict)  # of its pictures, by a key for each camera
    absorbed: list[str] = field(default_factory=list)  # surveys that were parts of it, whose corrections it keeps
    corrections: int = 0  # the records of its journal that are in its run
    machine_run_id: str | None = None  # the run without them, if there are any

    def with_review_of(self, before: "Entry | None") -> "Entry":
        """What has been decided of a survey outlasts its being measured again."""
        kept = ("state", "reason", "decided", "detail", "absorbed")
        return replace(self, **{name: getattr(before, name) for name in kept}) if before else self

    def accounts_for(self, delivery: Delivery) -> bool:
        """Whether taking the folder again, as it is now, would change nothing."""
        folder, given = str(delivery.folder), dict(delivery.options)
        if "default_mm_per_px" not in self.options:  # the survey has a scale of its own
            given.pop("default_mm_per_px", None)
        return not delivery.pictures or (
            self.deliveries.get(folder) == delivery.fingerprint(self.linked)
            and given.items() <= self.options.items()
            # An exact copy takes over once the original has gone, so that the pictures can still be found.
            and (folder not in self.twins or path_or_url(self.source).exists())
        )


@dataclass(frozen=True)
class Snapshot:
    path: Path  # a real folder, never the `current` link
    manifest: dict[str, Any] = field(repr=False)

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def store(self) -> Path:
        return self.path.parent.parent

    @cached_property
    def setup(self) -> Setup:
        return Setup(**self.manifest["recipe"])

    @cached_property
    def surveys(self) -> dict[str, Entry]:
        return {survey_id: Entry(**entry) for survey_id, entry in self.manifest["surveys"].items()}

    @cached_property
    def by_folder(self) -> dict[str, dict[str, Entry]]:
        """For each folder that the store has seen, the surveys that came from it."""
        found: dict[str, dict[str, Entry]] = {}
        for survey_id, entry in self.surveys.items():
            for folder in entry.deliveries:
                found.setdefault(folder, {})[survey_id] = entry
        return found

    def entry(self, survey_id: str) -> Entry:
        if survey_id not in self.surveys:
            like = "".join(f" Did you mean {name}?" for name in get_close_matches(survey_id, self.surveys, 1))
            raise CrackkitError(f"{self.store} has no survey {survey_id!r}.{like} crackkit status lists them.")
        return self.surveys[survey_id]

    @property
    def tables(self) -> list[str]:
        return list(self.manifest["tables"])

    def table(self, name: str) -> Path:
        """The folder of a table's files. It holds at least one, so that a glob always matches."""
        return self.path / name


def survey_rows(surveys: dict[str, Entry]) -> list[dict[str, Any]]:
    """Those of the `surveys` table."""
    return [
        {"survey_id": name, "state": entry.state, "reason": entry.reason, "survey_date": entry.date}
        | (entry.decided or {})
        for name, entry in sorted(surveys.items())
    ]


def model_copy(sha256: str) -> str:
    return f"model-{sha256[:16]}.safetensors"


def pin(store: Path | str, name: str | int | None = None) -> Snapshot:
    """The current snapshot, or one named as `status` lists it (12 will do for 000012)."""
    store = local_path(store)
    snapshot = current(store)
    if snapshot is None:
        raise CrackkitError(f"{store}: no survey has been published here. Check the path, or run crackkit ingest.")
    if name in (None, "current"):
        return snapshot
    wanted = str(name).zfill(6)
    names = snapshot_names(store)
    if wanted not in names:
        raise CrackkitError(f"{store} has no snapshot {str(name)!r}. The latest are {', '.join(names[-5:])}.")
    return read_snapshot(snapshot.path.with_name(wanted))


def current(store: Path) -> Snapshot | None:
    """None before the first publication."""
    link, note = store / "current", store / "CURRENT"
    if link.is_symlink():
        return read_snapshot(store.resolve() / "snapshots" / link.readlink().name)
    if note.is_file():  # a copy of the store that did not keep links
        return read_snapshot(store.resolve() / note.read_text())
    if (real := store.resolve()).parent.name == "snapshots" and (real / "manifest.json").exists():
        raise CrackkitError(f"{store} is one snapshot's tables. Give the store itself: {real.parent.parent}")
    return None


def snapshot_names(store: Path) -> list[str]:
    """Oldest first, trials among them."""
    return sorted((path.name for path in (store / "snapshots").glob("*" + "[0-9]" * 6)), key=number_of)


def number_of(name: str) -> int:
    return int(name.removeprefix(TRIAL_PREFIX))


def read_snapshot(path: Path) -> Snapshot:
    file = path / "manifest.json"
    try:
        manifest = json.loads(file.read_bytes())
    except (FileNotFoundError, ValueError) as error:
        raise CrackkitError(f"{file} is missing or damaged. Restore the store from its backup.") from error
    if manifest["format"] > FORMAT:
        raise CrackkitError(
            f"{path.parent.parent} is a store of format {manifest['format']}, and this crackkit knows format "
            f"{FORMAT}. Upgrade crackkit."
        )
    return Snapshot(path, manifest)
