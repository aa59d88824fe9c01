"""What each stage's results depend on, and so when they are stale."""

from crackkit.digests import key, shared_digest
from crackkit.shipped import model_path
from crackkit.store.journal import behind
from crackkit.store.snapshots import Entry, Setup, Snapshot

# Raise a stage's number when its output changes. `reprocess` then does that stage again, and those after it.
# `frames` is reading, detecting and measuring; `assemble` is planning, placing and joining.
VERSIONS = {"frames": 2, "assemble": 2, "score": 2}


def method_of(model_sha256: str, device: str) -> str:
    """The key of measured frames. A CPU and a GPU work at different precisions, so a survey never mixes them."""
    return key(model_sha256, VERSIONS["frames"], device)


def scoring_of(setup: Setup) -> str:
    return key(setup.scoring, setup.network_file, setup.observations_file, VERSIONS["score"])


def needs_its_folder(entry: Entry, setup: Setup) -> bool:
    """Whether its frames or its assembly are stale. Having been measured on another device does not make them so."""
    sha256 = entry.model_sha256 or setup.model_sha256
    rigs_now = entry.model and shared_digest(model_path(entry.model))
    same_frames = entry.method == method_of(sha256, entry.device) and sha256.startswith(rigs_now or "")
    return not same_frames or entry.assembly_version != VERSIONS["assemble"]


def stale_in(snapshot: Snapshot, setup: Setup) -> set[str]:
    """The surveys that would change if they were brought to this setup, this release and their corrections."""
    scoring, surveys = scoring_of(setup), snapshot.surveys.items()
    return {name for name, e in surveys if needs_its_folder(e, setup) or e.scoring != scoring} | {*behind(snapshot)}
