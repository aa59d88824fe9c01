"""One survey hides another only when it is the same road and is known to be newer, and the summary then says so."""

import os
import shutil

import pytest

from crackkit import CrackkitError
from crackkit.sources import settings
from crackkit.store import keys, stages
from crackkit.store.reader import open_store


@pytest.fixture
def drive(deliver):
    """Four metres of route A1. `north_m` gives it positions, and `from_m` chainage."""

    def write(name, date=None, north_m=None, from_m=None, road='route = "A1"'):
        folder = deliver(name)
        dated = f"date = {date}" if date else ""
        (folder / "survey.toml").write_text(f"{road}\n{dated}\n[camera]\nmm_per_px = 4\nspacing_m = 1\n")
        if north_m is not None:
            rows = (f"{n}.jpg,{50 + (north_m + n) / 111_200:.8f},14\n" for n in range(4))
            (folder / "frames.csv").write_text("image,latitude,longitude\n" + "".join(rows))
        if from_m is not None:
            (folder / "frames.csv").write_text(
                "image,chainage_m\n" + "".join(f"{n}.jpg,{from_m + n}\n" for n in range(4))
            )
        return folder

    return write


@pytest.fixture
def counted(store):
    return lambda: sorted(open_store(store).sql("SELECT survey_id FROM latest_units")["survey_id"])


@pytest.mark.parametrize(
    ("first", "second", "cause"),
    [
        ({"date": "2025-05-04"}, {"date": "2025-05-05"}, "two parts of the route"),
        ({}, {}, "two parts of the route"),
        ({"date": "2024-05-04", "north_m": 0}, {"date": "2025-05-04", "north_m": 5000}, "different road"),
        ({"date": "2024-05-04", "from_m": 0}, {"from_m": 0}, "which is newer"),
        ({"from_m": 0}, {"date": "2024-05-04", "from_m": 0}, "which is newer"),
        ({"north_m": 0}, {"north_m": 1}, "which is newer"),
    ],
)
def test_a_survey_that_might_hide_another_is_refused(jobs, drive, counted, first, second, cause):
    jobs.ingest(drive("first", **first))
    with pytest.raises(CrackkitError, match=cause):
        jobs.ingest(drive("second", **second))
    assert counted() == ["first"]


def test_a_refused_survey_is_taken_once_both_are_placed(jobs, drive, counted):
    drive("first"), drive("second")
    assert not jobs.nightly().ok
    drive("first", "2025-05-04", from_m=0), drive("second", "2025-05-04", from_m=4)
    summary = jobs.nightly()
    assert counted() == ["first", "second"] and "supersedes" not in str(summary)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("old_date", "place"), [("2024-05-04", {}), ("2025-05-03", {"north_m": 0})])
@pytest.mark.slow
def test_the_summary_says_which_survey_counts(jobs, drive, counted, order, old_date, place):
    for folder in [drive("old", old_date, **place), drive("new", "2025-05-04", **place)][::order]:
        summary = jobs.ingest(folder)
    assert f"new (2025-05-04) supersedes old ({old_date}) on 0.004 km of A1." in summary.notes
    assert counted() == ["new"]


def test_an_undated_survey_gives_way_to_one_driven_after_its_files_were_written(jobs, drive, counted):
    for image in (old := drive("old", from_m=0)).glob("*.jpg"):
        os.utime(image, (1.6e9, 1.6e9))
    jobs.ingest(old), jobs.ingest(drive("new", "2025-05-04", from_m=0))
    assert counted() == ["new"]


@pytest.mark.slow
def test_a_road_counts_once_however_it_is_spelt(jobs, drive, counted, table, raise_version):
    spellings = [("A1", "Northbound", "1"), ("a1", "northbound", "01"), ("a-1", "NB", "Lane 1")]
    for year, (route, direction, lane) in enumerate(spellings, 2023):
        drive(str(year), f"{year}-05-04", road=f'route = "{route}"\ndirection = "{direction}"\nlane = "{lane}"')
        assert jobs.nightly().ok
    raise_version("frames")
    assert counted() == ["2025"] and jobs.reprocess().published and counted() == ["2025"]
    assert set(table("units")["unit_id"]) == {"A1/Northbound/1/0-4"}


@pytest.mark.parametrize("images_kept", [True, False])
@pytest.mark.slow
def test_lanes_01_and_1_of_a_released_store_become_one(
    jobs, deliver, inbox, store, monkeypatch, raise_version, images_kept
):
    def drive(name, lane, year):
        text = f'route = "A1"\nlane = "{lane}"\ndate = {year}-05-04\n[camera]\nmm_per_px = 4\nspacing_m = 1'
        (deliver(name, range(2)) / "survey.toml").write_text(text)
        jobs.ingest(inbox / name)

    with monkeypatch.context() as released:  # it stored a lane as it was typed
        released.setitem(keys.VERSIONS, "frames", 0)
        released.setattr(settings, "plain_lane", lambda lane: lane)
        released.setattr(stages, "usual_spelling", lambda store, surveys, road: dict(road))
        drive("first", "01", 2023), drive("second", "1", 2024)
    assert sorted(open_store(store)["latest_units"]["lane"]) == ["01", "1"]
    raise_version("frames"), raise_version("score")
    drive("third", "01", 2025)
    if not images_kept:
        shutil.rmtree(inbox)
    assert jobs.reprocess().published
    assert open_store(store)["latest_units"][["survey_id", "lane"]].values.tolist() == [["third", "1"]]
