"""How a delivery differs from a stored survey: in its frames, and in what it says of them."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from crackkit.assemble.survey import Assembly
from crackkit.locate.gps import DRIFT_M, Plane
from crackkit.locate.plan import SurveyPlan
from crackkit.sources.contents import FrameDigests, by_identity
from crackkit.sources.encoded import is_moment
from crackkit.sources.rig import Rig
from crackkit.spelling import ROAD_KEYS
from crackkit.store.runs import read_assembly, read_files
from crackkit.store.snapshots import Entry

# A redelivery may drop or repair this share of a survey's frames, or any one of them.
FEW = 0.05
SAME_CHAINAGE_M = 0.5


@dataclass
class Difference:
    store: Path
    entry: Entry
    plan: SurveyPlan
    digests: FrameDigests

    @cached_property
    def stored(self) -> pd.DataFrame:
        return by_identity(read_files(self.store, self.entry.assembly_id))

    @cached_property
    def shared(self) -> pd.Series:
        """For each frame of the plan, whether the survey has it."""
        return self._here.isin(self.stored["digest"])

    @cached_property
    def missing(self) -> pd.DataFrame:
        """The survey's frames that are not here. An unusable one that has been replaced is not missed."""
        digest = self.stored["digest"]
        gone = digest.groupby(digest).cumcount() >= digest.map(self._here.value_counts()).fillna(0)
        if is_moment(self.plan.frames["image"].iloc[0]):  # a video that has been cut short is missed as a whole
            gone = ~(digest.map(self.plan.frames["size"].groupby(self._here).max()) >= self.stored["size"])
        name_taken = self.stored["image"].isin(self.plan.frames["image"])
        return self.stored.assign(overwritten=name_taken)[gone & (self.stored["usable"] | ~name_taken)]

    @property
    def added(self) -> int:
        """Frames that the survey does not have, other than repairs of unusable ones."""
        repairs = self.plan.frames["image"].isin(self.stored["image"][~self.stored["usable"]])
        return int((~self.shared & ~repairs).sum())

    @property
    def few(self) -> float:
        return max(1, FEW * len(self.stored))

    @property
    def written_over(self) -> bool:
        """Whether another drive has been saved under the names of this one's frames."""
        overwritten = self.missing["overwritten"].sum()
        return overwritten > self.few and (overwritten > len(self.stored) / 2 or bool(self.contradicted))

    @property
    def contradicted(self) -> list[str]:
        """Those of route, direction, lane and date that both know, and on which they disagree."""
        old, new = self._assembly.info, self.plan.info
        both = [name for name in (*ROAD_KEYS, "date") if getattr(old, name) and getattr(new, name)]
        keys = ROAD_KEYS | {"date": str}
        return [name for name in both if keys[name](getattr(old, name)) != keys[name](getattr(new, name))]

    @property
    def restated(self) -> list[str]:
        """The keys of survey.toml that say something else. What is worked out from the frames changes as they go."""
        old, new = self._assembly.info, self.plan.info
        return sorted(name for name in self.plan.stated if getattr(old, name) != getattr(new, name))

    @property
    def unnamed(self) -> bool:
        """Whether the survey has a route, and the delivery does not say it."""
        return bool(self._assembly.info.route) and not self.plan.info.route

    @cached_property
    def corrected(self) -> list[str]:
        """All that the delivery says differently."""
        same_rig = Rig.from_json(self._assembly.facts["rig"]).to_json() == self.plan.rig.to_json()
        return self.restated + ["camera settings"] * (not same_rig) + ["positions"] * self._moved()

    def _moved(self) -> bool:
        """Whether the shared frames are said to lie elsewhere. A few may, as they are filled in from neighbours."""
        placement, frames = self._assembly.placement, self.plan.frames.assign(digest=self._here)
        placed = self._assembly.images[["digest", "chainage_m", "along_m"]].drop_duplicates("digest", keep=False)
        frames = frames.merge(placed, on="digest", suffixes=("", "_was"))
        if len(known := frames.dropna(subset="chainage_m")):
            shift_m = abs(known["chainage_m"] - known["chainage_m_was"]).quantile(0.9)
            ahead_m = max(abs(camera.ahead_m) for camera in self.plan.rig.cameras.values())
            if not placement.chainage_known or shift_m > SAME_CHAINAGE_M + ahead_m:
                return True
        if not len(known := frames.dropna(subset=["latitude", "along_m"])):
            return False
        track = placement.track
        was = {name: np.interp(known["along_m"], track["along_m"], track[name]) for name in ("longitude", "latitude")}
        now, before = np.split(Plane(pd.concat([known[list(was)], pd.DataFrame(was)])).points, 2)
        return bool(np.mean(abs(now - before) < 2 * DRIFT_M) < 0.5)

    @cached_property
    def _here(self) -> pd.Series:
        return self.digests.identities(self.stored)

    @cached_property
    def _assembly(self) -> Assembly:
        return read_assembly(self.store, self.entry.assembly_id, Assembly)
