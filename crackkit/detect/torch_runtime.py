"""The networks in torch: half precision on CUDA, and the plain reference on the CPU."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from crackkit.detect import tiling
from crackkit.detect.architecture import CHOICES
from crackkit.detect.devices import machine_fault
from crackkit.detect.model_file import Model
from crackkit.detect.network import CrackNetwork, for_inference, load_network
from crackkit.errors import MachineFault

GPU_BATCH = 32


def chances(verdicts: Tensor) -> Tensor:
    """The context network's logits as probabilities."""
    verdicts = verdicts.float()
    parts = [verdicts[:, :2].sigmoid()]
    for logits in (verdicts[:, choice] for choice in CHOICES if choice.stop <= verdicts.shape[1]):
        odds = (logits - logits.amax(1, keepdim=True)).exp()  # ONNX Runtime's own softmax is slow across channels
        parts.append(odds / odds.sum(1, keepdim=True))
    return torch.cat(parts, 1)


class Look(nn.Module):
    """The first step as every runtime runs it: bytes in, verdicts as probabilities."""

    def __init__(self, network: CrackNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        lit, features, verdicts = self.network.look(picture)
        return lit, features, chances(verdicts)


class Draw(Look):
    """The second step: the probability of crack, in 255ths."""

    def forward(self, lit: Tensor, features: Tensor) -> Tensor:  # type: ignore[override]
        return (self.network.draw(lit, features).float().sigmoid() * 255).to(torch.uint8)


def fastest_precision(device: str) -> torch.dtype:
    if device != "cpu":
        return torch.float16
    # Without these instructions bfloat16 is emulated, and slower than float32.
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32


@contextmanager
def _blaming_the_machine(device: str) -> Iterator[None]:
    """Any picture is a valid input, so whatever goes wrong on a GPU is the GPU's fault."""
    try:
        yield
    except RuntimeError as error:
        if isinstance(fault := machine_fault(error), MemoryError):
            raise MemoryError(f"The memory of {device} ran out.") from error
        if fault or device != "cpu":
            raise MachineFault(f"{device} failed: {fault or error}") from error
        raise


class TorchRuntime:
    def __init__(self, model: Model, device: str, precision: torch.dtype | None = None, batch: int = 1) -> None:
        network = for_inference(load_network(model))
        with _blaming_the_machine(device):
            network.to(device, precision or fastest_precision(device), memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._look, self._draw, self._device, self._batch = Look(network), Draw(network), device, batch

    def plan(self, wanted: np.ndarray, halo: int) -> Iterator[tiling.Tile]:
        return (tiling.fitted_tiles if self._batch == 1 else tiling.equal_tiles)(wanted, halo)

    def look(self, grey: np.ndarray) -> tuple[Any, Any, np.ndarray]:
        with _blaming_the_machine(self._device), torch.inference_mode():
            staged = torch.empty(grey.shape, dtype=torch.uint8, pin_memory=self._device != "cpu")
            staged.numpy()[:] = grey
            lit, features, verdicts = self._look(staged.to(self._device, non_blocking=True)[None, None])
            return lit, features, self._fetch([verdicts[0].contiguous()])[0]

    def draw(self, windows: Sequence[tuple[Any, Any]]) -> Iterator[np.ndarray]:
        drawn = []
        with _blaming_the_machine(self._device), torch.inference_mode():
            for start in range(0, len(windows), self._batch):
                batch = list(windows[start : start + self._batch])
                # Always a full batch: one shape means one choice of kernels, and the same numbers every time.
                filled = batch + batch[:1] * (self._batch - len(batch))
                drawn.append(self._draw(*map(torch.cat, zip(*filled, strict=True)))[: len(batch), 0])
            return itertools.chain.from_iterable(self._fetch(drawn))

    def _fetch(self, results: Sequence[Tensor]) -> list[np.ndarray]:
        """Into pinned memory, with one wait for them all: each wait costs a turn on a GPU that the workers share."""
        copies = [result.to("cpu", non_blocking=True) for result in results]
        if self._device != "cpu":
            torch.cuda.synchronize(self._device)
        return [copy.numpy() for copy in copies]
