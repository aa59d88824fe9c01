import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from crackkit.condition.pci import rating_of
from crackkit.errors import CrackkitError
from crackkit.locate.roads.files import read_network
from crackkit.store.reader import open_store


def rows(store, query):
    return open_store(store.path).relation(query).fetchall()


def test_the_newest_survey_answers_for_each_lane_whatever_the_order_of_arrival(store):
    store.add("new", 2026, [60, 50])
    store.add("old", 2025, [90, 80, 70])
    store.add("undated", None, [10, 10, 10])
    store.add("other way", 2024, [30], direction="decreasing")
    latest = rows(store, "SELECT survey_id, crack_pci FROM latest_units ORDER BY direction DESC, from_m")
    assert latest == [("new", 60), ("new", 50), ("old", 70), ("other way", 30)]


def test_road_missed_this_year_keeps_its_old_score_and_is_to_be_driven_again(store):
    store.add("old", 2025, [90, 80, 70, 60, None])
    store.add("new", 2026, [None, None, 65, None, 55])
    assert rows(store, "SELECT crack_pci FROM latest_units ORDER BY from_m") == [(90,), (80,), (65,), (60,), (55,)]
    assert rows(store, "SELECT from_m, to_m FROM drive_again ORDER BY 1") == [(0, 120), (180, 240)]
    store.add("again", 2026, [85, 75])
    assert rows(store, "SELECT from_m, to_m FROM drive_again") == [(180, 240)]


def test_surveys_that_end_at_different_places_count_each_metre_once(store):
    store.add("old", 2025, [90, 80], ends=[0, 60, 121], crack_length_m=10)
    store.add("new", 2026, [50], ends=[30, 120], crack_length_m=20)
    assert rows(store, "SELECT crack_pci, share, lane_km FROM latest_units ORDER BY from_m") == [
        (90, 0.5, 0.03),
        (50, 1, 0.09),
    ]
    assert rows(store, "SELECT crack_pci, rating, crack_length_m FROM latest_sections") == [(60, "Fair", 25)]


def test_plain_sums_count_a_unit_that_two_surveys_share_once(store):
    def found(*places):
        return {
            "cracks": [{"from_m": at_m, "to_m": at_m, "length_m": 3} for at_m in places],
            "distresses": [{"quantity": 3 * len(places)}],
            "crack_widths": [{"kind": "transverse", "sealed": False, "width_from_mm": 5, "length_m": 3 * len(places)}],
        }

    store.add("old", 2025, [90], tables=found(10, 30, 50), crack_length_m=9, wheel_path_fatigue_m2=6)
    store.add("patch", 2026, [50], ends=[20, 40], tables=found(30), crack_length_m=3, wheel_path_fatigue_m2=2)
    pieces = rows(store, "SELECT survey_id, from_m, to_m FROM latest_units ORDER BY from_m")
    assert pieces == [("old", 0, 20), ("patch", 20, 40), ("old", 40, 60)]
    totals = {
        "sum(area_m2) FROM latest_units": 240,
        "sum(crack_length_m) FROM latest_units": 9,
        "sum(crack_length_m) FROM latest_sections": 9,
        "sum(length_m) FROM latest_cracks": 9,
        "sum(quantity) FROM latest_distresses": 9,
        "sum(length_m) FROM work_list": 9,
        "sum(area_m2) FROM work_list": 6,
    }
    assert {total: rows(store, f"SELECT {total}")[0][0] for total in totals} == pytest.approx(totals)


def test_a_patch_is_not_to_be_driven_again_with_the_unit_round_it(store):
    store.add("spoilt", 2025, [None])
    store.add("patch", 2026, [50], ends=[20, 40])
    assert rows(store, "SELECT from_m, to_m FROM drive_again ORDER BY 1") == [(0, 20), (40, 60)]


def test_a_section_without_a_score_says_why(store):
    store.add("a", 2026, [None], reason="concrete is not scored")
    assert rows(store, "SELECT crack_pci, reason FROM latest_sections") == [(None, "concrete is not scored")]


@settings(max_examples=5)
@given(st.lists(st.tuples(st.integers(0, 8), st.integers(1, 4)), min_size=1, max_size=4))
def test_lane_km_is_the_length_of_road_driven_however_often(hand_made, drives):
    with tempfile.TemporaryDirectory() as folder:
        store = hand_made(Path(folder))
        for year, (start, count) in enumerate(drives, 2020):
            store.add(str(year), year, [50] * count, start=20 * start)
        driven = {metre for start, count in drives for metre in range(20 * start, 20 * start + 60 * count)}
        assert rows(store, "SELECT sum(lane_km) FROM latest_units")[0][0] == pytest.approx(len(driven) / 1000)


def test_a_section_is_the_area_weighted_mean_of_its_scored_units(store):
    deducts = [("block", "L", 20), ("long_trans", "L", 15), ("long_trans", "M", 15)]
    distresses = [dict(zip(["distress", "severity", "deduct"], row, strict=True)) for row in deducts]
    store.add("a", 2026, [40, 100, None], ends=[0, 40, 120, 180], tables={"distresses": distresses})
    (section,) = open_store(store.path)["latest_sections"].to_dict("records")
    assert (section["crack_pci"], section["rating"], section["main_distress"]) == (80, "Satisfactory", "long_trans")
    assert (section["scored_lane_km"], section["lane_km"]) == pytest.approx((0.12, 0.18))


def test_the_work_list_seals_only_open_cracks_that_are_not_fatigue(store):
    cracks = [
        ("transverse", False, 5, 12, 10),
        ("block", False, 5, 12, 20),
        ("longitudinal", False, 0, 5, 1),
        ("longitudinal", False, 25, None, 2),
        ("alligator", False, 5, 12, 400),
        ("longitudinal", True, 25, None, 800),
    ]
    columns = ["kind", "sealed", "width_from_mm", "width_to_mm", "length_m"]
    widths = {"crack_widths": [dict(zip(columns, crack, strict=True)) for crack in cracks]}
    store.add("old", 2025, [50], tables=widths, wheel_path_fatigue_m2=3)
    store.add("new", 2026, [50], tables=widths, wheel_path_fatigue_m2=7)
    assert rows(store, "SELECT work, length_m, area_m2 FROM work_list ORDER BY 1") == [
        ("fatigue", None, 7),
        ("seal", 30, None),
        ("too narrow", 1, None),
        ("too wide", 2, None),
    ]


def test_sql_rates_as_scoring_does(store):
    store.add("a", 2026, [50])
    scores = np.append(np.arange(0, 100.1, 0.5), np.nan)
    rated = rows(store, "SELECT rating_of(CASE WHEN i <= 200 THEN i / 2 END) FROM range(202) t(i)")
    assert [rating for (rating,) in rated] == rating_of(scores).tolist()


def test_an_open_store_stays_on_its_snapshot(store):
    store.add("a", 2026, [50])
    reader = open_store(store.path)
    store.add("a", 2026, [70])
    assert reader["units"].crack_pci.tolist() == open_store(store.path, 1)["units"].crack_pci.tolist() == [50]
    assert open_store(store.path)["units"].crack_pci.tolist() == [70]


def test_data_frames_have_the_stored_columns_and_geometry_that_shapely_reads(store):
    store.add("007", 2026, [50])
    units = open_store(store.path).sql("FROM units WHERE survey_id = ?", ["007"])
    assert "year" not in units
    assert shapely.from_wkb(units.geometry)[0].coords[0] == (-30, 45)


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM units",
        "COPY units TO 'copied.csv'",
        "COPY (PIVOT units ON lane USING count(*)) TO 'copied.csv'",
        "SELECT 1; DROP VIEW units",
        "ATTACH 'new.db'",
        "",
    ],
)
def test_only_a_query_is_run(store, statement, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    store.add("a", 2026, [50])
    with pytest.raises(CrackkitError, match="read-only"):
        open_store(store.path).sql(statement)


def test_a_pivot_is_a_query(store):
    store.add("a", 2026, [50, 60])
    assert rows(store, "PIVOT units ON lane USING count(*) GROUP BY route;") == [("A1", 2)]


def test_mistakes_get_one_line_with_the_cure(store, cli):
    assert "crackkit ingest" in cli("query", "--store", store.path, "FROM units", fails=True)
    store.add("a", 2026, [50])
    for query, cure in {"FROM latest_unit": "latest_units", "SELECT crackpci FROM units": "crack_pci"}.items():
        message = cli("query", "--store", store.path, query, fails=True)
        assert cure in message
        assert message.count("\n") == 1


def test_a_query_prints_a_table_or_csv(store, cli):
    store.add("a", 2026, [50, None])
    query = ["query", "--store", store.path, "SELECT to_m, crack_pci / 3 AS third FROM Latest_Units ORDER BY 1"]
    assert "16.66667 " in cli(*query)
    assert cli(*query, "--csv").splitlines() == ["to_m,third", f"60.0,{50 / 3}", "120.0,"]


def test_querying_imports_neither_torch_nor_prefect(store):
    store.add("a", 2026, [50])
    script = "import sys, crackkit.cli; crackkit.open_store(sys.argv[1])['latest_sections']; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, store.path], text=True).split()
    assert "duckdb" in modules
    assert not {"torch", "prefect", "cv2"} & set(modules)


def test_units_that_were_stored_without_a_pci_basis_get_a_pci_each(store):
    store.add("inspected", 2026, [62], pci=9, pci_rating="Failed")
    store.add("seen", 2026, [62, 65, None], start=60)
    assert rows(store, "SELECT pci, pci_rating, pci_basis FROM latest_units ORDER BY from_m") == [
        (9, "Failed", "inspected"),
        (62, "Fair", "images"),
        (65, "Fair", "images"),
        (None, None, None),
    ]
    assert rows(store, "SELECT pci, pci_rating, pci_basis FROM latest_sections") == [(45.3, "Poor", "images")]


def test_a_date_that_has_not_come_outranks_nothing(store):
    store.add("slip", 2962, [90])
    store.add("right", 2026, [50])
    assert rows(store, "SELECT survey_id FROM latest_units") == [("right",)]


@pytest.mark.parametrize(("more", "length_m"), [("", 225), ("S1,A1,225,300\n", 300)])
def test_a_sections_coverage_is_of_all_of_it_driven_or_not(store, tmp_path, more, length_m):
    (tmp_path / "sections.csv").write_text("section_id,route,from_m,to_m\nS1,A1,0,225\n" + more)
    common = {
        "network": read_network(None, tmp_path / "sections.csv"),
        "tables": {"sections": [{"from_m": 0, "to_m": 225}]},
    }
    query = "SELECT to_m, area_m2, coverage, lane_km FROM latest_sections"
    store.add("first", 2025, [50], **common)
    assert rows(store, query) == [pytest.approx((length_m, 4 * length_m, 60 / length_m, 0.06))]
    store.add("second", 2026, [50, 50], start=60, **common)
    assert rows(store, query) == [pytest.approx((length_m, 4 * length_m, 180 / length_m, 0.18))]
