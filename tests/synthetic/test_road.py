from itertools import pairwise

import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
import simplejpeg
from hypothesis import given, settings
from hypothesis import strategies as st

from crackkit.scale import Scale
from crackkit.synthetic.drive import positions_of, write_survey
from crackkit.synthetic.ground import window
from crackkit.synthetic.road import CONDITIONS, cracked_road

COARSE = Scale(4.0, 4.0)


def picture(path):
    return simplejpeg.decode_jpeg(path.read_bytes(), "GRAY")[..., 0].astype(float)


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from(list(CONDITIONS)), st.floats(1, 19))
def test_distresses_lie_apart_in_the_lane_and_add_up_over_stretches(seed, condition, cut_m):
    road = cracked_road(seed, 20, condition)
    shapes = [feature.shape for feature in road.features]
    assert all(shapely.box(-1.8, -20, 1.8, 0).contains(shape) for shape in shapes)
    assert all(first.distance(second) > 0.3 for first, second in pairwise(shapes))
    parts = road.distresses(0, cut_m).quantity.sum() + road.distresses(cut_m).quantity.sum()
    assert parts == pytest.approx(road.distresses().quantity.sum())
    lengths = road.crack_length_m(0, cut_m) + road.crack_length_m(cut_m)
    assert lengths == pytest.approx(sum(crack.length_m for crack in road.cracks()))


def test_overlapping_windows_show_the_same_ground():
    road = cracked_road(1, 20, "poor")
    assert np.array_equal(window(road, COARSE, 7.0, 500)[:250], window(road, COARSE, 8.0, 500)[250:])


def test_cracks_are_dark_where_the_truth_says():
    road = cracked_road(2, 20, "satisfactory")
    grey = window(road, COARSE, 0.0, 5000)
    for crack in road.cracks():
        columns, rows = ((crack.points_m + np.array([1.8, 20])) * 250).astype(int).T
        assert grey[rows, columns].mean() < 0.6 * np.median(grey)


def test_a_drive_in_reverse_sees_the_road_turned_round(tmp_path):
    road = cracked_road(3, 6, "poor")
    there = write_survey(road, tmp_path / "there", mm_per_px=4)
    back = write_survey(road, tmp_path / "back", mm_per_px=4, reverse=True)
    assert pd.read_csv(back / "frames.csv").chainage_m.tolist() == [6, 4, 2]
    assert np.abs(picture(there / "images/00002.jpg") - picture(back / "images/00000.jpg")[::-1, ::-1]).mean() < 4


def test_a_stop_repeats_a_position_and_the_last_frame_ends_with_the_road(tmp_path):
    folder = write_survey(cracked_road(3, 6), tmp_path, mm_per_px=8, overlap=0.25, stop_at_m=3)
    assert pd.read_csv(folder / "frames.csv").chainage_m.tolist() == [0, 1.5, *[3] * 6, 4]


def test_positions_are_as_far_apart_as_their_chainages():
    assert pyproj.Geod(ellps="WGS84").line_length(*positions_of(np.arange(1501)).T) == pytest.approx(1500, rel=1e-3)
