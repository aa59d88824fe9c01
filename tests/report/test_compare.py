import pandas as pd
import pytest
import shapely

from crackkit.errors import CrackkitError
from crackkit.report.comparison import compare


def changes(store, **options):
    units = compare(store.path, **options).units.sort_values("from_m")
    return list(zip(units.from_m, units.change, units.verdict, strict=True))


@pytest.fixture
def three_years(store):
    store.add("2024", 2024, [100, 100, 100, 100])
    store.add("2025", 2025, [90, 80, 40, None])
    store.add("2026", 2026, [70, 78, 95, 90, 50])
    return store


def test_by_default_each_unit_is_set_against_its_last_score(three_years):
    assert changes(three_years) == [(0, -20, "worse"), (60, -2, "same"), (120, 55, "better"), (180, -10, "worse")]
    assert compare(three_years.path).unmatched_lane_km == 0.06


def test_dates_years_and_surveys_choose_the_sides(three_years):
    expected = [(0, -10, "same"), (60, -20, "worse"), (120, -60, "worse")]
    assert changes(three_years, dates=(2024, 2025), noise=10) == expected
    assert changes(three_years, dates=("2024-05-04", "2025-05-04"), noise=10) == expected
    assert changes(three_years, surveys=("2024", "2025"), noise=10) == expected
    assert changes(three_years, surveys=("2025", "2024"), noise=10) == expected


def test_only_common_ground_is_compared(store):
    store.add("old", 2025, [90, 80, 70], ends=[0, 60, 120, 200])
    store.add("new", 2026, [80, 80, 10], ends=[1, 60, 120, 150])
    store.add("next lane", 2026, [10], lane="2")
    assert changes(store) == [(1, -10, "worse"), (60, 0, "same")]


@pytest.mark.parametrize(("north_deg", "common"), [(0.0001, True), (0.001, False)])
def test_the_same_measures_in_another_place_are_not_common_ground(store, north_deg, common):
    for year, latitude in [(2025, 45), (2026, 45 + north_deg)]:
        line = shapely.LineString([(-30, latitude), (-30.001, latitude)])
        store.add(f"placed {year}", year, [2100 - year], geometry=line.wkb)
        store.add(f"unplaced {year}", year, [50], start=60, geometry=None)
    assert changes(store) == [(0, -1, "same")] * common + [(60, 0, "same")]


def test_ground_that_two_surveys_share_weighs_once(store):
    store.add("old", 2025, [90], ends=[0, 60])
    store.add("new", 2026, [30], ends=[20, 60])
    store.add("new", 2026, [36], ends=[20, 60])
    assert "0.06 lane-km of common ground.\npci went from 50.0 to 54.0" in str(compare(store.path, snapshots=(2, 3)))


def test_snapshots_tell_the_model_from_the_road(store):
    store.add("old", 2025, [90, 80])
    store.add("old", 2025, [82, 70], model="second")
    store.add("new", 2026, [62], model="second")
    comparison = compare(store.path, snapshots=(1, "current"))
    columns = ["change", "processing_change", "road_change", "verdict"]
    assert comparison.units[columns].to_numpy().tolist() == [[-28, -8, -20, "worse"], [-10, -10, 0, "processing"]]
    assert "changed: model" in str(comparison)
    assert "The road: -10.0. The processing: -9.0." in str(comparison)


def test_a_change_between_two_models_is_not_blamed_on_the_road(store):
    store.add("old", 2025, [90])
    store.add("new", 2026, [60], model="second")
    assert changes(store) == changes(store, snapshots=(1, 2)) == [(0, -30, "cause unknown")]


def test_the_change_is_that_of_pci(store):
    store.add("old", 2025, [90])
    store.add("new", 2026, [89], pci=55, pci_basis="images")
    assert changes(store) == [(0, -35, "worse")]
    assert "pci went from 90.0 to 55.0, and crack_pci from 90.0 to 89.0" in str(compare(store.path))


@pytest.mark.parametrize("basis", ["inspected", None])
def test_an_inspection_on_one_side_is_not_a_change_in_the_road(store, basis):
    store.add("old", 2025, [90, 90], pci=50, pci_basis=basis)
    store.add("new", 2026, [88, 70])
    assert changes(store) == [(0, 38, "cause unknown"), (60, 20, "worse")]
    assert compare(store.path).units.road_change.isna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"dates": (2019, 2020)}, "no unit has a score on both sides"),
        ({"dates": ("04/05/2025", 2026)}, "not a date"),
        ({"surveys": ("2025", "2027")}, "no survey '2027'"),
        ({"snapshots": (1, 9)}, "no snapshot '9'"),
        ({"dates": (2025, 2026), "snapshots": (1, 2)}, "one pair"),
    ],
)
def test_what_cannot_be_compared_is_named(three_years, options, message):
    with pytest.raises(CrackkitError, match=message):
        compare(three_years.path, **options)


def test_the_command_writes_the_largest_fall_first(three_years, cli, tmp_path):
    assert "from 77.5 to 83.2" in cli("compare", "--store", three_years.path, "--out", tmp_path / "changes.csv")
    written = pd.read_csv(tmp_path / "changes.csv")
    assert written.change.tolist() == [-20, -10, -2, 55]
    assert written.before_date[0] == "2025-05-04"
