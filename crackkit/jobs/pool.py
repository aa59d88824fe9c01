"""The worker processes, and what is done when a frame goes wrong in one.

Frames are handed out one at a time, so that no worker idles while another has a queue, and a crash names its frame.
"""

import queue
import signal
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from multiprocessing import Pipe
from pathlib import Path
from typing import Any

from crackkit.errors import CrackkitError, MachineFault
from crackkit.jobs.processes import start_module, stop
from crackkit.pipeline import FrameResult
from crackkit.store.deliveries import StillChanging
from crackkit.store.files import file_digest
from crackkit.survey import Rig
from crackkit.survey.images import frame_path

WORKER_MODULE = "crackkit.jobs.worker"
ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1") | {
    "CUDA_DEVICE_ORDER": "PCI_BUS_ID"  # as nvidia-smi numbers them
}
ATTEMPTS = 3
READ_RETRY_DELAYS_S = (0.2, 1, 4, 10)
ANSWER_TIMEOUT_S = 900


class _Worker:
    def __init__(self, model: Path, device: str) -> None:
        self.connection, theirs = Pipe()
        with theirs:
            self.process = start_module(WORKER_MODULE, theirs.fileno(), str(model), device, environment=ENVIRONMENT)
        self.ready = False

    def ask(self, request: tuple[Any, ...]) -> Any:
        """The answer, or the error in its place. EOFError stands for the worker's crash."""
        try:
            if not self.ready:
                if isinstance(greeting := self._receive(), Exception):
                    return greeting
                self.ready = True
            self.connection.send(request)
            return self._receive()
        except (EOFError, ConnectionError):
            # No picture raises these signals. The kernel sends the first when memory runs out, and earlyoom the second.
            if (status := self.process.wait()) in (-signal.SIGKILL, -signal.SIGTERM):
                return MemoryError("its worker was killed")
            return EOFError(f"its worker died with status {status}")

    def _receive(self) -> Any:
        if self.connection.poll(ANSWER_TIMEOUT_S):
            return self.connection.recv()
        return CrackkitError(f"no answer from its worker in {ANSWER_TIMEOUT_S} s")


class Pool:
    """A single-threaded process for each of `devices`, started when it is first needed."""

    def __init__(self, model: Path, devices: list[str]) -> None:
        self.model, self.devices = model, devices
        self._workers: dict[int, _Worker] = {}
        self._idle: queue.LifoQueue[int] = queue.LifoQueue()
        for seat in reversed(range(len(devices))):
            self._idle.put(seat)
        self._seats, self._closed, self._lock = len(devices), False, threading.Lock()
        # While one thread waits on a worker, another reads the next file, which the worker then finds in the cache.
        self._threads = ThreadPoolExecutor(2 * len(devices))

    def start(self, workers: int) -> None:
        """Let some workers load the model while the caller does something else."""
        for seat in range(min(workers, len(self.devices))):
            self._worker(seat)

    def submit(self, folder: Path, rig: Rig, frame: dict[str, Any]) -> Future[FrameResult]:
        """Measure a row of a plan's frames. The result's row has the same columns too, and the file's digest."""
        return self._threads.submit(self._measure, folder, rig, frame)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for worker in self._workers.values():
                worker.process.kill()
        self._threads.shutdown(cancel_futures=True)
        for seat in list(self._workers):
            self._dismiss(seat)

    def _worker(self, seat: int) -> _Worker:
        with self._lock:
            if self._closed:
                raise CrackkitError("The run was stopped. Run it again to go on from here.")
            if seat not in self._workers:
                self._workers[seat] = _Worker(self.model, self.devices[seat])
            return self._workers[seat]

    def _dismiss(self, seat: int) -> None:
        with self._lock:
            worker = self._workers.pop(seat)
        stop(worker.process)
        worker.connection.close()

    def _give_up_seat(self) -> bool:
        with self._lock:
            spare = self._seats > 1
            self._seats -= spare
            return spare

    def _measure(self, folder: Path, rig: Rig, frame: dict[str, Any]) -> FrameResult:
        path, delays = frame_path(folder, frame["image"]), iter(READ_RETRY_DELAYS_S)
        while True:
            try:
                digest = file_digest(path)
                result = self._ask((folder, rig, frame), path)
                stat = path.stat()
                break
            except OSError as error:
                if (delay := next(delays, None)) is None:
                    cause = f"cannot be read ({error.strerror or error})"
                    raise CrackkitError(f"{path} {cause}. Check the file and its share, and run again.") from error
                time.sleep(delay)
        if (stat.st_size, stat.st_mtime_ns) != (frame["size"], frame["mtime_ns"]):
            raise StillChanging(folder)
        result.row.update(frame, digest=digest)
        return result

    def _ask(self, request: tuple[Any, ...], path: Path) -> FrameResult:
        seat, attempts = self._idle.get(), 0
        try:
            while True:
                worker = self._worker(seat)
                answer = worker.ask(request)
                if not isinstance(answer, Exception):
                    return answer
                if worker.ready and isinstance(answer, OSError):
                    raise answer
                self._dismiss(seat)
                if type(answer) is CrackkitError:  # the share may be to blame, so the frame is not rejected
                    raise CrackkitError(f"{path}: {answer}. Check the file and its share, and run again.")
                attempts += 1
                starved = isinstance(answer, MemoryError)  # fewer workers leave more memory for each
                broken = attempts == ATTEMPTS and (isinstance(answer, MachineFault) or not worker.ready)
                if (starved or broken) and self._give_up_seat():
                    seat, attempts = self._idle.get(), 0
                elif attempts == ATTEMPTS:
                    return self._give_up_frame(answer, worker.ready, self.devices[seat], path)
        finally:
            self._idle.put(seat)

    def _give_up_frame(self, error: Exception, ready: bool, device: str, path: Path) -> FrameResult:
        if isinstance(error, MemoryError):
            cause = f"out of memory on {device}, even with one worker" + f" ({error})" * bool(str(error))
            raise CrackkitError(f"{path}: {cause}. Free some, and run again.")
        if not ready or self._closed:
            raise CrackkitError(f"A worker could not start with {self.model} on {device}: {error}")
        if isinstance(error, MachineFault):
            cure = "Check the GPU and its driver, or use --device cpu, and run again."
            raise CrackkitError(f"The machine failed while measuring {path} ({error}). {cure}")
        return FrameResult({"status": "rejected", "reason": f"could not be processed: {error}", "crashed": True})
