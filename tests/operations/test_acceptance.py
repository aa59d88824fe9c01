"""Surveys that are held, withdrawn or control runs, and corrections that outlast what is done to a store."""

import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pandas as pd
import pytest
from pytest import approx

import crackkit
from crackkit import CrackkitError, accept, correct, open_store, repeatability, rollback, status, withdraw
from crackkit.flows import nightly
from crackkit.store.pruning import prune
from crackkit.store.snapshots import snapshot_names


@pytest.fixture
def drive(deliver, inbox):
    """Four metres of route A1, which are photographed afresh for each name."""

    def write(name, year, change=None, settings=""):
        folder = deliver(name)
        camera = "[camera]\nmm_per_px = 4\n"
        (folder / "survey.toml").write_text(f'route = "A1"\ndate = {year}-05-04\n{settings}\n{camera}')
        (folder / "frames.csv").write_text("image,chainage_m\n" + "".join(f"{n}.jpg,{n}\n" for n in range(4)))
        for path in folder.glob("*.jpg") if change else ():
            cv2.imwrite(path, change(cv2.imread(path, cv2.IMREAD_GRAYSCALE)))
        return folder

    return write


def mended(grey):
    return np.where(cv2.dilate((grey < 70).view(np.uint8), np.ones((5, 5))), np.roll(grey, 30, axis=0), grey)


def blurred(grey):
    return cv2.GaussianBlur(grey, (0, 0), 1)


def states(store):
    return dict(open_store(store).sql("SELECT survey_id, state FROM surveys").values)


def latest(store):
    reader = open_store(store)
    views = [name for name in reader.names if name.startswith("latest_") or name in ("work_list", "drive_again")]
    return {name: reader.sql(f"FROM {name} ORDER BY ALL").to_csv() for name in views}


@pytest.mark.parametrize(("change", "cause"), [(mended, "crack_pci rose from"), (blurred, "% of the detail")])
def test_a_survey_that_cannot_be_believed_is_held_until_it_is_accepted(jobs, drive, store, monkeypatch, change, cause):
    told = []
    monkeypatch.setattr(nightly, "notify", lambda title, text, kind: told.append(text))
    drive("old", 2025), jobs.nightly()
    before, folder = latest(store), drive("new", 2026, change)
    summary = jobs.nightly()
    assert summary.ok and states(store) == {"old": "accepted", "new": "held"} and latest(store) == before
    assert all("new" in text and cause in text for text in (str(summary), *told, str(status(store)))) and told
    assert len(open_store(store).sql("FROM units WHERE survey_id = 'new'")) == 1

    accept("new", store, reason="resurfaced", author="inspector")
    (folder / "survey.toml").write_text((folder / "survey.toml").read_text().replace("05-04", "05-05"))
    assert jobs.nightly().published and open_store(store)["latest_units"].survey_id.tolist() == ["new"]
    row = pd.read_parquet(store / "current/surveys").set_index("survey_id").loc["new"]
    assert row[["state", "reason", "author"]].tolist() == ["accepted", "resurfaced", "inspector"]


def test_recorded_work_explains_a_rise(jobs, drive, store, tmp_path):
    (tmp_path / "sections.csv").write_text("section_id,route,from_m,to_m\nS1,A1,0,40\n")
    (tmp_path / "work.csv").write_text("Section;Date;Treatment\nS1;23.9.2025;resurface\n")
    drive("old", 2025), drive("new", 2026, mended)
    jobs.nightly(sections=tmp_path / "sections.csv", work=tmp_path / "work.csv")
    assert set(states(store).values()) == {"accepted"}


def test_a_withdrawal_lasts(jobs, drive, store, models, inbox):
    drive("old", 2025), drive("new", 2026), jobs.nightly()
    withdraw("new", store)
    shutil.copytree(inbox / "new", inbox / "again"), shutil.rmtree(inbox / "new")
    assert jobs.nightly().ok and jobs.reprocess(model=models["keen"]).ok
    assert states(store) == {"old": "accepted", "new": "withdrawn"}
    assert open_store(store)["latest_cracks"].survey_id.unique().tolist() == ["old"]
    with pytest.raises(CrackkitError, match="Did you mean new"):
        withdraw("neww", store)


def test_control_runs_never_count_and_are_compared(jobs, drive, store):
    for name, change in {"one": None, "two": None, "three": mended}.items():
        drive(name, 2026, change, "control = true")
    assert jobs.nightly().ok and set(states(store).values()) == {"control"} and open_store(store)["latest_units"].empty
    assert repeatability(store, ["one", "two"]).ok
    every = repeatability(store)
    pci = every.runs.query("measure == 'pci'").value
    row = every.measures.set_index("measure").loc["pci"]
    assert len(pci) == 3 and (row.spread, row.verdict) == (approx(100 - pci.mean()), "fail") and not every.ok


@pytest.fixture
def typed(tmp_path):
    def write(*rows, name="corrections.csv"):
        heading = "action,survey_id,crack_id,route,from_m,to_m,distress,severity,quantity\n"
        (tmp_path / name).write_text(heading + "\n".join(rows))
        return tmp_path / name

    return write


def cracks_at(store):
    cracks = open_store(store).sql("FROM cracks WHERE length_m > 0.5 ORDER BY from_m")
    return cracks.from_m.astype(int).tolist()


def test_corrections_follow_the_pictures_through_a_new_model_new_sections_and_new_positions(
    jobs, drive, store, models, typed, tmp_path
):
    folder = drive("s", 2026)
    jobs.nightly()
    (false,) = open_store(store).sql("FROM cracks WHERE from_m BETWEEN 1 AND 2").crack_id
    correct(typed(f"remove,s,{false}", "add,s,,A1,3,4,patching,H,0.2"), store)
    (tmp_path / "sections.csv").write_text("section_id,route,from_m,to_m\nS1,A1,0,200\n")
    assert jobs.reprocess(model=models["keen"], sections=tmp_path / "sections.csv").ok and cracks_at(store) == [0, 2, 3]

    (folder / "frames.csv").write_text("image,chainage_m\n" + "".join(f"{n}.jpg,{100 + 2 * n}\n" for n in range(4)))
    assert jobs.nightly().ok and cracks_at(store) == [100, 104, 106]
    reader = open_store(store)
    assert reader["corrections"].matches.all() and reader["regions"].from_m.astype(int).tolist() == [106]
    assert len(reader["machine_cracks"]) == len(reader["cracks"]) + 1 and reader["machine_regions"].empty


def test_a_correction_whose_crack_is_gone_is_listed_and_comes_back_with_it(jobs, drive, store, models, typed):
    drive("s", 2026), jobs.nightly(model=models["keen"])
    faint = open_store(store).sql("FROM cracks WHERE length_m < 0.5").crack_id[0]
    correct(typed(f"remove,s,{faint}"), store)
    assert "corrections that no longer match: 1" in str(jobs.reprocess(model=models["dull"]))
    assert cracks_at(store) == [0, 1, 2, 3] and open_store(store)["corrections"].matches.tolist() == [False]
    assert jobs.reprocess(model=models["keen"]).ok and len(open_store(store)["cracks"]) == 7


def test_no_correction_is_lost_to_another_writer_a_rollback_or_pruning(jobs, drive, store, typed):
    drive("s", 2026), jobs.nightly()
    files = [typed(f"remove,s,{number}", name=f"{number}.csv") for number in range(3)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda file: correct(file, store), files))
    assert len(cracks_at(store)) == 1

    assert rollback(store).name == "000001" and status(store).surveys[0].stale
    assert jobs.reprocess().published and len(cracks_at(store)) == 1
    for path in store.rglob("*"):
        os.utime(path, (time.time() - 90 * 86_400,) * 2, follow_symlinks=False)
    prune(store)
    assert len(snapshot_names(store)) == 2 and len(open_store(store)["machine_cracks"]) == 4
    undone = crackkit.correct(None, store, undo=open_store(store)["corrections"].correction_id.tolist(), author="me")
    assert undone.made.undone_by.tolist() == ["me"] * 3 and len(cracks_at(store)) == 4


@pytest.mark.slow
def test_a_survey_that_takes_in_its_parts_keeps_their_corrections(jobs, deliver, inbox, store, typed):
    def part(name, frames):
        folder = deliver("A1", frames, inbox / name)
        (folder / "frames.csv").write_text("image,chainage_m\n" + "".join(f"{n}.jpg,{n}\n" for n in frames))

    part("first", range(3)), part("second", range(3, 6)), jobs.nightly()
    correct(typed("remove,first,0", "remove,second,0"), store)
    part("whole", range(6))
    assert jobs.nightly().ok and len(states(store)) == 1 and cracks_at(store) == [1, 2, 4, 5]
