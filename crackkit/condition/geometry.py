"""Cracks, units and sections on the road's measure and on the map."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import shapely
from scipy.ndimage import gaussian_filter1d

from crackkit.condition.ground import Ground
from crackkit.condition.roads import Road
from crackkit.survey.network import GEOD, Network

_COURSE_STEP_M = 2.0
_DRAWN_EVERY_M = 10.0


def road_lines(roads: list[Road], network: Network, track: pd.DataFrame) -> np.ndarray:
    """Rows of place on the axis, longitude and latitude: the centre lines where there are any, else the track."""
    along, longitude, latitude = track[["along_m", "longitude", "latitude"]].to_numpy(float).T
    lines = []
    for road in roads:
        centre = network.centre_line(road.route, road.sign)
        if road.passes[0].on_network and len(centre.line):
            inside = (centre.measure_m > road.spans[0, 0] - 0.01) & (centre.measure_m < road.spans[-1, 1] + 0.01)
            lines.append(np.column_stack([centre.measure_m + road.offset, centre.lonlat])[inside])
            continue
        ends = np.sort([one.measure_m[[0, -1]] for one in road.passes])
        measure = np.unique(np.concatenate([np.append(np.arange(*pair, _DRAWN_EVERY_M), pair[1]) for pair in ends]))
        at = np.empty(len(measure))
        for one, (low, high) in zip(road.passes[::-1], ends[::-1], strict=True):
            inside = (measure >= low) & (measure <= high)
            at[inside] = np.interp(measure[inside], one.measure_m[:: one.sign], one.along_m[:: one.sign])
        lines.append(
            np.column_stack([measure + road.offset, np.interp(at, along, longitude), np.interp(at, along, latitude)])
        )
    return np.vstack(lines)


def lines_between(lines: np.ndarray, starts: Iterable[float], ends: Iterable[float]) -> np.ndarray:
    """WKB of the road between pairs of places on the axis; null where its position is unknown."""
    place = np.ascontiguousarray(lines[:, 0])
    shapes = []
    for start, end in zip(starts, ends, strict=True):
        first, last = np.searchsorted(place, (start - 0.01, end + 0.01))
        # Roads lie a metre apart on the axis; never draw a line from one to the next.
        near = lines[max(first - 1, 0) : last + 1]
        at = np.unique(np.concatenate([[start], place[first:last].clip(start, end), [end]]).round(2))
        at[[0, -1]] += 0.01, -0.01
        points = np.column_stack(
            [np.interp(at, near[:, 0], near[:, axis], left=np.nan, right=np.nan) for axis in (1, 2)]
        )
        points = points[~np.isnan(points[:, 0])]
        shapes.append(shapely.linestrings(points) if len(points) > 1 else None)
    return shapely.to_wkb(np.array(shapes, object))


def on_the_map(shapes: np.ndarray, ground: Ground, track: pd.DataFrame, lines: np.ndarray) -> np.ndarray:
    """WKB in WGS 84 of shapes in drive coordinates: beside the GPS track, or else the centre line, or else null."""
    along = np.arange(
        track["along_m"].iloc[0] - _COURSE_STEP_M, track["along_m"].iloc[-1] + 2 * _COURSE_STEP_M, _COURSE_STEP_M
    )
    driven = along.clip(*track["along_m"].iloc[[0, -1]])
    course = np.column_stack(
        [np.interp(driven, track["along_m"], track[name].to_numpy(float)) for name in ("longitude", "latitude")]
    )
    if (unknown := np.isnan(course[:, 0])).any():
        place = ground.place_at(driven[unknown])
        course[unknown] = np.column_stack([np.interp(place, lines[:, 0], lines[:, axis]) for axis in (1, 2)])
    placed = ~np.isnan(course[:, 0])
    if not placed.any():
        return np.full(len(shapes), None)

    metres_per_degree = np.radians(GEOD.a) * np.column_stack([np.cos(np.radians(course[:, 1])), np.ones(len(course))])
    steps = np.nan_to_num(np.diff(course, axis=0, append=course[-1:]) * metres_per_degree)
    east, north = gaussian_filter1d(steps, 3, axis=0).T
    rightward = np.column_stack([north, -east]) / np.maximum(np.hypot(east, north), 1e-9)[:, None] / metres_per_degree

    def to_lonlat(points: np.ndarray) -> np.ndarray:
        x, y = np.ascontiguousarray(points.T)
        return np.column_stack(
            [np.interp(x, driven, course[:, axis]) + y * np.interp(x, driven, rightward[:, axis]) for axis in (0, 1)]
        )

    bounds = shapely.bounds(shapes)
    # A long straight crack has few points, and must still follow the road round a bend.
    long = bounds[:, 2] - bounds[:, 0] > _DRAWN_EVERY_M
    shapes = shapes.copy()
    shapes[long] = shapely.segmentize(shapes[long], _DRAWN_EVERY_M)
    unplaced = np.concatenate([[0], np.cumsum(~placed)])
    first, last = np.searchsorted(along, bounds[:, 0]) - 1, np.searchsorted(along, bounds[:, 2], side="right") + 1
    shapes[unplaced[last.clip(0, len(along))] > unplaced[first.clip(0)]] = None
    return shapely.to_wkb(shapely.transform(shapes, to_lonlat))


def on_the_road(shapes: np.ndarray, sign: np.ndarray, shift_m: np.ndarray) -> np.ndarray:
    """WKB of shapes in drive coordinates, turned round where `sign` is -1 and shifted along: lengths are kept."""
    counts = shapely.get_num_coordinates(shapes)

    def move(points: np.ndarray) -> np.ndarray:
        points *= np.repeat(sign, counts)[:, None]
        points[:, 0] += np.repeat(shift_m, counts)
        return points

    return shapely.to_wkb(shapely.transform(shapes, move))
