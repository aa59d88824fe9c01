"""The one process that holds a GPU, and runs the networks for all the workers. It runs on a CPU too, for tests.

It works in rounds: it starts everything that the workers have asked for, and only then waits for the results.
"""

import mmap
import os
import secrets
import threading
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from multiprocessing import AuthenticationError
from multiprocessing.connection import Connection, Listener, wait
from multiprocessing.reduction import recvfds
from pathlib import Path
from socket import socket
from typing import Any

import numpy as np
import torch

from crackkit.detect.devices import machine_fault
from crackkit.detect.model_file import read_model
from crackkit.detect.remote_runtime import SHARED_BYTES, Server
from crackkit.detect.torch_runtime import GPU_BATCH, Seen, TorchRuntime
from crackkit.errors import MachineFault

# A worker that has just connected waits this long at most.
NEW_WORKERS_EVERY_S = 0.05
CPU_BATCH = 8


@dataclass(eq=False)
class _Worker:
    connection: Connection
    shared: mmap.mmap
    runtime: TorchRuntime = None  # type: ignore[assignment]  # from its first request
    seen: Seen = ()

    def answer(self, answer: Any) -> None:
        with suppress(OSError):  # it has ended, which the next round finds
            self.connection.send(answer)


def serve(device: str) -> Server:
    """Start serving, for as long as this process lives. Only those who are given the key can connect."""
    server = Server(device, f"\0crackkit-{secrets.token_hex(8)}", secrets.token_bytes(32))  # a socket with no file
    workers: dict[Connection, _Worker] = {}
    _keep_doing(_accept, Listener(server.address, backlog=256, authkey=server.key), workers)
    _keep_doing(_serve_round, device, workers)
    return server


def _keep_doing(work: Callable[..., None], *arguments: Any) -> None:
    def repeat() -> None:
        try:
            while True:
                work(*arguments)
        finally:  # or the workers would wait for ever
            traceback.print_exc()
            os._exit(1)

    threading.Thread(target=repeat, daemon=True).start()


def _accept(listener: Listener, workers: dict[Connection, _Worker]) -> None:
    with suppress(OSError, EOFError, AuthenticationError):
        connection = listener.accept()
        with socket(fileno=os.dup(connection.fileno())) as channel, os.fdopen(recvfds(channel, 1)[0], "r+b") as file:
            workers[connection] = _Worker(connection, mmap.mmap(file.fileno(), SHARED_BYTES))


@lru_cache(maxsize=2)
def _runtime(model: Path, device: str) -> TorchRuntime:
    return TorchRuntime(read_model(model), device, batch=CPU_BATCH if device == "cpu" else GPU_BATCH)


@contextmanager
def _answering_errors(workers: Sequence[_Worker], device: str) -> Iterator[None]:
    """Any picture is a valid input, so no error here may reject a frame."""
    try:
        yield
    except Exception as error:
        for worker in workers:
            worker.answer(machine_fault(error) or MachineFault(f"{device} failed: {error}"))


def _requests(workers: dict[Any, _Worker]) -> Iterator[tuple[_Worker, tuple[str, Any]]]:
    for connection in wait(list(workers), NEW_WORKERS_EVERY_S):
        worker = workers[connection]
        try:
            yield worker, worker.connection.recv()
        except (OSError, EOFError):
            del workers[connection]


def _serve_round(device: str, workers: dict[Connection, _Worker]) -> None:
    results: dict[_Worker, torch.Tensor] = {}
    drawings: dict[Any, dict[_Worker, np.ndarray]] = defaultdict(dict)  # by model and size of window
    for worker, (kind, given) in _requests(workers):
        with _answering_errors([worker], device):
            if kind == "load":
                worker.runtime = _runtime(given, device)
                worker.answer(None)
            elif kind == "look":
                worker.seen, results[worker] = worker.runtime.start_looking(np.ndarray(given, np.uint8, worker.shared))
            else:
                drawings[worker.runtime, *np.diff(given[0])[::2]][worker] = given
    for (runtime, *_), windows in drawings.items():
        with _answering_errors(list(windows), device):
            drawn = runtime.start_drawing([(worker.seen, own) for worker, own in windows.items()])
            results.update(zip(windows, drawn, strict=True))
    for worker, result in results.items():
        with _answering_errors([worker], device):
            torch.frombuffer(worker.shared, dtype=result.dtype, count=result.numel()).view(result.shape).copy_(result)
            worker.answer(tuple(result.shape))
