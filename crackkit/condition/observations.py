"""The agency's own observations of what pictures of cracks do not show, merged in for a full PCI."""

from datetime import date
from difflib import get_close_matches
from pathlib import Path

import numpy as np
import pandas as pd

from crackkit.condition.typed_distresses import DISTRESS_COLUMNS, DISTRESS_HEADINGS, distress_rows, sum_distresses
from crackkit.errors import CrackkitError
from crackkit.network.columns import DIRECTION, MEASURES, ROUTE, directions_of, lanes_of, measures_of
from crackkit.network.routes import plain_names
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
_ROAD = ["route", "direction", "lane"]
_POINT_M = 1e-3  # the length given to an observation that has none
_LISTED = 5


def read_observations(path: Path | str) -> pd.DataFrame:
    """Rows of distress, severity and quantity, each placed by `unit_id` or by route, direction, lane and measures.

    A `survey_id` or a `date` keeps a row to the surveys that it belongs with.
    """
    table = read_table(path, _HEADINGS, required=DISTRESS_COLUMNS)
    places = _units_named(table) if "unit_id" in table else _places_given(table)
    day = (
        table.times("date")["clock"].dt.normalize()
        if "date" in table
        else pd.Series(pd.NaT, places.index, "datetime64[us]")
    )
    rows = places.join(distress_rows(table)).assign(survey_id=table.text("survey_id"), date=day)
    return rows.reset_index(names="line")


def _units_named(table: Table) -> pd.DataFrame:
    """An id is read as its piece of road, so that observations outlive a change of the unit length."""
    places = table.text("unit_id").str.extract(_UNIT_ID).astype({"from_m": float, "to_m": float})
    table.refuse(
        places["route"].isna(), "unit_id", "is not an id from the units table, such as A12/increasing/1/60-120."
    )
    # Ids are rounded to the metre, and must not reach into the next unit.
    return places.assign(from_m=places["from_m"] + 0.5, to_m=places["to_m"] - 0.5)


def _places_given(table: Table) -> pd.DataFrame:
    measures = measures_of(table, required=False)
    if measures is None or "route" not in table or "direction" not in table:
        raise CrackkitError(f"{table.path}: the rows have no place. Add unit_id, or route, direction, from_m and to_m.")
    start, end = measures[0], measures[1].fillna(measures[0])
    table.refuse(start.isna(), "route", "has no measure. Give where the distress starts.")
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


def observed_in(
    observations: pd.DataFrame, units: pd.DataFrame, survey_id: str, day: date | None, within_days: int
) -> pd.DataFrame:
    """Rows of unit, distress, severity and quantity. An observation is shared among units by its length in each."""
    roads = _keyed(units.drop_duplicates(_ROAD))[["key", "road", "offset"]]
    rows = _keyed(_of_survey(observations, survey_id, day, within_days)).merge(roads, on="key")
    start = (rows["from_m"] + rows["offset"]).to_numpy()
    end = np.maximum(rows["to_m"] + rows["offset"], start + _POINT_M).to_numpy()

    first = np.searchsorted(units["end"], start, side="right")
    count = np.maximum(np.searchsorted(units["start"], end) - first, 0)
    row = np.repeat(np.arange(len(rows)), count)
    unit = first[row] + np.arange(len(row)) - (np.cumsum(count) - count)[row]
    inside = np.minimum(end[row], units["end"].to_numpy()[unit]) - np.maximum(
        start[row], units["start"].to_numpy()[unit]
    )
    shared = rows.iloc[row].assign(unit=unit, quantity=rows["quantity"].to_numpy()[row] * inside / (end - start)[row])
    shared = shared[shared["road"].to_numpy() == units["road"].to_numpy()[unit]].reset_index(drop=True)
    # Two inspections of one unit saw the same pothole twice.
    nearest = shared["days_apart"] == shared.groupby(["unit", "distress"])["days_apart"].transform("min")
    return shared.loc[nearest, ["unit", "distress", "severity", "quantity"]]


def unused_observations(observations: pd.DataFrame, units: pd.DataFrame, within_days: int) -> list[str]:
    """Lines to show the user, if any observation lies in no unit of a store's `units` table."""
    used, by_road = set(), dict(list(_keyed(observations).groupby("key")))
    surveyed = _keyed(units)
    for (survey_id, key), own in surveyed[surveyed["key"].isin(by_road)].groupby(["survey_id", "key"]):
        rows = _of_survey(by_road[str(key)], str(survey_id), own["survey_date"].iloc[0], within_days)
        own = own.sort_values("from_m")
        next_start = np.append(own["from_m"], np.inf)[np.searchsorted(own["to_m"], rows["from_m"], side="right")]
        used |= set(rows["line"][next_start < np.maximum(rows["to_m"], rows["from_m"] + _POINT_M)])
    unused = _keyed(observations[~observations["line"].isin(used)])
    routes = dict(zip(plain_names(units["route"]), units["route"], strict=True))
    unused["known_route"] = plain_names(unused["route"]).isin(routes)

    def cause(row: pd.Series) -> str:
        if not row["known_route"]:
            like = get_close_matches(row["route"].lower(), routes, 1)
            return f'no survey has route "{row["route"]}".' + (f" Did you mean {routes[like[0]]}?" if like else "")
        road = f"{row['route']}, {row['direction']}, lane {row['lane']}"
        when = f" within {within_days} days of {row['date']:%Y-%m-%d}" if pd.notna(row["date"]) else ""
        which = f' named "{row["survey_id"]}"' if row["survey_id"] else when
        return f"no survey{which} covers {road} at {row['from_m']:.0f} m."

    # A mistyped route is the likeliest slip, and must not be lost among roads that await their survey.
    first = unused.sort_values("known_route", kind="stable")
    listed = [f"  line {row['line']}: {cause(row)}" for _, row in first.drop_duplicates("key")[:_LISTED].iterrows()]
    return [f"Observations that match no surveyed unit, and are in no pci: {len(unused):,}", *listed] if listed else []


def _of_survey(observations: pd.DataFrame, survey_id: str, day: date | None, within_days: int) -> pd.DataFrame:
    days_apart = (observations["date"] - pd.Timestamp(day or pd.NaT)).dt.days.abs()
    named = observations["survey_id"]
    return observations.assign(days_apart=days_apart.fillna(0))[
        (named == survey_id) | ((named == "") & ~(days_apart > within_days))
    ]


def _keyed(rows: pd.DataFrame) -> pd.DataFrame:
    route, direction, lane = (plain_names(rows[part]) for part in _ROAD)
    return rows.assign(key=route + "/" + direction + "/" + lane)


def merge_observed(from_images: pd.DataFrame, observed: pd.DataFrame, whole_over_seen: pd.Series) -> pd.DataFrame:
    """The distresses of the inspected units, each with its `source`, and none of them twice.

    A rater's record of a crack distress replaces the images'. Images take reflection cracks for `long_trans`.
    The rater saw the whole of each unit, whatever part of it the camera did.
    """
    theirs = sum_distresses(observed)
    recorded = pd.MultiIndex.from_frame(observed[["unit", "distress"]])
    ours = from_images[
        from_images["unit"].isin(observed["unit"])
        & ~pd.MultiIndex.from_frame(from_images[["unit", "distress"]]).isin(recorded)
    ]
    reflected = theirs[theirs["distress"] == "joint_reflection"].assign(distress="long_trans")
    ours = sum_distresses(pd.concat([ours, reflected.assign(quantity=-reflected["quantity"])]))
    theirs = theirs.assign(source="observed", ground_ratio=theirs["unit"].map(whole_over_seen))
    return pd.concat([ours.assign(source="images", ground_ratio=1.0), theirs], ignore_index=True)
