import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crackkit.detect.joints import erase_joints

SIDE = 600


def lines(*paths, thickness=4):
    points = [np.rint(np.multiply(path, 16)).astype(np.int32) for path in paths]
    return cv2.polylines(np.zeros((SIDE, SIDE), np.uint8), points, False, 255, thickness, shift=4)


def through(angle, wander_px=0, wavelength_px=400):
    along = np.arange(-SIDE, SIDE, 4)
    points = (along + 1j * wander_px * np.sin(2 * np.pi * along / wavelength_px)) * np.exp(1j * angle)
    return np.column_stack([points.real, points.imag]) + SIDE / 2


def left_of(mask):
    kept = mask.copy()
    erase_joints(kept)
    return kept


@given(st.floats(0, np.pi), st.integers(2, 12))
def test_a_straight_line_across_the_picture_goes(angle, thickness):
    assert not left_of(lines(through(angle), thickness=thickness)).any()


@given(st.floats(0, np.pi), st.floats(4, 30), st.floats(60, 600))
def test_a_line_that_bends_a_little_stays(angle, wander_px, wavelength_px):
    crack = lines(through(angle, wander_px, wavelength_px))
    assert np.array_equal(left_of(crack), crack)


@pytest.mark.parametrize("end_x", [400, 700])
def test_joints_that_meet_or_cross_go(end_x):
    assert not left_of(lines([(400, -9), (400, 700)], [(-9, 250), (end_x, 260)])).any()


def test_a_crack_that_crosses_a_joint_stays_without_it():
    crack = lines(through(0.3, 10, 90))
    kept = left_of(crack | lines([(200, -9), (210, 700)]))
    assert not (kept & ~crack).any() and np.count_nonzero(kept) > 0.97 * np.count_nonzero(crack)


@pytest.mark.parametrize("turned_to", [(350, 500), (550, 400), (550, 250), (550, 150)])
def test_a_crack_with_one_straight_leg_stays(turned_to):
    crack = lines([(300, -9), (300, 250), turned_to])
    assert np.array_equal(left_of(crack), crack)


@pytest.mark.parametrize("cell_px", [30, 70, 140])
def test_a_straight_net_that_fills_the_picture_stays(cell_px):
    places = range(cell_px // 2, SIDE, cell_px)
    net = lines(*([(at, -9), (at, 700)] for at in places), *([(-9, at), (700, at)] for at in places))
    assert np.array_equal(left_of(net), net)


@given(st.integers(1, 80), st.integers(1, 80), st.floats(0, 1))
def test_any_small_mask_is_left_alone(rows, columns, density):
    mask = (np.random.default_rng(rows).random((rows, columns)) < density).astype(np.uint8)
    assert np.array_equal(left_of(mask), mask)
