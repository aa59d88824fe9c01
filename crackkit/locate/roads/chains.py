"""The order and direction in which pieces of a road follow each other, however a file stores them."""

import numpy as np
import pandas as pd
import shapely

from crackkit.locate.roads.routes import GEOD

Chain = tuple[np.ndarray, np.ndarray]  # lines in order, and whether each is drawn the way that the chain runs


def simple_lines(features: pd.DataFrame) -> pd.DataFrame:
    """One row for each part of each feature, under the feature's index, with its `length_m`."""
    parts, feature = shapely.get_parts(features["geometry"].to_numpy(), return_index=True)
    lonlat, part = shapely.get_coordinates(parts, return_index=True)
    length = np.bincount(part[1:], GEOD.line_lengths(*lonlat.T) * (part[1:] == part[:-1]), len(parts))
    return features.iloc[feature].assign(geometry=parts, length_m=length)[length > 0]


def ends_of(lines: pd.DataFrame) -> np.ndarray:
    """Longitude and latitude of each line's first and last point: (lines, 2, 2)."""
    geometry = lines["geometry"].to_numpy()
    return np.stack([shapely.get_coordinates(shapely.get_point(geometry, end)) for end in (0, -1)], axis=1)


def as_mostly_drawn(chain: Chain, length_m: np.ndarray) -> Chain:
    lines, forward = chain
    return chain if length_m[lines] @ np.where(forward, 1, -1) >= 0 else (lines[::-1], ~forward[::-1])


def one_chain(ends: np.ndarray) -> Chain:
    """All the lines, across any gaps: the chain grows at either end by whichever line is nearest."""
    longitude, latitude = ends.reshape(-1, 2).T
    points = longitude * np.cos(np.radians(latitude[0])) + 1j * latitude  # line i has the ends 2i and 2i + 1
    entries, taken = [0], np.zeros(len(points), bool)
    taken[:2] = True
    while not taken.all():
        apart = np.where(taken, np.inf, abs(points - points[[[entries[-1] ^ 1], [entries[0]]]]))
        behind, end = divmod(int(apart.argmin()), len(points))
        entries = [end ^ 1, *entries] if behind else [*entries, end]
        taken[[end, end ^ 1]] = True
    return np.array(entries) // 2, np.array(entries) % 2 == 0


def chains_of(ends: np.ndarray) -> list[Chain]:
    """Lines that meet end to end."""
    points = shapely.points(ends.reshape(-1, 2))
    meeting: dict[int, list[int]] = {}
    about_a_metre = 1e-5
    for end, other in shapely.STRtree(points).query(points, "dwithin", about_a_metre).T.tolist():
        meeting.setdefault(end, []).append(other)
    left = set(range(len(ends)))

    def follow(end: int) -> list[int]:
        """The ends by which further lines are entered. Line i has the ends 2i and 2i + 1."""
        entered = []
        while onward := [other for other in meeting[end] if other // 2 in left]:
            entered.append(min(onward, key=lambda other: (other % 2 == end % 2, other)))
            left.remove(entered[-1] // 2)
            end = entered[-1] ^ 1
        return entered

    chains = []
    for line in range(len(ends)):
        if line in left:
            left.remove(line)
            ahead, behind = follow(2 * line + 1), follow(2 * line)
            entries = np.array([*(end ^ 1 for end in reversed(behind)), 2 * line, *ahead])
            chains.append((entries // 2, entries % 2 == 0))
    return chains
