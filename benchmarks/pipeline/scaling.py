"""How time and memory grow with the size of a survey and of a store.

python benchmarks/pipeline/scaling.py tenfold [--frames 300]     ingest of a survey, and of ten times its frames
python benchmarks/pipeline/scaling.py survey [--frames 100000]   every stage of one survey but the measuring of frames
python benchmarks/pipeline/scaling.py store [--surveys 2000]     the commands on a store of many surveys
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
from fastapi.testclient import TestClient
from small_surveys import BIN, prefect_server, processes_of, repeated, survey

import crackkit
from crackkit.condition.settings import ScoringSettings
from crackkit.detect.detector import load_detector
from crackkit.flows import machines
from crackkit.locate.plan import plan_survey
from crackkit.measure.results import FrameResult, process_frame
from crackkit.review.auditing import Queue
from crackkit.review.serving import review_app
from crackkit.sources.deliveries import look_at
from crackkit.sources.source import Source
from crackkit.store.publishing import Batch, publish
from crackkit.store.snapshots import pin

DISTINCT_FRAMES = 60


def command(label: str, *arguments: object) -> tuple[float, float, float]:
    """Seconds, CPU seconds, and the peak of the memory of all its processes together, in MB."""
    started, peak = time.monotonic(), 0
    quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([BIN / "crackkit", *map(str, arguments)], start_new_session=True, **quiet)
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        peak = max(peak, sum(processes_of(process.pid).values()))
        time.sleep(0.1)
    assert ended[1] == 0, f"{label} failed"
    figures = time.monotonic() - started, ended[2].ru_utime + ended[2].ru_stime, peak / 1e6
    print("{:<42} {:7.1f} s {:7.1f} CPU s {:7.0f} MB".format(label, *figures), flush=True)
    return figures


def tenfold(root: Path, frames: int = 300) -> None:
    images = sorted(survey(root / "road", 1, DISTINCT_FRAMES).rglob("*.jpg"))
    with prefect_server(root / "prefect"):
        small, large = (
            command(
                f"{count} frames",
                "ingest",
                repeated(images, root / f"s{count}", count, 4),
                "--store",
                root / str(count),
            )
            for count in (frames, 10 * frames)
        )
    print(
        "Ratios: time {:.1f}, CPU time {:.1f}, memory {:.2f}".format(
            *(b / a for a, b in zip(small, large, strict=True))
        )
    )


def long_survey(root: Path, frames: int = 100_000) -> None:
    """The files are stubs, and each is given the real result of one of a few real frames."""
    plan, detector = plan_survey(survey(root / "road", 1, DISTINCT_FRAMES)), load_detector(device="cpu")
    results = [
        process_frame(picture, plan.rig, "", detector) for picture in Source(plan.folder).read(plan.frames["image"])
    ]

    class Recalling(machines.Pool):
        def start(self, model: Path, workers: int) -> None:
            pass

        def _ask(self, model: Path, path: Path, *request: Any) -> FrameResult:
            result = results[int(path.stem) % len(results)]
            return result._replace(row=dict(result.row))

    machines.Pool = Recalling
    (root / "stub").touch()
    folder = repeated([root / "stub"], root / "long", frames, 4)
    pd.DataFrame({"image": [f"{n:06d}.jpg" for n in range(frames)], "chainage_m": range(0, 2 * frames, 2)}).to_csv(
        folder / "frames.csv", index=False
    )
    started, cpu = time.monotonic(), time.process_time()
    (done,) = crackkit.ingest(folder, root / "store").surveys
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    print(
        done.headline(),
        *(f"{stage} {done.run[f'{stage}_s']:.1f} s" for stage in ("plan", "frames", "assemble", "score")),
        sep="\n  ",
    )
    print(f"  in all {time.monotonic() - started:.1f} s, {time.process_time() - cpu:.1f} CPU s, {peak:.0f} MB")
    print(f"  the store: {subprocess.check_output(['du', '-sm', root / 'store']).split()[0].decode()} MB")
    command("ingest again, unchanged", "ingest", folder, "--store", root / "store")
    started = time.process_time()
    crackkit.reprocess(root / "store", scoring=ScoringSettings(unit_length_m=50))
    print(f"Scoring again: {time.process_time() - started:.1f} CPU s")


def correcting(root: Path, store: Path) -> None:
    """A correction by the command; by the function, with its libraries loaded; and by a key on the review page."""
    for at_m in (10, 20, 30):
        (table := root / "corrections.csv").write_text(
            f"action,survey_id,from_m,distress,severity,quantity\nadd,road,{at_m},patching,M,2"
        )
        started = time.monotonic()
        if at_m == 10:
            command("correct", "correct", table, "--store", store)
        else:
            crackkit.correct(table, store)
    print(f"crackkit.correct: {time.monotonic() - started:.1f} s")
    with TestClient(review_app(store, Queue(surveys=["road"])), base_url="http://127.0.0.1") as page:
        token = json.loads(page.get("/").text.split("const TOKEN = ")[1].split(";")[0])
        place = {"survey": "road", "unit": page.get("/queue").json()["units"][0]["unit_id"]}
        place["assembly"] = page.get("/unit", params=place).json()["assembly"]
        for crack in "012":
            started, asked = time.monotonic(), place | {"change": {"action": "remove", "crack_id": crack}}
            page.post("/correct", json=asked, headers={"X-Token": token}).raise_for_status()
            print(f"the review page: {time.monotonic() - started:.1f} s")
    command("withdraw", "withdraw", "S1", "--store", store)


def many_surveys(root: Path, surveys: int = 2000, files: int = 200) -> None:
    """One real run stands for every survey, under as many names, and each has a folder of its own."""
    store, inbox = root / "store", root / "inbox"
    crackkit.ingest(survey(root / "road", 1, 30), store)
    base, entries = pin(store), {}
    (entry,) = base.surveys.values()
    for number in range(surveys):
        (folder := inbox / f"S{number}").mkdir(parents=True)
        (folder / "DONE").touch()
        for file in range(files):
            os.link(folder / "DONE", folder / f"{file}.jpg")
        run_id, deliveries = f"S{number}-{entry.run_id}", {str(folder): look_at(folder, {}).fingerprint([])}
        shutil.copytree(store / "runs" / entry.run_id, store / "runs" / run_id, copy_function=os.link)
        entries[folder.name] = replace(
            entry,
            run_id=run_id,
            source=str(folder),
            deliveries=deliveries,
            probes=[f"{number:08x}{n:08x}" for n in range(24)],
        )
    started, cpu = time.monotonic(), time.process_time()
    batch = Batch(store, "ingest", base, base.setup)
    batch.changes.update(entries)
    publish(batch)
    print(f"Publishing {surveys} surveys: {time.monotonic() - started:.1f} s, {time.process_time() - cpu:.1f} CPU s")
    command(f"nightly, nothing new in {surveys * files:,} files", "nightly", inbox, "--store", store)
    survey(inbox / "new", 2, 10)
    with prefect_server(root / "prefect"):
        command("nightly, one new survey of 10 frames", "nightly", inbox, "--store", store)
    correcting(root, store)
    for name in ("status", "reprocess", "rollback"):
        command(name, name, "--store", store)


if __name__ == "__main__":
    parts = {"tenfold": tenfold, "survey": long_survey, "store": many_surveys}
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--frames", type=int)
    parser.add_argument("--surveys", type=int)
    arguments = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as scratch:
        parts[arguments.pop("part")](Path(scratch).resolve(), **arguments)
