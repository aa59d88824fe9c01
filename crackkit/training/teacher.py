"""A large network on pretrained features, far too slow to ship, that labels what the sets leave unlabelled."""

import itertools
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from tqdm import tqdm

from crackkit.detect.architecture import CELL_PX, Architecture
from crackkit.detect.area_network import WIDTH as AREA_WIDTH
from crackkit.detect.devices import resolve_device
from crackkit.detect.layers import convolution
from crackkit.detect.network import CrackNetwork
from crackkit.detect.torch_runtime import chances, fastest_precision
from crackkit.errors import CrackkitError
from crackkit.training.fit import fit, training_pools
from crackkit.training.opinions import write_opinion
from crackkit.training.pretrained import load_imagenet
from crackkit.training.recipes import RECIPES, teacher_recipe
from crackkit.training.train import lessons_of, loader_workers, read_sets

# Oquab et al. 2023, under Apache-2.0. It reads squares of 14 px, and was trained on ImageNet's grey levels.
PRETRAINED, TOKEN_PX, GREY_MEAN, GREY_SPREAD = "facebook/dinov2-small", 14, 114.5, 57.6
LAYERS_READ, HINT_PX = 4, 16


class Teacher(CrackNetwork):
    """The product's network, made wider, with DINOv2's features as a hint."""

    def __init__(self, architecture: Architecture, pretrained: str) -> None:
        try:
            from transformers import AutoModel
        except ImportError:
            raise CrackkitError("A teacher needs transformers. Install crackkit with its `training` extra.") from None
        super().__init__(architecture)
        load_imagenet(self.areas)
        self.pretrained = AutoModel.from_pretrained(pretrained, dtype=torch.float32)
        self._widths = [architecture.context[2], AREA_WIDTH]
        self.read = convolution(LAYERS_READ * self.pretrained.config.hidden_size, sum(self._widths), 1)

    def hints(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        grid = [side // HINT_PX for side in picture.shape[2:]]
        shrunk = functional.interpolate(picture.float(), [TOKEN_PX * side for side in grid], mode="bilinear")
        pixels = ((shrunk - GREY_MEAN) / GREY_SPREAD).expand(-1, 3, -1, -1)
        layers = self.pretrained(pixels, output_hidden_states=True).hidden_states[1:]
        every = len(layers) // LAYERS_READ
        tokens = torch.cat([functional.layer_norm(x, x.shape[-1:]) for x in layers[every - 1 :: every]], 2)
        for_cracks, for_areas = self.read(tokens[:, 1:].unflatten(1, grid).permute(0, 3, 1, 2)).split(self._widths, 1)
        return for_cracks, for_areas


@torch.inference_mode()
def opinion_of(teacher: CrackNetwork, grey: np.ndarray, side: int, device: str) -> tuple[np.ndarray, np.ndarray]:
    """As `Detector.probabilities`, blended from overlapping crops of the size that it trained on, and their mirrors."""
    rows, columns = grey.shape
    below, beside = (max(side - length, -length % CELL_PX) for length in grey.shape)
    picture = torch.tensor(cv2.copyMakeBorder(grey, 0, below, 0, beside, cv2.BORDER_REFLECT), device=device)
    starts = (np.linspace(0, n - side, -(-2 * (n - side) // side) + 1).astype(int) // CELL_PX for n in picture.shape)
    corners = [(int(y) * CELL_PX, int(x) * CELL_PX) for y, x in itertools.product(*starts)]
    crops = torch.stack([picture[y : y + side, x : x + side] for y, x in corners])[:, None]
    with torch.autocast(torch.device(device).type, torch.bfloat16, enabled=fastest_precision(device) != torch.float32):
        outputs = teacher(torch.cat([crops, crops.flip(3)]))

    def blended(values: Tensor, step: int) -> Tensor:
        plain, mirrored = values.chunk(2)
        ramp = torch.linspace(0, torch.pi, side // step, device=device).sin() + 0.02
        weighted = torch.cat([(plain + mirrored.flip(3)) / 2, torch.ones_like(plain[:, :1])], 1) * ramp * ramp[:, None]
        total = weighted.new_zeros(weighted.shape[1], *(length // step for length in picture.shape))
        for (y, x), part in zip(corners, weighted, strict=True):
            total[:, y // step : (y + side) // step, x // step : (x + side) // step] += part
        return (total[:-1] / total[-1])[:, : -(-rows // step), : -(-columns // step)]

    crack = (blended(outputs[0].float().sigmoid(), 1)[0] * 255).to(torch.uint8)
    return crack.cpu().numpy(), blended(chances(outputs[1]), CELL_PX).cpu().numpy()


def teach(
    data: Path | str,
    out: Path | str,
    *,
    recipe: str = "survey",
    pretrained: str = PRETRAINED,
    steps: int | None = None,
    leave_out: Collection[str] = (),
    seed: int = 0,
    device: str = "auto",
) -> int:
    """Train a teacher on a recipe's sets, and write its opinion of their `train` and `val` pictures. Gives how many."""
    if recipe not in RECIPES or not RECIPES[recipe].architecture.classes:
        raise CrackkitError(f"The recipe {recipe} has no teacher. Give survey or open.")
    out, device, plan = Path(out), resolve_device(device), teacher_recipe(RECIPES[recipe])
    plan = replace(plan, steps=steps or plan.steps)
    torch.manual_seed(seed)
    teacher = Teacher(plan.architecture, pretrained)
    training, validation = read_sets(Path(data), plan, (), seed)
    learnt = {name: examples for name, examples in training.items() if name not in leave_out}
    workers, checkpoint = loader_workers(plan, device), out / "teacher.checkpoint"
    out.mkdir(parents=True, exist_ok=True)
    pools = training_pools(plan, lessons_of(learnt, plan), seed, workers)
    fit(teacher, plan, pools, seed=seed, device=device, checkpoint=checkpoint, workers=workers)

    teacher.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    pictures = [(name, e) for sets in (training, validation) for name, examples in sets.items() for e in examples]
    with ThreadPoolExecutor(max(workers, 1)) as writers:
        written = [
            writers.submit(write_opinion, out, name, example, *opinion_of(teacher, example.grey, plan.crop_px, device))
            for name, example in tqdm(pictures, "Labelling", unit=" pictures", disable=None)
        ]
    for each in written:
        each.result()
    checkpoint.unlink()
    return len(pictures)
