"""Sharing the ground out among frames, so that each piece of it is counted once."""

from bisect import bisect_left, bisect_right
from itertools import pairwise

import numpy as np
import pandas as pd

from crackkit.frames.signature import Signature

LEAST_NEW = 0.02  # of a frame's length; less is the jitter of a standing vehicle
SIDES = ["along_from_m", "along_to_m", "across_from_m", "across_to_m"]
SEEN_COLUMNS = ["image", *SIDES]


def in_view(frames: pd.DataFrame) -> pd.DataFrame:
    """The rectangles of road that each frame shows, in drive coordinates, indexed like `frames`."""
    boxes = [Signature.from_bytes(signature).boxes for signature in frames.signature]
    left, top, right, bottom = np.concatenate([np.empty((0, 4)), *boxes]).T
    own = frames.loc[
        frames.index.repeat([len(each) for each in boxes]), ["along_m", "length_m", "left_m", "width_m", "centre_m"]
    ]
    return pd.DataFrame(
        {
            "along_from_m": own.along_m + (1 - bottom) * own.length_m,
            "along_to_m": own.along_m + (1 - top) * own.length_m,
            "across_from_m": own.left_m + left * own.width_m,
            "across_to_m": own.left_m + right * own.width_m,
            "centre_m": own.centre_m,
        }
    ).round(6)


def adds_nothing(views: pd.DataFrame, cameras: pd.Series) -> list[int]:
    """The frames whose stretch of road their camera has already shown, earlier in the drive."""
    stretches = views.groupby(level=0).agg({"along_from_m": "min", "along_to_m": "max"})
    repeats = []
    for _, own in stretches.groupby(cameras):
        starts: list[float] = []
        ends: list[float] = []
        for frame, start, end in own.itertuples():
            first, last = bisect_left(ends, start), bisect_right(starts, end)
            old = sum(min(end, ends[run]) - max(start, starts[run]) for run in range(first, last))
            if old > (1 - LEAST_NEW) * (end - start):
                repeats.append(frame)
            else:
                starts[first:last], ends[first:last] = (
                    [min([start, *starts[first:last]])],
                    [max([end, *ends[first:last]])],
                )
    return repeats


def share_out(views: pd.DataFrame, lane_width_m: float) -> pd.DataFrame:
    """Disjoint rectangles within the lane. Overlaps are cut down the middle, away from both pictures' edges."""
    half = round(lane_width_m / 2, 6)
    cameras = views.groupby("centre_m").agg({"across_from_m": "min", "across_to_m": "max"})
    seams = ((cameras.across_to_m.to_numpy()[:-1] + cameras.across_from_m.to_numpy()[1:]) / 2).round(6)
    edges = np.unique(np.r_[views.across_from_m.unique(), views.across_to_m.unique(), seams].clip(-half, half))
    views = views.sort_values(["along_from_m", "along_to_m"], ascending=[True, False], kind="stable")
    start, end, left, right, centre = views.to_numpy().T
    camera, frame = np.searchsorted(cameras.index, centre), views.index.to_numpy()

    # In a band between two neighbouring edges each view is a plain interval.
    bands = [np.empty((0, 5))]
    for band_left, band_right in pairwise(edges):
        middle = (band_left + band_right) / 2
        rows = np.flatnonzero((left < middle) & (middle < right) & (camera == np.searchsorted(np.sort(seams), middle)))
        rows = rows[np.diff(np.maximum.accumulate(end[rows]), prepend=-np.inf) > 0]
        starts, ends = start[rows], end[rows]
        cuts, overlap = (starts[1:] + ends[:-1]) / 2, starts[1:] < ends[:-1] + 1e-4
        starts[1:], ends[:-1] = np.where(overlap, cuts, starts[1:]), np.where(overlap, cuts, ends[:-1])
        bands.append(np.c_[frame[rows], starts, ends, np.tile([band_left, band_right], (len(rows), 1))])

    pieces = np.concatenate(bands)
    pieces = pieces[np.lexsort(pieces[:, 3::-1].T)]
    continues = (pieces[1:, :3] == pieces[:-1, :3]).all(axis=1) & (pieces[1:, 3] == pieces[:-1, 4])
    firsts, lasts = np.r_[True, ~continues][: len(pieces)], np.r_[~continues, True][: len(pieces)]
    return pd.DataFrame(np.c_[pieces[firsts, 1:4], pieces[lasts, 4]], pieces[firsts, 0].astype(int), SEEN_COLUMNS[1:])
