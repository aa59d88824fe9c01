"""The extent of a distress, in whatever unit a rater has typed it."""

import re
from dataclasses import replace

import pandas as pd

from crackkit.distresses import QUANTITY_UNITS
from crackkit.scale import FOOT_M
from crackkit.typed.tables import Table, heading_key

_LENGTHS = {
    1.0: ["m", "metre", "metres", "meter", "meters"],
    FOOT_M: ["ft", "foot", "feet", "f"],
    3 * FOOT_M: ["yd", "yds", "yard", "yards", "y"],
}
# Each spelling, as `_unit_key` gives it, with what it measures and its size.
_UNITS = {
    spelling.format(word): (kind, size**power)
    for size, words in _LENGTHS.items()
    for word in words
    for kind, power, spellings in (
        ("m", 1, ["{}", "l{}", "lin{}", "linear{}"]),
        ("m2", 2, ["{}2", "s{}", "sq{}", "square{}"]),
    )
    for spelling in spellings
} | dict.fromkeys(["count", "each", "ea", "no", "nr", "number", "pcs"], ("count", 1.0))
_UNITS |= dict.fromkeys(["slab", "slabs"], ("slabs", 1.0))
_PERCENT = "percent"
_WORDS = ("quantity", "qty", "extent")
QUANTITY_HEADINGS = [word + unit for unit in ("", *_UNITS, _PERCENT, "pct") for word in _WORDS]


def _with_units(table: Table) -> tuple[pd.Series, list[pd.Series]]:
    """The numbers, and the unit of each as it follows the number, as its own column has it, and as it heads all."""
    beside = table.text("quantity").str.extract(r"(?i)^([\d\s.,']*\d)\s*(?!e[+-]?\d)((?:%|[a-z]).*)$")
    number = beside[0].fillna(table.text("quantity"))
    quantity = replace(table, cells=table.cells.assign(quantity=number)).numbers("quantity")
    in_heading = re.sub("|".join(_WORDS), "", _unit_key(table.headings["quantity"]))
    stated = [beside[1].fillna(""), table.text("quantity_unit"), pd.Series(in_heading, number.index)]
    return quantity, [written.map({text: _unit_key(text) for text in written.unique()}) for written in stated]


def in_slabs(table: Table) -> pd.Series:
    return pd.concat(_with_units(table)[1], axis=1).isin(["slab", "slabs"]).any(axis=1)


def has_unit(table: Table) -> pd.Series:
    return (pd.concat(_with_units(table)[1], axis=1) != "").any(axis=1)


def metric_quantities(table: Table, distress: pd.Series, whole: pd.Series | None) -> pd.Series:
    """In m, m2, a count or slabs, as each distress is measured. A percentage is of each row's `whole`."""
    quantity, stated = _with_units(table)
    wanted, factor = distress.map(QUANTITY_UNITS), pd.Series(float("nan"), quantity.index)
    for column, unit in zip(("quantity", "quantity_unit", "quantity"), stated, strict=True):
        given, percent = (unit != "") & (quantity > 0) & wanted.notna(), unit == _PERCENT
        kind = unit.map({key: kind for key, (kind, _) in _UNITS.items()} | {_PERCENT: "m2"})
        kind = kind.mask((wanted == "slabs") & (percent | (kind == "count")), "slabs")
        table.refuse(given & kind.isna(), column, "has no known unit. Expected m, m2, ft, sq ft, SY, each, slabs or %.")
        for measure, words in (("m", "a length"), ("m2", "an area"), ("count", "a count"), ("slabs", "slabs")):
            problem = f"is in the wrong kind of unit. This distress is given as {words}."
            table.refuse(given & (wanted == measure) & (kind != measure), column, problem)
        size = unit.map({key: size for key, (_, size) in _UNITS.items()}).astype(float)
        if whole is None:
            table.refuse(given & percent, column, "is a share of an area that is not known. Give m2, sq ft or SY.")
        else:
            size = size.mask(percent, whole / 100)
        table.refuse(given & factor.notna() & (size != factor), column, "is given in two units. Keep one.")
        factor = factor.fillna(size.where(given))
    return quantity * factor.fillna(1.0)


def measure_named(text: str) -> tuple[str | None, float]:
    """What a unit measures, and its size in m or m2.

    >>> measure_named("per lin. ft"), measure_named("/m²"), measure_named("ton")[0]
    (('m', 0.3048), ('m2', 1.0), None)
    """
    return _UNITS.get(_unit_key(text).removeprefix("per"), (None, 1.0))


def _unit_key(text: str) -> str:
    """
    >>> _unit_key("Sq. Ft."), _unit_key("m²"), _unit_key("%"), _unit_key("pct")
    ('sqft', 'm2', 'percent', 'percent')
    """
    return heading_key(re.sub("(?i)%|pct", _PERCENT, text))
