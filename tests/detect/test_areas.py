"""What the default model makes of drawn roads, beyond their cracks."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from crackkit import Scale, synthetic
from crackkit.detect.detector import load_detector
from crackkit.labels import Class
from crackkit.synthetic import areas, distractors
from crackkit.synthetic.grooves import CAMERAS
from crackkit.training.scores import compare_masks

SCALE, SHAPE = Scale(3, 3), (704, 704)


def seen(grey, rng):
    return load_detector("survey", "cpu").see(synthetic.photograph(grey, rng), SCALE)


def road(seed):
    rng = np.random.default_rng(seed)
    return synthetic.asphalt(rng, SHAPE, SCALE), rng


@pytest.mark.parametrize("camera", CAMERAS)
def test_sound_asphalt_is_road_seen_from_above_in_any_light(camera):
    grey, rng = road(0)
    sighting = load_detector("survey", "cpu").see(CAMERAS[camera](synthetic.photograph(grey, rng)), SCALE)
    assert not sighting.classes().any() and sighting.surface == "asphalt" and sighting.forward < 0.5


@pytest.mark.parametrize(
    ("draw", "kind"),
    [
        (areas.patch, Class.PATCH),
        (areas.pothole, Class.POTHOLE),
        (areas.snow, Class.NOT_PAVEMENT),
        (areas.gravel, Class.NOT_PAVEMENT),
        (areas.verge, Class.NOT_PAVEMENT),
    ],
)
def test_an_area_is_found_where_it_is_drawn(draw, kind):
    overlaps = []
    for grey, rng in map(road, range(5)):
        drawn = draw(grey, SCALE, rng) > 0.5
        found = seen(grey, rng).area_classes() == kind
        overlaps.append((found & drawn).sum() / (found | drawn).sum())
    assert np.median(overlaps) > 0.75


@pytest.mark.parametrize("seed", range(4))
def test_tree_shade_is_no_distress(seed):
    grey, rng = road(seed)
    distractors.tree_shade(grey, SCALE, rng)
    assert np.mean(seen(grey, rng).classes() != Class.ROAD) < 0.002


@pytest.mark.parametrize(("width_mm", "rise_m"), [(12, 0), (20, 0), (8, 0.2)])
def test_on_asphalt_a_dead_straight_line_from_edge_to_edge_is_a_crack(width_mm, rise_m):
    grey, rng = road(1)
    crack = synthetic.crack_along(rng, [(-0.1, 1), (2.3, 1 + rise_m)], width_mm, wander=0, ragged=0)
    drawn = synthetic.draw_cracks(grey, [crack], SCALE, rng)
    assert compare_masks(seen(grey, rng).classes() == Class.OPEN_CRACK, drawn > 0).lines.f1 > 0.97


def test_on_concrete_it_is_a_joint():
    on_joints, surfaces = [], []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        grey = synthetic.asphalt(rng, SHAPE, SCALE, contrast=0.04)
        joints = cv2.erode(distractors.concrete(grey, SCALE, rng)[0], None) > 0.9
        sighting = seen(grey, rng)
        on_joints += sighting.area_classes()[joints].tolist()
        surfaces.append(sighting.surface)
    assert np.mean(np.equal(on_joints, Class.JOINT)) > 0.7 and surfaces.count("concrete") >= 5


@pytest.mark.parametrize("darkness", [0.4, 0.8])
def test_sealant_is_sealed_however_dark(darkness):
    grey, rng = road(2)
    band = synthetic.sealant_band(rng, (0.8, -0.1), (1.2, 2.3))
    drawn = synthetic.draw_cracks(grey, [replace(band, darkness=darkness)], SCALE, rng)
    assert np.mean(seen(grey, rng).classes()[drawn > 0] == Class.SEALED_CRACK) > 0.9
