"""Distresses that raters have typed: a table to be scored by itself, and the rows that it shares with observations."""

import re
from pathlib import Path

import pandas as pd

from crackkit.condition.pci import QUANTITY_UNITS, score_quantities
from crackkit.condition.typed_quantities import QUANTITY_HEADINGS, metric_quantities
from crackkit.errors import CrackkitError
from crackkit.report.tables import write_table
from crackkit.typed.tables import Table, heading_key, read_table

DISTRESS_COLUMNS = ["distress", "severity", "quantity"]
DISTRESS_HEADINGS = {
    "distress": ["distress_type", "distress_code"],
    "severity": ["sev"],
    "quantity": QUANTITY_HEADINGS,
    "quantity_unit": ["quantity_units", "qty_unit", "qty_units", "uom", "unit_of_measure", "units", "unit"],
}
NO_DISTRESS = "none"

# ASTM D6433's asphalt distresses in the order of its numbers, each with the other names that it goes by.
_NAMES = {
    "alligator": ["fatigue"],
    "bleeding": [],
    "block": [],
    "bumps_and_sags": ["bumps", "sags"],
    "corrugation": [],
    "depression": [],
    "edge": [],
    "joint_reflection": ["reflection"],
    "lane_shoulder_drop_off": [],
    "long_trans": ["longitudinal", "transverse", "longitudinal and transverse", "diagonal", "l&t"],
    "patching": ["patch", "patching and utility cut", "patching and utility cut patching"],
    "polished_aggregate": [],
    "potholes": ["pothole"],
    "railroad_crossing": [],
    "rutting": ["rut", "ruts"],
    "shoving": [],
    "slippage_cracking": [],
    "swell": [],
    "raveling": ["ravelling", "weathering and raveling"],
    "weathering": [],
}


def _distress_key(name: str) -> str:
    key = heading_key(re.sub(r"[\W_]and[\W_]", "", name.casefold())).removesuffix("cracking").removesuffix("cracks")
    return name.lstrip("0").removesuffix(".0") if key.isdigit() else key


_DISTRESSES = {
    _distress_key(spelling): distress
    for number, (distress, others) in enumerate(_NAMES.items(), 1)
    for spelling in (distress, str(number), *others)
} | dict.fromkeys(["", NO_DISTRESS], NO_DISTRESS)
_SEVERITIES = {"l": "L", "low": "L", "m": "M", "med": "M", "medium": "M", "moderate": "M", "h": "H", "high": "H"}


def distress_rows(table: Table, area_m2: pd.Series | None = None) -> pd.DataFrame:
    """Checked `distress`, `severity` and `quantity`. A row without a distress says that the place was found sound.

    Quantities come out in m, m2 or a count. One in % is taken of its row's `area_m2`, or refused if there is none.
    """
    written = table.text("distress")
    distress = written.map({name: _DISTRESSES.get(_distress_key(name)) for name in written.unique()})
    table.refuse(distress.isna(), "distress", f"is not an asphalt distress. Expected 1 to 20, or {', '.join(_NAMES)}.")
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


def score_distresses(path: Path | str, out: Path | str | None = None) -> pd.DataFrame:
    """The ASTM D6433 `pci` and `rating` of each `unit_id` in a table, in the order of the file.

    Its columns are unit_id, unit_area_m2, distress, severity and quantity (m, m2 or a count). The result is also
    written to `out`, in the format of its suffix.
    """
    headings = {"unit_id": ["sample_unit", "sample_id"], "unit_area_m2": ["area_m2"], **DISTRESS_HEADINGS}
    table = read_table(path, headings, required=["unit_id", "unit_area_m2", *DISTRESS_COLUMNS])
    if not len(table):
        raise CrackkitError(
            f"{path}: there are no rows under the headings. Give one for each unit, distress and severity."
        )
    unit, typed_area = table.text("unit_id", required=True), table.numbers("unit_area_m2")
    area = typed_area.groupby(unit).transform("first")
    table.refuse(~(area > 0), "unit_area_m2", "is not an area. Expected square metres, such as 225.")
    table.refuse(
        (typed_area - area).abs() > 1e-3 * area,
        "unit_area_m2",
        "differs from the unit's first row. Give it one area.",
    )
    rows = distress_rows(table, area).assign(unit=unit)
    covered = (
        rows.groupby(["unit", "distress"])["quantity"].cumsum().where(rows["distress"].map(QUANTITY_UNITS) == "m2")
    )
    table.refuse(covered > 1.01 * area, "quantity", "makes the distress larger than its unit. Check the unit of each.")
    scores = score_quantities(sum_distresses(rows), area.groupby(rows["unit"], sort=False).first()).scores
    scores = scores[["pci", "rating"]].reset_index(names="unit_id")
    if out is not None:
        if Path(out).resolve() == table.path.resolve():
            raise CrackkitError(f"{out}: the scores would replace the distresses. Name another file.")
        write_table(scores, out)
    return scores
