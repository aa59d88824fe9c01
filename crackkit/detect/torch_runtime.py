"""The networks in torch: half precision on CUDA, and the plain reference on the CPU."""

import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from crackkit.detect import tiling
from crackkit.detect.architecture import CELL_PX, CHOICES
from crackkit.detect.devices import machine_fault
from crackkit.detect.model_file import Model
from crackkit.detect.network import CrackNetwork, for_inference, load_network
from crackkit.errors import MachineFault

GPU_BATCH = 128
# The lit picture and the context's features.
Seen = tuple[Tensor, ...]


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

    def look(self, grey: np.ndarray) -> tuple[Seen, np.ndarray]:
        with _blaming_the_machine(self._device):
            seen, verdicts = self.start_looking(grey)
            return seen, verdicts.cpu().numpy()

    def draw(self, seen: Seen, windows: Sequence[tiling.Box]) -> Iterator[np.ndarray]:
        alike = [[window] for window in windows] if self._batch == 1 else [windows] * bool(windows)
        with _blaming_the_machine(self._device):
            drawn = [self.start_drawing([(seen, np.array(own))])[0].cpu().numpy() for own in alike]
        return itertools.chain.from_iterable(drawn)

    @torch.inference_mode()
    def start_looking(self, grey: np.ndarray) -> tuple[Seen, Tensor]:
        """On a GPU this returns before the work is done, as does `start_drawing`."""
        picture = torch.from_numpy(np.require(grey, requirements=["C", "W"]))
        lit, features, verdicts = self._look(picture.to(self._device, non_blocking=True)[None, None])
        return (lit[0], features[0]), verdicts[0].contiguous()

    @torch.inference_mode()
    def start_drawing(self, frames: Sequence[tuple[Seen, np.ndarray]]) -> list[Tensor]:
        """Each frame has rows of `Box`, in cells and all of one size. The frames share batches."""
        cuts, counts = [_cut(*frame) for frame in frames], [len(windows) for _, windows in frames]
        # Always full batches: one shape means one choice of kernels, and the same numbers every time.
        cuts.append([part[:1].expand(-sum(counts) % self._batch, -1, -1, -1) for part in cuts[0]])
        lit, features = (
            torch.cat(parts).contiguous(memory_format=torch.channels_last).split(self._batch)
            for parts in zip(*cuts, strict=True)
        )
        return list(torch.cat(list(map(self._draw, lit, features)))[: sum(counts), 0].split(counts))


def _cut(seen: Seen, windows: np.ndarray) -> list[Tensor]:
    """All the windows in one step, as each step costs the host more than it does a GPU."""
    rows, columns = np.diff(windows[0])[::2].tolist()
    tops, lefts = torch.tensor(windows[:, ::2].T).to(seen[0].device, non_blocking=True)
    return [
        part.unfold(1, rows * step, step).unfold(2, columns * step, step)[:, tops, lefts].transpose(0, 1)
        for part, step in zip(seen, (CELL_PX, 1), strict=True)
    ]
