"""What a store holds, and what in it needs attention."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from crackkit.store.failures import Failure, read_failures
from crackkit.store.keys import stale_in
from crackkit.store.scores import SurveyScores
from crackkit.store.snapshots import HELD, Setup, current, pin, read_snapshot, snapshot_names
from crackkit.urls import path_or_url

LISTED = 20


class SurveyStatus(NamedTuple):
    survey_id: str
    date: str | None
    routes: list[str]
    source: str
    stale: bool  # not made with its model as that is now, the store's settings, this release and its corrections
    source_found: bool
    model: str | None  # its rig's own
    run_id: str
    state: str
    reason: str | None


class SnapshotStatus(NamedTuple):
    name: str
    created: str
    action: str
    model: str
    surveys: int


@dataclass(frozen=True)
class Status:
    store: Path
    snapshot: str | None
    setup: Setup | None
    surveys: list[SurveyStatus]
    snapshots: list[SnapshotStatus]
    failures: list[Failure]

    def __str__(self) -> str:
        return self.text()

    def text(self, most: int | None = LISTED) -> str:
        """With at most so many surveys and snapshots. Failures, and stale and held surveys, are all listed."""
        lines = [f"Store: {self.store}"]
        if self.setup:
            lines += [
                f"Current snapshot: {self.snapshot}",
                f"Model: {self.setup.model} ({self.setup.model_sha256[:12]})",
                *(f"A rig's own model: {name}" for name in sorted({s.model for s in self.surveys if s.model})),
                f"Network: {self.setup.network_file or 'none'}",
                f"Observations: {self.setup.observations_file or 'none'}",
            ]
        surveys = [self._row(survey) for survey in self.surveys[:most]]
        snapshots = [
            [s.name + " *" * (s.name == self.snapshot), s.created, s.action, s.model, f"surveys: {s.surveys:,}"]
            for s in reversed(self.snapshots)
        ]
        lines += _section("Surveys", surveys, len(self.surveys))
        lines += _section("Snapshots", snapshots[:most], len(snapshots))
        lines += _section(
            "Stale surveys, for crackkit reprocess", [[s.survey_id, _source(s)] for s in self.surveys if s.stale]
        )
        held = [[s.survey_id, s.reason or ""] for s in self.surveys if s.state == HELD]
        lines += _section("Held surveys, for crackkit accept or withdraw", held)
        lines += _section("Failures", [[f.at, f.action, f.subject, f.cause] for f in self.failures])
        return "\n".join(lines)

    def _row(self, survey: SurveyStatus) -> list[str]:
        routes = " ".join(survey.routes[:3]) + " ..." * (len(survey.routes) > 3)
        scores = SurveyScores.of(self.store, survey.run_id)
        return [survey.survey_id, survey.state, survey.date or "undated", routes, str(scores), _source(survey)]


def status(store: Path | str) -> Status:
    """Surveys, snapshots, failures and stale results. It only reads."""
    store = Path(store)
    failures = read_failures(store)
    if failures and current(store) is None:
        return Status(store, None, None, [], [], failures)
    latest = pin(store)
    stale = stale_in(latest, latest.setup)
    surveys = [
        SurveyStatus(
            name,
            entry.date,
            entry.routes,
            entry.source,
            name in stale,
            path_or_url(entry.source).is_dir(),
            entry.model,
            entry.run_id,
            entry.state,
            entry.reason,
        )
        for name, entry in latest.surveys.items()
    ]
    snapshots = []
    for name in snapshot_names(store):
        manifest = read_snapshot(latest.path.with_name(name)).manifest
        model, count = manifest["recipe"]["model"], len(manifest["surveys"])
        snapshots.append(SnapshotStatus(name, manifest["created"], manifest["action"], model, count))
    return Status(store, latest.name, latest.setup, surveys, snapshots, failures)


def _source(survey: SurveyStatus) -> str:
    return survey.source + ("" if survey.source_found else " (not found)")


def _section(title: str, shown: list[list[str]], total: int = 0) -> list[str]:
    total = total or len(shown)
    widths = [max(map(len, column)) for column in zip(*shown, strict=True)]
    lines = ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in shown]
    more = [f"  ... and {total - len(shown):,} more (--all lists them)"] if total > len(shown) else []
    return ["", f"{title}: {total:,}", *lines, *more]
