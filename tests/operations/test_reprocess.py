import json
import os
import shutil
import time

import pandas as pd
import pytest

from crackkit import CrackkitError
from crackkit.condition.settings import ScoringSettings
from crackkit.flows import machines
from crackkit.store import setups
from crackkit.store.pruning import prune
from crackkit.store.publishing import rollback
from crackkit.store.snapshots import pin, snapshot_names
from crackkit.store.status import status

DULL, KEEN = pytest.approx(2.4, abs=0.1), pytest.approx(4.0, abs=0.15)


@pytest.fixture(autouse=True)
def two_surveys(jobs, deliver):
    deliver("A1"), deliver("B2")
    jobs.nightly()
    jobs.measured.clear()


@pytest.fixture
def lengths(table):
    return lambda: table("cracks").groupby("survey_id")["length_m"].sum().to_dict()


def test_a_new_model_is_one_snapshot_which_rollback_undoes(jobs, deliver, store, models, lengths):
    assert jobs.reprocess(model=models["keen"]).ok
    assert lengths() == {"A1": KEEN, "B2": KEEN} and snapshot_names(store) == ["000001", "000002"]
    assert not jobs.reprocess().published
    rollback(store)
    jobs.ingest(deliver("C3"))
    assert lengths() == {"A1": DULL, "B2": DULL, "C3": DULL}


def test_scoring_again_needs_no_images(jobs, inbox, store, table, tmp_path):
    (inbox / "A1" / "frames.csv").write_text("image,chainage_m\n" + "".join(f"{n}.jpg,{n}\n" for n in range(4)))
    jobs.nightly()
    shutil.rmtree(inbox)
    assert set(table("distresses")["severity"]) == {"M"}
    (tmp_path / "scoring.toml").write_text("width_limits_mm = [30, 75]")
    (tmp_path / "sections.csv").write_text("section_id,route,from_m,to_m\nS1,A1,0,100\n")
    assert jobs.reprocess(scoring=tmp_path / "scoring.toml").ok
    assert jobs.reprocess(sections=tmp_path / "sections.csv").ok
    assert set(table("distresses")["severity"]) == {"L"} and "S1" in set(table("sections")["section_id"])
    assert not jobs.measured and not any(survey.stale for survey in status(store).surveys)


@pytest.mark.slow
def test_new_sections_keep_the_centre_lines(jobs, store, tmp_path):
    line = {"type": "LineString", "coordinates": [[14, 50], [14, 50.01]]}
    roads = {
        "type": "FeatureCollection",
        "features": [{"type": "Feature", "properties": {"route": "A1"}, "geometry": line}],
    }
    (tmp_path / "roads.geojson").write_text(json.dumps(roads))
    (tmp_path / "sections.csv").write_text("section_id,route,from_m,to_m\nS1,A1,0,100\n")
    jobs.reprocess(network=tmp_path / "roads.geojson")
    jobs.reprocess(sections=tmp_path / "sections.csv")
    network = setups.load_scoring(store, pin(store).setup).network
    assert (network.lines["route"].tolist(), network.sections["section_id"].tolist()) == (["A1"], ["S1"])
    assert not jobs.reprocess(sections=tmp_path / "sections.csv").published


def test_a_trial_publishes_nothing_and_its_work_is_kept(jobs, store, models, lengths):
    summary = jobs.reprocess(model=models["keen"], routes=["B2"])
    trial = pd.read_parquet(pin(store, summary.snapshot).table("runs"))
    assert trial[["survey_id", "crack_length_m"]].values.tolist() == [["B2", KEEN]]
    assert lengths() == {"A1": DULL, "B2": DULL}
    with pytest.raises(CrackkitError, match="is a trial"):
        rollback(store, summary.snapshot)
    with pytest.raises(CrackkitError, match="no survey of route 'Z9'"):
        jobs.reprocess(routes=["Z9"])
    jobs.reprocess(model=models["keen"])
    assert len(jobs.measured) == 8


def test_it_stops_for_time_and_goes_on_the_next_night(jobs, store, models, lengths, monkeypatch):
    clock = time.monotonic
    with monkeypatch.context() as patch:
        patch.setattr(time, "monotonic", lambda: clock() + 3600 * any(p.parent.name == "B2" for p in jobs.measured))
        summary = jobs.reprocess(model=models["keen"], hours=0.5)
    assert not summary.published and "surveys done: 1" in str(status(store))
    assert lengths() == {"A1": DULL, "B2": DULL}
    assert jobs.reprocess(model=models["keen"]).ok
    assert lengths() == {"A1": KEEN, "B2": KEEN} and len(jobs.measured) == 8 and not status(store).failures


@pytest.mark.parametrize("how", ["deleted", "thinned", "overwritten"])
@pytest.mark.slow
def test_a_survey_whose_images_are_gone_keeps_its_results(jobs, deliver, inbox, store, models, lengths, how):
    {
        "deleted": lambda: shutil.rmtree(inbox / "A1"),
        "thinned": lambda: (inbox / "A1" / "2.jpg").unlink(),
        "overwritten": lambda: deliver("another road", folder=inbox / "A1"),
    }[how]()
    summary = jobs.reprocess(model=models["keen"])
    assert summary.published and "keeps its old results" in summary.failed["A1"]
    assert lengths() == {"A1": DULL, "B2": KEEN}
    assert [survey.survey_id for survey in status(store).surveys if survey.stale] == ["A1"]


def test_any_other_failure_holds_back_the_whole_network(jobs, inbox, models, lengths):
    (inbox / "A1" / "survey.toml").write_text("route = ")
    summary = jobs.reprocess(model=models["keen"])
    assert list(summary.failed) == ["A1"] and lengths() == {"A1": DULL, "B2": DULL}


def test_surveys_ingested_meanwhile_are_neither_blocked_nor_lost(jobs, deliver, models, lengths):
    def a_night_passes(path):
        if path.parent.name == "B2":
            jobs.before_frame = lambda path: None
            deliver("A1", range(4, 8)), deliver("C3")
            assert jobs.nightly().published

    jobs.before_frame = a_night_passes
    assert jobs.reprocess(model=models["keen"]).ok
    assert lengths() == {"A1": pytest.approx(8, abs=0.3), "B2": KEEN, "C3": KEEN}


@pytest.mark.slow
def test_an_ingest_overtaken_by_a_new_model_is_done_again_with_it(jobs, deliver, models, lengths):
    def the_model_changes(path):
        jobs.before_frame = lambda path: None
        jobs.reprocess(model=models["keen"])

    jobs.before_frame = the_model_changes
    jobs.ingest(deliver("C3"))
    assert lengths() == {"A1": KEEN, "B2": KEEN, "C3": KEEN}


@pytest.mark.parametrize(("stage", "measured", "assemblies"), [("frames", 8, 4), ("assemble", 0, 4), ("score", 0, 2)])
@pytest.mark.slow
def test_a_release_redoes_the_stage_that_it_changed_and_those_after(
    jobs, store, raise_version, stage, measured, assemblies
):
    raise_version(stage)
    assert [survey.stale for survey in status(store).surveys] == [True, True]
    assert jobs.nightly().unchanged == 2
    assert jobs.reprocess().published and not any(survey.stale for survey in status(store).surveys)
    assert [len(jobs.measured), *(len(list(store.glob(f"{part}/*"))) for part in ("assemblies", "runs"))] == [
        measured,
        assemblies,
        4,
    ]


def test_a_release_that_changes_only_scoring_reads_no_image(jobs, inbox, raise_version):
    shutil.rmtree(inbox)
    raise_version("score")
    summary = jobs.reprocess()
    assert summary.ok and [survey.outcome for survey in summary.surveys] == ["reprocessed"] * 2


def test_a_survey_never_mixes_devices_and_another_device_makes_nothing_stale(jobs, deliver, inbox, store, monkeypatch):
    monkeypatch.setattr(machines, "resolve_device", lambda device: "cuda")
    assert not jobs.reprocess().published
    settings = inbox / "B2" / "survey.toml"
    settings.write_text(f"date = 2026-05-04\n{settings.read_text()}")
    deliver("A1", [4])
    assert jobs.nightly().published
    assert sorted(f"{path.parent.name}/{path.stem}" for path in jobs.measured) == [f"A1/{n}" for n in range(5)]
    assert {name: entry.device for name, entry in pin(store).surveys.items()} == {"A1": "cuda", "B2": "cpu"}


def test_pruning_keeps_what_is_current_previous_or_recent(jobs, deliver, store, models, results, monkeypatch):
    jobs.reprocess(model=models["keen"])
    for length_m in (40, 50):
        jobs.reprocess(scoring=ScoringSettings(unit_length_m=length_m))
    (store / "runs" / "my notes.txt").touch()
    before, clock = results(store), time.time
    monkeypatch.setattr(time, "time", lambda: clock() + 29 * 86_400)
    assert prune(store) == []

    monkeypatch.setattr(time, "time", lambda: clock() + 31 * 86_400)
    assert prune(store) == ["000001", "000002"]
    counts = {
        name: len(list((store / name).iterdir())) for name in ("inputs", "measured", "assemblies", "runs", "drafts")
    }
    assert counts == {"inputs": 1, "measured": 2, "assemblies": 2, "runs": 5, "drafts": 0}
    assert results(store) == before
    rollback(store)
    jobs.measured.clear()
    jobs.ingest(deliver("A1", [4]))
    assert len(jobs.measured) == 1 and jobs.reprocess(scoring=ScoringSettings()).ok


def test_an_old_snapshot_is_kept_from_when_it_was_replaced(jobs, deliver, store):
    os.utime(store / "snapshots" / "000001", (0, 0))
    jobs.ingest(deliver("C3")), jobs.ingest(deliver("D4"))
    assert prune(store, keep_days=1) == []
