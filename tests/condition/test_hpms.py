"""HPMS and geometry, from centre lines through the real joining and classing of cracks."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shapely
from pytest import approx

from crackkit.assemble.areas import NO_AREAS
from crackkit.assemble.crack_tables import tables_of
from crackkit.assemble.seams import Footprints
from crackkit.assemble.segments import Segments
from crackkit.condition.scoring import score_survey
from crackkit.condition.settings import ScoringSettings
from crackkit.locate.roads.files import read_network

MILE_M = 1609.344
WHEEL_PATHS = [[(0, -0.9), (20, -0.9)], [(0, 0.9), (20, 0.9)]]


def joined(paths):
    """Lines of (along_m, across_m), which are connected where they cross."""
    noded = shapely.get_parts(shapely.node(shapely.MultiLineString(paths)))
    points, line = shapely.get_coordinates(shapely.segmentize(noded, 0.03), return_index=True)
    ends = np.column_stack([points[:-1] @ [1, 1j], points[1:] @ [1, 1j]])[np.diff(line) == 0]
    ones = np.ones(len(ends))
    segments = Segments(ends, 0 * ones, np.abs(ends[:, 1] - ends[:, 0]), 8 * ones, 8 * ones, ones < 0, ones > 0)
    return tables_of(segments, NO_AREAS, Footprints(ones, ones, ones, shapely.STRtree([shapely.box(0, -2, 20, 2)])))


def scored(road, paths):
    return score_survey("s1", road.info, road.placement, joined(paths), ScoringSettings())


def any_cracks(rng):
    """A crack along the road or at any angle, a row of cross cracks, or a net of any size of cell."""
    start, length, step = rng.uniform(0, 12), rng.uniform(1, 8), rng.choice([0.25, 0.45, 0.7, 2])
    left, right = np.sort(rng.uniform(-1.8, 1.8, 2))
    rungs = [[(at, left - 0.05), (at, right + 0.05)] for at in np.arange(start, start + length, step)]
    rails = [[(start, at), (start + length, at)] for at in np.arange(left, right, step)]
    return [rails[:1], [[(start, left), (start + length / 3, right)]], rungs, rungs + rails][rng.integers(4)]


def test_cross_cracks_that_make_blocks_of_wheel_path_cracks_do_not_mend_the_road(drive):
    road = drive(20, width_m=3.6)
    blocks = scored(road, WHEEL_PATHS + [[(at, -1.7), (at, 1.7)] for at in range(1, 20, 2)])
    assert "block" in blocks["cracks"]["kind"].to_pylist()
    assert blocks["hpms"]["cracking_percent"].to_pylist() == [55]
    assert scored(road, WHEEL_PATHS)["hpms"]["cracking_percent"].to_pylist() == [55]


def test_cross_cracks_that_wander_are_not_fatigue(drive):
    across = np.arange(-1.7, 1.7, 0.1)
    paths = [np.column_stack([at + 0.2 * across + 0.08 * np.sin(5 * across), across]) for at in range(1, 20, 4)]
    assert scored(drive(20), paths)["hpms"]["wheel_path_length_m"].to_pylist() == [0]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_more_cracking_never_improves_hpms(drive, seed):
    rng, road, paths, lengths = np.random.default_rng(seed), drive(20), [], []
    for _ in range(5):
        paths += any_cracks(rng)
        lengths += scored(road, paths)["hpms"]["wheel_path_length_m"].to_pylist()
    # A new junction cuts a crack into other pieces, so the place where it leaves a wheel path may move by one.
    assert (np.maximum.accumulate(lengths) - lengths).max() < 0.25
    assert lengths[-1] > lengths[0]


def test_sections_break_where_the_surface_changes_and_nowhere_else(drive, typed):
    rows = "1,A1,0,100,AC\n2,A1,100,150,AAC\n3,A1,150,170,PCC\n4,A1,170,322,\n"
    network = read_network(None, typed("section_id,route,from_m,to_m,surface\n" + rows))
    hpms = drive(322, chainage=[(0, 0, 1)], width_m=3.6576).crack((170, 0.9), (322, 0.9)).score(network).hpms
    assert hpms[["from_m", "to_m"]].values.tolist() == [[0, 150], [150, 170], [170, 322]]
    assert hpms.cracking_percent.tolist() == approx([0, 0, 27])


@pytest.mark.parametrize(("start_m", "length_m"), [(146, 190), (150, 180), (0, 176), (146, 350), (10, 165)])
def test_no_section_passes_eleven_hundredths_of_a_mile(drive, start_m, length_m):
    hpms = drive(length_m, chainage=[(0, start_m, 1)]).score().hpms
    assert (hpms.to_m - hpms.from_m).max() <= 0.11 * MILE_M
    assert (hpms.to_m - hpms.from_m).sum() == approx(length_m)


def published_shapes(tables):
    columns = [table[name] for table in tables.values() for name in table.schema.names if name.endswith("geometry")]
    return shapely.from_wkb(pd.Series(pa.chunked_array(columns)).dropna())


def test_a_tiny_loop_on_a_long_crack_is_a_valid_line(drive):
    paths = [[(0, 0.9), (5, 0.9), (20, 0.9)], [(5, 0.9), (5.002, 0.902), (4.998, 0.902), (5, 0.9)]]
    assert shapely.is_valid(joined(paths).cracks.geometry).all()
    shapes = published_shapes(scored(drive(20, way=[(0, 0), (20, 0)]), paths))
    assert len(shapes) == 4 and shapely.is_valid(shapes).all()


@pytest.mark.parametrize("chainage", [None, [(0, 0, 1), (60, 0, 1)]])
def test_a_stored_crack_with_a_part_of_no_length_is_published_without_it(drive, chainage):
    road = drive(120, way=[(0, 0), (120, 0)], chainage=chainage).crack((40, 0), (70, 0))
    parts = [[(40, 0), (70, 0)], [(45, 0), (45, 0)], [(60, 1), (65, 1)]]
    road.cracks[0]["geometry"] = shapely.MultiLineString(parts)
    shapes = published_shapes(road.score().arrow)
    assert shapely.is_valid(shapes).all()
    assert {shape.geom_type for shape in shapes} <= {"LineString", "MultiLineString"}


def test_a_unit_whose_positions_stand_still_has_no_line(drive):
    scored = drive(180, way=[(0, 0), (60, 0)]).crack((150, -1), (150, 1)).score()
    assert scored.units.geometry.notna().tolist() == [True, False, False]
    assert shapely.is_valid(published_shapes(scored.arrow)).all()
