"""The Parallel ResNet of Fan et al. 2022, for a 27 x 27 patch or a whole tile."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional

from crackkit.detect.architecture import Architecture
from crackkit.detect.layers import convolution

PATCH_PX = 27


class ParallelModule(nn.Module):
    """Residual branches side by side, each ending in a stride-2 convolution, then added.

    The branches' convolutions are merged, as their sum is one convolution over all their channels.
    """

    def __init__(self, width: int, branches: int, norm: bool) -> None:
        super().__init__()
        self.width, self.branches = width, branches
        self.conv_a = convolution(width, width * branches, norm=norm)
        self.conv_b = convolution(width * branches, width * branches, groups=branches, norm=norm)
        self.down = convolution(width * branches, width, stride=2, norm=norm)

    def forward(self, x: Tensor) -> Tensor:
        residuals = self.conv_b(self.conv_a(x).relu()).relu()
        return self.down(residuals + torch.cat([x] * self.branches, 1)).relu()

    def branch_weights(self, branch: int) -> list[Tensor]:
        a, b, down = (layer.get_parameter("0.weight") for layer in (self.conv_a, self.conv_b, self.down))
        return [weight.chunk(self.branches, axis)[branch] for weight, axis in ((a, 0), (b, 0), (down, 1))]


class ParallelResNet(nn.Module):
    def __init__(self, architecture: Architecture, context_channels: int = 0) -> None:
        super().__init__()
        self.architecture = shape = architecture
        (narrow, wide), norm = shape.widths, shape.batch_norm
        self.stem = convolution(shape.channels, narrow, 3 * shape.fold, shape.fold, norm=norm)
        self.first = ParallelModule(narrow, shape.branches, norm)
        self.widen = convolution(narrow, wide, norm=norm)
        self.second = ParallelModule(wide, shape.branches, norm)
        self.fc1 = convolution(wide + context_channels, shape.hidden, shape.window, norm=norm)
        self.fc2 = convolution(shape.hidden, shape.hidden, 1, norm=norm)
        self.fc3 = nn.Conv2d(shape.hidden, shape.block**2, 1)

    def _features(self, x: Tensor) -> Tensor:
        return self.second(self.widen(self.first(self.stem(x).relu())).relu())

    def _blocks(self, hidden: Tensor) -> Tensor:
        return self.fc3(self.fc2(hidden.relu()).relu())

    def forward(self, x: Tensor, context: Tensor | None = None) -> Tensor:
        """A logit for each pixel of a tile, (N, 1, H, W); or for the centre of a 27 x 27 patch, (N, 1, 5, 5)."""
        shape = self.architecture
        if context is not None:
            blocks = self._blocks(self.fc1(torch.cat([self._features(x), context], 1)))
        elif x.shape[-2:] == (PATCH_PX, PATCH_PX):  # tiles are multiples of the stride, so never this size
            layer = cast(nn.Conv2d, self.fc1[0])
            hidden = self.fc1[1:](functional.conv2d(self._features(x), layer.weight, layer.bias))
            return self._blocks(hidden).reshape(-1, 1, shape.block, shape.block)
        elif shape.patchwise:
            blocks = self.patch_by_patch(x, shape.stride)
        else:
            blocks = self._blocks(self.fc1(self._features(x)))
        if shape.block == shape.stride:
            return functional.pixel_shuffle(blocks, shape.block)
        return self._average_overlaps(blocks)

    def patch_by_patch(self, x: Tensor, stride: int) -> Tensor:
        """The paper's way: 25 logits for every `stride` pixels, (N, 25, H / stride, W / stride)."""
        padded = functional.pad(x, (PATCH_PX // 2 - 1, PATCH_PX // 2 + 1) * 2, "reflect")
        patches = padded.unfold(2, PATCH_PX, stride).unfold(3, PATCH_PX, stride).permute(2, 0, 3, 1, 4, 5)
        rows = [self(row.flatten(0, 1).contiguous(memory_format=torch.channels_last)) for row in patches]
        return torch.stack(rows).reshape(*patches.shape[:3], -1).permute(1, 3, 0, 2)

    def _average_overlaps(self, blocks: Tensor) -> Tensor:
        block, stride = self.architecture.block, self.architecture.stride
        size = tuple(stride * (cells - 1) + block for cells in blocks.shape[2:])
        total, count = (
            functional.fold(values.flatten(2), size, block, stride=stride)
            for values in (blocks, torch.ones_like(blocks[:1]))
        )
        # A patch's centre is one pixel past its middle feature, so a block starts one pixel before that feature.
        return (total / count)[..., block - stride :, block - stride :]
