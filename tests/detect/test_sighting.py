from dataclasses import replace

import numpy as np

from crackkit import labels
from crackkit.detect.architecture import Decision
from crackkit.detect.sighting import Sighting, decide_areas
from crackkit.labels import AREAS, Class


def cracked_across(area):
    cracks, areas = np.zeros((60, 100), np.uint8), np.zeros((8, 13), np.uint8)
    cracks[30:33], areas[:, 5:] = labels.OPEN, area
    return Sighting(cracks, areas)


def test_an_area_is_kept_whole_if_it_is_certain_somewhere():
    chances = np.zeros((len(AREAS), 6, 10), np.float32)
    patch = chances[AREAS.index(Class.PATCH)]
    patch[:2], patch[4:], patch[0, 0] = 0.6, 0.7, 0.95
    assert decide_areas(chances, Decision())[:, 9].tolist() == [Class.PATCH] * 2 + [Class.ROAD] * 4


def test_cracks_lie_over_areas():
    classes = cracked_across(Class.ALLIGATOR).on_pavement().classes()
    assert (classes[31] == Class.OPEN_CRACK).all()
    assert classes[10].tolist() == [Class.ROAD] * 40 + [Class.ALLIGATOR] * 60


def test_a_crack_ends_where_the_pavement_does():
    assert cracked_across(Class.NOT_PAVEMENT).on_pavement().cracks[31].tolist() == [labels.OPEN] * 40 + [0] * 60


def test_areas_keep_their_place_at_another_size():
    classes = cracked_across(Class.PATCH).resized((400, 30)).classes()
    assert classes[0].tolist() == [Class.ROAD] * 160 + [Class.PATCH] * 240


def test_a_line_along_a_joint_is_a_crack_on_asphalt_alone():
    on_asphalt, on_concrete = (
        replace(cracked_across(Class.JOINT), concrete=chance).on_pavement().cracks[31] for chance in (0.6, 0.95)
    )
    assert on_asphalt.all() and on_concrete.tolist() == [labels.OPEN] * 40 + [0] * 60
