"""The CPU's fast path: the model's calibrated int8 graphs in ONNX Runtime."""

import os
from collections.abc import Iterator, Sequence

import numpy as np

from crackkit.detect import tiling
from crackkit.detect.architecture import CELL_PX
from crackkit.detect.model_file import Model

# Its official builds report usage unless this is set before the import.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


def open_session(graph: bytes, threads: int = 1) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.enable_mem_pattern = False  # tiles come in every size
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class OnnxRuntime:
    plan = staticmethod(tiling.fitted_tiles)

    def __init__(self, model: Model) -> None:
        self._look, self._draw = (open_session(model.graphs[name]) for name in ("look", "draw"))

    def look(self, grey: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        *seen, verdicts = self._look.run(None, {"picture": np.ascontiguousarray(grey)[None, None]})
        return seen, verdicts[0]

    def draw(self, seen: list[np.ndarray], windows: Sequence[tiling.Box]) -> Iterator[np.ndarray]:
        lit, features = seen
        for window in windows:
            parts = {"lit": lit[..., *window.times(CELL_PX).slices], "features": features[..., *window.slices]}
            yield self._draw.run(None, {name: np.ascontiguousarray(part) for name, part in parts.items()})[0][0, 0]
