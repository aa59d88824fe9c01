"""Management sections, given by route and measure or drawn as lines."""

from collections.abc import Collection, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from crackkit.errors import CrackkitError
from crackkit.locate.roads.columns import DIRECTION, MEASURES, ROUTE, directions_of, lanes_of, measures_of
from crackkit.locate.roads.layers import read_layer
from crackkit.locate.roads.routes import SECTION_COLUMNS, SNAP_M, RoadNetwork
from crackkit.locate.roads.segments import RoadEdges
from crackkit.surfaces import kind_of_surface, pavement_of
from crackkit.typed.tables import TABLE_SUFFIXES, Table, read_table

_HEADINGS = {
    "section_id": ["section", "section_ref", "section_no", "sect_id", "id"],
    "route": ROUTE,
    "direction": DIRECTION,
    "lane": [],
    "surface": ["surface_type", "surface_material", "surf_type", "surfacing", "pavement", "pavement_type", "material"],
    "name": ["section_name", "description"],
    "district": ["region"],
    "road_class": ["class", "functional_class"],
    "branch_id": ["branch"],
    "network_id": ["network"],
    **MEASURES,
}
# How far a section's own line may be drawn from the centre line, and how often it is compared with it.
_WITHIN_M, _STEP_M = 20.0, 10.0


def read_sections(path: Path, network: RoadNetwork, measured_routes: Collection[str]) -> pd.DataFrame:
    """`measured_routes` are those whose centre lines have measures that are the agency's own."""
    table, lines = _read(path, _HEADINGS)
    if "section_id" not in table or not len(table):
        raise CrackkitError(f"{path}: no sections. Expected rows of section_id, route, from_m and to_m.")
    sections = pd.DataFrame({column: table.text(column) for column in SECTION_COLUMNS if column not in MEASURES})
    sections = sections.assign(
        section_id=table.text("section_id", required=True),
        direction=directions_of(table),
        lane=lanes_of(table),
        surface=sections["surface"].map(pavement_of),
    )
    if (measures := measures_of(table)) is not None and "route" in table:
        sections = sections.assign(from_m=np.minimum(*measures), to_m=np.maximum(*measures))
        _check_on_routes(table, sections, network, measured_routes)
    elif lines is not None and len(network.lines):
        sections = sections.drop(columns="route").join(_locate(lines, sections["route"], network))
        lost = sections["route"].isna()
        table.refuse(lost, "section_id", "runs along no centre line. Check that both files are of the same roads.")
    else:
        raise CrackkitError(
            f"{path}: no route, from_m and to_m. Add them, or give the sections as lines with the centre lines."
        )
    _check_apart(table, sections)
    if "surface" not in table and table.unread:
        _check_for_surfaces(path, table.unread)
    return sections.mask(sections == "").reset_index(drop=True)[SECTION_COLUMNS]


def _read(path: Path, headings: dict[str, list[str]]) -> tuple[Table, pd.Series | None]:
    if path.suffix.lower() in TABLE_SUFFIXES:
        return read_table(path, headings, required=["section_id", "route"]), None
    return read_layer(path, headings, of_sections=True)[:2]


def _check_for_surfaces(path: Path, unread: Sequence[str]) -> None:
    """Under a heading that is not known, concrete would be scored as asphalt. But the column may be of the base."""
    others = [heading for heading in unread if unread.count(heading) == 1]
    table, _ = _read(path, _HEADINGS | {heading: [] for heading in others if heading not in _HEADINGS})
    for heading in others:
        kinds = table.text(heading).replace("", None).dropna().map(kind_of_surface)
        if kinds.notna().mean() > 0.5:
            table.refuse(
                kinds.notna() & (kinds != "asphalt"),
                heading,
                "looks like a surface. Head that column surface, or add a surface column if it is something else.",
            )


def _locate(lines: pd.Series, named: pd.Series, network: RoadNetwork) -> pd.DataFrame:
    """The routes and measures that each line runs along: those of its `named` route, where that is near."""
    segments = RoadEdges.near(network, shapely.get_coordinates(shapely.segmentize(lines.to_numpy(), 1e-3)))
    parts, line = shapely.get_parts(shapely.transform(lines.to_numpy(), segments.to_plane), return_index=True)
    points, part = shapely.get_coordinates(shapely.segmentize(parts, _STEP_M), return_index=True)
    first = np.flatnonzero(np.diff(part) == 0)
    steps = points[first + 1] - points[first]
    feet = segments.feet(points[first] + steps / 2, _WITHIN_M)
    steps, route, line = steps[feet["point"]], segments.route[feet["segment"]], line[part[first[feet["point"]]]]
    along = np.abs((steps * segments.heading[feet["segment"]]).sum(axis=1))
    feet = feet.assign(
        feature=lines.index[line],
        route=route,
        other_route=route != named.to_numpy()[line],
        from_m=feet["measure_m"] - along / 2,
        to_m=feet["measure_m"] + along / 2,
    )
    nearest = feet[along > 0.8 * np.hypot(*steps.T)].sort_values(["other_route", "distance_m"]).drop_duplicates("point")
    spans = nearest.groupby(["feature", "route"]).agg({"from_m": "min", "to_m": "max"}).round(1)
    # A line that is drawn a little past its junction does not reach into the next street.
    length = spans["to_m"] - spans["from_m"]
    return spans[(length > _STEP_M + 1) | (length == length.groupby("feature").transform("max"))].reset_index("route")


def _check_on_routes(
    table: Table, sections: pd.DataFrame, network: RoadNetwork, measured_routes: Collection[str]
) -> None:
    route, length = table.text("route", required=True), sections["to_m"] - sections["from_m"]
    if length.median() < 2 * SNAP_M:
        raise CrackkitError(
            f"{table.path}: most sections are under 10 m long. If these are km or miles, head them from_km or from_mi."
        )
    table.refuse(length == 0, "section_id", "has no length. Correct its measures.")
    if len(network.lines):
        table.refuse(
            ~route.isin(network.lines["route"]), "route", "is not among the centre lines. Spell it as they do."
        )
        measures = network.lines.melt("route", ["from_m", "to_m"]).groupby("route")["value"]
        outside = (sections["from_m"] >= route.map(measures.max())) | (sections["to_m"] <= route.map(measures.min()))
        table.refuse(outside, "section_id", "lies beyond its route's centre line. Give the lines from_m and to_m.")
    in_pieces = route.isin([name for name in set(route).difference(measured_routes) if len(network.extents(name)) > 1])
    table.refuse(in_pieces, "route", "has centre lines that do not join up. Give the lines from_m and to_m.")


def _check_apart(table: Table, sections: pd.DataFrame) -> None:
    """Ground in two sections would be counted in only one of them."""
    ordered = sections.reset_index(names="line").sort_values(["route", "from_m"])
    for direction in ("increasing", "decreasing"):
        for lane in ordered["lane"].unique():
            rows = ordered[ordered["direction"].isin(["", direction]) & ordered["lane"].isin(["", lane])]
            before = rows.groupby("route").shift()
            if (overlaps := rows["from_m"] < before["to_m"] - SNAP_M).any():
                row, other = rows.loc[overlaps.idxmax()], before.loc[overlaps.idxmax()]
                raise table.error(
                    row["line"],
                    f"section {row['section_id']} overlaps {other['section_id']} on route {row['route']}. "
                    "Correct the measures, or give each its direction or lane.",
                )
