"""The measures at the two ends of every centre line."""

import numpy as np
import pandas as pd
import shapely

from crackkit.network.routes import GEOD
from crackkit.typed.tables import METRES_PER, Table


def _parts(features: pd.DataFrame) -> pd.DataFrame:
    """One row for each simple line, under its feature's index, with its length."""
    parts, feature = shapely.get_parts(features["geometry"].to_numpy(), return_index=True)
    lonlat, part = shapely.get_coordinates(parts, return_index=True)
    length = np.bincount(part[1:], GEOD.line_lengths(*lonlat.T) * (part[1:] == part[:-1]), len(parts))
    return features.iloc[feature].assign(geometry=parts, length_m=length)[length > 0]


def follow_m_values(table: Table, features: pd.DataFrame, m_values: np.ndarray) -> pd.DataFrame:
    """Cut lines where their M values change pace, so that each piece has its measure evenly spread.

    Files do not say what unit the values are in, but their ratio to the lines' length does.
    """
    parts, feature = shapely.get_parts(features["geometry"].to_numpy(), return_index=True)
    lonlat, part = shapely.get_coordinates(parts, return_index=True)
    if np.isnan(m_values).any():
        line = features.index[feature[part[np.isnan(m_values).argmax()]]]
        raise table.error(line, "some of its points have no M value. Calibrate the route, or export it without them.")
    within = part[1:] == part[:-1]
    run = np.concatenate([[0], np.cumsum(GEOD.line_lengths(*lonlat.T) * within)])
    ratio = run[-1] / np.abs(np.diff(m_values))[within].sum()
    measure = m_values * min(METRES_PER.values(), key=lambda metres: abs(np.log(metres / ratio)))

    graphs = shapely.linestrings(run, measure, np.arange(len(run)), indices=part)
    kept = shapely.get_coordinates(shapely.simplify(graphs, 0.5, preserve_topology=False), include_z=True)[:, 2].astype(
        int
    )
    first, last = kept[:-1], kept[1:]
    is_piece = (part[first] == part[last]) & (measure[first] != measure[last]) & (run[first] != run[last])
    first, last = first[is_piece], last[is_piece]
    pieces = [shapely.linestrings(lonlat[start : end + 1]) for start, end in zip(first, last, strict=True)]
    return (
        features.iloc[feature[part[first]]]
        .assign(geometry=pieces, from_m=measure[first], to_m=measure[last])
        .reset_index(drop=True)
    )


def spread_measures(table: Table, features: pd.DataFrame, from_m: pd.Series, to_m: pd.Series) -> pd.DataFrame:
    """Share each feature's measures among its parts."""
    parts = _parts(features)
    length = parts.groupby(level=0)["length_m"].sum()
    span = to_m - from_m
    if (wrong := (span.abs() - length).abs() > 0.15 * length + 20).any() or (wrong := span == 0).any():
        line = wrong.idxmax()
        raise table.error(
            line,
            f"its measures span {abs(span[line]):.1f} m, but the line is {length[line]:.1f} m long. "
            "Correct them, or name their unit in the headings: from_m, from_km, from_mi or from_ft.",
        )
    start, scale = from_m.loc[parts.index], (span / length).loc[parts.index]
    end = start + parts.groupby(level=0)["length_m"].cumsum() * scale
    return parts.assign(from_m=end - parts["length_m"] * scale, to_m=end).reset_index(drop=True)


def join_routes(features: pd.DataFrame) -> pd.DataFrame:
    """Give measures to lines that have none: along each route's joined lines, the way that most of them are drawn.

    A further piece of the route, not joined to the first, starts at a later whole kilometre.
    """
    parts = _parts(features).reset_index(drop=True)
    parts["from_m"], parts["to_m"] = 0.0, parts["length_m"]
    geometry, length = parts["geometry"].to_numpy(), parts["length_m"].to_numpy()
    ends = np.stack([shapely.get_coordinates(shapely.get_point(geometry, end)) for end in (0, -1)], axis=1)
    measures = parts[["from_m", "to_m"]].to_numpy(copy=True)
    for rows in parts.groupby("route").indices.values():
        if len(rows) > 1:
            start = 0.0
            for chain, forward in _chains(ends[rows]):
                if length[rows[chain]] @ np.where(forward, 1, -1) < 0:
                    chain, forward = chain[::-1], ~forward[::-1]
                edges = start + np.concatenate([[0], np.cumsum(length[rows[chain]])])
                measures[rows[chain], 0] = np.where(forward, edges[:-1], edges[1:])
                measures[rows[chain], 1] = np.where(forward, edges[1:], edges[:-1])
                start = np.ceil(edges[-1] / 1000 + 0.1) * 1000
    return parts.assign(from_m=measures[:, 0], to_m=measures[:, 1])


def _chains(ends: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Lines that meet end to end, in order, and whether each is drawn the way that its chain runs."""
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
