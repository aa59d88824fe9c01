from dataclasses import replace

import cv2
import numpy as np
import pytest

from crackkit.measure import measure_frame
from crackkit.scale import Scale
from crackkit.synthetic.cracks import ragged_crack

SCALE, SHAPE = Scale(2, 2), (400, 600)


def crack_of(width_mm):
    return ragged_crack(np.random.default_rng(1), (0.1, 0.25), (1.1, 0.55), width_mm)


def generous(mask, pixels=1):
    return cv2.dilate(mask, None, iterations=pixels)


@pytest.mark.parametrize("spare_px", [0, 1, 3])
@pytest.mark.parametrize("width_mm", [4, 6, 9, 14, 30, 90])
def test_width_is_the_cracks_and_not_the_masks(paint, width_mm, spare_px):
    crack = crack_of(width_mm)
    grey, mask = paint([crack], SHAPE, SCALE)
    totals = measure_frame(generous(mask, spare_px), SCALE, grey).totals
    assert totals["mean_width_mm"] == pytest.approx(crack.mean_width_mm, rel=0.06, abs=0.6)
    assert totals["crack_length_m"] == pytest.approx(crack.length_m, rel=0.03)


@pytest.mark.parametrize(("blur_px", "darkness"), [(0.4, 0.4), (0.4, 0.8), (1.1, 0.45), (1.1, 0.8)])
def test_blur_and_darkness_do_not_pass_for_width(paint, blur_px, darkness):
    crack = replace(crack_of(7), darkness=darkness)
    grey, mask = paint([crack], SHAPE, SCALE, blur_px)
    totals = measure_frame(generous(mask), SCALE, grey).totals
    assert totals["mean_width_mm"] == pytest.approx(crack.mean_width_mm, abs=0.6)


@pytest.mark.parametrize("width_mm", [7, 20])
def test_a_crack_full_of_light_dust(paint, width_mm):
    crack = replace(crack_of(width_mm), darkness=-0.6)
    grey, mask = paint([crack], SHAPE, SCALE)
    totals = measure_frame(generous(mask), SCALE, grey).totals
    assert totals["mean_width_mm"] == pytest.approx(crack.mean_width_mm, rel=0.12)


def test_pixels_that_are_not_square(paint):
    crack, scale = crack_of(20), Scale(1.5, 4)
    grey, mask = paint([crack], (200, 800), scale)
    assert measure_frame(mask, scale, grey).totals["mean_width_mm"] == pytest.approx(crack.mean_width_mm, rel=0.06)


def test_width_is_kept_along_the_crack(paint):
    crack = crack_of(10)
    grey, mask = paint([replace(crack, widths_mm=np.where(crack.points_m[:, 0] < 0.6, 6.0, 16.0))], SHAPE, SCALE)
    lines = measure_frame(generous(mask), SCALE, grey).lines
    assert lines.width_mm[lines.x_m[1:] < 0.5] == pytest.approx(6, abs=1)
    assert lines.width_mm[lines.x_m[1:] > 0.7] == pytest.approx(16, abs=1)


@pytest.mark.parametrize(("width_mm", "resolved"), [(1.5, False), (6, True)])
def test_a_crack_narrower_than_the_camera_resolves_is_flagged(paint, width_mm, resolved):
    grey, mask = paint([crack_of(width_mm)], SHAPE, SCALE)
    assert (measure_frame(generous(mask), SCALE, grey).lines.resolved == resolved).all()


@pytest.mark.parametrize(("gain", "from_px"), [(0.55, 0), (2.0, 6)], ids=["shadow", "paint"])
def test_what_lies_beside_a_crack_does_not_widen_it(paint, gain, from_px):
    crack = crack_of(14)
    grey, mask = paint([crack], SHAPE, SCALE)
    below = np.arange(SHAPE[0])[:, None] - np.interp(np.arange(SHAPE[1]), *(crack.points_m.T * 500))
    beside = (below > from_px) & (below < 60)
    grey = np.where(beside, grey * gain, grey).clip(0, 255).astype(np.uint8)
    totals = measure_frame(generous(mask), SCALE, grey).totals
    assert totals["mean_width_mm"] == pytest.approx(crack.mean_width_mm, rel=0.1)


def test_a_mask_over_sound_road_has_next_to_no_width(paint):
    mask = generous(paint([crack_of(20)], SHAPE, SCALE)[1])
    assert measure_frame(mask, SCALE, paint([], SHAPE, SCALE)[0]).totals["mean_width_mm"] < 1.5
