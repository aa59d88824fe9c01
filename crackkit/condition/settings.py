"""Everything that scoring can be told. Changing any of it scores again from stored cracks, without images."""

from itertools import pairwise
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from crackkit.distresses import R85_ANGLES_DEG, R85_SHORTEST_M
from crackkit.surfaces import CONCRETES, PLAIN
from crackkit.typed.toml import Settings, read_toml


def _rising(limits: tuple[float, ...]) -> tuple[float, ...]:
    if not all(low < high for low, high in pairwise((0, *limits))):
        raise ValueError("the limits must be above 0 and in rising order")
    return limits


Limits = Annotated[tuple[float, float], AfterValidator(_rising)]
Length = Annotated[float, Field(ge=5, le=10_000)]
Share = Annotated[float, Field(gt=0, le=1)]
Points = Annotated[float, Field(ge=0, le=100)]
FatigueKind = Literal["longitudinal", "transverse", "diagonal", "alligator", "block"]


class ScoringSettings(Settings):
    """Limits and proxies of the four protocols. Every protocol is always scored."""

    # None is 60 m, doubled or halved until a unit of this lane is 225 +/- 90 m2.
    unit_length_m: Length | None = None
    min_coverage: Share = 0.8
    # ASTM D6433: medium from 10 mm, high above 75 mm.
    width_limits_mm: Limits = (10.0, 75.0)
    # A proxy: D6433 tells light from heavy spalling in alligator cracking, for which LTPP's width classes stand in.
    alligator_limits_mm: Limits = (6.0, 19.0)
    # For cracks in plain concrete and for all corner breaks; and for linear cracks in reinforced concrete.
    slab_limits_mm: Limits = (13.0, 50.0)
    reinforced_limits_mm: Limits = (25.0, 75.0)
    observation_days: Annotated[int, Field(ge=0)] = 183
    width_bands_mm: Annotated[tuple[float, ...], AfterValidator(_rising)] = (5.0, 12.0, 19.0, 25.0)

    # AASHTO R 85.
    wheel_path_width_m: Annotated[float, Field(gt=0, le=2)] = 1.0
    wheel_path_gap_m: Annotated[float, Field(ge=0, le=2)] = 0.75
    inner_side: Literal["left", "right"] = "left"
    r85_section_m: Length = 30.0
    r85_min_length_m: Annotated[float, Field(ge=0)] = R85_SHORTEST_M
    r85_angles_deg: Limits = R85_ANGLES_DEG

    # HPMS Field Manual: tenths of a mile and 39 in wheel paths. 23 CFR 490.313: Fair is 5 to 20 % inclusive.
    hpms_section_m: Length = 160.9344
    hpms_wheel_path_m: Annotated[float, Field(gt=0, le=2)] = 0.9906
    hpms_kinds: tuple[FatigueKind, ...] = ("alligator", "longitudinal")
    hpms_limits_pct: Limits = (5.0, 20.0)
    hpms_jointed_limits_pct: Limits = (5.0, 15.0)
    hpms_crcp_limits_pct: Limits = (5.0, 10.0)

    # LTPP Distress Identification Manual: moderate above 6 mm, high above 19 mm.
    ltpp_limits_mm: Limits = (6.0, 19.0)
    ltpp_min_transverse_m: Annotated[float, Field(ge=0)] = 0.3
    ltpp_severity_share: Share = 0.1

    # Checking surveys. A rise of more than the noise is held, unless it is explained.
    noise_points: Points = 5.0
    repeat_pci_points: Points = 5.0
    repeat_hpms_points: Points = 3.0
    repeat_extent_pct: Points = 15.0
    audit_points: Points = 10.0
    audit_share: Share = 0.95
    audit_bias_points: Points = 5.0

    def crack_limits_mm(self, pavement: str, at_edge: bool = False) -> tuple[float, float]:
        """An edge crack is graded by how the edge breaks up, for which the width of a spalled crack stands in."""
        if pavement in CONCRETES:
            return self.slab_limits_mm if pavement == PLAIN else self.reinforced_limits_mm
        return (self.alligator_limits_mm[1], self.width_limits_mm[1]) if at_edge else self.width_limits_mm


def read_settings(path: Path | str) -> ScoringSettings:
    """From a TOML file of the settings that differ from the defaults."""
    return read_toml(path, ScoringSettings)
