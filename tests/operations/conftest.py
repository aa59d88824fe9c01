import importlib
import os
import pickle
import socket
import subprocess
import sys
import time
import zlib
from functools import cache
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
import simplejpeg

import crackkit
from crackkit.detect.architecture import Architecture, Decision
from crackkit.detect.model_file import Model, write_model
from crackkit.flows import NO_TELEMETRY, machines, pool, survey
from crackkit.measure.results import process_frame
from crackkit.scale import Scale
from crackkit.store import keys, stages
from crackkit.store.snapshots import pin
from crackkit.synthetic import asphalt, photograph

HERE = Path(__file__).parent


@cache
def jpeg(road, number):
    """A square metre at 4 mm a pixel, with a black bar 0.6 m long and a grey one 0.4 m long."""
    rng = np.random.default_rng([zlib.crc32(road.encode()), number])
    grey = asphalt(rng, (250, 250), Scale(4, 4))
    top, left = rng.integers(20, 90, 2)
    grey[top : top + 4, left : left + 150] = 10
    grey[top + 100 : top + 104, left : left + 100] = 55
    return simplejpeg.encode_jpeg(photograph(grey, rng)[..., None], 90, "GRAY")


@pytest.fixture
def inbox(tmp_path):
    (tmp_path / "inbox").mkdir()
    return tmp_path / "inbox"


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def deliver(inbox):
    """Write these frames of a road into a folder, which by default has the road's name."""

    def write(road, frames=range(4), folder=None, done=True):
        folder = folder or inbox / road
        folder.mkdir(parents=True, exist_ok=True)
        for number in frames:
            (folder / f"{number}.jpg").write_bytes(jpeg(road, number))
        if not (folder / "survey.toml").exists():
            (folder / "survey.toml").write_text(f'route = "{road}"\n[camera]\nmm_per_px = 4\nspacing_m = 1\n')
        if done:
            (folder / "DONE").touch()
        return folder

    return write


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """For the stand-in detector: `dull` finds 0.6 m of crack in a frame, and `keen` 1 m."""
    folder = tmp_path_factory.mktemp("models")
    for name, threshold in {"dull": 0.35, "keen": 0.7}.items():
        write_model(Model(Architecture(), Decision(threshold), {}), folder / f"{name}.safetensors")
    return {path.stem: path for path in folder.iterdir()}


@pytest.fixture
def faults(tmp_path, monkeypatch):
    """Makes workers the stand-in, and is the folder that steers them."""
    folder = tmp_path / "faults"
    folder.mkdir()
    monkeypatch.syspath_prepend(HERE)
    monkeypatch.setenv("FAULTS", str(folder))
    monkeypatch.setattr(pool, "worker", importlib.import_module("stand_in"))
    monkeypatch.setattr(survey, "FRAMES_A_WORKER", 1)  # so a chunk has two frames
    return folder


@pytest.fixture(scope="session")
def score_once():
    """Scoring takes much of a small survey's time, and most tests deliver the same few surveys."""
    score, known = stages.score_survey, {}

    def remembering(*given):
        inputs = pickle.dumps(given)
        if inputs not in known:
            known[inputs] = score(*given)
        return dict(known[inputs])

    return remembering


@pytest.fixture
def jobs(inbox, store, models, faults, score_once, monkeypatch):
    """The three jobs on one store, with the stand-in detector in this process. `measured` lists the frames done."""
    monkeypatch.setattr(stages, "score_survey", score_once)
    threshold = importlib.import_module("stand_in").Threshold

    class InProcess(pool.Pool):
        def start(self, model, workers):
            pass

        def _ask(self, model, path, *request):
            jobs.before_frame(path)
            jobs.measured.append(path)
            return process_frame(*request, threshold(model))

    class Jobs:
        def __init__(self):
            self.measured, self.before_frame = [], lambda path: None

        def ingest(self, folder, into=store, **options):
            return crackkit.ingest(folder, into, **self._defaults(into) | options)

        def nightly(self, into=store, **options):
            return crackkit.nightly(inbox, into, **self._defaults(into) | options)

        def reprocess(self, into=store, **options):
            return crackkit.reprocess(into, workers=2, **options)

        def in_workers(self, folder, workers, **options):
            """Ingest in real worker processes."""
            with monkeypatch.context() as patch:
                patch.setattr(machines, "Pool", pool.Pool)
                return self.ingest(folder, workers=workers, **options)

        def _defaults(self, into):
            return {"workers": 2, "model": None if (into / "current").exists() else models["dull"]}

    monkeypatch.setattr(machines, "Pool", InProcess)
    jobs = Jobs()
    return jobs


@pytest.fixture
def raise_version(monkeypatch):
    """As a release does that changes a stage's output."""
    return lambda stage: monkeypatch.setitem(keys.VERSIONS, stage, keys.VERSIONS[stage] + 1)


@pytest.fixture
def table(store):
    """A table as a casual reader gets it."""
    return lambda name, of=store: pd.read_parquet(of / "current" / name)


@pytest.fixture
def results():
    """All of a store's rows that depend on the road alone, to be compared with ==."""

    def read(store):
        snapshot = pin(store)
        tables = {name: pd.read_parquet(snapshot.table(name)) for name in snapshot.tables if name != "runs"}
        return {name: sorted(map(repr, rows.itertuples(index=False))) for name, rows in tables.items()}

    return read


@pytest.fixture
def wait_for():
    def wait(condition, seconds=240):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, "gave up waiting"
            time.sleep(0.05)
        return value

    return wait


@pytest.fixture(scope="session")
def prefect_env(tmp_path_factory):
    """For processes that must not find the user's Prefect server or history."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return os.environ | NO_TELEMETRY | {"PREFECT_HOME": str(tmp_path_factory.mktemp("prefect")), "PATH": path}


@pytest.fixture(scope="session")
def free_port():
    def find():
        with socket.create_server(("127.0.0.1", 0)) as listener:
            return listener.getsockname()[1]

    return find


class Patient(httpx.HTTPTransport):
    """Tries again when the server says that its SQLite database is busy, as Prefect's own client does."""

    def handle_request(self, request):
        for _ in range(100):
            if (response := super().handle_request(request)).status_code != 503:
                break
            response.close()
            time.sleep(0.1)
        return response


@pytest.fixture(scope="module")  # even when idle, it keeps a fifth of a core busy
def server(prefect_env, free_port):
    """A real Prefect server on loopback, as a client of its API."""
    port = free_port()
    command = ["prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port), "--no-ui"]
    with (
        subprocess.Popen(command, env=prefect_env, stdout=subprocess.DEVNULL) as process,
        httpx.Client(
            base_url=f"http://127.0.0.1:{port}/api", timeout=120, trust_env=False, transport=Patient()
        ) as client,
    ):
        try:
            while True:
                assert process.poll() is None
                try:
                    client.get("health").raise_for_status()
                    break
                except httpx.TransportError:
                    time.sleep(0.2)
            yield client
        finally:
            process.kill()


@pytest.fixture
def connected(prefect_env, server):
    return prefect_env | {"PREFECT_API_URL": str(server.base_url).rstrip("/")}
