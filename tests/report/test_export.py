import re
import resource

import geopandas
import openpyxl
import pandas as pd
import pyogrio
import pytest
import shapely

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


def test_a_geopackage_has_the_latest_regions_as_polygons_and_pci_first(store, tmp_path):
    patch, parts = shapely.box(14, 50, 14.001, 50.001), shapely.MultiPolygon([shapely.box(15, 50, 15.001, 50.001)])
    store.add("old", 2025, [90], tables={"regions": [{"kind": "pothole", "geometry": patch.wkb}]})
    regions = [{"kind": "patch", "geometry": patch.wkb}, {"kind": "alligator", "geometry": parts.wkb}]
    store.add("new", 2026, [50], tables={"regions": regions}, pci=30, pci_rating="Very Poor")
    path = export(store.path, tmp_path / "out.gpkg")
    found = geopandas.read_file(path, layer="regions").set_index("kind").geometry.to_dict()
    assert found == {"patch": shapely.MultiPolygon([patch]), "alligator": parts}
    for layer in ("units", "sections"):
        scores = geopandas.read_file(path, layer=layer).filter(regex="^(crack_)?pci$|^rating")
        assert scores.to_numpy().tolist() == [[30, "Very Poor", 50]]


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
        "01/01/2026|54|A1|0.2|0.3|CRACKING_PERCENT|3||05/04/2025|",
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


def test_hpms_says_what_it_leaves_out_and_why(store, cli, tmp_path):
    concrete = {"from_m": TENTH_M, "to_m": 2 * TENTH_M, "coverage": 1, "reason": "concrete is not scored"}
    store.add("old", 2024, [50], tables=hpms(1, None, 3))
    store.add("new", 2026, [50], tables={"hpms": [hpms(9)["hpms"][0], concrete]})
    store.add("back", 2026, [50], tables=hpms(4, 4, 4, 4, 4), direction="decreasing")
    store.add("car park", 2026, [50], tables=hpms(4), route="s (off network)")
    said = cli("export", "--store", store.path, "--out", tmp_path / "hpms.csv", "--state", 54)
    assert said.splitlines()[:-1] == [
        "Left out 0.100 mi, concrete is not scored: A1 0.100-0.200.",
        "Left out 0.100 mi, last seen before 2025: A1 0.200-0.300.",
        "Left out 0.100 mi, off the network: s (off network) 0.000-0.100.",
        "Left out 0.200 mi, not surveyed in the increasing direction: A1 0.300-0.500.",
    ]
    assert pd.read_csv(tmp_path / "hpms.csv").ValueNumeric.tolist() == [9]


def test_hpms_for_an_earlier_year_takes_no_later_survey(store, tmp_path, caplog):
    store.add("old", 2025, [50], tables=hpms(1))
    store.add("new", 2026, [50], tables=hpms(9, 9))
    rows = pd.read_csv(export(store.path, tmp_path / "hpms.csv", state=54, year=2025))
    assert rows[["BeginDate", "ValueNumeric"]].values.tolist() == [["01/01/2025", 1]]
    assert caplog.messages == ["Left out 0.100 mi, no survey by the end of 2025 answers for it: A1 0.100-0.200."]
    with pytest.raises(CrackkitError, match=r"No road has an HPMS cracking percent.\nLeft out 0.200 mi"):
        export(store.path, tmp_path / "hpms.csv", state=54, year=2020)


@pytest.mark.parametrize(
    ("shapes", "declared", "written"),
    [
        (["POINT (1 2)"], "Point", {"Point"}),
        (["POINT (1 2)", "MULTIPOINT (1 2, 3 4)"], "MultiPoint", {"MultiPoint"}),
        (["POLYGON ((0 0, 1 0, 1 1, 0 0))"], "MultiPolygon", {"MultiPolygon"}),
        (["POINT (1 2)", "LINESTRING (0 0, 1 1)"], "Unknown", {"Point", "LineString"}),
    ],
)
def test_a_geopackage_declares_the_shapes_that_it_holds(store, tmp_path, shapes, declared, written):
    store.add("a", 2026, [50])
    query(f"SELECT 1 AS n, unnest({shapes})::GEOMETRY AS place", store.path, out=tmp_path / "out.gpkg")
    assert pyogrio.read_info(tmp_path / "out.gpkg")["geometry_type"] == declared
    assert set(geopandas.read_file(tmp_path / "out.gpkg").geom_type) == written


@pytest.mark.parametrize(
    "words",
    [
        *(f"export out{suffix} --table units" for suffix in (".csv", ".parquet", ".xlsx", ".gpkg")),
        "export out.txt --state 54",
        "report out.html --pictures 0",
        "compare out.csv",
    ],
)
@pytest.mark.slow
def test_a_disk_that_fills_is_named_and_the_old_file_stays(store, cli, tmp_path, words):
    for year in (2025, 2026):
        store.add(str(year), year, [50] * 40, tables=hpms(*[1] * 20))
    command, name, *options = words.split()
    arguments = [command, "--store", store.path, "--out", tmp_path / name, *options]
    cli(*arguments)
    old, limits = (tmp_path / name).read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in (0, len(old) // 2, int(0.95 * len(old))):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            said = cli(*arguments, fails=True)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert f"{name} could not be written" in said and "has room" in said
        assert [path.read_bytes() for path in tmp_path.iterdir() if path.is_file()] == [old]


def test_us_units_change_each_columns_name_and_its_values(surveyed, tmp_path):
    for table in ("units", "cracks", "distresses", "frames"):
        metric, us = (
            pd.read_parquet(export(surveyed, tmp_path / f"{system}.parquet", [table], system=system))
            for system in ("metric", "us")
        )
        assert not us.filter(regex="_(m|m2|mm|km)$|road_geometry").columns.any()
        for name, us_name, size in [
            ("to_m", "to_mi", 1609.344),
            ("area_m2", "area_ft2", 0.09290304),
            ("max_width_mm", "max_width_in", 25.4),
            ("crack_length_m", "crack_length_ft", 0.3048),
            ("lane_km", "lane_mi", 1.609344),
        ]:
            assert name not in metric or metric[name].sum() == pytest.approx(us[us_name].sum() * size)
        if table == "distresses":
            feet = us.quantity[us.quantity_unit == "ft"].sum()
            assert 0 < feet * 0.3048 == pytest.approx(metric.quantity[metric.quantity_unit == "m"].sum())


def test_a_geopackage_has_its_colours_and_each_crack_names_a_picture_beside_it(surveyed, tmp_path):
    out = export(surveyed, tmp_path / "condition.gpkg")
    cracks, frames, styles = (pyogrio.read_dataframe(out, layer=name) for name in ("cracks", "frames", "layer_styles"))
    both = cracks.merge(frames, on=["survey_id", "image"])
    assert len(both) == len(cracks) > 0
    assert both.geometry_x.to_crs(3857).distance(both.geometry_y.to_crs(3857)).max() < 5  # 3.2 m on the ground
    for style in styles.itertuples():
        assert style.f_geometry_column == pyogrio.read_info(out, style.f_table_name)["geometry_name"]
    assert re.search('attr="rating".*value="Good".*#1f7f52', styles.set_index("f_table_name").styleQML["units"])
