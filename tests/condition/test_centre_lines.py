import struct

import numpy as np
import pandas as pd
import pyarrow as pa
import pyogrio
import pyproj
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from crackkit import CrackkitError
from crackkit.locate.roads.files import read_network

ORIGIN = np.array([500_000, 5_540_000])  # in UTM 33 N, whose metres are true to 0.04 % here
NAN = float("nan")


def line(eastings, m_values=None):
    if m_values is None:
        return shapely.LineString([ORIGIN + np.array([east, 0]) for east in eastings]).wkb
    points = np.c_[ORIGIN[0] + np.array(eastings), np.full(len(eastings), ORIGIN[1]), m_values]
    return struct.pack("<BII", 1, 2002, len(points)) + points.astype("<f8").tobytes()


def joined(kind, *parts):
    return struct.pack("<BII", 1, kind, len(parts)) + b"".join(parts)


def written(path, lines, **columns):
    table = pa.table({"route": ["A"] * len(lines)} | columns | {"geometry": lines})
    pyogrio.write_arrow(table, path, geometry_name="geometry", geometry_type="Unknown", crs="EPSG:32633")
    return path


def measures_at(path, eastings, route="A"):
    """The measures that a route has at points along it."""
    network = read_network(path)
    points = network.vertices(np.flatnonzero(network.lines["route"] == route))
    east = pyproj.Transformer.from_crs(4326, 32633, always_xy=True).transform(*points.lonlat.T)[0] - ORIGIN[0]
    order = np.argsort(east)
    return approx(np.interp(eastings, east[order], points.measure_m[order]).tolist(), abs=0.7)


@pytest.mark.parametrize("name", ["a.gpkg", "a.gdb"])
@pytest.mark.parametrize("first_m", [None, 7000])
def test_an_arc_has_its_length_and_its_m_values(tmp_path, name, first_m):
    bend = np.array([(500, 0), (600, 100), (500, 200)]) + ORIGIN
    if first_m:
        arc = struct.pack("<BII", 1, 2008, 3) + np.c_[bend, [7500, 7657, 7814]].astype("<f8").tobytes()
        curve, kind = joined(2011, joined(2009, line([0, 500], [7000, 7500]), arc)), "Measured MultiLineString"
    else:
        arc = struct.pack("<BII", 1, 8, 3) + bend.astype("<f8").tobytes()
        curve, kind = joined(11, joined(9, line([0, 500]), arc)), "MultiLineString"
    table = pa.table({"route": ["A"], "geometry": [curve]})
    driver = "GPKG" if name == "a.gpkg" else "OpenFileGDB"
    kind = "Unknown" if driver == "GPKG" else kind
    pyogrio.write_arrow(
        table, tmp_path / name, driver=driver, geometry_name="geometry", geometry_type=kind, crs="EPSG:32633"
    )
    lines = read_network(tmp_path / name).lines
    assert [lines.from_m.min(), lines.to_m.max()] == approx(np.array([0, 814]) + (first_m or 0), abs=0.7)


@settings(derandomize=True, max_examples=15)
@given(st.permutations(range(4)), st.integers(0, 4), st.sampled_from([0, 30]), st.booleans())
def test_parts_may_be_stored_in_any_order(tmp_path_factory, order, turned, gap_m, gaps_measured):
    starts = np.arange(4) * (250 + gap_m)
    parts = [line([starts[part], starts[part] + 250][:: -1 if part == turned else 1]) for part in order]
    true = 5000 + (starts if gaps_measured else np.arange(4) * 250)
    path = tmp_path_factory.mktemp("parts") / "a.gpkg"
    written(path, [joined(5, *parts)], from_m=[5000], to_m=[true[-1] + 250])
    assert measures_at(path, starts + 100) == (true + 100).tolist()


@pytest.mark.parametrize(
    "m_values",
    [
        [7000, NAN, 7200, 7300],
        [NAN, 7100, 7200, NAN],
        [7000, -1e39, 7200, 7300],
        [7000, 0, 0, 7300],
        [0, 7100, 7200, 7300],
        [7, 7.1, 7.2, 0],
    ],
    ids=str,
)
def test_gaps_in_m_values_are_filled(tmp_path, m_values):
    path = written(tmp_path / "a.gpkg", [line([0, 100, 200, 300], m_values)])
    assert measures_at(path, [0, 150, 300]) == [7000, 7150, 7300]


def test_a_leap_in_the_measure_neither_changes_its_unit_nor_stretches_the_road(tmp_path):
    path = written(tmp_path / "a.gpkg", [line([0, 300, 301, 600], [0, 300, 90_000, 90_299])])
    assert read_network(path).extents("A").tolist() == [[0, 300], [90_000, 90_299]]


@pytest.mark.parametrize("none", [0, NAN])
@pytest.mark.parametrize("held_as", ["M values", "attributes"])
def test_lines_without_measures_get_them_from_their_route_or_their_length(tmp_path, none, held_as):
    eastings = [[0, 200], [400, 200], [400, 600], [600, 700], [0, 500]]
    ends = [[9000, 8800], [none, none], [8600, 8400], [none, none], [none, none]]
    if held_as == "M values":
        path = written(tmp_path / "a.gpkg", list(map(line, eastings, ends)), route=list("AAAAB"))
    else:
        from_m, to_m = np.array(ends, float).T
        path = written(tmp_path / "a.gpkg", list(map(line, eastings)), route=list("AAAAB"), from_m=from_m, to_m=to_m)
    assert measures_at(path, [100, 300, 650]) == [8900, 8700, 8350]
    assert measures_at(path, [0, 500], "B") == [0, 500]


@pytest.mark.parametrize(
    ("lines", "columns", "message"),
    [
        ([line([0, 200], [0, 200]), line([300, 500], [0, 0])], {}, "feature 2: it lacks measures"),
        ([joined(5, line([0, 200]), line([400, 200]))], {"from_m": [0], "to_m": [400]}, "start is not known"),
        ([line([0, 5000], [0, 100])], {}, "M values are not distances"),
    ],
)
def test_measures_that_cannot_be_known_are_refused(tmp_path, lines, columns, message):
    with pytest.raises(CrackkitError, match=message):
        read_network(written(tmp_path / "a.gpkg", lines, **columns))


@pytest.mark.parametrize(
    ("columns", "start_m"),
    [
        ({"Begin_Poin": [10.0], "End_Point": [10.3108]}, 16093.4),
        ({"FROM_MEASU": [100], "TO_MEASURE": [600]}, 100),
        ({"FROM": ["High Street"], "TO": ["5th Avenue"]}, 0),
    ],
)
def test_a_shapefiles_headings(tmp_path, columns, start_m):
    assert measures_at(written(tmp_path / "a.shp", [line([0, 500])], **columns), [0]) == [start_m]


@pytest.mark.parametrize(
    ("route", "encoding", "stated"),
    [("Mühl\N{EN DASH}weg", "cp1252", False), ("Řípská", "UTF-8", False), ("Řípská", "cp1250", True)],
)
def test_a_shapefiles_encoding(tmp_path, route, encoding, stated):
    table = pa.table({"route": [route], "Größe": [1], "geometry": [line([0, 500], [100, 600])]})
    path = tmp_path / "a.shp"
    pyogrio.write_arrow(
        table, path, geometry_name="geometry", geometry_type="Unknown", crs="EPSG:32633", encoding=encoding
    )
    if not stated:
        path.with_suffix(".cpg").unlink()
    assert measures_at(path, [0], route) == [100]


def test_geojson_saved_by_windows(layer):
    path = layer(([(0, 0), (600, 0)], {"route": "Mühlenweg"}))
    path.write_text(path.read_text("utf-8"), "cp1252")
    assert read_network(path).lines["route"].tolist() == ["Mühlenweg"]


def test_kml_with_folders_and_labels(typed):
    road, pin = (
        "<LineString><coordinates>14,50,0 14.01,50,0</coordinates></LineString>",
        "<Point><coordinates>14,50</coordinates></Point>",
    )
    span = "<TimeSpan><begin>2020-01-01</begin></TimeSpan>"
    marks = {"A": span + road, "B": f"<MultiGeometry>{pin}{road}</MultiGeometry>", "depot": pin}
    folders = "".join(
        f"<Folder><name>{name}s</name><Placemark><name>{name}</name>{mark}</Placemark></Folder>"
        for name, mark in marks.items()
    )
    lines = read_network(
        typed(f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{folders}</Document></kml>', "a.kml")
    ).lines
    assert lines[["route", "to_m"]].round().values.tolist() == [["A", 717], ["B", 717]]


def test_sections_in_a_workbook(tmp_path):
    pd.DataFrame({"Section": ["007"], "Route": [12], "From (km)": [1.125], "To (km)": [2]}).to_excel(
        tmp_path / "a.xlsx"
    )
    sections = read_network(None, tmp_path / "a.xlsx").sections
    assert sections[["section_id", "route", "from_m", "to_m"]].values.tolist() == [["007", "12", 1125, 2000]]


def test_a_sections_lane_is_the_surveys_however_either_is_spelt(typed):
    network = read_network(None, typed("section_id,route,from_m,to_m,lane\n1,A1,0,200,Lane 1\n2,A1,0,200,2.0\n"))
    assert [network.sections_on("A1", "increasing", lane)[0].tolist() for lane in ("01", "2")] == [[0], [1]]


def test_concrete_under_an_unknown_heading_of_a_layer_is_not_passed_over(tmp_path):
    path = written(tmp_path / "a.gpkg", [line([0, 500])], section=["1"], from_m=[0], to_m=[500], kind=["PCC"])
    with pytest.raises(CrackkitError, match="looks like a surface"):
        read_network(None, path)
