import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from crackkit.labels import OPEN, SEALED
from crackkit.measure import LINES_SCHEMA, lines_table, measure_frame
from crackkit.scale import Scale

ONE_MM = Scale(1, 1)
angles, seeds = st.floats(0, np.pi), st.integers(0, 10_000)


def band(*paths, width, scale=ONE_MM, cap="flat", side=400):
    """A mask of paths that are given as complex millimetres from its middle."""
    lines = shapely.multilinestrings([shapely.linestrings(np.real(path), np.imag(path)) for path in paths])
    shape = lines.buffer(width / 2, cap_style=cap)
    shapely.prepare(shape)
    x, y = (np.arange(0.37, side, step) - side / 2 for step in scale)
    return shapely.contains_xy(shape, x, y[:, None]).astype(np.uint8) * OPEN


def length_mm(mask, scale=ONE_MM):
    return 1000 * measure_frame(mask, scale).totals["crack_length_m"]


@given(angles, st.floats(6, 20), st.sampled_from([ONE_MM, Scale(1, 2), Scale(2, 1)]), st.sampled_from([0, 15]))
def test_a_band_has_its_length_and_width_at_any_angle(angle, width, scale, swing):
    along = np.linspace(-150, 150, 200)
    path = (along + 1j * swing * np.sin(along / 35)) * np.exp(1j * angle)
    mask = band(path, width=width, scale=scale)
    totals, true_mm = measure_frame(mask, scale).totals, np.abs(np.diff(path)).sum()
    assert totals["crack_count"] == 1
    assert 1000 * totals["crack_length_m"] == pytest.approx(true_mm, rel=0.02)
    assert totals["mean_width_mm"] == pytest.approx(1e6 * totals["mask_area_m2"] / true_mm, abs=0.15)


def test_a_round_end_is_not_counted_as_length():
    assert length_mm(band([-100 - 30j, 100 + 30j], width=20, cap="round")) == pytest.approx(abs(200 + 60j), abs=2)


@pytest.mark.parametrize("degrees", [10, 30, 45])
def test_a_band_that_leaves_the_picture_ends_at_its_edge(degrees):
    path = np.array([-400, 400]) * np.exp(1j * np.radians(degrees))
    assert length_mm(band(path, width=20)) == pytest.approx(400 / np.cos(np.radians(degrees)), rel=0.005)


@given(angles, st.floats(4, 20), st.sampled_from([(0, 40, 180, 220), (0, 90, 180, 270), (0, 150, 210), (0, 90, 180)]))
def test_a_junction_neither_loses_length_nor_adds_width(angle, width, arms):
    ends = 120 * np.exp(1j * (angle + np.radians(arms)))
    totals = measure_frame(band(*([-0.001 * end, end] for end in ends), width=width), ONE_MM).totals
    assert 1000 * totals["crack_length_m"] == pytest.approx(120 * len(arms), rel=0.02)
    assert totals["max_width_mm"] == pytest.approx(width, abs=1)


def test_a_bump_is_pruned_and_a_branch_is_kept():
    assert length_mm(band([-150, 150], [0, 16j], width=16)) == pytest.approx(300, abs=4)
    assert length_mm(band([-150, 150], [0, 16j], width=4)) == pytest.approx(316, abs=2)


def test_a_ring_is_as_long_as_its_middle():
    ring = cv2.circle(np.zeros((300, 300), np.uint8), (150, 150), 100, OPEN, 7)
    assert length_mm(ring) == pytest.approx(200 * np.pi, rel=0.005)


def test_a_single_pixel_is_a_crack_one_pixel_long():
    totals = measure_frame(np.pad(np.full((1, 1), OPEN, np.uint8), 3), Scale(2, 2)).totals
    assert (totals["crack_count"], totals["crack_length_m"]) == (1, pytest.approx(0.002, rel=0.05))


def test_an_empty_mask_is_zeros_with_null_widths():
    found = measure_frame(np.zeros((5, 5), np.uint8), ONE_MM)
    assert found.totals["crack_count"] == found.totals["crack_length_m"] == found.totals["crack_area_m2"] == 0
    assert found.totals["mean_width_mm"] is found.totals["max_width_mm"] is None
    assert lines_table({"a.jpg": found.lines}).equals(LINES_SCHEMA.empty_table())


def test_the_bounding_rectangle_turns_with_the_crack():
    totals = measure_frame(band([-100 - 100j, 100 + 100j], width=20), ONE_MM).totals
    assert totals["bounding_area_m2"] == pytest.approx(totals["mask_area_m2"], rel=0.1)


def test_sealed_length_follows_the_labels():
    mask = band([-150, 150], width=9)
    mask[:, :150][mask[:, :150] > 0] = SEALED
    assert measure_frame(mask, ONE_MM).totals["sealed_length_m"] == pytest.approx(0.1, abs=0.015)


def test_a_line_scan_frame_longer_than_opencv_can_remap():
    mask = np.zeros((40_000, 24), np.uint8)
    mask[100:39_900, 9:14] = OPEN
    totals = measure_frame(mask, ONE_MM).totals
    assert totals["crack_length_m"] == pytest.approx(39.8, abs=0.003)
    assert (totals["mean_width_mm"], totals["max_width_mm"]) == pytest.approx((5, 5), abs=0.05)


@pytest.mark.filterwarnings("error")
@given(seeds, st.integers(1, 60), st.integers(1, 60), st.floats(0.02, 1), st.sampled_from([ONE_MM, Scale(1, 4)]))
def test_any_mask_counts_its_components_and_measures_the_same_twice(seed, height, width, share, scale):
    rng = np.random.default_rng(seed)
    mask, grey = (rng.random((height, width)) < share).astype(np.uint8), rng.integers(0, 256, (height, width), np.uint8)
    found = measure_frame(mask, scale, grey)
    assert found.totals["crack_count"] == cv2.connectedComponents(mask)[0] - 1
    assert found.totals == measure_frame(mask, scale, grey).totals
    assert np.isfinite(np.concatenate(found.lines)).all()
    assert (found.lines.length_m > 0).all() and (found.lines.width_mm > 0).all()


def test_a_pinhole_in_a_crotch_adds_no_length():
    ends = 120 * np.exp(1j * np.radians([0, 160, 200]))
    fork = band(*([-0.001 * end, end] for end in ends), width=14)
    fork[199, np.flatnonzero(fork[199])[0] + 1] = 0
    assert length_mm(fork) == pytest.approx(360, rel=0.02)
