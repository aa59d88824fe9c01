"""Using all the cores that this process may."""

import math
import os
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

Item = TypeVar("Item")
Result = TypeVar("Result")


def usable_cores() -> int:
    """Those that this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = Path("/sys/fs/cgroup/cpu.max")
    quota, period = limit.read_text().split() if limit.exists() else ("max", "")
    return cores if quota == "max" else min(cores, math.ceil(int(quota) / int(period)))


def in_threads(work: Callable[[Item], Result], pictures: Collection[Item]) -> Iterator[Result]:
    """Results in order, with a progress bar. Decoders and runtimes release the interpreter, so threads suffice."""
    with ThreadPoolExecutor(min(usable_cores(), 8)) as pool:
        yield from tqdm(pool.map(work, pictures), total=len(pictures), unit=" pictures", leave=False, disable=None)
