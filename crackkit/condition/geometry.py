"""Cracks, regions, units and sections on the road's measure and on the map."""

import numpy as np
import pandas as pd
import shapely
from scipy.ndimage import gaussian_filter1d
from shapely import GeometryType

from crackkit.condition.ground import Ground
from crackkit.condition.roads import DrivenRoad
from crackkit.locate.roads.routes import GEOD, RoadNetwork
from crackkit.measure.outlines import polygons_of

_COURSE_STEP_M = 2.0
_DRAWN_EVERY_M = 10.0


def valid_lines(shapes: np.ndarray) -> np.ndarray:
    """Each shape without its points and its lines of no length; null if nothing else is left.

    >>> valid_lines(shapely.from_wkt(["MULTILINESTRING ((0 0, 0 0), (0 0, 1 0))", "POINT (0 0)"])).tolist()
    [<MULTILINESTRING ((0 0, 1 0))>, None]
    """
    lines = np.isin(shapely.get_type_id(shapes), [GeometryType.LINESTRING, GeometryType.MULTILINESTRING])
    faulty = ~(lines & shapely.is_valid(shapes))
    parts, owner = shapely.get_parts(shapes[faulty], return_index=True)
    kept, mended = shapely.length(parts) > 0, np.full(faulty.sum(), None)
    shapely.multilinestrings(parts[kept], indices=owner[kept], out=mended)
    shapes = shapes.copy()
    shapes[faulty] = mended
    return shapes


def valid_areas(shapes: np.ndarray) -> np.ndarray:
    """Each shape as a valid MultiPolygon; null if it has no area."""
    return _polygons_only(shapely.make_valid(_polygons_only(shapes), method="structure"))


def _polygons_only(shapes: np.ndarray) -> np.ndarray:
    (parts, owner), polygons = polygons_of(shapes), np.full(len(shapes), None)
    shapely.multipolygons(parts, indices=owner, out=polygons)
    return polygons


def inside_boxes(shapes: np.ndarray, *box: np.ndarray | float) -> np.ndarray:
    """Each shape's part inside its box. Most lie wholly inside or outside, and need no cutting."""
    boxes = np.column_stack(np.broadcast_arrays(*box, np.empty(len(shapes)))[:4])
    bounds = shapely.bounds(shapes)
    inside = (bounds[:, :2] >= boxes[:, :2]).all(axis=1) & (bounds[:, 2:] <= boxes[:, 2:]).all(axis=1)
    outside = (bounds[:, 2:] <= boxes[:, :2]).any(axis=1) | (bounds[:, :2] >= boxes[:, 2:]).any(axis=1)
    parts = np.where(outside, shapely.Polygon(), shapes)
    crossing = ~inside & ~outside
    parts[crossing] = shapely.intersection(shapes[crossing], shapely.box(*boxes[crossing].T))
    return parts


def road_lines(roads: list[DrivenRoad], network: RoadNetwork, track: pd.DataFrame) -> np.ndarray:
    """Rows of place on the axis, longitude and latitude: the centre lines where there are any, else the track."""
    fixes, lines = track[["along_m", "longitude", "latitude"]].to_numpy(float), []
    for road in roads:
        centre = network.centre_line(road.route, road.sign)
        drawn = road.passes[0].on_network and len(centre.line)
        line = np.column_stack([centre.measure_m, centre.lonlat]) if drawn else _track_by_measure(road, fixes)
        line[:, 0] += road.offset
        # Each end is held for a rounding error. Past that the place is unknown, not on the way to the next road.
        before, after = (
            line[end] + [[0.05 * way, 0, 0], [0.1 * way, np.nan, np.nan]] for end, way in ((0, -1), (-1, 1))
        )
        lines += [before[::-1], line, after]
    return np.asfortranarray(np.vstack(lines))


def _track_by_measure(road: DrivenRoad, fixes: np.ndarray) -> np.ndarray:
    ends = np.sort([one.measure_m[[0, -1]] for one in road.passes])
    measure = np.unique(np.concatenate([ends[:, 1], *(np.arange(low, high, _DRAWN_EVERY_M) for low, high in ends)]))
    along = np.empty(len(measure))
    for one, (low, high) in zip(road.passes, ends, strict=True):
        inside = (measure >= low) & (measure <= high)
        along[inside] = np.interp(measure[inside], one.measure_m[:: one.sign], one.along_m[:: one.sign])
    return np.column_stack([measure, _positions(along, fixes)])


def _positions(at: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Interpolate rows of distance, longitude and latitude."""
    return np.column_stack([np.interp(at, rows[:, 0], rows[:, axis]) for axis in (1, 2)])


def lines_between(lines: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """WKB of the road between pairs of places on the axis; null where its position is unknown."""
    first, last = np.searchsorted(lines[:, 0], starts + 0.1), np.searchsorted(lines[:, 0], ends - 0.1)
    shapes = []
    for start, low, high, end in zip(_positions(starts, lines), first, last, _positions(ends, lines), strict=True):
        points = np.vstack([start, lines[low:high, 1:], end])
        points = points[~np.isnan(points[:, 0])]
        shapes.append(shapely.linestrings(points) if len(points) > 1 else None)
    return shapely.to_wkb(valid_lines(np.array(shapes, object)))


def on_the_map(shapes: np.ndarray, ground: Ground, track: pd.DataFrame, lines: np.ndarray) -> np.ndarray:
    """Shapes in drive coordinates to WGS 84: beside the GPS track, or else the centre line, or else null."""
    fixes = track[["along_m", "longitude", "latitude"]].to_numpy(float)
    along = np.linspace(fixes[0, 0], fixes[-1, 0], int(np.ptp(fixes[:, 0]) / _COURSE_STEP_M) + 2)
    course = _positions(along, fixes)
    unknown = np.isnan(course[:, 0])
    course[unknown] = _positions(ground.place_at(along[unknown]), lines)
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
            [np.interp(x, along, course[:, axis]) + y * np.interp(x, along, rightward[:, axis]) for axis in (0, 1)]
        )

    bounds = shapely.bounds(shapes)
    # A long straight crack has few points, and must still follow the road round a bend.
    long = bounds[:, 2] - bounds[:, 0] > _DRAWN_EVERY_M
    shapes = shapes.copy()
    shapes[long] = shapely.segmentize(shapes[long], _DRAWN_EVERY_M)
    unplaced = np.concatenate([[0], np.cumsum(~placed)])
    first, last = np.searchsorted(along, bounds[:, 0]) - 1, np.searchsorted(along, bounds[:, 2], side="right") + 1
    shapes[unplaced[last.clip(0, len(along))] > unplaced[first.clip(0)]] = None
    return shapely.transform(shapes, to_lonlat)


def as_driven(rows: pd.DataFrame) -> np.ndarray:
    """The `road_geometry` of published rows, back in drive coordinates."""
    falls = rows["measure_falls"].to_numpy(bool)
    shift_m = rows["along_from_m"].to_numpy(float) + np.where(falls, rows["to_m"], -rows["from_m"])
    return on_the_road(shapely.from_wkb(rows["road_geometry"].to_numpy(object)), np.where(falls, -1, 1), shift_m)


def on_the_road(shapes: np.ndarray, sign: np.ndarray, shift_m: np.ndarray) -> np.ndarray:
    """Shapes in drive coordinates, turned round where `sign` is -1 and shifted along: lengths are kept."""
    counts = shapely.get_num_coordinates(shapes)

    def move(points: np.ndarray) -> np.ndarray:
        points *= np.repeat(sign, counts)[:, None]
        points[:, 0] += np.repeat(shift_m, counts)
        return points

    return shapely.transform(shapes, move)
