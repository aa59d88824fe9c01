"""The agency's own observations of what pictures of cracks do not show: reading them, and their surveys."""

import re
from datetime import date
from difflib import get_close_matches
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from crackkit.condition.typed_distresses import DISTRESS_COLUMNS, DISTRESS_HEADINGS, ON_CONCRETE, distress_rows
from crackkit.condition.typed_quantities import has_unit
from crackkit.distresses import QUANTITY_UNITS, SURFACES_OF
from crackkit.errors import CrackkitError
from crackkit.locate.roads.columns import DIRECTION, MEASURES, ROUTE, directions_of, lanes_of, measures_of
from crackkit.spelling import ROAD_KEYS, name_key
from crackkit.typed.tables import Table, read_table

_HEADINGS = {
    **DISTRESS_HEADINGS,
    "unit_id": [],
    "route": ROUTE,
    "direction": DIRECTION,
    "lane": [],
    **MEASURES,
    "survey_id": [],
    "date": ["inspection_date", "survey_date"],
}
_UNIT_ID = r"^(?P<route>.+)/(?P<direction>[^/]+)/(?P<lane>[^/]+)/(?P<from_m>-?\d+)-(?P<to_m>-?\d+)$"
POINT_M = 1e-3  # the length given to an observation that has none
_LISTED = 5
# A lane's own width is known only with its survey. No lane is as wide as two.
_WIDEST_LANE_M = 7.5
_LONGEST_ROUTE_KM = 1000
# Lengths mostly under this may be km or miles. A heading that says metres is trusted further than a bare "from".
_SHORT_IF_STATED, _SHORT_IF_BARE = 2, 10


def read_observations(path: Path | str) -> pd.DataFrame:
    """Rows of distress, severity and quantity, each placed by `unit_id` or by route, direction, lane and measures.

    A `survey_id` or a `date` keeps a row to the surveys that it belongs with. If any quantity is in %, there
    is also a `share` of the lane, to be added to `quantity`. A row's `surface` is empty where it may be of either.
    """
    table = read_table(path, _HEADINGS, required=DISTRESS_COLUMNS)
    places = _units_named(table) if "unit_id" in table else _places_given(table)
    day = (
        table.times("date")["clock"].dt.normalize()
        if "date" in table
        else pd.Series(pd.NaT, places.index, "datetime64[us]")
    )
    # The lane's area comes with its survey. A percentage is kept as a share: what one square metre of lane adds.
    fixed, on_one_m2 = (distress_rows(table, pd.Series(area_m2, places.index)) for area_m2 in (0.0, 1.0))
    rows = places.join(fixed).assign(survey_id=table.text("survey_id"), date=day)
    either = rows["distress"].isin(ON_CONCRETE) & ~has_unit(table) & ~table.text("distress").str.contains(r"\d")
    rows["surface"] = rows["distress"].map(SURFACES_OF).mask(either).fillna("").astype("str")
    length_m, share = rows["to_m"] - rows["from_m"], on_one_m2["quantity"] - fixed["quantity"]
    table.refuse(share > 1, "quantity", "is over 100 %. Correct it.")
    table.refuse((share > 0) & (length_m == 0), "quantity", "is a percentage of no length. Give where it ends.")
    table.refuse(
        (length_m > 0) & is_too_large(rows, length_m, _WIDEST_LANE_M),
        "quantity",
        "is more than the area of lane that it was seen on. Correct it, or state its unit in a column headed unit.",
    )
    return (rows.assign(share=share) if share.any() else rows).reset_index(names="line")


def is_too_large(rows: pd.DataFrame, length_m: pd.Series, lane_m: pd.Series | float) -> pd.Series:
    """Which rows are of an area that does not fit that much lane, with a metre allowed for rounded measures."""
    return (rows["distress"].map(QUANTITY_UNITS) == "m2") & (rows["quantity"] > (length_m + 1) * lane_m)


def _units_named(table: Table) -> pd.DataFrame:
    """An id is read as its piece of road, so that observations outlive a change of the unit length."""
    places = table.text("unit_id").str.extract(_UNIT_ID).astype({"from_m": float, "to_m": float})
    table.refuse(
        places["route"].isna(), "unit_id", "is not an id from the units table, such as A12/increasing/1/60-120."
    )
    # Ids are rounded to the metre, and must not reach into the next unit.
    return places.assign(from_m=places["from_m"] + 0.5, to_m=places["to_m"] - 0.5)


def _places_given(table: Table) -> pd.DataFrame:
    measures = measures_of(table, required=False, spots=True)
    if measures is None or "route" not in table or "direction" not in table:
        raise CrackkitError(f"{table.path}: the rows have no place. Add unit_id, or route, direction, from_m and to_m.")
    start, end = measures[0], measures[1].fillna(measures[0])
    table.refuse(start.isna(), "route", "has no measure. Give where the distress starts.")
    if "from_m" in table:
        _check_metres(table, start, end)
    direction = directions_of(table)
    table.refuse(direction == "", "direction", "is not one direction. Write increasing or decreasing.")
    return pd.DataFrame(
        {
            "route": table.text("route", required=True),
            "direction": direction,
            "lane": lanes_of(table).replace("", "1"),
            "from_m": np.minimum(start, end),
            "to_m": np.maximum(start, end),
        }
    )


def _check_metres(table: Table, start: pd.Series, end: pd.Series) -> None:
    """Kilometres or miles taken for metres would put every row at the start of its route."""
    length, stated = (end - start).abs(), re.search(r"(?i)(?<!fro)m(etres|eters)?\W*$", table.headings["from_m"])
    doubtful = (length < (_SHORT_IF_STATED if stated else _SHORT_IF_BARE)).where(length > 0, start % 0.5 != 0)
    if doubtful.mean() >= 0.5 and end.max() < _LONGEST_ROUTE_KM:
        table.refuse(
            doubtful,
            "from_m",
            "looks like km or miles. If so, head the measures from_km and to_km, or from_mi and to_mi. "
            "If they are metres, head them from_m and to_m, and give a spot as a whole metre, with no end.",
        )


def unused_observations(observations: pd.DataFrame, units: pd.DataFrame, within_days: int) -> list[str]:
    """Lines to show the user, if any observation lies in no unit of a store's `units` table."""
    used, covered, by_road = set(), set(), dict(list(keyed(observations).groupby("key")))
    surveyed = keyed(units)
    for (survey_id, key), own in surveyed[surveyed["key"].isin(by_road)].groupby(["survey_id", "key"]):
        rows = of_survey(by_road[str(key)], str(survey_id), own["survey_date"].iloc[0], within_days)
        own = own.sort_values("from_m")
        for surface, its in own.groupby("surface"):
            next_start = np.append(its["from_m"], np.inf)[np.searchsorted(its["to_m"], rows["from_m"], side="right")]
            reached = next_start < np.maximum(rows["to_m"], rows["from_m"] + POINT_M)
            covered |= set(rows["line"][reached])
            used |= set(rows["line"][reached & may_be_on(rows, surface == "concrete")])
    unused = keyed(observations[~observations["line"].isin(used)])
    routes = {name_key(route): route for route in units["route"].unique()}
    unused["known_route"] = unused["route"].map(name_key).isin(routes)

    def cause(row: pd.Series) -> str:
        if not row["known_route"]:
            like = get_close_matches(name_key(row["route"]), routes, 1)
            return f'no survey has route "{row["route"]}".' + (f" Did you mean {routes[like[0]]}?" if like else "")
        road = f"{row['route']}, {row['direction']}, lane {row['lane']}"
        if row["line"] in covered:
            return f"{road} at {row['from_m']:.0f} m is not {SURFACES_OF[row['distress']]}, as {row['distress']} needs."
        when = f" within {within_days} days of {row['date']:%Y-%m-%d}" if pd.notna(row["date"]) else ""
        which = f' named "{row["survey_id"]}"' if row["survey_id"] else when
        return f"no survey{which} covers {road} at {row['from_m']:.0f} m."

    # A mistyped route is the likeliest slip, and must not be lost among roads that await their survey.
    first = unused.sort_values("known_route", kind="stable")
    listed = [f"  line {row['line']}: {cause(row)}" for _, row in first.drop_duplicates("key")[:_LISTED].iterrows()]
    return [f"Observations that match no surveyed unit, and are in no pci: {len(unused):,}", *listed] if listed else []


def may_be_on(rows: pd.DataFrame, concrete: np.ndarray | bool) -> np.ndarray:
    """Which observations suit road that is `concrete`, or is not. Those stored by release 0.2 have no surface."""
    surface = rows.get("surface", rows["distress"].map(SURFACES_OF)).to_numpy()
    return surface != np.where(concrete, "asphalt", "concrete")


def of_survey(observations: pd.DataFrame, survey_id: str, day: date | None, within_days: int) -> pd.DataFrame:
    days_apart = (observations["date"] - pd.Timestamp(day or pd.NaT)).dt.days.abs()
    named = observations["survey_id"]
    return observations[(named == survey_id) | ((named == "") & ~(days_apart > within_days))]


def keyed(rows: pd.DataFrame) -> pd.DataFrame:
    route, direction, lane = (rows[part].map(cache(key)).astype("str") for part, key in ROAD_KEYS.items())
    return rows.assign(key=route + "/" + direction + "/" + lane)
