import errno
import itertools
import os
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import duckdb
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from crackkit import CrackkitError
from crackkit.flows import launching, machines, pool
from crackkit.measure.results import FrameResult
from crackkit.store.publishing import rollback
from crackkit.store.snapshots import pin


def logged(faults, what):
    lines = (faults / "log").read_text().splitlines() if (faults / "log").exists() else []
    return [line.split()[1] for line in lines if line.startswith(what)]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True).stdout.strip()
    return bool(state) and not state.startswith("Z")


@pytest.fixture
def clean(jobs, results, tmp_path):
    """What a run without faults makes of a folder."""

    def run(folder):
        jobs.ingest(folder, tmp_path / "clean")
        return results(tmp_path / "clean")

    return run


def test_passing_faults_leave_no_trace(jobs, deliver, faults, store, results, clean):
    folder = deliver("A1", range(6))
    for name, script in {
        "load": "gpu-memory",
        "2.jpg": "die",
        "3.jpg": "gpu",
        "4.jpg": "memory",
    }.items():
        (faults / name).write_text(script)
    jobs.in_workers(folder, 2)
    assert results(store) == clean(folder)
    assert not any(map(is_running, logged(faults, "load")))


@pytest.mark.slow
def test_a_frame_that_always_kills_its_worker_is_rejected_alone_until_touched(jobs, deliver, faults, inbox, table):
    (faults / "1.jpg").write_text("crash bug crash")
    jobs.in_workers(deliver("A1"), 1)
    assert table("images")["status"].tolist() == ["ok", "rejected", "ok", "ok"]
    assert table("images")["reason"][1] == "could not be processed: its worker died"
    (inbox / "A1" / "1.jpg").touch()
    jobs.nightly()
    assert table("images")["status"].tolist() == ["ok"] * 4 and len(jobs.measured) == 1


@pytest.mark.slow
def test_a_frame_that_hangs_is_timed_out_and_the_rest_go_on(jobs, deliver, faults, table, monkeypatch):
    call = pool.Pool._call

    def impatient(self, seat, work, *arguments):
        future = call(self, seat, work, *arguments)
        if work.__name__ == "measure" and arguments[2].name == "1.jpg":
            future.result = lambda seconds, result=future.result: result(0.1)
        return future

    monkeypatch.setattr(pool.Pool, "_call", impatient)
    (faults / "1.jpg").write_text("hang hang hang")
    jobs.in_workers(deliver("A1"), 1)
    assert table("images")["reason"].dropna().to_dict() == {1: "could not be processed: no answer in 300 s"}
    assert not any(map(is_running, logged(faults, "load")))


def test_a_fault_in_every_frame_fails_the_survey_and_rejects_none(jobs, deliver, monkeypatch):
    crash = {"status": "rejected", "reason": "could not be processed: odd", "crashed": True}
    with monkeypatch.context() as patch, pytest.raises(CrackkitError, match="most frames could not be processed"):
        patch.setattr(machines.Pool, "_ask", lambda *request: FrameResult(dict(crash)))
        jobs.ingest(deliver("A1"), workers=4)
    assert jobs.ingest(deliver("A1", [])).surveys[0].run["frames_rejected"] == 0


@pytest.mark.parametrize(
    ("name", "script", "cause"),
    [
        ("5.jpg", "memory memory die", "out of memory"),
        ("5.jpg", "gpu " * 3, "The machine failed"),
        ("load", "bug " * 99, "could not start"),
    ],
)
@pytest.mark.slow
def test_a_lasting_fault_fails_the_survey_and_rejects_no_frame(
    jobs, deliver, faults, store, results, clean, name, script, cause
):
    folder = deliver("A1", range(6))
    (faults / name).write_text(script)
    with pytest.raises(CrackkitError, match=cause):
        jobs.in_workers(folder, 1)
    assert not (store / "current").exists()
    jobs.ingest(folder)
    assert len(jobs.measured) == (6 if name == "load" else 2)
    assert results(store) == clean(folder)


def test_a_share_that_vanishes_loses_nothing(jobs, deliver, inbox, store, results, clean):
    folder = deliver("A1", range(8))
    jobs.before_frame = lambda path: path.name == "2.jpg" and folder.rename(inbox.parent / "away")
    assert "cannot be read" in jobs.nightly().failed[str(folder)]
    (inbox.parent / "away").rename(folder)
    jobs.before_frame = lambda path: None
    assert jobs.nightly().ok and results(store) == clean(folder)


def test_workers_end_when_their_parent_is_killed(deliver, faults, models, wait_for):
    (faults / "0.jpg").write_text("hang")
    script = (
        "import sys, time, stand_in; from pathlib import Path; from crackkit.flows import pool;"
        "from crackkit.locate.plan import plan_survey; pool.worker = stand_in; plan = plan_survey(sys.argv[1]);"
        "pool.Pool(['cpu']).submit(Path(sys.argv[2]), plan.folder, plan.rig, [dict(plan.frames.iloc[0])]).result()"
    )
    command = [sys.executable, "-c", script, deliver("A1"), models["dull"]]
    with subprocess.Popen(command, cwd=Path(__file__).parent) as parent:
        try:
            wait_for(lambda: "0.jpg" in logged(faults, "read"))
        finally:
            parent.kill()
    wait_for(lambda: not any(map(is_running, logged(faults, "load"))), seconds=30)


class Killed(BaseException):
    pass


@pytest.mark.parametrize("fault", [Killed(), OSError(errno.ENOSPC, "No space left on device")], ids=["killed", "full"])
def test_stopped_at_every_commit_readers_see_whole_surveys_and_the_next_run_finishes(
    jobs, deliver, store, results, tmp_path, monkeypatch, fault
):
    jobs.ingest(deliver("A1", range(2)))
    before, start = results(store), shutil.copytree(store, tmp_path / "start", symlinks=True)
    jobs.ingest(folder := deliver("A1", [2, 3]))
    after, replace = results(store), os.replace

    for allowed in itertools.count():
        copy, commits = shutil.copytree(start, tmp_path / f"copy{allowed}", symlinks=True), itertools.count()

        def until_the_fault(source, target, allowed=allowed, commits=commits):
            if next(commits) >= allowed:
                raise fault
            replace(source, target)

        with monkeypatch.context() as patch, suppress(Killed):
            patch.setattr(os, "replace", until_the_fault)
            try:
                jobs.ingest(folder, copy)
                break
            except CrackkitError as error:
                assert "the disk is full" in str(error)
        assert results(copy) in (before, after)
        jobs.ingest(folder, copy)
        assert results(copy) == after and (copy / "CURRENT").read_text() == str((copy / "current").readlink())
    assert allowed >= 7


@pytest.mark.parametrize(
    ("second", "surveys"),
    [(("B2", "B2"), 2), (("B2", "A1"), 2), (("A1", "copy"), 1)],
    ids=["two", "one name", "one survey"],
)
def test_two_writers_at_once_both_land(jobs, deliver, inbox, table, monkeypatch, second, surveys):
    first = deliver("A1")
    other = deliver(second[0], folder=inbox / "elsewhere" / second[1])
    both = threading.Barrier(2)
    run = launching._run

    def together(*job):
        both.wait(60)
        return run(*job)

    monkeypatch.setattr(launching, "_run", together)
    with ThreadPoolExecutor(2) as threads:
        assert all(summary.ok for summary in threads.map(jobs.ingest, [first, other]))
    assert table("images")["survey_id"].value_counts().tolist() == [4] * surveys


def test_a_pinned_reader_is_not_disturbed(jobs, deliver, store):
    jobs.ingest(deliver("A1"))
    query = f"SELECT count(*) FROM '{pin(store).table('images')}/*.parquet'"
    jobs.ingest(deliver("A1", [4]))
    assert duckdb.sql(query).fetchall() == [(4,)]
    rollback(store), jobs.ingest(deliver("B2"))
    assert duckdb.sql(query).fetchall() == [(4,)]


@settings(max_examples=3, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(order=st.permutations(range(5)), first=st.integers(1, 4), chunk_frames=st.integers(2, 5))
@pytest.mark.slow
def test_results_depend_on_neither_chunks_nor_the_order_of_arrival(
    jobs, deliver, results, tmp_path_factory, order, first, chunk_frames
):
    root = tmp_path_factory.mktemp("arrival")
    for frames in (order[:first], order[first:]):
        jobs.ingest(deliver("A1", frames, root / "A1"), root / "piecemeal", workers=chunk_frames)
    jobs.ingest(root / "A1", root / "at once")
    assert results(root / "piecemeal") == results(root / "at once")
