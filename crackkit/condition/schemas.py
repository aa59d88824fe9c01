"""The tables that scoring writes. Each column carries its description, from which the docs are made."""

import json

import pyarrow as pa

from crackkit.distresses import FROM_IMAGES, SLAB_CRACKING, SLAB_PATCHING


def _column(name: str, kind: pa.DataType, description: str) -> pa.Field:
    return pa.field(name, kind, metadata={"description": description})


def _text(name: str, description: str) -> pa.Field:
    return _column(name, pa.string(), description)


def _number(name: str, description: str) -> pa.Field:
    return _column(name, pa.float64(), description)


def _table(description: str, *fields: pa.Field) -> pa.Schema:
    """A schema, marked as GeoParquet if it has a geometry."""
    metadata = {"description": description}
    if any(field.name == "geometry" for field in fields):
        columns = {"geometry": {"encoding": "WKB", "geometry_types": []}}
        metadata["geo"] = json.dumps({"version": "1.1.0", "primary_column": "geometry", "columns": columns})
    return pa.schema([_text("survey_id", "The survey."), *fields], metadata)


_UNIT = _text("unit_id", "The sample unit, as route/direction/lane/from-to. The same piece of road keeps its id.")
_SECTION = _text("section_id", "The agency's section, or route/from-to where it has none.")
_ROAD = [
    _text("route", "The network's route, or the survey's own."),
    _text(
        "direction", "`increasing` or `decreasing`: which way the measure ran. Off the network, the survey's own word."
    ),
    _text("lane", "The lane driven."),
    _number("from_m", "The lower measure on the route."),
    _number("to_m", "The higher measure on the route."),
]
_TIME = pa.timestamp("us", "UTC")
_DATE = _column("survey_date", pa.date32(), "The day of the drive, if known.")
_DRIVE = [
    _number("along_from_m", "Where it starts in the distance driven, as `images.along_m`."),
    _number("along_to_m", "Where it ends in the distance driven."),
]
_FALLS = _column("measure_falls", pa.bool_(), "It was driven towards lower measures.")
_COVERAGE = _number("coverage", "The share of its area that was seen, 0 to 1.")
_SEVERITY = _text("severity", "`L`, `M` or `H`.")
_CONDITION = [
    *_ROAD,
    _DATE,
    _text("surface", "`asphalt` or `concrete`: the section's, else the survey's, else as the pictures show it."),
    _text("pavement", "The same, but `jrcp` or `crcp` for concrete that is stated to be reinforced."),
    _text("district", "From the agency's sections."),
    _text("road_class", "From the agency's sections."),
    _number("area_m2", "Length times lane width, less any verge that lies in the lane."),
    _number("seen_area_m2", "The pavement that usable frames showed. Densities are over this area."),
    _COVERAGE,
    _number("crack_pci", "ASTM D6433 PCI from cracks alone, 0 to 100. Null if unscored."),
    _text("rating", "Of `pci`: Good, Satisfactory, Fair, Poor, Very Poor, Serious or Failed."),
    _number("pci", "PCI from all that is known: cracks, patches, potholes and any observations. Null if unscored."),
    _text("pci_rating", "The same as `rating`."),
    _text(
        "pci_basis", "`inspected` if observations went into `pci` (of a section, in every scored unit), else `images`."
    ),
    _text("reason", "Why there is no score."),
    _text("main_distress", "The distress with the largest deduct from `pci`."),
    _number(
        "crack_length_m", "All cracks, those inside regions too. This and the extents are null if none of it was seen."
    ),
    _number("slabs", "Of jointed concrete: the slabs that were rated. Densities are over this count."),
    _number("crack_spacing_m", "Of concrete: the mean distance between cracks across the road. Null without any."),
    *(
        _number(f"{name}_{level}_{distress.unit}", f"Extent of {level}-severity {distress.title}.")
        for name, distress in FROM_IMAGES.items()
        for level in ("low", "medium", "high")
        if distress.graded
    ),
    _number("wheel_path_fatigue_m2", "Alligator area inside the two wheel paths."),
    _column("geometry", pa.binary(), "Its line in WGS 84 (WKB), or null without positions."),
]
_DEDUCT = [
    _UNIT,
    _text("distress", f"One of `{'`, `'.join(FROM_IMAGES)}`. Observations add the others."),
    _SEVERITY,
    _number("quantity", "Extent, in `quantity_unit`."),
    _text("quantity_unit", "`m`, `m2`, `count` or `slabs`."),
    _number(
        "density_pct",
        "100 x quantity / slabs; or / area, as the inch-pound curves take it: x 0.3048 for m, x 0.0929 for counts.",
    ),
    _number("deduct", "The deduct value. Null in a unit without a score."),
    _column("beyond_curve", pa.bool_(), "The density is past the curve's last point, whose value is held."),
]


def _placed(shape: str) -> list[pa.Field]:
    return [
        _UNIT.with_metadata({"description": "The sample unit that holds its middle."}),
        _SECTION,
        *_ROAD,
        *_DRIVE,
        _FALLS,
        _text("image", "The picture that shows its middle, as in `images`."),
        _column("geometry", pa.binary(), f"{shape} in WGS 84 (WKB), or null without positions."),
        _column(
            "road_geometry",
            pa.binary(),
            f"{shape} in metres (WKB): x is the measure; y is from the lane's centre, rightward as measures rise.",
        ),
    ]


SCHEMAS: dict[str, pa.Schema] = {
    "cracks": _table(
        "One crack on the road, however many frames or passes show it.",
        _text("crack_id", "Unique within the survey."),
        _text(
            "kind", "`longitudinal`, `transverse`, `diagonal` or `edge`; in a region, `alligator`, `block` or `patch`."
        ),
        _text("severity", "The D6433 class of most of its length; in a region, the region's class."),
        _number("length_m", "Along the centre line."),
        _number("area_m2", "Width times length."),
        _number("mean_width_mm", "From the grey levels across the centre line."),
        _number("max_width_mm", "The widest place, junctions apart."),
        _number("bounding_area_m2", "Of the smallest rectangle round it."),
        _number("mask_area_m2", "Area of its pixels in the mask."),
        _number("mask_width_mm", "Mask area over length."),
        _column("sealed", pa.bool_(), "Covered by sealant. The widths are then the band's."),
        _column("width_resolved", pa.bool_(), "False where the camera cannot resolve the width."),
        _text("pattern_id", "The `region_id` of the region that it lies in."),
        *_placed("Centre line"),
    ),
    "regions": _table(
        "An area distress on the road, however many frames or passes show it. One over 100 m long is cut in parts.",
        _text("region_id", "Unique within the survey."),
        _text("kind", "`alligator`, `block`, `patch` or `pothole`."),
        _text("severity", "The D6433 class of most of its area."),
        _number("area_m2", "The ground that it covers. Regions do not overlap."),
        _number("count", "How many potholes it counts as: 1, or 1 for each 0.5 m2. Null for the other kinds."),
        _number("crack_length_m", "The cracks inside it."),
        *_placed("Outline"),
    ),
    "slabs": _table(
        "A slab of jointed concrete. One over 9 m long is cut into equal parts by imaginary joints.",
        _text("slab_id", "Unique within the survey."),
        _text("ends", "`seen` if both of its cross joints were; else `inferred` or `imaginary`."),
        _number("length_m", "Between its cross joints."),
        _number("width_m", "Between the joints along the road, or else the edges of the lane."),
        _number("area_m2", "Of its outline."),
        _number("skew_deg", "How far its cross joints are from square; positive if their right end comes later."),
        _COVERAGE,
        _column("pieces", pa.int64(), "Into how many its cracks divide it. Null if too little was seen to rate it."),
        _text("distresses", "Those below, such as `linear_cracking M, patching_small L`; `none`; or null if unrated."),
        *(
            _text(name, f"The severity of its {FROM_IMAGES[name].title}, or null.")
            for name in (*SLAB_CRACKING, *SLAB_PATCHING)
        ),
        _column("cracked_across", pa.bool_(), "A crack crosses half of its width or more, as HPMS counts it."),
        *_placed("Outline"),
    ),
    "corrections": _table(
        "A reviewer's change. One that is undone, or whose pictures are gone, has the place at which it was made.",
        _text("correction_id", "Names it, for undoing it."),
        _text("action", "`remove`, `regrade`, `add` or `exclude`."),
        _text("crack_id", "The crack that it was made on, by the id which that then had."),
        _text("region_id", "The same for a region."),
        _text("distress", "What was removed, or what it now is."),
        _text("severity", "`L`, `M`, `H` or `sealed`."),
        _number("quantity", "Its extent when it was made, in m, m2 or a count."),
        _text("note", "The reviewer's words."),
        _text("author", "Who made it."),
        _column("made_at", _TIME, "When."),
        _column(
            "matches", pa.bool_(), "False if what it is about is not there now, so it does nothing. Null if undone."
        ),
        _text("undone_by", "Who undid it."),
        _column("undone_at", _TIME, "When."),
        *_placed("Its line or outline"),
    ),
    "distresses": _table("A distress that the images show, at one severity in a sample unit.", *_DEDUCT),
    "units": _table(
        "A sample unit in a survey.",
        _UNIT,
        _SECTION,
        *_CONDITION,
        _number("machine_pci", "What `pci` is without the reviewers' corrections."),
        _number("allowed_deducts", "m: how many deducts count towards `crack_pci`."),
        _number("max_cdv", "The largest corrected deduct value: `crack_pci` is 100 less this."),
        _text(
            "flags",
            "Any of `short`, `long`, `off_network`, `driven_twice`, `widths_unreliable`, `beyond_curve`, "
            "`other_surface` (the pictures contradict the surface stated), `corrected` and `excluded`.",
        ),
        *_DRIVE,
    ),
    "sections": _table(
        "A management section in a survey: the area-weighted roll-up of its units.",
        _SECTION,
        _text("name", "From the agency's sections."),
        *_CONDITION,
        _column("unit_count", pa.int64(), "Sample units that the survey reached."),
        _number("scored_area_m2", "Area of the units that have a score: the weight of the section's scores."),
    ),
    "pci_distresses": _table(
        "A distress behind `pci`: the images' merged with the agency's observations.",
        *_DEDUCT,
        _text("source", "`images`, `observed`, or `both` where each gave a part."),
    ),
    "cdv_steps": _table(
        "A row of the D6433 worksheet for corrected deduct values.",
        _UNIT,
        _text("score", "`crack_pci` or `pci`."),
        _column("q", pa.int64(), "How many deducts are above 2 in this row."),
        _column("deducts", pa.list_(pa.float64()), "The deducts that count, largest first."),
        _number("total_deduct", "Their sum."),
        _number("cdv", "The corrected deduct value for that total and q."),
    ),
    "stretches": _table(
        "A length of the drive, within one unit, that was seen equally well. It ties frames to the road.",
        _UNIT,
        *_ROAD,
        *_DRIVE,
        _COVERAGE,
        _FALLS,
        _column("counted", pa.bool_(), "False where another pass of this survey answers for it, or it is excluded."),
    ),
    "crack_widths": _table(
        "Metres of crack in one width band in a sample unit, for work lists.",
        _UNIT,
        _SECTION,
        _text("kind", "As in `cracks`."),
        _column("sealed", pa.bool_(), "Already sealed."),
        _column("in_wheel_path", pa.bool_(), "In either wheel path."),
        _number("width_from_mm", "The band's lower limit, included."),
        _number("width_to_mm", "The band's upper limit; null for the widest."),
        _number("length_m", "Crack length in the band."),
    ),
    "r85": _table(
        "One kind of crack in one zone of an AASHTO R 85 summary section.",
        *_ROAD,
        _DATE,
        _column("zone", pa.int64(), "1 (inner edge) to 5; 2 and 4 are the wheel paths. Null for transverse cracks."),
        _text("kind", "`longitudinal`, `transverse`, `pattern` or `other`."),
        _COVERAGE,
        _number("length_m", "Extent. Null where too little of the zone was seen."),
        _number("area_m2", "Of `pattern` rows: the alligator and block area in the zone."),
        _number("mean_width_mm", "Severity: the mean width of the open cracks."),
    ),
    "hpms": _table(
        "HPMS cracking on a tenth of a mile: at most 0.11 mile, of one surface.",
        *_ROAD,
        _DATE,
        _text("surface", "As in `units`. A row ends where it changes."),
        _text("pavement", "As in `units`."),
        _COVERAGE,
        _number("wheel_path_length_m", "Of asphalt: the cracked length of the two wheel paths together."),
        _number("slabs", "Of jointed concrete: the slabs that were rated, without imaginary joints."),
        _number("cracked_slabs", "Those of them that are cracked across."),
        _column("cracking_percent", pa.int64(), "Of the area seen, or of the slabs. Null if unscored."),
        _text("rating", "Good, Fair or Poor."),
        _text("reason", "Why there is no `cracking_percent`."),
    ),
    "ltpp": _table(
        "An LTPP distress at one severity in a sample unit.",
        _UNIT,
        _text(
            "distress",
            "`fatigue`, `block`, `patch`, `edge`, `transverse`, `longitudinal_wheel_path` or "
            "`longitudinal_non_wheel_path`.",
        ),
        _SEVERITY,
        _number("quantity", "Extent, in `quantity_unit`."),
        _text("quantity_unit", "`m` or `m2`."),
        _column("count", pa.int64(), "Number of transverse cracks."),
    ),
}
