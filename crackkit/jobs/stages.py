"""One survey through the stages to a run that is ready to publish. A stage whose result is in the store is skipped."""

import json
import time
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from crackkit import pipeline
from crackkit.jobs.planning import Planned
from crackkit.jobs.runner import Chunk, Runner
from crackkit.store import measured, recipes, runs
from crackkit.store.deliveries import StillChanging, look_at
from crackkit.store.files import file_name, key, lock
from crackkit.store.pruning import reuse
from crackkit.store.roads import usual_spelling
from crackkit.store.schemas import RUNS
from crackkit.store.snapshots import Entry, Recipe
from crackkit.survey import SurveyPlan
from crackkit.survey.images import printable
from crackkit.survey.view import check_view


@dataclass
class Stages:
    store: Path
    recipe: Recipe
    runner: Runner

    def take_as(self, survey_id: str, planned: Planned, before: Entry | None, surveys: dict[str, Entry]) -> Entry:
        stages = self
        if model := planned.plan.rig.model:
            known = [*surveys.values(), *([before] if before else [])]
            stages = replace(self, recipe=recipes.with_rig_model(self.store, self.recipe, model, known))
        method = recipes.method_of(stages.recipe.model_sha256)
        with lock(self.store, file_name(survey_id, method)):
            entry = stages._assembled(survey_id, method, planned, before)
        return self.scored(survey_id, entry, surveys)

    def scored(self, survey_id: str, entry: Entry, surveys: dict[str, Entry]) -> Entry:
        """The entry, with its assembly scored by this recipe, and its road spelt as `surveys` spell it."""
        scoring, respelt = recipes.scoring_of(self.recipe), self._respelt(survey_id, entry, surveys)
        run_id = file_name(survey_id, entry.assembly_id, scoring, entry.source, *respelt.items())
        entry = replace(entry, run_id=run_id, scoring=scoring)
        with lock(self.store, file_name(survey_id, entry.method)):
            if not reuse(self.store, runs.run_folder(self.store, run_id)):
                self.runner.check_time()
                self.runner.stage(self.score, survey_id, entry, respelt)
        units = runs.read_run(self.store, run_id, "units", ["route", "survey_date"]).to_pydict()
        day = next(filter(None, units["survey_date"]), None)
        return replace(entry, routes=sorted(set(units["route"])), date=day.isoformat() if day else None)

    def assemble(self, assembly_id: str, plan: SurveyPlan, frames: pa.Table, facts: dict[str, Any]) -> None:
        started = time.perf_counter()
        assembly = pipeline.assemble(plan, frames)
        assembly.facts.update(facts, assemble_s=time.perf_counter() - started, versions=json.dumps(recipes.versions()))
        assembly.facts.update(model=self.recipe.model, model_sha256=self.recipe.model_sha256)
        runs.write_assembly(self.store, assembly_id, assembly)

    def score(self, survey_id: str, entry: Entry, respelt: dict[str, str]) -> None:
        started = time.perf_counter()
        pa.default_memory_pool().release_unused()
        assembly = runs.read_assembly(self.store, entry.assembly_id, pipeline.Assembly)
        assembly = replace(assembly, info=assembly.info.model_copy(update=respelt))
        tables = pipeline.score(survey_id, assembly, self.scoring)
        seen = len(assembly.placement.seen) > 0
        run = assembly.facts | {
            "survey_id": survey_id,
            "run_id": entry.run_id,
            "source": printable(entry.source),
            "processed_at": datetime.now(UTC),
            "settings": json.dumps(self.recipe.scoring),
            "network": self.recipe.network_file,
            "observations": self.recipe.observations_file,
            "crack_length_m": pc.sum(tables["cracks"]["length_m"], min_count=0).as_py() if seen else None,
            "score_s": time.perf_counter() - started,
        }
        runs.write_run(self.store, entry.run_id, tables | {"runs": pa.Table.from_pylist([run], RUNS)})

    @cached_property
    def scoring(self) -> recipes.Scoring:
        return recipes.load_scoring(self.store, self.recipe)

    def _respelt(self, survey_id: str, entry: Entry, surveys: dict[str, Entry]) -> dict[str, str]:
        info = runs.read_info(self.store, entry.assembly_id)
        own = {"route": info.route or survey_id, "direction": info.direction, "lane": info.lane}
        usual = usual_spelling(self.store, surveys, own)
        network = self.scoring.network
        if network and network.spelling_of(own["route"]) in network:  # the agency's spelling comes first
            del usual["route"]
        return {part: word for part, word in usual.items() if word != own[part]}

    def _assembled(self, survey_id: str, method: str, planned: Planned, before: Entry | None) -> Entry:
        delivery, plan = planned.delivery, planned.plan
        source, linked = str(delivery.folder), [str(path) for path in plan.linked]
        deliveries = {**(before.deliveries if before else {}), source: delivery.fingerprint(linked)}
        frames, facts = self._measured(survey_id, method, planned)
        if look_at(delivery.folder, {}).listing != delivery.listing:
            raise StillChanging(delivery.folder)
        if "forward" in frames.column_names:  # crackkit 0.2 did not record it
            check_view(plan.folder, plan.rig, plan.frames.assign(forward=frames["forward"].to_numpy()))
        content = _content(plan, frames)
        twins = set(before.twins) - {source} if before else set()
        # A copy leaves the survey as it is for as long as the original is there.
        if before and content == before.content and source != before.source and Path(before.source).exists():
            deliveries[source] = delivery.fingerprint(before.linked)
            return replace(before, deliveries=deliveries, twins=sorted(twins | {source}))
        assembly_id = file_name(survey_id, content, method)
        if not reuse(self.store, runs.assembly_folder(self.store, assembly_id)):
            pa.default_memory_pool().release_unused()  # Arrow holds on to what it frees, which numpy cannot use
            self.runner.stage(self.assemble, assembly_id, plan, frames, facts)
        return Entry(
            assembly_id=assembly_id,
            method=method,
            source=source,
            options=delivery.options,
            content=content,
            probes=planned.digests.probes(),
            deliveries=deliveries,
            linked=linked,
            twins=sorted(twins) if before and content == before.content else [],
            described=before.described if before else {},
            model=plan.rig.model,
            model_sha256=self.recipe.model_sha256 if plan.rig.model else None,
        )

    def _measured(self, survey_id: str, method: str, planned: Planned) -> tuple[pa.Table, dict[str, Any]]:
        """A row for each frame of the plan. Only those that the store lacks are measured."""
        started, plan = time.perf_counter(), planned.plan
        folder = measured.MeasuredFrames(self.store, survey_id, method)
        readings = {camera: key(plan.rig.reading_json(camera)) for camera in plan.frames["camera"].unique()}
        wanted = planned.digests.files.assign(reading=plan.frames["camera"].map(readings))
        missing = folder.lacking(wanted, planned.digests)
        if len(missing):
            whole = Chunk(self.store, folder.path, plan.folder, plan.rig, missing.to_dict("records"))
            self.runner.measure(self.store / "inputs" / self.recipe.model_file, whole, survey_id)
        seconds = time.perf_counter() - started
        facts = {"frames_reused": len(wanted) - len(missing), "plan_s": planned.seconds, "frames_s": seconds}
        return folder.gather(wanted, planned.digests), facts


def _content(plan: SurveyPlan, frames: pa.Table) -> str:
    """Stands for all that the delivery contributes to the tables, and not for where it lies or when it was copied."""
    table = plan.frames.drop(columns="mtime_ns").assign(**frames.select(["digest", "status"]).to_pydict())
    rows = pd.util.hash_pandas_object(table, index=False).to_numpy().tobytes().hex()
    return key(rows, repr(plan.info), plan.rig.to_json(), plan.notes)
