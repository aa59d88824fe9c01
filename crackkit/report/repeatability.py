"""How well runs over the same road agree, against the agency's limits. Corrections are left out."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd

from crackkit.condition.settings import ScoringSettings
from crackkit.distresses import FROM_IMAGES
from crackkit.errors import CrackkitError
from crackkit.intervals import length_within, merge_ranges, within
from crackkit.report.comparison import LANE
from crackkit.store.reader import open_store
from crackkit.store.setups import load_scoring
from crackkit.store.snapshots import CONTROL

# Runs further apart than this may differ because the road does.
ONE_CHECK = dt.timedelta(days=30)
# A distress of which the runs find less than this, in its own unit, varies by a large share of nearly nothing.
_TRACE = {"m": 10.0, "m2": 5.0, "count": 3.0, "slabs": 3.0}


@dataclass(frozen=True)
class Repeatability:
    """`measures` has a row for each road and measure, and `runs` each run's value, on ground that all scored."""

    measures: pd.DataFrame
    runs: pd.DataFrame

    @property
    def ok(self) -> bool:
        return not (self.measures["verdict"] == "fail").any()

    def __str__(self) -> str:
        lines = []
        for road, own in self.measures.groupby(LANE, sort=False):
            runs = self.runs.merge(own[LANE].head(1))["survey_id"].unique()
            title = "{}, {}, lane {}".format(*road)
            lines.append(
                f"{title}: {len(runs)} runs on {own['km'].iloc[0]:.3f} km of common ground ({', '.join(runs)})"
            )
            lines += [
                own.drop(columns=[*LANE, "km"]).to_string(index=False, float_format="{:.1f}".format, na_rep=""),
                "",
            ]
        return "\n".join([*lines, "The runs agree within the limits." if self.ok else "FAILED: the runs do not agree."])


def repeatability(
    store: Path | str, surveys: Sequence[str] = (), *, snapshot: str | int | None = None
) -> Repeatability:
    """Compare these surveys, or else each road's latest control runs."""
    reader = open_store(store, snapshot)
    entries = {name: reader.snapshot.entry(name) for name in surveys}
    entries = entries or {name: entry for name, entry in reader.snapshot.surveys.items() if entry.state == CONTROL}
    units, hpms = (
        reader.sql(
            f"FROM machine_{table} WHERE list_contains(?::VARCHAR[], survey_id) AND {score} IS NOT NULL",
            [list(entries)],
        )
        for table, score in (("units", "pci"), ("hpms", "cracking_percent"))
    )
    if not surveys:
        units = units[~(units["survey_date"] < units.groupby(LANE)["survey_date"].transform("max") - ONE_CHECK)]
    settings = load_scoring(reader.snapshot.store, reader.snapshot.setup).settings
    runs = [
        values.assign(**dict(zip(LANE, road, strict=True)))
        for road, own in units.groupby(LANE)
        if own["survey_id"].nunique() > 1
        and len(values := _values(own, hpms.merge(own[[*LANE, "survey_id"]].drop_duplicates())))
    ]
    if not runs:
        raise CrackkitError(
            f"{store} has no two {'of these' if surveys else 'control'} runs that scored the same road. Set control = "
            "true in the survey.toml of each, or name the surveys."
        )
    values = pd.concat(runs, ignore_index=True)
    judged = values.groupby([*LANE, "measure"], sort=False).apply(lambda own: _judged(own, own.name[-1], settings))
    return Repeatability(judged.reset_index(), values[[*LANE, "measure", "survey_id", "value"]])


def _values(units: pd.DataFrame, hpms: pd.DataFrame) -> pd.DataFrame:
    """Rows of survey_id, measure, value and km. Scores are means by length, and extents are sums."""
    common = reduce(_shared, (own[["from_m", "to_m"]].to_numpy() for _, own in units.groupby("survey_id")))

    def weighted(rows: pd.DataFrame, column: str) -> pd.Series:
        length_m = length_within(common, rows["from_m"], rows["to_m"])
        return (rows[column].astype(float) * length_m).groupby(rows["survey_id"]).sum() / pd.Series(
            length_m, rows.index
        ).groupby(rows["survey_id"]).sum()

    share = length_within(common, units["from_m"], units["to_m"]) / (units["to_m"] - units["from_m"])
    extents = {"crack_length_m": units["crack_length_m"]} | {
        f"{name}_{each.unit}": units.filter(regex=f"^{name}_(low|medium|high)_").sum(axis=1)
        for name, each in FROM_IMAGES.items()
    }
    sums = pd.DataFrame(extents).mul(share, axis=0).groupby(units["survey_id"]).sum()
    scores = {name: weighted(units, name) for name in ("pci", "crack_pci")} | {
        "cracking_percent": weighted(hpms, "cracking_percent")
    }
    values = pd.DataFrame(scores).join(sums.loc[:, sums.any()]).rename_axis("survey_id").reset_index()
    rows = values.melt("survey_id", var_name="measure").dropna()
    return rows.assign(km=np.diff(common).sum() / 1000) if len(common) else rows[:0]


def _shared(ranges: np.ndarray, others: np.ndarray) -> np.ndarray:
    edges = np.unique(np.vstack([ranges, others]))
    steps = np.column_stack([edges[:-1], edges[1:]])
    return merge_ranges(steps[within(steps.mean(axis=1), ranges) & within(steps.mean(axis=1), others)])


def _judged(rows: pd.DataFrame, measure: str, settings: ScoringSettings) -> pd.Series:
    """A score's `spread` is how far the furthest run lies from their mean. An extent's is its sd over its mean."""
    values, mean = rows["value"], rows["value"].mean()
    points = {"pci": settings.repeat_pci_points, "crack_pci": settings.repeat_pci_points}
    if (limit := (points | {"cracking_percent": settings.repeat_hpms_points}).get(measure)) is not None:
        spread, unit, judged = (values - mean).abs().max(), "points", len(values) > 1
    else:
        spread, unit, limit = 100 * values.std() / mean, "%", settings.repeat_extent_pct
        judged = values.max() >= _TRACE[measure.rpartition("_")[2]]
    verdict = "too little" if not judged else "pass" if spread <= limit else "fail"
    figures = {
        "km": rows["km"].iloc[0],
        "mean": mean,
        "lowest": values.min(),
        "highest": values.max(),
        "sd": values.std(),
    }
    return pd.Series(figures | {"spread": spread, "limit": limit, "in": unit, "verdict": verdict})
