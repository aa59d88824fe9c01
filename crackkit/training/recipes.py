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
    scene_share: float = 0.0
    roughness: float = 1.0  # strength of the changes of light, focus, noise and shape
    clean_cracks: float = 0.0  # share of the crops that get one drawn on them
    views: int = 1
    positive_ratio: float = 1 / 3  # positive to negative patches
    fine_tuning: bool = False

    @property
    def patches(self) -> bool:
        """Whether to use the paper's sampling, loss and optimiser."""
        return self.architecture.patchwise


CLOSE_UP_NETWORK = Architecture(
    branches=2, channels=1, widths=(16, 48), hidden=96, window=3, block=4, batch_norm=True, context=(32, 64, 96, 128)
)
SURVEY_NETWORK = replace(CLOSE_UP_NETWORK, fold=2, block=8)

_EVERY_SET = {
    "nha12d_down": Source(0.21, (0.6, 1.6)),
    "cfd": Source(0.12, (0.6, 1.4)),
    "cracksc": Source(0.13, (0.6, 1.4)),
    "aiglern": Source(0.05, (0.6, 1.4)),
    "nha12d_forward": Source(0.06, (0.6, 1.3)),
    "paveseg": Source(0.06, (0.5, 1.4)),
    "crack500": Source(0.04, (0.35, 1.0)),
    "deepcrack": Source(0.03, (0.4, 1.3)),
    "shadowcrack": Source(0.03, (0.6, 1.3)),
    "dnit": Source(0.01, (0.9, 1.6)),
}
_MIT_SETS = {"cracksc": Source(0.40, (0.5, 1.6)), "dnit": Source(0.06, (0.9, 1.8))}

RECIPES = {
    "survey": Recipe(SURVEY_NETWORK, 18_000, 32, 384, 3e-3, _EVERY_SET, scenes=6000, scene_share=0.27),
    "open": Recipe(SURVEY_NETWORK, 8_000, 4, 256, 2e-3, _MIT_SETS, scenes=1500, scene_share=0.54),
    "cfd": Recipe(CLOSE_UP_NETWORK, 4_000, 32, 256, 3e-3, {"cfd": Source(1, (0.75, 1.35))}, roughness=0.5, views=8),
    # Fan et al. 2022, sections 3.1 and 4.1. They name no ratio of positives; 1:3 is ours.
    "paper": Recipe(Architecture(branches=2, channels=1, patchwise=True), 5_000, 256, 27, 1e-3),
}
# The survey recipe for a CPU, to go on from a model that is already trained.
RECIPES["refine"] = replace(
    RECIPES["survey"],
    scene_share=0.2,
    steps=4000,
    batch=4,
    crop_px=320,
    learning_rate=3e-4,
    scenes=1200,
    clean_cracks=0.3,
    fine_tuning=True,
)
FINE_TUNING = Recipe(
    SURVEY_NETWORK, 300, 6, 256, 3e-4, scenes=120, scene_share=0.2, clean_cracks=0.1, roughness=0.5, fine_tuning=True
)
