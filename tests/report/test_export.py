import geopandas
import openpyxl
import pandas as pd
import pytest

from crackkit.errors import CrackkitError
from crackkit.report import tables
from crackkit.report.exports import export
from crackkit.report.queries import query

TENTH_M = 160.9344
FORMULAS = ["=1+1", "@SUM(1)", "+A1", "-A1"]


def hpms(*percents):
    rows = [{"from_m": n * TENTH_M, "to_m": (n + 1) * TENTH_M, "cracking_percent": p} for n, p in enumerate(percents)]
    return {"hpms": rows}


def test_excel_keeps_ids_and_names_as_text(store, tmp_path):
    routes = ["007", "1E5", "https://example.org", "{=1+1}", *FORMULAS]
    for route in routes:
        store.add(route, 2026, [50], route=route)
    sheet = openpyxl.load_workbook(export(store.path, tmp_path / "out.xlsx", lane="1"))["sections"]
    columns = {heading.value: cells for heading, *cells in sheet.columns}
    assert {(cell.value, cell.data_type, cell.hyperlink) for cell in columns["route"]} == {
        (r, "s", None) for r in routes
    }
    assert columns["crack_pci"][0].value == 50
    assert columns["survey_date"][0].is_date


def test_csv_disarms_formulas_and_leaves_numbers_alone(tmp_path):
    tables.write_table(pd.DataFrame({"name": [*FORMULAS, "-1", "007"], "change": -2.5}), tmp_path / "out.CSV")
    written = pd.read_csv(tmp_path / "out.CSV", dtype="str")
    assert written.name.tolist() == [*(f"'{formula}" for formula in FORMULAS), "-1", "007"]
    assert set(written.change) == {"-2.5"}


def test_a_geopackage_has_the_latest_lines_in_wgs_84(store, tmp_path):
    store.add("old", 2025, [90, 80])
    store.add("new", 2026, [50, 40])
    store.add("elsewhere", 2026, [10], route="B2")
    for _ in range(2):  # the second replaces the first
        path = export(store.path, tmp_path / "out.gpkg", routes=["A1"])
    units, sections = (geopandas.read_file(path, layer=layer) for layer in ("units", "sections"))
    assert (units.crack_pci.tolist(), sections.crack_pci.tolist()) == ([50, 40], [45])
    assert {*units.geom_type, *sections.geom_type} == {"MultiLineString"}
    assert sections.crs == "EPSG:4326"
    assert sections.to_crs(sections.estimate_utm_crs()).length[0] == pytest.approx(120, abs=0.5)


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".xlsx", ".gpkg"])
def test_any_query_can_be_written_in_any_format(store, tmp_path, suffix):
    store.add("a", 2026, [50], geometry=None)
    out = tmp_path / f"out{suffix}"
    query(
        "SELECT sum(7) AS n, 1.5 AS d, [1, 2] AS list, now() AS at, geometry FROM units GROUP BY ALL",
        store.path,
        out=out,
    )
    read = {".csv": pd.read_csv, ".parquet": pd.read_parquet, ".xlsx": pd.read_excel, ".gpkg": geopandas.read_file}
    assert read[suffix](out)[["n", "d"]].to_numpy(float).tolist() == [[7, 1.5]]


def test_hpms_rows_are_in_miles_one_for_each_piece_of_route(store, tmp_path):
    store.add("old", 2025, [50], tables=hpms(1, 2, 3))
    store.add("new", 2026, [50], tables=hpms(12, None))
    store.add("back", 2026, [50], tables=hpms(40, 40), direction="decreasing")
    assert export(store.path, tmp_path / "hpms.txt", state=54).read_text().splitlines() == [
        "BeginDate|StateID|RouteID|BeginPoint|EndPoint|DataItem|ValueNumeric|ValueText|ValueDate|Comments",
        "01/01/2026|54|A1|0.0|0.1|CRACKING_PERCENT|12||05/04/2026|",
        "01/01/2025|54|A1|0.2|0.3|CRACKING_PERCENT|3||05/04/2025|",
    ]


def test_hpms_rows_do_not_overlap_round_a_patch_that_was_driven_again(store, tmp_path):
    store.add("old", 2025, [50], tables=hpms(1))
    store.add("patch", 2026, [50], tables={"hpms": [{"from_m": 60, "to_m": 120, "cracking_percent": 9}]})
    rows = pd.read_csv(export(store.path, tmp_path / "hpms.csv", state=54))
    expected = [[0, 0.037, 1], [0.037, 0.075, 9], [0.075, 0.1, 1]]
    assert rows[["BeginPoint", "EndPoint", "ValueNumeric"]].to_numpy().tolist() == expected


def test_a_geopackage_takes_its_lines_from_a_column_of_any_name(store, tmp_path):
    store.add("a", 2026, [50])
    query("SELECT unit_id, geometry AS line FROM units", store.path, out=tmp_path / "out.gpkg")
    assert geopandas.read_file(tmp_path / "out.gpkg").total_bounds[:2].tolist() == [-30, 45]


def test_choices_that_leave_no_road_are_refused(store, tmp_path):
    store.add("a", 2026, [50])
    store.add("b", 2026, [50], route="B2", lane="2")
    with pytest.raises(CrackkitError, match="No road was surveyed"):
        export(store.path, tmp_path / "out.csv", routes=["A1"], lane="2")


@pytest.mark.parametrize(("column", "wanted", "other"), [("lane", "1", "2"), ("direction", "north", "south")])
def test_hpms_asks_which_of_two_lanes_counts(store, tmp_path, column, wanted, other):
    store.add("wanted", 2026, [50], tables=hpms(9), **{column: wanted})
    store.add("other", 2026, [50], tables=hpms(1), **{column: other})
    with pytest.raises(CrackkitError, match=f"--{column}"):
        export(store.path, tmp_path / "hpms.txt", state=54)
    assert "PERCENT|9|" in export(store.path, tmp_path / "hpms.txt", state=54, **{column: wanted}).read_text()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("out.doc", {}, "must be one of"),
        ("out.csv", {"tables": ["units", "sections"]}, "holds one table"),
        ("out.csv", {"tables": ["unit"]}, "no table 'unit'"),
        ("out.csv", {"routes": ["A'9"]}, "It has A1"),
        ("out.txt", {}, "FIPS"),
        ("out.txt", {"tables": ["units"]}, "for HPMS rows"),
        ("out.xlsx", {}, "more than Excel's"),
    ],
)
def test_a_failed_export_leaves_the_old_file(store, tmp_path, monkeypatch, name, options, message):
    monkeypatch.setattr(tables, "EXCEL_ROWS", 1)
    store.add("a", 2026, [50, 60])
    (tmp_path / name).write_text("old")
    with pytest.raises(CrackkitError, match=message):
        export(store.path, tmp_path / name, **options)
    assert [path.read_text() for path in tmp_path.iterdir() if path.is_file()] == ["old"]


@pytest.mark.parametrize("name", ["current/units/copy.parquet", "runs/run-0/units.parquet", "inputs/network.parquet"])
def test_nothing_is_written_among_the_stores_own_files(store, name):
    store.add("a", 2026, [50])
    with pytest.raises(CrackkitError, match="own files"):
        query("FROM units", store.path, out=store.path / name)
