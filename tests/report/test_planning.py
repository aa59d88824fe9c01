import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from crackkit import CrackkitError, plan
from crackkit.report.budgets import best_buy

SEALABLE = {"kind": "transverse", "sealed": False, "width_from_mm": 5, "width_to_mm": 12, "length_m": 40}
HEADINGS = "treatment,surface,pci_below,price,per,points_gained,years\n"


def street(store, name, pci, alligator_m2=0, **columns):
    """One unit of 240 m2, with 40 m of crack that could be sealed. Every street's section has the same id."""
    extents = {"alligator_low_m2": 0, "alligator_medium_m2": alligator_m2, "alligator_high_m2": 0, "seen_area_m2": 240}
    store.add(
        name, 2026, [pci], route=name, surface="asphalt", tables={"crack_widths": [SEALABLE]}, **extents | columns
    )


@pytest.fixture(scope="module")
def town(hand_made, tmp_path_factory):
    store = hand_made(tmp_path_factory.mktemp("town"))
    for name, pci, alligator_m2 in [
        ("cracked", 85, 0),
        ("holed", 70, 6),
        ("fatigued", 60, 30),
        ("worn", 50, 0),
        ("failed", 20, 0),
        ("unseen", None, 0),
    ]:
        street(store, name, pci, alligator_m2)
    return store.path


def test_each_section_gets_one_treatment_with_its_quantity_and_cost(town):
    made = plan(town)
    assert made.sections.set_index("route")[["treatment", "quantity", "cost"]].dropna().T.to_dict("list") == {
        "cracked": ["seal", 40, 100],
        "holed": ["patch", 6, 360],
        "fatigued": ["resurface", 240, 6000],
        "worn": ["resurface", 240, 6000],
        "failed": ["rebuild", 240, 21600],
    }
    assert made.sections.iloc[-1][["route", "funded", "reason"]].tolist() == ["unseen", False, "0 % of it has a score"]
    assert made.crew[["route", "length_m"]].to_numpy().tolist() == [["cracked", 40]]


def test_a_budget_is_spent_from_the_top_of_the_list(town, cli, tmp_path):
    said = cli("plan", "--store", town, "--budget", 6500, "--out", tmp_path / "plan.csv")
    rows = pd.read_csv(tmp_path / "plan.csv")
    assert set(rows.route[rows.funded]) == {"cracked", "holed", "worn"}
    assert (rows.funded == (rows.cost.cumsum() <= 6500)).all()
    assert "buys 6,460" in said and "prices are examples" in said
    assert not plan(town, budget=0).sections.funded.any()


def test_no_rule_seals_fatigued_or_failed_road(town, tmp_path):
    (tmp_path / "rules.csv").write_text(HEADINGS + "Seal,,,1,m,3,4")
    made = plan(town, rules=tmp_path / "rules.csv").sections
    assert set(made.route[made.treatment == "seal"]) == {"cracked", "holed", "worn"}


def test_prices_and_plans_may_be_in_us_units(town, tmp_path):
    (tmp_path / "rules.csv").write_text(HEADINGS + "rebuild,AC,40,$100,SY,100,20\nseal,,,0.5,per lin. ft,3,4")
    plan(town, tmp_path / "plan.xlsx", rules=tmp_path / "rules.csv", system="us")
    sheets = pd.read_excel(tmp_path / "plan.xlsx", None)
    rows = sheets["plan"].set_index("route")[["quantity", "quantity_unit", "price", "cost"]]
    assert rows.loc["failed"].tolist() == [approx(2583.34), "ft2", approx(100 / 9), 28703.76]
    assert rows.loc["cracked"].tolist() == [approx(131.2336), "ft", approx(0.5), 65.62]
    assert sheets["crew"].length_ft.sum() == approx(rows.quantity[rows.quantity_unit == "ft"].sum())


def test_a_section_that_was_mended_since_its_survey_needs_nothing(store):
    store.record_work("S1,2026-09-01,Rebuilt,mended")
    street(store, "mended", 20)
    street(store, "failed", 20)
    assert plan(store.path).sections[["route", "treatment"]].to_numpy().tolist() == [
        ["failed", "rebuild"],
        ["mended", "nothing"],
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("paint,,,1,m,3,4", "line 2.*not one of nothing, seal"),
        ("seal,,,1,m2,3,4", "line 2.*Sealing is priced per m"),
        ("seal,,,,m,3,4", "line 2.*price"),
        ("seal,gravel,,1,m,3,4", "line 2.*not asphalt or concrete"),
    ],
)
def test_a_bad_rule_is_named_by_its_line(town, tmp_path, row, message):
    (tmp_path / "rules.csv").write_text(HEADINGS + row)
    with pytest.raises(CrackkitError, match=message):
        plan(town, rules=tmp_path / "rules.csv")


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.lists(st.tuples(st.integers(1, 500), st.integers(0, 90)), min_size=1, max_size=8), st.integers(0, 1500))
def test_no_other_choice_within_the_budget_brings_more(jobs, budget):
    cost, benefit = np.array(jobs, float).T
    choices = np.array(list(itertools.product([0, 1], repeat=len(jobs))))
    funded = best_buy(cost, benefit, budget)
    assert cost @ funded <= budget and benefit @ funded == (choices @ benefit)[choices @ cost <= budget].max()


def test_thousands_of_jobs_of_one_worth_use_up_the_budget():
    cost = np.random.default_rng(0).uniform(100, 9000, 5000).round(2)
    assert 1e6 - 100 < cost @ best_buy(cost, cost / 7, 1e6) <= 1e6
