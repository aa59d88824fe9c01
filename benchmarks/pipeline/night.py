"""A night of many surveys, against the frame stage alone on the same files.

    python benchmarks/pipeline/night.py FRAMES [--surveys 6] [--frames 100] [--mm-per-px 2.3]

Start-up is set apart by taking off the time of a night with two frames.
"""

import argparse
import tempfile
import time
from pathlib import Path

from flow_overhead import timed
from small_surveys import BIN, prefect_server, repeated

from crackkit.cores import usable_cores
from crackkit.detect.model_file import resolve_model
from crackkit.flows.pool import Pool
from crackkit.locate.plan import plan_survey
from crackkit.sources.listing import find_images


def frame_stage_s(folders: list[Path]) -> float:
    pool, model = Pool(["cpu"] * usable_cores()), resolve_model().path
    work = [(p.folder, p.rig, [row]) for p in map(plan_survey, folders) for row in p.frames.to_dict("records")]
    try:
        for some in (work[: 2 * usable_cores()], work):
            started = time.perf_counter()
            for future in [pool.submit(model, *frame) for frame in some]:
                future.result()
        return time.perf_counter() - started
    finally:
        pool.close()


def main(folder: Path, surveys: int, frames: int, mm_per_px: float, scratch: Path) -> None:
    images, seconds = find_images(folder), {}
    with prefect_server(scratch / "prefect"):
        for name, sizes in {"warming": [2], "start-up": [2], "night": [frames] * surveys}.items():
            folders = [repeated(images, scratch / name / f"R{n}", size, mm_per_px) for n, size in enumerate(sizes)]
            store = scratch / f"{name}-store"
            seconds[name] = timed(BIN / "crackkit", "nightly", scratch / name, "--store", store, "--device", "cpu")[0]
    night_s, alone_s = seconds["night"] - seconds["start-up"], frame_stage_s(folders) * (1 - 2 / (surveys * frames))
    print(f"The night {night_s:.1f} s, its frames alone {alone_s:.1f} s: {alone_s / night_s:.2f} of their rate")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--surveys", type=int, default=6)
    parser.add_argument("--frames", type=int, default=100)
    parser.add_argument("--mm-per-px", type=float, default=2.3)
    with tempfile.TemporaryDirectory() as name:
        main(**vars(parser.parse_args()), scratch=Path(name))
