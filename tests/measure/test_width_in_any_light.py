"""Widths of cracks that are not slots of one darkness, through cameras that are not the generator's."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crackkit.measure import measure_frame
from crackkit.scale import Scale
from crackkit.synthetic.cracks import ragged_crack
from crackkit.synthetic.grooves import CAMERAS, SHAPES, draw_groove
from crackkit.synthetic.pavement import asphalt, photograph

SCALE = Scale(2, 2)


def scene(width_mm, shape="slot", darkness=0.6, scale=SCALE, seed=0):
    """A crack across the picture: its mean width, a generous mask, and the picture."""
    rng = np.random.default_rng(seed)
    start, end = np.array([[30, 130], [570, 170]]) * scale / 1000
    crack = replace(ragged_crack(rng, start, end, width_mm), darkness=darkness)
    road = asphalt(rng, (300, 600), scale)
    mask = cv2.dilate(draw_groove(road, crack, scale, shape), None)
    return crack.mean_width_mm, mask, photograph(road, rng)


def width_in(grey, mask, scale=SCALE):
    return measure_frame(mask, scale, grey).totals["mean_width_mm"]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("width_mm", [8, 20])
def test_every_shape_has_its_width_through_every_camera(shape, width_mm):
    true_mm, mask, grey = scene(width_mm, shape)
    found = {name: width_in(camera(grey), mask) for name, camera in CAMERAS.items()}
    sloped = shape in ("V-groove", "spalled")
    assert found["plain"] == pytest.approx(true_mm, rel=0.2 if sloped else 0.06)
    # Equalising flattens the darks, so on a sloping wall the half depth really moves outward.
    assert found.pop("equalised") == pytest.approx(found["plain"], rel=0.4 if sloped else 0.2)
    assert found == pytest.approx(dict.fromkeys(found, found["plain"]), rel=0.2)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(width_mm=st.floats(7, 40), darkness=st.floats(0.2, 0.95), haze=st.floats(0, 0.7), seed=st.integers(0, 99))
def test_darkness_and_haze_do_not_change_the_width(width_mm, darkness, haze, seed):
    true_mm, mask, grey = scene(width_mm, darkness=darkness, seed=seed)
    hazy = (grey + haze * (200.0 - grey)).round().astype(np.uint8)
    assert width_in(hazy, mask) == pytest.approx(true_mm, rel=0.05, abs=1)


@pytest.mark.parametrize("smear_px", [(2, 0.01), (0.01, 2)], ids=["along", "across"])
def test_a_smear_is_taken_out_in_its_own_direction(smear_px):
    true_mm, mask, grey = scene(8)
    smeared = cv2.GaussianBlur(grey, (0, 0), smear_px[0], sigmaY=smear_px[1])
    assert width_in(smeared, mask) == pytest.approx(true_mm, rel=0.15)


def test_a_crack_that_a_soft_lens_hides_is_not_resolved():
    _, mask, grey = scene(5)
    assert measure_frame(mask, SCALE, grey).lines.resolved.mean() > 0.9
    assert measure_frame(mask, SCALE, cv2.GaussianBlur(grey, (0, 0), 2.5)).lines.resolved.mean() < 0.1


@pytest.mark.parametrize("pixel_mm", [4, 6, 8])
@pytest.mark.parametrize("width_mm", [3, 6])
def test_a_hairline_is_not_as_wide_as_a_coarse_cameras_pixels(width_mm, pixel_mm):
    scale = Scale(pixel_mm, pixel_mm)
    true_mm, mask, grey = scene(width_mm, scale=scale)
    assert width_in(grey, mask, scale) == pytest.approx(true_mm, abs=1.5)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(rows=st.integers(1, 70), columns=st.integers(1, 70), level=st.integers(0, 255), spread=st.sampled_from([0, 255]))
@pytest.mark.filterwarnings("error")
def test_any_picture_gives_a_finite_width(rows, columns, level, spread):
    grey = np.random.default_rng(0).normal(level, spread, (rows, columns)).clip(0, 255).astype(np.uint8)
    mask = np.zeros_like(grey)
    mask[rows // 2 : rows // 2 + 3] = 255
    assert 0 < width_in(grey, mask) < 100
