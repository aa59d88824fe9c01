"""Distresses that raters have typed: a table to be scored by itself, and the rows that it shares with observations."""

import re

import pandas as pd

from crackkit.condition.typed_quantities import QUANTITY_HEADINGS, metric_quantities
from crackkit.distresses import DISTRESSES
from crackkit.typed.tables import Table, heading_key

DISTRESS_COLUMNS = ["distress", "severity", "quantity"]
DISTRESS_HEADINGS = {
    "distress": ["distress_type", "distress_code"],
    "severity": ["sev"],
    "quantity": QUANTITY_HEADINGS,
    "quantity_unit": ["quantity_units", "qty_unit", "qty_units", "uom", "unit_of_measure", "units", "unit"],
}
NO_DISTRESS = "none"


def _distress_key(name: str) -> str:
    key = heading_key(re.sub(r"[\W_]and[\W_]", "", name.casefold())).removesuffix("cracking").removesuffix("cracks")
    return name.lstrip("0").removesuffix(".0") if key.isdigit() else key


_BY_SPELLING = {
    _distress_key(spelling): name
    for name, distress in DISTRESSES.items()
    for spelling in (name, str(distress.number), distress.title, *distress.also_called, *distress.kinds)
} | dict.fromkeys(["", NO_DISTRESS], NO_DISTRESS)
_SEVERITIES = {"l": "L", "low": "L", "m": "M", "med": "M", "medium": "M", "moderate": "M", "h": "H", "high": "H"}


def distress_rows(table: Table, area_m2: pd.Series | None = None) -> pd.DataFrame:
    """Checked `distress`, `severity` and `quantity`. A row without a distress says that the place was found sound.

    Quantities come out in m, m2 or a count. One in % is taken of its row's `area_m2`, or refused if there is none.
    """
    written = table.text("distress")
    distress = written.map({name: _BY_SPELLING.get(_distress_key(name)) for name in written.unique()})
    table.refuse(
        distress.isna(), "distress", f"is not an asphalt distress. Expected 1 to 20, or {', '.join(DISTRESSES)}."
    )
    sound, quantity = distress == NO_DISTRESS, metric_quantities(table, distress, area_m2)
    table.refuse(sound & (quantity > 0), "quantity", "is of no distress. Name the distress.")
    table.refuse(~sound & ~(quantity >= 0), "quantity", "is not an extent. Expected m, m2 or a count, from 0 up.")
    # Polished aggregate has no severities: its three curves are one.
    severity = table.text("severity").str.lower().map(_SEVERITIES).mask(sound | (distress == "polished_aggregate"), "L")
    table.refuse(severity.isna(), "severity", "is not a severity. Expected L, M or H.")
    return pd.DataFrame({"distress": distress, "severity": severity, "quantity": quantity.fillna(0)})


def sum_distresses(rows: pd.DataFrame) -> pd.DataFrame:
    """One row for each unit, distress and severity that has any extent."""
    sums = rows.groupby(["unit", "distress", "severity"], as_index=False)["quantity"].sum()
    return sums[sums["quantity"] > 0].reset_index(drop=True)
