"""What a model file says about its networks. Free of torch, so that workers on a CPU never import it."""

from dataclasses import dataclass

# The context network's coarsest step: pictures are padded to a multiple of it, and blocks start on one.
GRID_PX = 32
# One verdict of the context network, "maybe cracked" and "sealed", for each square of this side.
CELL_PX = 8
# How far the context network and the lighting correction together see, rounded up to the grid.
CONTEXT_REACH_PX = 384


@dataclass(frozen=True)
class Architecture:
    """The defaults are Table 1 of Fan et al. 2022."""

    branches: int = 3
    channels: int = 3
    widths: tuple[int, int] = (16, 32)
    hidden: int = 64
    window: int = 7  # the first fully connected layer, as a convolution
    block: int = 5  # side of the structured prediction
    fold: int = 1  # fold x fold pixels enter as channels: nothing is lost, and the work falls by its square
    batch_norm: bool = False
    patchwise: bool = False  # weights trained on patches lean on their zero padding, so they are run on patches
    context: tuple[int, ...] = ()  # widths at 1/4, 1/8, 1/16 and 1/32 of the picture; none for the paper's network

    @property
    def stride(self) -> int:
        return 4 * self.fold

    @property
    def halo(self) -> int:
        """Pixels round a tile that the Parallel ResNet needs in order to draw it as it would in the whole frame."""
        reach = 12 * self.fold + self.stride * (self.window // 2 + (self.block > self.stride))
        return -(-reach // CELL_PX) * CELL_PX


@dataclass(frozen=True)
class Decision:
    """How probabilities become a mask. Chosen on validation pictures."""

    threshold: float = 0.5
    core: float = 0.5  # a crack is kept only if it is this certain somewhere
    screen: float = 0.2  # the Parallel ResNet skips ground that the context network rates below this
    sealed: float = 0.8
    views: int = 1  # flips and turns averaged, up to 8
