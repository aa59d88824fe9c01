"""Which row of a typed table is its header, and which column is which."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from crackkit.errors import CrackkitError
from crackkit.typed.text import Row

Spellings = Mapping[str, Sequence[str]]  # each wanted column with the headings that it goes by, best first


def heading_key(heading: str) -> str:
    """What is left of a column's heading when case, spaces and punctuation are set aside.

    >>> heading_key(" Chainage (m)") == heading_key("chainage_m")
    True
    """
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())


def places_of(headings: Sequence[str], spellings: Spellings) -> dict[str, int]:
    """Where each wanted column is, of those that are there."""
    keys = [heading_key(heading) for heading in headings]
    found = {name: [key for key in map(heading_key, known) if key in keys] for name, known in spellings.items()}
    return {name: keys.index(own[0]) for name, own in found.items() if own}


@dataclass(frozen=True)
class Header:
    line: int
    cells: list[str]
    places: dict[str, int]

    @property
    def fit(self) -> tuple[int, int]:
        return len(self.places), len(self.cells)

    @property
    def unread(self) -> list[str]:
        return [heading for place, heading in enumerate(self.cells) if heading and place not in self.places.values()]

    def check(self, path: Path, spellings: Spellings, required: Collection[str]) -> None:
        if not any(self.cells):
            raise CrackkitError(f"{path}: the file is empty. Expected the columns {', '.join(required or spellings)}.")
        where, needed = f"{path}, line {self.line}", required or ([] if self.places else spellings)
        if missing := [spellings[name][0] for name in needed if name not in self.places]:
            found = ", ".join(self.cells)[:200]
            raise CrackkitError(f"{where}: no column {', '.join(missing)}. The headings are: {found}.")
        keys = [heading_key(cell) for cell in self.cells]
        if twice := [self.cells[place] for place in self.places.values() if keys.count(keys[place]) > 1]:
            raise CrackkitError(f'{where}: two columns are headed "{twice[0]}". Remove or rename one.')
        # A slip in the heading of an optional column would drop it unnoticed.
        known = {heading_key(spelling): name for name, own in spellings.items() for spelling in own}
        for heading in self.unread:
            # One letter in six or more. "altitude" is no slip for "latitude".
            like = get_close_matches(heading_key(heading), known, 1, cutoff=0.91)
            if like and known[like[0]] not in self.places:
                raise CrackkitError(f'{where}: "{heading}" is not a column. Did you mean {known[like[0]]}? Rename it.')


def find_header(rows: Iterable[Row], spellings: Spellings) -> Header:
    """The row that names the most wanted columns."""
    headers = (Header(line, cells, places_of(cells, spellings)) for line, cells in rows if any(cells))
    return max(headers, key=lambda header: header.fit, default=Header(1, [], {}))
