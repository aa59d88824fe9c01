"""Ground in the pictures that is not pavement: the verge beside the road, and whatever hides the road itself.

Both leave the area seen. But a verge is no part of the road, so it takes nothing from the share that was seen.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from crackkit.labels import Class
from crackkit.locate.sharing import SIDES
from crackkit.measure.polylines import Runs

SLICE_M = 0.25
# A verge runs beside the road for this long, or for the length of a shorter picture. It lies on one side of the
# lane's centre, and only its part in this outer share of the lane is excused: the vehicle drove on the rest.
VERGE_LENGTH_M, VERGE_SHARE = 2.0, 0.25


class Hidden(NamedTuple):
    """`rectangles` are disjoint parts of the ground in view, each a `verge` or not. `verges` are whole outlines."""

    rectangles: pd.DataFrame
    verges: np.ndarray


def hidden_ground(outlines: pd.DataFrame, frames: pd.DataFrame, seen: pd.DataFrame, lane_width_m: float) -> Hidden:
    """`outlines` has the image, area and geometry, on the drive, of all that the model saw."""
    outlines = outlines[outlines["area"] == Class.NOT_PAVEMENT]
    shapes = outlines["geometry"].to_numpy(object)
    bounds, inner = shapely.bounds(shapes), lane_width_m * (0.5 - VERGE_SHARE)
    picture_m = outlines["image"].map(frames.set_index("image")["length_m"]).to_numpy(float)
    long = bounds[:, 2] - bounds[:, 0] >= np.minimum(VERGE_LENGTH_M, 0.9 * picture_m)

    pairs = outlines[["image"]].assign(shape=np.arange(len(shapes))).merge(seen, on="image")
    start, end, left, right = pairs[SIDES].to_numpy(float).T
    step = (end - start) / np.ceil((end - start) / SLICE_M)
    pair, number, low, high = _chords(shapes[pairs["shape"]], start, end, step)
    along = start[pair] + step[pair] * np.array([number, number + 1])

    beside = long[pairs["shape"]][pair] & (low * high > 0)
    # Each chord is cut in three: the left verge, the road between, and the right verge.
    cuts = np.array([low, np.where(beside, -inner, low), np.where(beside, inner, high), high])
    cuts = cuts.clip(low, high).clip(left[pair], right[pair])
    rectangles = pd.DataFrame(np.vstack([np.tile(along, 3), cuts[:-1].ravel(), cuts[1:].ravel()]).T, columns=SIDES)
    rectangles["verge"] = np.repeat([True, False, True], len(pair))
    verges = np.unique(pairs["shape"].to_numpy()[pair[beside & (np.maximum(-low, high) > inner)]])
    return Hidden(rectangles.query("across_from_m < across_to_m").reset_index(drop=True), shapes[verges])


def _chords(shapes: np.ndarray, start: np.ndarray, end: np.ndarray, step: np.ndarray) -> tuple[np.ndarray, ...]:
    """Where lines across the lane run inside each polygon: the polygon, the line's number, and the two ends.

    The lines lie in the middles of each polygon's own steps from `start` to `end`. Each side of the polygon gives a
    point on every line that it crosses, and the points on one line pair up in order.
    """
    rings, owner = shapely.get_rings(shapes, return_index=True)
    points, ring = shapely.get_coordinates(rings, return_index=True)
    shape = owner[ring]
    place = (points[:, 0] - start[shape]) / step[shape] - 0.5
    next_line = np.ceil(place).clip(0, np.rint((end - start) / step)[shape]).astype(int)
    side = np.flatnonzero((np.diff(ring) == 0) & (np.diff(next_line) != 0))
    crossings = Runs(np.abs(np.diff(next_line))[side])
    side = side[crossings.owner]
    number = np.minimum(next_line[side], next_line[side + 1]) + crossings.rank
    share = (number - place[side]) / (place[side + 1] - place[side])
    across = points[side, 1] + share * (points[side + 1, 1] - points[side, 1])
    enters, leaves = np.lexsort((across, number, shape[side])).reshape(-1, 2).T
    return shape[side[enters]], number[enters], across[enters], across[leaves]
