"""What each model is trained on, and how."""

from dataclasses import dataclass, field, replace

from crackkit.detect.architecture import Architecture
from crackkit.labels import Class


@dataclass(frozen=True)
class SetTraits:
    """What is known of a set of pictures, beyond its labels."""

    share: float  # of the crops
    zoom: tuple[float, float] = (0.7, 1.5)  # close-up sets are shrunk toward a survey's scale
    absent: tuple[Class, ...] = ()  # the classes that it does not show, unless a label says so
    surface: str | None = None
    view: str | None = None
    horizon: float = -0.5  # of a forward view: how far down the picture, as a share of its height
    cracks_drawn: bool = True  # false if its crack labels miss too many to learn from
    crowded_is_alligator: bool = False  # for sets whose labellers scribbled over nets
    thickened: bool = True


@dataclass(frozen=True)
class Recipe:
    architecture: Architecture
    steps: int
    batch: int
    crop_px: int
    learning_rate: float
    sources: dict[str, SetTraits] = field(default_factory=dict)  # by folder name; none means every set given, equally
    scenes: int = 0  # synthetic pictures drawn before training
    scene_share: float = 0.0  # beside the sources' shares
    streets: int = 0  # larger ones, for their areas
    street_share: float = 0.0
    roughness: float = 1.0  # strength of the changes of light, focus, noise and shape
    clean_lines: float = 0.0  # share of the crops that get one drawn on them
    joint_like: float = 0.0  # share of the other crops that get such cracks
    # The share of the steps, at the end, in which batch norm keeps its statistics. It makes a network keener on
    # faint lines, which on the validation frames of a survey are the edges of repairs.
    settled: float = 0.25
    concrete_share: float = 0.12  # of the scenes
    views: int = 1
    positive_ratio: float = 1 / 3  # positive to negative patches
    fine_tuning: bool = False
    learning: tuple[str, ...] = ("",)  # the parts of the network that change; by default, all
    compiled: bool = False  # on a GPU. It takes a minute, and then doubles the rate

    def source(self, name: str, among: int) -> SetTraits:
        """Sets that the recipe does not name share what the scenes leave."""
        share = (1 - self.scene_share - self.street_share) / among
        return self.sources.get(name, SetTraits(share, thickened=self.scenes > 0))

    @property
    def areas_only(self) -> bool:
        return self.learning == ("areas",)

    @property
    def patches(self) -> bool:
        """Whether to use the paper's sampling, loss and optimiser."""
        return self.architecture.patchwise


CRACK_NETWORK = Architecture(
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
NETWORK = replace(CRACK_NETWORK, classes=True)

_CRACKS_ONLY = (Class.POTHOLE, Class.PATCH, Class.COVER, Class.JOINT, Class.NOT_PAVEMENT)
_CLOSE_UP = SetTraits(0, (0.6, 1.4), _CRACKS_ONLY, "asphalt", "down")
_DNIT = SetTraits(0, (0.7, 1.7), (Class.COVER, Class.JOINT), "asphalt", "forward", -0.12, crowded_is_alligator=True)
_MIT_SETS = {
    "cracksc": replace(_CLOSE_UP, share=0.045, zoom=(0.5, 1.5)),
    "dnit": replace(_DNIT, share=0.025),
    "dnit_potholes": replace(_DNIT, share=0.1, cracks_drawn=False),
    "close_potholes": SetTraits(0.008, (0.4, 1.2), _CRACKS_ONLY, "asphalt"),
}
_EVERY_SET = _MIT_SETS | {
    "dsps": SetTraits(0.23, (0.65, 1.9), _CRACKS_ONLY, "asphalt", "down"),
    "nha12d_down": SetTraits(0.11, (0.5, 1.6), _CRACKS_ONLY, "asphalt", "down"),
    "paveseg": SetTraits(0.1, (0.5, 1.4), (Class.NOT_PAVEMENT,), "asphalt", "forward"),
    "nha12d_forward": SetTraits(0.035, (0.5, 1.3), (Class.POTHOLE, Class.COVER), "asphalt", "forward"),
    "rdd_motorbike": SetTraits(0.015, (0.7, 1.5), (Class.JOINT,), "asphalt", "forward"),
    "cracktree200": replace(_CLOSE_UP, share=0.06, zoom=(0.7, 1.3)),
    "cfd": replace(_CLOSE_UP, share=0.05),
    "aiglern": replace(_CLOSE_UP, share=0.02),
    "shadowcrack": replace(_CLOSE_UP, share=0.01),
    "crack500": replace(_CLOSE_UP, share=0.015, zoom=(0.35, 1.0)),
    "deepcrack": replace(_CLOSE_UP, share=0.012, zoom=(0.4, 1.3), surface=None),
}

# How much more a set counts where mostly areas are learnt, and where mostly cracks.
_FOR_AREAS = {
    "dsps": 1.3,
    "dnit_potholes": 1.9,
    "paveseg": 1.9,
    "dnit": 1,
    "close_potholes": 1,
    "nha12d_forward": 1.4,
    "nha12d_down": 0.85,
    "crack500": 2,  # coarse stones, which are not gravel
}
_FOR_CRACKS = {"dsps": 0.5, "dnit_potholes": 0.15, "rdd_motorbike": 0.5, "dnit": 0.6, "paveseg": 1}


def _weighted(weights: dict[str, float], others: float) -> dict[str, SetTraits]:
    return {name: replace(each, share=each.share * weights.get(name, others)) for name, each in _EVERY_SET.items()}


_SURVEY = Recipe(
    NETWORK,
    steps=16_000,
    batch=20,
    crop_px=640,
    learning_rate=3e-3,
    sources=_EVERY_SET,
    scenes=4000,
    scene_share=0.16,
    streets=2000,
    street_share=0.2,
    clean_lines=0.18,
    joint_like=0.05,
    settled=0,
    compiled=True,
)
RECIPES = {
    "survey": _SURVEY,
    "open": replace(
        _SURVEY,
        steps=5000,
        sources=_MIT_SETS | {"cracksc": replace(_MIT_SETS["cracksc"], share=0.16)},
        scenes=2500,
        scene_share=0.16,
        streets=1500,
        street_share=0.25,
        concrete_share=0.25,
    ),
    "cfd": Recipe(CRACK_NETWORK, 8_000, 8, 224, 3e-3, {"cfd": SetTraits(1, (0.7, 1.4), thickened=False)}, views=8),
    # Fan et al. 2022, sections 3.1 and 4.1. They name no ratio of positives; 1:3 is ours.
    "paper": Recipe(Architecture(branches=2, channels=1, patchwise=True), 5_000, 256, 27, 1e-3),
    # The paper's network, trained as ours are: on whole tiles, where every pixel is a label and none lies near padding.
    "paper-tiles": Recipe(Architecture(branches=2, channels=1), 7_000, 5, 96, 2e-3, roughness=0.3),
    # More of the survey recipe, to go on from a model that is already trained.
    "refine": replace(
        _SURVEY,
        steps=9000,
        batch=4,
        crop_px=384,
        learning_rate=8e-4,
        sources=_weighted(_FOR_CRACKS, others=1.3),
        scenes=1400,
        scene_share=0.22,
        streets=300,
        street_share=0.1,
        clean_lines=0.25,
        roughness=0.8,
        fine_tuning=True,
    ),
    # Areas for a model that knows only cracks, or more training of its areas.
    "areas": replace(
        _SURVEY,
        steps=16_000,
        batch=6,
        learning_rate=1.5e-3,
        sources=_weighted(_FOR_AREAS, others=0.4),
        scenes=300,
        scene_share=0.03,
        streets=1600,
        street_share=0.3,
        concrete_share=0.25,
        clean_lines=0.04,
        joint_like=0,
        roughness=0.9,
        fine_tuning=True,
        learning=("areas",),
    ),
}
# The area network reads the context network's features, so it is not disturbed if only the drawing is learnt.
RECIPES["drawing"] = replace(
    RECIPES["refine"], steps=1800, scenes=900, scene_share=0.4, streets=0, learning=("resnet", "context.verdicts")
)
RECIPES["open-areas"] = replace(
    RECIPES["areas"], steps=4000, sources=_MIT_SETS, streets=1500, street_share=0.28, concrete_share=0.25
)
# A user's few pictures must not overwrite batch norm's statistics.
FINE_TUNING = Recipe(
    NETWORK,
    steps=300,
    batch=3,
    crop_px=384,
    learning_rate=3e-4,
    scenes=60,
    scene_share=0.12,
    streets=40,
    street_share=0.12,
    clean_lines=0.1,
    roughness=0.5,
    settled=1,
    fine_tuning=True,
)


def teacher_recipe(recipe: Recipe) -> Recipe:
    """A teacher knows much already, and is never asked about drawn roads or bad light."""
    return replace(
        recipe,
        architecture=replace(recipe.architecture, widths=(32, 64), hidden=128, context=(48, 96, 192, 192)),
        steps=3000 if len(recipe.sources) > len(_MIT_SETS) else 1000,
        batch=12,
        learning_rate=2e-3,
        scenes=recipe.scenes // 8,
        scene_share=recipe.scene_share / 2,
        streets=recipe.streets // 5,
        street_share=recipe.street_share / 1.5,
        roughness=0.6,
        clean_lines=0,
        joint_like=0,
        compiled=False,
    )
