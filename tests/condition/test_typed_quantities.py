import pytest

from crackkit import CrackkitError, score_distresses
from crackkit.condition.typed_distresses import DISTRESS_HEADINGS, distress_rows
from crackkit.typed.tables import read_table

HEADER = "unit_id,unit_area_m2,distress,severity,"


@pytest.mark.parametrize(
    ("headings", "distress", "cells", "metric"),
    [
        ("quantity,unit", "block", "100,sq ft", 9.290304),
        ("quantity,UOM", "block", "100,SqFt", 9.290304),
        ("quantity,units", "block", "10,SY", 8.3612736),
        ("quantity,unit", "block", "10,m²", 10),
        ("quantity,unit", "block", "1e1,", 10),
        ("quantity,unit", "long_trans", "100,LF", 30.48),
        ("quantity,unit", "potholes", "2,each", 2),
        ("quantity,unit", "block", "10,%", 22.5),
        ("quantity", "block", "10 %", 22.5),
        ("quantity", "block", "100 ft2", 9.290304),
        ("Quantity (%)", "block", "10", 22.5),
        ("Qty (sq. yd.)", "block", "10", 8.3612736),
        ("quantity", "Patching_and_Utility_Cut_Patching", "3", 3),
    ],
)
def test_a_quantity_is_converted(typed, headings, distress, cells, metric):
    path = typed(f"{HEADER}{headings}\nA,225,{distress},M,{cells}\n")
    table = read_table(path, {"unit_area_m2": [], **DISTRESS_HEADINGS})
    assert distress_rows(table, table.numbers("unit_area_m2")).quantity.tolist() == pytest.approx([metric])


@pytest.mark.parametrize(
    ("headings", "row", "message"),
    [
        ("quantity,unit", "block,M,10,acres", 'line 2: unit "acres" has no known unit'),
        ("quantity,unit", "block,M,10,ft", "given as an area"),
        ("quantity,unit", "long_trans,M,10,%", "given as a length"),
        ("quantity,unit", "potholes,M,10,m2", "given as a count"),
        ("quantity,unit", "block,M,10 SY,m2", "two units"),
        ("quantity", "block,M,120%", "larger than its unit"),
    ],
)
def test_a_doubtful_unit_is_refused(typed, headings, row, message):
    with pytest.raises(CrackkitError, match=message):
        score_distresses(typed(f"{HEADER}{headings}\nA,225,{row}\n"))


def test_a_share_needs_an_area(typed):
    with pytest.raises(CrackkitError, match="area that is not known"):
        distress_rows(read_table(typed("distress,severity,quantity\nblock,M,10%\n"), DISTRESS_HEADINGS))
