import json
import os
import shutil

import duckdb
import pyarrow.parquet as pq
import pytest

from crackkit import CrackkitError
from crackkit.condition.settings import ScoringSettings
from crackkit.store.schemas import SCHEMAS
from crackkit.store.snapshots import FORMAT, pin, snapshot_names


def files_in(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


def test_a_survey_becomes_tables_that_any_reader_can_open(jobs, deliver, store, table):
    summary = jobs.ingest(deliver("A1"))

    images = table("images")
    assert images["image"].tolist() == ["0.jpg", "1.jpg", "2.jpg", "3.jpg"]
    assert images["chainage_m"].tolist() == [0, 1, 2, 3]
    assert images["crack_length_m"].tolist() == pytest.approx([0.6] * 4, abs=0.02)
    assert duckdb.sql(f"SELECT kind, count(*) FROM '{store}/current/cracks/*.parquet' GROUP BY 1").fetchall() == [
        ("transverse", 4)
    ]
    assert "A1 (new): 4 frames, 0 rejected, 0.004 km, 2.4 m of crack" in str(summary)
    assert (store / "CURRENT").read_text() == "snapshots/000001"
    for name, schema in SCHEMAS.items():
        (file,) = (store / "current" / name).iterdir()
        assert pq.read_schema(file).equals(schema)
    assert (table("runs").filter(regex="_s$") > 0).all(axis=None)


def test_ingesting_again_changes_nothing(jobs, deliver, store):
    folder = deliver("A1")
    jobs.ingest(folder)
    before = files_in(store), files_in(folder)
    assert "A1 (unchanged): 4 frames" in str(jobs.ingest(folder))
    assert (files_in(store), files_in(folder)) == before


def test_an_unreadable_frame_is_rejected_and_its_measures_are_null(jobs, deliver, table):
    folder = deliver("A1")
    os.truncate(folder / "2.jpg", 2000)
    summary = jobs.ingest(folder)
    images = table("images")
    assert images["status"].tolist() == ["ok", "ok", "rejected", "ok"]
    assert images.loc[2, ["crack_count", "crack_length_m"]].isna().all()
    assert summary.ok and "rejected: 2.jpg: damaged file" in str(summary)


def test_a_survey_with_no_usable_frame_has_no_figures_and_is_replaced_when_redelivered(jobs, deliver, table):
    folder = deliver("A1")
    for image in folder.glob("*.jpg"):
        image.write_bytes(b"")
    assert "4 rejected, no road seen" in str(jobs.ingest(folder))
    assert table("units")["crack_pci"].isna().all()
    jobs.ingest(deliver("A1"))
    assert table("runs")[["survey_id", "frames_rejected"]].values.tolist() == [["A1", 0]]


def test_bad_input_is_refused_before_a_store_is_made(jobs, deliver, inbox, store):
    (inbox / "empty").mkdir()
    (deliver("unscaled") / "survey.toml").unlink()
    for name, cause in {"missing": "no such folder", "empty": "no pictures", "unscaled": "--mm-per-px"}.items():
        with pytest.raises(CrackkitError, match=cause):
            jobs.ingest(inbox / name)
    with pytest.raises(CrackkitError, match="no model"):
        jobs.ingest(deliver("A1"), model="nonesuch")
    with pytest.raises(CrackkitError, match="inside the survey's folder"):
        jobs.ingest(inbox / "A1", inbox / "A1" / "store")
    assert not store.exists()


def test_late_and_repaired_frames_cost_only_their_own_work(jobs, deliver, store, results, tmp_path):
    folder = deliver("A1")
    os.truncate(folder / "1.jpg", 2000)
    jobs.ingest(folder)
    jobs.measured.clear()
    jobs.ingest(deliver("A1", [1, 4, 5]))
    assert sorted(path.name for path in jobs.measured) == ["1.jpg", "4.jpg", "5.jpg"]
    jobs.ingest(folder, tmp_path / "clean")
    assert results(store) == results(tmp_path / "clean")


def test_a_corrected_description_measures_nothing_again_but_a_corrected_scale_does(jobs, deliver, table):
    folder = deliver("A1")
    jobs.ingest(folder)
    (folder / "survey.toml").write_text('route = "B2"\n[camera]\nmm_per_px = 4\nspacing_m = 1.5\n')
    jobs.ingest(folder)
    assert len(jobs.measured) == 4
    assert set(table("units")["route"]) == {"B2"} and table("images")["chainage_m"].max() == 4.5
    jobs.ingest(folder, mm_per_px=2)
    assert table("images")["crack_length_m"].tolist() == pytest.approx([0.3] * 4, abs=0.02)


def test_a_scale_given_once_is_remembered_until_the_folder_has_its_own(jobs, deliver, table):
    folder = deliver("A1")
    (folder / "survey.toml").write_text("")
    jobs.ingest(folder, mm_per_px=2)
    jobs.ingest(deliver("A1", [4]))
    assert table("images")["width_m"].tolist() == [0.5] * 5
    (folder / "survey.toml").write_text("[camera]\nmm_per_px = 4")
    jobs.ingest(folder)
    assert table("images")["width_m"].tolist() == [1] * 5


def test_a_moved_survey_keeps_its_id_and_is_not_measured_again(jobs, deliver, inbox, store, table, results):
    jobs.ingest(deliver("A1"))
    before = results(store)
    shutil.copytree(inbox / "A1", inbox / "archive" / "may", copy_function=shutil.copy)
    shutil.rmtree(inbox / "A1")
    assert jobs.ingest(inbox / "archive" / "may").surveys[0].outcome == "moved"
    assert results(store) == before and len(jobs.measured) == 4
    assert table("runs")["source"].tolist() == [str(inbox / "archive" / "may")]


def test_renamed_frames_are_still_the_same_survey(jobs, deliver, inbox, table):
    jobs.ingest(deliver("A1"))
    for image in list(deliver("A1", folder=inbox / "other").glob("*.jpg")):
        image.rename(image.with_name(f"F_{image.name}"))
    jobs.ingest(inbox / "other")
    assert table("images")["survey_id"].tolist() == ["A1"] * 4 and len(jobs.measured) == 4


@pytest.mark.parametrize("same_place", [True, False])
def test_another_survey_under_a_taken_name_gets_a_suffix(jobs, deliver, inbox, table, same_place):
    jobs.ingest(deliver("north", folder=inbox / "run"))
    (inbox / "run" / "survey.toml").unlink()
    second = deliver("south", folder=inbox / "run" if same_place else inbox / "june" / "run")
    survey_id = jobs.ingest(second).surveys[0].survey_id
    assert table("images")["survey_id"].value_counts().to_dict() == {"run": 4, survey_id: 4}
    assert survey_id.startswith("run-") and jobs.ingest(second).surveys[0].outcome == "unchanged"


def test_a_few_frames_copied_out_do_not_replace_their_survey(jobs, deliver, inbox, table):
    jobs.ingest(deliver("A1", range(8)))
    jobs.ingest(deliver("A1", range(2), inbox / "sample"))
    jobs.ingest(deliver("A1", range(6), inbox / "most"))
    assert table("images")["survey_id"].value_counts().to_dict() == {"A1": 8}


@pytest.mark.parametrize("name", ["007", "_x=1 [a]*'", "Ústí", os.fsdecode(b"caf\xe9")])
@pytest.mark.slow
def test_odd_names_stay_text(jobs, deliver, inbox, table, name):
    folder = deliver("A1", folder=inbox / name)
    (folder / "3.jpg").rename(folder / f"3{name}.jpg")
    jobs.ingest(folder)
    shown = name.replace("\udce9", "\\xe9")
    assert set(table("cracks")["survey_id"]) == {shown} and f"3{shown}.jpg" in set(table("images")["image"])
    assert jobs.nightly().unchanged == 1


def test_the_store_keeps_its_model_and_refuses_another(jobs, deliver, models, table, tmp_path):
    jobs.ingest(deliver("A1"), model=shutil.copy(models["keen"], tmp_path / "mine.safetensors"))
    (tmp_path / "mine.safetensors").unlink()
    jobs.ingest(deliver("B2"))
    assert table("runs")["crack_length_m"].tolist() == pytest.approx([4, 4], abs=0.15)
    with pytest.raises(CrackkitError, match="reprocess --model"):
        jobs.ingest(deliver("C3"), model=models["dull"])
    with pytest.raises(CrackkitError, match="reprocess --scoring"):
        jobs.ingest(deliver("C3"), scoring=ScoringSettings(unit_length_m=50))


def test_a_store_of_a_newer_format_is_refused(jobs, deliver, store):
    jobs.ingest(deliver("A1"))
    manifest = store / "current" / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format": FORMAT + 1}))
    for job in (lambda: jobs.ingest(deliver("B2")), jobs.nightly, jobs.reprocess, lambda: pin(store)):
        with pytest.raises(CrackkitError, match="Upgrade crackkit"):
            job()
    assert snapshot_names(store) == ["000001"]


def test_the_tables_folder_is_not_taken_for_a_new_store(jobs, deliver, store):
    jobs.ingest(deliver("A1"))
    with pytest.raises(CrackkitError, match="Give the store itself"):
        jobs.ingest(deliver("B2"), store / "current")


def test_a_store_copied_without_its_links_goes_on_working(jobs, deliver, store, table, tmp_path):
    jobs.ingest(deliver("A1"))
    copy = shutil.copytree(store, tmp_path / "copy")
    shutil.rmtree(store)
    jobs.ingest(deliver("B2"), copy)
    assert table("runs", copy)["survey_id"].tolist() == ["A1", "B2"]
