"""The commands as users run them, against real Prefect servers on loopback and with the shipped model."""

import json
import os
import re
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

INFRA = Path(__file__).parents[2] / "infra"
NO_SERVER_STARTS = {"PREFECT_HOME": os.devnull}
ODD_NAME, ODD_ID = os.fsdecode(b"caf\xe9 {0} <b> 50%"), "caf\\xe9 {0} <b> 50%"


def run(*command, env):
    return subprocess.run(list(map(str, command)), env=env, capture_output=True, text=True, timeout=600)


@contextmanager
def running(*command, env):
    with subprocess.Popen(list(map(str, command)), env=env, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.kill()


def find(server, kind, **filters):
    return server.post(f"{kind}/filter", json=filters).raise_for_status().json()


def latest_summary(server, job):
    return server.get(f"artifacts/crackkit-{job}/latest").json()["data"]


def run_deployment(server, wait_for, deployment, **parameters):
    started = server.post(f"deployments/{deployment['id']}/create_flow_run", json={"parameters": parameters}).json()

    def final_state():
        state = server.get(f"flow_runs/{started['id']}").json()["state_type"]
        return state not in ("SCHEDULED", "PENDING", "RUNNING") and state

    return wait_for(final_state)


def test_ingest_needs_no_server_and_leaves_no_process(deliver, inbox, store, table, prefect_env, tmp_path):
    command = ["crackkit", "ingest", deliver("A1", folder=inbox / ODD_NAME), "--store", store]
    (tmp_path / "home").mkdir()
    (tmp_path / "home" / "prefect-crackkit.db").write_text("as a first start that was killed leaves it")
    # The pipes close only when every process that inherited them has ended.
    done = run(*command, env=prefect_env | {"PREFECT_HOME": str(tmp_path / "home")})
    assert done.returncode == 0, done.stderr
    assert f"{ODD_ID} (new): 4 frames, 0 rejected" in done.stdout
    assert "frame/s" in done.stderr.replace("s/frame", "frame/s")
    assert table("images")["status"].tolist() == ["ok"] * 4

    again = run(*command, env=prefect_env | NO_SERVER_STARTS)
    assert (again.returncode, again.stderr) == (0, "") and f"{ODD_ID} (unchanged)" in again.stdout
    assert "Current snapshot: 000001" in run("crackkit", "status", "--store", store, env=prefect_env).stdout


def test_bad_input_is_one_line_before_prefect_starts(inbox, store, prefect_env):
    done = run("crackkit", "ingest", inbox, "--store", store, env=prefect_env | NO_SERVER_STARTS)
    assert done.returncode == 1 and done.stderr.count("\n") == 1 and "no pictures" in done.stderr


def test_a_bad_survey_fails_the_run_and_is_notified(deliver, inbox, store, server, connected, wait_for):
    received = []

    class Hook(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    deliver("A1")
    for name in ("B2", ODD_NAME):
        (deliver("B2", folder=inbox / name) / "survey.toml").unlink()
    with HTTPServer(("127.0.0.1", 0), Hook) as hook:
        threading.Thread(target=hook.serve_forever, daemon=True).start()
        notify = {"CRACKKIT_NOTIFY": f"json://127.0.0.1:{hook.server_port}", "NO_PROXY": "127.0.0.1"}
        done = run("crackkit", "nightly", inbox, "--store", store, env=connected | notify)
        hook.shutdown()

    assert done.returncode == 1 and "Traceback" not in done.stderr
    for text in (done.stdout, received[0]["message"], latest_summary(server, "nightly")):
        assert "A1 (new)" in text and f"FAILED: {inbox / 'B2'}" in text
    night = find(server, "flow_runs", sort="START_TIME_DESC", flows={"name": {"any_": ["crackkit-nightly"]}})[0]
    surveys = {
        each["name"]: each
        for each in find(server, "flow_runs", flow_runs={"parent_flow_run_id": {"any_": [night["id"]]}})
    }
    assert [each["state_type"] for each in (night, surveys["A1"], surveys["B2"])] == ["FAILED", "COMPLETED", "FAILED"]
    assert "the scale is not given" in surveys["B2"]["state"]["message"]
    shown = {
        each["type"]: each["data"]
        for each in find(server, "artifacts", flow_runs={"id": {"any_": [surveys["A1"]["id"]]}})
    }
    assert shown["progress"] == 100 and "A1 (new): 4 frames" in shown["markdown"]

    def stages(flow_run):
        tasks = find(server, "task_runs", flow_runs={"id": {"any_": [flow_run["id"]]}})
        return {task["name"].rpartition("-")[0] for task in tasks if task["state_type"] == "COMPLETED"}

    wait_for(lambda: stages(surveys["A1"]) == {"plan", "frames", "assemble", "score"}, seconds=60)
    wait_for(lambda: "publish" in stages(night), seconds=60)
    assert len(received) == 1


def test_the_deployments_run_on_a_work_pool(deliver, inbox, store, table, server, connected, wait_for, tmp_path):
    deliver("A1")
    (tmp_path / "scoring.toml").write_text("unit_length_m = 50")
    # The worker makes its own pool. `prefect work-pool create` would have the server fetch a list from the internet.
    worker = ["prefect", "worker", "start", "--pool", "crackkit", "--type", "process"]
    with running(*worker, env=connected | {"PREFECT_WORKER_QUERY_SECONDS": "1"}):
        wait_for(lambda: server.get("work_pools/crackkit").is_success)
        # With their schedules off, lest the test run at 2 a.m. on a machine that has /data.
        config = (INFRA / "prefect.yaml").read_text().replace("timezone: UTC", "timezone: UTC, active: false")
        (tmp_path / "prefect.yaml").write_text(config)
        deployed = run(
            "prefect", "--no-prompt", "deploy", "--all", "--prefect-file", tmp_path / "prefect.yaml", env=connected
        )
        assert deployed.returncode == 0, deployed.stdout
        _, nightly, reprocess = find(
            server, "deployments", sort="NAME_ASC", work_pools={"name": {"any_": ["crackkit"]}}
        )
        assert nightly["schedules"][0]["schedule"]["cron"] == "0 2 * * *"
        assert [each["global_concurrency_limit"]["limit"] for each in (nightly, reprocess)] == [1, 1]

        assert run_deployment(server, wait_for, nightly, inbox=str(inbox), store=str(store)) == "COMPLETED"
        scoring = str(tmp_path / "scoring.toml")
        assert run_deployment(server, wait_for, reprocess, store=str(store), scoring=scoring) == "COMPLETED"
    assert json.loads(table("runs")["settings"][0])["unit_length_m"] == 50
    assert "A1 (reprocessed)" in latest_summary(server, "reprocess")


@pytest.mark.slow
def test_serve_schedules_both_jobs_and_runs_them(deliver, inbox, store, server, connected, wait_for):
    deliver("A1", done=False)
    command = ["crackkit", "serve", inbox, "--store", store, "--nightly-cron", "30 1 * * *", "--timezone", "Asia/Tokyo"]

    def served():
        found = [each for each in find(server, "deployments") if each["parameters"]["store"] == str(store)]
        return len(found) == 3 and sorted(found, key=lambda each: each["entrypoint"])

    with running(*command, env=connected | {"PREFECT_RUNNER_POLL_FREQUENCY": "1"}):
        ingest, nightly, reprocess = wait_for(served)
        schedules = [each["schedules"][0]["schedule"] for each in (nightly, reprocess)]
        assert [(each["cron"], each["timezone"]) for each in schedules] == [
            ("30 1 * * *", "Asia/Tokyo"),
            ("0 12 * * 6", "Asia/Tokyo"),
        ]
        assert nightly["parameters"]["inbox"] == str(inbox)
        assert run_deployment(server, wait_for, ingest, folder=str(inbox / "A1")) == "COMPLETED"
    assert "A1 (new)" in latest_summary(server, "ingest")


FLAKY_SHARE = """
import errno, sys, crackkit
import pytest
from crackkit.flows import pool, survey
from crackkit.sources.source import Source

class Flaky(Source):
    def read(self, images):
        for image in images:
            print(image)
            if image in failing:
                failing.remove(image)
                raise OSError(errno.EIO, "Input/output error")
            yield from super().read([image])

failing, pool.Source = ["1.jpg", "1.jpg"], Flaky
crackkit.ingest(sys.argv[1], sys.argv[2], workers=1)
"""


@pytest.mark.slow
def test_prefect_retries_only_the_frames_that_could_not_be_read(deliver, store, table, connected):
    """The script has no `if __name__` guard, as the README's has none."""
    (script := store.with_name("script.py")).write_text(FLAKY_SHARE)
    done = run("python", script, deliver("A1"), store, env=connected)
    assert done.returncode == 0, done.stderr
    assert sorted(re.findall(r"\d\.jpg", done.stdout)) == ["0.jpg", "1.jpg", "1.jpg", "1.jpg", "2.jpg", "3.jpg"]
    assert table("images")["status"].tolist() == ["ok"] * 4 and "Timeouts in" not in done.stderr


STALLED_SHARE = """
import os, sys, time, crackkit
from crackkit.flows import pool, survey

survey.frames = survey.frames.with_options(timeout_seconds=1)
pool.Source = lambda folder: time.sleep(600)
print(crackkit.nightly(*sys.argv[1:], workers=1), flush=True)
os._exit(0)
"""


@pytest.mark.slow
def test_prefect_times_out_a_share_that_never_answers(deliver, inbox, store, connected):
    folder, done = deliver("A1"), run("python", "-c", STALLED_SHARE, inbox, store, env=connected)
    assert f"FAILED: {folder}" in done.stdout and "timed out" in done.stdout, done.stderr
