"""How typed tables name a piece of road: a route, a direction and two measures."""

from collections.abc import Mapping, Sequence

import pandas as pd

from crackkit.errors import CrackkitError
from crackkit.sources.settings import DIRECTIONS
from crackkit.spelling import plain_lane
from crackkit.typed.tables import METRES_PER, Table

ROUTE = ["route_id", "route_name", "road", "road_id", "road_name", "road_number", "ref"]
DIRECTION = ["dir"]

_END_WORDS = {"from": ["from", "start", "begin", "beg"], "to": ["to", "end"]}
_UNIT_WORDS = {
    "m": ["m", "metres", "meters", "", "measure", "meas", "chainage", "chainage_m"],
    "km": ["km", "chainage_km"],
    "mi": ["mi", "mile", "miles", "mp", "milepost", "milepoint", "point"],  # HPMS calls miles Begin_Point and End_Point
    "ft": ["ft", "feet"],
}
MEASURES = {
    f"{end}_{unit}": [f"{word}_{spelling}" for word in words for spelling in spellings]
    for end, words in _END_WORDS.items()
    for unit, spellings in _UNIT_WORDS.items()
}


def measures_of(table: Table, *, required: bool = True, spots: bool = False) -> tuple[pd.Series, pd.Series] | None:
    """The two measures in metres, from the pair of columns that the table has; None if it has neither.

    A table of `spots` may leave the second column out.
    """
    for unit in METRES_PER:
        if f"from_{unit}" in table and f"to_{unit}" in table:
            start, end = (table.metres(f"{edge}_{unit}", unit, required=required) for edge in _END_WORDS)
            return start, end
    given = [column for column in MEASURES if column in table]
    if spots and len(given) == 1 and given[0].startswith("from_"):
        start = table.metres(given[0], given[0].removeprefix("from_"), required=required)
        return start, pd.Series(float("nan"), start.index)
    if given:
        lone = table.headings[given[0]]
        raise CrackkitError(f"{table.path}: the column {lone} has no partner. Give a pair such as from_m and to_m.")
    return None


def usual_words(cells: pd.Series, words: Mapping[str, Sequence[str]]) -> pd.Series:
    """Cells in lower case, with each of the other `words` replaced by the usual one."""
    return (
        cells.str.normalize("NFKC")
        .str.lower()
        .str.rstrip(".")
        .replace({other: usual for usual, others in words.items() for other in others})
    )


def lanes_of(table: Table) -> pd.Series:
    """As surveys name them, or "" for all. A spreadsheet may have made 1.0 of lane 1."""
    return table.text("lane").replace(r"(?i)^(all|both)$", "", regex=True).map(plain_lane)


def directions_of(table: Table) -> pd.Series:
    """`increasing`, `decreasing`, or "" for both."""
    direction = usual_words(table.text("direction"), {**DIRECTIONS, "": ["both"]})
    unknown = ~direction.isin([*DIRECTIONS, ""])
    table.refuse(unknown, "direction", "does not say how the measure runs. Write increasing or decreasing.")
    return direction
