"""Stand-ins for some layers, which give the same numbers and suit ONNX Runtime's int8 kernels better.

Those kernels keep a picture's channels innermost, so a `permute` to that order and back costs nothing.
"""

import itertools
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from crackkit.detect.network import CrackNetwork, for_inference
from crackkit.detect.parallel_resnet import ParallelModule

PACK = 4
# Branches of no more channels than this leave the kernels half idle, so they are as quick together.
NARROW = 16


def _layer(kernel: Tensor, bias: Tensor, padding: int) -> nn.Conv2d:
    layer = nn.Conv2d(kernel.shape[1], len(kernel), kernel.shape[2], padding=padding)
    layer.load_state_dict({"weight": kernel, "bias": bias})
    return layer.requires_grad_(False)


class PackedStem(nn.Module):
    """A strided convolution of a grey picture, with each square of PACK pixels taken as channels.

    The runtime gathers a kernel's inputs a pixel at a time, which for one channel costs more than the arithmetic.
    A stride under PACK gives several outputs for each square, which are then laid side by side.
    """

    def __init__(self, layer: nn.Conv2d) -> None:
        super().__init__()
        size, stride = layer.kernel_size[0], layer.stride[0]
        side = -(-(size + PACK - stride) // PACK) * PACK
        self.before, self.after = int(layer.padding[0]), side - PACK - int(layer.padding[0])
        self.outputs, self.width = PACK // stride, layer.out_channels
        shifts = itertools.product(range(0, PACK, stride), repeat=2)
        kernels = [functional.pad(layer.weight, (x, side - size - x, y, side - size - y)) for y, x in shifts]
        bias = cast(Tensor, layer.bias).repeat(len(kernels))
        self.layer = _layer(functional.pixel_unshuffle(torch.cat(kernels), PACK), bias, 0)

    def forward(self, x: Tensor) -> Tensor:
        rows, columns = (side // PACK for side in x.shape[2:])
        x = functional.pad(x, (self.before, self.after) * 2)
        more = (self.before + self.after) // PACK
        x = x.reshape(rows + more, PACK, columns + more, PACK).transpose(1, 2)
        x = self.layer(x.reshape(1, rows + more, columns + more, PACK**2).permute(0, 3, 1, 2))
        if self.outputs == 1:
            return x
        x = x.relu().permute(0, 2, 3, 1).reshape(rows, columns, self.outputs, self.outputs * self.width).transpose(1, 2)
        return x.reshape(1, rows * self.outputs, columns * self.outputs, self.width).permute(0, 3, 1, 2)


class Doubling(nn.Module):
    """The runtime's own resizing copies a byte at a time."""

    def forward(self, x: Tensor) -> Tensor:
        rows, columns = x.shape[2:]
        x = x.permute(0, 2, 3, 1).index_select(2, torch.arange(2 * columns) // 2)
        return x.index_select(1, torch.arange(2 * rows) // 2).permute(0, 3, 1, 2)


class SeparateBranches(nn.Module):
    """The runtime's grouped convolution is slow, and a plain one in its place is half zeros."""

    def __init__(self, module: ParallelModule) -> None:
        super().__init__()
        self.down, self.branches = module.down, nn.ModuleList()
        a, b = (layers[0].state_dict() for layers in (module.conv_a, module.conv_b))
        for start in range(0, module.branches * module.width, module.width):
            own = slice(start, start + module.width)
            kernel = b["weight"][own, own if b["weight"].shape[1] > module.width else slice(None)]
            first, second = _layer(a["weight"][own], a["bias"][own], 1), _layer(kernel, b["bias"][own], 1)
            self.branches.append(nn.Sequential(first, nn.ReLU(), second, nn.ReLU()))

    def forward(self, x: Tensor) -> Tensor:
        return self.down(torch.cat([branch(x) + x for branch in self.branches], 1)).relu()


def for_int8(network: CrackNetwork) -> CrackNetwork:
    """A copy on the CPU with these layers in it."""
    network = for_inference(network).cpu()
    for name, module in list(network.named_modules()):
        if isinstance(module, nn.Conv2d) and module.in_channels == 1:
            network.set_submodule(name, PackedStem(module))
        elif isinstance(module, nn.Upsample):
            network.set_submodule(name, Doubling())
        elif isinstance(module, ParallelModule) and module.width > NARROW:
            network.set_submodule(name, SeparateBranches(module))
    return network
