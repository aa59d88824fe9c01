"""What each model is trained on, and how."""

from dataclasses import dataclass, field, replace

from crackkit.detect.architecture import Architecture


@dataclass(frozen=True)
class Source:
    share: float  # of the crops
    zoom: tuple[float, float] = (0.7, 1.5)  # close-up sets are shrunk toward a survey's scale


@dataclass(frozen=True)
class Recipe:
    architecture: Architecture
    steps: int
    batch: int
    crop_px: int
    learning_rate: float
    sources: dict[str, Source] = field(default_factory=dict)  # by folder name; none means every set given, equally
    scenes: int = 0  # synthetic pictures drawn before training
    scene_share: float = 0.0  # beside the sources' shares
    roughness: float = 1.0  # strength of the changes of light, focus, noise and shape
    clean_lines: float = 0.0  # share of the crops that get one drawn on them
    joint_like: float = 0.0  # share of the other crops that get such cracks
    joint_like_from: float = 0.75  # of the steps
    # The share of the steps, at the end, in which batch norm keeps its statistics. It makes a network keener on
    # faint lines, which on the validation frames of a survey are the edges of repairs.
    settled: float = 0.25
    concrete_share: float = 0.0  # of the scenes, where the sets have no concrete
    views: int = 1
    positive_ratio: float = 1 / 3  # positive to negative patches
    fine_tuning: bool = False

    @property
    def patches(self) -> bool:
        """Whether to use the paper's sampling, loss and optimiser."""
        return self.architecture.patchwise


NETWORK = Architecture(
    branches=2,
    channels=1,
    widths=(16, 48),
    hidden=96,
    window=3,
    block=8,
    fold=2,
    batch_norm=True,
    context=(32, 64, 96, 128),
)

_EVERY_SET = {
    "nha12d_down": Source(0.24, (0.6, 1.6)),
    "cfd": Source(0.12, (0.6, 1.4)),
    "cracksc": Source(0.13, (0.6, 1.4)),
    "aiglern": Source(0.05, (0.6, 1.4)),
    "nha12d_forward": Source(0.06, (0.6, 1.3)),
    "paveseg": Source(0.08, (0.5, 1.4)),
    "crack500": Source(0.04, (0.35, 1.0)),
    "deepcrack": Source(0.03, (0.4, 1.3)),
    "shadowcrack": Source(0.03, (0.6, 1.3)),
    "dnit": Source(0.01, (0.9, 1.6)),
}
_MIT_SETS = {"cracksc": Source(0.40, (0.5, 1.6)), "dnit": Source(0.09, (0.9, 1.8))}

RECIPES = {
    "survey": Recipe(
        NETWORK, 24_000, 6, 320, 2.5e-3, _EVERY_SET, 6000, 0.32, clean_lines=0.18, joint_like=0.13, settled=0
    ),
    "open": Recipe(
        NETWORK, 12_000, 6, 288, 3e-3, _MIT_SETS, 4500, scene_share=0.9, clean_lines=0.13, concrete_share=0.28
    ),
    "cfd": Recipe(NETWORK, 8_000, 8, 224, 3e-3, {"cfd": Source(1, (0.7, 1.4))}, views=8),
    # Fan et al. 2022, sections 3.1 and 4.1. They name no ratio of positives; 1:3 is ours.
    "paper": Recipe(Architecture(branches=2, channels=1, patchwise=True), 5_000, 256, 27, 1e-3),
}
# More of the survey recipe, to go on from a model that is already trained.
RECIPES["refine"] = replace(
    RECIPES["survey"],
    steps=4000,
    learning_rate=7e-4,
    scenes=1500,
    clean_lines=0.14,
    joint_like_from=0,
    fine_tuning=True,
)
# A user's few pictures must not overwrite batch norm's statistics.
FINE_TUNING = Recipe(
    NETWORK,
    steps=300,
    batch=6,
    crop_px=256,
    learning_rate=3e-4,
    scenes=120,
    scene_share=0.2,
    clean_lines=0.1,
    roughness=0.5,
    settled=1,
    fine_tuning=True,
)
