"""The CUDA path on 4096 x 2048 JPEG frames, and its agreement with the CPU.

    python benchmarks/gpu.py FRAMES [--count 3000] [--mm-per-px 1]
    python benchmarks/gpu.py FRAMES --feeding

The large frames are mosaics of the survey frames in the folder FRAMES. It times the frame stage, which needs neither
Prefect nor the GIS libraries, and then the whole of `ingest`. `--feeding` needs no GPU: it times what the GPU's process
spends on a frame apart from the networks.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import torch

import crackkit
from crackkit.cores import usable_cores
from crackkit.detect import device_server
from crackkit.detect.detector import load_detector, remote_detector
from crackkit.detect.devices import resolve_device
from crackkit.detect.model_file import resolve_model
from crackkit.detect.torch_runtime import GPU_BATCH
from crackkit.flows.gpus import worker_devices
from crackkit.flows.pool import Pool
from crackkit.frames.decoding import read_grey
from crackkit.measure import clean_mask
from crackkit.sources.listing import find_images
from crackkit.sources.rig import Rig
from crackkit.training.scores import compare_masks, summarise

ROWS, COLUMNS = 2048, 4096
MPX = ROWS * COLUMNS / 1e6
VEHICLE_MPX_S = 111  # 4 m at 1 mm a pixel and 100 km/h


def write_mosaics(frames: Path, folder: Path, count: int) -> Path:
    folder.mkdir()
    rng, greys = np.random.default_rng(0), [read_grey(path) for path in find_images(frames)]
    down, across = -(-ROWS // greys[0].shape[0]), -(-COLUMNS // greys[0].shape[1])
    for number in range(count):
        mosaic = np.block([[greys[i] for i in row] for row in rng.integers(len(greys), size=(down, across))])
        mosaic = np.roll(mosaic, rng.integers(COLUMNS, size=2), (0, 1))  # or two would pass for a frozen camera's
        cv2.imwrite(str(folder / f"{number}.jpg"), mosaic[:ROWS, :COLUMNS], [cv2.IMWRITE_JPEG_QUALITY, 85])
    return folder


def frame_stage(device: str, model: Path, folder: Path, rig: Rig, count: int) -> pd.Series:
    """Prints its rate, and gives each frame's length of crack."""
    files = {path.name: path.stat() for path in find_images(folder)}
    frames = [{"image": n, "camera": "", "size": s.st_size, "mtime_ns": s.st_mtime_ns} for n, s in files.items()]
    pool = Pool(worker_devices(device, usable_cores()))
    try:
        for size in (*[2 * usable_cores()] * 3, count):  # start-up apart
            started = time.perf_counter()
            futures = [pool.submit(model, folder, rig, [frames[number % len(frames)]]) for number in range(size)]
            rows = pd.DataFrame([future.result()[0].row for future in futures])
        rate = count * MPX / (time.perf_counter() - started)
    finally:
        pool.close()
    assert (rows.status == "ok").all(), rows.reason.dropna().unique()
    stages = (1000 * rows[["read_s", "detect_s", "measure_s"]].mean()).round().to_dict()
    by_frame = rows.groupby("image").crack_length_m
    print(f"{device}, the frame stage: {rate:.0f} Mpx/s; ms a frame {stages}")
    print(f"  frames whose length differed between repeats: {(by_frame.nunique() > 1).sum()}")
    return by_frame.first()


def ingested(device: str, model: Path, folder: Path, mm_per_px: float, count: int) -> tuple[float, pd.DataFrame]:
    """The seconds for a survey of these frames over and over, and its units."""
    images, root = find_images(folder), Path(tempfile.mkdtemp(dir=folder.parent))
    (survey := root / "survey").mkdir()
    for number in range(count):  # each file is made unique by bytes after its end
        (survey / f"{number:06d}.jpg").write_bytes(images[number % len(images)].read_bytes() + b"%d" % number)
    started = time.perf_counter()
    crackkit.ingest(survey, root / "store", mm_per_px=mm_per_px, model=model, device=device)
    seconds, units = time.perf_counter() - started, pd.read_parquet(root / "store/current/units")
    shutil.rmtree(root)
    return seconds, units


def agreement(frames: Path, model: Path, device: str) -> dict[str, float]:
    """The device's masks of the real frames, scored as if the CPU's were their labels."""
    detectors = load_detector(model, device), load_detector(model, "cpu")
    greys = map(read_grey, find_images(frames))
    return summarise([compare_masks(*(clean_mask(d.detect(grey), None) > 0 for d in detectors)) for grey in greys])


def feeding(folder: Path, model: Path) -> None:
    """The networks are replaced by their own answers, so what is left is copying, cutting and talking."""
    runtime, windows = device_server._runtime(model, "cpu"), []
    look, runtime._batch = runtime._look, GPU_BATCH
    runtime._draw = lambda lit, features: lit[:, :1].to(torch.uint8)
    start_drawing = runtime.start_drawing
    runtime.start_drawing = lambda frames: windows.append(frames[0][1]) or start_drawing(frames)
    detector = remote_detector(model, device_server.serve("cpu"))
    for grey in map(read_grey, find_images(folder)):
        with torch.inference_mode():
            seen = [part.contiguous() for part in look(torch.tensor(grey)[None, None])]
        runtime._look = lambda picture, seen=seen: seen
        detector.probabilities(grey)
        own, others = time.thread_time(), time.process_time()
        for _ in range(10):
            detector.probabilities(grey)
        own = time.thread_time() - own
        others, share = (
            time.process_time() - others - own,
            np.prod(np.diff(windows[-1])[:, ::2] * 8, 1).sum() / grey.size,
        )
        print(f"ms a frame: the GPU's process {100 * others:.1f}, the worker {100 * own:.1f}; {share:.0%} is drawn")


def main(frames: Path, count: int, mm_per_px: float, model: Path, device: str, scratch: Path) -> None:
    folder, few = write_mosaics(frames, scratch / "mosaics", min(count, 32)), max(count // 12, 2)
    print("No GPU" if device == "cpu" else torch.cuda.get_device_name(device), "and", usable_cores(), "cores")
    rig = Rig(cameras={"": {"mm_per_px": mm_per_px}})
    lengths, on_cpu = frame_stage(device, model, folder, rig, count), frame_stage("cpu", model, folder, rig, few)
    print(f"Length, {device} over CPU: {lengths[on_cpu.index].sum() / on_cpu.sum():.4f}")
    print(f"Centre-line F1 against the CPU's masks: {agreement(frames, model, device)['line_f1']:.4f}", flush=True)

    cpu_units = ingested("cpu", model, folder, mm_per_px, few)[1]
    short_s, units = ingested(device, model, folder, mm_per_px, few)
    rate = (count - few) * MPX / (ingested(device, model, folder, mm_per_px, count)[0] - short_s)
    print(f"{device}, the whole of ingest: {rate:.0f} Mpx/s, {rate / VEHICLE_MPX_S:.1f} x the vehicle")
    print(f"The largest difference of a unit's pci from the CPU's: {(units.pci - cpu_units.pci).abs().max():.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path)
    parser.add_argument("--count", type=int, default=3000)
    parser.add_argument("--mm-per-px", type=float, default=1.0)
    parser.add_argument("--model", type=lambda name: resolve_model(name).path, default="survey")
    parser.add_argument("--device", type=resolve_device, default="auto")
    parser.add_argument("--feeding", action="store_true")
    options = vars(parser.parse_args())
    with tempfile.TemporaryDirectory() as name:
        if options.pop("feeding"):
            feeding(write_mosaics(options["frames"], Path(name, "mosaics"), 3), options["model"])
        else:
            main(**options, scratch=Path(name))
