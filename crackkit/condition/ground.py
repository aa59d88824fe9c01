"""Which part of the drive answers for which piece of road, and how much of it was seen."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from crackkit.condition.roads import DrivenRoad
from crackkit.intervals import merge_ranges, within
from crackkit.locate.placement import Placement
from crackkit.locate.sharing import SIDES
from crackkit.measure.polylines import parts_of

# Edges are rounded to this many decimals of a metre, so that frames which abut leave no sliver between them.
_DECIMALS = 3
_PLACES = ["along_from_m", "along_to_m", "start", "end", "sign"]


@dataclass(frozen=True, eq=False)
class Ground:
    """A drive in stretches, each within one cell of every cut and seen equally well throughout.

    `stretches`, in the order driven: along_from_m, along_to_m, road, sign, pass_number, `start` and `end` on the roads'
    axis (rising), coverage, and `counted`. Of several passes over the same road, the one that saw most of the lane
    is counted, and of equals the first: so a second run fills the first one's gaps and adds nothing else. The
    others are a `repeat`.

    `seen` has rectangles on the drive. Each adds its ground, times its `pavement`, to the area seen, and times its
    `verge` to the part of the lane that is no road.
    """

    stretches: pd.DataFrame
    seen: pd.DataFrame
    lane_width_m: float

    def stretch_at(self, along_m: np.ndarray) -> np.ndarray:
        return np.maximum(np.searchsorted(self.stretches["along_from_m"].to_numpy(), along_m, side="right") - 1, 0)

    def place_at(self, along_m: np.ndarray) -> np.ndarray:
        """The place on the roads' axis."""
        along_from, along_to, start, end, sign = self.stretches[_PLACES].to_numpy()[self.stretch_at(along_m)].T
        share = (along_m - along_from) / (along_to - along_from)
        return start + (end - start) * np.where(sign > 0, share, 1 - share)

    def cells_of(self, cells: pd.DataFrame) -> np.ndarray:
        """The row of `cells` that holds each stretch."""
        middle = (self.stretches["start"] + self.stretches["end"]) / 2
        return np.maximum(np.searchsorted(cells["start"].to_numpy(), middle) - 1, 0)

    def reached(self, cells: pd.DataFrame) -> pd.DataFrame:
        """The cells that the drive entered."""
        return cells.iloc[np.unique(self.cells_of(cells))].reset_index(drop=True)

    def without(self, ranges: np.ndarray) -> "Ground":
        """The same drive, with nothing counted in these rows of start and end on the roads' axis."""
        edges = np.unique([-np.inf, *ranges.ravel().round(_DECIMALS), np.inf])
        row, edge = parts_of(
            np.searchsorted(edges, self.stretches["start"], side="right") - 1,
            np.searchsorted(edges, self.stretches["end"]),
        )
        parts = self.stretches.iloc[row]
        along_from, along_to, start, end, sign = parts[_PLACES].to_numpy().T
        ends = np.clip([edges[edge], edges[edge + 1]], start, end)
        share = (ends - start) / (end - start)
        along = np.sort(along_from + (along_to - along_from) * np.where(sign > 0, share, 1 - share), axis=0)
        counted = parts["counted"].to_numpy() & ~within(ends.mean(axis=0), ranges)
        parts = parts.assign(along_from_m=along[0], along_to_m=along[1], start=ends[0], end=ends[1], counted=counted)
        return replace(self, stretches=parts.sort_values("along_from_m", ignore_index=True))

    def places_of(self, along_m: np.ndarray) -> np.ndarray:
        """The rows of start and end on the roads' axis that these rows of along_m, from and to, drove over."""
        row, stretch = parts_of(self.stretch_at(along_m[:, 0]), self.stretch_at(along_m[:, 1]) + 1)
        along_from, along_to = self.stretches[_PLACES[:2]].to_numpy()[stretch].T
        ends = along_m[row].T.clip(along_from, along_to - 1e-9)
        return merge_ranges(np.sort([self.place_at(end) for end in ends], axis=0).T, 1e-3)

    def seen_in(
        self, cells: pd.DataFrame, left_m: float = -np.inf, right_m: float = np.inf
    ) -> tuple[np.ndarray, np.ndarray]:
        """The area seen in each cell between two lines across the lane, and the share of that band which it is."""
        stretches, half = self.stretches, self.lane_width_m / 2
        band_m = min(right_m, half) - max(left_m, -half)
        area, verge = _areas(self.seen, stretches, left_m, right_m) * stretches["counted"].to_numpy()
        # The odometer and the route's measure differ slightly. Areas follow the one, and coverage the other.
        stretch = (stretches["end"] - stretches["start"]) / (stretches["along_to_m"] - stretches["along_from_m"])
        cell = self.cells_of(cells)
        length_m = (cells["end"] - cells["start"]).to_numpy()
        seen_m, verge_m = (np.bincount(cell, each * stretch, len(cells)) / length_m for each in (area, verge))
        return np.bincount(cell, area, len(cells)), _share(seen_m, band_m - verge_m).round(4)

    def coverage_between(self, along_from_m: np.ndarray, along_to_m: np.ndarray) -> np.ndarray:
        """The share of the pavement that was seen in each length of the drive."""
        lengths = pd.DataFrame({"along_from_m": along_from_m, "along_to_m": along_to_m})
        seen_m2, verge_m2 = _areas(self.seen, lengths, -np.inf, np.inf)
        return _share(seen_m2, (along_to_m - along_from_m) * self.lane_width_m - verge_m2)

    def verge_in(self, cells: pd.DataFrame) -> np.ndarray:
        """The area of the lane in each cell that lies beyond the pavement's edge."""
        verge = _areas(self.seen, self.stretches, -np.inf, np.inf)[1] * self.stretches["counted"].to_numpy()
        return np.bincount(self.cells_of(cells), verge, len(cells))


def lay_ground(roads: list[DrivenRoad], cuts: Sequence[pd.DataFrame], placement: Placement) -> Ground:
    hidden, lane_width_m = placement.hidden, placement.lane_width_m
    seen = pd.concat([placement.seen.assign(pavement=1, verge=0), hidden.assign(pavement=-1)], ignore_index=True)
    seen = seen[[*SIDES, "pavement", "verge"]].astype(float)
    knots, widths = _widths(seen, -np.inf, np.inf)
    width = widths.sum(axis=0)
    changes = knots[np.abs(np.diff(width, prepend=0)) > 0.01]
    passes = [(number, road, one) for number, road in enumerate(roads) for one in road.passes]
    passes.sort(key=lambda entry: entry[2].along_m[0])

    edges = [cells[edge].to_numpy() for cells in cuts for edge in ("start", "end")]
    for _, road, one in passes:
        inside = changes[slice(*np.searchsorted(changes, one.along_m[[0, -1]]))]
        edges.append(np.interp([*one.along_m[[0, -1]], *inside], one.along_m, one.measure_m) + road.offset)
    axis = np.unique(np.concatenate(edges).round(_DECIMALS))

    rows = []
    for pass_number, (number, road, one) in enumerate(passes):
        places, along = (one.measure_m + road.offset)[:: one.sign], one.along_m[:: one.sign]
        first, last = np.searchsorted(axis, places[[0, -1]].round(_DECIMALS))
        at = np.interp(axis[first : last + 1], places, along)
        keys = np.broadcast_to([number, one.sign, pass_number], (last - first, 3))
        rows.append(np.column_stack([np.sort([at[:-1], at[1:]], axis=0).T, np.arange(first, last), keys])[:: one.sign])
    whole = ["step", "road", "sign", "pass_number"]
    stretches = pd.DataFrame(np.vstack(rows), columns=["along_from_m", "along_to_m", *whole]).astype(
        dict.fromkeys(whole, int)
    )
    stretches = stretches[stretches["along_to_m"] > stretches["along_from_m"]].reset_index(drop=True)

    step = stretches.pop("step").to_numpy()
    coverage = Ground(stretches, seen, lane_width_m).coverage_between(*stretches[SIDES[:2]].to_numpy().T)
    best_first = np.lexsort((stretches["pass_number"], -np.ceil(coverage.round(2) * 10), step))
    counted = np.zeros(len(step), bool)
    counted[best_first[np.diff(step[best_first], prepend=-1) > 0]] = True
    return Ground(
        stretches.assign(start=axis[step], end=axis[step + 1], coverage=coverage, counted=counted, repeat=~counted),
        seen,
        lane_width_m,
    )


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.where(whole > 1e-6, part / np.maximum(whole, 1e-6), 0).clip(0, 1)


def _widths(seen: pd.DataFrame, left_m: float, right_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The distances at which rectangles begin and end, and the widths of pavement and verge from each to the next."""
    left, right = np.clip(seen[SIDES[2:]].to_numpy(), left_m, right_m).T
    knots, knot = np.unique(np.append(seen[SIDES[:2]].to_numpy().T.round(_DECIMALS + 3), 0), return_inverse=True)
    widths = seen[["pavement", "verge"]].to_numpy().T * (right - left)
    steps = [np.bincount(knot, np.concatenate([width, -width, [0]])) for width in widths]
    return knots, np.cumsum(steps, axis=1).round(6)


def _areas(seen: pd.DataFrame, stretches: pd.DataFrame, left_m: float, right_m: float) -> np.ndarray:
    """Of pavement and of verge, in each stretch."""
    knots, widths = _widths(seen, left_m, right_m)
    ends = stretches[["along_from_m", "along_to_m"]].to_numpy()
    so_far = np.pad(np.cumsum(widths[:, :-1] * np.diff(knots), axis=1), [(0, 0), (1, 0)])
    return np.array([np.diff(np.interp(ends, knots, each))[:, 0] for each in so_far]).clip(0)


def join_runs(stretches: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    """Join the successive stretches of a pass that agree in `keys`."""
    keys = ["pass_number", *keys]
    run = (stretches[keys] != stretches[keys].shift()).any(axis=1).cumsum()
    extents = {"along_from_m": "min", "along_to_m": "max", "start": "min", "end": "max"}
    return stretches.groupby(run).agg(extents | dict.fromkeys(keys, "first")).reset_index(drop=True)
