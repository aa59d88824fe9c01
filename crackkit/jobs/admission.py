"""One delivery's place among the store's surveys."""

from dataclasses import replace
from typing import NamedTuple

from crackkit.jobs.planning import Planned, plan
from crackkit.jobs.redelivery import Verdict, description_of, judge
from crackkit.jobs.stages import Stages
from crackkit.store.difference import Difference
from crackkit.store.identity import free_id, surveys_in
from crackkit.store.recipes import rig_model_file
from crackkit.store.rivals import Rivals
from crackkit.store.snapshots import Entry


class Admitted(NamedTuple):
    survey_id: str
    entry: Entry
    absorbed: list[str]  # surveys that were parts of this one, and now go
    notes: list[str]


def admit(stages: Stages, planned: Planned, surveys: dict[str, Entry]) -> Admitted:
    """Bring a delivery to a run, as a new survey or as one of `surveys`. Raises CrackkitError if it would hide road."""
    store, folder = stages.store, str(planned.delivery.folder)
    matches = surveys_in(store, surveys, planned.digests, planned.plan.info.route)
    if planned.delivery.replaces and not matches:
        matches = [name for name, entry in surveys.items() if entry.source == folder][-1:]
    if matches and "default_mm_per_px" in planned.delivery.options:  # a survey that has moved keeps its own scale
        planned = plan(store, planned.delivery, {matches[0]: surveys[matches[0]]})
    differences = {name: Difference(store, surveys[name], planned.plan, planned.digests) for name in matches}
    verdict, note = (Verdict.TAKE if matches else Verdict.APART), None
    if matches and not planned.delivery.replaces:
        verdict, note = judge(matches[0], differences[matches[0]])
    survey_id = free_id(surveys, planned.digests) if verdict is Verdict.APART else matches[0]
    before, notes = surveys.get(survey_id), [note] if note else []
    described = {**(before.described if before else {}), folder: list(description_of(planned.plan))}
    if before and verdict is Verdict.KEEP:
        deliveries = {**before.deliveries, folder: planned.delivery.fingerprint(before.linked)}
        twins = [twin for twin in before.twins if twin != folder]
        return Admitted(survey_id, replace(before, deliveries=deliveries, twins=twins, described=described), [], notes)

    if before and planned.delivery.replaces:  # its other folders may hold what it no longer does
        before = replace(before, source=folder, deliveries={}, twins=[])
    absorbed = [name for name in matches if name != survey_id and _is_part(differences[name])]
    others = {name: entry for name, entry in surveys.items() if name != survey_id and name not in absorbed}
    entry = replace(stages.take_as(survey_id, planned, before, others), described=described)
    rivals = Rivals(store, stages.scoring.network, stages.scoring.settings.min_coverage)
    rivals.refuse_doubt(survey_id, entry, others | ({survey_id: before} if before else {}))
    if (file := rig_model_file(entry.model)) and not file.exists():
        notes.append(f"{file} is gone, so the store's copy of it is used for {survey_id}.")
    for name in absorbed:
        entry = replace(entry, deliveries=surveys[name].deliveries | entry.deliveries)
        notes.append(f"{survey_id} now holds all the frames of survey {name}, and supersedes it.")
    return Admitted(survey_id, entry, absorbed, notes)


def _is_part(difference: Difference) -> bool:
    whole = difference.missing.empty and difference.stored["usable"].any()
    return bool(whole and not difference.contradicted)
