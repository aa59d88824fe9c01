"""Distresses that raters have typed: a table to be scored by itself, and the rows that it shares with observations."""

import re

import pandas as pd

from crackkit.condition.typed_quantities import QUANTITY_HEADINGS, in_slabs, metric_quantities
from crackkit.distresses import DISTRESSES, SURFACES_OF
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


def _spellings(surface: str) -> dict[str, str]:
    return {
        _distress_key(spelling): name
        for name, distress in DISTRESSES.items()
        for spelling in (name, str(distress.number), distress.title, *distress.also_called, *distress.kinds)
        if distress.surface == surface
    }


_OF_ASPHALT = _spellings("asphalt") | dict.fromkeys(["", NO_DISTRESS], NO_DISTRESS)
_OF_CONCRETE = _spellings("concrete") | {_distress_key("patching large and utility cuts"): "patching_large"}
# Three distresses have one name on both surfaces.
ON_CONCRETE = {_OF_ASPHALT[key]: name for key, name in _OF_CONCRETE.items() if key in _OF_ASPHALT}
# Joint seal is rated for a whole unit, and has no extent.
JOINT_SEAL = "joint_seal_damage"
SEVERITY_WORDS = {"l": "L", "low": "L", "m": "M", "med": "M", "medium": "M", "moderate": "M", "h": "H", "high": "H"}


def distresses_named(table: Table, concrete: pd.Series) -> pd.Series:
    """A name that both surfaces have is the `concrete` one in those rows. An empty cell is NO_DISTRESS."""
    written = table.text("distress")
    key = written.map({name: _distress_key(name) for name in written.unique()})
    distress = key.map(_OF_CONCRETE).where(concrete).fillna(key.map(_OF_ASPHALT)).fillna(key.map(_OF_CONCRETE))
    table.refuse(distress.isna(), "distress", f"is not a distress. Expected 1 to 39, or {', '.join(DISTRESSES)}.")
    return distress


def distress_rows(table: Table, size: pd.Series | None = None, concrete: pd.Series | None = None) -> pd.DataFrame:
    """Checked `distress`, `severity` and `quantity`. A row without a distress says that the place was found sound.

    Quantities come out in m, m2, a count or slabs. One in % is taken of its row's `size`, or refused if there is none.
    Unless it is known which rows are of `concrete`, a name that both surfaces have is read by its quantity's unit.
    """
    distress = distresses_named(table, in_slabs(table) if concrete is None else concrete)
    sound = distress == NO_DISTRESS
    if concrete is not None:
        for surface, own, needs in (("asphalt", ~concrete, "unit_area_m2"), ("concrete", concrete, "slabs")):
            problem = f"is a distress of {surface}. Correct it, or give its unit's {needs}, and not the other size."
            table.refuse(~own & (distress.map(SURFACES_OF) == surface), "distress", problem)
    quantity = metric_quantities(table, distress, size)
    quantity = quantity.mask((distress == JOINT_SEAL) & (quantity != 0), 1)
    table.refuse(sound & (quantity > 0), "quantity", "is of no distress. Name the distress.")
    table.refuse(
        ~sound & ~(quantity >= 0), "quantity", "is not an extent. Expected m, m2, a count or slabs, from 0 up."
    )
    ungraded = sound | distress.isin([name for name, each in DISTRESSES.items() if not each.graded])
    severity = table.text("severity").str.lower().map(SEVERITY_WORDS).mask(ungraded, "L")
    table.refuse(severity.isna(), "severity", "is not a severity. Expected L, M or H.")
    return pd.DataFrame({"distress": distress, "severity": severity, "quantity": quantity.fillna(0)})


def with_one_joint_seal(rows: pd.DataFrame, slabs: pd.Series) -> pd.DataFrame:
    """Summed rows, with each unit's worst joint seal alone, as affecting all of its `slabs`."""
    seal = rows[rows["distress"] == JOINT_SEAL]
    worst = seal.sort_values("severity", key=lambda level: level.map("LMH".index)).drop_duplicates("unit", keep="last")
    rows = rows.drop(seal.index.difference(worst.index))
    return rows.assign(quantity=rows["quantity"].mask(rows["distress"] == JOINT_SEAL, rows["unit"].map(slabs)))


def sum_distresses(rows: pd.DataFrame) -> pd.DataFrame:
    """One row for each unit, distress and severity that has any extent."""
    sums = rows.groupby(["unit", "distress", "severity"], as_index=False)["quantity"].sum()
    return sums[sums["quantity"] > 0].reset_index(drop=True)
