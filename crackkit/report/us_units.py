"""Tables in feet, square feet, inches and miles. A column's name gives its unit, so the name changes with it."""

import re
from typing import Literal

from duckdb import DuckDBPyRelation as Relation

from crackkit.errors import CrackkitError
from crackkit.scale import FOOT_M, MILE_M

UnitSystem = Literal["metric", "us"]
# The end of a column's name, what it becomes, and the size of the new unit in the old. Places on a route are mileposts.
_ENDINGS = {
    r"^(from|to|chainage)_m$": (r"\1_mi", MILE_M),
    r"_m$": ("_ft", FOOT_M),
    r"_m2$": ("_ft2", FOOT_M**2),
    r"_mm$": ("_in", FOOT_M * 1000 / 12),
    r"(^|_)km$": (r"\1mi", MILE_M / 1000),
}
QUANTITIES = {"m": ("ft", FOOT_M), "m2": ("ft2", FOOT_M**2)}


def is_us(system: str) -> bool:
    if system.lower() not in ("metric", "us"):
        raise CrackkitError(f"The units {system!r} are not known. Give metric or us.")
    return system.lower() == "us"


def measures_of(system: str) -> dict[str, tuple[str, float]]:
    """What a page shows in place of each metric unit: its sign, and its size in the metric one.

    >>> measures_of("us")["km"], measures_of("metric")["m2"]
    (('mi', 1.609344), ('m²', 1))
    """
    named = {unit: us_column(f"_{unit}") if is_us(system) else (f"_{unit}", 1) for unit in ("km", "m", "m2", "mm")}
    return {unit: (name[1:].replace("2", "²"), size) for unit, (name, size) in named.items()}


def us_column(name: str) -> tuple[str, float]:
    """Its name in US units, and what to divide it by.

    >>> us_column("length_m"), us_column("lane_km")[0], us_column("pci")
    (('length_ft', 0.3048), 'lane_mi', ('pci', 1))
    """
    endings = ((re.sub(old, new, name), size) for old, (new, size) in _ENDINGS.items() if re.search(old, name))
    return next(endings, (name, 1))


def in_us_units(table: Relation) -> Relation:
    """`road_geometry` is in metres, and so is left out."""

    def by_unit(each: str, otherwise: str) -> str:
        cases = " ".join(f"WHEN '{old}' THEN {each.format(*new)}" for old, new in QUANTITIES.items())
        return f"CASE quantity_unit {cases} ELSE {otherwise} END AS {otherwise}"

    special = {"road_geometry": "", "quantity": "quantity AS metric_quantity"}
    if "quantity_unit" in table.columns:
        special |= {"quantity": by_unit("quantity / {1}", "quantity"), "price": by_unit("price * {1}", "price")}
        special["quantity_unit"] = by_unit("'{0}'", "quantity_unit")
    columns = []
    for name in table.columns:
        new_name, size = us_column(name)
        columns.append(special.get(name, f'"{name}"' if size == 1 else f'"{name}" / {size} AS "{new_name}"'))
    return table.select(", ".join(filter(None, columns)))
