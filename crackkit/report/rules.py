"""The agency's rules and prices for treatments."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from crackkit.condition.typed_quantities import measure_named
from crackkit.errors import CrackkitError
from crackkit.surfaces import surface_of
from crackkit.typed.tables import read_table

EXAMPLE_RULES = Path(__file__).with_name("treatments.csv")
# Each treatment, and what its quantity is in.
TREATMENTS = {"nothing": None, "seal": "m", "patch": "m2", "resurface": "m2", "rebuild": "m2"}
MOST_RULES = 200
_CONDITIONS = {"pci_below": 101, "broken_pct_from": 0, "potholes_from": 0}
_HEADINGS = {
    "treatment": [],
    "surface": [],
    **{name: [] for name in _CONDITIONS},
    "price": ["unit_price", "unit_cost", "cost", "rate"],
    "per": ["unit", "price_unit"],
    "points_gained": [],
    "years": ["life_years"],
}


def read_rules(path: Path | str) -> pd.DataFrame:
    """In the file's order. An empty condition is always met. `price` comes out for a metre, or a square metre."""
    table = read_table(path, _HEADINGS, required=["treatment", "price", "per", "points_gained", "years"])
    if unread := [
        heading for heading in table.unread if heading and not heading.lower().startswith(("note", "comment", "remark"))
    ]:
        raise CrackkitError(f"{path}: a rule has no column {unread[0]!r}. They are {', '.join(_HEADINGS)} and note.")
    if not 0 < len(table) <= MOST_RULES:
        raise CrackkitError(f"{path} has {len(table):,} rules. Give from 1 to {MOST_RULES}.")
    treatment, surface = table.text("treatment").str.lower(), table.text("surface").map(surface_of).replace("any", "")
    table.refuse(~treatment.isin(TREATMENTS), "treatment", f"is not one of {', '.join(TREATMENTS)}.")
    table.refuse(
        ~surface.isin(["", "asphalt", "concrete"]), "surface", "is not asphalt or concrete. Leave it empty for both."
    )
    table = replace(table, cells=table.cells.assign(price=table.text("price").str.strip("$€£¥ ")))
    rules, works = pd.DataFrame({"treatment": treatment, "surface": surface}), treatment != "nothing"
    for name, always in _CONDITIONS.items():
        rules[name] = table.numbers(name).fillna(always)
        table.refuse(~rules[name].between(0, 101), name, "is not from 0 to 100.")
    for name in ("price", "points_gained", "years"):
        rules[name] = table.numbers(name)
        table.refuse(works & ~(rules[name] > 0), name, "is not a number above 0.")
    kinds, sizes = zip(*map(measure_named, table.text("per")), strict=True)
    wrong = works & (treatment.map(TREATMENTS) != pd.Series(kinds, rules.index))
    table.refuse(wrong, "per", "does not fit. Sealing is priced per m or ft, and the rest per m2, sq ft or SY.")
    return rules.assign(price=rules["price"] / pd.Series(sizes, rules.index)).reset_index(drop=True)
