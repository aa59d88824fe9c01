"""`crackkit ingest`, JPEG files to published Parquet on the CPU, as a ratio to the baseline timed in the same run.

    python benchmarks/pipeline/speed.py FRAMES [--mm-per-px 2.3] [--frames 310]

FRAMES is a folder of real survey frames, repeated to make the survey. Start-up is set apart by taking off the time
of a survey of two frames.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from baseline import baseline_mpx_s
from flow_overhead import timed
from small_surveys import BIN, prefect_server, repeated

from crackkit import Scale, synthetic
from crackkit.frames.decoding import read_grey
from crackkit.sources.listing import find_images

PEAK_MEMORY = """
import sys
from pathlib import Path
from crackkit.detect.detector import load_detector
from crackkit.measure.results import process_frame
from crackkit.sources.rig import Rig
from crackkit.sources.source import Source
detector, rig = load_detector(device="cpu"), Rig(cameras={"": {"mm_per_px": 1}})
for _ in range(3):
    process_frame(Source(Path(sys.argv[1])).read_one("0.jpg"), rig, "", detector)
print(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
"""


def cracked_all_over(folder: Path, shape: tuple[int, int], mm_per_px: float, count: int) -> list[Path]:
    """Frames filled with a net of 0.2 m cells."""
    folder.mkdir()
    rng, scale = np.random.default_rng(), Scale.of(mm_per_px)
    for number in range(count):
        grey = synthetic.asphalt(rng, shape, scale)
        net = synthetic.crack_net(rng, (0, 0, *np.array(shape[::-1]) * mm_per_px / 1000), 0.2, 6)
        synthetic.draw_cracks(grey, net, scale, rng)
        cv2.imwrite(str(folder / f"{number}.jpg"), synthetic.photograph(grey, rng), [cv2.IMWRITE_JPEG_QUALITY, 85])
    return find_images(folder)


def ingest_mpx_s(images: list[Path], frames: int, mm_per_px: float, cores: int, scratch: Path) -> float:
    seconds = {}
    for count in (2, frames):
        root = Path(tempfile.mkdtemp(dir=scratch))
        folder = repeated(images, root / "survey", count, mm_per_px)
        command = (BIN / "crackkit", "ingest", folder, "--store", root / "store", "--device", "cpu")
        seconds[count] = timed(*command, cores=cores)[0]
    run = pd.read_parquet(root / "store/current/runs").iloc[0]
    assert (run.frames_rejected, run.frames_duplicate) == (0, 0)
    stages = {name: round(1000 * float(value) / frames, 1) for name, value in run.items() if name.endswith("_s")}
    print(f"  {frames} frames on {cores} cores, ms a frame: {stages}")
    return (frames - 2) * read_grey(images[0]).size / 1e6 / (seconds[frames] - seconds[2])


def main(folder: Path, mm_per_px: float, frames: int, scratch: Path) -> None:
    cores, real = len(os.sched_getaffinity(0)), find_images(folder)
    netted = cracked_all_over(scratch / "netted", (1080, 1920), mm_per_px, 6)
    started = time.perf_counter()
    decoding = cores * sum(read_grey(path).size for path in real) / 1e6 / (time.perf_counter() - started)
    baseline = baseline_mpx_s(cores)
    with prefect_server(scratch / "prefect"):
        ingest_mpx_s(real, 4, mm_per_px, cores, scratch)  # warms the server
        rates = {
            "baseline": baseline,
            "real frames": ingest_mpx_s(real, frames, mm_per_px, cores, scratch),
            "real frames, one core": ingest_mpx_s(real, frames, mm_per_px, 1, scratch),
            "cracked all over": ingest_mpx_s(netted, frames // 3, mm_per_px, cores, scratch),
            "decoding alone": decoding,
        }
    print(pd.DataFrame({"Mpx/s": rates}).assign(ratio=lambda table: table["Mpx/s"] / baseline).round(2))
    print(f"{cores} cores over one: {rates['real frames'] / rates['real frames, one core']:.2f}")
    large = cracked_all_over(scratch / "large", (2048, 4096), 1, 1)[0].parent
    peak_kb = int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY, large]))
    print(f"A worker's peak memory on 4096 x 2048 frames cracked all over: {peak_kb / 1e6:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--mm-per-px", type=float, default=2.3)
    parser.add_argument("--frames", type=int, default=310)
    with tempfile.TemporaryDirectory() as name:
        main(**vars(parser.parse_args()), scratch=Path(name))
