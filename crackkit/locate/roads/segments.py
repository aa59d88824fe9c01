"""The centre lines near some points, as straight segments on a local plane."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyproj
import shapely

from crackkit.locate.roads.routes import RoadNetwork

# About 200 m north to south, and enough east to west as far north as there are roads.
_NEAR_DEG = 0.002


@dataclass(frozen=True, eq=False)
class RoadEdges:
    """One row of each array a segment. Each runs towards rising measure."""

    plane: pyproj.Proj
    route: np.ndarray
    ends: np.ndarray  # (n, 2, 2) metres on the plane
    measures: np.ndarray  # (n, 2)
    drawn: np.ndarray  # 1 where its line is drawn towards rising measure, else -1
    one_way: np.ndarray  # 1 or -1 where traffic only goes towards rising or falling measure, else 0

    @classmethod
    def near(cls, network: RoadNetwork, lonlat: np.ndarray) -> "RoadEdges":
        plane = pyproj.Proj(proj="sterea", lon_0=lonlat[0, 0], lat_0=lonlat[0, 1], ellps="WGS84")
        cells = np.unique(np.round(lonlat / _NEAR_DEG) @ [1, 1j]) * _NEAR_DEG
        boxes = shapely.box(*(axis + side * _NEAR_DEG for side in (-1, 1) for axis in (cells.real, cells.imag)))
        points = network.vertices(np.unique(network.tree.query(boxes)[1]))
        first = np.flatnonzero((np.diff(points.line) == 0) & (np.diff(points.measure_m) != 0))
        drawn = np.sign(np.diff(points.measure_m)[first]).astype(int)
        pairs = np.column_stack([first + (drawn < 0), first + (drawn > 0)])
        lines = network.lines.iloc[points.line[first]]
        ends = np.column_stack(plane(*points.lonlat.T))[pairs]
        one_way = lines["one_way"].to_numpy(int) * drawn
        return cls(plane, lines["route"].to_numpy(object), ends, points.measure_m[pairs], drawn, one_way)

    def to_plane(self, lonlat: np.ndarray) -> np.ndarray:
        return np.column_stack(self.plane(*lonlat.T))

    @cached_property
    def route_code(self) -> np.ndarray:
        return pd.factorize(self.route)[0]

    @cached_property
    def tree(self) -> shapely.STRtree:
        return shapely.STRtree(shapely.linestrings(self.ends))

    @cached_property
    def heading(self) -> np.ndarray:
        step = self.ends[:, 1] - self.ends[:, 0]
        return step / np.hypot(*step.T)[:, None]

    def project(self, xy: np.ndarray, segment: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The nearest place on each segment, and the measure that the point would have were the segment longer."""
        start, step = self.ends[segment, 0], self.ends[segment, 1] - self.ends[segment, 0]
        share = ((xy - start) * step).sum(axis=1) / (step * step).sum(axis=1)
        low, high = self.measures[segment].T
        return start + step * np.clip(share, 0, 1)[:, None], low + (high - low) * share

    def feet(self, xy: np.ndarray, within_m: float) -> pd.DataFrame:
        """Where each route comes nearest to each point, in order of `point`. A hairpin comes near twice."""
        point, segment = self.tree.query(shapely.box(*(xy - within_m).T, *(xy + within_m).T))
        order = np.lexsort((segment, point))
        point, segment = point[order], segment[order]
        foot, measure = self.project(xy[point], segment)
        distance = np.hypot(*(xy[point] - foot).T)
        rising, falling = (self.measures[segment[:-1], end] == self.measures[segment[1:], 1 - end] for end in (1, 0))
        joined = (np.diff(point) == 0) & (np.diff(self.route_code[segment]) == 0) & (rising | falling)
        nearest = distance <= within_m
        nearest[1:] &= ~joined | (distance[1:] < distance[:-1])
        nearest[:-1] &= ~joined | (distance[:-1] <= distance[1:])
        feet = {"point": point, "segment": segment, "measure_m": measure, "distance_m": distance}
        return pd.DataFrame(feet | {"x": foot[:, 0], "y": foot[:, 1]})[nearest]
