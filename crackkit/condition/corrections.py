"""What reviewers have removed, regraded and added, done to a road's cracks and regions before they are scored.

A correction knows a shape on the drive, and no row. It changes whatever lies on that shape today.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import shapely

from crackkit.assemble.editing import SEGMENT_M, LooseCracks
from crackkit.assemble.joining import RoadCracks
from crackkit.assemble.joints import runs_along
from crackkit.assemble.segments import NO_SEGMENTS, Segments, edges_of
from crackkit.condition.grading import class_of
from crackkit.condition.ground import Ground
from crackkit.condition.settings import ScoringSettings
from crackkit.distresses import DISTRESSES, KINDS
from crackkit.intervals import length_within
from crackkit.surfaces import CONCRETES

NO_CORRECTIONS = pd.DataFrame(columns=["action", "matches", "geometry"])
SEALED = "sealed"  # a severity that a reviewer may give a crack
NETS = ("alligator", "block")
# Two models draw one crack within the first. A reviewer's own line is less exact.
_SAME_LINE_M, _DRAWN_WITHIN_M = 0.02, 0.06
# A crack that merely meets the line runs along it for less than this. One with as little left over goes whole.
_SHARED_M, _LEFT_OVER_M = 0.3, 0.5
# A region goes whole if this share of it lies within the reach of the shape, and otherwise only its part inside.
_MOST_OF_REGION, _REGION_REACH_M, _SMALLEST_PART_M2 = 0.7, 0.2, 0.25
# The width that stands for a class, as a multiple of its lower limit, or for the lowest class of its upper one.
_NOMINAL = np.array([0.6, 1.5, 1.2])
_SEALANT_BAND_MM = 80.0
_FURTHER_IDS = 1_000_000
# The limits in mm of the medium class, for a crack at this distance driven that is at the edge or not.
Limits = Callable[[float, bool], tuple[float, float]]


def with_corrections(
    corrections: pd.DataFrame, road: RoadCracks, ground: Ground, units: pd.DataFrame, settings: ScoringSettings
) -> tuple[RoadCracks, Ground, pd.DataFrame]:
    """The road and the ground that are left to score; and the corrections, each with whether it `matches`."""
    if corrections.empty:
        return road, ground, corrections
    pavements = units["pavement"].to_numpy()[ground.cells_of(units)]

    def limits(along_m: float, at_edge: bool) -> tuple[float, float]:
        return settings.crack_limits_mm(pavements[ground.stretch_at(np.array(along_m))], at_edge)

    on_concrete = np.isin(pavements[ground.stretch_at(_extents(corrections).mean(axis=1))], CONCRETES)
    shapes = corrections["geometry"].mask(on_concrete & corrections["distress"].isin(NETS), None)
    road, matches = corrected(road, corrections.assign(geometry=shapes), limits)
    corrections = corrections.assign(matches=pd.Series(matches, corrections.index, "boolean"))
    corrections.loc[corrections["undone_by"].notna(), "matches"] = pd.NA
    if len(excluded := corrections[matches & (corrections["action"] == "exclude")]):
        parts = pd.DataFrame({"geometry": shapely.get_parts(excluded["geometry"].to_numpy(object))})
        ground = ground.without(ground.places_of(_extents(parts)))
    return road, ground, corrections


def reached_by(corrections: pd.DataFrame, ground: Ground, units: pd.DataFrame) -> pd.Series:
    """Which units any of these corrections has changed."""
    extents = _extents(corrections[corrections["matches"].fillna(False).astype(bool)]) + np.array([-1e-3, 1e-3])
    places = ground.places_of(extents) if len(extents) else extents
    overlap_m = length_within(places, units["start"] + 0.01, units["end"] - 0.01)
    return pd.Series(overlap_m > 0, units.index)


def _extents(rows: pd.DataFrame) -> np.ndarray:
    return np.nan_to_num(shapely.bounds(rows["geometry"].to_numpy(object))[:, [0, 2]])


def corrected(road: RoadCracks, corrections: pd.DataFrame, limits: Limits) -> tuple[RoadCracks, np.ndarray]:
    """The road as corrected, and whether each correction found what it is about.

    `corrections` has action, distress, severity, `was` (the distress that it was made on), `drawn`, and geometry on the
    drive, which is null for those that are undone or cannot be placed. They are done in order.
    """
    rows: list[dict[Any, Any]] = corrections.reset_index(drop=True).to_dict("records")
    live = [(n, row) for n, row in enumerate(rows) if row["geometry"] is not None and row["action"] != "exclude"]
    matches = corrections["geometry"].notna().to_numpy(copy=True)
    if live:
        editor = _Editor(road, live, limits)
        for number, row in live:
            is_line = shapely.get_dimensions(row["geometry"]) == 1
            matches[number] = (editor.on_cracks if is_line else editor.on_regions)(number, row)
        road = editor.result()
    return road, matches


class _Editor:
    def __init__(self, road: RoadCracks, rows: list[tuple[int, dict[Any, Any]]], limits: Limits) -> None:
        self.road, self.limits = road, limits
        # What is added is numbered by its correction, so that no later one changes its id.
        self.first_crack = road.cracks["crack_id"].to_numpy(int).max(initial=-1) + 1
        self.first_region = road.patterns["pattern_id"].to_numpy(int).max(initial=-1) + 1
        self.regions = {row["pattern_id"]: row for row in road.patterns.assign(graded=np.nan).to_dict("records")}
        added = NO_SEGMENTS
        for number, row in rows:
            if row["action"] == "add" and shapely.get_dimensions(row["geometry"]) == 1:
                added = added.plus(_segments_of(row["geometry"], self.first_crack + number))
        reach = shapely.bounds([row["geometry"] for _, row in rows])[:, [0, 2]] + np.array([-1, 1])
        self.loose = LooseCracks.of(road, reach, added)
        self.middles = self.loose.segments.middles
        self.along = np.ascontiguousarray(self.middles.real)
        self.lengths_m = pd.Series(self.loose.segments.length_m).groupby(self.loose.segments.frame).sum()

    def result(self) -> RoadCracks:
        patterns = pd.DataFrame(self.regions.values(), columns=[*self.road.patterns.columns, "graded"])
        patterns = patterns.astype({"pattern_id": "Int64", "cell_m": float, "graded": float})
        return self.loose.put_into(replace(self.road, patterns=patterns))

    def _near(self, shape: shapely.Geometry) -> np.ndarray:
        return np.arange(*np.searchsorted(self.along, np.add(shape.bounds[::2], [-1, 1])))

    def on_cracks(self, number: int, row: dict[Any, Any]) -> bool:
        loose, near, adding = self.loose, self._near(row["geometry"]), row["action"] == "add"
        chosen = self._along(row["geometry"], near[loose.kept[near]], _DRAWN_WITHIN_M if adding else _SAME_LINE_M)
        if row["action"] == "regrade":
            chosen = chosen[loose.pattern[chosen] < 0]  # a region's cracks have no severity of their own
        elif row["drawn"]:  # a model that finds an added crack by itself must not count it twice
            loose.drop(chosen)
        if adding:
            chosen = near[loose.segments.frame[near] == self.first_crack + number]
            loose.kept[chosen] = True
        if row["action"] != "remove" and len(chosen):
            self._grade(chosen, row["distress"], row["severity"])
        return bool(len(chosen))

    def _along(self, line: shapely.Geometry, near: np.ndarray, within_m: float) -> np.ndarray:
        segments = self.loose.segments.take(near)
        beside = runs_along(segments.ends, edges_of(shapely.get_parts(line))[0], within_m)
        shared_m = pd.Series(segments.length_m * beside).groupby(segments.frame).transform("sum").to_numpy()
        whole_m = self.lengths_m[segments.frame].to_numpy()
        whole = (whole_m - shared_m < _LEFT_OVER_M) & (shared_m > 0.7 * whole_m)
        return near[whole | (beside & (shared_m >= min(_SHARED_M, 0.8 * line.length)))]

    def _grade(self, chosen: np.ndarray, distress: str, severity: str) -> None:
        """Every protocol grades a crack by its width, so one that is outside its class gets a width within it."""
        loose, segments = self.loose, self.loose.segments
        loose.changed[chosen], loose.at_edge[chosen] = True, distress == "edge"
        if severity == SEALED:
            segments.sealed[chosen] = True
            wrong, width_mm = chosen[segments.width_mm[chosen] == 0], _SEALANT_BAND_MM
        else:
            limits, level = self.limits(self.along[chosen].mean(), distress == "edge"), "LMH".index(severity)
            unmeasured = segments.sealed[chosen] | (segments.width_mm[chosen] == 0)
            wrong = chosen[unmeasured | (class_of(segments.width_mm[chosen], limits) != level)]
            width_mm = min(_NOMINAL[level] * limits[level == 2], sum(limits) / 2 if level == 1 else np.inf)
            segments.sealed[chosen] = False
        segments.width_mm[wrong] = segments.mask_width_mm[wrong] = loose.widest_mm[wrong] = width_mm
        segments.resolved[wrong] = False

    def on_regions(self, number: int, row: dict[Any, Any]) -> bool:
        shape, new_id = row["geometry"], self.first_region + number
        every = list(self.regions.values())
        touching = [every[each] for each in np.flatnonzero(shapely.intersects([r["geometry"] for r in every], shape))]
        if row["action"] == "add":
            return self._add_region(new_id, shape, row, touching)
        # One model's alligator cracking is another's block.
        kinds = NETS if _kind(row["was"]) in NETS else (_kind(row["was"]),)
        parts = [(region, _part_meant(region["geometry"], shape)) for region in touching if region["kind"] in kinds]
        parts = [(region, part) for region, part in parts if part.area]
        cut_off = []
        for region, part in parts:
            whole = part.area >= region["geometry"].area
            if row["action"] == "remove":
                own = self._take_from(region, part)
                # The cracks in a false patch are still cracks. Those of a false net are what was false.
                self.loose.kept[own] = region["kind"] not in NETS
            elif whole:
                region.update(kind=_kind(row["distress"]), graded="LMH".index(row["severity"]))
                self.loose.changed[self.loose.pattern == region["pattern_id"]] = True
            else:
                self._take_from(region, part)
                cut_off.append(part)
        if cut_off:
            self._add_region(new_id, shapely.union_all(cut_off), row, [])
        return bool(parts)

    def _add_region(self, new_id: int, shape: shapely.Geometry, row: dict[Any, Any], touching: list[dict]) -> bool:
        """Regions do not overlap. A pothole keeps its ground against a patch, and both against a net."""
        kind, rank = _kind(row["distress"]), {"pothole": 2, "patch": 1}
        for region in touching:
            if rank.get(region["kind"], 0) > rank.get(kind, 0):
                shape = shape.difference(region["geometry"])
            elif kind == region["kind"] == "pothole":  # the same hole, and not what is left round it
                self._take_from(region, region["geometry"] if row["drawn"] else shape)
            else:
                self._take_from(region, shape)
        if not shape.area:
            return False
        near = self._near(shape)
        inside = near[self._inside(shape, near) & (self.loose.pattern[near] < 0)]
        if kind == "pothole":
            self.loose.drop(inside)
        else:
            self.loose.pattern[inside], self.loose.changed[inside] = new_id, True
        # Potholes are counted one by one.
        for number, part in enumerate(shapely.get_parts(shape) if kind == "pothole" else [shape]):
            region = {"kind": kind, "geometry": part, "graded": "LMH".index(row["severity"])}
            own_id = new_id + _FURTHER_IDS * number
            self.regions[own_id] = region | {"pattern_id": own_id}
        return True

    def _inside(self, shape: shapely.Geometry, segments: np.ndarray) -> np.ndarray:
        return (
            shapely.intersects_xy(shape, self.along[segments], self.middles.imag[segments]) & self.loose.kept[segments]
        )

    def _take_from(self, region: dict, shape: shapely.Geometry) -> np.ndarray:
        """Cut ground out of a region, and give the segments that so leave it."""
        own = np.flatnonzero((self.loose.pattern == region["pattern_id"]) & self.loose.kept)
        region["geometry"] = region["geometry"].difference(shape)
        if region["geometry"].area < 1e-3:
            del self.regions[region["pattern_id"]]
        else:
            own = own[self._inside(shape, own)]
        self.loose.pattern[own], self.loose.changed[own] = -1, True
        return own


def _kind(distress: str) -> str:
    return next(kind for kind in KINDS if kind in DISTRESSES[distress].kinds)


def _part_meant(region: shapely.Geometry, shape: shapely.Geometry) -> shapely.Geometry:
    """All of a region, where it is mostly on the shape; else its part there, unless that is only a brush."""
    shared = region.intersection(shape)
    near = region.intersection(shape.buffer(_REGION_REACH_M, quad_segs=2))
    if near.area >= _MOST_OF_REGION * region.area and shared.area >= 0.25 * min(region.area, shape.area):
        return region
    return shared if shared.area >= min(_SMALLEST_PART_M2, shape.area / 2) else shapely.Polygon()


def _segments_of(line: shapely.Geometry, crack_id: int) -> Segments:
    ends = edges_of(shapely.segmentize(shapely.get_parts(line), SEGMENT_M))[0]
    zeros, no = np.zeros(len(ends)), np.zeros(len(ends), bool)
    return Segments(ends, np.full(len(ends), crack_id), abs(np.diff(ends)[:, 0]), zeros, zeros, no, no)
