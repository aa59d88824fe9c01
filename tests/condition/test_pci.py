import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from crackkit import CrackkitError
from crackkit.cli import main
from crackkit.condition.pci import cdv_of, deduct_of, score_deducts, score_quantities
from crackkit.report.rated_units import score_distresses
from crackkit.scale import FOOT_M

HEADER = "unit_id,unit_area_m2,distress,severity,quantity\n"
# The worked example of ASTM D6433: 2,500 ft2, with each quantity in feet and its published deduct.
EXAMPLE = [
    ("alligator", "L", 13 * FOOT_M**2, 7.9),
    ("alligator", "H", 14 * FOOT_M**2, 23.4),
    ("edge", "L", 130 * FOOT_M, 7.5),
    ("joint_reflection", "M", 143 * FOOT_M, 25.1),
    ("patching", "H", 22 * FOOT_M**2, 17.9),
    ("potholes", "L", 1, 11.2),
    ("rutting", "L", 21 * FOOT_M**2, 6.9),
    ("raveling", "L", 250 * FOOT_M**2, 5.3),
]


def worksheet(rows, area_m2=225.0):
    quantities = pd.DataFrame([row[:3] for row in rows], columns=["distress", "severity", "quantity"])
    return score_quantities(quantities.assign(unit=0), pd.Series([area_m2]))


def pci_of(rows):
    return worksheet(rows).scores.pci[0]


def from_deducts(deducts):
    return score_deducts(pd.DataFrame({"unit": 0, "deduct": deducts}), pd.Index([0]))


def test_the_standards_example_from_its_quantities():
    sheet = worksheet(EXAMPLE, 2500 * FOOT_M**2)
    assert sheet.deducts.density_pct.tolist() == pytest.approx([0.52, 0.56, 5.2, 5.72, 0.88, 0.04, 0.84, 10])
    assert sheet.deducts.deduct.tolist() == pytest.approx([row[3] for row in EXAMPLE], abs=1.5)
    assert (sheet.scores.pci[0], sheet.scores.rating[0]) == (pytest.approx(49, abs=1.5), "Poor")


def test_the_standards_example_row_by_row():
    sheet = from_deducts([row[3] for row in EXAMPLE])
    assert sheet.scores.allowed_deducts[0] == pytest.approx(7.9, abs=0.05)
    assert sheet.steps.q.tolist() == [8, 7, 6, 5, 4, 3, 2, 1]
    assert sheet.steps.total_deduct.tolist() == pytest.approx(
        [104.6, 101.9, 97, 91.5, 85.6, 76.4, 60.5, 39.1], abs=0.06
    )
    assert sheet.steps.deducts.iloc[-1].tolist() == [25.1, 2, 2, 2, 2, 2, 2, 2]
    assert sheet.scores.pci[0] == pytest.approx(49, abs=0.5)


@pytest.mark.parametrize(
    ("deducts", "published"),
    [([14, 5, 4], 82), ([22, 19, 14, 9, 7], 63), ([35, 28, 8, 3], 51)],
)
def test_units_of_a_published_survey(deducts, published):
    assert from_deducts(deducts).scores.pci[0] == pytest.approx(published, abs=0.5)


def test_the_look_ups_of_tm_5_623():
    assert [deduct_of("alligator", "M", 0.64), deduct_of("rutting", "L", 2), cdv_of(45, 2)] == pytest.approx(
        [17, 13, 33], abs=0.6
    )


def test_one_large_deduct_takes_every_minor_one():
    assert from_deducts([90, 1.5, 1, 1]).scores.pci[0] == 6.5


@pytest.mark.parametrize(("severity", "pci"), [("L", 84.6), ("M", 71.6), ("H", 43.8)])
def test_metres_are_converted_for_the_inch_pound_curves(severity, pci):
    assert pci_of([("long_trans", severity, 60)]) == pytest.approx(pci, abs=0.1)


def test_the_ends_of_the_curves():
    assert pci_of([]) == 100
    assert pci_of([("alligator", "H", 0.001)]) == pytest.approx(100, abs=0.1)
    assert pci_of([("potholes", "H", 500), ("rutting", "H", 100)]) == 0
    assert worksheet([("long_trans", "L", 200), ("long_trans", "M", 900)]).deducts.beyond_curve.tolist() == [
        False,
        True,
    ]


CELLS = [(distress, severity) for distress in ("alligator", "block", "long_trans") for severity in "LMH"]
quantities = st.lists(st.just(0.0) | st.floats(0, 2) | st.floats(0, 70), min_size=9, max_size=9).map(np.array)


def scored(amounts):
    return worksheet([(*cell, amount) for cell, amount in zip(CELLS, amounts, strict=True)])


# The procedure itself gives back up to a minor deduct's worth, when a larger deduct lowers m and one drops out.
MINOR = 2.1


@given(quantities, st.integers(0, 8), st.floats(0, 30))
def test_more_cracking_never_raises_the_score(amounts, cell, extra):
    before, after = scored(amounts), scored(amounts + extra * (np.arange(9) == cell))
    assert after.scores.pci[0] - before.scores.pci[0] <= MINOR


@given(quantities, st.sampled_from([0, 1, 3, 4, 6, 7]))
def test_worse_cracking_raises_the_score_no_more_than_the_curves_lower_the_deducts(amounts, cell):
    worse = amounts.copy()
    worse[cell : cell + 2] = 0, amounts[cell] + amounts[cell + 1]
    before, after = scored(amounts), scored(worse)
    lowered = max(before.deducts.deduct.sum() - after.deducts.deduct.sum(), 0)
    assert after.scores.pci[0] - before.scores.pci[0] <= lowered + MINOR


def test_the_command_sums_rows_and_keeps_ids_and_order(typed, tmp_path):
    rows = "9,225,long_trans,M,20\n007,225,,,\n9,,10,medium,40\n8,225,Alligator cracking,m,20\n"
    result = CliRunner().invoke(main, ["pci", str(typed(HEADER + rows)), "--out", str(tmp_path / "out.csv")])
    assert result.exit_code == 0, result.output
    scores = pd.read_csv(tmp_path / "out.csv", dtype={"unit_id": str})
    assert scores.values.tolist() == [["9", 71.6, "Satisfactory"], ["007", 100, "Good"], ["8", 55.0, "Fair"]]


def test_a_spreadsheets_file_scores_as_a_clean_one(typed):
    saved = (
        "Survey 2026\r\n\r\nUnit ID;Unit area (m2);Distress;Severity;Quantity\r\nA;225,0;Long/Trans;M;60,0\r\n;;;;\r\n"
    )
    assert score_distresses(typed(saved)).pci.tolist() == [71.6]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("A,225,corner_break,L,1", 'line 3: distress "corner_break" is a distress of concrete'),
        ("A,225,block,X,1", 'severity "X" is not a severity'),
        ("A,225,block,L,-1", "is not an extent"),
        ("A,225,block,L,", "is not an extent"),
        ("A,225,,L,4", "is of no distress"),
        ("A,300,block,L,1", "differs from the unit's first row"),
        ("B,0,block,L,1", "is not an area"),
        ("A,225,block,H,130", "larger than its unit"),
    ],
)
def test_a_bad_row_is_named(typed, row, message):
    with pytest.raises(CrackkitError, match=message):
        score_distresses(typed(f"{HEADER}A,225,block,L,100\n{row}\n"))


def test_the_input_is_never_overwritten(typed):
    path = typed(HEADER + "A,225,block,L,100\n")
    with pytest.raises(CrackkitError, match="would replace"):
        score_distresses(path, path)
