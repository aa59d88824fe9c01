import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crackkit.training.scores import compare_masks, near, summarise


def bar(row, columns=slice(0, 40)):
    mask = np.zeros((20, 40), bool)
    mask[row, columns] = True
    return mask


@pytest.mark.parametrize(
    ("apart", "exact", "pixels", "lines"), [(0, 1, 1, 1), (2, 0, 1, 1), (4, 0, 0, 1), (5, 0, 0, 0)]
)
def test_each_score_has_its_tolerance(apart, exact, pixels, lines):
    scores = compare_masks(bar(5), bar(5 + apart))
    assert (scores.exact.f1, scores.pixels.f1, scores.lines.f1) == (exact, pixels, lines)


def test_tolerance_is_euclidean():
    assert near(bar(10, 10), 2).sum() == 13


def test_pixel_f1_is_a_mean_over_pictures_and_the_rest_are_pooled():
    scores = summarise([compare_masks(bar(5), bar(5)), compare_masks(bar(5) & False, bar(5, slice(0, 10)))])
    assert (scores["pixel_f1"], scores["length_ratio"], scores["pooled_f1"]) == pytest.approx((0.5, 0.8, 8 / 9))


@given(st.integers(0, 1000))
def test_swapping_mask_and_label_swaps_precision_and_recall(seed):
    first, second = np.random.default_rng(seed).random((2, 24, 24)) < 0.03
    assert compare_masks(first, second).pixels.precision == compare_masks(second, first).pixels.recall
