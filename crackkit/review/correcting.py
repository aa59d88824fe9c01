"""A table of corrections, into the store."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import pandas as pd

from crackkit.condition.corrections import SEALED
from crackkit.condition.typed_distresses import DISTRESS_HEADINGS, NO_DISTRESS, SEVERITY_WORDS, distresses_named
from crackkit.condition.typed_quantities import metric_quantities
from crackkit.errors import CrackkitError
from crackkit.locate.roads.columns import DIRECTION, MEASURES, ROUTE, measures_of
from crackkit.review.changes import ACTIONS, LONGEST_NOTE, Change, is_repeat, record_of
from crackkit.review.runs import SurveyRun, publish_corrections
from crackkit.store import journal
from crackkit.store.journal import Record
from crackkit.store.snapshots import Snapshot, pin
from crackkit.typed.tables import Table, read_table

MOST_ROWS, LISTED_UNITS = 20_000, 10
_HEADINGS = {
    "action": ["correction"],
    "survey_id": ["survey"],
    "crack_id": ["crack"],
    "region_id": ["region"],
    "correction_id": [],
    "route": ROUTE,
    "direction": DIRECTION,
    "lane": [],
    **MEASURES,
    **DISTRESS_HEADINGS,
    "note": ["notes", "comment", "comments", "reason"],
    "author": ["reviewer", "by"],
}


@dataclass(frozen=True)
class Corrected:
    """`made` has the new rows of the `corrections` table, and `units` those whose score they changed."""

    snapshot: str
    made: pd.DataFrame
    repeats: int
    units: pd.DataFrame

    def __str__(self) -> str:
        lines = [
            f"Corrections made or undone: {len(self.made):,}."
            + f" Already there: {self.repeats:,}." * (self.repeats > 0)
        ]
        if idle := self.made["correction_id"][self.made["matches"].eq(False).fillna(False)].tolist():
            lines.append(f"These change nothing, as an earlier correction took what they are about: {', '.join(idle)}")
        if len(self.units):
            lines.append(self.units.head(LISTED_UNITS).to_string(index=False, na_rep="no score"))
        if len(self.units) > LISTED_UNITS:
            lines.append(f"And {len(self.units) - LISTED_UNITS:,} more units.")
        return "\n".join([*lines, f"The store is at snapshot {self.snapshot}."])


def correct(
    file: Path | str | None, store: Path | str, *, undo: Sequence[str] = (), author: str | None = None
) -> Corrected:
    """Add a table of corrections, `undo` others by their ids, score their surveys again, and publish.

    If any row is bad, nothing is changed. A row's own `author` comes before this one, and this before the login name.
    """
    snapshot = pin(store)
    run_of = cache(partial(SurveyRun, snapshot))
    records = _undoing([undo] if isinstance(undo, str) else undo, snapshot, author)
    if file is not None:
        table = read_table(file, _HEADINGS, required=["action", "survey_id"])
        for line, (survey_id, own_author, change) in _changes(table).items():
            try:
                records.append(
                    (survey_id, record_of(change, run_of(survey_id)) | journal.signature(own_author or author))
                )
            except CrackkitError as error:
                raise table.error(line, f"{error} Nothing was changed.") from None

    known = {name: journal.read_journal(snapshot.store, name, snapshot.entry(name)) for name, _ in records}
    new: dict[str, list[Record]] = defaultdict(list)
    for survey_id, record in records:
        if not is_repeat(record, known[survey_id]):
            new[survey_id].append(record)
    before = {name: run_of(name) for name in new}
    journal.append(snapshot.store, new)
    if journal.behind(snapshot):
        snapshot = publish_corrections(snapshot.store)
    return _outcome(snapshot, before, new, len(records) - sum(map(len, new.values())))


def _undoing(ids: Sequence[str], snapshot: Snapshot, author: str | None) -> list[tuple[str, Record]]:
    journals = ((name, journal.read_journal(snapshot.store, name, entry)) for name, entry in snapshot.surveys.items())
    survey_of = {record["correction_id"]: name for name, own in (journals if ids else ()) for record in own}
    if unknown := [each for each in ids if each not in survey_of]:
        raise CrackkitError(f"{snapshot.store} has no correction {unknown[0]!r}. See the corrections table.")
    return [(survey_of[each], {"action": "undo", "correction_id": each} | journal.signature(author)) for each in ids]


def _changes(table: Table) -> dict[int, tuple[str, str, Change]]:
    """By line: the survey, the author and the change."""
    if not 0 < len(table) <= MOST_ROWS:
        raise CrackkitError(f"{table.path} has {len(table):,} rows under its headings. Give from 1 to {MOST_ROWS:,}.")
    action = table.text("action").str.lower().replace({"delete": "remove", "re-grade": "regrade"})
    table.refuse(~action.isin(ACTIONS), "action", f"is not one of {', '.join(ACTIONS)}.")
    typed = table.text("severity").str.lower()
    severity = typed.map(SEVERITY_WORDS | {"": "", SEALED: SEALED, "s": SEALED})
    table.refuse(severity.isna(), "severity", "is not a severity. Expected L, M, H or sealed.")
    table.refuse(table.text("note").str.len() > LONGEST_NOTE, "note", f"is over {LONGEST_NOTE:,} characters long.")
    distress = distresses_named(table, pd.Series(False, action.index)).replace(NO_DISTRESS, "")
    rows = pd.DataFrame({name: table.text(name) for name in ("correction_id", "route", "direction", "lane", "note")})
    rows = rows.assign(action=action, severity=severity, distress=distress)
    for name in ("crack_id", "region_id"):  # a spreadsheet makes 12.0 of 12 in a column with gaps
        rows[name] = table.text(name).str.replace(r"[.,]0+$", "", regex=True)
    if measures := measures_of(table, required=False, spots=True):
        rows["from_m"], rows["to_m"] = measures
    if "quantity" in table:
        rows["quantity"] = metric_quantities(table, distress, None)
    changes = (Change(**{str(k): v for k, v in row.items() if pd.notna(v)}) for row in rows.to_dict("records"))
    columns = table.text("survey_id", required=True), table.text("author"), changes
    return dict(zip(rows.index, zip(*columns, strict=True), strict=True))


def _outcome(snapshot: Snapshot, before: dict[str, SurveyRun], new: dict[str, list[Record]], repeats: int) -> Corrected:
    made, units = [pd.DataFrame(columns=["correction_id", "matches"])], [pd.DataFrame()]
    for survey_id, records in new.items():
        run, was = SurveyRun(snapshot, survey_id), before[survey_id].table("units")[["unit_id", "pci"]]
        rows = run.table("corrections")
        made.append(rows[rows["correction_id"].isin([record["correction_id"] for record in records])])
        both = was.merge(run.table("units")[["survey_id", "unit_id", "pci"]], on="unit_id", suffixes=("_before", ""))
        changed = both["pci"].fillna(-1) != both["pci_before"].fillna(-1)
        units.append(both.loc[changed, ["survey_id", "unit_id", "pci_before", "pci"]])
    return Corrected(snapshot.name, pd.concat(made, ignore_index=True), repeats, pd.concat(units, ignore_index=True))
