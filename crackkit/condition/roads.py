"""The roads that a survey drove, and how each is cut into sections, sample units and summary lengths."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd

from crackkit.intervals import merge_ranges, within
from crackkit.locate.roads.matching import Pass
from crackkit.locate.roads.routes import SNAP_M, RoadNetwork
from crackkit.surfaces import PLAIN, REINFORCED, surface_of

# ASTM D6433: an asphalt sample unit is 225 +/- 90 m2.
SMALLEST_UNIT_M2, LARGEST_UNIT_M2 = 135.0, 315.0
_USUAL_UNIT_M = 60.0
# A concrete one is 20 +/- 8 slabs.
FEWEST_SLABS, USUAL_SLABS, MOST_SLABS = 12, 20, 28
_OUTWARD = np.array([-1, 1])
DIRECTIONS = {1: "increasing", -1: "decreasing"}


@dataclass(frozen=True, eq=False)
class DrivenRoad:
    """One route in one direction.

    A survey's roads are laid end to end on one axis, on which a place is its measure plus its road's `offset`. That
    lets a drive round a thousand streets be scored with the same few array operations as one along a motorway.
    """

    route: str
    sign: int
    passes: list[Pass]
    offset: float
    spans: np.ndarray  # rows of from_m and to_m: the sections, and the pieces of the route that are in none
    wholes: np.ndarray  # the same before they were cut where the surface changes, a row for each span
    section_rows: np.ndarray  # each span's row in the network's sections, or -1
    pavements: np.ndarray  # each span's, as `pavement_of` names them, once `paved` has decided

    def joined(self, *, by_pavement: bool = False) -> "DrivenRoad":
        """With the spans that touch made one, or only those of one pavement."""
        apart = (self.spans[1:, 0] > self.spans[:-1, 1]) | (by_pavement & (self.pavements[1:] != self.pavements[:-1]))
        first, last = np.append(True, apart), np.append(apart, True)
        spans = np.column_stack([self.spans[first, 0], self.spans[last, 1]])
        rows, pavements = self.section_rows[first], self.pavements[first]
        return replace(self, spans=spans, wholes=spans, section_rows=rows, pavements=pavements)


def lay_roads(passes: list[Pass], network: RoadNetwork, lane: str) -> list[DrivenRoad]:
    by_road = defaultdict(list)
    for one in passes:
        by_road[one.route, one.sign].append(one)
    roads, free = [], 0.0
    for (route, sign), its_passes in by_road.items():
        driven = merge_ranges(np.sort([one.measure_m[[0, -1]] for one in its_passes]).round(3), 0.5)
        spans, rows = driven, np.full(len(driven), -1)
        if its_passes[0].on_network:
            spans, rows = _spans(driven, network.extents(route), *network.sections_on(route, DIRECTIONS[sign], lane))
        offset = np.ceil(free - spans[0, 0])
        roads.append(DrivenRoad(route, sign, its_passes, offset, spans, spans, rows, np.full(len(rows), "asphalt")))
        free = offset + spans[-1, 1] + 1
    return roads


def _spans(
    driven: np.ndarray, lines: np.ndarray, rows: np.ndarray, sections: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Cut the route where the network does, wherever the drive began, so that years line up."""
    known = merge_ranges(np.vstack([lines, sections]), SNAP_M).round(3)
    inner = np.unique(sections.round(3))
    inner = inner[(np.diff(inner, prepend=-np.inf) >= SNAP_M / 2) & within(inner, known + _OUTWARD * -SNAP_M / 2)]
    # Chainage may run on past all that the network knows of the route.
    beyond = driven.ravel()[~within(driven.ravel(), known + _OUTWARD * 0.01)]
    edges = np.unique(np.concatenate([known.ravel(), inner, beyond]))
    spans = np.column_stack([edges[:-1], edges[1:]])
    spans = spans[within(spans.mean(axis=1), np.vstack([known, driven]))]
    middle = spans.mean(axis=1)
    section = np.searchsorted(sections[:, 0], middle) - 1
    return spans, np.where(within(middle, sections), np.append(rows, -1)[section], -1)


def unit_lengths(lane_width_m: float, chosen_m: float | None) -> tuple[float, float, float]:
    """The usual, shortest and longest sample unit.

    The usual length does not follow every change of lane width, so that another year's rig cuts the same units.

    >>> unit_lengths(3.6, None), unit_lengths(2.0, None)[0]
    ((60.0, 37.5, 87.5), 120.0)
    """
    if chosen_m is not None:
        return chosen_m, 0.6 * chosen_m, 1.4 * chosen_m
    usual = _USUAL_UNIT_M
    while usual * lane_width_m < SMALLEST_UNIT_M2:
        usual *= 2
    while usual * lane_width_m > LARGEST_UNIT_M2:
        usual /= 2
    return usual, SMALLEST_UNIT_M2 / lane_width_m, LARGEST_UNIT_M2 / lane_width_m


def cut(from_m: float, to_m: float, usual_m: float, shortest_m: float, longest_m: float) -> np.ndarray:
    """Edges at the multiples of `usual_m`. A short end joins its neighbour, and the two are halved if that is too long.

    >>> cut(0, 200, 60, 37.5, 87.5).tolist(), cut(0, 150, 60, 37.5, 87.5).tolist()
    ([0.0, 60.0, 120.0, 200.0], [0.0, 60.0, 105.0, 150.0])
    """
    first, last = np.ceil((from_m + shortest_m) / usual_m), np.floor((to_m - shortest_m) / usual_m)
    edges = np.concatenate([[from_m], np.arange(first, last + 1) * usual_m, [to_m]])
    halves = (edges[:-1] + edges[1:])[np.diff(edges) > longest_m] / 2
    return np.sort(np.concatenate([edges, halves])).round(3)


def cut_by_slabs(from_m: float, to_m: float, places_m: np.ndarray, slabs_a_metre: np.ndarray) -> np.ndarray:
    """Edges of units of about 20 slabs, given how closely they lie at some places.

    The usual length is a round one, and not counted from the drive's first slab, so that years line up.

    >>> cut_by_slabs(0, 300, np.array([50.0]), np.array([1 / 4.57])).tolist()
    [0.0, 90.0, 180.0, 300.0]
    """
    usual_m = max(round(USUAL_SLABS / float(np.median(slabs_a_metre)), -1), 10)
    edges = cut(from_m, to_m, usual_m, 0.68 * usual_m, 1.36 * usual_m)
    grid = np.linspace(from_m, to_m, int(to_m - from_m) + 2)
    so_far = np.cumsum(np.interp(grid, places_m, slabs_a_metre)) * (grid[1] - grid[0])
    # Where the slabs are of another size, units are joined or shared out. One slab either way is kept in hand.
    marks, kept = np.interp(edges, grid, so_far), [0]
    for edge in range(1, len(edges) - 1):
        if min(marks[edge] - marks[kept[-1]], marks[-1] - marks[edge]) >= FEWEST_SLABS + 0.5:
            kept.append(edge)
    parts = [
        np.linspace(low, high, int(np.ceil((high - low) / (MOST_SLABS - 1))), endpoint=False)
        for low, high in pairwise(marks[[*kept, -1]])
    ]
    return np.append(np.interp(np.concatenate(parts), so_far, grid), to_m).round(3)


def cut_roads(
    roads: list[DrivenRoad], lengths_m: tuple[float, float, float], slabs: pd.DataFrame | None = None
) -> pd.DataFrame:
    """Cells in order along the axis: road, span, section_row, pavement, surface, from_m, to_m, and `start` and `end`.

    Given a drive's `slabs`, jointed concrete is cut by those.
    """
    keys, edges = [], []
    for number, road in enumerate(roads):
        driven = np.concatenate([one.measure_m[[0, -1]] for one in road.passes])
        spans, spacing = road.spans, _slab_spacing(road, slabs)
        for span in np.flatnonzero((spans[:, 1] > driven.min()) & (spans[:, 0] < driven.max())):
            keys.append((number, road.section_rows[span], road.pavements[span], road.offset, *road.wholes[span]))
            (from_m, to_m), own = spans[span], spacing[slice(*np.searchsorted(spacing[:, 0], spans[span]))]
            edges.append(cut_by_slabs(from_m, to_m, *own.T) if len(own) else cut(from_m, to_m, *lengths_m))
    parts = pd.DataFrame(keys, columns=["road", "section_row", "pavement", "offset", "span_from_m", "span_to_m"])
    parts["span"] = parts.groupby(["road", "span_from_m"]).ngroup()
    parts["surface"] = parts["pavement"].map(cache(surface_of))
    cells = parts.loc[parts.index.repeat([len(some) - 1 for some in edges])].reset_index(drop=True)
    from_m, to_m = np.concatenate([some[:-1] for some in edges]), np.concatenate([some[1:] for some in edges])
    return cells.assign(from_m=from_m, to_m=to_m, start=from_m + cells["offset"], end=to_m + cells["offset"])


def _slab_spacing(road: DrivenRoad, slabs: pd.DataFrame | None) -> np.ndarray:
    """Rows of a measure on the road's jointed concrete, rising, and the slabs in a metre there."""
    jointed = road.spans[np.isin(road.pavements, [PLAIN, REINFORCED])]
    rows = [np.empty((0, 2))]
    if slabs is not None and len(jointed):
        start, end, abreast = slabs[["start_m", "end_m", "abreast"]].to_numpy(float).T
        for one in road.passes:
            own = slice(*np.searchsorted((start + end) / 2, one.along_m[[0, -1]]))
            measures = np.interp((start + end)[own] / 2, one.along_m, one.measure_m)
            rows.append(np.column_stack([measures, abreast[own] / (end - start)[own]])[within(measures, jointed)])
    spacing = np.vstack(rows)
    return spacing[np.argsort(spacing[:, 0])]
