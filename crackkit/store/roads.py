"""The store's surveys by the road that they drove."""

from functools import lru_cache
from pathlib import Path

import pandas as pd

from crackkit.intervals import length_within
from crackkit.spelling import ROAD_KEYS, name_key
from crackkit.store.runs import read_run
from crackkit.store.snapshots import Entry

ROAD = list(ROAD_KEYS)


def on_routes(surveys: dict[str, Entry], routes: list[str]) -> dict[str, Entry]:
    """The surveys of any of these routes, however it is spelt."""
    wanted = set(map(name_key, routes))
    return {name: entry for name, entry in surveys.items() if not wanted.isdisjoint(map(name_key, entry.routes))}


@lru_cache(maxsize=256)
def units_of(store: Path, run_id: str) -> pd.DataFrame:
    columns = [*ROAD, "from_m", "to_m", "coverage"]
    return read_run(store, run_id, "units", columns).select(columns).to_pandas()


def roads_of(store: Path, entry: Entry) -> set[tuple[str, ...]]:
    """Each route, direction and lane that the survey has a unit on."""
    return set(units_of(store, entry.run_id)[ROAD].itertuples(index=False))


def usual_spelling(store: Path, surveys: dict[str, Entry], road: dict[str, str]) -> dict[str, str]:
    """A route, direction and lane as the store's surveys of that route spell them, so that the road counts once."""
    units = [units_of(store, entry.run_id) for entry in on_routes(surveys, [road["route"]]).values()]
    spelt = {}
    for part, key_of in ROAD_KEYS.items():
        alike = (word for some in units for word in some[part].unique() if key_of(word) == key_of(road[part]))
        spelt[part] = min(alike, key=lambda word: (len(word), word), default=road[part])
    return spelt


def overlap_m(units: pd.DataFrame, others: pd.DataFrame) -> pd.Series:
    """How much of each unit the others cover."""
    covered = pd.Series(0.0, units.index)
    theirs = others.groupby(ROAD)
    for road, own in units.groupby(ROAD):
        if road in theirs.indices:
            ends = theirs.get_group(road)[["from_m", "to_m"]].to_numpy()
            covered[own.index] = length_within(ends, own["from_m"], own["to_m"])
    return covered
