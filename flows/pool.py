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
from crackkit.detect.remote_runtime import Server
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
    """A single-threaded process for each of `devices`, started when it is first needed.

    Each GPU also has a process of its own, which runs the networks for its workers. With `served`, so has the CPU.
    """

    def __init__(self, devices: list[str], served: bool = False) -> None:
        self.devices, self._served = devices, {device for device in devices if served or device != "cpu"}
        self._workers: dict[int | str, loky.ProcessPoolExecutor] = {}  # by seat, or by the device that it serves
        self._servers: dict[str, Future[Server]] = {}
        self._loaded: dict[int | str, tuple[Path, str | Server]] = {}
        self._ahead: dict[str, Future[list[FrameResult]]] = {}
        self._idle: queue.LifoQueue[int] = queue.LifoQueue()
        for seat in reversed(range(len(devices))):
            self._idle.put(seat)
        self._seats, self._closed, self._lock = len(devices), False, threading.RLock()
        self._threads = ThreadPoolExecutor(3 * len(devices))  # one waits on a worker while two read ahead

    def start(self, model: Path, workers: int) -> None:
        """Let some workers start while the caller does something else."""
        for seat, device in enumerate(self.devices[:workers]):
            if self._server_of(device):
                self._call(seat, worker.prepare)
            else:
                self._call(seat, worker.load, model, device)

    def submit(self, model: Path, folder: Path, rig: "Rig", frames: Rows) -> "Future[list[FrameResult]]":
        """Measure rows of a plan's frames, one after another. Each result has their columns too, and its digest."""
        begun = self._ahead.pop(repr((model, folder, rig.to_json(), frames)), None)
        return begun or self._threads.submit(lambda: list(self._measure(model, folder, rig, frames)))

    def work_ahead(self, model: Path, folder: Path, rig: "Rig", runs: list[Rows]) -> None:
        """Begin on what will most likely be submitted next. It is used only if the very same is."""
        for unwanted in self._ahead.values():
            unwanted.cancel()
        self._ahead, rig_json = {}, rig.to_json()
        for run in runs:
            self._ahead[repr((model, folder, rig_json, run))] = self.submit(model, folder, rig, run)

    def close(self) -> None:
        with self._lock:
            self._closed = True
        self._threads.shutdown(wait=False, cancel_futures=True)
        for seat in list(self._workers):
            self._dismiss(seat)

    def _call(self, seat: int | str, *call: Any) -> Future[Any]:
        with self._lock:
            if self._closed:
                raise CancelledError
            if seat not in self._workers:
                start = {"initializer": worker.end_with, "initargs": (os.getpid(),), "env": ENVIRONMENT}
                self._workers[seat] = loky.ProcessPoolExecutor(1, **start)
            return self._workers[seat].submit(*call)

    def _server_of(self, device: str) -> "Future[Server] | None":
        with self._lock:
            if device in self._served and device not in self._servers:
                self._servers[device] = self._call(device, worker.serve, device)
            return self._servers.get(device)

    def _dismiss_server(self, device: str, server: "Future[Server]") -> None:
        """Its fault reaches all of its workers. Only the first of them ends it, or they would end its successor."""
        with self._lock:
            if self._servers.get(device) is server:
                del self._servers[device]
                self._dismiss(device)

    def _dismiss(self, seat: int | str) -> None:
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
                device, loaded, server = self.devices[seat], False, None
                try:
                    server = self._server_of(device)
                    means = model, server.result(FRAME_TIMEOUT_S) if server else device
                    if self._loaded.get(seat) != means:
                        self._call(seat, worker.load, *means).result(FRAME_TIMEOUT_S)
                    self._loaded[seat], loaded = means, True
                    return self._call(seat, worker.measure, *means, *request).result(FRAME_TIMEOUT_S)
                except Exception as error:
                    if self._closed:
                        raise CrackkitError("The run was stopped. Run it again to go on from here.") from error
                    fault = _fault(error, device)
                self._dismiss(seat)
                if server and (isinstance(fault, MachineFault) or not server.done() or server.exception()):
                    self._dismiss_server(device, server)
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
