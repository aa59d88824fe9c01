"""The line of a drive: its chainage, place and time at each distance."""

import numpy as np
import pandas as pd

from crackkit.locate.gps import GAP_M, Plane, follow, smooth
from crackkit.locate.positions import EPOCH


def track_of(frames: pd.DataFrame, sense: int) -> pd.DataFrame:
    """From the first frame's trailing edge to the last one's far edge. Chainage runs with distance by `sense`."""
    frames = frames[frames.along_m.notna()]
    first = frames.loc[frames.along_m.idxmin()]
    start_m, end_m = first.along_m, (frames.along_m + frames.length_m).max()
    # At a stop the fixes scatter, and their middle is the best of them.
    marks = frames.groupby(start_m + (frames.along_m - start_m).round(1))
    marks = marks.agg({"along_m": "min", "longitude": "median", "latitude": "median", "time": "min"}).set_index(
        "along_m"
    )
    along = np.r_[marks.index[marks.index < end_m], end_m]
    track = pd.DataFrame({"along_m": along, "chainage_m": first.chainage_m + sense * (along - start_m)})
    track["longitude"], track["latitude"] = _places(marks.dropna(subset="latitude"), along, frames.length_m.max())
    seconds = (marks.time.dropna() - EPOCH).dt.total_seconds()
    timed = np.interp(along, seconds.index, seconds) if len(seconds) else along * np.nan
    return track.assign(time=pd.to_datetime((timed * 1000).round(), unit="ms", utc=True))


def _places(fixes: pd.DataFrame, along: np.ndarray, frame_m: float) -> tuple[np.ndarray, np.ndarray]:
    fixes = fixes[(fixes.longitude.diff() != 0) | (fixes.latitude.diff() != 0)]  # a repeated fix is a stale one
    if len(fixes) < 2:
        return along * np.nan, along * np.nan
    plane, at = Plane(fixes), fixes.index.to_numpy()
    beyond_m = frame_m + np.median(np.diff(at)) + 1
    return plane.to_degrees(follow(smooth(plane.points, at), at, along, beyond_m, gaps=np.diff(at) > GAP_M))
