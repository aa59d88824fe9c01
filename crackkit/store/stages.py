"""A survey's stages as they read and write the store. A stage whose result is there already is skipped."""

import json
import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crackkit.assemble.survey import Assembly
from crackkit.assemble.survey import assemble as assembly_of
from crackkit.condition.scoring import score_survey
from crackkit.digests import key
from crackkit.frames.view import check_view
from crackkit.locate.plan import SurveyPlan
from crackkit.sources.deliveries import StillChanging, look_at
from crackkit.sources.listing import printable
from crackkit.store import keys, runs
from crackkit.store.anchors import Anchored, Placer, frames_of
from crackkit.store.files import file_name, lock
from crackkit.store.intake.planning import Planned
from crackkit.store.journal import Record, read_journal, with_undoing
from crackkit.store.measured import MeasuredFrames
from crackkit.store.pruning import reuse
from crackkit.store.publishing import Batch
from crackkit.store.roads import usual_spelling
from crackkit.store.schemas import IMAGES, RUNS, SCHEMAS
from crackkit.store.setups import load_scoring, with_rig_model
from crackkit.store.snapshots import Entry, Setup
from crackkit.urls import path_or_url

LIBRARIES = ("crackkit", "numpy", "onnxruntime", "opencv-python-headless", "simplejpeg", "torch")


@dataclass(frozen=True)
class Survey:
    """A delivery that is to be measured and assembled as `survey_id`, in place of `before`."""

    store: Path
    survey_id: str
    setup: Setup  # with the rig's own model, if it names one
    planned: Planned
    before: Entry | None
    device: str

    @classmethod
    def of(cls, batch: Batch, survey_id: str, planned: Planned, before: Entry | None, device: str) -> "Survey":
        setup = batch.setup
        if model := planned.plan.rig.model:
            setup = with_rig_model(batch.store, setup, model, batch.surveys.values())
        survey = cls(batch.store, survey_id, setup, planned, before, device.partition(":")[0])
        if before and before.device != survey.device:
            as_before = replace(survey, device=before.device)
            with lock(batch.store, as_before.measured.path.name):
                return as_before if as_before.unmeasured().empty else survey
        return survey

    @property
    def method(self) -> str:
        return keys.method_of(self.setup.model_sha256, self.device)

    @property
    def measured(self) -> MeasuredFrames:
        return MeasuredFrames(self.store, self.survey_id, self.method)

    @property
    def wanted(self) -> pd.DataFrame:
        """The frames, each with a key for the way that its camera's pictures are read."""
        rig, cameras = self.planned.plan.rig, self.planned.plan.frames["camera"]
        readings = {camera: key(rig.reading_json(camera)) for camera in cameras.unique()}
        return self.planned.digests.files.assign(reading=cameras.map(readings))

    def unmeasured(self) -> pd.DataFrame:
        return self.measured.lacking(self.wanted, self.planned.digests)


def assemble(survey: Survey, new_frames: int, frames_s: float) -> Entry:
    """Place the measured frames and join their cracks. The two figures are for the `runs` table."""
    store, setup, before = survey.store, survey.setup, survey.before
    delivery, plan, digests, plan_s = survey.planned
    frames = survey.measured.gather(survey.wanted, digests)
    if look_at(delivery.folder, {}).listing != delivery.listing:
        raise StillChanging.of(delivery.folder)
    check_view(plan.folder, plan.rig, plan.frames.assign(forward=frames["forward"].to_numpy()))

    source, linked, content = str(delivery.folder), [str(path) for path in plan.linked], _content(plan, frames)
    deliveries = {**(before.deliveries if before else {}), source: delivery.fingerprint(linked)}
    twins = set(before.twins) - {source} if before and content == before.content else set()
    # A copy leaves the survey as it is for as long as the original is there.
    if before and content == before.content and source != before.source and path_or_url(before.source).exists():
        deliveries[source] = delivery.fingerprint(before.linked)
        return replace(before, deliveries=deliveries, twins=sorted(twins | {source}))

    assembly_id = file_name(survey.survey_id, content, survey.method, keys.VERSIONS["assemble"])
    if not reuse(store, runs.assembly_folder(store, assembly_id)):
        started = time.perf_counter()
        pa.default_memory_pool().release_unused()  # Arrow holds on to what it frees, which numpy cannot use
        assembly = assembly_of(plan, frames)
        assembly.facts.update(plan_s=plan_s, frames_s=frames_s, assemble_s=time.perf_counter() - started)
        assembly.facts.update(
            model=setup.model, model_sha256=setup.model_sha256, frames_reused=len(frames) - new_frames
        )
        assembly.facts.update(versions=json.dumps({library: version(library) for library in LIBRARIES}))
        runs.write_assembly(store, assembly_id, assembly)
    return Entry(
        assembly_id=assembly_id,
        method=survey.method,
        source=source,
        options=delivery.options,
        content=content,
        probes=digests.probes(),
        deliveries=deliveries,
        linked=linked,
        twins=sorted(twins),
        described=before.described if before else {},
        model=plan.rig.model,
        model_sha256=setup.model_sha256 if plan.rig.model else None,
        device=survey.device,
        assembly_version=keys.VERSIONS["assemble"],
    ).with_review_of(before)


def score(survey_id: str, entry: Entry, batch: Batch) -> Entry:
    """The entry with its assembly scored by the batch's settings, and again with its corrections. It needs no image."""
    store, scoring = batch.store, keys.scoring_of(batch.setup)
    respelt = entry.respelt if entry.scoring == scoring else _respelt(survey_id, entry, batch)
    entry = replace(entry, respelt=respelt)
    run_id = file_name(survey_id, entry.assembly_id, scoring, entry.source, *respelt.items())
    runs_wanted = [replace(entry, run_id=run_id, scoring=scoring, corrections=0, machine_run_id=None)]
    if journal := read_journal(store, survey_id, entry):
        corrected_id = file_name(survey_id, run_id, journal)
        runs_wanted.append(
            replace(runs_wanted[0], run_id=corrected_id, corrections=len(journal), machine_run_id=run_id)
        )
    for entry in runs_wanted:
        with lock(store, file_name(survey_id, "scoring")):
            if not reuse(store, runs.run_folder(store, entry.run_id)):
                tables = _tables(survey_id, entry, batch, journal[: entry.corrections])
                runs.write_run(store, entry.run_id, tables)
    units = runs.read_run(store, run_id, "units", ["route", "survey_date"]).to_pydict()
    day = next(filter(None, units["survey_date"]), None)
    return replace(entry, routes=sorted(set(units["route"])), date=day.isoformat() if day else None)


def _placed_corrections(store: Path, entry: Entry, journal: list[Record]) -> pd.DataFrame:
    """As scoring takes them."""
    placer, records = Placer(frames_of(store, entry.assembly_id)), with_undoing(journal)
    rows = pd.DataFrame(records).reindex(columns=[*SCHEMAS["corrections"].names, "was", "drawn"])
    shapes = [None if one["undone_by"] else placer.place(Anchored.of(one["shape"])) for one in records]
    times = {name: pd.to_datetime(rows[name], utc=True, format="ISO8601") for name in ("made_at", "undone_at")}
    return rows.assign(geometry=[shape or None for shape in shapes], **times)


def _tables(survey_id: str, entry: Entry, batch: Batch, journal: list[Record]) -> dict[str, pa.Table]:
    started, setup = time.perf_counter(), batch.setup
    pa.default_memory_pool().release_unused()
    assembly = runs.read_assembly(batch.store, entry.assembly_id, Assembly)
    info, placement = assembly.info.model_copy(update=entry.respelt), assembly.placement
    settings, network, observations, _ = load_scoring(batch.store, setup)
    corrections = _placed_corrections(batch.store, entry, journal) if journal else None
    tables = score_survey(survey_id, info, placement, assembly.cracks, settings, network, observations, corrections)
    if entry.machine_run_id:  # corrections do not move the units
        own = runs.read_run(batch.store, entry.machine_run_id, "units", ["pci"])["pci"]
        tables["units"] = tables["units"].drop_columns("machine_pci").append_column("machine_pci", own)
    images = assembly.images.assign(survey_id=survey_id)
    if "positions" in tables:
        images = images.merge(tables.pop("positions").to_pandas(), "left", "image")
    images = images.reindex(columns=IMAGES.names)  # older assemblies lack some
    run = assembly.facts | {
        "survey_id": survey_id,
        "run_id": entry.run_id,
        "source": printable(entry.source),
        "processed_at": datetime.now(UTC),
        "settings": json.dumps(setup.scoring),
        "network": setup.network_file,
        "observations": setup.observations_file,
        "crack_length_m": pc.sum(tables["cracks"]["length_m"], min_count=0).as_py() if len(placement.seen) else None,
        "score_s": time.perf_counter() - started,
    }
    tables["images"] = pa.Table.from_pandas(images, IMAGES, preserve_index=False)
    return tables | {"runs": pa.Table.from_pylist([run], RUNS)}


def _respelt(survey_id: str, entry: Entry, batch: Batch) -> dict[str, str]:
    """Those of the survey's route, direction and lane that the store's other surveys spell differently."""
    info = runs.read_info(batch.store, entry.assembly_id)
    own = {"route": info.route or survey_id, "direction": info.direction, "lane": info.lane}
    usual = usual_spelling(batch.store, batch.surveys, own)
    network = load_scoring(batch.store, batch.setup).network
    if network and network.spelling_of(own["route"]) in network:  # the agency's spelling comes first
        del usual["route"]
    return {part: word for part, word in usual.items() if word != own[part]}


def _content(plan: SurveyPlan, frames: pa.Table) -> str:
    """Stands for all that the delivery contributes to the tables, and not for where it lies or when it was copied."""
    table = plan.frames.drop(columns="mtime_ns").assign(**frames.select(["digest", "status"]).to_pydict())
    rows = pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes().hex()
    return key(rows, repr(plan.info), plan.rig.to_json(), plan.notes)
