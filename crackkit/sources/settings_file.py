"""Which file is a folder's survey.toml."""

import re
from pathlib import Path

from crackkit.errors import CrackkitError
from crackkit.sources.encoded import is_video
from crackkit.sources.listing import SUFFIXES, list_files

# Windows hides the ending that an editor adds to the name.
NAME = re.compile(r"(?i)survey(\.toml)+(\.txt)?")
NEAR_MISS = re.compile(r"(?i).*survey.*\.to?ml.*|survey\.(ini|cfg|conf|ya?ml)")


def find_settings(folder: Path, notes: list[str]) -> Path | None:
    """It may lie in a subfolder that holds all the pictures. Settings for only some of them are another survey's."""
    names = list_files(folder)
    pictures = [name for name in names if name.lower().endswith(SUFFIXES)]
    pictures = pictures or [name for name in names if is_video(name)]
    others = sorted(set(names).difference(pictures))
    found = sorted((name for name in others if NAME.fullmatch(name.rpartition("/")[2])), key=len)
    if not found:
        misses = (name for name in others if NEAR_MISS.fullmatch(name.rpartition("/")[2]))
        notes += [
            f"{name} is not read as this survey's settings. If it holds them, name it survey.toml." for name in misses
        ]
        if (above := folder.parent / "survey.toml").exists():
            notes.append(f"{above.name} in the folder above is not read. If it is this survey's, give that folder.")
        return None
    # A copy kept where there are no pictures describes none.
    found = [name for name in found if any(picture.startswith(_place(name)) for picture in pictures)] or found
    first, places = found[0], sorted(set(map(_place, found)), key=len)
    covered = all(name.startswith(places[0]) for name in pictures)
    differing = [name for name in found[1:] if (folder / name).read_bytes() != (folder / first).read_bytes()]
    if not covered or (differing and len(places) > 1):
        raise CrackkitError(
            f"{folder}: there are settings in {', '.join(found[:3])}, so it seems to hold several surveys. Ingest each "
            "one's folder, or move each into the inbox. If it is one survey, keep one survey.toml, at its top."
        )
    if differing:
        raise CrackkitError(f"{folder}: {first} and {differing[0]} differ. Delete the one that is out of date.")
    if first.lower() != "survey.toml":
        notes.append(f"The settings are read from {first}.")
    return folder / first


def _place(name: str) -> str:
    return name[: name.rfind("/") + 1]
