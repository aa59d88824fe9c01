"""The agency's own observations of what pictures of cracks do not show, merged in for a full PCI."""

from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from crackkit.condition.typed_distresses import DISTRESS_COLUMNS, DISTRESS_HEADINGS, distress_rows, sum_distresses
from crackkit.errors import CrackkitError
from crackkit.survey.network_columns import DIRECTION, MEASURES, ROUTE, directions_of, lanes_of, measures_of
from crackkit.typed import Table, read_table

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
    return places.join(distress_rows(table)).assign(survey_id=table.text("survey_id"), date=day).reset_index(drop=True)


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
    days_apart = (observations["date"] - pd.Timestamp(day or pd.NaT)).dt.days.abs()
    named = observations["survey_id"]
    rows = observations.assign(days_apart=days_apart.fillna(0))[
        (named == survey_id) | ((named == "") & ~(days_apart > within_days))
    ]
    keys = ["route", "direction", "lane"]
    rows = rows.merge(units.drop_duplicates(keys)[[*keys, "road", "offset"]], on=keys)
    start = (rows["from_m"] + rows["offset"]).to_numpy()
    end = np.maximum(rows["to_m"] + rows["offset"], start + 1e-3).to_numpy()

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


def merge_observed(from_images: pd.DataFrame, observed: pd.DataFrame) -> pd.DataFrame:
    """The distresses of the inspected units, each with its `source`, and none of them twice.

    A rater's record of a crack distress replaces the images'. Images take reflection cracks for `long_trans`.
    """
    theirs = sum_distresses(observed)
    recorded = pd.MultiIndex.from_frame(observed[["unit", "distress"]])
    ours = from_images[
        from_images["unit"].isin(observed["unit"])
        & ~pd.MultiIndex.from_frame(from_images[["unit", "distress"]]).isin(recorded)
    ]
    reflected = theirs[theirs["distress"] == "joint_reflection"].assign(distress="long_trans")
    ours = sum_distresses(pd.concat([ours, reflected.assign(quantity=-reflected["quantity"])]))
    return pd.concat([ours.assign(source="images"), theirs.assign(source="observed")], ignore_index=True)
