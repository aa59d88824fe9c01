"""What the flow costs: its start beside an empty Prefect flow's, its frames beside bare ones, and two cores beside one.

python benchmarks/pipeline/flow_overhead.py FOLDER_OF_JPEGS --mm-per-px 2.3 [--frames 310]
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import pandas as pd
from small_surveys import BIN, repeated, use_private_prefect

from crackkit.detect.detector import load_detector
from crackkit.locate.plan import plan_survey
from crackkit.measure.results import process_frame
from crackkit.sources.source import Source

EMPTY_FLOW = "from prefect import flow; flow(name='empty')(lambda: None)()"
REPEATS = 3


def timed(*command: object, cores: int | None = None) -> tuple[float, float]:
    """Seconds, and CPU seconds."""
    allowed = sorted(os.sched_getaffinity(0))[:cores]
    started, before = time.monotonic(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        list(map(str, command)), check=True, capture_output=True, preexec_fn=lambda: os.sched_setaffinity(0, allowed)
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.monotonic() - started, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def fixed_cost(root: Path, folder: Path) -> None:
    timed(sys.executable, "-c", EMPTY_FLOW)  # makes Prefect's database
    pairs = [
        (
            timed(sys.executable, "-c", EMPTY_FLOW),
            timed(BIN / "crackkit", "ingest", folder, "--store", root / f"fixed{turn}"),
        )
        for turn in range(REPEATS)
    ]
    for unit, index in (("s", 0), ("CPU s", 1)):
        empty, ours = (statistics.median(pair[side][index] for pair in pairs) for side in (0, 1))
        print(f"No server, one frame: {ours:.1f} {unit}; an empty flow: {empty:.1f}; ratio {ours / empty:.2f}")
    print(f"An unchanged folder: {timed(BIN / 'crackkit', 'ingest', folder, '--store', root / 'fixed0')[0]:.2f} s")


def frames_stage(root: Path, folder: Path) -> None:
    """`frames_s` runs from the first frame's submission to the last one's being stored, Prefect's tasks included."""
    cv2.setNumThreads(1)
    plan, detector = plan_survey(folder), load_detector(device="cpu")
    times: dict[int, list[float]] = {0: [], 1: [], 2: []}
    for turn in range(REPEATS):
        started = time.monotonic()
        for picture in Source(folder).read(plan.frames["image"]):
            process_frame(picture, plan.rig, "", detector)
        times[0].append(time.monotonic() - started)
        for cores in (1, 2):
            store = root / f"{folder.name}-{cores}-{turn}"
            timed(BIN / "crackkit", "ingest", folder, "--store", store, "--device", "cpu", cores=cores)
            times[cores].append(pd.read_parquet(store / "current" / "runs")["frames_s"][0])
    bare, one, two = map(min, times.values())  # whatever else the machine does can only add
    print(
        f"{len(plan.frames)} frames: bare loop {bare:.1f} s; flow on one core {one:.1f} s "
        f"({one / bare:.2f} times), on two {two:.1f} s ({one / two:.2f} times as fast)"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mm-per-px", type=float, required=True)
    parser.add_argument("--frames", type=int, default=310)
    arguments = parser.parse_args()
    images = sorted(arguments.folder.glob("*.jpg"))
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        use_private_prefect(scratch / "prefect")
        os.environ["PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS"] = "600"
        fixed_cost(scratch, repeated(images, scratch / "one", 1, arguments.mm_per_px))
        for count in (len(images), arguments.frames):
            frames_stage(scratch, repeated(images, scratch / str(count), count, arguments.mm_per_px))
