import pytest
import shapely
from pytest import approx

from crackkit import compare, open_store
from crackkit.store.snapshots import pin
from crackkit.store.summary import Summary


def trend(store):
    (row,) = open_store(store.path)["section_trends"].itertuples()
    return row


def test_a_section_has_a_score_for_each_year_and_its_points_lost(store):
    for year, pci in {2022: 95, 2023: 90, 2025: 80}.items():
        store.add(str(year), year, [pci + 2, pci - 2])
    years = open_store(store.path).sql("FROM section_years ORDER BY year")
    assert years[["year", "pci"]].to_numpy().tolist() == [[2022, 95], [2023, 90], [2025, 80]]
    assert (trend(store).points_lost_a_year, trend(store).before_pci, trend(store).change) == (5, 90, -10)


def test_driving_another_part_of_a_section_is_no_change(store):
    store.add("whole", 2025, [100, 40])
    store.add("part", 2026, [38], start=60)
    assert (trend(store).points_lost_a_year, trend(store).compared_lane_km) == approx((2, 0.06))


def test_one_year_gives_no_trend(store):
    store.add("a", 2026, [80])
    assert open_store(store.path)["section_trends"].points_lost_a_year.isna().tolist() == [True]


def test_an_inspection_in_one_year_alone_is_no_fall(store):
    store.add("a", 2025, [80])
    store.add("b", 2026, [77], pci=40, pci_basis="inspected")
    assert trend(store).points_lost_a_year == 3


def test_work_explains_a_rise_and_starts_the_trend_again(store):
    store.record_work("S1,2023-08-01,Overlay,", "S1,2024-08-01,Another street's,B2", "S9,2020-01-01,Patching,")
    for year, pci in {2022: 60, 2023: 45, 2024: 100, 2025: 97}.items():
        store.add(str(year), year, [pci])
    assert (trend(store).points_lost_a_year, trend(store).work) == (3, "Overlay")
    assert open_store(store.path).sql("FROM section_years ORDER BY year").work.fillna("").tolist() == [
        "",
        "",
        "Overlay",
        "",
    ]
    assert compare(store.path, dates=[2023, 2024]).units[["verdict", "work"]].to_numpy().tolist() == [
        ["better", "Overlay"]
    ]
    summary = Summary(store.path)
    summary.note_publication(pin(store.path), [])
    assert summary.notes == ['Rows of recorded work in no known section, such as "S1": 2.']


@pytest.mark.parametrize("other", [{"model": "older"}, {"geometry": shapely.LineString([(14, 50), (14.001, 50)]).wkb}])
def test_another_models_score_or_another_places_gives_no_trend(store, other):
    store.add("a", 2025, [95], **other)
    store.add("b", 2026, [60])
    assert open_store(store.path)["section_trends"][["points_lost_a_year", "change"]].isna().all(axis=None)


def test_years_whose_units_were_cut_differently_are_compared(store):
    store.add("a", 2025, [90, 70], ends=[0, 80, 120])
    store.add("b", 2026, [85, 65])
    assert trend(store).points_lost_a_year == 5
