"""One treatment for each section, and which of them a budget should buy."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from crackkit.distresses import RATINGS
from crackkit.errors import CrackkitError
from crackkit.report.budgets import best_buy
from crackkit.report.exports import among
from crackkit.report.rules import EXAMPLE_RULES, TREATMENTS, read_rules
from crackkit.report.tables import write_tables
from crackkit.report.us_units import UnitSystem, in_us_units, is_us
from crackkit.store.reader import Store, open_store

# Less of a section than this cannot speak for the rest.
LEAST_SCORED = 0.5
# Whatever the rules say, sealing is for road that is neither fatigued nor failed. `unit_work` has the same limits.
FATIGUED_PCT, FAILED_PCI = 10, RATINGS["Poor"]
# A crew is not sent out for less.
LEAST_SEALED_M = 10.0
_COLUMNS = ["rank", "section_id", "name", "route", "surface", "pci", "rating", "survey_date", "lane_km", "treatment"]
_COLUMNS += ["quantity", "quantity_unit", "price", "cost", "benefit", "funded", "reason"]

# A pothole is cut out to half a square metre, and a badly broken slab is replaced whole.
_SECTIONS = """
WITH lanes AS (
    SELECT section_id, route, arg_max(surface, area_m2) AS surface, sum(area_m2) AS area_m2,
        sum(lane_km) AS lane_km, max(survey_date) AS survey_date
    FROM latest_sections GROUP BY ALL
), scored AS (
    SELECT section_id, route, sum(area_m2) AS scored_m2, sum(seen_area_m2) AS seen_m2,
        round(sum(pci * area_m2) / sum(area_m2), 1) AS pci,
        sum(list_sum([potholes_low_count, potholes_medium_count, potholes_high_count, 0])) AS potholes,
        sum(list_sum([alligator_low_m2, alligator_medium_m2, alligator_high_m2, 0])) AS fatigue_m2,
        fatigue_m2 + potholes / 2 + sum(list_sum([patching_high_m2, 0, seen_area_m2 / slabs * list_sum([
            divided_slab_medium_slabs, divided_slab_high_slabs, linear_cracking_high_slabs, corner_break_high_slabs,
            patching_large_high_slabs
        ])])) AS broken_m2
    FROM latest_units WHERE pci IS NOT NULL GROUP BY ALL
), sealing AS (
    SELECT section_id, route, sum(length_m) AS seal_m FROM unit_work WHERE work = 'seal' GROUP BY ALL
), work AS (
    SELECT section_id, route, max(date) AS work_date, arg_max(treatment, date) AS work FROM section_work GROUP BY ALL
), agencys AS (
    SELECT section_id, route, name FROM agency_sections WHERE {chosen}
)
SELECT *, rating_of(pci) AS rating
FROM lanes FULL JOIN agencys USING (section_id, route) LEFT JOIN scored USING (section_id, route)
LEFT JOIN sealing USING (section_id, route) LEFT JOIN work USING (section_id, route) ORDER BY route, section_id
"""
_CREW = """
SELECT section_id, route, direction, lane, from_m, to_m, kind, sum(length_m) AS length_m
FROM unit_work WHERE work = 'seal' GROUP BY ALL ORDER BY route, direction, lane, from_m, kind
"""


@dataclass(frozen=True)
class Plan:
    """`sections` has a row for each, the funded first. `crew` lists the cracks to seal, by sample unit and kind."""

    sections: pd.DataFrame
    crew: pd.DataFrame
    budget: float | None
    example_prices: bool

    @property
    def totals(self) -> pd.DataFrame:
        """For each treatment that is needed: its sections, lane_km and cost, and the same of what is funded."""
        work = self.sections[self.sections["cost"] > 0].assign(sections=1).set_index("treatment")
        amounts = work[["sections", "lane_km", "cost"]]
        both = pd.concat([amounts, amounts.mul(work["funded"], axis=0).add_prefix("funded_")], axis=1)
        return both.groupby("treatment").sum().reindex(list(TREATMENTS)).dropna()

    def __str__(self) -> str:
        totals, lines = self.totals, []
        for treatment, row in totals.iterrows():
            funded = f"; funded: {row.funded_sections:,.0f}, for {row.funded_cost:,.0f}" * (self.budget is not None)
            lines.append(f"{treatment}: {row.sections:,.0f} of the sections, for {row.cost:,.0f}{funded}")
        lines.append(f"All of the work, on the lanes that were surveyed, would cost {totals.cost.sum():,.0f}.")
        if self.budget is not None:
            lines[-1] += f" The budget of {self.budget:,.0f} buys {totals.funded_cost.sum():,.0f} of it."
        if unknown := self.sections["treatment"].isna().sum():
            lines.append(f"Sections with too little score to plan for: {unknown:,}")
        if self.example_prices:
            lines.append("These prices are examples. Print them with --example-rules, and give your own with --rules.")
        return "\n".join(lines)


def plan(
    store: Path | str,
    out: Path | str | None = None,
    *,
    budget: float | None = None,
    rules: Path | str | None = None,
    crew: Path | str | None = None,
    routes: Sequence[str] = (),
    system: UnitSystem = "metric",
    snapshot: str | int | None = None,
) -> Plan:
    """Plan by a table of `rules`, and write it to `out`. The crew's list goes to `crew`, and into a workbook too.

    The `system` of units is that of the files. The data frames that are returned are metric.
    """
    us, reader = is_us(system), open_store(store, snapshot)
    paths = [Path(path).resolve() for path in (out, crew, rules) if path]
    if len(set(paths)) < len(paths):
        raise CrackkitError("The plan, the crew's list and the rules each need a file of their own.")
    reader.keep("latest_units", chosen := among(reader, "route", routes))
    made = plan_of(reader, chosen, budget, rules)
    tables = {}
    for name, rows in {"plan": made.sections, "crew": made.crew}.items():
        table = duckdb.connect().from_df(rows)
        table = table.select("* REPLACE (survey_date::DATE AS survey_date)") if name == "plan" else table
        tables[name] = in_us_units(table) if us else table
    if out:
        write_tables(tables if Path(out).suffix.lower() == ".xlsx" else {"plan": tables["plan"]}, out)
    if crew:
        write_tables({"crew": tables["crew"]}, crew)
    return made


def plan_of(store: Store, chosen: str, budget: float | None, rules: Path | str | None) -> Plan:
    """Of a store that has kept only the latest units of the `chosen` routes."""
    if budget is not None and not 0 <= budget < np.inf:
        raise CrackkitError(f"A budget of {budget:g} cannot be spent. Give an amount from 0 up, or none.")
    table = read_rules(rules or EXAMPLE_RULES)
    sections = _treated(store.sql(_SECTIONS.format(chosen=chosen)), table)
    work = sections["cost"] > 0
    sections = sections.assign(funded=work, worth=sections["benefit"] / sections["cost"])
    if budget is not None:
        cost, benefit = sections.loc[work, ["cost", "benefit"]].to_numpy(float).T
        sections.loc[work, "funded"] = best_buy(cost, benefit, budget)
    sections = sections.sort_values(["funded", "worth", "cost"], ascending=False, kind="stable", ignore_index=True)
    sections = sections.assign(rank=pd.Series(sections.index + 1, dtype="Int64").where(sections["cost"] > 0))[_COLUMNS]
    sealed = sections.loc[sections["treatment"] == "seal", ["section_id", "route", "funded"]]
    return Plan(
        sections,
        store.sql(_CREW).astype(dict.fromkeys(["section_id", "route"], "str")).merge(sealed),
        budget,
        rules is None,
    )


def _treated(sections: pd.DataFrame, rules: pd.DataFrame) -> pd.DataFrame:
    """Each section takes the first rule that it meets, and that gives it something to do."""
    pci, broken_pct = sections["pci"], 100 * sections["broken_m2"] / sections["seen_m2"]
    sound = (pci >= FAILED_PCI) & (100 * sections["fatigue_m2"] / sections["seen_m2"] < FATIGUED_PCT)
    quantities = {
        "nothing": pd.Series(0.0, sections.index),
        "seal": sections["seal_m"].where(sound & (sections["seal_m"] >= LEAST_SEALED_M)),
        "patch": sections["broken_m2"].where(sections["broken_m2"] > 0),
        "resurface": sections["area_m2"],
        "rebuild": sections["area_m2"],
    }
    share = (sections["scored_m2"] / sections["area_m2"]).fillna(0)
    mended = sections["work_date"] > sections["survey_date"]
    rule, quantity = pd.Series(-1, sections.index), pd.Series(0.0, sections.index)
    for number, row in rules.iterrows():
        meets = (
            (pci < row.pci_below) & (broken_pct >= row.broken_pct_from) & (sections["potholes"] >= row.potholes_from)
        )
        meets &= ((sections["surface"] == row.surface) | (row.surface == "")) & quantities[row.treatment].notna()
        meets &= (rule < 0) & (share >= LEAST_SCORED) & ~mended
        rule[meets], quantity[meets] = number, quantities[row.treatment]
    own = rules.reindex(rule).set_axis(sections.index)
    treatment = own["treatment"].fillna("nothing").where((share >= LEAST_SCORED) | mended)
    reason = ("rule " + (rule + 1).astype("str")).where(rule >= 0, "it meets no rule")
    reason = reason.mask(share < LEAST_SCORED, (100 * share).astype(int).astype("str") + " % of it has a score")
    reason = reason.mask(mended, sections["work"].astype("str") + " was done after it was surveyed")
    return sections.astype(dict.fromkeys(["section_id", "route"], "str")).assign(
        treatment=treatment,
        quantity=quantity.where(treatment.notna()),
        quantity_unit=treatment.map(TREATMENTS).astype("str"),
        price=own["price"],
        cost=(quantity * own["price"].fillna(0)).round(2).where(treatment.notna()),
        benefit=(np.minimum(own["points_gained"], 100 - pci) * own["years"] * sections["area_m2"] / 1000).round(3),
        reason=reason,
    )
