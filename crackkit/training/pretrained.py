"""ImageNet's weights for the area network's trunk. They are downloaded for training only."""

import re
from pathlib import Path

import torch
from safetensors.torch import load_file

from crackkit.detect.area_network import AreaNetwork
from crackkit.errors import CrackkitError

# Wightman et al. 2021, under Apache-2.0.
RESNET = "timm/resnet18.a1_in1k"
_OUR_NAMES = {
    r"^conv1": "0.0.0",
    r"^bn1": "0.0.1",
    r"^layer": "",
    r"conv1": "first.0",
    r"bn1": "first.1",
    r"conv2": "second.0",
    r"bn2": "second.1",
    r"downsample": "shortcut",
}


def load_imagenet(network: AreaNetwork | None) -> None:
    if network is None:
        return
    try:
        from huggingface_hub import hf_hub_download

        theirs = load_file(Path(hf_hub_download(RESNET, "model.safetensors")))
    except (ImportError, OSError) as error:
        cure = "Install crackkit with its `training` extra, on a machine that reaches huggingface.co."
        raise CrackkitError(f"This recipe starts from {RESNET}, which cannot be had ({error}). {cure}") from error
    ours: dict[str, torch.Tensor] = {}
    for name, values in theirs.items():
        for pattern, replacement in _OUR_NAMES.items():
            name = re.sub(pattern, replacement, name)
        ours[name] = values
    ours["0.0.0.weight"] = ours["0.0.0.weight"].sum(1, keepdim=True)  # grey is the three colours alike
    network.trunk.load_state_dict({name: ours[name] for name in network.trunk.state_dict()})
