"""The whole network: lighting correction, a context network, and the Parallel ResNet that draws the mask."""

import copy
import itertools
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from crackkit.detect.architecture import CELL_PX, Architecture
from crackkit.detect.model_file import Model
from crackkit.detect.parallel_resnet import ParallelResNet, convolution
from crackkit.errors import CrackkitError

CONTEXT_FEATURES = 32


def even_lighting(picture: Tensor) -> tuple[Tensor, Tensor]:
    """Each pixel against the mean of the 112 px round it, from -2 to 2, so that exposure does not matter.

    That hides the shade of anything larger, such as a patch, so the tone of each 16 x 16 px comes too.
    """
    picture = picture.float()
    coarse = functional.avg_pool2d(picture, 16)
    mean = functional.avg_pool2d(coarse, 7, 1, 3, count_include_pad=False)
    gain = functional.interpolate(2 / (mean + 0.5), scale_factor=16, mode="bilinear")
    return (picture * gain - 2).clamp(max=2), ((coarse + 8) / 110).log()


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.first, self.second = convolution(width, width), convolution(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return (x + self.second(self.first(x).relu())).relu()


class ContextNetwork(nn.Module):
    """Sees metres at once, which tells a crack from a joint or a stain, and a net from a crack, for little work."""

    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        widths = architecture.context
        self.stem = nn.Sequential(
            convolution(architecture.channels, widths[0], 8, 4), nn.ReLU(), convolution(widths[0], widths[0]), nn.ReLU()
        )
        self.down = nn.ModuleList(
            nn.Sequential(convolution(fine, coarse, stride=2), nn.ReLU(), *[_Residual(coarse) for _ in range(depth)])
            for (fine, coarse), depth in zip(itertools.pairwise(widths), (1, 1, 2, 2), strict=False)
        )
        rising = list(itertools.pairwise(widths[:0:-1]))
        self.narrow = nn.ModuleList(convolution(coarse, fine, 1) for coarse, fine in rising)
        self.merge = nn.ModuleList(
            convolution(fine, outputs)
            for (_, fine), outputs in zip(rising, (*widths[-2:1:-1], CONTEXT_FEATURES), strict=True)
        )
        self.verdicts = nn.Conv2d(CONTEXT_FEATURES, architecture.verdicts, 1)
        if architecture.classes:
            self.tone = convolution(architecture.channels, widths[2])
            self.broad_verdicts = nn.Conv2d(widths[2], architecture.verdicts, 1)

    def forward(self, lit: Tensor, hint: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Features, and the verdicts' logits, for each cell. With classes, `hint` is added in at 1/16 of the size."""
        levels = [self.stem(lit)]
        for down in self.down:
            x = down(levels[-1])
            levels.append((x + hint).relu() if hint is not None and len(levels) == 2 else x)
        x = levels.pop()
        for narrow, merge in zip(self.narrow, self.merge, strict=True):
            broad, x = x, merge((levels.pop() + functional.interpolate(narrow(x), scale_factor=2)).relu()).relu()
        if hint is None:
            return x, self.verdicts(x)
        return x, self.verdicts(x) + functional.interpolate(self.broad_verdicts(broad), scale_factor=2, mode="bilinear")


class CrackNetwork(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.context = ContextNetwork(architecture) if architecture.context else None
        self.resnet = ParallelResNet(architecture, CONTEXT_FEATURES if self.context else 0)

    def look(self, picture: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Grey levels 0 to 255, (N, C, H, W), to the evenly lit picture and the context's features and verdicts."""
        precision = self.resnet.fc3.weight.dtype
        if self.context is None:  # the paper's network alone: look everywhere, and call nothing sealed
            cells = picture[:, :1, ::CELL_PX, ::CELL_PX].to(precision) * 0
            return (picture / 127.5 - 1).to(precision), cells, torch.cat([cells + 20, cells - 20], 1)
        lit, tone = (part.to(precision) for part in even_lighting(picture))
        features, verdicts = self.context(lit, self.hint(picture, tone) if self.architecture.classes else None)
        return lit, features, verdicts

    def hint(self, picture: Tensor, tone: Tensor) -> Tensor:
        """What the context network is told beside the evenly lit picture. A teacher adds to it."""
        return cast(ContextNetwork, self.context).tone(tone)

    def draw(self, lit: Tensor, features: Tensor) -> Tensor:
        """Crack logits for any window of what `look` gave."""
        if self.context is None:
            return self.resnet(lit)
        repeat = CELL_PX // self.architecture.stride
        return self.resnet(lit, functional.interpolate(features, scale_factor=repeat) if repeat > 1 else features)

    def forward(self, picture: Tensor) -> tuple[Tensor, Tensor]:
        lit, features, verdicts = self.look(picture)
        return self.draw(lit, features), verdicts


def for_inference(network: CrackNetwork) -> CrackNetwork:
    """A copy with batch norm folded in, and each module's branches as one plain convolution, which runs faster."""
    network = copy.deepcopy(network).eval().requires_grad_(False)
    for block in list(network.modules()):
        if isinstance(block, nn.Sequential) and isinstance(layer := block[0], nn.Conv2d):
            if isinstance(norm := block[-1], nn.BatchNorm2d):
                block[0] = layer = fuse_conv_bn_eval(layer, norm)
                del block[1]
            if layer.groups == 2:  # with more branches the zeros cost more than the plain kernel saves
                first, second = layer.weight.chunk(2)
                blank = torch.zeros_like(first)
                merged = torch.cat([torch.cat([first, blank], 1), torch.cat([blank, second], 1)])
                layer.weight, layer.groups = nn.Parameter(merged, requires_grad=False), 1
    return network


def load_network(model: Model) -> CrackNetwork:
    network = CrackNetwork(model.architecture)
    try:
        network.load_state_dict({name: torch.tensor(values) for name, values in model.weights.items()})
    except RuntimeError as error:
        raise CrackkitError("The model's weights do not fit its architecture. Train it again.") from error
    return network.eval()
