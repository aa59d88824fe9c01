import datetime as dt

import openpyxl
import pandas as pd
import pytest

from crackkit.errors import CrackkitError
from crackkit.typed.tables import read_table

COLUMNS = ["id", "value", "surface", "time"]


@pytest.fixture
def book():
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    sheet = book.create_sheet("Sections")
    for row in (["Survey of 2026"], [], COLUMNS, [7, 1.234, "concrete", dt.datetime(2026, 5, 4, 10, 0, 0, 250_000)]):
        sheet.append(row)
    sheet.append([8.0, "2,5", None, dt.date(2026, 5, 4), None, "a remark"])
    return book


def table_of(book, folder):
    book.save(folder / "typed.XLSX")
    return read_table(folder / "typed.XLSX", COLUMNS, ["id", "value"])


def test_a_sheet_reads_as_it_looks(book, tmp_path):
    sheet = book["Sections"]
    sheet["A4"].number_format = "000"
    sheet.merge_cells("C4:C5")
    sheet["XFD1048576"].number_format = "0.0"
    table = table_of(book, tmp_path)
    assert table.text("id").to_dict() == {4: "007", 5: "8"}
    assert table.numbers("value").tolist() == [1.234, 2.5]
    assert table.text("surface").tolist() == ["concrete", "concrete"]
    assert table.times("time").clock.tolist() == [pd.Timestamp("2026-05-04 10:00:00.25"), pd.Timestamp("2026-05-04")]


def test_a_percentage_is_not_taken_for_its_fraction(book, tmp_path):
    book["Sections"]["B4"] = 0.12
    book["Sections"]["B4"].number_format = "0%"
    assert table_of(book, tmp_path).text("value")[4] == "12%"


def test_no_sheet_of_rows_is_left_out(book, tmp_path):
    copy = book.copy_worksheet(book["Sections"])
    with pytest.raises(CrackkitError, match=r"several sheets.*Sections, Sections Copy"):
        table_of(book, tmp_path)
    copy.sheet_state = "hidden"
    assert len(table_of(book, tmp_path)) == 2


@pytest.mark.parametrize(("name", "message"), [("a.xlsx", "not a readable workbook"), ("a.xls", "Save it as .xlsx")])
def test_what_is_no_workbook_is_named(tmp_path, name, message):
    (tmp_path / name).write_bytes(b"\xd0\xcf\x11\xe0")
    with pytest.raises(CrackkitError, match=message):
        read_table(tmp_path / name, COLUMNS)
