import numpy as np
import pyarrow as pa
import pyogrio
import pytest
import shapely
from pytest import approx

from crackkit import CrackkitError
from crackkit.locate.roads.files import read_network
from crackkit.locate.roads.matching import match_drive
from crackkit.locate.roads.routes import RoadNetwork

EAST = [(0, 0), (600, 0)]
SECTIONS = "section_id,route,from_m,to_m,surface,district\n007,A1,0,200,,North\n008,A1,200,600,PCC,South\n"


def rows(table, *columns):
    return table[list(columns)].round(0).values.tolist()


def passes(road, network, noise_m=0.0):
    track = road.placement.track
    shaken = np.random.default_rng(0).normal(0, noise_m, (len(track), 2)) / [71_500, 111_200]
    track = track.assign(longitude=track.longitude + shaken[:, 0], latitude=track.latitude + shaken[:, 1])
    return [
        (one.route, approx(one.measure_m[0], abs=1.5), approx(one.measure_m[-1], abs=1.5))
        for one in match_drive(track, network, "own")
    ]


@pytest.mark.parametrize(("name", "crs"), [("lines.geojson", 4326), ("lines.gpkg", 5514), ("lines.shp", 3857)])
def test_any_format_and_projection_gives_true_measures(layer, typed, name, crs):
    network = read_network(layer((EAST, {"ROUTE": "A1"}), name=name, crs=crs), typed(SECTIONS))
    for kept in (network, RoadNetwork.from_table(network.to_table())):
        assert rows(kept.lines, "route", "from_m", "to_m") == [["A1", 0, 600]]
        assert rows(kept.sections, "section_id", "to_m", "district") == [["007", 200, "North"], ["008", 600, "South"]]


def test_m_values_are_the_measure_in_whatever_unit(drive, tmp_path):
    points = np.column_stack([drive.lonlat([(0, 0), (500, 0), (1000, 0), (2000, 0)]), [3.0, 3.3, 3.6, 4.25]])
    line = shapely.from_wkt(f"LINESTRING M ({', '.join(' '.join(map(str, point)) for point in points)})")
    table = pa.table({"route": ["I-5"], "geometry": [shapely.to_wkb(line, flavor="iso")]})
    pyogrio.write_arrow(table, tmp_path / "m.shp", geometry_name="geometry", geometry_type="Unknown", crs="EPSG:4326")
    miles = read_network(tmp_path / "m.shp").lines[["from_m", "to_m"]].to_numpy() / 1609.344
    assert miles == approx(np.array([[3.0, 3.6], [3.6, 4.25]]))


def test_a_routes_lines_are_joined_whatever_their_order_and_direction(layer):
    pieces = [[(300, 0), (200, 0)], [(300, 0), (600, 0)], [(0, 0), (200, 0)]]
    lines = read_network(layer(*[(piece, {"route": 12}) for piece in pieces])).lines
    assert rows(lines, "route", "from_m", "to_m") == [["12", 300, 200], ["12", 300, 600], ["12", 0, 200]]


def test_a_typed_route_is_the_networks_whatever_its_case_and_spaces(drive, layer, typed):
    road = drive(260, chainage=[(0, 0, 1)], route="a 1")
    units = road.score(read_network(layer((EAST, {"route": "A1"})), typed(SECTIONS))).units
    assert units[["route", "surface"]].drop_duplicates().values.tolist() == [["A1", "asphalt"], ["A1", "concrete"]]


def test_chainage_that_misses_its_centre_line_is_off_the_network(drive, layer):
    road = drive(60, chainage=[(0, 0, 1)])
    units = road.score(read_network(layer((EAST, {"route": "A1", "from_km": 12, "to_km": 12.6})))).units
    assert units[["route", "flags"]].values.tolist() == [["s1 (off network)", "off_network"]]


def test_a_misspelt_surface_column_does_not_leave_concrete_to_be_scored(typed):
    with pytest.raises(CrackkitError, match="Did you mean surface"):
        read_network(None, typed(SECTIONS.replace("surface", "surfce")))


def test_years_line_up_wherever_the_drive_begins(drive, layer):
    network = read_network(layer((EAST, {"route": "A1", "from_km": 12, "to_km": 12.6})))
    first, second = (
        drive(300, way=[(start, -2), (600, -2)]).crack((150 - start, 0), (170 - start, 0), 20).score(network)
        for start in (7, 95)
    )
    common = first.units.dropna(subset="crack_pci").merge(second.units.dropna(subset="crack_pci"), on="unit_id")
    assert common.unit_id.tolist() == [f"A1/increasing/1/{start}-{start + 60}" for start in (12120, 12180, 12240)]
    assert common.crack_pci_x.tolist() == common.crack_pci_y.tolist() == [83, 100, 100]
    assert second.units.coverage[0] == approx(25 / 60, abs=0.01)
    assert rows(second.cracks, "from_m", "to_m") == [[12150, 12170]]


@pytest.mark.parametrize("located_by", ["gps", "chainage", "chainage alone", "drawn sections"])
def test_sections_cut_units_and_set_the_surface(drive, layer, typed, located_by):
    sections = typed(SECTIONS)
    if located_by == "drawn sections":
        north, south = (
            {"section_id": "007", "district": "North"},
            {"section_id": "008", "surface": "PCC", "district": "South"},
        )
        sections = layer(([(0, 3), (200, 3)], north), ([(600, 3), (200, 3)], south), name="sections.gpkg")
    network = read_network(None if located_by == "chainage alone" else layer((EAST, {"route": "A1"})), sections)
    road = drive(300, chainage=[(0, 300, -1)]) if "chainage" in located_by else drive(300, way=[(300, 2), (0, 2)])
    scored = road.score(network)
    assert rows(scored.units, "from_m", "to_m") == [[0, 60], [60, 120], [120, 200], [200, 240], [240, 300]]
    assert rows(
        scored.sections.fillna({"crack_pci": -1}), "section_id", "direction", "surface", "district", "crack_pci"
    ) == [
        ["007", "decreasing", "asphalt", "North", 100],
        ["008", "decreasing", "concrete", "South", -1],
    ]
    assert scored.sections.coverage.tolist() == approx([1, 0.25], abs=0.01)
    if located_by != "chainage alone":
        ends = shapely.get_coordinates(shapely.from_wkb(scored.sections.geometry[1]))[[0, -1]]
        assert ends == approx(drive.lonlat([(200, 0), (600, 0)]), abs=3e-6)


def test_a_made_up_chainage_is_not_put_on_the_agencys_sections(drive, typed):
    assert rows(drive(60).score(read_network(None, typed(SECTIONS))).units, "section_id", "flags") == [
        ["s1 (off network)/0-60", "off_network"]
    ]


@pytest.mark.parametrize(("first_m", "placed_at_m"), [(102, 102), (0, 100)])
def test_chainage_is_kept_only_where_gps_bears_it_out(drive, layer, first_m, placed_at_m):
    road = drive(200, chainage=[(0, first_m, 1)], way=[(100, 0), (600, 0)]).crack((0, 0), (5, 0))
    assert rows(road.score(read_network(layer((EAST, {"route": "A1"})))).cracks, "from_m") == [[placed_at_m]]


def test_junctions_do_not_capture_a_noisy_drive_over_many_routes(drive, layer):
    streets = [([(0, at), (400, at)], {"route": f"row {at}"}) for at in (0, 100, 200)]
    streets += [([(at, 0), (at, 200)], {"route": f"column {at}"}) for at in (0, 100, 200, 300)]
    road = drive(750, way=[(20, 0), (300, 0), (300, 200), (100, 200), (100, 100)])
    assert passes(road, read_network(layer(*streets)), 3) == [
        ("row 0", 20, 300),
        ("column 300", 0, 200),
        ("row 200", 300, 100),
        ("column 100", 200, 130),
    ]


@pytest.mark.parametrize(("attributes", "north_m"), [({}, 6.5), ({"oneway": "yes"}, 11)])
def test_the_other_carriageway_does_not_capture_a_drive_that_lies_nearer_to_it(drive, layer, attributes, north_m):
    network = read_network(
        layer((EAST, {"route": "east"} | attributes), ([(600, 12), (0, 12)], {"route": "west"} | attributes))
    )
    assert passes(drive(500, way=[(50, north_m), (600, north_m)]), network, 3) == [("east", 50, 550)]


def test_a_hairpin_and_a_ring_keep_their_measure(drive, layer):
    hairpin = [(0, 0), (200, 0), (200, 15), (0, 15)]
    assert passes(drive(400, way=hairpin), read_network(layer((hairpin, {"route": "pass"}))), 3) == [("pass", 0, 400)]
    ring = [(0, 0), (100, 0), (100, 100), (0, 100), (0, 0)]
    assert passes(drive(300, way=ring[2:] + ring[1:2]), read_network(layer((ring, {"route": "ring"})))) == [
        ("ring", 200, 400),
        ("ring", 0, 100),
    ]


def test_a_block_driven_twice_is_counted_once(drive, layer):
    corners = [(0, 0), (120, 0), (120, 120), (0, 120), (0, 0), (120, 0)]
    network = read_network(layer(*[(corners[side : side + 2], {"route": f"side {side}"}) for side in range(4)]))
    scored = drive(600, way=corners).crack((10, 0), (30, 0)).crack((490, 0), (510, 0)).score(network)
    assert (len(scored.units), scored.cracks.length_m.tolist(), scored.units.crack_length_m.sum()) == (8, [20], 20)
    assert scored.units.coverage.tolist() == approx([1] * 8, abs=0.02)


def test_the_odometer_bridges_a_tunnel(drive, layer):
    road = drive(600, way=EAST).crack((300, 0), (310, 0))
    road.placement.track.loc[100:450, ["longitude", "latitude"]] = np.nan
    scored = road.score(read_network(layer((EAST, {"route": "A1"}))))
    assert rows(scored.cracks, "route", "from_m") == [["A1", 300]]
    assert shapely.get_coordinates(shapely.from_wkb(scored.cracks.geometry[0]))[0] == approx(
        drive.lonlat([(300, 0)])[0], abs=3e-6
    )


def test_road_off_the_network_is_kept_apart(drive, layer):
    network = read_network(layer((EAST, {"route": "A1"})))
    scored = drive(500, way=[(400, 0), (900, 0)], route=None).crack((400, 0), (410, 0)).score(network)
    assert rows(scored.sections, "route", "to_m", "crack_length_m") == [["A1", 600, 0], ["s1 (off network)", 500, 10]]
    assert scored.units.seen_area_m2.sum() == approx(500 * 3.75, abs=0.1)
    elsewhere = drive(60, way=[(0, 5000), (60, 5000)], route=None).score(network)
    assert rows(elsewhere.units, "route", "flags") == [["s1", "off_network"]]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("9,A1,150,300", "line 3: section 9 overlaps 8"),
        ("9,A01,200,300", 'route "A01" is not among the centre lines'),
        ("9,A1,12000,12300", "lies beyond its route"),
        ("9,A1,300,300", "has no length"),
        ("9,A1,200,", "is not a number"),
    ],
)
def test_a_bad_section_is_named(layer, typed, row, message):
    with pytest.raises(CrackkitError, match=message):
        read_network(layer((EAST, {"route": "A1"})), typed(f"section_id,route,from_m,to_m\n8,A1,0,200\n{row}\n"))


def test_measures_in_the_wrong_unit_are_refused(layer, typed):
    with pytest.raises(CrackkitError, match=r"feature 1: its measures span 0\.6 m"):
        read_network(layer((EAST, {"route": "A1", "from": 0, "to": 0.6})))
    with pytest.raises(CrackkitError, match="head them from_km"):
        read_network(None, typed("section,route,from,to\n1,A1,0,0.6\n"))


def test_sections_by_measure_need_a_route_that_joins_up(layer, typed):
    with pytest.raises(CrackkitError, match="do not join up"):
        read_network(layer((EAST, {"route": "A1"}), ([(700, 0), (900, 0)], {"route": "A1"})), typed(SECTIONS))


def test_files_that_are_not_centre_lines_are_refused(layer, typed):
    with pytest.raises(CrackkitError, match="cannot be read"):
        read_network(typed("{", "broken.geojson"))
    shapefile = layer((EAST, {"route": "A1"}), name="lines.shp", crs=5514)
    shapefile.with_suffix(".prj").unlink()
    with pytest.raises(CrackkitError, match="no coordinate system"):
        read_network(shapefile)
