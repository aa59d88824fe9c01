"""Using all the cores that this process may."""

import math
import os
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tqdm import tqdm


def usable_cores() -> int:
    """Those that this process may run on, within its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = Path("/sys/fs/cgroup/cpu.max")
    quota, period = limit.read_text().split() if limit.exists() else ("max", "")
    return cores if quota == "max" else min(cores, math.ceil(int(quota) / int(period)))


def on_all_cores[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], most: int = 4
) -> Iterator[Result]:
    """Results in order, of `most` items at a time. The libraries release the interpreter, so threads suffice."""
    with ThreadPoolExecutor(min(usable_cores(), most)) as pool:
        yield from pool.map(work, items)


def in_threads[Item, Result](work: Callable[[Item], Result], pictures: Collection[Item]) -> Iterator[Result]:
    """The same for pictures, with a progress bar."""
    yield from tqdm(on_all_cores(work, pictures, 8), total=len(pictures), unit=" pictures", leave=False, disable=None)
