"""The outlines of all frames to the areas of one road: each piece of ground once, joined across the seams."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from crackkit.assemble.seams import TIE_M, Footprints
from crackkit.labels import Class
from crackkit.measure.graph import components
from crackkit.measure.outlines import polygons_of

# The distresses, each before those that it takes ground from, and the least of each that counts, in m2.
# D6433 counts potholes from 100 mm across. Alligator and block cracking have several pieces.
SMALLEST_M2 = {"pothole": np.pi * 0.05**2, "patch": 0.1, "alligator": 0.25, "block": 1.0}
# An area that runs on for longer is cut at multiples of this, so that no outline grows with the survey.
LONGEST_M = 100.0
NO_OUTLINES = pd.DataFrame({"image": [], "area": [], "geometry": []}, dtype=object)
NO_AREAS = pd.DataFrame({"kind": [], "geometry": []}, dtype=object)
# A line this near an outline is its rim. The model's outlines are good to a few cells.
RIM_M = 0.12
# An outline stays put if this many neighbours have one that shares this much of their union with it.
_FEWEST_AGREEING, _SAME_OUTLINE = 3, 0.7
# An outline that spans this share of its picture runs through it.
_WHOLE_LENGTH = 0.9


def join_areas(outlines: pd.DataFrame, ground: Footprints) -> pd.DataFrame:
    """Rows of kind and geometry. `outlines` are on the drive, each with the `frame` of the ground that shows it."""
    shapes, frame = outlines["geometry"].to_numpy(object), outlines["frame"].to_numpy()
    shape, rectangle = ground.tree.query(shapes)
    own = ground.seen_by[rectangle] == frame[shape]
    parts, pair = polygons_of(shapely.intersection(shapes[shape[own]], ground.tree.geometries[rectangle[own]]))
    source = shape[own][pair]
    rows = []
    for kind, smallest_m2 in SMALLEST_M2.items():
        chosen = outlines["area"].to_numpy()[source] == Class[kind.upper()]
        rows += [(kind, area) for area in _joined(parts[chosen], frame[source[chosen]]) if area.area >= smallest_m2]
    return pd.DataFrame(rows, columns=["kind", "geometry"])


def rims_of(areas: pd.DataFrame, others: np.ndarray) -> np.ndarray:
    """Where a line is no crack: along a patch's cut edge, and in or round a pothole or any of the `others`."""
    shapes = areas["geometry"].to_numpy(object)
    cores = [shapely.boundary(shapes[areas["kind"] == "patch"]), shapes[areas["kind"] == "pothole"], others]
    return shapely.buffer(np.concatenate(cores), RIM_M, quad_segs=2)


def stays_put(outlines: pd.DataFrame, frames: pd.DataFrame, lags: np.ndarray, witnesses: np.ndarray) -> np.ndarray:
    """Which outlines, in picture coordinates, are dirt on the lens: pictures of other road have the very same.

    `frames` are one camera's, in the order taken, and `witnesses` says which of the frames `lags` later show other
    road. A trench or a worn wheel path also comes back in every frame, but runs out of it at both ends.
    """
    shapes, area = outlines["geometry"].to_numpy(object), outlines["area"].to_numpy()
    frame = pd.Index(frames["image"]).get_indexer(outlines["image"])
    bounds = shapely.bounds(shapes)
    short = bounds[:, 3] - bounds[:, 1] < _WHOLE_LENGTH * frames["length_m"].to_numpy()[frame]
    rows = pd.DataFrame({"row": np.arange(len(frame)), "frame": frame, "area": area})
    rows = rows[short & (frame >= 0) & np.isin(area, [Class[kind.upper()] for kind in SMALLEST_M2])]
    agreeing = np.zeros(len(frame), int)
    for lag, witness in zip(lags, witnesses.T, strict=True) if len(rows) > _FEWEST_AGREEING else ():
        pairs = rows[witness[rows["frame"]]].merge(rows.assign(frame=rows["frame"] - lag), on=["frame", "area"])
        one, other = pairs[["row_x", "row_y"]].to_numpy().T
        sides = np.tile(bounds[one, 2:] - bounds[one, :2], 2)
        near = (np.abs(bounds[one] - bounds[other]) < (1 - _SAME_OUTLINE) * sides).all(axis=1)
        one, other = one[near], other[near]
        shared = shapely.area(shapely.intersection(shapes[one], shapes[other]))
        agreeing[one[shared > _SAME_OUTLINE * (shapely.area(shapes[one]) + shapely.area(shapes[other]) - shared)]] += 1
    return agreeing >= _FEWEST_AGREEING


def _joined(parts: np.ndarray, frame: np.ndarray) -> list[shapely.Geometry]:
    """Parts that touch are one area, and so are those of two frames that nearly do: the vehicle sways between them."""
    if not len(parts):
        return []
    one, other = shapely.STRtree(parts).query(parts, "dwithin", TIE_M)
    near = (frame[one] != frame[other]) | shapely.dwithin(parts[one], parts[other], 1e-4)
    rows = pd.DataFrame({"area": components(len(parts), one[near], other[near]), "start": shapely.bounds(parts)[:, 0]})
    starts = rows.groupby("area")["start"]
    rows["cut"] = (rows["start"] // LONGEST_M).where(starts.transform("max") - starts.transform("min") > LONGEST_M, 0)
    # The grid welds parts whose shared sides differ by a rounding error.
    return [shapely.union_all(parts[own], grid_size=1e-4) for own in rows.groupby(["area", "cut"]).indices.values()]


def outlines_table(frames: pa.Table) -> pd.DataFrame:
    """The `regions` of these frames as rows of image, area and geometry."""
    nested = frames["regions"]
    rows = pa.Table.from_struct_array(pc.list_flatten(nested)).to_pandas()
    images = frames["image"].take(pc.list_parent_indices(nested)).to_pandas()
    return rows[["area"]].assign(image=images, geometry=shapely.from_wkb(rows["outline"].to_numpy(object)))


def on_the_drive(outlines: pd.DataFrame, frames: pd.DataFrame) -> pd.DataFrame:
    """The same rows in drive coordinates, as a placement's `frames` lay them."""
    shapes, own = outlines["geometry"].to_numpy(object), frames.set_index("image").loc[outlines["image"]]
    corners = np.column_stack([own["along_m"] + own["length_m"], own["left_m"]])
    corners = np.repeat(corners, shapely.get_num_coordinates(shapes), axis=0)
    return outlines.assign(geometry=shapely.transform(shapes, lambda points: corners + points[:, ::-1] * [-1, 1]))
