"""What a table of corrections does to the scores, views and work lists of a real store."""

from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from pytest import approx

from crackkit import CrackkitError, correct, open_store
from crackkit.review.runs import SurveyRun
from crackkit.store.files import lock
from crackkit.store.snapshots import pin, snapshot_names

HEADING = "action,survey_id,crack_id,region_id,route,from_m,to_m,distress,severity,quantity,note\n"
UNIT = "FROM latest_units WHERE survey_id = 'A1-2026' AND from_m = 0"


@pytest.fixture
def give(copied, tmp_path):
    def run(*rows):
        (tmp_path / "corrections.csv").write_text(HEADING + "\n".join(rows))
        correct(tmp_path / "corrections.csv", copied, author="auditor")
        return open_store(copied)

    return run


def test_added_alligator_reaches_every_view(copied, give):
    before = open_store(copied)
    store = give("add,A1-2026,,,a1,0,60,Alligator cracking,medium,70,<b>seen on site</b>")
    unit, was = store.sql(UNIT).iloc[0], before.sql(UNIT).iloc[0]
    assert (unit.alligator_medium_m2, unit.wheel_path_fatigue_m2) == approx((70, 70))
    assert unit.pci < 40 and unit.machine_pci == was.pci and unit["flags"] == "corrected"
    assert store.sql("FROM latest_sections WHERE section_id = 'S1'").main_distress.tolist() == ["alligator"]
    assert set(store.sql("FROM unit_work WHERE route = 'A1' AND from_m = 0").work) >= {"fatigue", "too broken"}
    assert store.sql("FROM ltpp WHERE survey_id = 'A1-2026' AND distress = 'fatigue'").quantity.sum() == approx(70)
    pd.testing.assert_frame_equal(*(each.sql("FROM machine_units ORDER BY ALL") for each in (store, before)))
    row = store["corrections"].iloc[0]
    assert row[["author", "note", "matches", "from_m", "to_m"]].tolist() == [
        "auditor",
        "<b>seen on site</b>",
        True,
        approx(0),
        approx(60),
    ]
    assert give("add,A1-2026,,,a1,0,60,Alligator cracking,medium,70,").snapshot.name == store.snapshot.name


def test_cracks_are_removed_and_regraded_and_the_rest_keep_their_ids(copied, give):
    query = "FROM cracks WHERE survey_id = 'A1-2026' AND to_m < 60 ORDER BY crack_id"
    before = open_store(copied).sql(query).set_index("crack_id")
    gone, wider, sealed = before.index[before.length_m > 1][:3]
    store = give(f"remove,A1-2026,{gone}.0", f"regrade,A1-2026,{wider},,,,,,H", f"regrade,A1-2026,{sealed},,,,,,sealed")
    after = store.sql(query).set_index("crack_id")
    assert after.length_m.to_dict() == approx(before.length_m.drop(gone).to_dict())
    assert after.loc[[wider, sealed], ["severity", "sealed"]].values.tolist() == [["H", False], ["L", True]]
    assert store.sql(UNIT).long_trans_high_m[0] == approx(before.length_m[wider])


def test_on_a_road_driven_in_reverse_regions_are_changed_and_things_are_added_where_they_are_said_to_be(copied, give):
    region = open_store(copied).sql("FROM regions WHERE survey_id = 'B2' ORDER BY area_m2 DESC").iloc[0]
    rows = f"regrade,B2,,{region.region_id},,,,block,L", "add,B2,,,B2,2,,potholes,H,2", "add,B2,,,,1,4,edge,M,6"
    store = give(*rows)
    unit = store.sql("FROM units WHERE survey_id = 'B2'").iloc[0]
    assert (unit.block_low_m2, unit.potholes_high_count, unit.edge_medium_m) == approx((region.area_m2, 2, 6), 1e-3)
    assert store.sql("SELECT (from_m + to_m) / 2 AS m FROM regions WHERE kind = 'pothole'").m.mean() == approx(2, 0.01)
    store = give(f"remove,B2,,{region.region_id}")
    lost_m = unit.crack_length_m - store.sql("FROM units WHERE survey_id = 'B2'").crack_length_m[0]
    assert lost_m == approx(region.crack_length_m) and region.region_id not in store["regions"].region_id.tolist()


def test_a_table_of_spots_needs_no_column_for_their_ends(copied, tmp_path):
    (tmp_path / "spots.csv").write_text("action,survey_id,from_km,distress,severity,quantity\nadd,B2,0.005,pothole,M,1")
    row = correct(tmp_path / "spots.csv", copied).made.iloc[0]
    assert (row.from_m + row.to_m) / 2 == approx(5, abs=0.05)


def test_a_survey_can_be_opened_for_review_while_another_writer_publishes(copied):
    with ThreadPoolExecutor(1) as thread, lock(copied, "store"):
        assert thread.submit(SurveyRun, pin(copied), "B2").result(60).table("units").route.tolist() == ["B2"]


def test_an_excluded_stretch_is_not_seen(give):
    store = give("exclude,A1-2026,,,A1,10,16")
    assert store.sql(UNIT)[["coverage", "flags"]].values.tolist() == [[approx(0.9), "excluded"]]
    assert store.sql("FROM cracks WHERE survey_id = 'A1-2026' AND from_m > 10 AND to_m < 16").empty
    store = give("exclude,A1-2026,,,A1,0,60")
    assert store.sql("FROM latest_units WHERE route = 'A1' AND from_m = 0").survey_id.tolist() == ["A1-2025"]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("erase,A1-2026,1", "is not one of remove"),
        ("remove,A1-2062,1", "has no survey 'A1-2062'. Did you mean A1-202"),
        ("remove,A1-2026,9999", 'has no crack "9999"'),
        ("remove,A1-2026,1,,,100", "and not at 100 m"),
        ("regrade,A1-2026,1", "needs a severity"),
        ("add,A1-2026,,,B2,0,10,block,L,5", 'did not drive route "B2"'),
        ("add,A1-2026,,,A1,100,200,block,L,5", "It drove 0 to 120 m"),
        ("add,A1-2026,,,A1,0,10,block,L,50", "more than the lane has"),
        ("add,A1-2026,,,A1,0,10,rutting,L,5", "--observations"),
        ("exclude,A1-2026,,,A1,10", "needs a stretch"),
    ],
)
def test_a_bad_row_is_named_and_changes_nothing(surveyed, tmp_path, row, message):
    (tmp_path / "bad.csv").write_text(f"{HEADING}remove,A1-2026,0\n{row}\n")
    before = snapshot_names(surveyed)
    with pytest.raises(CrackkitError, match=f"line 3: .*{message}"):
        correct(tmp_path / "bad.csv", surveyed)
    assert snapshot_names(surveyed) == before and not (surveyed / "corrections").exists()
