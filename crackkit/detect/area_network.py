"""Areas, the surface and the view, from a quarter-size picture and the context network's features."""

from torch import Tensor, nn
from torch.nn import functional

from crackkit.detect.architecture import AREA, VIEW
from crackkit.detect.layers import Residual, convolution

SHRINK = 4
WIDTH = 64


class AreaNetwork(nn.Module):
    """`trunk` is the first three stages of ResNet-18, so that training can start from ImageNet's weights.

    Hairlines do not survive the shrinking, so it is shown the context network's features of them.
    """

    def __init__(self, features: int) -> None:
        super().__init__()
        self.trunk = nn.ModuleList(
            [
                nn.Sequential(convolution(1, WIDTH, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)),
                nn.Sequential(Residual(WIDTH), Residual(WIDTH)),
                nn.Sequential(Residual(2 * WIDTH, WIDTH), Residual(2 * WIDTH)),
                nn.Sequential(Residual(4 * WIDTH, 2 * WIDTH), Residual(4 * WIDTH)),
            ]
        )
        self.cracks = convolution(features, WIDTH, stride=2)
        nn.init.constant_(self.cracks.get_parameter("1.weight"), 0.1)  # softly at first, beside pretrained features
        self.narrow = nn.ModuleList(convolution(times * WIDTH, WIDTH, 1) for times in (4, 2, 1))
        self.merge = nn.ModuleList([convolution(WIDTH, WIDTH), convolution(WIDTH, features)])
        self.fine = nn.Sequential(convolution(features, features, 1), convolution(features, features))
        self.doubled = nn.Upsample(scale_factor=2)
        self.verdicts = nn.Conv2d(features, VIEW.stop - AREA.start, 1)

    def forward(self, picture: Tensor, features: Tensor, hint: Tensor | None = None) -> Tensor:
        """Logits for each cell. A teacher's `hint` is added in at 1/16 of the size."""
        # In logarithms a change of exposure only adds a constant.
        small = (functional.avg_pool2d(picture.float(), SHRINK) / 110 + 0.07).log() * 3
        x = (self.trunk[0](small.to(features.dtype)) + self.cracks(features)).relu()
        levels = [x if hint is None else x + hint]
        for stage in self.trunk[1:]:
            levels.append(stage(levels[-1]))
        x = self.narrow[0](levels.pop())
        for narrow, merge in zip(self.narrow[1:], self.merge, strict=True):
            x = merge((narrow(levels.pop()) + self.doubled(x)).relu())
        x = (self.fine[0](features) + self.doubled(x)).relu()
        return self.verdicts(self.fine[1](x).relu())
