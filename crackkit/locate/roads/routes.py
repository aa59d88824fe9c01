"""The agency's centre lines and management sections."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyproj
import shapely

from crackkit.intervals import merge_ranges, within
from crackkit.spelling import lane_key, name_key

GEOD = pyproj.Geod(ellps="WGS84")
# Ends of lines and sections that lie closer than this are one place, drawn or rounded twice.
SNAP_M = 5.0

LINE_COLUMNS = ["route", "from_m", "to_m", "one_way", "street", "geometry"]
SECTION_COLUMNS = [
    "section_id",
    "route",
    "from_m",
    "to_m",
    "direction",
    "lane",
    "surface",
    "name",
    "district",
    "road_class",
    "branch_id",
    "network_id",
]


class Vertices(NamedTuple):
    """The points of some lines, line after line."""

    line: np.ndarray
    lonlat: np.ndarray
    measure_m: np.ndarray


@dataclass(frozen=True, eq=False)
class RoadNetwork:
    """Either table may be empty.

    A line's measure runs from `from_m` at its first point to `to_m` at its last, and may fall. `one_way` is 1 where
    traffic keeps to the order of its points, -1 where against it, else 0. A section's `direction` and `lane` are null
    where it holds for all.
    """

    lines: pd.DataFrame  # LINE_COLUMNS, in WGS 84
    sections: pd.DataFrame  # SECTION_COLUMNS

    def to_table(self) -> pa.Table:
        """Both tables as one, to be stored. The rows with a geometry are the lines."""
        lines = self.lines.assign(geometry=shapely.to_wkb(self.lines["geometry"].to_numpy()))
        tables = [pa.Table.from_pandas(part, preserve_index=False) for part in (lines, self.sections)]
        return pa.concat_tables(tables, promote_options="permissive").replace_schema_metadata()

    @classmethod
    def from_table(cls, table: pa.Table) -> "RoadNetwork":
        rows = table.to_pandas()
        lines = rows[rows["geometry"].notna()].reindex(columns=LINE_COLUMNS).reset_index(drop=True)
        sections = rows[rows["geometry"].isna()].reindex(columns=SECTION_COLUMNS).reset_index(drop=True)
        return cls(lines.assign(geometry=shapely.from_wkb(lines["geometry"].to_numpy(object))), sections)

    @cached_property
    def tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.lines["geometry"].to_numpy())

    def __contains__(self, route: object) -> bool:
        return route in self._lines_by_route or route in self._sections_by_route

    def spelling_of(self, route: str | None) -> str | None:
        """The network's name for a typed route, if it has just one like it: "A12" for "a 12"."""
        if route is None or route in self:
            return route
        names = pd.concat([self.lines["route"], self.sections["route"]]).drop_duplicates()
        alike = names[names.map(name_key) == name_key(route)]
        return alike.iloc[0] if len(alike) == 1 else route

    def vertices(self, lines: np.ndarray) -> Vertices:
        """Measures follow distance on the ellipsoid, so that they depend on no map projection."""
        lonlat, place = shapely.get_coordinates(self.tree.geometries[lines], return_index=True)
        run = np.concatenate([[0], np.cumsum(GEOD.line_lengths(*lonlat.T))])[: len(place)]
        first, last = np.searchsorted(place, place), np.searchsorted(place, place, side="right") - 1
        from_m, to_m = self._measures[lines[place]].T
        return Vertices(lines[place], lonlat, from_m + (to_m - from_m) * (run - run[first]) / (run[last] - run[first]))

    def extents(self, route: str) -> np.ndarray:
        """Rows of lowest and highest measure, one for each unbroken piece of the route's centre line."""
        return merge_ranges(np.sort(self._measures[self._lines_by_route.get(route, [])]), SNAP_M)

    def sections_on(self, route: str, direction: str, lane: str) -> tuple[np.ndarray, np.ndarray]:
        """The row numbers of the sections that hold for a lane, and their measures, in order along the route."""
        rows = [
            row
            for row in self._sections_by_route.get(route, [])
            if self._section_lanes[row, 0] in ("", direction)
            and lane_key(self._section_lanes[row, 1]) in ("", lane_key(lane))
        ]
        ranges = self._section_measures[rows]
        order = np.argsort(ranges[:, 0])
        return np.array(rows, int)[order], ranges[order]

    def centre_line(self, route: str, sign: int) -> Vertices:
        """The route's points by rising measure. Of two carriageways, the one that carries traffic towards `sign`."""
        lines = self._lines_by_route.get(route, np.empty(0, int))
        from_m, to_m = self._measures[lines].T
        ours = np.sign(to_m - from_m) * np.where(self._one_way[lines] < 0, -1, 1) == sign
        points = self.vertices(lines[ours | ~within((from_m + to_m) / 2, np.sort(self._measures[lines[ours]]))])
        order = np.argsort(points.measure_m, kind="stable")
        return Vertices(*(column[order] for column in points))

    # A town survey asks about thousands of routes, which is too often to go through pandas.
    @cached_property
    def _lines_by_route(self) -> dict[object, np.ndarray]:
        return self.lines.groupby("route").indices

    @cached_property
    def _sections_by_route(self) -> dict[object, np.ndarray]:
        return self.sections.groupby("route").indices

    @cached_property
    def _measures(self) -> np.ndarray:
        return self.lines[["from_m", "to_m"]].to_numpy(float)

    @cached_property
    def _one_way(self) -> np.ndarray:
        return self.lines["one_way"].to_numpy(int)

    @cached_property
    def _section_measures(self) -> np.ndarray:
        return self.sections[["from_m", "to_m"]].to_numpy(float)

    @cached_property
    def _section_lanes(self) -> np.ndarray:
        return self.sections[["direction", "lane"]].to_numpy(object, na_value="")


NO_NETWORK = RoadNetwork(pd.DataFrame(columns=LINE_COLUMNS), pd.DataFrame(columns=SECTION_COLUMNS))
