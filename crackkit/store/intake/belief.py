"""Whether a delivery can be believed. One that cannot is held, and stays out of the network's condition."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from crackkit.digests import key
from crackkit.sources.rig import Rig
from crackkit.store.publishing import Batch
from crackkit.store.roads import ROAD, on_routes
from crackkit.store.runs import read_info, read_part, read_run
from crackkit.store.setups import load_scoring
from crackkit.store.snapshots import ACCEPTED, CONTROL, HELD, WITHDRAWN, Entry

# One camera's detail differs by a fifth from road to road. A blur of 1 px leaves 0.37 of it.
LEAST_DETAIL, EARLIER_SURVEYS = 0.55, 20
_UNITS = [*ROAD, "from_m", "to_m", "section_id", "surface", "survey_date", "crack_pci"]


def with_state(survey_id: str, entry: Entry, batch: Batch) -> Entry:
    """What a person has decided stands, however often the survey is delivered again."""
    store, before = batch.store, batch.surveys.get(survey_id)
    control = read_info(store, entry.assembly_id).control
    entry = replace(entry, detail=detail_of(store, entry))
    stands = before and (before.content == entry.content or before.decided)
    if before and stands and (before.state == WITHDRAWN or read_info(store, before.assembly_id).control == control):
        return entry
    others = {name: other for name, other in batch.surveys.items() if name != survey_id}
    refused = [name for name in entry.absorbed if name in others and others[name].state in (HELD, WITHDRAWN)]
    believed = {name: other for name, other in others.items() if other.state == ACCEPTED and name not in entry.absorbed}
    if control:
        state, reason = CONTROL, "Its survey.toml says that it is a control run."
    elif refused:
        state, reason = HELD, f"It holds the frames of survey {refused[0]}, which was {others[refused[0]].state}."
    else:
        reason = _less_detail(entry, believed) or _improvement(entry, believed, batch) or ""
        state = HELD if reason else ACCEPTED
    return replace(entry, state=state, reason=reason or None, decided=None)


def detail_of(store: Path, entry: Entry) -> dict[str, float]:
    """The median `detail_pct` of each camera. A camera is known by its settings and the width that it pictures."""
    images, rig = read_part(store, entry.assembly_id, "images"), read_part(store, entry.assembly_id, "facts")["rig"]
    used = images.reindex(columns=["camera", "width_m", "detail_pct"])[images["status"] == "ok"].dropna()
    return {
        key(camera, Rig.from_json(rig).reading_json(str(camera)), round(own["width_m"].median(), 2)): float(
            own["detail_pct"].median()
        )
        for camera, own in used.groupby("camera")
    }


def _less_detail(entry: Entry, believed: dict[str, Entry]) -> str | None:
    newest_last = sorted(believed.values(), key=lambda other: other.date or "")
    for camera, detail in entry.detail.items():
        earlier = [other.detail[camera] for other in newest_last if camera in other.detail][-EARLIER_SURVEYS:]
        if earlier and (share := detail / np.median(earlier)) < LEAST_DETAIL:
            return (
                f"Its pictures show {100 * share:.0f} % of the detail of that camera's earlier ones, so cracks may be "
                "missed. Check the focus, the lens and the light."
            )
    return None


def _improvement(entry: Entry, believed: dict[str, Entry], batch: Batch) -> str | None:
    """The machine's own scores of cracking are compared, so that no correction or observation on one side counts."""
    earlier = [
        other
        for other in on_routes(believed, entry.routes).values()
        if (other.date or "") <= (entry.date or "") and other.model_sha256 == entry.model_sha256
    ]
    units = _scored(batch.store, entry)
    if not earlier or units.empty:
        return None
    units["middle_m"] = (units["from_m"] + units["to_m"]) / 2
    units, pairs = units.sort_values("middle_m"), []
    for other in sorted(earlier, key=lambda other: other.date or "", reverse=True):
        if len(theirs := _scored(batch.store, other).sort_values("from_m")):
            both = pd.merge_asof(units, theirs, left_on="middle_m", right_on="from_m", by=ROAD, suffixes=("", "_was"))
            common = (both["middle_m"] <= both["to_m_was"]).to_numpy()
            pairs.append(both[common])
            units = units[~common]
    if not sum(map(len, pairs)):
        return None
    both, scoring = pd.concat(pairs, ignore_index=True), load_scoring(batch.store, batch.setup)
    explained = both["surface"] != both["surface_was"]
    if scoring.work is not None:
        done = both.reset_index().merge(scoring.work, on="section_id", suffixes=("", "_worked"))
        done = done[done["route_worked"].isna() | (done["route_worked"] == done["route"])]
        dates = done[["survey_date_was", "survey_date"]].apply(pd.to_datetime)
        explained |= both.index.isin(
            done["index"][(done["date"] >= dates.iloc[:, 0]) & (done["date"] <= dates.iloc[:, 1])]
        )
    both = both[~explained]
    length_m = both["to_m"] - both["from_m"]
    was, now = (np.average(both[name], weights=length_m) if len(both) else 0 for name in ("crack_pci_was", "crack_pci"))
    if now - was <= scoring.settings.noise_points:
        return None
    return (
        f"On {length_m.sum() / 1000:,.2f} km, crack_pci rose from {was:.1f} to {now:.1f}, with no new surface or "
        "recorded work to explain it."
    )


def _scored(store: Path, entry: Entry) -> pd.DataFrame:
    units = read_run(store, entry.machine_run_id or entry.run_id, "units", _UNITS).select(_UNITS).to_pandas()
    return units.dropna(subset="crack_pci")
