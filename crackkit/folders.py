"""What counts as being in a user's folder."""

import os

# What file servers and browsers leave about. Names that start with a dot are passed over too.
LITTER = (
    *("thumbs.db", "desktop.ini", "__macosx", "@eadir", "lost+found"),
    *("#recycle", "$recycle.bin", "system volume information"),
)


def entries_in(folder: str) -> list[os.DirEntry[str]]:
    """By name, and without litter."""
    with os.scandir(folder) as entries:
        kept = (entry for entry in entries if not entry.name.startswith(".") and entry.name.lower() not in LITTER)
        return sorted(kept, key=lambda entry: entry.name)
