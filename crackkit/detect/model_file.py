"""A model is one safetensors file: numbers and JSON, so loading it never runs code."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from crackkit.detect.architecture import Architecture, Decision
from crackkit.drafts import drafting
from crackkit.errors import CrackkitError
from crackkit.shipped import DEFAULT_MODEL, SHIPPED, model_path

FORMAT_VERSION = 2
_GRAPH = "int8_graph."


@dataclass(frozen=True)
class ModelFile:
    path: Path
    sha256: str


@dataclass(frozen=True)
class Model:
    architecture: Architecture
    decision: Decision
    weights: dict[str, np.ndarray]
    graphs: dict[str, bytes] = field(default_factory=dict)  # calibrated int8 ONNX, derived from the weights
    training: dict[str, Any] = field(default_factory=dict)


def resolve_model(model: str | Path | None = None) -> ModelFile:
    """The file behind a shipped model's name or a path, checked to be a model."""
    model = model or DEFAULT_MODEL
    path = model_path(model)
    if not path.is_file():
        raise CrackkitError(f"There is no model {str(model)!r}. Give {', '.join(SHIPPED)}, or a .safetensors file.")
    read_model(path)
    return ModelFile(path.resolve(), hashlib.sha256(path.read_bytes()).hexdigest())


def read_model(path: Path) -> Model:
    try:
        with safe_open(path, "np") as file:
            header = json.loads((file.metadata() or {})["crackkit"])
            if header["format"] > FORMAT_VERSION:
                raise CrackkitError(f"{path} was written by a newer crackkit. Upgrade crackkit to use it.")
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        shape: dict[str, Any] = {
            key: tuple(v) if isinstance(v, list) else v for key, v in header["architecture"].items()
        }
        graphs = {name.removeprefix(_GRAPH): tensors.pop(name).tobytes() for name in list(tensors) if _GRAPH in name}
        return Model(Architecture(**shape), Decision(**header["decision"]), tensors, graphs, header["training"])
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise CrackkitError(f"{path} is not a crackkit model. Give a file that `crackkit train` wrote.") from error


def write_model(model: Model, path: Path) -> None:
    header = {
        "format": FORMAT_VERSION,
        "architecture": asdict(model.architecture),
        "decision": asdict(model.decision),
        "training": model.training,
    }
    graphs = {_GRAPH + name: np.frombuffer(graph, np.uint8) for name, graph in model.graphs.items()}
    with drafting(path) as draft:
        draft.write_bytes(save(model.weights | graphs, {"crackkit": json.dumps(header)}))
