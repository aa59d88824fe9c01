"""What the networks are built of."""

from torch import Tensor, nn


def convolution(
    inputs: int, outputs: int, size: int = 3, stride: int = 1, *, groups: int = 1, norm: bool = True
) -> nn.Sequential:
    padding = (size - (stride if size % 2 == 0 else 1)) // 2
    layer = nn.Conv2d(inputs, outputs, size, stride, padding, groups=groups, bias=not norm)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs, momentum=0.02)) if norm else nn.Sequential(layer)


class Residual(nn.Module):
    """The basic block of He et al. 2016. Given `inputs`, it also halves the picture's size."""

    def __init__(self, width: int, inputs: int | None = None) -> None:
        super().__init__()
        self.first = convolution(inputs or width, width, stride=2 if inputs else 1)
        self.second = convolution(width, width)
        self.shortcut = convolution(inputs, width, 1, 2) if inputs else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return (self.shortcut(x) + self.second(self.first(x).relu())).relu()
