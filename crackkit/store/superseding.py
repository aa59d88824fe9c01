"""Which surveys have taken road from which."""

from collections.abc import Iterable

from crackkit.store.reader import Store
from crackkit.store.roads import ROAD, on_routes, overlap_m, units_of
from crackkit.store.snapshots import ACCEPTED, Snapshot

LEAST_M = 0.5


def superseding(snapshot: Snapshot, survey_ids: Iterable[str]) -> list[str]:
    """A sentence for each pair of surveys, with one of these in it, where one counts and the other has a result."""
    surveys, pairs = {name: entry for name, entry in snapshot.surveys.items() if entry.state == ACCEPTED}, set()
    for name in surveys.keys() & survey_ids:
        for other in on_routes(surveys, surveys[name].routes).keys() - {name}:
            pairs |= {(name, other), (other, name)}
    if not pairs:
        return []
    # The view is asked, so that this cannot disagree with it.
    query = f"SELECT survey_id, {', '.join(ROAD)}, from_m, to_m FROM latest_units"
    counted = dict(iter(Store(snapshot).sql(query).groupby("survey_id")))
    notes = []
    for winner, loser in sorted(pair for pair in pairs if pair[0] in counted):
        taken_m = overlap_m(counted[winner], units_of(snapshot.store, surveys[loser].run_id))
        if taken_m.sum() > LEAST_M:
            routes = counted[winner]["route"][taken_m > 0].unique()
            one, other = (f"{name} ({surveys[name].date or 'undated'})" for name in (winner, loser))
            where = ", ".join(routes[:3]) + " and other routes" * (len(routes) > 3)
            notes.append(f"{one} supersedes {other} on {taken_m.sum() / 1000:,.3f} km of {where}.")
    return notes
