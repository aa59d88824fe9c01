"""Which of this machine's GPUs each worker uses."""

import os
import shutil
import subprocess
from collections.abc import Sequence

# An estimate, for 4096 x 2048 frames: a CUDA context with the model at work, and what is kept of each worker's frame.
GPU_MIB, GPU_MIB_A_WORKER = 1900, 100


def worker_devices(device: str, workers: int) -> list[str]:
    """A device for each worker. Even on a GPU most of a frame's time is decoding and measuring, so each has a core."""
    if not device.startswith("cuda"):
        return [device] * workers
    return spread_over_gpus(device, workers, _free_gpu_mib())


def spread_over_gpus(device: str, workers: int, free_mib: Sequence[int]) -> list[str]:
    """
    >>> spread_over_gpus("cuda", 5, [80_000, 2_000])
    ['cuda:0', 'cuda:1', 'cuda:0', 'cuda:0', 'cuda:0']
    >>> spread_over_gpus("cuda:1", 5, [80_000, 2_100])
    ['cuda:1', 'cuda:1']
    """
    room = [(free - GPU_MIB) // GPU_MIB_A_WORKER for free in free_mib]
    seats = sorted((seat, gpu) for gpu, count in enumerate(room) for seat in range(count))
    devices = [f"cuda:{gpu}" for _, gpu in seats if device in ("cuda", f"cuda:{gpu}")]
    return devices[:workers] or [device] * (1 if free_mib else workers)


def _free_gpu_mib() -> list[int]:
    """In CUDA's numbering; empty if it cannot be told. Asking torch would cost seconds, and a context on each GPU."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=index,uuid,memory.free", "--format=csv,noheader,nounits"]
    rows = [line.split(", ") for line in subprocess.run(query, capture_output=True, text=True).stdout.splitlines()]
    gpus = [row for row in rows if row[-1].isdigit()]
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(index for index, _, _ in gpus)).split(",")
    return [int(free) for name in visible for index, uuid, free in gpus if name in (index, uuid)]
