"""What each length of road is paved with: as the agency's sections say, else the survey, else the pictures."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from crackkit.condition.ground import Ground
from crackkit.condition.roads import DrivenRoad
from crackkit.intervals import length_within
from crackkit.locate.roads.matching import Pass
from crackkit.locate.roads.routes import SNAP_M, RoadNetwork
from crackkit.surfaces import pavement_of

# Pictures contradict a unit's surface if they show the other on this much of it, or on most of a shorter one.
_CONTRADICTING_M = 10.0


def paved(
    roads: list[DrivenRoad], network: RoadNetwork, stated: str | None, pictured: pd.DataFrame
) -> list[DrivenRoad]:
    """The roads with their `pavements`. A span that nobody has spoken for is cut where the pictures change."""
    # One for each section, and then the survey's own for road in none. A stored network may hold the agency's codes.
    typed = network.sections["surface"].map(pavement_of, na_action="ignore")
    known = np.array([*typed.astype(object).fillna(stated or ""), stated or ""], object)
    changes, shown = pictured["along_to_m"].to_numpy(float)[:-1], pictured["surface"].tolist() or ["asphalt"]
    return [_with_pictured(replace(road, pavements=known[road.section_rows]), changes, shown) for road in roads]


def _with_pictured(road: DrivenRoad, changes: np.ndarray, shown: list[str]) -> DrivenRoad:
    on_passes = [(one, changes[slice(*np.searchsorted(changes, one.along_m[[0, -1]]))]) for one in road.passes]
    cuts = np.sort(np.concatenate([np.interp(at, one.along_m, one.measure_m) for one, at in on_passes])).round(3)
    span = np.searchsorted(road.spans[:, 0], cuts).clip(1) - 1
    # Each pass finds the same change a little way off, and no sliver is worth a unit.
    clear = (cuts - road.spans[span, 0] >= SNAP_M) & (road.spans[span, 1] - cuts >= SNAP_M)
    kept = clear & (np.diff(cuts, prepend=-np.inf) >= SNAP_M) & (road.pavements[span] == "")
    edges = [np.sort(np.append(side, cuts[kept])) for side in road.spans.T]
    spans, whole = np.column_stack(edges), np.sort(np.append(np.arange(len(road.spans)), span[kept]))
    pavements = road.pavements[whole]
    for part in np.flatnonzero(pavements == ""):
        pavements[part] = shown[np.searchsorted(changes, _along(road.passes, *spans[part])) if len(changes) else 0]
    return replace(
        road, spans=spans, wholes=road.spans[whole], section_rows=road.section_rows[whole], pavements=pavements
    )


def _along(passes: list[Pass], from_m: float, to_m: float) -> float:
    """The middle of the longest drive over a length of road."""
    first, last = max((_driven(one, np.array([from_m, to_m])) for one in passes), key=np.ptp)
    return (first + last) / 2


def _driven(one: Pass, measures: np.ndarray) -> np.ndarray:
    return np.sort(np.interp(measures, one.measure_m[:: one.sign], one.along_m[:: one.sign]))


def driven_on(roads: list[DrivenRoad], pavements: Collection[str]) -> np.ndarray:
    """Rows of along_m, from and to, where the drive was on one of these."""
    chosen = ((road, road.spans[np.isin(road.pavements, list(pavements))]) for road in roads)
    ranges = np.vstack(
        [np.empty((0, 2)), *(_driven(one, own) for road, own in chosen if len(own) for one in road.passes)]
    )
    return ranges[ranges[:, 1] - ranges[:, 0] > 1e-3]


def looks_otherwise(units: pd.DataFrame, ground: Ground, pictured: pd.DataFrame) -> pd.Series:
    """Which units are stated to be asphalt and plainly show concrete, or the other way round."""
    stretches, unit = ground.stretches, ground.cells_of(units)
    weight, surface = stretches["coverage"] * stretches["counted"], units["surface"].to_numpy()[unit]
    other_m = np.zeros(len(stretches))
    for own, other in (("asphalt", "concrete"), ("concrete", "asphalt")):
        ranges = pictured.loc[pictured["surface"] == other, ["along_from_m", "along_to_m"]].to_numpy(float)
        other_m += length_within(ranges, stretches["along_from_m"], stretches["along_to_m"]) * (surface == own)
    enough_m = np.minimum(_CONTRADICTING_M, 0.6 * (units["to_m"] - units["from_m"]))
    return enough_m <= np.bincount(unit, other_m * weight, len(units))
