from dataclasses import replace

import cv2
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from crackkit.assemble import joining
from crackkit.measure import lines_table, measure_frame
from crackkit.scale import Scale
from crackkit.synthetic.cracks import crack_along, crack_net, ragged_crack

SEAMS = {
    "abutting": {"rows": [400]},
    "overlapping": {"rows": [400], "overlap": 40},
    "placed too far": {"rows": [400], "overlap": 40, "sway_m": 0.015},
    "placed too near": {"rows": [400], "overlap": 40, "sway_m": -0.015},
    "two cameras": {"rows": [270, 400], "columns": [400], "overlap": 20},
}


@pytest.fixture
def rng():
    return np.random.default_rng(4)


def test_a_crack_lies_where_it_was_drawn(survey, rng):
    road = survey([crack_along(rng, [(0.5, 2.1), (0.5, 0.1)], 15, wander=0, ragged=0)], rows=[300])
    (crack,) = road.cracks.itertuples()
    assert crack.geometry.bounds == pytest.approx((0.3, 0.5, 2.3, 0.5), abs=0.01)
    assert (crack.length_m, crack.mean_width_mm, crack.area_m2) == pytest.approx((2, 15, 0.03), rel=0.05)
    assert crack.bounding_area_m2 == pytest.approx(0.03, rel=0.2)
    assert (crack.kind, crack.sealed, crack.width_resolved) == ("longitudinal", False, True)
    assert road.pieces.length_m.max() <= 0.25
    assert (road.pieces.length_m.sum(), road.pieces.along_extent_m.sum()) == pytest.approx(
        (crack.length_m, 2), rel=0.01
    )


@pytest.mark.parametrize("seams", SEAMS)
@pytest.mark.parametrize(("width_mm", "wander"), [(8, 0.3), (20, 0.15), (20, 1), (80, 0.5)])
def test_a_crack_that_wanders_along_a_seam_is_counted_once(survey, rng, seams, width_mm, wander):
    drawn = crack_along(rng, [(0.1, 1.2), (2.3, 1.2)], width_mm, wander=wander)
    (crack,) = survey([drawn], **SEAMS[seams]).cracks.itertuples()
    assert crack.kind == "transverse"
    assert crack.length_m == pytest.approx(drawn.length_m, rel=0.03)
    assert crack.mean_width_mm == pytest.approx(drawn.mean_width_mm, rel=0.12)


@settings(max_examples=12)
@given(st.integers(0, 180), st.integers(200, 600), st.integers(200, 600), st.sampled_from([0, 30]))
def test_any_crack_is_one_wherever_the_seams_fall(survey, degrees, row, column, overlap):
    reach = np.array([np.sin(np.radians(degrees)), np.cos(np.radians(degrees))])
    drawn = ragged_crack(np.random.default_rng(degrees), 1.2 - reach, 1.2 + reach, 12)
    (crack,) = survey([drawn], rows=[row], columns=[column], overlap=overlap).cracks.itertuples()
    assert crack.length_m == pytest.approx(drawn.length_m, rel=0.03)
    assert crack.angle_deg == pytest.approx(min(degrees, 180 - degrees), abs=5)


def test_ground_that_no_frame_answers_for_has_no_cracks(survey, rng):
    drawn = crack_along(rng, [(1, 0.1), (1, 2.3)], 12, wander=0)
    road = survey([drawn], rows=[300, 500], overlap=40, skip=["1-0"])
    assert road.cracks.length_m.tolist() == pytest.approx([0.8, 0.8], abs=0.01)


def test_cracks_that_cross_keep_their_kinds_and_their_twigs(survey, rng):
    paths = [[(1, 0.1), (1, 2.3)], [(0.1, 0.6), (2.3, 0.6)], [(1, 1.2), (2, 2.2)], [(1, 1.8), (0.8, 1.8)]]
    cracks = survey([crack_along(rng, path, 10, wander=0) for path in paths]).cracks
    expected = {"longitudinal": 2.4, "transverse": 2.2, "diagonal": 1.41}
    assert len(cracks) == 3
    assert dict(zip(cracks.kind, cracks.length_m, strict=True)) == pytest.approx(expected, abs=0.03)


def test_a_sealed_crack_is_marked(survey, rng):
    road = survey([replace(ragged_crack(rng, (1, 0.1), (1, 2.3), 80), sealed=True)], rows=[400])
    assert road.cracks.sealed.tolist() == [True] and road.pieces.sealed.all()


@pytest.mark.parametrize(("cell_m", "kind"), [(0.08, "alligator"), (0.25, "alligator"), (0.7, "block")])
def test_a_net_across_frames_is_one_area(survey, rng, cell_m, kind):
    box = (0.15, 0.15, 2.25, 2.25) if kind == "block" else (0.6, 0.4, 1.8, 2.0)
    drawn = crack_net(rng, box, cell_m, 7)
    road = survey(drawn, **SEAMS["two cameras"])
    (net,) = road.patterns.itertuples()
    assert (net.kind, road.cracks.kind.tolist(), road.cracks.pattern_id.tolist()) == (kind, [kind], [net.pattern_id])
    assert net.area_m2 == pytest.approx(shapely.box(*box).area, rel=0.12)
    assert net.cell_m == pytest.approx(cell_m, abs=0.04)
    assert net.crack_length_m == pytest.approx(sum(crack.length_m for crack in drawn), rel=0.05)


def test_the_half_open_cells_at_a_nets_edge_are_affected_too(survey, rng):
    steps = np.arange(0.5, 2, 0.2)
    paths = [[(0.4, at), (2, at)] for at in steps] + [[(at, 0.4), (at, 2)] for at in steps]
    road = survey([crack_along(rng, path, 7, wander=0.3) for path in paths])
    assert road.patterns.area_m2.tolist() == pytest.approx([1.6**2], rel=0.08)


def test_a_crack_that_runs_out_of_a_net_is_split_there(survey, rng):
    road = survey([*crack_net(rng, (0.5, 0.2, 1.5, 1.2), 0.2, 7), crack_along(rng, [(1, 1.2), (1, 2.3)], 7, wander=0)])
    assert road.cracks.kind.tolist() == ["longitudinal", "alligator"]
    assert (road.cracks.length_m[0], road.patterns.area_m2[0]) == pytest.approx((1.1, 1.0), rel=0.07)


def test_one_loop_is_no_net(survey, rng):
    paths = [[(1, 0.1), (1, 2.3)], [(1, 1), (1.2, 1.15), (1, 1.3)]]
    assert survey([crack_along(rng, path, 7, wander=0) for path in paths]).patterns.empty


def test_the_size_of_the_parts_changes_nothing(survey, rng, monkeypatch):
    drawn = [ragged_crack(rng, (0.2, 0.2), (2, 0.3), 9), *crack_net(rng, (0.5, 1.2, 1.5, 2.2), 0.25, 7)]
    whole = survey(drawn, rows=[400])
    monkeypatch.setattr(joining, "_PART_SEGMENTS", 1)
    for name, table in vars(survey(drawn, rows=[400])).items():
        pd.testing.assert_frame_equal(table, getattr(whole, name))


def test_a_sound_road_gives_empty_tables_with_the_same_columns(survey, rng):
    cracked = survey(crack_net(rng, (0.1, 0.1, 0.8, 0.8), 0.2, 7), side_m=0.9)
    for name, table in vars(survey([], side_m=0.9)).items():
        assert table.empty and table.dtypes.equals(getattr(cracked, name).dtypes)


@pytest.mark.filterwarnings("error")
@settings(max_examples=15)
@given(st.integers(0, 10_000), st.floats(0.01, 0.6), st.floats(1, 6))
def test_one_frame_of_any_tangle_keeps_its_length(seed, share, grain_px):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).random((200, 200)), (0, 0), grain_px)
    found = measure_frame(np.pad(noise < np.quantile(noise, share), 20).astype(np.uint8), Scale(5, 5))
    frame = pd.DataFrame({"image": ["a"], "along_m": 90_000, "left_m": -0.6, "length_m": 1.2, "width_m": 1.2})
    seen = frame.assign(along_from_m=90_000, along_to_m=90_001.2, across_from_m=-0.6, across_to_m=0.6)
    road = joining.join_cracks(lines_table({"a": found.lines}), frame, seen)
    for table in (road.cracks, road.pieces):
        assert table.length_m.sum() == pytest.approx(found.totals["crack_length_m"], rel=1e-4)
    assert road.cracks.drop(columns=["pattern_id", "angle_deg"]).notna().all(axis=None)
    assert not shapely.is_empty(road.cracks.geometry).any()
    assert shapely.union_all(road.patterns.geometry).area == pytest.approx(road.patterns.area_m2.sum(), abs=0.01)
