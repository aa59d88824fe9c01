"""Centre lines and sections from the files that agencies keep: GeoJSON, GeoPackage, shapefiles and CSV."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyogrio
import shapely

from crackkit.errors import CrackkitError
from crackkit.survey.network import LINE_COLUMNS, NO_NETWORK, SECTION_COLUMNS, SNAP_M, Network
from crackkit.survey.network_columns import DIRECTION, MEASURES, ROUTE, directions_of, measures_of
from crackkit.survey.network_measures import join_routes, spread_measures
from crackkit.survey.network_segments import Segments
from crackkit.typed import Table, heading_key, read_table

_LINE_HEADINGS = {"route": [*ROUTE, "name", "street", "id", "objectid", "fid"], "one_way": [], **MEASURES}
_SECTION_HEADINGS = {
    "section_id": ["section", "section_ref", "section_no", "sect_id", "id"],
    "route": ROUTE,
    "direction": DIRECTION,
    "lane": [],
    "surface": ["surface_type", "pavement", "pavement_type"],
    "name": ["section_name", "description"],
    "district": ["region"],
    "road_class": ["class", "functional_class"],
    **MEASURES,
}
_ONE_WAY = dict.fromkeys(["yes", "y", "true", "1", "ft"], 1) | dict.fromkeys(["-1", "reverse", "tf"], -1)
_SURFACES = dict.fromkeys(["ac", "hma", "bituminous", "flexible"], "asphalt") | dict.fromkeys(
    ["pcc", "jcp", "jpcp", "crcp", "rigid"], "concrete"
)
# How far a section's own line may be drawn from the centre line.
_SECTION_WITHIN_M = 20.0


class _Features(Table):
    """The attributes of a map layer, read as a typed table is."""

    def error(self, line: int, problem: str) -> CrackkitError:
        return CrackkitError(f"{self.path}, feature {line}: {problem}")


def read_network(centrelines: Path | str | None = None, sections: Path | str | None = None) -> Network:
    """Sections alone serve surveys that give their route and chainage; centre lines also place those with GPS."""
    lines, measured = (NO_NETWORK.lines, True) if centrelines is None else _read_lines(Path(centrelines))
    network = Network(lines, NO_NETWORK.sections)
    return network if sections is None else Network(lines, _read_sections(Path(sections), network, measured))


def _read_layer(path: Path, headings: Mapping[str, Sequence[str]], layer_word: str) -> tuple[Table, pd.Series]:
    """A layer's attributes, and its lines in WGS 84, by feature number."""
    if not path.exists():
        raise CrackkitError(f"{path}: no such file. Check the path.")
    try:
        layers = [name for name, kind in pyogrio.list_layers(path) if kind and ("Line" in kind or kind == "Unknown")]
        if len(layers) > 1:
            layers = [name for name in layers if ("section" in name.lower()) == (layer_word == "sections")] or layers
        if len(layers) != 1:
            found = ", ".join(layers) or "none"
            raise CrackkitError(f"{path}: expected one layer of lines, found {found}. Save the {layer_word} alone.")
        layer = geopandas.read_file(path, layer=layers[0], force_2d=True, on_invalid="ignore")
    except (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError) as error:
        raise CrackkitError(
            f"{path}: it cannot be read as GeoJSON, GeoPackage or a shapefile. Export it again."
        ) from error
    if layer.empty:
        raise CrackkitError(f"{path}: the layer is empty. Export the {layer_word} again.")
    if layer.crs is None:
        raise CrackkitError(f"{path}: no coordinate system is given. Save it with one (a shapefile's .prj).")
    layer = layer.to_crs(4326).set_axis(range(1, len(layer) + 1))
    if not (np.abs(layer.total_bounds) <= [180, 90, 180, 90]).all():
        raise CrackkitError(f"{path}: its coordinates do not fit its coordinate system. Save it with the right one.")

    keys = {heading_key(heading): heading for heading in layer.columns}
    found = {
        name: [keys[key] for key in map(heading_key, [name, *known]) if key in keys] for name, known in headings.items()
    }
    spelt = {name: choices[0] for name, choices in found.items() if choices}
    cells = {
        name: layer[heading].convert_dtypes().astype("str").fillna("").str.strip() for name, heading in spelt.items()
    }
    table = _Features(path, pd.DataFrame(cells, layer.index), spelt, ",")
    lines = layer.geometry.make_valid()
    is_line = lines.geom_type.isin(["LineString", "MultiLineString"]) & ~lines.is_empty
    if not is_line.any():
        raise CrackkitError(f"{path}: it holds no lines. Export the {layer_word} as lines.")
    # Repairing a line would also cut it where it crosses itself, so the original is kept.
    return _Features(path, table.cells[is_line], spelt, ","), pd.Series(layer.geometry[is_line], dtype=object)


def _read_lines(path: Path) -> tuple[pd.DataFrame, bool]:
    """The lines, and whether their measures are the agency's own."""
    table, geometry = _read_layer(path, _LINE_HEADINGS, "centre lines")
    route = table.text("route")
    route = route.mask(route == "", "line " + route.index.astype(str))
    one_way = table.text("one_way").str.lower().map(_ONE_WAY).fillna(0).astype(int)
    features = pd.DataFrame({"route": route, "one_way": one_way, "geometry": geometry})
    measures = measures_of(table)
    lines = join_routes(features) if measures is None else spread_measures(table, features, *measures)
    return lines[LINE_COLUMNS], measures is not None


def _read_sections(path: Path, network: Network, lines_measured: bool) -> pd.DataFrame:
    if path.suffix.lower() in (".csv", ".tsv", ".txt"):
        table, geometry = read_table(path, _SECTION_HEADINGS, required=["section_id", "route"]), None
    else:
        table, geometry = _read_layer(path, _SECTION_HEADINGS, "sections")
    if "section_id" not in table or not len(table):
        raise CrackkitError(f"{path}: no sections. Expected rows of section_id, route, from_m and to_m.")
    sections = pd.DataFrame({column: table.text(column) for column in SECTION_COLUMNS if column not in MEASURES})
    surface = sections["surface"].str.lower()
    sections = sections.assign(
        section_id=table.text("section_id", required=True),
        direction=directions_of(table),
        surface=surface.replace(_SURFACES),
    )
    if (measures := measures_of(table)) is not None and "route" in table:
        sections = sections.assign(from_m=np.minimum(*measures), to_m=np.maximum(*measures))
        _check_on_routes(table, sections, network)
        if not lines_measured:
            in_pieces = sections["route"].map(
                {route: len(network.extents(route)) > 1 for route in set(sections["route"])}
            )
            table.refuse(in_pieces, "route", "has centre lines that do not join up. Give the lines from_m and to_m.")
    elif geometry is not None and len(network.lines):
        sections = _locate(table, sections, geometry, network)
    else:
        raise CrackkitError(
            f"{path}: no route, from_m and to_m. Add them, or give the sections as lines with the centre lines."
        )
    _check_apart(table, sections)
    return sections.mask(sections == "").reset_index(drop=True)[SECTION_COLUMNS]


def _check_on_routes(table: Table, sections: pd.DataFrame, network: Network) -> None:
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


def _locate(table: Table, sections: pd.DataFrame, geometry: pd.Series, network: Network) -> pd.DataFrame:
    """The routes and measures that each section's line runs along."""
    located = []
    for feature, line in geometry.items():
        segments = Segments.near(network, shapely.get_coordinates(shapely.segmentize(line, 1e-3)))
        parts = shapely.get_parts(shapely.segmentize(shapely.transform(line, segments.to_plane), 2.0))
        points, part = shapely.get_coordinates(parts, return_index=True)
        steps = np.diff(points, axis=0)[part[1:] == part[:-1]]
        feet = segments.feet(points[:-1][part[1:] == part[:-1]] + steps / 2, _SECTION_WITHIN_M)
        half_step = np.hypot(*steps.T)[feet["point"]] / 2
        alongside = np.abs((steps[feet["point"]] * segments.heading[feet["segment"]]).sum(axis=1)) > 1.6 * half_step
        feet = feet.assign(from_m=feet["measure_m"] - half_step, to_m=feet["measure_m"] + half_step)[alongside]
        nearest = feet.sort_values("distance_m").drop_duplicates("point")
        spans = nearest.groupby(segments.route[nearest["segment"]]).agg({"from_m": "min", "to_m": "max"}).round(1)
        if spans.empty:
            raise table.error(feature, "it runs along no centre line. Check that both files are of the same roads.")
        length = spans["to_m"] - spans["from_m"]
        spans = spans[length >= min(length.max(), 2 * SNAP_M)]
        located.append(spans.assign(route=spans.index).set_axis([feature] * len(spans)))
    return sections.drop(columns="route").join(pd.concat(located))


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
