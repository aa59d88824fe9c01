"""The distresses and ratings of ASTM D6433, and the kinds of crack and region that pictures show of them."""

import tomllib
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple


class Distress(NamedTuple):
    name: str  # in tables and their columns
    number: int
    unit: str  # m, m2, count or slabs
    title: str
    also_called: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()  # of crack or region that count as it, on asphalt
    surface: str = "asphalt"
    graded: bool = True  # false where D6433 gives it no severities

    @property
    def curve(self) -> dict[str, list[float]]:
        """The deduct at each `density_pct`, for `L`, `M` and `H`."""
        return curves_of(self.surface)["deducts"][self.name]


def _of_slabs(name: str, number: int, title: str, *also_called: str, graded: bool = True) -> Distress:
    return Distress(name, number, "slabs", title, also_called, surface="concrete", graded=graded)


_LINES = ("longitudinal", "transverse", "diagonal")
_UTILITY_CUTS = ("patching and utility cut", "patching and utility cut patching")
DISTRESSES = {
    distress.name: distress
    for distress in (
        Distress("alligator", 1, "m2", "alligator cracking", ("fatigue",), ("alligator",)),
        Distress("block", 3, "m2", "block cracking", kinds=("block",)),
        Distress("long_trans", 10, "m", "longitudinal and transverse cracking", ("l&t",), _LINES),
        Distress("edge", 7, "m", "edge cracking", kinds=("edge",)),
        Distress("patching", 11, "m2", "patching", _UTILITY_CUTS, ("patch",)),
        Distress("potholes", 13, "count", "potholes", kinds=("pothole",)),
        Distress("bleeding", 2, "m2", "bleeding"),
        Distress("bumps_and_sags", 4, "m", "bumps and sags", ("bumps", "sags")),
        Distress("corrugation", 5, "m2", "corrugation"),
        Distress("depression", 6, "m2", "depression"),
        Distress("joint_reflection", 8, "m", "joint reflection cracking", ("reflection",)),
        Distress("lane_shoulder_drop_off", 9, "m", "lane/shoulder drop-off"),
        Distress("polished_aggregate", 12, "m2", "polished aggregate", graded=False),
        Distress("railroad_crossing", 14, "m2", "railroad crossing"),
        Distress("rutting", 15, "m2", "rutting", ("rut", "ruts")),
        Distress("shoving", 16, "m2", "shoving"),
        Distress("slippage_cracking", 17, "m2", "slippage cracking"),
        Distress("swell", 18, "m2", "swell"),
        Distress("raveling", 19, "m2", "raveling", ("ravelling", "weathering and raveling")),
        Distress("weathering", 20, "m2", "weathering"),
        _of_slabs("blow_ups", 21, "blow-up or buckling", "blow-up", "buckling", "blowup/buckling", "blow-up/shatter"),
        _of_slabs("corner_break", 22, "corner break", "corner breaks"),
        _of_slabs("divided_slab", 23, "divided slab", "divided slabs", "shattered slab"),
        _of_slabs("durability_cracking", 24, "durability cracking", "D cracking", "durability (D) cracking"),
        _of_slabs("faulting", 25, "faulting"),
        _of_slabs("joint_seal_damage", 26, "joint seal damage", "joint seal"),
        _of_slabs("lane_shoulder_drop_off_concrete", 27, "lane/shoulder drop-off", "lane/shoulder"),
        _of_slabs("linear_cracking", 28, "linear cracking"),
        _of_slabs("patching_large", 29, "large patch", "large patching", "patching, large, and utility cuts"),
        _of_slabs("patching_small", 30, "small patch", "small patching"),
        _of_slabs("polished_aggregate_concrete", 31, "polished aggregate", graded=False),
        _of_slabs("popouts", 32, "popouts", "popout", graded=False),
        _of_slabs("pumping", 33, "pumping", graded=False),
        _of_slabs("punchouts", 34, "punchouts", "punchout"),
        _of_slabs("railroad_crossing_concrete", 35, "railroad crossing"),
        _of_slabs("scaling", 36, "scaling", "scaling, map cracking and crazing", "map cracking", "crazing"),
        _of_slabs("shrinkage_cracks", 37, "shrinkage cracks", graded=False),
        _of_slabs("spalling_corner", 38, "corner spalling", "corner spall"),
        _of_slabs("spalling_joint", 39, "joint spalling", "joint spall"),
    )
}
QUANTITY_UNITS = {name: distress.unit for name, distress in DISTRESSES.items()}
SURFACES_OF = {name: distress.surface for name, distress in DISTRESSES.items()}
DISTRESS_OF_KIND = {kind: name for name, distress in DISTRESSES.items() for kind in distress.kinds}
SLAB_CRACKING = ("linear_cracking", "corner_break", "divided_slab", "shrinkage_cracks")
SLAB_PATCHING = ("patching_small", "patching_large")
FROM_IMAGES = {name: DISTRESSES[name] for name in (*DISTRESS_OF_KIND.values(), *SLAB_CRACKING, *SLAB_PATCHING)}
# A kind's code is its place here.
KINDS = (*_LINES, *(kind for kind in DISTRESS_OF_KIND if kind not in _LINES))
LONGITUDINAL, TRANSVERSE, DIAGONAL = map(KINDS.index, _LINES)
ALLIGATOR, BLOCK, EDGE, PATCH, POTHOLE = map(KINDS.index, ("alligator", "block", "edge", "patch", "pothole"))
# AASHTO R 85: longitudinal is within 20 degrees of the centre line, transverse from 70, and either at least 0.3 m long.
R85_ANGLES_DEG, R85_SHORTEST_M = (20.0, 70.0), 0.3
# Each rating and the lowest PCI that earns it.
RATINGS = {"Failed": 0, "Serious": 10, "Very Poor": 25, "Poor": 40, "Fair": 55, "Satisfactory": 70, "Good": 85}


@cache
def curves_of(surface: str) -> dict[str, Any]:
    """A surface's curves: `deducts` by distress, and the corrected deduct values, `cdv`."""
    return tomllib.loads((Path(__file__).parent / "condition" / "curves" / f"{surface}.toml").read_text("utf-8"))
