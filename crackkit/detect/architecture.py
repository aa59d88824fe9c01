"""What a model file says about its networks. Free of torch, so that workers on a CPU never import it."""

from dataclasses import dataclass

from crackkit.labels import AREAS, SURFACES, VIEWS

# The networks give their verdicts for each square of this side.
CELL_PX = 8
# The verdicts, in order: "maybe cracked" and "sealed"; then, if the model knows classes, three choices of one each.
CRACKED, SEALANT = 0, 1
AREA = slice(2, 2 + len(AREAS))
SURFACE = slice(AREA.stop, AREA.stop + len(SURFACES))
VIEW = slice(SURFACE.stop, SURFACE.stop + len(VIEWS))
CHOICES = (AREA, SURFACE, VIEW)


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
    classes: bool = False  # whether it also gives areas, the surface and the view

    @property
    def verdicts(self) -> int:
        return VIEW.stop if self.classes else AREA.start

    @property
    def grid_px(self) -> int:
        """The networks' coarsest step: pictures are padded to a multiple of it, and blocks start on one."""
        return 64 if self.classes else 32

    @property
    def reach_px(self) -> int:
        """How far the lighting correction and the networks together see, rounded up to the grid."""
        return 896 if self.classes else 384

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
    screen: float = 0.35  # the Parallel ResNet skips ground that the context network rates below this
    screen_core: float = 0.7  # and each island of the rest that nowhere reaches this
    sealed: float = 0.65
    views: int = 1  # flips and turns averaged, up to 8
    area_core: float = 0.85  # an area is kept only if it is this certain somewhere
    pothole_core: float = 0.85
