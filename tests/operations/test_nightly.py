import os
import shutil
import time

import pytest

from crackkit import CrackkitError
from crackkit.store import stages
from crackkit.store.publishing import rollback
from crackkit.store.snapshots import snapshot_names
from crackkit.store.status import status


def age(*paths):
    for path in paths:
        os.utime(path, (time.time() - 7200,) * 2)


def test_a_night_is_one_snapshot_and_the_next_does_nothing(jobs, deliver, store, table):
    deliver("A1"), deliver("B2")
    assert jobs.nightly().ok
    second = jobs.nightly()
    assert table("runs")["survey_id"].tolist() == ["A1", "B2"]
    assert (second.unchanged, second.published, snapshot_names(store)) == (2, False, ["000001"])


def test_a_folder_waits_until_it_has_settled(jobs, deliver):
    folder = deliver("A1", done=False)
    assert list(jobs.nightly().waiting) == [str(folder)]
    age(*folder.iterdir())  # as a copy that keeps times leaves them, while it is still filling the folder
    summary = jobs.nightly()
    assert summary.ok and f"Waiting: {folder}" in str(summary)
    age(folder)
    assert jobs.nightly().published


def test_a_folder_that_grows_while_it_is_read_waits_and_loses_no_work(jobs, deliver, table):
    folder = deliver("A1")
    jobs.before_frame = lambda path: (folder / "4.jpg").exists() or deliver("A1", [4])
    summary = jobs.nightly()
    assert list(summary.waiting) == [str(folder)] and not summary.published
    jobs.nightly()
    assert len(table("images")) == len(jobs.measured) == 5


def test_a_bad_survey_stops_no_other_and_is_reported_until_put_right(jobs, deliver, inbox, store, table):
    deliver("A1"), deliver("C3")
    (deliver("B2") / "survey.toml").write_text("[camera]\nmm_per_pix = 4")
    (inbox / "share").symlink_to(inbox / "not mounted")
    summary = jobs.nightly()
    assert not summary.ok and table("runs")["survey_id"].tolist() == ["A1", "C3"]
    assert "mm_per_pix" in summary.failed[str(inbox / "B2")] and "mm_per_pix" in str(status(store))
    assert len(status(store).failures) == 2

    (inbox / "B2" / "survey.toml").write_text("date = 2026-05-04\n[camera]\nmm_per_px = 4")
    (inbox / "share").unlink()
    assert jobs.nightly().ok and not status(store).failures
    assert [survey.date for survey in status(store).surveys] == [None, "2026-05-04", None]


def test_copies_in_the_inbox_are_counted_once_and_then_left_alone(jobs, deliver, inbox, table):
    deliver("A1", range(6))
    deliver("A1", range(6), inbox / "A1 copy")
    deliver("A1", range(4), inbox / "A1 partial")
    assert len(jobs.nightly().surveys) == 1
    assert jobs.nightly().unchanged == 3

    shutil.rmtree(inbox / "A1")
    jobs.nightly()
    assert table("runs")["source"].tolist() == [str(inbox / "A1 copy")]
    shutil.rmtree(inbox / "A1 copy")
    assert jobs.nightly().unchanged == 1
    assert len(table("images")) == len(jobs.measured) == 6


def test_a_changed_rig_profile_is_noticed(jobs, deliver, table, tmp_path):
    (deliver("A1") / "survey.toml").unlink()
    rig = tmp_path / "van.toml"
    rig.write_text("[camera]\nmm_per_px = 4")
    jobs.nightly(rig=rig)
    assert jobs.nightly(rig=rig).unchanged == 1
    rig.write_text("[camera]\nmm_per_px = 2")
    jobs.nightly(rig=rig)
    assert set(table("images")["width_m"]) == {0.5}


def test_a_store_inside_the_inbox_is_no_survey(jobs, deliver, inbox):
    deliver("A1")
    jobs.nightly(inbox / "store")
    summary = jobs.nightly(inbox / "store")
    assert (summary.unchanged, summary.waiting, summary.failed) == (1, {}, {})


def test_what_a_rollback_drops_is_taken_again_without_measuring(jobs, deliver, store, table, results):
    deliver("A1")
    jobs.nightly()
    deliver("A1", [4]), deliver("B2")
    jobs.nightly()
    after = results(store)
    assert rollback(store).name == "000001"
    assert len(table("images")) == 4
    with pytest.raises(CrackkitError, match="no snapshot before 000001"):
        rollback(store)
    jobs.nightly()
    assert results(store) == after and len(jobs.measured) == 9
    assert rollback(store, 2).name == "000002"


def test_a_missing_inbox_is_an_error(jobs, inbox):
    inbox.rmdir()
    with pytest.raises(CrackkitError, match="share is mounted"):
        jobs.nightly()


def test_pci_leads_the_summary(jobs, deliver, table, tmp_path):
    (tmp_path / "seen.csv").write_text("unit_id,distress,severity,quantity\nA1/increasing/1/0-4,rutting,H,2\n")
    deliver("A1")
    summary = str(jobs.nightly(observations=tmp_path / "seen.csv"))
    (unit,) = table("units").itertuples()
    assert unit.pci < unit.crack_pci - 10 and f"pci {unit.pci:.1f} (crack_pci {unit.crack_pci:.1f})" in summary
    assert f"{unit.unit_id}, pci {unit.pci:.1f} ({unit.pci_rating}), crack_pci {unit.crack_pci:.1f}" in summary


def test_the_next_surveys_frames_are_measured_while_one_is_assembled_and_only_once(
    jobs, deliver, table, wait_for, monkeypatch
):
    deliver("A1"), deliver("B2")
    assembly_of = stages.assembly_of

    def once_the_workers_are_ahead(plan, frames):
        wait_for(lambda: len({path.parent for path in jobs.measured}) == 2, seconds=30)
        return assembly_of(plan, frames)

    monkeypatch.setattr(stages, "assembly_of", once_the_workers_are_ahead)
    assert jobs.nightly().ok and len(jobs.measured) == 8
    assert table("runs")[["frames", "frames_reused"]].values.tolist() == [[4, 0], [4, 0]]
