"""The CUDA path on 4096 x 2048 JPEG frames, from decoding to measured cracks, and its agreement with the CPU.

    python benchmarks/gpu.py FRAMES [--count 1500] [--mm-per-px 1]

The large frames are mosaics of the survey frames in the folder FRAMES. It needs neither Prefect nor the GIS libraries.
"""

import argparse
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch

from crackkit.cores import usable_cores
from crackkit.detect.detector import load_detector
from crackkit.detect.devices import resolve_device
from crackkit.detect.model_file import resolve_model
from crackkit.flows.gpus import worker_devices
from crackkit.flows.pool import Pool
from crackkit.frames.decoding import read_grey
from crackkit.measure import clean_mask
from crackkit.sources.listing import find_images
from crackkit.sources.rig import Rig
from crackkit.training.scores import compare_masks, summarise

ROWS, COLUMNS = 2048, 4096
VEHICLE_MPX_S = 111  # 4 m at 1 mm a pixel and 100 km/h


def write_mosaics(frames: Path, folder: Path, count: int = 32) -> None:
    rng, greys = np.random.default_rng(0), [read_grey(path) for path in find_images(frames)]
    down, across = -(-ROWS // greys[0].shape[0]), -(-COLUMNS // greys[0].shape[1])
    for number in range(count):
        mosaic = np.block([[greys[i] for i in row] for row in rng.integers(len(greys), size=(down, across))])
        cv2.imwrite(str(folder / f"{number}.jpg"), mosaic[:ROWS, :COLUMNS], [cv2.IMWRITE_JPEG_QUALITY, 85])


def measured(pool: Pool, model: Path, folder: Path, rig: Rig, count: int) -> tuple[pd.DataFrame, float]:
    files = {path.name: path.stat() for path in find_images(folder)}
    frames = [{"image": n, "camera": "", "size": s.st_size, "mtime_ns": s.st_mtime_ns} for n, s in files.items()]
    started = time.perf_counter()
    futures = [pool.submit(model, folder, rig, [frames[number % len(frames)]]) for number in range(count)]
    rows = [future.result()[0].row for future in futures]
    return pd.DataFrame(rows), count * ROWS * COLUMNS / 1e6 / (time.perf_counter() - started)


def agreement(frames: Path, model: str, device: str) -> dict[str, float]:
    """The device's masks of the real frames, scored as if the CPU's were their labels."""
    detectors = load_detector(model, device), load_detector(model, "cpu")
    greys = map(read_grey, find_images(frames))
    return summarise([compare_masks(*(clean_mask(d.detect(grey), None) > 0 for d in detectors)) for grey in greys])


def main(frames: Path, count: int, mm_per_px: float, model: str, tested: str, folder: Path) -> None:
    write_mosaics(frames, folder)
    rig, path, lengths = Rig(cameras={"": {"mm_per_px": mm_per_px}}), resolve_model(model).path, {}
    print("No GPU" if tested == "cpu" else torch.cuda.get_device_name(tested), "and", usable_cores(), "cores")
    for device, timed in {tested: count, "cpu": max(count // 8, 1)}.items():
        pool = Pool(worker_devices(device, usable_cores()))
        try:
            pool.start(path, usable_cores())
            for _ in range(3):  # start-up apart
                measured(pool, path, folder, rig, 2 * usable_cores())
            rows, rate = measured(pool, path, folder, rig, timed)
        finally:
            pool.close()
        assert (rows.status == "ok").all(), rows.reason.dropna().unique()
        stages = (1000 * rows[["read_s", "detect_s", "measure_s"]].mean()).round().to_dict()
        by_frame = rows.groupby("image").crack_length_m
        lengths[device] = by_frame.first()
        print(f"{device}: {rate:.0f} Mpx/s, {rate / VEHICLE_MPX_S:.1f} x the vehicle; ms a frame {stages}")
        print(f"  frames whose length differed between repeats: {(by_frame.nunique() > 1).sum()}")
    print(f"Length, {tested} over CPU: {lengths[tested][lengths['cpu'].index].sum() / lengths['cpu'].sum():.4f}")
    print(f"Centre-line F1 against the CPU's masks: {agreement(frames, model, tested)['line_f1']:.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path)
    parser.add_argument("--count", type=int, default=1500)
    parser.add_argument("--mm-per-px", type=float, default=1.0)
    parser.add_argument("--model", default="survey")
    parser.add_argument("--device", dest="tested", type=resolve_device, default="auto")
    with tempfile.TemporaryDirectory() as scratch:
        main(**vars(parser.parse_args()), folder=Path(scratch))
