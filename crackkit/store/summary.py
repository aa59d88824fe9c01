"""What a job did, for a program to read and for a person."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from crackkit.store.scores import SurveyScores
from crackkit.store.snapshots import ACCEPTED, HELD, TRIAL_PREFIX, Entry, Snapshot

DETAILED_SURVEYS, LISTED_SURVEYS, WORST_UNITS, NAMED_REJECTS = 3, 50, 3, 3
_UNKNOWN_WORK = """
SELECT format('Rows of recorded work in no known section, such as "{}": {}.', min(w.section_id), count(*)) AS note
FROM recorded_work w
ANTI JOIN (SELECT section_id, route FROM agency_sections UNION SELECT section_id, route FROM sections) s
    ON w.section_id = s.section_id AND coalesce(w.route = s.route, true)
HAVING count(*) > 0
"""


@dataclass(frozen=True)
class SurveySummary:
    survey_id: str
    outcome: str  # new, changed, moved, copy, unchanged or reprocessed
    run: dict[str, Any] = field(repr=False)  # its row of `runs`
    rejects: dict[str, str] = field(repr=False)  # image to reason
    scores: SurveyScores = field(repr=False)
    state: str
    unmatched: int  # corrections that no longer match

    @classmethod
    def of(cls, store: Path, survey_id: str, outcome: str, entry: Entry) -> "SurveySummary":
        from crackkit.store.runs import read_run

        (run,) = read_run(store, entry.run_id, "runs").to_pylist()
        images = read_run(store, entry.run_id, "images", ["image", "status", "reason"])
        rejects = {row["image"]: row["reason"] for row in images.to_pylist() if row["status"] == "rejected"}
        unmatched = read_run(store, entry.run_id, "corrections", ["matches"])["matches"].to_pylist().count(False)
        return cls(survey_id, outcome, run, rejects, SurveyScores.of(store, entry.run_id), entry.state, unmatched)

    @property
    def worst_units(self) -> list[dict[str, Any]]:
        return [unit._asdict() for unit in self.scores.scored[:WORST_UNITS]]

    @property
    def unscored_units(self) -> int:
        return self.scores.unscored

    def headline(self) -> str:
        run = self.run
        parts = [f"{run['frames']:,} frames", f"{run['frames_rejected']:,} rejected"]
        if run["frames_duplicate"]:
            parts.append(f"{run['frames_duplicate']:,} duplicate")
        if run["crack_length_m"] is None:
            parts.append("no road seen")
        else:
            parts += [f"{run['length_km']:,.3f} km", f"{run['crack_length_m']:,.1f} m of crack", str(self.scores)]
        if self.scores.other_surface:
            parts.append(f"units whose pictures show another surface than was stated: {self.scores.other_surface:,}")
        if self.unmatched:
            parts.append(f"corrections that no longer match: {self.unmatched:,} (see corrections.matches)")
        outcome = self.outcome if self.state == ACCEPTED else f"{self.outcome}, {self.state}"
        return f"{self.survey_id} ({outcome}): {', '.join(parts)}"

    def __str__(self) -> str:
        return "\n  ".join([self.headline(), *self.details(), *(f"note: {note}" for note in self.run["notes"])])

    def details(self) -> list[str]:
        worst = "worst: {unit_id}, pci {pci:.1f} ({rating}), crack_pci {crack_pci:.1f}"
        lines = [worst.format(**unit) for unit in self.worst_units]
        if self.unscored_units:
            lines.append(f"units without a score: {self.unscored_units:,} (see units.reason)")
        lines += [f"rejected: {image}: {reason}" for image, reason in list(self.rejects.items())[:NAMED_REJECTS]]
        if len(self.rejects) > NAMED_REJECTS:
            lines.append(f"rejected: {len(self.rejects) - NAMED_REJECTS:,} more (see images.reason)")
        return lines


@dataclass
class Summary:
    """`waiting`, `failed` and `held` map a folder, or a survey, to the cause. `snapshot` holds the results."""

    store: Path
    snapshot: str | None = None
    published: bool = False
    surveys: list[SurveySummary] = field(default_factory=list)
    unchanged: int = 0
    waiting: dict[str, str] = field(default_factory=dict)
    failed: dict[str, str] = field(default_factory=dict)
    held: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def ok(self) -> bool:
        return not self.failed

    def note_publication(self, snapshot: Snapshot, moved: list[str]) -> None:
        """Say what the `moved` surveys supersede, and which of the agency's observations and work no survey uses."""
        import pandas as pd

        from crackkit.condition.observations import unused_observations
        from crackkit.store.reader import Store
        from crackkit.store.superseding import superseding

        self.published, setup, notes = True, snapshot.setup, superseding(snapshot, moved)
        if setup.observations_file:
            columns = ["survey_id", "route", "direction", "lane", "from_m", "to_m", "survey_date", "surface"]
            units = pd.read_parquet(snapshot.table("units"), columns=columns)
            observations = pd.read_parquet(self.store / "inputs" / setup.observations_file)
            notes += unused_observations(observations, units, setup.scoring["observation_days"])
        if setup.work_file:
            notes += Store(snapshot).sql(_UNKNOWN_WORK)["note"].tolist()
        self.notes += [note for note in notes if note not in self.notes]

    def record(self, snapshot: Snapshot, outcomes: dict[str, str]) -> None:
        self.snapshot = snapshot.name
        for survey_id, outcome in outcomes.items():
            self.surveys.append(SurveySummary.of(self.store, survey_id, outcome, entry := snapshot.surveys[survey_id]))
            if entry.state == HELD and outcome != "reprocessed":
                self.held[survey_id] = entry.reason or ""

    def __str__(self) -> str:
        return "\n".join([*self._survey_lines(), *self._failure_lines(), *self.notes, self._whereabouts()])

    def failures_first(self) -> str:
        """For a message, which may be cut short."""
        return "\n".join([*self._failure_lines(), self._whereabouts(), *self.notes, *self._survey_lines()])

    def _failure_lines(self) -> list[str]:
        held = [f"HELD: {name}: {cause} It counts once you run crackkit accept." for name, cause in self.held.items()]
        return [f"FAILED: {name}: {cause}" for name, cause in self.failed.items()] + held

    def _survey_lines(self) -> list[str]:
        lines = []
        for survey in self.surveys[:LISTED_SURVEYS]:
            details = survey.details() if len(self.surveys) <= DETAILED_SURVEYS else []
            details += [f"note: {note}" for note in survey.run["notes"] if survey.outcome != "reprocessed"]
            lines += [survey.headline(), *(f"  {line}" for line in details)]
        if len(self.surveys) > LISTED_SURVEYS:
            lines.append(f"... and {len(self.surveys) - LISTED_SURVEYS:,} more surveys (see the runs table)")
        if self.unchanged:
            lines.append(f"Unchanged: {self.unchanged:,}")
        return lines + [f"Waiting: {name}: {cause}" for name, cause in self.waiting.items()]

    def _whereabouts(self) -> str:
        if self.snapshot is None:
            return "Nothing was published."
        if self.snapshot.startswith(TRIAL_PREFIX):
            return f"Nothing was published. The trial is {self.snapshot}: {self.store / 'snapshots' / self.snapshot}"
        news = "Published snapshot" if self.published else "Nothing was published. The store is still at snapshot"
        return f"{news} {self.snapshot}. Tables: {self.store / 'current'}"
