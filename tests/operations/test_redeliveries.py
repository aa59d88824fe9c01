"""Whatever is done to the folders, no result is lost and no frame counts twice."""

import json
import shutil

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from crackkit import CrackkitError
from crackkit.detect import model_file
from crackkit.store.snapshots import pin


@pytest.fixture
def held(table):
    """Frames in the store, by route."""

    def count(**where):
        routes = table("units", **where).groupby("survey_id")["route"].first()
        return table("images", **where)["survey_id"].map(routes).value_counts().to_dict()

    return count


def reroute(folder, route):
    (folder / "survey.toml").write_text(f'route = "{route}"\n[camera]\nmm_per_px = 4\nspacing_m = 1\n')


def delete(folder, numbers):
    for number in numbers:
        (folder / f"{number}.jpg").unlink()


def test_results_stay_as_frames_are_deleted(jobs, deliver, store, results):
    folder = deliver("A1", range(8))
    rows = "".join(f"{number}.jpg,{100 + number},50.{number:05},14\n" for number in range(8))
    (folder / "frames.csv").write_text(f"image,chainage_m,latitude,longitude\n{rows}")
    jobs.nightly()
    before = results(store)
    for numbers in ([3], [0, 1, 2, 4, 5, 7], [6]):
        delete(folder, numbers)
        assert jobs.nightly().ok and results(store) == before
        assert jobs.nightly().unchanged == 1


@pytest.mark.parametrize("change", ["route", "frames"])
@pytest.mark.slow
def test_a_thinned_folder_that_changes_is_refused_unless_it_is_to_replace(jobs, deliver, held, change):
    jobs.ingest(folder := deliver("A1", range(8)))
    delete(folder, range(6))
    reroute(folder, "B2") if change == "route" else deliver("A1", [8])
    assert f"differs in its {change}" in jobs.nightly().failed[str(folder)] and held() == {"A1": 8}
    jobs.ingest(folder, replace=True)
    assert held() == ({"B2": 2} if change == "route" else {"A1": 3})


@pytest.mark.parametrize("frames", [2, 6])
@pytest.mark.slow
def test_a_shorter_drive_copied_over_a_survey_is_another_survey(jobs, deliver, held, models, frames):
    jobs.ingest(folder := deliver("A1", range(8)))
    reroute(deliver("B2", range(frames), folder), "B2")
    assert jobs.nightly().ok and held() == {"A1": 8, "B2": frames}
    (folder / "notes.txt").touch()
    assert jobs.nightly().ok and held() == {"A1": 8, "B2": frames}
    assert list(jobs.reprocess(model=models["keen"]).failed) == ["A1"] and held() == {"A1": 8, "B2": frames}


def test_a_drive_copied_in_beside_a_survey_is_refused(jobs, deliver, held):
    jobs.ingest(folder := deliver("A1"))
    reroute(deliver("B2", [10, 11], folder), "B2")
    assert "empty folder" in jobs.nightly().failed[str(folder)] and held() == {"A1": 4}


@pytest.mark.parametrize("released", [False, True])
def test_a_correction_is_taken_and_the_old_folder_does_not_undo_it(jobs, deliver, inbox, store, held, models, released):
    jobs.ingest(old := deliver("A1", range(6)))
    reroute(new := deliver("A1", range(5), inbox / "corrected"), "B2")
    assert jobs.nightly().surveys[0].outcome == "changed" and held() == {"B2": 5}
    if released:
        manifest = pin(store).manifest
        del manifest["surveys"]["A1"]["described"]
        (store / "current" / "manifest.json").write_text(json.dumps(manifest))
    delete(old, [5])
    (old / "notes.txt").touch()
    assert jobs.nightly().ok and held() == {"B2": 5}
    shutil.rmtree(new)
    old = old.rename(inbox / "archived")
    assert jobs.nightly().ok and held() == {"B2": 5}
    jobs.reprocess(model=models["keen"])
    assert held() == {"B2": 5}
    reroute(old, "C3")
    assert jobs.nightly().ok and held() == {"C3": 5}


@pytest.mark.slow
def test_a_stray_file_does_not_undo_a_correction_that_dropped_a_frame(jobs, deliver, inbox, held):
    jobs.ingest(old := deliver("A1", range(6)))
    reroute(deliver("A1", range(5), inbox / "corrected"), "B2")
    jobs.nightly()
    (old / "notes.txt").touch()
    assert jobs.nightly().ok and held() == {"B2": 5}


@settings(max_examples=3, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(cut=st.integers(1, 7), keep_whole=st.booleans())
@pytest.mark.slow
def test_a_survey_split_in_two_counts_once(jobs, deliver, held, tmp_path_factory, cut, keep_whole):
    root = tmp_path_factory.mktemp("split")
    jobs.ingest(deliver("A1", range(8), root / "whole"), root / "store")
    if not keep_whole:
        shutil.rmtree(root / "whole")
    for name, frames in {"first": range(cut), "second": range(cut, 8)}.items():
        jobs.ingest(deliver("A1", frames, root / name), root / "store")
    assert held(of=root / "store") == {"A1": 8}


@pytest.mark.slow
def test_parts_delivered_again_as_a_whole_count_once(jobs, deliver, inbox, held, table):
    for name, frames in {"first": range(4), "second": range(4, 8), "whole": range(8)}.items():
        folder = deliver("A1", frames, inbox / name)
        (folder / "frames.csv").write_text("image,chainage_m\n" + "".join(f"{n}.jpg,{n}\n" for n in frames))
        assert jobs.nightly().ok
    assert held() == {"A1": 8} and len(table("runs")) == 1 and jobs.nightly().unchanged == 3


@pytest.mark.slow
def test_a_night_s_scale_is_only_for_folders_without_one(jobs, deliver, inbox, table):
    def widths():
        return table("images").groupby("survey_id")["width_m"].first().to_dict()

    for name in ("given", "bare"):
        (deliver(name) / "survey.toml").write_text(f'route = "{name}"')
    jobs.ingest(deliver("stated")), jobs.ingest(inbox / "given", mm_per_px=3)
    jobs.ingest(deliver("overridden"), mm_per_px=5)
    assert jobs.nightly(mm_per_px=8).unchanged == 3
    for folder in inbox.iterdir():
        (folder / "notes.txt").touch()
    (inbox / "given").rename(inbox / "moved")
    jobs.nightly(mm_per_px=6)
    assert widths() == {"stated": 1, "given": 0.75, "overridden": 1.25, "bare": 1.5}
    assert jobs.nightly(mm_per_px=6).unchanged == 4


def test_a_scale_ten_times_out_is_refused_before_any_work(jobs, deliver, store):
    with pytest.raises(CrackkitError, match=r"a road 0\.10 m wide"):
        jobs.ingest(deliver("A1"), mm_per_px=0.4)
    assert not store.exists()


def test_a_schedule_that_names_a_shipped_model_outlives_an_upgrade(jobs, deliver, models, table, monkeypatch):
    resolve = model_file.resolve_model
    for route, release in {"A1": "dull", "B2": "keen"}.items():
        monkeypatch.setattr(model_file, "resolve_model", lambda name, release=release: resolve(models[release]))
        deliver(route)
        summary = jobs.nightly(model="survey")
    assert summary.ok and "newer model survey" in str(summary)
    assert table("runs")["crack_length_m"].tolist() == pytest.approx([2.4, 2.4], abs=0.1)


def test_a_folder_nested_very_deep_stops_nothing(jobs, deliver, table):
    deliver("B2")
    path = top = deliver("A1")
    for _ in range(1100):
        (path := path / "d").mkdir()
    try:
        assert jobs.nightly().ok and len(table("runs")) == 2
    finally:
        while path != top:  # too deep for shutil.rmtree
            path.rmdir()
            path = path.parent
