"""A folder's place among the store's surveys."""

from dataclasses import replace
from typing import NamedTuple

from crackkit.shipped import model_path
from crackkit.sources.deliveries import Delivery, look_at
from crackkit.store.intake.belief import with_state
from crackkit.store.intake.difference import Difference
from crackkit.store.intake.identity import free_id, holds_images, surveys_in
from crackkit.store.intake.planning import plan
from crackkit.store.intake.redelivery import Verdict, description_of, judge
from crackkit.store.intake.rivals import Rivals
from crackkit.store.publishing import Batch
from crackkit.store.snapshots import ACCEPTED, HELD, Entry
from crackkit.store.stages import Survey
from crackkit.urls import path_or_url


class Arrival(NamedTuple):
    survey_id: str
    survey: Survey | Entry  # the work still to do, or else the entry to publish
    described: dict[str, list[str]]  # as in Entry
    absorbed: list[str]  # surveys that were parts of this one, and now go
    notes: list[str]


def identify(delivery: Delivery, batch: Batch, device: str) -> Arrival:
    """Plan a delivery, and find whether it is a new survey or one of the batch's."""
    store, surveys, folder = batch.store, batch.surveys, str(delivery.folder)
    planned = plan(store, delivery, batch.base.by_folder.get(folder, {}) if batch.base else {})
    matches = surveys_in(store, surveys, planned.digests, planned.plan.info.route)
    if delivery.replaces and not matches:
        matches = [name for name, entry in surveys.items() if entry.source == folder][-1:]
    if matches and "default_mm_per_px" in planned.delivery.options:  # a survey that has moved keeps its own scale
        planned = plan(store, planned.delivery, {matches[0]: surveys[matches[0]]})
    differences = {name: Difference(store, surveys[name], planned.plan, planned.digests) for name in matches}
    verdict, note = (Verdict.TAKE if matches else Verdict.APART), None
    if matches and not delivery.replaces:
        verdict, note = judge(matches[0], differences[matches[0]])
    survey_id = free_id(surveys, planned.digests) if verdict is Verdict.APART else matches[0]
    before, notes = surveys.get(survey_id), [note] if note else []
    described = {**(before.described if before else {}), folder: list(description_of(planned.plan))}
    if before and verdict is Verdict.KEEP:
        deliveries = {**before.deliveries, folder: delivery.fingerprint(before.linked)}
        twins = [twin for twin in before.twins if twin != folder]
        kept = replace(before, deliveries=deliveries, twins=twins, described=described)
        return Arrival(survey_id, kept, described, [], notes)

    if before and delivery.replaces:  # its other folders may hold what it no longer does
        before = replace(before, source=folder, deliveries={}, twins=[])
    if (model := planned.plan.rig.model) and not model_path(model).exists():
        notes.append(f"{model} is gone, so the store's copy of it is used for {survey_id}.")
    absorbed = [name for name in matches if name != survey_id and _is_part(differences[name])]
    notes += [f"{survey_id} now holds all the frames of survey {name}, and supersedes it." for name in absorbed]
    return Arrival(survey_id, Survey.of(batch, survey_id, planned, before, device), described, absorbed, notes)


def plan_again(survey_id: str, batch: Batch, device: str) -> Survey | None:
    """From the survey's folder, or a true copy of it. None if no folder still holds all of its frames."""
    store, entry, by_folder = batch.store, batch.surveys[survey_id], batch.base.by_folder if batch.base else {}
    for folder in dict.fromkeys([entry.source, *entry.deliveries]):
        if holds_images(path_or_url(folder), store, entry):
            planned = plan(store, look_at(path_or_url(folder), entry.options), by_folder.get(folder, {}))
            difference = Difference(store, entry, planned.plan, planned.digests)
            other_drive = difference.missing["usable"].any() or (difference.added and difference.contradicted)
            if not other_drive and (folder == entry.source or not (difference.corrected or difference.unnamed)):
                return Survey.of(batch, survey_id, planned, replace(entry, source=folder), device)
    return None


def inheriting(arrival: Arrival, entry: Entry, batch: Batch) -> Entry:
    """The entry with the folders and the corrections of the surveys that were parts of it."""
    for name in arrival.absorbed:
        part = batch.surveys[name]
        absorbed = sorted({*entry.absorbed, name, *part.absorbed})
        entry = replace(entry, deliveries=part.deliveries | entry.deliveries, absorbed=absorbed)
    return replace(entry, described=arrival.described)


def admit(arrival: Arrival, entry: Entry, batch: Batch) -> Entry:
    """The scored entry with its state. Raises CrackkitError if it would hide another survey's road."""
    entry = with_state(arrival.survey_id, entry, batch)
    if entry.state in (ACCEPTED, HELD):
        staying = {name: other for name, other in batch.surveys.items() if name not in arrival.absorbed}
        Rivals.of(batch).refuse_doubt(arrival.survey_id, entry, staying)
    return entry


def _is_part(difference: Difference) -> bool:
    whole = difference.missing.empty and difference.stored["usable"].any()
    return bool(whole and not difference.contradicted)
