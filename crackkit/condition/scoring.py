"""A survey's stored cracks to its condition tables, without images."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from crackkit.assemble.concrete import read_as_concrete
from crackkit.assemble.joining import RoadCracks
from crackkit.condition import protocols, summaries
from crackkit.condition.corrections import NO_CORRECTIONS, reached_by, with_corrections
from crackkit.condition.findings import gather
from crackkit.condition.geometry import lines_between, on_the_map, road_lines, valid_areas, valid_lines
from crackkit.condition.ground import Ground, join_runs, lay_ground
from crackkit.condition.hpms import hpms_table
from crackkit.condition.inspections import merge_observed, observed_in
from crackkit.condition.paving import driven_on, looks_otherwise, paved
from crackkit.condition.pci import score_quantities
from crackkit.condition.placed_rows import correction_rows, crack_rows, pictures_of, region_rows, slab_rows
from crackkit.condition.roads import (
    DIRECTIONS,
    FEWEST_SLABS,
    LARGEST_UNIT_M2,
    MOST_SLABS,
    SMALLEST_UNIT_M2,
    DrivenRoad,
    cut_roads,
    lay_roads,
    unit_lengths,
)
from crackkit.condition.schemas import SCHEMAS
from crackkit.condition.settings import ScoringSettings
from crackkit.condition.slabs import rated, slab_distresses, slabs_in_units, with_slab_counts
from crackkit.condition.typed_distresses import sum_distresses
from crackkit.locate.placement import Placement
from crackkit.locate.roads.matching import match_drive
from crackkit.locate.roads.routes import NO_NETWORK, RoadNetwork
from crackkit.sources.settings import SurveyInfo
from crackkit.surfaces import CONTINUOUS, PLAIN, REINFORCED


def score_survey(
    survey_id: str,
    info: SurveyInfo,
    placement: Placement,
    road_cracks: RoadCracks,
    settings: ScoringSettings,
    network: RoadNetwork | None = None,
    observations: pd.DataFrame | None = None,
    corrections: pd.DataFrame | None = None,
) -> dict[str, pa.Table]:
    """Every table of `SCHEMAS` for one survey, and its frames' `positions` if it has any road.

    Without a network, the survey is its own route.
    `corrections` are as `with_corrections` takes them, with the other columns of their table.
    """
    network, track, lane_width_m = network or NO_NETWORK, placement.track, placement.lane_width_m
    if len(track) < 2 or not lane_width_m > 0:
        lost = {} if corrections is None else {"corrections": corrections.assign(matches=False, geometry=None)}
        return {name: _to_arrow(lost.get(name), schema, survey_id=survey_id) for name, schema in SCHEMAS.items()}
    passes = match_drive(track, network, survey_id, info.route, placement.chainage_known)
    roads = paved(lay_roads(passes, network, info.lane), network, info.surface, placement.pictured)
    jointed, continuous = driven_on(roads, [PLAIN, REINFORCED]), driven_on(roads, [CONTINUOUS])
    road_cracks, slabs = read_as_concrete(road_cracks, placement, jointed, continuous)
    hpms_m, r85_m = settings.hpms_section_m, settings.r85_section_m
    cuts = [
        cut_roads(roads, unit_lengths(lane_width_m, settings.unit_length_m), slabs),
        # HPMS lets a section run a tenth over its length, and takes one surface in each.
        cut_roads([road.joined(by_pavement=True) for road in roads], (hpms_m, hpms_m / 10, 1.1 * hpms_m)),
        cut_roads([road.joined() for road in roads], (r85_m, r85_m / 10, np.inf)),
    ]
    ground = lay_ground(roads, cuts, placement)
    names = _road_names(roads, info)
    units, hpms_cells, r85_cells = (ground.reached(cells).join(names, on="road") for cells in cuts)
    corrections = NO_CORRECTIONS if corrections is None else corrections
    road_cracks, ground, corrections = with_corrections(corrections, road_cracks, ground, units, settings)
    units = summaries.survey_units(_name_units(units, network), ground, settings)

    found = gather(road_cracks, ground, units, settings)
    slabs = rated(slabs_in_units(slabs, ground, units, settings), road_cracks, found, settings)
    units, on_slabs = with_slab_counts(units, slabs, settings), slab_distresses(slabs)
    distresses = _by_unit(summaries.distresses_of(found, units), sum_distresses(on_slabs))
    size = units["slabs"].fillna(units["seen_area_m2"])[units["reason"].isna()]
    cracks_only = score_quantities(distresses[distresses["distress"].isin(summaries.CRACKING)], size)
    from_images = score_quantities(distresses, size)
    full, inspected = replace(from_images, deducts=from_images.deducts.assign(source="images")), []
    if observations is not None:
        observed = observed_in(observations, units, survey_id, info.date, settings.observation_days)
        merged = merge_observed(found, on_slabs, observed, road_cracks, ground, units, settings)
        full, inspected = score_quantities(merged, size), observed["unit"].tolist()
    units = summaries.with_extents(units, found, distresses, placement.areas_known)
    units = summaries.with_scores(units, cracks_only, full, inspected)
    in_slabs, length_m = units["slabs"] > 0, units["to_m"] - units["from_m"]
    units["flags"] = _flags(
        short=(units["slabs"] < FEWEST_SLABS).where(in_slabs, length_m * lane_width_m < SMALLEST_UNIT_M2 - 0.1),
        long=(units["slabs"] > MOST_SLABS).where(in_slabs, units["area_m2"] > LARGEST_UNIT_M2 + 0.1),
        off_network=~units["on_network"] & (network is not NO_NETWORK),
        driven_twice=units["driven_twice"],
        widths_unreliable=pd.Series(not placement.widths_reliable, units.index),
        beyond_curve=units["beyond_curve"],
        other_surface=looks_otherwise(units, ground, placement.pictured),
        corrected=reached_by(corrections[corrections["action"] != "exclude"], ground, units),
        excluded=reached_by(corrections[corrections["action"] == "exclude"], ground, units),
    )
    sections = summaries.roll_up(units, full.deducts, lane_width_m)

    lines = road_lines(roads, network, track)
    for rows in (units, sections):
        rows["geometry"] = lines_between(lines, *(rows[["from_m", "to_m"]].to_numpy().T + rows["offset"].to_numpy()))
    placed = {
        "cracks": crack_rows(road_cracks.cracks, found, ground, units),
        "regions": region_rows(road_cracks.patterns, found, ground, units),
        "slabs": slab_rows(slabs, ground, units),
        "corrections": correction_rows(corrections, ground, units),
    }
    for rows, valid in zip(placed.values(), (valid_lines, valid_areas, valid_areas, shapely.make_valid), strict=True):
        rows["image"] = pictures_of(rows["geometry"].to_numpy(object), placement.seen)
        rows["geometry"] = on_the_map(rows["geometry"].to_numpy(object), ground, track, lines)
        for name in ("geometry", "road_geometry"):
            rows[name] = shapely.to_wkb(valid(rows[name].to_numpy(object)))
    by_unit = placed | {
        "distresses": from_images.deducts,
        "pci_distresses": full.deducts,
        "cdv_steps": pd.concat([cracks_only.steps.assign(score="crack_pci"), full.steps.assign(score="pci")]),
        "stretches": _stretch_rows(ground, units),
        "crack_widths": protocols.width_bands_table(found, settings),
        "ltpp": protocols.ltpp_table(found, road_cracks.cracks, units, settings),
    }
    tables = {name: _with_unit_columns(rows, units, SCHEMAS[name]) for name, rows in by_unit.items()} | {
        "units": units.assign(machine_pci=units["pci"]),
        "sections": sections,
        "r85": protocols.r85_table(found, road_cracks.cracks, ground, r85_cells, settings),
        "hpms": hpms_table(found, slabs, ground, hpms_cells, settings),
    }
    lost = corrections[corrections["geometry"].isna()]
    tables["corrections"] = pd.concat([tables["corrections"], lost]).sort_index()
    constants = {"survey_id": survey_id, "survey_date": info.date}
    typed = {name: _to_arrow(tables[name], schema, **constants) for name, schema in SCHEMAS.items()}
    return typed | {"positions": _frame_positions(placement, ground, lines)}


def _frame_positions(placement: Placement, ground: Ground, lines: np.ndarray) -> pa.Table:
    frames = placement.frames.dropna(subset=["along_m", "left_m"])
    middles = shapely.points(frames["along_m"] + frames["length_m"] / 2, frames["left_m"] + frames["width_m"] / 2)
    points = on_the_map(middles, ground, placement.track, lines)
    longitude, latitude = shapely.get_x(points), shapely.get_y(points)
    return pa.table({"image": frames["image"], "longitude": longitude, "latitude": latitude})


def _by_unit(*rows: pd.DataFrame) -> pd.DataFrame:
    return pd.concat(rows).sort_values("unit", kind="stable", ignore_index=True)


def _road_names(roads: list[DrivenRoad], info: SurveyInfo) -> pd.DataFrame:
    """Off the network, a survey driven one way keeps its own word for that way, such as northbound."""
    on_network = [road.passes[0].on_network for road in roads]
    own_word = info.direction if len(roads) == 1 and not on_network[0] else None
    directions = [own_word or DIRECTIONS[road.sign] for road in roads]
    return pd.DataFrame(
        {"route": [road.route for road in roads], "direction": directions, "lane": info.lane, "on_network": on_network}
    )


def _name_units(units: pd.DataFrame, network: RoadNetwork) -> pd.DataFrame:
    def measures(prefix: str) -> pd.Series:
        start, end = (units[f"{prefix}{edge}_m"].round().astype(int).astype(str) for edge in ("from", "to"))
        return start + "-" + end

    described = network.sections[["section_id", "name", "district", "road_class"]].astype("str")
    units = units.join(described, on="section_row")
    return units.assign(
        unit_id=units["route"] + "/" + units["direction"] + "/" + units["lane"] + "/" + measures(""),
        section_id=units["section_id"].fillna(units["route"] + "/" + measures("span_")),
    )


def _flags(**flags: pd.Series) -> list[str | None]:
    return [
        ", ".join(name for name, holds in zip(flags, row, strict=True) if holds) or None
        for row in zip(*flags.values(), strict=True)
    ]


def _stretch_rows(ground: Ground, units: pd.DataFrame) -> pd.DataFrame:
    stretches = ground.stretches.assign(unit=ground.cells_of(units), coverage=ground.stretches["coverage"].round(2))
    rows = join_runs(stretches, ["unit", "counted", "coverage", "sign"])
    offset = units["offset"].to_numpy()[rows["unit"]]
    measures = {f"{name}_m": (rows[edge] - offset).round(3) for name, edge in (("from", "start"), ("to", "end"))}
    return rows.assign(**measures, measure_falls=rows["sign"] < 0)


def _with_unit_columns(rows: pd.DataFrame, units: pd.DataFrame, schema: pa.Schema) -> pd.DataFrame:
    """Fill in the columns that the rows lack, such as the route, from their units."""
    lacking = [name for name in schema.names if name not in rows and name in units]
    return rows.assign(**{name: units[name].array.take(rows["unit"].to_numpy(int)) for name in lacking})


def _to_arrow(rows: pd.DataFrame | None, schema: pa.Schema, **constants: object) -> pa.Table:
    if rows is None or rows.empty:
        return schema.empty_table()
    columns = [
        pa.repeat(pa.scalar(constants[field.name], field.type), len(rows))
        if field.name in constants
        else pa.array(rows[field.name], from_pandas=True).cast(field.type)
        if rows[field.name].notna().any()
        else pa.nulls(len(rows), field.type)
        for field in schema
    ]
    return pa.table(columns, schema=schema)
