"""What stays put in the picture while the road goes by is not on the road: a hair on the lens, a dead sensor column.

A crack that the vehicle follows also comes back frame after frame, but it wanders, and so does the vehicle. So a line
is a blemish only where the frames that have a line near it have it on the very same pixels.
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.spatial import KDTree

from crackkit.cores import on_all_cores
from crackkit.measure.lines import TOTALS_SCHEMA, Lines, lines_of, only_segments
from crackkit.measure.polylines import Runs, as_xy, dot, unit

NEIGHBOURS = 8  # frames on either side that a frame is compared with, so that a blemish may come and go
# By those neighbours, on average along a line. A detector finds a faint hair in only some of the frames.
FEWEST_SIGHTINGS, FEWEST_AGREEING, FEWEST_PULLED = 1.8, 1.2, 0.7
SAME_SHARE = 0.75  # of the neighbours that have a line near
# In segments' lengths, which are 8 to 24 pixels.
NEAR, PULLED, SAME = 1.25, 0.5, 0.15
VOTING_REACH = 12  # segments along the line
LAGS = np.arange(-NEIGHBOURS, NEIGHBOURS + 1)
_PARALLEL = np.cos(np.radians(30))
_BATCH_FRAMES = 256


def without_blemishes(lines: pa.Table, images: pd.Series, witnesses: np.ndarray) -> tuple[pa.Table, list[str]]:
    """The lines of one camera's `images`, which are in the order taken, and the images that had a blemish.

    `witnesses` says, for each image and each of LAGS, whether that neighbour shows other road.
    """
    frame = pc.index_in(lines["image"], pa.array(images, pa.string())).fill_null(-1).to_numpy()
    rows = np.argsort(frame, kind="stable")[np.sum(frame < 0) :]
    frame, names = frame[rows], images.to_numpy()

    def cleaned(first: int) -> tuple[pa.Table, list[str]]:
        stop = first + _BATCH_FRAMES
        near = slice(*np.searchsorted(frame, [first - NEIGHBOURS, stop + NEIGHBOURS]))
        table = lines.take(rows[near])
        batch = lines_of(table)
        own = np.repeat(frame[near], batch.counts)
        blemish = _blemished(batch, own, witnesses)
        inside = (first <= own) & (own < stop)
        return only_segments(table, inside & ~blemish), names[np.unique(own[inside & blemish])].tolist()

    parts = list(on_all_cores(cleaned, np.unique(frame // _BATCH_FRAMES) * _BATCH_FRAMES))
    return pa.concat_tables([lines[:0], *(kept for kept, _ in parts)]), [name for _, own in parts for name in own]


def totals_left(lines: pa.Table, images: list[str]) -> pd.DataFrame:
    """The totals of these images from their lines alone. Those that need the mask are null, unless no crack is left."""
    table = lines.filter(pc.is_in(lines["image"], pa.array(images, pa.string())))
    left = lines_of(table)
    segments = pd.DataFrame(
        {
            "crack_length_m": left.length_m,
            "crack_area_m2": left.length_m * left.width_mm / 1e3,
            "sealed_length_m": left.length_m * left.sealed,
            "max_width_mm": left.width_mm,
        },
        dtype=float,
    ).groupby(np.repeat(table["image"].to_numpy(), left.counts))
    totals = segments.sum().assign(max_width_mm=segments["max_width_mm"].max()).reindex(images)
    totals = totals.assign(mean_width_mm=1e3 * totals.crack_area_m2 / totals.crack_length_m)
    totals = totals.reindex(columns=TOTALS_SCHEMA.names)
    totals.loc[totals.crack_length_m.isna(), ~totals.columns.str.contains("width")] = 0
    return totals


def _blemished(lines: Lines, frame: np.ndarray, witnesses: np.ndarray) -> np.ndarray:
    """Which segments are blemishes. `frame` numbers the picture of each."""
    ends = (lines.x_m + 1j * lines.y_m.astype(float))[lines.end_points]
    middles, chords = ends.mean(axis=1), ends[:, 1] - ends[:, 0]
    length, heading = max(float(np.quantile(abs(chords), 0.75)), 1e-6), unit(chords)
    places = np.column_stack([as_xy(middles) / (NEAR * length), frame / (NEIGHBOURS + 0.5)])
    one, other = KDTree(places, balanced_tree=False).query_pairs(1, p=np.inf, output_type="ndarray").T
    parallel = abs(dot(heading[one], heading[other])) > _PARALLEL
    one, other = np.r_[one[parallel], other[parallel]], np.r_[other[parallel], one[parallel]]
    lag = frame[other] - frame[one] + NEIGHBOURS
    offset = (middles[other] - middles[one]) * heading[one].conj() / length
    aside = np.where(abs(offset.real) < 0.6, abs(offset.imag), NEAR)

    def sightings(pairs: np.ndarray | slice) -> np.ndarray:
        """How many witnesses these pairs give each segment, averaged along its line."""
        seen = np.zeros((len(frame), len(LAGS)), bool)
        seen[one[pairs], lag[pairs]] = True
        return Runs(lines.counts).window_mean((seen & witnesses[frame]).sum(axis=1), VOTING_REACH)

    fixed = sightings(aside < SAME) >= np.maximum(SAME_SHARE * sightings(slice(None)), FEWEST_SIGHTINGS)
    fixed &= sightings(fixed[other] & (aside < PULLED)) >= FEWEST_AGREEING  # or it is chance, in a maze of cracks
    # The rough road under a faint blemish pulls some sightings of it aside.
    return fixed | (sightings(fixed[other] & (aside < PULLED)) >= FEWEST_PULLED)
