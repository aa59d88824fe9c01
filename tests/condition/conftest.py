from datetime import date
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import shapely

from crackkit.assemble.joining import RoadCracks
from crackkit.condition.scoring import score_survey
from crackkit.condition.settings import ScoringSettings
from crackkit.locate.roads.routes import GEOD

ORIGIN = (14.4, 50.1)


class Drive:
    """A survey as the stages before scoring leave it, with straight cracks put in by hand."""

    def __init__(self, length_m=120, *, chainage=None, width_m=3.75, unseen=(), way=None, **info):
        """`chainage`: along_m, chainage_m and sign where each run begins. `way`: points in metres east and north."""
        along = np.arange(0, length_m + 1, 1.0)
        runs = np.array(chainage or [(0, 0, 1)], float)
        start, first, sign = runs[np.searchsorted(runs[:, 0], along, side="right") - 1].T
        longitude = latitude = np.full(len(along), np.nan)
        if way is not None:
            points = shapely.get_coordinates(shapely.line_interpolate_point(shapely.LineString(way), along))
            longitude, latitude = self.lonlat(points).T
        track = {
            "along_m": along,
            "chainage_m": first + sign * (along - start),
            "longitude": longitude,
            "latitude": latitude,
        }
        seen = pd.DataFrame(
            {
                "image": [f"{number}.jpg" for number in range(len(along) - 1)],
                "along_from_m": along[:-1],
                "along_to_m": along[1:],
                "across_from_m": -width_m / 2,
                "across_to_m": width_m / 2,
            }
        )
        for low, high in unseen:
            seen = seen[(seen.along_from_m < low) | (seen.along_from_m >= high)]
        self.placement = SimpleNamespace(
            track=pd.DataFrame(track),
            frames=seen[["image"]].assign(along_m=seen.along_from_m, left_m=0.0, length_m=0.0, width_m=0.0),
            seen=seen,
            hidden=seen[:0].assign(verge=False),
            areas_known=True,
            pictured=pd.DataFrame(columns=["along_from_m", "along_to_m", "surface"]),
            lane_width_m=width_m,
            widths_reliable=True,
            chainage_known=chainage is not None,
        )
        usual = {"route": "A1", "direction": None, "lane": "1", "surface": "asphalt", "date": date(2026, 5, 4)}
        self.info = SimpleNamespace(**usual | info)
        self.cracks, self.pieces, self.patterns = [], [], []

    @staticmethod
    def lonlat(points):
        east, north = np.asarray(points, float).T
        origin = np.broadcast_to(ORIGIN, (len(east), 2)).T
        return np.column_stack(GEOD.fwd(*origin, np.degrees(np.arctan2(east, north)), np.hypot(east, north))[:2])

    def crack(self, start, end, width_mm=5.0, *, sealed=False, kind=None, pattern_id=None):
        """From (along_m, across_m) to another. Several widths share the length equally."""
        step = np.subtract(end, start)
        length, angle = np.hypot(*step), np.degrees(np.arctan2(abs(step[1]), abs(step[0])))
        kind = kind or ("longitudinal" if angle <= 20 else "transverse" if angle >= 70 else "diagonal")
        shared = {"crack_id": len(self.cracks), "kind": kind, "sealed": sealed, "pattern_id": pattern_id}
        shares = (np.arange(np.ceil(length / 0.25)) + 0.5) / np.ceil(length / 0.25)
        widths = np.atleast_1d(width_mm)[(shares * np.size(width_mm)).astype(int)]
        for share, width in zip(shares, widths, strict=True):
            along, across = start + share * step
            sizes = {"along_extent_m": abs(step[0]) / len(shares), "length_m": length / len(shares), "width_mm": width}
            self.pieces.append(shared | sizes | {"along_m": along, "across_m": across})
        self.cracks.append(
            shared
            | dict.fromkeys(["mean_width_mm", "max_width_mm", "mask_width_mm"], widths.mean())
            | dict.fromkeys(["area_m2", "mask_area_m2", "bounding_area_m2"], length * widths.mean() / 1000)
            | {
                "length_m": length,
                "angle_deg": angle,
                "width_resolved": True,
                "geometry": shapely.MultiLineString([[start, end]]),
            }
        )
        return self

    def pattern(self, kind, along, across, width_mm, *, sealed=False):
        """A rectangle, with one crack down its middle standing for the net."""
        shape = shapely.box(along[0], across[0], along[1], across[1])
        self.patterns.append({"pattern_id": len(self.patterns), "kind": kind, "cell_m": 0.3, "geometry": shape})
        middle = np.mean(across)
        return self.crack(
            (along[0], middle),
            (along[1], middle),
            width_mm,
            sealed=sealed,
            kind=kind,
            pattern_id=len(self.patterns) - 1,
        )

    def score(self, network=None, observations=None, **settings):
        template = Drive(1).pattern("block", (0, 1), (0, 1), 5)
        parts = (
            pd.DataFrame(getattr(self, name) or getattr(template, name))[: len(getattr(self, name))]
            for name in ("cracks", "pieces", "patterns")
        )
        cracks, pieces, patterns = (part.astype({"pattern_id": "Int64"}) for part in parts)
        road_cracks = RoadCracks(cracks, pieces, patterns)
        tables = score_survey(
            "s1", self.info, self.placement, road_cracks, ScoringSettings(**settings), network, observations
        )
        return SimpleNamespace(arrow=tables, **{name: table.to_pandas() for name, table in tables.items()})


@pytest.fixture(scope="session")
def drive():
    return Drive


@pytest.fixture
def typed(tmp_path):
    def write(text, name="typed.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.fixture
def layer(tmp_path):
    """Writes (points in metres east and north, attributes) pairs as a map layer."""
    import geopandas

    def write(*features, name="lines.geojson", crs=4326):
        lines = [shapely.LineString(Drive.lonlat(points)) for points, _ in features]
        geopandas.GeoDataFrame([attributes for _, attributes in features], geometry=lines, crs=4326).to_crs(
            crs
        ).to_file(tmp_path / name)
        return tmp_path / name

    return write
