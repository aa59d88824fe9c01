import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crackkit.labels import OPEN, SEALED
from crackkit.measure import clean_mask
from crackkit.scale import Scale

TWO_MM = Scale(2, 2)


def strokes(*ends, thickness=3, label=OPEN):
    return cv2.polylines(np.zeros((240, 240), np.uint8), np.rint(ends).astype(np.int32), False, label, thickness)


def parts(mask):
    return cv2.connectedComponents(mask)[0] - 1


@given(st.floats(0, np.pi), st.sampled_from([1, 2, 4]))
def test_dashes_become_one_crack(angle, thickness):
    along = np.array([[-100, -40], [-28, 20], [32, 100]])[..., None]
    dashes = strokes(*(120 + along * [np.cos(angle), np.sin(angle)]), thickness=thickness)
    assert (parts(dashes), parts(clean_mask(dashes, TWO_MM))) == (3, 1)


def test_a_gap_is_judged_in_millimetres():
    dashes = strokes([(10, 50), (100, 50)], [(118, 50), (200, 50)])
    assert (parts(clean_mask(dashes, Scale(2, 8))), parts(clean_mask(dashes, Scale(8, 2)))) == (1, 2)


def test_cracks_side_by_side_stay_apart():
    pair = strokes([(10, 50), (200, 50)], [(10, 58), (200, 58)])
    assert np.array_equal(clean_mask(pair, TWO_MM), pair)


@given(st.floats(0, np.pi))
def test_a_hairline_is_untouched(angle):
    hairline = strokes([(120, 120), 120 + 100 * np.array([np.cos(angle), np.sin(angle)])], thickness=1)
    assert np.array_equal(clean_mask(hairline, None), hairline)


@pytest.mark.parametrize("label", [OPEN, SEALED])
def test_specks_go_and_pinholes_fill(label):
    crack = strokes([(10, 50), (200, 50)], thickness=15, label=label)
    dirty = crack.copy()
    dirty[49:52, 100:103] = 0
    dirty[150:154, 150:154] = label
    assert np.array_equal(clean_mask(dirty, TWO_MM), crack)
    assert dirty[50, 101] == 0


def test_the_cells_of_a_fine_net_stay_open():
    steps = range(20, 221, 25)
    net = strokes(*([(20, at), (220, at)] for at in steps), *([(at, 20), (at, 220)] for at in steps), thickness=5)
    assert np.array_equal(clean_mask(net, TWO_MM), net)


@pytest.mark.parametrize(("thickness", "filled"), [(1, False), (11, True)])
def test_a_sliver_is_filled_only_between_cracks_wider_than_itself(thickness, filled):
    apart = thickness + 8
    split = strokes([(20, 50), (200, 50), (200, 50 + apart), (20, 50 + apart), (20, 50)], thickness=thickness)
    assert not split[50 + apart // 2, 100]
    assert bool(clean_mask(split, TWO_MM)[50 + apart // 2, 100]) == filled
