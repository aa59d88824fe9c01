"""What changed on common ground, and whether it was the road or the processing."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from crackkit.errors import CrackkitError
from crackkit.store.reader import Store, open_store

NOISE_POINTS = 5.0
# Two units are the same ground if they share this much of the longer.
COMMON_SHARE = 0.9
# Without chainage, each drive counts its measures from its own start, so positions must agree too: to about 50 m.
COMMON_PLACE_DEG = 4.5e-4
LANE = ["route", "direction", "lane"]
SHOWN_UNITS = 10

_UNITS = """
WITH every AS MATERIALIZED (
    SELECT survey_id, unit_id, section_id, route, direction, lane, from_m, to_m, survey_date, coverage, crack_pci,
        crack_length_m, geometry,
        -- Version 0.2 has no pci_basis, and a pci only where a unit was inspected.
        coalesce(units.pci, crack_pci) AS pci, coalesce(pci_basis = 'inspected', units.pci IS NOT NULL) AS inspected
    FROM units
), accepted AS (FROM every WHERE is_accepted(survey_id)), last_seen AS (FROM newest(accepted, min_coverage()))
"""
_BEFORE_THE_LATEST_DAY = """NOT EXISTS (
    FROM last_seen l WHERE l.unit_id = side.unit_id AND NOT coalesce(side.survey_date < l.survey_date, false)
)"""


@dataclass(frozen=True)
class Comparison:
    """`units` has a row for each sample unit that was scored on both sides, the largest fall first."""

    title: str
    units: pd.DataFrame
    unmatched_lane_km: float
    noise: float

    def __str__(self) -> str:
        units = self.units
        lane_km = (units.to_m - units.from_m) / 1000

        def mean(column: str) -> float:
            return float((units[column] * lane_km).sum() / lane_km[units[column].notna()].sum())

        lines = [
            f"{self.title}: {lane_km.sum():,.2f} lane-km of common ground.",
            f"pci went from {mean('before_pci'):.1f} to {mean('after_pci'):.1f}, "
            f"and crack_pci from {mean('before_crack_pci'):.1f} to {mean('after_crack_pci'):.1f}. "
            f"95 % of units moved by {units.change.abs().quantile(0.95):.1f} points or less.",
        ]
        if units.road_change.notna().any():
            lines.append(f"The road: {mean('road_change'):+.1f}. The processing: {mean('processing_change'):+.1f}.")
        counts = ", ".join(f"{verdict} {count:,}" for verdict, count in units.verdict.value_counts().items())
        lines.append(f"Units, counting changes over {self.noise:g} points: {counts}.")
        if self.unmatched_lane_km:
            lines.append(
                f"Left out: {self.unmatched_lane_km:,.2f} lane-km with no earlier score for a unit in the same place."
            )
        changed = units[units.verdict != "same"]
        if len(changed):
            scores = ["before_pci", "after_pci", "before_crack_pci", "after_crack_pci"]
            columns = ["unit_id", *scores, "road_change", "processing_change", "verdict"]
            columns += ["work"] * bool(changed.work.notna().any())
            lines += ["", changed.head(SHOWN_UNITS)[columns].to_string(index=False, na_rep="")]
        if len(changed) > SHOWN_UNITS:
            lines.append(f"And {len(changed) - SHOWN_UNITS:,} more: --out writes them all.")
        return "\n".join(lines)


def compare(
    store: Path | str,
    *,
    dates: Sequence[dt.date | str | int] | None = None,
    surveys: Sequence[str] | None = None,
    snapshots: Sequence[str | int] | None = None,
    noise: float = NOISE_POINTS,
) -> Comparison:
    """Compare two dates (or years), two surveys or two snapshots; by default, each unit's last two survey days."""
    pairs = [pair for pair in (dates, surveys, snapshots) if pair]
    if len(pairs) > 1 or any(len(pair) != 2 for pair in pairs):
        raise CrackkitError("Compare two dates, two surveys or two snapshots: one pair, the earlier first.")
    new = open_store(store, snapshots[1] if snapshots else None)
    if snapshots:
        old = open_store(store, snapshots[0])
        title = f"Snapshot {old.snapshot.name} to {new.snapshot.name} ({_recipe_changes(old, new)})"
        (before,) = _sides(old, ["true"])
        # The bridge is the earlier pictures as the later snapshot scores them: only the road can differ from there.
        after, bridge = _sides(new, ["true", "survey_id IN (SELECT unnest(?))"], before.survey_id.unique().tolist())
    elif dates:
        first, last = sorted(map(_day, dates))
        title = f"The road as last seen by {first}, and by {last}"
        before, after = _sides(new, ["survey_date <= $1", "survey_date > $1 AND survey_date <= $2"], first, last)
    elif surveys:
        for survey_id in surveys:
            new.snapshot.entry(survey_id)
        before, after = _sides(new, ["survey_id = $1", "survey_id = $2"], *surveys, among="every")
        if before.survey_date.min() > after.survey_date.max():
            before, after, surveys = after, before, surveys[::-1]
        title = f"Survey {surveys[0]} to {surveys[1]}"
    else:
        title = "The latest surveys against those before"
        before, after = _sides(new, [_BEFORE_THE_LATEST_DAY, "true"])

    units = _on_common_ground(after, before, "before").dropna(subset="before_pci")
    units = units[~far_apart(units.geometry, units.before_geometry)]
    if units.empty:
        raise CrackkitError(
            f"{title}: no unit has a score on both sides. They must share route, direction, lane, unit ends and "
            "position; surveys without a date can be compared only by name."
        )
    units = _on_common_ground(units, bridge if snapshots else before, "bridge")
    unmatched_km = round(after.lane_km.sum() - units.lane_km.sum(), 3)
    return Comparison(title, _with_work(_changes(units, noise), new), unmatched_km, noise)


def _sides(store: Store, conditions: list[str], *parameters: object, among: str = "accepted") -> list[pd.DataFrame]:
    """For each SQL condition, the latest scored units among those that meet it. The table is read once."""
    chosen = "".join(
        f", side{side} AS (FROM {among} side WHERE {condition})" for side, condition in enumerate(conditions)
    )
    sides = [f"SELECT *, {side} AS side FROM newest(side{side}, min_coverage())" for side in range(len(conditions))]
    units = store.sql(f"{_UNITS}{chosen} {' UNION ALL '.join(sides)}", parameters).dropna(subset="pci")
    units["method"] = units.survey_id.map({name: entry.method for name, entry in store.snapshot.surveys.items()})
    return [units[units.side == side] for side in range(len(conditions))]


def _on_common_ground(units: pd.DataFrame, others: pd.DataFrame, side: str) -> pd.DataFrame:
    """Add the columns of the other unit on the same ground, prefixed by `side`; null where there is none."""
    others = others.set_index(LANE).add_prefix(f"{side}_").reset_index()
    left, right = (
        frame.assign(middle_m=(frame[f"{prefix}from_m"] + frame[f"{prefix}to_m"]) / 2)
        .astype(dict.fromkeys(LANE, "str"))
        .sort_values("middle_m")
        for frame, prefix in ((units, ""), (others, f"{side}_"))
    )
    both = pd.merge_asof(left, right, on="middle_m", by=LANE, direction="nearest")
    from_m, to_m = both[f"{side}_from_m"], both[f"{side}_to_m"]
    shared = np.minimum(both.to_m, to_m) - np.maximum(both.from_m, from_m)
    common = shared >= COMMON_SHARE * np.maximum(both.to_m - both.from_m, to_m - from_m)
    return both.assign(**{name: both[name].where(common) for name in others if name not in LANE})


def far_apart(lines: pd.Series, others: pd.Series) -> np.ndarray:
    """Which pairs of WKB lines lie in different places. False where either is unknown."""
    far = (lines.notna() & others.notna() & (lines != others)).to_numpy(copy=True)
    here, there = (shapely.bounds(shapely.from_wkb(wkb[far].to_numpy(object))) for wkb in (lines, others))
    west, south, east, north = (here - there).T
    far[far] = np.hypot((west + east) * np.cos(np.radians(here[:, 1])), south + north) / 2 > COMMON_PLACE_DEG
    return far


def _changes(units: pd.DataFrame, noise: float) -> pd.DataFrame:
    # A survey whose images are gone stays on its old model, and then nothing shows what the new one would have said.
    one_model = (units.bridge_survey_id == units.before_survey_id) & (units.bridge_method == units.method)
    # An inspection on one side alone lowers that side's pci whatever the road did. The cracks can still be compared.
    separable = one_model & (units.bridge_inspected == units.inspected)
    road = (units.pci - units.bridge_pci).where(separable).round(1)
    processing = (units.bridge_pci - units.before_pci).where(separable).round(1)
    cracking = (units.crack_pci - units.bridge_crack_pci).where(one_model).round(1)
    verdicts = {
        "worse": road.fillna(cracking) < -noise,
        "cause unknown": ~separable,
        "better": road > noise,
        "processing": processing.abs() > noise,
    }
    changes = units[["unit_id", "section_id", *LANE]].assign(
        from_m=units.kept_from_m,
        to_m=units.kept_to_m,
        before_survey_id=units.before_survey_id,
        after_survey_id=units.survey_id,
        before_date=units.before_survey_date.dt.date,
        after_date=units.survey_date.dt.date,
        before_crack_length_m=units.before_crack_length_m,
        after_crack_length_m=units.crack_length_m,
        before_pci=units.before_pci,
        after_pci=units.pci,
        change=(units.pci - units.before_pci).round(1),
        road_change=road,
        processing_change=processing,
        verdict=np.select(list(verdicts.values()), list(verdicts), "same"),
        before_crack_pci=units.before_crack_pci,
        after_crack_pci=units.crack_pci,
    )
    return changes.sort_values(["change", *LANE, "from_m"], ignore_index=True)


def _with_work(changes: pd.DataFrame, store: Store) -> pd.DataFrame:
    """Name the last `work` that is on record between the two surveys."""
    done = changes.reset_index().merge(store["section_work"].astype({"section_id": "str", "route": "str"}))
    done = done[done["date"].between(pd.to_datetime(done.before_date), pd.to_datetime(done.after_date))]
    return changes.assign(work=done.sort_values("date").groupby("index").treatment.last().astype("str"))


def _recipe_changes(old: Store, new: Store) -> str:
    parts = {
        "model_sha256": "model",
        "scoring": "settings",
        "network_file": "network",
        "observations_file": "observations",
    }
    before, after = vars(old.snapshot.setup), vars(new.snapshot.setup)
    changed = [word for part, word in parts.items() if before[part] != after[part]]
    then, now = old.snapshot.surveys, new.snapshot.surveys
    if any(then[name].model_sha256 != now[name].model_sha256 for name in then.keys() & now.keys()):
        changed.append("a rig's model")
    for part, word in {"corrections": "corrections", "state": "which surveys count"}.items():
        changed += [word] * any(vars(then[name])[part] != vars(now[name])[part] for name in then.keys() & now.keys())
    return f"changed: {', '.join(changed)}" if changed else "the same model and settings"


def _day(value: dt.date | str | int) -> dt.date:
    """A year alone means its last day.

    >>> _day(2025), _day("2026-05-04")
    (datetime.date(2025, 12, 31), datetime.date(2026, 5, 4))
    """
    text = str(value)
    try:
        return dt.datetime.fromisoformat(f"{text}-12-31" if len(text) == 4 else text).date()
    except ValueError:
        raise CrackkitError(f"{text!r} is not a date. Give a day, such as 2026-05-04, or a year.") from None
