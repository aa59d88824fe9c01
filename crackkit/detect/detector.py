"""A grey picture to its cracks and areas, in bounded memory, on any runtime."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np

from crackkit.detect import tiling
from crackkit.detect.architecture import CELL_PX, CRACKED, SEALANT, Architecture, Decision
from crackkit.detect.deciding import decide, worth_drawing
from crackkit.detect.devices import resolve_device
from crackkit.detect.model_file import Model, read_model, resolve_model
from crackkit.detect.remote_runtime import RemoteRuntime, Server
from crackkit.detect.sighting import Sighting, read_verdicts
from crackkit.scale import Scale

# The networks were trained on pixels up to twice as long as wide, and on cracks up to 70 px wide.
MAX_ASPECT = 2.0
WIDEST_CRACK_MM, WIDEST_CRACK_PX = 110.0, 70.0
# Wider cracks are looked for in a picture this many times smaller, where only those this wide are kept.
COARSE_STEP, COARSE_KEPT_PX = 4, 9
# A smaller picture shows too little to tell the view: cross cracks alone pass for foreshortening.
SMALLEST_VIEW_PX = 480


class Runtime(Protocol):
    def plan(self, wanted: np.ndarray, halo: int) -> Iterator[tiling.Tile]:
        """Tiles over the wanted cells, of the shapes that this runtime draws fastest."""

    def look(self, grey: np.ndarray) -> tuple[Any, np.ndarray]:
        """What the runtime needs in order to draw this picture, and the (verdicts, rows, columns) chances."""

    def draw(self, seen: Any, windows: Sequence[tiling.Box]) -> Iterator[np.ndarray]:
        """The probability of crack in 255ths, for windows that are given in cells."""


@dataclass(frozen=True)
class Detector:
    runtime: Runtime
    architecture: Architecture
    decision: Decision
    block_px: int = 3072  # a 4096 x 2048 frame is one block
    whole_halo: bool = False

    def detect(self, grey: np.ndarray, scale: Scale | None = None) -> np.ndarray:
        """The crack mask alone: ROAD, SEALED or OPEN for each pixel."""
        return self.see(grey, scale).cracks

    def see(self, grey: np.ndarray, scale: Scale | None = None) -> Sighting:
        """All that the model finds in a picture. With no scale, at native resolution alone."""
        sighting = self._at_any_scale(grey, scale).on_pavement(scale_known=scale is not None)
        return sighting if min(grey.shape) >= SMALLEST_VIEW_PX else replace(sighting, forward=None)

    def _at_any_scale(self, grey: np.ndarray, scale: Scale | None) -> Sighting:
        size = grey.shape[::-1]
        if scale and (squarer := Scale(*(min(side, MAX_ASPECT * min(scale)) for side in scale))) != scale:
            stretched = [round(px * old / new) for px, old, new in zip(size, scale, squarer, strict=True)]
            return self._at_any_scale(cv2.resize(grey, stretched, interpolation=cv2.INTER_CUBIC), squarer).resized(size)
        crack, verdicts = self.probabilities(grey)
        mask = decide(crack, verdicts[SEALANT], self.decision)
        if not scale or WIDEST_CRACK_MM / min(scale) <= WIDEST_CRACK_PX or min(size) <= WIDEST_CRACK_PX:
            return read_verdicts(mask, verdicts, self.decision)
        # Wide cracks and areas are too large to be seen whole at this scale.
        small = cv2.resize(grey, None, fx=1 / COARSE_STEP, fy=1 / COARSE_STEP, interpolation=cv2.INTER_AREA)
        coarse = self._at_any_scale(small, Scale(*(side * COARSE_STEP for side in scale)))
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (COARSE_KEPT_PX, COARSE_KEPT_PX))
        wide = replace(coarse, cracks=cv2.morphologyEx(coarse.cracks, cv2.MORPH_OPEN, disc)).resized(size)
        return replace(wide, cracks=cv2.copyTo(wide.cracks, wide.cracks, mask))

    def probabilities(self, grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Of crack, in 255ths for each pixel; and of each verdict for each cell, (verdicts, rows, columns)."""
        rows, columns = grey.shape
        below, beside = -rows % self.architecture.grid_px, -columns % self.architecture.grid_px
        padded = cv2.copyMakeBorder(grey, 0, below, 0, beside, cv2.BORDER_REFLECT) if below or beside else grey
        crack, verdicts = self._one_view(padded)
        if (views := self.decision.views) > 1:
            total = crack.astype(np.uint16)
            for view in range(1, views):
                turned = np.rot90(padded.T if view > 3 else padded, view)
                back = np.rot90(self._one_view(turned)[0], -view)
                total += back.T if view > 3 else back
            crack = (total // views).astype(np.uint8)
        return crack[:rows, :columns], verdicts[:, : -(-rows // CELL_PX), : -(-columns // CELL_PX)]

    def _one_view(self, grey: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        crack = np.zeros(grey.shape, np.uint8)
        chances = np.zeros([self.architecture.verdicts, *(side // CELL_PX for side in grey.shape)], np.float32)
        for block in tiling.blocks(grey.shape, self.block_px, self.architecture.grid_px):
            around = block.grown(self.architecture.reach_px, grey.shape)
            seen, verdicts = self.runtime.look(grey[around.slices])
            own = block.within(around).times(1 / CELL_PX).slices
            chances[:, *block.times(1 / CELL_PX).slices] = verdicts[:, *own]
            wanted = np.zeros(verdicts[CRACKED].shape, np.uint8)
            wanted[own] = worth_drawing(verdicts[CRACKED], self.decision)[own]
            self._draw(crack[around.slices], wanted, seen)
        return crack, chances

    def _draw(self, crack: np.ndarray, wanted: np.ndarray, seen: Any) -> None:
        """Fill the wanted cells and no others.

        The context's features tell of what lies further off, so with them half of the halo moves under 1 % of a mask.
        """
        share = 1 if self.whole_halo or not self.architecture.context else 2
        tiles = list(self.runtime.plan(wanted, self.architecture.halo // (share * CELL_PX)))
        for (tile, window), drawn in zip(tiles, self.runtime.draw(seen, [t.window for t in tiles]), strict=True):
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

    everywhere = replace(model.decision, screen=0, screen_core=0)
    return Detector(TorchRuntime(model, "cpu", torch.float32), model.architecture, everywhere, whole_halo=True)


def remote_detector(model: Path, server: Server) -> Detector:
    """One whose networks run in another process."""
    header = read_model(model)
    return Detector(RemoteRuntime(server, model), header.architecture, header.decision)


@lru_cache(maxsize=2)
def _load(path: Path, sha256: str, device: str) -> Detector:
    return detector_for(read_model(path), device)


def load_detector(model: str | Path | None = None, device: str = "auto") -> Detector:
    """A shipped model by name, or a model file. It is built once in a process; finding the file again takes 10 ms."""
    file = resolve_model(model)
    return _load(file.path, file.sha256, resolve_device(device))
