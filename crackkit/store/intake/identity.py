"""Which of the stored surveys a folder holds."""

from pathlib import Path

from crackkit.digests import key
from crackkit.errors import CrackkitError
from crackkit.sources.contents import FrameDigests, by_identity
from crackkit.sources.deliveries import survey_folder
from crackkit.sources.listing import printable
from crackkit.sources.source import Source
from crackkit.store.roads import on_routes
from crackkit.store.runs import read_files
from crackkit.store.snapshots import Entry


def surveys_in(store: Path, surveys: dict[str, Entry], digests: FrameDigests, route: str | None) -> list[str]:
    """The stored surveys that these frames are, or are a part of, or contain. The best match is first."""
    name, probes = printable(digests.folder.name), set(digests.probes())
    same_route, matches = on_routes(surveys, [route] if route else []), {}  # a small part may hold no probe
    for survey_id, entry in surveys.items():
        same_name = survey_id == name or str(digests.folder) in entry.deliveries
        candidate = same_name or survey_id in same_route or not probes.isdisjoint(entry.probes)
        if candidate and (shared := _shared_frames(store, entry, digests)):
            matches[survey_id] = (shared, same_name)
    return sorted(matches, key=matches.__getitem__, reverse=True)


def free_id(surveys: dict[str, Entry], digests: FrameDigests) -> str:
    survey_id = name = printable(digests.folder.name)
    while survey_id in surveys:
        survey_id = f"{name}-{key(survey_id, digests.probes())[:6]}"
    return survey_id


def holds_images(folder: Path, store: Path, entry: Entry) -> bool:
    """Whether a file is still there for each of the survey's usable frames."""
    stored = read_files(store, entry.assembly_id)
    try:
        return all(map(Source(survey_folder(folder)).has, stored["image"][stored["usable"]]))
    except CrackkitError:
        return False


def _shared_frames(store: Path, entry: Entry, digests: FrameDigests) -> int:
    """How many of the survey's frames are here, if they are most of either, or the folder was the survey's; else 0.

    Rejected frames say nothing, because every rig's black frames are alike.
    """
    stored = by_identity(read_files(store, entry.assembly_id))
    here = digests.identities(stored)
    usable = set(stored["digest"][stored["usable"]])
    if not usable:  # nothing to lose, and this is most likely the delivery that puts it right
        return int(str(digests.folder) in entry.deliveries or here.isin(stored["digest"]).all())
    shared = len(usable.intersection(here))
    most = 2 * shared > len(usable) or 2 * here.isin(stored["digest"]).sum() > len(here)
    return shared if most or str(digests.folder) in entry.deliveries else 0
