"""The whole network: lighting correction, a context network, the Parallel ResNet that draws the mask, and areas."""

import copy
import itertools

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval

from crackkit.detect.architecture import CELL_PX, Architecture
from crackkit.detect.area_network import SHRINK, AreaNetwork
from crackkit.detect.layers import Residual, convolution
from crackkit.detect.model_file import Model
from crackkit.detect.parallel_resnet import ParallelResNet
from crackkit.errors import CrackkitError

CONTEXT_FEATURES = 32


def even_lighting(picture: Tensor) -> Tensor:
    """Each pixel against the mean of the 112 px round it, from -2 to 2, so that exposure does not matter."""
    picture = picture.float()
    small = functional.avg_pool2d(picture, SHRINK)  # as for the area network, so the runtime does it once
    mean = functional.avg_pool2d(functional.avg_pool2d(small, 16 // SHRINK), 7, 1, 3, count_include_pad=False)
    gain = functional.interpolate(2 / (mean + 0.5), scale_factor=16, mode="bilinear")
    return (picture * gain - 2).clamp(max=2)


class ContextNetwork(nn.Module):
    """Sees half a metre at once, which tells a crack from a joint, a groove or a stain, for a fraction of the work."""

    def __init__(self, channels: int, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            convolution(channels, widths[0], 8, 4), nn.ReLU(), convolution(widths[0], widths[0]), nn.ReLU()
        )
        self.down = nn.ModuleList(
            nn.Sequential(convolution(fine, coarse, stride=2), nn.ReLU(), *[Residual(coarse) for _ in range(depth)])
            for (fine, coarse), depth in zip(itertools.pairwise(widths), (1, 1, 2), strict=True)
        )
        rising = list(itertools.pairwise(widths[:0:-1]))
        self.narrow = nn.ModuleList(convolution(coarse, fine, 1) for coarse, fine in rising)
        self.merge = nn.ModuleList(
            convolution(fine, outputs) for (_, fine), outputs in zip(rising, (widths[2], CONTEXT_FEATURES), strict=True)
        )
        self.doubled = nn.Upsample(scale_factor=2)
        self.verdicts = nn.Conv2d(CONTEXT_FEATURES, 2, 1)

    def forward(self, x: Tensor, hint: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Features, and the logits of "cracked" and "sealed", for each 8 x 8 px. A teacher's `hint` joins at 1/16."""
        levels = [self.stem(x)]
        for down in self.down:
            x = down(levels[-1])
            levels.append((x + hint).relu() if hint is not None and len(levels) == 2 else x)
        x = levels.pop()
        for narrow, merge in zip(self.narrow, self.merge, strict=True):
            x = merge((levels.pop() + self.doubled(narrow(x))).relu()).relu()
        return x, self.verdicts(x)


class CrackNetwork(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.context = ContextNetwork(architecture.channels, architecture.context) if architecture.context else None
        self.resnet = ParallelResNet(architecture, CONTEXT_FEATURES if self.context else 0)
        self.areas = AreaNetwork(CONTEXT_FEATURES) if architecture.classes else None

    def look(self, picture: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Grey levels 0 to 255, (N, C, H, W), to the evenly lit picture and the context's features and verdicts."""
        precision = self.resnet.fc3.weight.dtype
        if self.context is None:  # the paper's network alone: look everywhere, and call nothing sealed
            cells = picture[:, :1, ::CELL_PX, ::CELL_PX].to(precision) * 0
            return (picture / 127.5 - 1).to(precision), cells, torch.cat([cells + 20, cells - 20], 1)
        lit = even_lighting(picture).to(precision)
        for_cracks, for_areas = self.hints(picture)
        features, verdicts = self.context(lit, for_cracks)
        if self.areas:
            verdicts = torch.cat([verdicts, self.areas(picture, features, for_areas)], 1)
        return lit, features, verdicts

    def hints(self, picture: Tensor) -> tuple[Tensor | None, Tensor | None]:
        """For the context network and the area network. Only a teacher has any."""
        return None, None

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
