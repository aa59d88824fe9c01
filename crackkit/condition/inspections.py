"""What raters observed, put in a survey's sample units and merged with what its images show."""

from dataclasses import replace
from datetime import date

import numpy as np
import pandas as pd

from crackkit.assemble.joining import RoadCracks
from crackkit.condition.findings import Findings, gather
from crackkit.condition.ground import Ground
from crackkit.condition.observations import POINT_M, is_too_large, keyed, may_be_on, of_survey
from crackkit.condition.settings import ScoringSettings
from crackkit.condition.summaries import CRACKING, distresses_of
from crackkit.condition.typed_distresses import NO_DISTRESS, ON_CONCRETE, sum_distresses, with_one_joint_seal
from crackkit.distresses import FROM_IMAGES, PATCH, POTHOLE
from crackkit.errors import CrackkitError
from crackkit.intervals import length_within
from crackkit.locate.roads.routes import SNAP_M
from crackkit.measure.polylines import parts_of

_SPOTS = {"patching": PATCH, "potholes": POTHOLE}
# A unit's id gives its ends to the metre.
_ROUNDING_M = 1.001
# A rater sees the whole lane where the pictures are narrower. This is the widest standard lane.
_FULL_LANE_M = 3.75


def observed_in(
    observations: pd.DataFrame, units: pd.DataFrame, survey_id: str, day: date | None, within_days: int
) -> pd.DataFrame:
    """Each observation's part in each `unit`, from `start` to `end` on the roads' axis. Quantities go by length."""
    roads = keyed(units.drop_duplicates("road"))[["key", "road", "offset"]]
    rows = keyed(of_survey(observations, survey_id, day, within_days)).merge(roads, on="key")
    start = (rows["from_m"] + rows["offset"]).to_numpy()
    end = np.maximum(rows["to_m"] + rows["offset"], start + POINT_M).to_numpy()
    row, unit = parts_of(np.searchsorted(units["end"], start, side="right"), np.searchsorted(units["start"], end))
    start, end, (low, high) = start[row], end[row], units[["start", "end"]].to_numpy()[unit].T
    point, lane_m = end - start < 2 * POINT_M, units["area_m2"].to_numpy()[unit] / (high - low)
    parts = rows.iloc[row].assign(
        unit=unit,
        point=point,
        quantity=rows["quantity"].to_numpy()[row] * (np.minimum(end, high) - np.maximum(start, low)) / (end - start),
        start=np.where(~point & (start < low + _ROUNDING_M), low, start),
        end=np.where(~point & (end > high - _ROUNDING_M), high, end),
        unit_start=low,
        unit_end=high,
        lane_m=lane_m,
    )
    parts = _on_their_surface(parts[parts["road"].to_numpy() == units["road"].to_numpy()[unit]], rows, units)
    in_a_metre = (units["slabs"] / (units["end"] - units["start"])).to_numpy()[parts["unit"]]
    in_a_metre = np.where(np.isnan(in_a_metre), parts["lane_m"], in_a_metre)
    parts["quantity"] += parts.get("share", 0) * (parts["end"] - parts["start"]) * in_a_metre
    parts = _nearest_in_time(parts, day)
    _check_fit(parts, units)
    return parts


def _on_their_surface(parts: pd.DataFrame, rows: pd.DataFrame, units: pd.DataFrame) -> pd.DataFrame:
    """Ruts that were recorded over a bridge deck lie on the asphalt to either side, and so that takes them all."""
    concrete = (units["surface"] == "concrete").to_numpy()[parts["unit"]]
    suited, whole = may_be_on(parts, concrete), rows["quantity"].loc[parts.index]
    left = whole - (parts["quantity"] * ~suited).groupby(level=0).transform("sum")
    return parts.assign(
        quantity=parts["quantity"] * (whole / left).where(left > 1e-9, 1),
        distress=parts["distress"].mask(concrete, parts["distress"].replace(ON_CONCRETE)),
    )[suited].reset_index(drop=True)


def _nearest_in_time(parts: pd.DataFrame, day: date | None) -> pd.DataFrame:
    """Two inspections of one place saw the same pothole twice. The nearer counts there, and of equals the later."""
    days = (parts["date"] - pd.Timestamp(day or parts["date"].max())).dt.days.fillna(0)
    rank, distress = (2 * days.abs() + (days < 0)).to_numpy(), parts["distress"].to_numpy()
    # Two raters do not give one spot the same measure.
    ends, margin = parts[["start", "end"]].to_numpy(), parts[["point"]].to_numpy() * [-SNAP_M, SNAP_M]
    reach = np.clip(ends + margin, parts[["unit_start"]].to_numpy(), parts[["unit_end"]].to_numpy())
    kept = np.ones(len(parts))
    for name, own in parts.groupby("distress").indices.items():
        rivals = (distress == name) | ((distress == NO_DISTRESS) & (name not in CRACKING))
        for its_rank in np.unique(rank[own]):
            rows = own[rank[own] == its_rank]
            kept[rows] = _share_outside(reach[rivals & (rank < its_rank)], parts.iloc[rows])
    return parts.assign(quantity=parts["quantity"] * kept)


def _share_outside(ranges: np.ndarray, rows: pd.DataFrame) -> np.ndarray:
    return (1 - length_within(ranges, rows["start"], rows["end"]) / (rows["end"] - rows["start"]).to_numpy()).round(5)


def _check_fit(parts: pd.DataFrame, units: pd.DataFrame) -> None:
    lane_m = np.maximum(parts["lane_m"], _FULL_LANE_M)
    so_far = parts.assign(quantity=parts.groupby(["unit", "distress"])["quantity"].cumsum())
    too_large = is_too_large(so_far, parts["unit_end"] - parts["unit_start"], lane_m)
    too_large |= ~parts["point"] & is_too_large(parts, parts["end"] - parts["start"], lane_m)
    # A unit's rated slabs leave out those that were not seen, and a rater may count one more at each end.
    slabs = (units["slabs"] / units["coverage"] + 2).where(units["reason"].isna()).to_numpy()[parts["unit"]]
    if (too_large := too_large | (so_far["quantity"] > slabs)).any():
        row = so_far[too_large].iloc[0]
        unit = units.iloc[row["unit"]]
        size, word = (unit["slabs"], "slabs") if unit["slabs"] > 0 else (unit["area_m2"], "m2")
        raise CrackkitError(
            f"Observations, line {row['line']}: {row['quantity']:.0f} {word} of {row['distress']} is more than the "
            f"road that it was seen on, in unit {unit['unit_id']} of {size:.0f} {word}. Correct the "
            "quantity, its unit or its measures, and give the file to crackkit reprocess --observations."
        )


def merge_observed(
    found: Findings,
    on_slabs: pd.DataFrame,
    observed: pd.DataFrame,
    road_cracks: RoadCracks,
    ground: Ground,
    units: pd.DataFrame,
    settings: ScoringSettings,
) -> pd.DataFrame:
    """A row for each unit, distress and severity, with its `source`, and nothing in it twice.

    A rater's record of a distress replaces the images' along the length that it covers. One at a single spot is
    taken off the images' instead, as are reflection cracks, which images take for `long_trans`.
    """
    as_seen = observed.assign(distress=observed["distress"].replace("joint_reflection", "long_trans"))
    from_images = distresses_of(found, units)
    kept = [sum_distresses(_left_on_slabs(on_slabs, observed)).assign(source="images", ground_ratio=1.0)]
    for distress in (name for name, each in FROM_IMAGES.items() if each.surface == "asphalt"):
        replacing = observed[(observed["distress"] == distress) & ~observed["point"]]
        ranges = replacing[["start", "end"]].to_numpy()
        left, ours, ratio = found, from_images, pd.Series(1.0, units.index)
        if len(ranges):
            rest = ground.without(ranges)
            left = gather(road_cracks, rest, units, settings)
            ours = distresses_of(left, units)
            # What the camera saw of the rest of a unit stands for that rest, not for the whole.
            seen = rest.seen_in(units)[0] / units["seen_area_m2"]
            ratio = ratio.mask(units.index.isin(replacing["unit"]), seen / _share_outside(ranges, units))
        theirs = as_seen[as_seen["distress"] == distress]
        twice = theirs.assign(quantity=-theirs["quantity"] * _share_outside(ranges, theirs))
        if distress in _SPOTS and len(twice):
            ours, twice = distresses_of(_without_nearest(left, _SPOTS[distress], twice), units), twice[:0]
        ours = sum_distresses(pd.concat([ours[ours["distress"] == distress], twice]))
        kept.append(ours.assign(source="images", ground_ratio=ours["unit"].map(ratio)))
    # The rater saw all of a unit, whatever part of it the camera did.
    whole = units["area_m2"] / units["seen_area_m2"]
    theirs = with_one_joint_seal(sum_distresses(observed), (units["slabs"] * whole).fillna(1))
    rows = pd.concat([*kept, theirs.assign(source="observed", ground_ratio=theirs["unit"].map(whole))])
    groups = rows.assign(seen=rows["quantity"] / rows["ground_ratio"]).groupby(
        ["unit", "distress", "severity"], sort=False
    )
    sums = groups[["quantity", "seen"]].sum()
    source = groups["source"].first().where(groups.size() == 1, "both")
    merged = sums.assign(source=source, ground_ratio=sums["quantity"] / sums["seen"]).reset_index()
    return merged.sort_values("unit", kind="stable", ignore_index=True)


def _left_on_slabs(on_slabs: pd.DataFrame, observed: pd.DataFrame) -> pd.DataFrame:
    """The slabs' distresses that no rater has spoken for: along a length, or as so many slabs at a spot."""
    kept, place = np.ones(len(on_slabs), bool), on_slabs["place"].to_numpy(float)
    for row in observed[observed["distress"].isin(on_slabs["distress"])].to_dict("records"):
        same = np.flatnonzero(kept & (on_slabs["distress"] == row["distress"]))
        apart_m = np.maximum(row["start"] - place[same], place[same] - row["end"])
        if row["point"]:
            near = np.argsort(apart_m, kind="stable")[: round(row["quantity"])]
            kept[same[near[apart_m[near] <= SNAP_M * row["quantity"]]]] = False
        else:
            kept[same[apart_m < 0]] = False
    return on_slabs[kept]


def _without_nearest(found: Findings, kind: int, twice: pd.DataFrame) -> Findings:
    """Take each negative quantity off the nearest regions of this kind, in its unit or just over the unit's end.

    A rater also sees depth and wear, and so may give the same pothole or patch another severity.
    """
    areas = found.areas[found.areas["kind"] == kind]
    start, end, unit, left = areas[["start", "end", "unit", "quantity"]].to_numpy(float, copy=True).T
    for spot in twice.query("quantity < 0").to_dict("records"):
        apart_m = np.maximum(start - spot["start"], spot["start"] - end)
        near = np.flatnonzero((unit == spot["unit"]) | (apart_m < SNAP_M))
        near = near[np.argsort(apart_m[near], kind="stable")]
        left[near] = (np.cumsum(left[near]) + spot["quantity"]).clip(0, left[near])
    return replace(found, areas=areas.assign(quantity=left))
