"""A grey picture to a crack mask, in bounded memory, on any runtime."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np

from crackkit.detect import tiling
from crackkit.detect.architecture import CELL_PX, CONTEXT_REACH_PX, GRID_PX, Architecture, Decision
from crackkit.detect.deciding import decide
from crackkit.detect.devices import resolve_device
from crackkit.detect.model_file import Model, read_model, resolve_model
from crackkit.scale import Scale

# The networks were trained on pixels up to twice as long as wide, and on cracks up to 70 px wide.
MAX_ASPECT = 2.0
WIDEST_CRACK_MM, WIDEST_CRACK_PX = 110.0, 70.0
# Wider cracks are looked for in a picture this many times smaller, where only those this wide are kept.
COARSE_STEP, COARSE_KEPT_PX = 4, 9


class Runtime(Protocol):
    def plan(self, wanted: np.ndarray, halo: int) -> Iterator[tiling.Tile]:
        """Tiles over the wanted cells, of the shapes that this runtime draws fastest."""

    def look(self, grey: np.ndarray) -> tuple[Any, Any, np.ndarray]:
        """The lit picture and features, in the runtime's own arrays, and the (2, rows, columns) verdicts."""

    def draw(self, windows: Sequence[tuple[Any, Any]]) -> Iterator[np.ndarray]:
        """The probability of crack in 255ths, for windows of the lit picture and features."""


@dataclass(frozen=True)
class Detector:
    runtime: Runtime
    architecture: Architecture
    decision: Decision
    block_px: int = 3072  # a 4096 x 2048 frame is one block

    def detect(self, grey: np.ndarray, scale: Scale | None = None) -> np.ndarray:
        """A mask of `crackkit.labels`, the size of the picture. With no scale, at native resolution alone."""
        if scale is None:
            return decide(*self.probabilities(grey), self.decision)
        size = grey.shape[::-1]
        squarer = Scale(*(min(side, MAX_ASPECT * min(scale)) for side in scale))
        if squarer != scale:
            stretched = [round(px * old / new) for px, old, new in zip(size, scale, squarer, strict=True)]
            mask = self.detect(cv2.resize(grey, stretched, interpolation=cv2.INTER_CUBIC), squarer)
            return cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST_EXACT)
        mask = self.detect(grey)
        if WIDEST_CRACK_MM / min(scale) > WIDEST_CRACK_PX and min(size) > WIDEST_CRACK_PX:
            self._add_wide_cracks(mask, grey, scale)
        return mask

    def _add_wide_cracks(self, mask: np.ndarray, grey: np.ndarray, scale: Scale) -> None:
        small = cv2.resize(grey, None, fx=1 / COARSE_STEP, fy=1 / COARSE_STEP, interpolation=cv2.INTER_AREA)
        coarse = self.detect(small, Scale(*(side * COARSE_STEP for side in scale)))
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (COARSE_KEPT_PX, COARSE_KEPT_PX))
        wide = cv2.morphologyEx(coarse, cv2.MORPH_OPEN, disc)
        if wide.any():
            wide = cv2.resize(wide, grey.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
            cv2.copyTo(wide, wide, mask)

    def probabilities(self, grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of crack, in 255ths for each pixel, and of sealant, for each cell."""
        rows, columns = grey.shape
        below, beside = -rows % GRID_PX, -columns % GRID_PX
        padded = cv2.copyMakeBorder(grey, 0, below, 0, beside, cv2.BORDER_REFLECT) if below or beside else grey
        crack, sealed = self._one_view(padded)
        if (views := self.decision.views) > 1:
            total = crack.astype(np.uint16)
            for view in range(1, views):
                turned = np.rot90(padded.T if view > 3 else padded, view)
                back = np.rot90(self._one_view(turned)[0], -view)
                total += back.T if view > 3 else back
            crack = (total // views).astype(np.uint8)
        return crack[:rows, :columns], sealed

    def _one_view(self, grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        crack = np.zeros(grey.shape, np.uint8)
        sealed = np.zeros([side // CELL_PX for side in grey.shape], np.float32)
        for block in tiling.blocks(grey.shape, self.block_px, GRID_PX):
            seen = block.grown(CONTEXT_REACH_PX, grey.shape)
            lit, features, verdicts = self.runtime.look(grey[seen.slices])
            own = block.within(seen).times(1 / CELL_PX).slices
            sealed[block.times(1 / CELL_PX).slices] = verdicts[1][own]
            wanted = np.zeros(verdicts[0].shape, np.uint8)
            wanted[own] = cv2.dilate((verdicts[0] >= self.decision.screen).view(np.uint8), np.ones((3, 3)))[own]
            self._draw(crack[seen.slices], wanted, lit, features)
        return crack, sealed

    def _draw(self, crack: np.ndarray, wanted: np.ndarray, lit: Any, features: Any) -> None:
        """Fill the wanted cells and no others, so that the mask does not depend on the tiles."""
        tiles = list(self.runtime.plan(wanted, self.architecture.halo // CELL_PX))
        inputs = [(lit[..., *window.times(CELL_PX).slices], features[..., *window.slices]) for _, window in tiles]
        for (tile, window), drawn in zip(tiles, self.runtime.draw(inputs), strict=True):
            keep = cv2.resize(wanted[tile.slices], None, fx=CELL_PX, fy=CELL_PX, interpolation=cv2.INTER_NEAREST)
            cv2.copyTo(drawn[tile.within(window).times(CELL_PX).slices], keep, crack[tile.times(CELL_PX).slices])


def detector_for(model: Model, device: str = "cpu") -> Detector:
    """The runtime follows from the model and the hardware, never from a timing, so results repeat."""
    runtime: Runtime
    if device == "cpu" and model.graphs:
        from crackkit.detect.onnx_runtime import OnnxRuntime

        runtime = OnnxRuntime(model)
    else:
        from crackkit.detect.torch_runtime import GPU_BATCH, TorchRuntime

        runtime = TorchRuntime(model, device, batch=1 if device == "cpu" else GPU_BATCH)
    return Detector(runtime, model.architecture, model.decision)


def reference_detector(model: Model) -> Detector:
    """Plain float32 on every tile: what the fast paths are checked against."""
    import torch

    from crackkit.detect.torch_runtime import TorchRuntime

    return Detector(TorchRuntime(model, "cpu", torch.float32), model.architecture, replace(model.decision, screen=0))


@lru_cache(maxsize=2)
def _load(path: Path, sha256: str, device: str) -> Detector:
    return detector_for(read_model(path), device)


def load_detector(model: str | Path | None = None, device: str = "auto") -> Detector:
    """A shipped model by name, or a model file. It is built once in a process; finding the file again takes 10 ms."""
    file = resolve_model(model)
    return _load(file.path, file.sha256, resolve_device(device))
