"""Which units a person should look at, and the record of what they found."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from crackkit.digests import key
from crackkit.errors import CrackkitError
from crackkit.report.exports import among
from crackkit.review.runs import SurveyRun
from crackkit.store.audits import editing, read_audits
from crackkit.store.journal import Record, signature
from crackkit.store.reader import Store, literal
from crackkit.store.setups import load_scoring

SAMPLE, WORTH_A_LOOK, PICKED = "sample", "worth a look", "picked"
LOOKED_AT = 50
_LIMITS = ("audit_points", "audit_share", "audit_bias_points")
_DOUBTFUL = "other_surface|widths_unreliable|beyond_curve"

# Each cause is weighed in points of PCI that a mistake there could have cost.
_WORTH = f"""
WITH pool AS ({{pool}}), earlier AS (
    SELECT p.survey_id, p.unit_id, arg_max(coalesce(u.pci, u.crack_pci), u.survey_date) AS earlier_pci
    FROM pool p JOIN units u ON u.unit_id = p.unit_id AND u.survey_date < p.survey_date
    WHERE u.crack_pci IS NOT NULL AND is_accepted(u.survey_id) GROUP BY ALL
), severe AS (
    SELECT survey_id, unit_id, sum(deduct) FILTER (severity = 'H') AS high,
        sum(deduct) FILTER (distress = 'potholes') AS holes
    FROM distresses SEMI JOIN pool USING (survey_id, unit_id) GROUP BY ALL
)
SELECT survey_id, unit_id, (along_from_m + along_to_m) / 2 AS along_m, pci,
    coalesce(abs(pci - earlier_pci), 0) AS "much changed", coalesce(high, 0) AS "high severity",
    coalesce(holes, 0) + 100 * (1 - coverage) + 15 * regexp_matches(coalesce(flags, ''), '{_DOUBTFUL}')::INT AS doubtful
FROM pool LEFT JOIN earlier USING (survey_id, unit_id) LEFT JOIN severe USING (survey_id, unit_id)
ORDER BY survey_id, along_m
"""
_CAUSES = ["much changed", "high severity", "doubtful"]


@dataclass(frozen=True)
class Queue:
    """`sample` is a percentage. Without it, the units most worth a look. Named `surveys` may be in any state."""

    sample: float | None = None
    seed: int = 0
    surveys: Sequence[str] = ()
    routes: Sequence[str] = ()

    def __str__(self) -> str:
        what = WORTH_A_LOOK if self.sample is None else f"{self.sample:g} % sample, seed {self.seed}"
        return " of ".join([what, *filter(None, [", ".join([*self.surveys, *self.routes])])])


def open_audit(store: Store, queue: Queue) -> str:
    """The name of the audit of this queue that is under way, or else of a new one."""
    if queue.sample is not None and not 0 < queue.sample <= 100:
        raise CrackkitError(f"A sample of {queue.sample:g} % is no share of the units. Give over 0, and up to 100.")
    audits = read_audits(store.snapshot.store)
    earlier = [audit for audit in audits if audit["queue"] == str(queue)]
    if earlier and any(unit.get("outcome") is None for unit in earlier[-1]["units"]):
        return earlier[-1]["audit"]
    pool = _pool(store, queue)
    if queue.sample is None:
        checked = {
            (one["survey_id"], one["unit_id"]) for audit in audits for one in audit["units"] if one.get("outcome")
        }
        fresh = pool[[ids not in checked for ids in zip(pool["survey_id"], pool["unit_id"], strict=True)]]
        worth = fresh[_CAUSES].sum(axis=1) + (100 - fresh["pci"]) / 10
        chosen = fresh.loc[worth.nlargest(LOOKED_AT).index]
        chosen = chosen.assign(why=[", ".join(row.index[row > 5]) for _, row in chosen[_CAUSES].iterrows()])
    else:
        # By a hash of each unit, so that the sample depends on the seed alone and on no order of rows.
        lots = [key(queue.seed, *ids) for ids in zip(pool["survey_id"], pool["unit_id"], strict=True)]
        chosen = pool.loc[
            pd.Series(lots).sort_values().index[: math.ceil(len(pool) * queue.sample / 100 - 1e-9)].sort_values()
        ]
        chosen = chosen.assign(why="")
    units = chosen[["survey_id", "unit_id", "along_m", "why"]].to_dict("records")
    if earlier and (not units or _ids(units) == _ids(earlier[-1]["units"])):
        return earlier[-1]["audit"]
    name = f"{queue} ({len(earlier) + 1})" if earlier else str(queue)
    settings = load_scoring(store.snapshot.store, store.snapshot.setup).settings
    with editing(store.snapshot.store, name) as audit:
        if not audit:  # or another reviewer has just begun it
            audit |= _begun(name, str(queue), WORTH_A_LOOK if queue.sample is None else SAMPLE, len(pool))
            audit |= {limit: getattr(settings, limit) for limit in _LIMITS} | {"units": units}
    return name


def mark_checked(audit_name: str, run: SurveyRun, unit: pd.Series, author: str | None) -> None:
    """Note the unit's scores, and whether it needed correcting. One that is not in the queue is noted as `picked`."""
    if not _is_queued(read_audits(run.store), audit_name, run, unit):
        audit_name = PICKED
    with editing(run.store, audit_name) as audit:
        if not audit:
            audit |= _begun(PICKED, PICKED, PICKED, None) | {name: getattr(run.settings, name) for name in _LIMITS}
        if (own := _entry_for(audit, run, unit)) is None:
            along_m = (unit["along_from_m"] + unit["along_to_m"]) / 2
            audit["units"].append(own := {"survey_id": run.survey_id, "unit_id": unit["unit_id"], "along_m": along_m})
        own["outcome"] = "corrected" if re.search("corrected|excluded", str(unit["flags"])) else "passed"
        own |= {name: None if pd.isna(unit[name]) else float(unit[name]) for name in ("machine_pci", "pci")}
        own |= signature(author) | {"checked": run.anchor_of(unit)}


def _is_queued(audits: list[Record], name: str, run: SurveyRun, unit: pd.Series) -> bool:
    return any(_entry_for(audit, run, unit) for audit in audits if audit["audit"] == name)


def _entry_for(audit: Record, run: SurveyRun, unit: pd.Series) -> Record | None:
    own = (one for one in audit["units"] if one["survey_id"] == run.survey_id)
    return next((one for one in own if unit["along_from_m"] <= one["along_m"] <= unit["along_to_m"]), None)


def _begun(name: str, queue: str, chosen: str, population: int | None) -> Record:
    started = {"started_at": signature(None)["made_at"], "units": []}
    return {"audit": name, "queue": queue, "chosen": chosen, "population": population} | started


def _ids(units: Sequence[dict]) -> list[tuple[str, str]]:
    return [(unit["survey_id"], unit["unit_id"]) for unit in units]


def _pool(store: Store, queue: Queue) -> pd.DataFrame:
    for survey_id in queue.surveys:
        store.snapshot.entry(survey_id)
    source = "units SEMI JOIN latest_units USING (survey_id, unit_id) WHERE true"
    if queue.surveys:
        source = f"units WHERE survey_id IN ({', '.join(map(literal, queue.surveys))})"
    pool = f"SELECT * REPLACE (coalesce(pci, crack_pci) AS pci) FROM {source} AND crack_pci IS NOT NULL"
    units = store.sql(_WORTH.replace("{pool}", f"{pool} AND {among(store, 'route', queue.routes)}"))
    if units.empty and queue.sample is not None:
        raise CrackkitError(f"There is no scored unit to draw a {queue} from. See crackkit status.")
    return units
