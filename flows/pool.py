"""The worker processes, and what is done when a frame goes wrong in one.

Each worker has an executor of its own. In a shared one, a crash would fail every frame and not name its cause.
"""

import os
import queue
import threading
from collections.abc import Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import loky

from crackkit.detect.devices import machine_fault
from crackkit.errors import CrackkitError, MachineFault
from crackkit.sources.deliveries import StillChanging
from crackkit.sources.source import Source

from . import worker

if TYPE_CHECKING:
    from crackkit.measure.results import FrameResult
    from crackkit.sources.rig import Rig

Rows = list[dict[str, Any]]

ENVIRONMENT = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "PYTHONSAFEPATH"), "1") | {
    "CUDA_DEVICE_ORDER": "PCI_BUS_ID",  # as nvidia-smi numbers them
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e12",  # a large frame is no leak
}
ATTEMPTS = 3
# The largest frame that is read takes about a minute.
FRAME_TIMEOUT_S = 300


class Unreadable(CrackkitError):
    """A frame's source failed. That may pass, and says nothing of the frame."""


@contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"cannot be read ({error.strerror or error})"
        raise Unreadable(f"{path} {cause}. Check the file and its share, and run again.") from error


class Pool:
    """A single-threaded process for each of `devices`, started when it is first needed."""

    def __init__(self, devices: list[str]) -> None:
        self.devices = devices
        self._workers: dict[int, loky.ProcessPoolExecutor] = {}
        self._loaded: dict[int, Path] = {}
        self._idle: queue.LifoQueue[int] = queue.LifoQueue()
        for seat in reversed(range(len(devices))):
            self._idle.put(seat)
        self._seats, self._closed, self._lock = len(devices), False, threading.Lock()
        self._threads = ThreadPoolExecutor(3 * len(devices))  # one waits on a worker while two read ahead

    def start(self, model: Path, workers: int) -> None:
        """Let some workers load the model while the caller does something else."""
        for seat, device in enumerate(self.devices[:workers]):
            self._call(seat, worker.load, model, device)

    def submit(self, model: Path, folder: Path, rig: "Rig", frames: Rows) -> "Future[list[FrameResult]]":
        """Measure rows of a plan's frames, one after another. Each result has their columns too, and its digest."""
        return self._threads.submit(lambda: list(self._measure(model, folder, rig, frames)))

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        for seat in range(len(self.devices)):
            self._dismiss(seat)

    def _call(self, seat: int, *call: Any) -> Future[Any]:
        with self._lock:
            if self._closed:
                raise CancelledError
            if seat not in self._workers:
                start = {"initializer": worker.end_with, "initargs": (os.getpid(),), "env": ENVIRONMENT}
                self._workers[seat] = loky.ProcessPoolExecutor(1, **start)
            return self._workers[seat].submit(*call)

    def _dismiss(self, seat: int) -> None:
        self._loaded.pop(seat, None)
        if executor := self._workers.pop(seat, None):
            executor.shutdown(kill_workers=True)

    def _give_up_seat(self) -> bool:
        with self._lock:
            spare = self._seats > 1
            self._seats -= spare
            return spare

    def _measure(self, model: Path, folder: Path, rig: "Rig", frames: Rows) -> Iterator["FrameResult"]:
        """Video is decoded here, as a decoder carries on from one frame to the next, and leaves Python free."""
        pictures = (source := Source(folder)).read([frame["image"] for frame in frames])
        for frame in frames:
            path = folder / frame["image"]
            with reading(path):
                picture = next(pictures)
                if source.stamp(picture.name) != (frame["size"], frame["mtime_ns"]):
                    raise StillChanging.of(folder)
            result = self._ask(model, path, picture, rig, frame["camera"])
            result.row.update(frame, digest=picture.digest, late_s=picture.late_s)
            yield result

    def _ask(self, model: Path, path: Path, *request: Any) -> "FrameResult":
        """A new worker tries again after any fault. Only a fault that cannot be the machine's rejects the frame."""
        seat, attempts = self._idle.get(), 0
        try:
            while True:
                device, loaded = self.devices[seat], False
                try:
                    if self._loaded.get(seat) != model:
                        self._call(seat, worker.load, model, device).result(FRAME_TIMEOUT_S)
                    self._loaded[seat], loaded = model, True
                    return self._call(seat, worker.measure, model, device, *request).result(FRAME_TIMEOUT_S)
                except Exception as error:
                    if self._closed:
                        raise CrackkitError("The run was stopped. Run it again to go on from here.") from error
                    fault = _fault(error, device)
                self._dismiss(seat)
                attempts += 1
                broken = attempts == ATTEMPTS and (isinstance(fault, MachineFault) or not loaded)
                if (broken or isinstance(fault, MemoryError)) and self._give_up_seat():  # which frees memory too
                    seat, attempts = self._idle.get(), 0
                elif attempts == ATTEMPTS:
                    return _given_up(fault, path, device, None if loaded else model)
        finally:
            self._idle.put(seat)


def _fault(error: Exception, device: str) -> Exception:
    """MemoryError or MachineFault where the machine is to blame; otherwise, what the frame may have done."""
    if isinstance(error, loky.BrokenProcessPool):
        # No picture raises these signals. The kernel sends the first when memory runs out, and earlyoom the second.
        killed = "SIGKILL" in str(error) or "SIGTERM" in str(error)
        return MemoryError("its worker was killed") if killed else RuntimeError("its worker died")
    if isinstance(error, TimeoutError):
        return (RuntimeError if device == "cpu" else MachineFault)(f"no answer in {FRAME_TIMEOUT_S} s")
    return machine_fault(error) or RuntimeError(" ".join(f"{type(error).__name__}: {error}".split()))


def _given_up(fault: Exception, path: Path, device: str, unloaded: Path | None) -> "FrameResult":
    from crackkit.measure.results import FrameResult

    if isinstance(fault, MemoryError):
        cause = f"out of memory on {device}, even with one worker" + f" ({fault})" * bool(str(fault))
        raise CrackkitError(f"{path}: {cause}. Free some, and run again.")
    if unloaded:
        raise CrackkitError(f"A worker could not start with {unloaded} on {device}: {fault}")
    if isinstance(fault, MachineFault):
        cure = "Check the GPU and its driver, or use --device cpu, and run again."
        raise CrackkitError(f"The machine failed while measuring {path} ({fault}). {cure}")
    return FrameResult({"status": "rejected", "reason": f"could not be processed: {fault}", "crashed": True})
