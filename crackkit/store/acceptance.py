"""A person's decision to put a survey into the network's condition, or to take it out."""

from dataclasses import replace
from pathlib import Path

from crackkit.store.journal import signature
from crackkit.store.publishing import Batch, publish_again
from crackkit.store.snapshots import ACCEPTED, WITHDRAWN, Snapshot


def accept(survey: str, store: Path | str, *, reason: str | None = None, author: str | None = None) -> Snapshot:
    """Let a survey count in the `latest_` views, whatever its state, and publish that."""
    return _decide(survey, store, ACCEPTED, reason, author)


def withdraw(survey: str, store: Path | str, *, reason: str | None = None, author: str | None = None) -> Snapshot:
    """Take a survey out of the `latest_` views, and publish that. Its tables stay, and so does this decision."""
    return _decide(survey, store, WITHDRAWN, reason, author)


def _decide(survey: str, store: Path | str, state: str, reason: str | None, author: str | None) -> Snapshot:
    def change(batch: Batch) -> None:
        assert batch.base
        entry = batch.base.entry(survey)
        if state == ACCEPTED and entry.state != ACCEPTED:
            from crackkit.store.intake.rivals import Rivals

            Rivals.of(batch).refuse_doubt(survey, entry, batch.surveys)
        batch.changes[survey] = replace(entry, state=state, reason=reason, decided=signature(author))

    return publish_again(store, "accept" if state == ACCEPTED else "withdraw", change)
