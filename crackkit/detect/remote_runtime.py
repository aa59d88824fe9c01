"""A worker's end of the process that runs the networks for it. Free of torch, so a worker holds no CUDA context.

Pictures and results pass through memory that the two share. The connection carries only their shapes.
"""

import mmap
import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Client
from multiprocessing.reduction import sendfds
from pathlib import Path
from socket import socket
from typing import Any, NamedTuple

import numpy as np

from crackkit.detect import tiling
from crackkit.errors import MachineFault

# Several times the largest block of a frame. Only the part that is written to takes memory.
SHARED_BYTES = 2**28


class Server(NamedTuple):
    device: str
    address: str
    key: bytes


class RemoteRuntime:
    plan = staticmethod(tiling.equal_tiles)

    def __init__(self, server: Server, model: Path) -> None:
        self._device = server.device
        # Unlike a file in /dev/shm, this outlives no process, and is not limited to 64 MB in a container.
        with tempfile.TemporaryFile() as file, self._blaming_the_server():
            file.truncate(SHARED_BYTES)
            self._shared = mmap.mmap(file.fileno(), SHARED_BYTES)
            self._connection = Client(server.address, authkey=server.key)
            with socket(fileno=os.dup(self._connection.fileno())) as channel:
                sendfds(channel, [file.fileno()])
        self._ask("load", model)

    def look(self, grey: np.ndarray) -> tuple[None, np.ndarray]:
        """The server keeps what it saw until the next picture."""
        np.ndarray(grey.shape, np.uint8, self._shared)[:] = grey
        return None, np.ndarray(self._ask("look", grey.shape), np.float32, self._shared).copy()

    def draw(self, seen: None, windows: Sequence[tiling.Box]) -> Iterator[np.ndarray]:
        return iter(np.ndarray(self._ask("draw", np.array(windows)), np.uint8, self._shared).copy() if windows else ())

    def _ask(self, *request: Any) -> Any:
        with self._blaming_the_server():
            self._connection.send(request)
            answer = self._connection.recv()
        if isinstance(answer, Exception):
            raise answer
        return answer

    @contextmanager
    def _blaming_the_server(self) -> Iterator[None]:
        try:
            yield
        except (OSError, EOFError) as error:
            raise MachineFault(f"the process of {self._device} ended") from error
