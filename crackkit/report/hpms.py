"""Rows for the Highway Performance Monitoring System, and an account of the road that gets none."""

import numpy as np
import pandas as pd

from crackkit.errors import CrackkitError
from crackkit.intervals import merge_ranges, within
from crackkit.scale import MILE_M
from crackkit.store.reader import Store

_NAMED_PLACES = 3
_LEAST_M = 0.001 * MILE_M  # the last decimal written
_ROUTES_APART_M = 1e8

# A ValueDate more than a year before the BeginDate needs a code for why, which only the state can give.
_ROWS = """
WITH by_then AS (FROM hpms WHERE {chosen} AND coalesce(year(survey_date) <= $year, true))
SELECT *, CASE
    WHEN route LIKE '% (off network)' THEN 'off the network'
    WHEN direction != 'increasing' AND bool_or(direction = 'increasing') OVER (PARTITION BY route)
        THEN 'not surveyed in the increasing direction'
    WHEN coverage < min_coverage() THEN 'too little was seen'
    WHEN cracking_percent IS NULL THEN coalesce(reason, 'no score')
    WHEN year(survey_date) < $year - 1 THEN 'last seen before ' || ($year - 1)
END AS cause
FROM latest(by_then) ORDER BY route, from_m
"""


def hpms_rows(
    store: Store, chosen: str, routes: str, state: int | None, year: int | None
) -> tuple[pd.DataFrame, list[str]]:
    """One value for each piece of a route, and lines that say what was left out.

    `chosen` and `routes` are SQL conditions. The inventory `year` is by default that of the newest survey chosen.
    """
    if state is None:
        raise CrackkitError("HPMS rows name their state. Give its FIPS code, such as --state 54.")
    newest = f"SELECT coalesce(max(year(survey_date)), 0) FROM latest_hpms WHERE {chosen}"
    year = year or int(store.sql(newest).iloc[0, 0])
    every = store.sql(_ROWS.format(chosen=chosen), {"year": year})
    rows = every[every.cause.isna()]
    # Where both directions have a cause, that of the one which would have counted is the one to tell.
    unwritten = every[every.cause.notna()].sort_values(
        "direction", key=lambda ways: ways != "increasing", kind="stable"
    )
    others = store.sql(f"""
        SELECT route, from_m, to_m, 'no survey by the end of {year} answers for it' AS cause
        FROM (FROM hpms WHERE {chosen} AND is_accepted(survey_id) UNION ALL BY NAME FROM agency_road WHERE {routes})
        ORDER BY route, from_m
    """)
    left_out = _left_out(rows, pd.concat([unwritten, others], ignore_index=True))
    if rows.empty:
        raise CrackkitError("\n".join(["No road has an HPMS cracking percent.", *left_out]))
    _check(rows)
    written = pd.DataFrame(
        {
            "BeginDate": f"01/01/{year}",
            "StateID": state,
            "RouteID": rows.route,
            "BeginPoint": (rows.from_m / MILE_M).round(3),
            "EndPoint": (rows.to_m / MILE_M).round(3),
            "DataItem": "CRACKING_PERCENT",
            "ValueNumeric": rows.cracking_percent,
            "ValueText": None,
            "ValueDate": rows.survey_date.dt.strftime("%m/%d/%Y"),
            "Comments": None,
        }
    )
    return written.query("EndPoint > BeginPoint"), left_out


def _check(rows: pd.DataFrame) -> None:
    if len(undated := rows[rows.survey_date.isna()]):
        raise CrackkitError(f"HPMS rows need dates. Set `date` in survey.toml of {undated.survey_id.iloc[0]}.")
    lanes = rows.direction + "/" + rows.lane
    doubled = rows[(rows.route == rows.route.shift()) & (lanes != lanes.shift()) & (rows.from_m < rows.to_m.shift())]
    if len(doubled):
        raise CrackkitError(
            f"Route {doubled.route.iloc[0]} was surveyed in several lanes or directions. HPMS takes the rightmost "
            "through lane of the inventory direction: name it with --lane and --direction."
        )


def _left_out(rows: pd.DataFrame, road: pd.DataFrame) -> list[str]:
    """A line for each `cause` in `road`. A mile that is not in `rows` is told once, under its first cause."""
    routes = pd.Index(pd.concat([rows.route, road.route]).unique())

    def on_one_axis(pieces: pd.DataFrame) -> np.ndarray:
        ends = np.sort(pieces[["from_m", "to_m"]].to_numpy(float))
        return ends + _ROUTES_APART_M * routes.get_indexer(pieces.route)[:, None]

    told, lines = on_one_axis(rows), []
    for cause, pieces in road.groupby("cause", sort=False):
        edges = np.unique(np.vstack([told, own := on_one_axis(pieces)]))
        steps = np.column_stack([edges[:-1], edges[1:]])
        gaps = merge_ranges(steps[within(steps.mean(axis=1), own) & ~within(steps.mean(axis=1), told)])
        gaps, told = gaps[gaps[:, 1] - gaps[:, 0] > _LEAST_M], np.vstack([told, own])
        if len(gaps):
            route = np.rint(gaps[:_NAMED_PLACES, 0] / _ROUTES_APART_M).astype(int)
            miles = (gaps[:_NAMED_PLACES] - _ROUTES_APART_M * route[:, None]) / MILE_M
            places = [f"{name} {low:.3f}-{high:.3f}" for name, (low, high) in zip(routes[route], miles, strict=True)]
            more = f", and {len(gaps) - len(places):,} more" if len(gaps) > len(places) else ""
            lines.append(f"Left out {np.diff(gaps).sum() / MILE_M:,.3f} mi, {cause}: {', '.join(places)}{more}.")
    return lines
