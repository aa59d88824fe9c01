"""Kill -9 the nightly and reprocess flows at random moments, and check the store after every kill.

    python benchmarks/pipeline/kills.py [--kills 100] [--seed N]

The flows are the real ones, with the shipped model, on a running Prefect server. Each is forked from a process that has
done the imports, so that no kill is wasted on them. A killed job is started again, to be killed again, until it ends.
"""

import argparse
import multiprocessing
import os
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from small_surveys import prefect_server, processes_of, rows_by_survey, survey
from tqdm import tqdm

import crackkit
from crackkit.detect.model_file import read_model, resolve_model, write_model
from crackkit.flows import survey as subflow
from crackkit.store.snapshots import pin

FORKS = multiprocessing.get_context("forkserver")
WRITES = FORKS.RawValue("i")


def job(name: str, root: Path, writes: Any, last_write: int | None) -> None:
    def count_writes(event: str, arguments: tuple[object, ...]) -> None:
        if event in ("os.rename", "os.link", "os.symlink", "os.remove") and str(root / "store") in str(arguments):
            writes.value += 1
            if writes.value == last_write:
                os.kill(os.getpid(), signal.SIGKILL)

    os.setsid()
    sys.addaudithook(count_writes)
    tqdm.set_lock(threading.RLock())
    sys.stderr = Path(os.devnull).open("w")  # noqa: SIM115 (the progress bars)
    subflow.FRAMES_A_WORKER = 1
    if name == "nightly":
        summary = crackkit.nightly(root / "inbox", root / "store", workers=2)
    else:
        summary = crackkit.reprocess(root / "store", model=root / "other.safetensors", workers=2)
    sys.exit(not summary.ok)


def run(
    name: str, root: Path, seconds: float | None = None, workers_too: bool = False, last_write: int | None = None
) -> bool:
    """Whether the job ended before it could be killed."""
    WRITES.value = 0
    process = FORKS.Process(target=job, args=(name, root, WRITES, last_write))
    process.start()
    process.join(seconds)
    if process.exitcode is None:
        for pid in {process.pid, *(processes_of(process.pid) if workers_too else ())}:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        process.join()
    assert process.exitcode in (0, -signal.SIGKILL), f"{name} failed"
    deadline = time.monotonic() + 30
    while processes_of(process.pid):
        assert time.monotonic() < deadline, "a process was left behind"
        time.sleep(0.05)
    return process.exitcode == 0


def doom(chance: random.Random, seconds: float, writes: int) -> dict[str, Any]:
    """Half of the kills fall at a random time. The others fall on a random write, where a clock would rarely hit."""
    if chance.random() < 0.5:
        return {"seconds": chance.uniform(0, seconds), "workers_too": chance.random() < 0.5}
    return {"last_write": chance.randint(1, writes)}


def frames_kept(store: Path) -> set[tuple[str, str]]:
    files = store.glob("measured/*/*.parquet")
    return {
        (file.parent.name, digest) for file in files for digest in pd.read_parquet(file, columns=["digest"])["digest"]
    }


def main(kills: int, seed: int, root: Path) -> None:
    store, chance = root / "store", random.Random(seed)
    model = read_model(resolve_model().path)
    write_model(replace(model, decision=replace(model.decision, threshold=0.9, core=0.9)), root / "other.safetensors")
    late = sorted(survey(root / "inbox" / "A", 1, 6).rglob("*.jpg"))[-2:]
    held = {image: image.read_bytes() for image in late}
    for image in late:
        image.unlink()
    crackkit.nightly(root / "inbox", store)
    for image, content in held.items():
        image.write_bytes(content)
    survey(root / "inbox" / "B", 2, 6)
    FORKS.set_forkserver_preload(["crackkit.flows.deployments"])
    (warm_up := FORKS.Process()).start()
    warm_up.join()

    clean = {}
    for name in ("nightly", "reprocess"):
        shutil.copytree(store, root / name, symlinks=True)
        before, started = rows_by_survey(pin(store)), time.monotonic()
        run(name, root)
        clean[name] = before, rows_by_survey(pin(store)), time.monotonic() - started, WRITES.value
        assert before != clean[name][1]

    landed: Counter[str] = Counter()
    finished = 0
    while landed.total() < kills:
        name = chance.choice(list(clean))
        before, after, seconds, writes = clean[name]
        shutil.rmtree(store)
        shutil.copytree(root / name, store, symlinks=True)
        kept = at_first = frames_kept(store)
        while not run(name, root, **(doom(chance, seconds, writes) if landed.total() < kills else {})):
            visible, now_kept = rows_by_survey(pin(store)), frames_kept(store)
            assert visible in (before, after), "part of a publication is visible"
            assert now_kept >= kept, "finished frames were lost"
            kept = now_kept
            runs = len(list((store / "runs").iterdir())) - len(list((root / name / "runs").iterdir()))
            phase = (
                "after publishing"
                if visible == after
                else "with a survey scored"
                if runs
                else "with frames stored"
                if kept > at_first
                else "before any frame was stored"
            )
            landed[phase] += 1
            print(f"kill {landed.total()}: {name}, {phase}", flush=True)
        assert rows_by_survey(pin(store)) == after, "the tables differ from a clean run's"
        assert (store / "CURRENT").read_text() == str((store / "current").readlink())
        finished += 1
    print(f"Seed {seed}: {kills} kills in {finished} jobs. Nothing was lost, doubled, partly visible or left running.")
    print(*(f"  {count:3d} {phase}" for phase, count in landed.most_common()), sep="\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, prefect_server(Path(scratch, "prefect")):
        main(arguments.kills, arguments.seed, Path(scratch))
