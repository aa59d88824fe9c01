"""One survey's results with all of its corrections, whether or not those have been published yet."""

from functools import cache, cached_property
from pathlib import Path

import pandas as pd
import shapely

from crackkit.condition.settings import ScoringSettings
from crackkit.errors import CrackkitError
from crackkit.store.anchors import Anchored, anchored, frames_of
from crackkit.store.journal import behind
from crackkit.store.publishing import Batch, publish_again
from crackkit.store.runs import read_part, read_run
from crackkit.store.setups import load_scoring
from crackkit.store.snapshots import Snapshot
from crackkit.store.stages import score


class SurveyRun:
    def __init__(self, snapshot: Snapshot, survey_id: str) -> None:
        self.store, self.survey_id = snapshot.store, survey_id
        self.entry = score(survey_id, snapshot.entry(survey_id), Batch(self.store, "correct", snapshot, snapshot.setup))
        self.settings: ScoringSettings = load_scoring(self.store, snapshot.setup).settings
        self._read = cache(lambda run_id, name: read_run(self.store, run_id, name).to_pandas())

    def table(self, name: str) -> pd.DataFrame:
        return self._read(self.entry.run_id, name)

    def machine(self, name: str) -> pd.DataFrame:
        """The table as it is without corrections."""
        return self._read(self.entry.machine_run_id or self.entry.run_id, name)

    @property
    def frames(self) -> pd.DataFrame:
        return frames_of(self.store, self.entry.assembly_id)

    @cached_property
    def lane_width_m(self) -> float:
        return read_part(self.store, self.entry.assembly_id, "placement/lane_width_m")

    def unit(self, unit_id: str, along_m: float | None = None) -> pd.Series:
        """By its id; or, if the units have been cut again since that was noted, by a place in it."""
        units = self.table("units")
        own = units[units["unit_id"] == unit_id]
        if own.empty and along_m is not None:
            own = units[(units["along_from_m"] <= along_m) & (along_m <= units["along_to_m"])]
        if own.empty:
            raise CrackkitError(f"Survey {self.survey_id} has no unit {unit_id!r}. It may have been delivered again.")
        return own.iloc[0]

    def anchor_of(self, unit: pd.Series) -> Anchored:
        half = self.lane_width_m / 2
        return anchored(shapely.box(unit["along_from_m"], -half, unit["along_to_m"], half), self.frames)


def publish_corrections(store: Path) -> Snapshot:
    """Score each survey whose corrections are not all in the current snapshot, and publish them."""

    def change(batch: Batch) -> None:
        assert batch.base
        batch.changes.update({name: score(name, batch.surveys[name], batch) for name in behind(batch.base)})

    return publish_again(store, "correct", change)
