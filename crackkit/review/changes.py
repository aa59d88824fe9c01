"""What a reviewer asks for, checked against the survey and made into a record for its journal."""

import uuid
from typing import Literal

import numpy as np
import pandas as pd
import shapely
from pydantic import BaseModel, Field, FiniteFloat

from crackkit.condition.corrections import NETS, SEALED
from crackkit.condition.geometry import as_driven
from crackkit.condition.grading import pothole_count
from crackkit.distresses import DISTRESS_OF_KIND, DISTRESSES
from crackkit.errors import CrackkitError
from crackkit.locate.roads.routes import SNAP_M
from crackkit.review.runs import SurveyRun
from crackkit.review.typed_shapes import driven_ranges, shape_for
from crackkit.store.anchors import anchored
from crackkit.store.journal import Record, read_journal, with_undoing

ACTIONS = ("remove", "regrade", "add", "exclude", "undo")
LONGEST_NOTE, MOST_POINTS = 2000, 5000
_CORRECTABLE = list(dict.fromkeys(DISTRESS_OF_KIND.values()))
_SAME = ("action", "distress", "severity")


class Change(BaseModel):
    """`points` are drawn on the drive, as along_m and across_m. Without them, the route and measures give the place."""

    action: Literal["remove", "regrade", "add", "exclude", "undo"]
    correction_id: str = ""
    crack_id: str = ""
    region_id: str = ""
    points: list[tuple[FiniteFloat, FiniteFloat]] = Field(default=[], max_length=MOST_POINTS)
    route: str = ""
    direction: str = ""
    lane: str = ""
    from_m: FiniteFloat | None = None
    to_m: FiniteFloat | None = None
    distress: str = ""
    severity: Literal["", "L", "M", "H", "sealed"] = ""
    quantity: FiniteFloat | None = None
    note: str = Field(default="", max_length=LONGEST_NOTE)


def record_of(change: Change, run: SurveyRun) -> Record:
    """Raises CrackkitError, with the cause and the cure, for a change that cannot be made."""
    if change.action == "undo":
        made = with_undoing(read_journal(run.store, run.survey_id, run.entry))
        if change.correction_id not in {record["correction_id"] for record in made}:
            raise CrackkitError(f'survey {run.survey_id} has no correction "{change.correction_id}".')
        return {"action": "undo", "correction_id": change.correction_id}
    if run.frames.empty:
        raise CrackkitError(f"survey {run.survey_id} saw no road, so there is nothing to correct.")
    if change.distress and change.distress not in _CORRECTABLE:
        raise CrackkitError(
            f"{change.distress} is not a crack or region. Give one of {', '.join(_CORRECTABLE)}, or put it in a table "
            "for crackkit reprocess --observations."
        )
    if change.action in ("remove", "regrade"):
        shape, facts = _about_a_finding(change, run)
    elif change.crack_id or change.region_id:
        raise CrackkitError(f"{change.action} takes a route, from_m and to_m, and no crack_id or region_id.")
    else:
        shape, facts = (_excluded if change.action == "exclude" else _added)(change, run)
    if facts.get("severity") == SEALED and shapely.get_dimensions(shape) > 1:
        raise CrackkitError("only a crack can be sealed. Give a region L, M or H.")
    record = {"correction_id": uuid.uuid4().hex[:8], "action": change.action, "note": change.note or None}
    drawn = bool(change.points) or change.action != "add"
    return record | facts | _place_of(shape, run) | {"drawn": drawn, "shape": anchored(shape, run.frames)}


def is_repeat(record: Record, journal: list[Record]) -> bool:
    """Whether it would do nothing new, as when a table is given twice."""
    made = with_undoing(journal)
    if record["action"] == "undo":
        return any(one["undone_by"] for one in made if one["correction_id"] == record["correction_id"])
    on_it = [one for one in made if not one["undone_by"] and one["shape"][0] == record["shape"][0]]
    on_it = on_it[-1:] if record["action"] == "regrade" else on_it
    return any(all(one.get(name) == record.get(name) for name in _SAME) for one in on_it)


def _about_a_finding(change: Change, run: SurveyRun) -> tuple[shapely.Geometry, Record]:
    if bool(change.crack_id) == bool(change.region_id):
        raise CrackkitError(f"{change.action} needs a crack_id or a region_id, and not both.")
    name, wanted = ("crack", change.crack_id) if change.crack_id else ("region", change.region_id)
    row = _finding(run, name, wanted, change.action)
    if (
        change.from_m is not None
        and not row["from_m"].iloc[0] - SNAP_M <= change.from_m <= row["to_m"].iloc[0] + SNAP_M
    ):
        raise CrackkitError(
            f"{name} {wanted} lies at {row['from_m'].iloc[0]:.0f} m, and not at {change.from_m:.0f} m. Ids change "
            "when a survey is measured again: look it up afresh."
        )
    if name == "crack" and row["kind"].isin(NETS).all():  # a net's cracks stand for it
        name, row = "region", _finding(run, "region", row["pattern_id"].iloc[0], change.action)
    own = row.iloc[0]
    was = "long_trans" if name == "crack" and own["kind"] == "patch" else DISTRESS_OF_KIND[own["kind"]]
    quantity = own["length_m"] if name == "crack" else own["count"] if was == "potholes" else own["area_m2"]
    facts = {f"{name}_id": own[f"{name}_id"], "was": was, "distress": was, "severity": own["severity"]}
    if change.action == "regrade":
        if not change.severity and not change.distress:
            raise CrackkitError("regrade needs a severity, or another distress.")
        if name == "crack" and own["kind"] == "patch":
            raise CrackkitError(f"crack {wanted} lies in a patch. Regrade that: its region_id is {own['pattern_id']}.")
        facts |= {"distress": change.distress or was, "severity": change.severity or own["severity"]}
        if (DISTRESSES[facts["distress"]].unit == "m") != (name == "crack"):
            raise CrackkitError(f"a {name} cannot become {facts['distress']}. Remove it, and add that.")
    return as_driven(row)[0], facts | {"quantity": float(quantity)}


def _finding(run: SurveyRun, name: str, wanted: str, action: str) -> pd.DataFrame:
    """What has been removed may be removed again, which does nothing."""
    for rows in (run.table(f"{name}s"), *[run.machine(f"{name}s")] * (action == "remove")):
        if len(row := rows[rows[f"{name}_id"] == wanted]):
            return row
    raise CrackkitError(f'survey {run.survey_id} has no {name} "{wanted}". Take the id from the {name}s table.')


def _ranges(change: Change, run: SurveyRun) -> pd.DataFrame:
    if change.from_m is None:
        raise CrackkitError(f"{change.action} needs a route, from_m and to_m.")
    measures = sorted([change.from_m, change.from_m if change.to_m is None else change.to_m])
    road = {"route": change.route, "direction": change.direction, "lane": change.lane}
    return driven_ranges(run.machine("stretches"), road, *measures, whole=change.action == "add")


def _excluded(change: Change, run: SurveyRun) -> tuple[shapely.Geometry, Record]:
    along = [point[0] for point in change.points]
    ranges = np.array([[min(along), max(along)]]) if along else _ranges(change, run)[["start", "end"]].to_numpy()
    if not (length_m := float(np.diff(ranges).sum())) > 0.01:
        raise CrackkitError("exclude needs a stretch. Give where it ends, as to_m.")
    half = run.lane_width_m / 2
    shape = shapely.union_all(shapely.box(ranges[:, 0], -half, ranges[:, 1], half), grid_size=1e-4)
    return shape, {"quantity": length_m}


def _added(change: Change, run: SurveyRun) -> tuple[shapely.Geometry, Record]:
    if not change.distress or not change.severity:
        raise CrackkitError("add needs a distress and a severity.")
    unit = DISTRESSES[change.distress].unit
    if change.points:
        shape = _drawn(change.points, unit, run.lane_width_m)
        quantity = {"m": shape.length, "m2": shape.area, "count": float(pothole_count(np.array(shape.area)))}[unit]
    elif not (quantity := change.quantity or 0) > 0:
        raise CrackkitError(f"add needs a quantity above 0, in {unit}.")
    else:
        shape = shape_for(change.distress, change.severity, quantity, _ranges(change, run), run.lane_width_m)
    units, (start, _, end, _) = run.machine("units"), shape.bounds
    surfaces = units["surface"][(units["along_from_m"] < end) & (units["along_to_m"] > start)]
    if (surfaces == "concrete").any() and (change.distress in NETS or (unit == "m" and not change.points)):
        raise CrackkitError(
            "this road is concrete, which is rated by its slabs. Draw its cracks in crackkit review, or count the "
            "slabs in a table for crackkit reprocess --observations."
        )
    return shape, {"distress": change.distress, "severity": change.severity, "quantity": quantity}


def _drawn(points: list[tuple[float, float]], unit: str, lane_width_m: float) -> shapely.Geometry:
    points = [(along, min(max(across, -lane_width_m / 2), lane_width_m / 2)) for along, across in points]
    if unit == "m" and len(points) > 1 and (line := shapely.LineString(points)).length >= 0.05:
        return line
    if unit != "m" and len(points) > 2:
        area = shapely.make_valid(shapely.Polygon(points), method="structure", keep_collapsed=False)
        if area.area >= 0.005:
            return area
    raise CrackkitError("that is too small. Draw a crack along its length, or an area round its outline.")


def _place_of(shape: shapely.Geometry, run: SurveyRun) -> Record:
    """Where it lies on the road today, which is shown if its pictures are ever lost."""
    stretches, (start, _, end, _) = run.machine("stretches"), shape.bounds
    middle = (start + end) / 2
    if start < stretches["along_from_m"].min() - SNAP_M or end > stretches["along_to_m"].max() + SNAP_M:
        raise CrackkitError(f"that lies beyond the road that survey {run.survey_id} drove.")
    own = stretches.iloc[np.maximum(stretches["along_from_m"] - middle, middle - stretches["along_to_m"]).argmin()]
    driven_m = middle - own["along_from_m"]
    measure = own["to_m"] - driven_m if own["measure_falls"] else own["from_m"] + driven_m
    place = own[["unit_id", "route", "direction", "lane"]].to_dict()
    return place | {"from_m": float(measure - (middle - start)), "to_m": float(measure + (middle - start))}
