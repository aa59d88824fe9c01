"""How the stages are run. This runner needs no orchestrator; crackkit.flows has the one that makes them tasks."""

import sys
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from crackkit.errors import CrackkitError
from crackkit.jobs.processes import usable_cores, worker_devices

if TYPE_CHECKING:
    from crackkit.jobs.pool import Pool
    from crackkit.jobs.summary import Summary
    from crackkit.survey import Rig

Result = TypeVar("Result")
Tick = Callable[[int], Any]

# A few seconds of work: little to lose in a crash, and long beside the cost of a task and a file.
FRAMES_A_WORKER = 32


class OutOfTime(Exception):
    """The runner's deadline has passed. Finished work is kept."""


class Chunk(NamedTuple):
    """Frames to measure, as rows of a plan, and the store's folder for their results."""

    store: Path
    target: Path
    folder: Path
    rig: "Rig"
    frames: list[dict[str, Any]]


def measure_chunk(chunk: Chunk, pool: "Pool", tick: Tick = lambda frames: None) -> None:
    """Measure the frames on all the pool's workers, and store the results as one file."""
    from crackkit.pipeline import frames_table
    from crackkit.store.measured import add_frames

    futures = [pool.submit(chunk.folder, chunk.rig, frame) for frame in chunk.frames]
    results, crashes = [], 0
    try:
        for future in futures:
            results.append(future.result())
            tick(1)
            row = results[-1].row
            if (crashes := crashes + ("crashed" in row)) > max(3, len(futures) // 2):
                cure = "Check the installation and the memory."
                raise CrackkitError(f"{chunk.folder}: most frames {row['reason']}. {cure}")
    finally:
        for future in futures:
            future.cancel()
    add_frames(chunk.store, chunk.target, frames_table(results))


@dataclass
class Runner:
    """Runs the stages in this process, and the frames in `workers` others: by default, one for each usable core."""

    device: str = "auto"
    workers: int | None = None
    chunk_frames: int | None = None
    deadline: float | None = field(default=None, init=False)  # on time.monotonic's clock
    _pool: "Pool | None" = field(default=None, init=False, repr=False)

    def check(self) -> None:
        """Refuse what cannot work, before anything is started or written."""
        from crackkit.detect import resolve_device

        resolve_device(self.device)
        if self.workers is not None and self.workers < 1:
            raise CrackkitError(f"{self.workers} workers would do nothing. Give 1 or more.")

    def check_time(self) -> None:
        if self.deadline is not None and time.monotonic() > self.deadline:
            raise OutOfTime

    def records_quiet_nights(self) -> bool:
        """Whether a night with nothing to do is still worth a run."""
        return False

    def run(self, name: str, parameters: dict[str, Any], work: Callable[[], "Summary"]) -> "Summary":
        """Do a whole job, and leave no worker behind."""
        try:
            return work()
        finally:
            self.close()

    def stage(self, work: Callable[..., Result], *arguments: Any) -> Result:
        return work(*arguments)

    def prepare(self, model: Path, frames: int) -> None:
        """Start workers ahead of need."""
        self.pool(model).start(frames)

    def measure(self, model: Path, whole: Chunk, label: str) -> None:
        from tqdm import tqdm

        size = self.chunk_frames or FRAMES_A_WORKER * max(2, self.workers_a_chunk())
        chunks = [whole._replace(frames=whole.frames[i : i + size]) for i in range(0, len(whole.frames), size)]
        seconds = 0.2 if sys.stderr.isatty() else 60  # a log needs few lines
        with tqdm(desc=label, total=len(whole.frames), unit="frame", mininterval=seconds, maxinterval=600) as bar:
            try:
                self.measure_chunks(model, chunks, bar.update)
            except BaseException:
                self.close()
                raise

    def workers_a_chunk(self) -> int:
        return self.workers or usable_cores()

    def measure_chunks(self, model: Path, chunks: Sequence[Chunk], tick: Tick) -> None:
        pool = self.pool(model)
        threads = ThreadPoolExecutor(2)
        try:
            self.in_turn(chunks, lambda chunk: threads.submit(measure_chunk, chunk, pool, tick))
        finally:
            threads.shutdown(wait=False)

    def in_turn(self, chunks: Sequence[Chunk], submit: Callable[[Chunk], Any], at_once: int = 2) -> None:
        """Keep a few chunks under way: two leave no gap between them, and the first error stops the rest."""
        under_way: deque[Any] = deque()
        for chunk in chunks:
            if len(under_way) == at_once:
                under_way.popleft().result()
            self.check_time()
            under_way.append(submit(chunk))
        for future in under_way:
            future.result()

    def pool(self, model: Path) -> "Pool":
        from crackkit.detect import resolve_device
        from crackkit.jobs.pool import Pool

        if self._pool is None or self._pool.model != model:
            self.close()
            self._pool = Pool(model, worker_devices(resolve_device(self.device), self.workers_a_chunk()))
        return self._pool

    def close(self) -> None:
        if self._pool:
            self._pool.close()
        self._pool = None
