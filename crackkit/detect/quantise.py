"""The int8 graphs, derived from the torch networks and calibrated once, when a model is written."""

import io
import logging
import tempfile
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from crackkit.detect import onnx_runtime  # noqa: F401 (turns the runtime's telemetry off)
from crackkit.detect.int8_layers import for_int8
from crackkit.detect.network import CrackNetwork
from crackkit.detect.torch_runtime import Draw, Look

# isort: split
from onnxruntime import quantization


def to_onnx(module: nn.Module, inputs: dict[str, Tensor]) -> bytes:
    graph = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):  # of tracing, and of this exporter's age
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            graph,
            input_names=list(inputs),
            dynamic_axes={name: {2: f"{name}_rows", 3: f"{name}_columns"} for name in inputs},
            opset_version=17,
            dynamo=False,
        )
    return graph.getvalue()


# How the area network prepares its picture.
_LIGHTING_STEPS = ("Cast", "AveragePool", "Div", "Log", "Mul")


class _Samples(quantization.CalibrationDataReader):
    def __init__(self, samples: Sequence[dict[str, Tensor]]) -> None:
        self._feeds = ({name: values.numpy() for name, values in sample.items()} for sample in samples)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def _after_verdicts(graph: onnx.GraphProto) -> set[str]:
    names: set[str] = set()
    values: set[str] = set()
    for node in graph.node:
        if "verdicts/" in node.name or values.intersection(node.input):
            names.add(node.name)
            values.update(node.output)
    return names


def _to_int8(module: nn.Module, samples: Sequence[dict[str, Tensor]]) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "graph.onnx"
        path.write_bytes(to_onnx(module, samples[0]))
        quantization.quant_pre_process(path, path, skip_symbolic_shape=True)
        # The lighting and the last layers stay in float: they are cheap, and thresholds fall on their values.
        graph = onnx.load(path).graph
        exact = _after_verdicts(graph) | {
            node.name
            for node in graph.node
            if not any(part in node.name for part in ("/context/", "/resnet/", "/areas/"))
            or (node.op_type in _LIGHTING_STEPS and "/areas/" in node.name)
            or any(part in node.name for part in ("/fc3/", "DepthToSpace", "/Pad"))
        }
        logging.disable(logging.WARNING)
        try:
            # Seven-bit weights cannot saturate on a processor without VNNI, so every x86 gives the same mask.
            quantization.quantize_static(
                path,
                path,
                _Samples(samples),
                per_channel=True,
                reduce_range=True,
                activation_type=quantization.QuantType.QUInt8,
                nodes_to_exclude=sorted(exact),
                # A dead channel would get a subnormal scale, which makes its whole layer five times slower.
                extra_options={"MinimumRealRange": 1e-4},
            )
        finally:
            logging.disable(logging.NOTSET)
        return path.read_bytes()


def int8_graphs(network: CrackNetwork, pictures: Sequence[np.ndarray]) -> dict[str, bytes]:
    """`pictures` are training crops that span what the network will meet."""
    network = for_int8(network)
    looks = [{"picture": torch.tensor(picture)[None, None]} for picture in pictures]
    draws = [dict(zip(("lit", "features"), network.look(sample["picture"]), strict=False)) for sample in looks]
    return {"look": _to_int8(Look(network), looks), "draw": _to_int8(Draw(network), draws)}
