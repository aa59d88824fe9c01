"""Child processes that cannot outlive their parent, and how many of them this machine has room for."""

import math
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Sequence
from pathlib import Path

# A CUDA context, the model, and the tiles of a 4096 x 2048 frame, with room to spare.
GPU_MIB_A_WORKER = 2048


def start_module(module: str, descriptor: int, *arguments: str, environment: dict[str, str]) -> subprocess.Popen[bytes]:
    """Run a module that calls `end_with_parent`. Unlike multiprocessing, this never imports the caller's script."""
    return subprocess.Popen(
        [sys.executable, "-P", "-m", module, str(descriptor), *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        pass_fds=[descriptor],
        process_group=0,  # Ctrl-C is for the parent, which still needs its children in order to stop cleanly
        env={**os.environ, **environment, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
    )


def end_with_parent() -> None:
    """The parent holds the other end of standard input, which closes however it dies."""

    def watch() -> None:
        os.read(0, 1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def stop(process: subprocess.Popen[bytes]) -> None:
    with process:
        process.kill()


def usable_cores() -> int:
    """Those that this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = Path("/sys/fs/cgroup/cpu.max")
    quota, period = limit.read_text().split() if limit.exists() else ("max", "")
    return cores if quota == "max" else min(cores, math.ceil(int(quota) / int(period)))


def worker_devices(device: str, workers: int) -> list[str]:
    """A device for each worker. Even on a GPU most of a frame's time is decoding and measuring, so each has a core."""
    if not device.startswith("cuda"):
        return [device] * workers
    return spread_over_gpus(device, workers, _free_gpu_mib())


def spread_over_gpus(device: str, workers: int, free_mib: Sequence[int]) -> list[str]:
    """
    >>> spread_over_gpus("cuda", 5, [80_000, 3_000])
    ['cuda:0', 'cuda:1', 'cuda:0', 'cuda:0', 'cuda:0']
    >>> spread_over_gpus("cuda:1", 5, [80_000, 5_000])
    ['cuda:1', 'cuda:1']
    """
    seats = sorted((seat, gpu) for gpu, free in enumerate(free_mib) for seat in range(free // GPU_MIB_A_WORKER))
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
