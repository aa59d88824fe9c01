"""Two surveys of the same measures, of which only one counts. It must be the same road, and plain which is newer."""

import datetime as dt
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from crackkit.errors import CrackkitError
from crackkit.locate.gps import Plane
from crackkit.locate.placement import Placement
from crackkit.locate.roads.routes import RoadNetwork
from crackkit.store.publishing import Batch
from crackkit.store.roads import on_routes, overlap_m, units_of
from crackkit.store.runs import read_assembly, read_files, read_run
from crackkit.store.setups import load_scoring
from crackkit.store.snapshots import ACCEPTED, Entry

SLIVER = 0.2  # of a unit, as in views.sql
# Drives this close together are more likely parts of one job than the same road twice.
ONE_JOB = dt.timedelta(days=7)
# Two tracks are of one road if this much of each lies near the other. Chainage earns a poor receiver more trust.
SHARE_NEAR, NEAR_M, NEAR_WITH_CHAINAGE_M = 0.75, 25.0, 200.0
POINTS = 200


@dataclass
class Rivals:
    store: Path
    network: RoadNetwork | None
    min_coverage: float

    @classmethod
    def of(cls, batch: Batch) -> "Rivals":
        scoring = load_scoring(batch.store, batch.setup)
        return cls(batch.store, scoring.network, scoring.settings.min_coverage)

    def refuse_doubt(self, survey_id: str, entry: Entry, surveys: dict[str, Entry]) -> None:
        """A doubt that the store already has is let pass, so that its surveys can be put right one at a time."""
        surveys = {name: other for name, other in surveys.items() if other.state == ACCEPTED}
        before = surveys.get(survey_id)
        for other_id, other in on_routes(surveys, entry.routes).items():
            doubt = other_id != survey_id and self.doubt(entry, other_id, other)
            if doubt and not (before and self.doubt(before, other_id, other)):
                again = f" If it is that survey again, run crackkit ingest {entry.source} --replace."
                raise CrackkitError(f"{entry.source}: {doubt}{again * (entry.source in other.deliveries)}")

    def doubt(self, entry: Entry, other_id: str, other: Entry) -> str | None:
        """Why it is not safe to let one of the two hide the other, with the cure."""
        own, theirs = self._contested(entry, other), self._contested(other, entry)
        if own.empty and theirs.empty:
            return None
        road = pd.concat([own, theirs]).iloc[0]
        both = f"it lies on the same measures of {road['route']} as survey {other_id}, so one would hide the other"
        placed = all(self._has_measures(one, road["route"]) for one in (entry, other))
        near_m = NEAR_WITH_CHAINAGE_M if placed else NEAR_M
        shares = [self._share_near(*pair, near_m) for pair in ((own, entry, other), (theirs, other, entry))]
        cure = (
            "Give each part its chainage along the route in frames.csv, or a route of its own in survey.toml; or give "
            "the store centre lines with crackkit reprocess --network."
        )
        if any(share is not None and share < SHARE_NEAR for share in shares):
            return f"{both}, but their positions are on different road. {cure}"
        dates = [dt.date.fromisoformat(one.date) for one in (entry, other) if one.date]
        one_job = len(dates) == 2 and abs(dates[0] - dates[1]) <= ONE_JOB
        undated = not entry.date or not (other.date or dates[0] > self._last_written(other))
        if not placed and shares == [None, None] and (one_job or undated):
            again = " If it is the same road driven again, set date in the survey.toml of each." * undated
            return f"{both}. Without chainage each starts at 0 m, so they may be two parts of the route. {cure}{again}"
        if undated:
            lacking = " and ".join(one.source for one in (entry, other) if not one.date)
            return f"{both}, and it is not known which is newer. Set date in the survey.toml of {lacking}."
        return None

    def _contested(self, entry: Entry, other: Entry) -> pd.DataFrame:
        """Those of the survey's units that both saw."""
        units, others = (units_of(self.store, one.run_id) for one in (entry, other))
        units, others = (some[some["coverage"] >= self.min_coverage] for some in (units, others))
        return units[overlap_m(units, others) > SLIVER * (units["to_m"] - units["from_m"])]

    def _has_measures(self, entry: Entry, route: str) -> bool:
        if self.network and route in self.network:
            return True
        return read_assembly(self.store, f"{entry.assembly_id}/placement", Placement).chainage_known

    def _last_written(self, entry: Entry) -> dt.date:
        """A survey was driven no later than this."""
        return dt.date.fromtimestamp(read_files(self.store, entry.assembly_id)["mtime_ns"].max() / 1e9)

    def _share_near(self, units: pd.DataFrame, entry: Entry, other: Entry, near_m: float) -> float | None:
        """Of these units of the survey, by the other's line. None unless both have positions."""
        own, theirs = (
            shapely.from_wkb(read_run(self.store, one.run_id, "units", ["geometry"])["geometry"].to_pylist())
            for one in (entry, other)
        )
        own, theirs = (lines[shapely.length(lines) > 0] for lines in (own[units.index], theirs))
        if not len(own) or not len(theirs):
            return None
        lines = shapely.transform(np.concatenate([own, theirs]), _metres)
        line, along = np.divmod((np.arange(POINTS) + 0.5) / POINTS * len(own), 1)
        points = shapely.line_interpolate_point(lines[line.astype(int)], along, normalized=True)
        near, _ = shapely.STRtree(lines[len(own) :]).query(points, "dwithin", near_m)
        return len(set(near)) / POINTS


def _metres(degrees: np.ndarray) -> np.ndarray:
    points = Plane(pd.DataFrame(degrees, columns=["longitude", "latitude"])).points
    return np.column_stack([points.real, points.imag])
