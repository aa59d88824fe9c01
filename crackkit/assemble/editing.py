"""Stored cracks taken apart into short segments, so that parts of them can be dropped or changed, and put together."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from crackkit.assemble.crack_tables import crack_rows_of
from crackkit.assemble.joining import RoadCracks
from crackkit.assemble.segments import Segments, branches_of, edges_of
from crackkit.intervals import within
from crackkit.measure.graph import max_by, mean_by
from crackkit.measure.polylines import as_xy

SEGMENT_M = 0.05


@dataclass
class LooseCracks:
    """Each array has a value for each segment, in order along the road. `segments.frame` is its crack's id.

    Change them in place, and mark what has `changed`.
    """

    segments: Segments
    pattern: np.ndarray  # the id of its region, or -1
    at_edge: np.ndarray
    widest_mm: np.ndarray
    kept: np.ndarray
    changed: np.ndarray

    @classmethod
    def of(cls, road: RoadCracks, ranges: np.ndarray, more: Segments | None = None) -> "LooseCracks":
        """The cracks that reach into these rows of along_m. Any `more` are among them, but not yet kept."""
        reaching = road.pieces["crack_id"][within(road.pieces["along_m"].to_numpy(float), ranges)]
        cracks, pieces = (rows[rows["crack_id"].isin(reaching)] for rows in (road.cracks, road.pieces))
        lines, owner = shapely.get_parts(cracks["geometry"].to_numpy(object), return_index=True)
        ends, line = edges_of(shapely.segmentize(lines, SEGMENT_M))
        crack, chord_m = owner[line], abs(np.diff(ends)[:, 0])
        own, piece = cracks.iloc[crack], _nearest_piece(ends.mean(axis=1), cracks["crack_id"].to_numpy()[crack], pieces)
        length_m = chord_m * own["length_m"].to_numpy(float) / np.bincount(crack, chord_m)[crack].clip(1e-9)
        widths = piece["width_mm"].to_numpy(float), own["mask_width_mm"].to_numpy(float)
        flags = piece["sealed"].to_numpy(bool), own["width_resolved"].to_numpy(bool)
        segments = Segments(ends, own["crack_id"].to_numpy(int), length_m, *widths, *flags)
        segments = segments.plus(more) if more else segments
        columns = (
            (own["pattern_id"].fillna(-1).to_numpy(int), -1),
            ((own["kind"] == "edge").to_numpy(), False),
            (piece.get("max_width_mm", piece["width_mm"]).to_numpy(float), 0),  # release 0.2 did not keep it
            (np.ones(len(ends), bool), False),
            (np.zeros(len(ends), bool), False),
        )
        order, extra = np.argsort(segments.middles.real, kind="stable"), len(segments.ends) - len(ends)
        return cls(
            segments.take(order), *(np.pad(own, (0, extra), constant_values=fill)[order] for own, fill in columns)
        )

    def drop(self, which: np.ndarray) -> None:
        self.kept[which], self.changed[which] = False, True

    def put_into(self, road: RoadCracks) -> RoadCracks:
        """The road with the cracks that have changed made again. The longest part of each keeps its id."""
        ids = self.segments.frame
        again = np.isin(ids, ids[self.changed])
        cracks, pieces = (rows[~rows["crack_id"].isin(ids[self.changed])] for rows in (road.cracks, road.pieces))
        if len(own := np.flatnonzero(again & self.kept)):
            branches, order = branches_of(self.segments.take(own), self.pattern[own])
            own, known = own[order], road.patterns.set_index("pattern_id")["kind"].astype(object)
            kinds = known.reindex(range(self.pattern[own].max() + 1), fill_value="block").tolist()
            new_cracks, new_pieces, crack = crack_rows_of(branches, self.pattern[own], kinds)
            new_cracks["max_width_mm"] = max_by(crack, np.maximum(self.widest_mm, self.segments.width_mm)[own])
            edge = (mean_by(crack, self.at_edge[own]) > 0.5) & new_cracks["pattern_id"].isna().to_numpy()
            new_cracks.loc[edge, "kind"] = new_pieces.loc[edge[new_pieces["crack_id"]], "kind"] = "edge"
            names = _inherited_ids(ids[own], crack, branches.segments.length_m, road)
            cracks = pd.concat([cracks, new_cracks.assign(crack_id=names)])
            pieces = pd.concat([pieces, new_pieces.assign(crack_id=names[new_pieces["crack_id"]])])
        return replace(road, cracks=cracks.reset_index(drop=True), pieces=pieces.reset_index(drop=True))


def _inherited_ids(old: np.ndarray, new: np.ndarray, length_m: np.ndarray, road: RoadCracks) -> np.ndarray:
    """For each new crack, the id of the old one that most of it was. Lesser parts have a multiple of a round number
    added, so that no id depends on what is done to other cracks."""
    shares = pd.DataFrame({"old": old, "new": new, "m": length_m}).groupby(["old", "new"], as_index=False).sum()
    heirs = shares.sort_values("m", ascending=False, kind="stable").drop_duplicates("new")
    step = 10 ** max(5, len(str(road.cracks["crack_id"].to_numpy(int).max(initial=0))) + 1)
    return (heirs["old"] + step * heirs.groupby("old").cumcount()).set_axis(heirs["new"]).sort_index().to_numpy()


def _nearest_piece(points: np.ndarray, crack_ids: np.ndarray, pieces: pd.DataFrame) -> pd.DataFrame:
    # A third axis keeps each point to its own crack's pieces.
    places = np.column_stack([pieces["along_m"], pieces["across_m"], 1e3 * pieces["crack_id"]]).astype(float)
    return pieces.iloc[KDTree(places).query(np.column_stack([as_xy(points), 1e3 * crack_ids]))[1]]
