from dataclasses import replace

import numpy as np
import pytest
import torch

from crackkit import Scale, labels
from crackkit.detect.architecture import AREA, CELL_PX, VIEW
from crackkit.labels import AREAS, Class
from crackkit.synthetic import areas, asphalt
from crackkit.training.annotations import LabelledBox
from crackkit.training.crops import LessonSet, cut
from crackkit.training.datasets import UNKNOWN, Example
from crackkit.training.lessons import ANY, AREA_PX, completed, lesson_of, one_of
from crackkit.training.losses import class_loss
from crackkit.training.opinions import read_opinion, write_opinion
from crackkit.training.recipes import SetTraits
from crackkit.training.teacher import opinion_of

GREY = np.full((320, 320), 120, np.uint8)
BOXED = Example(
    "a",
    GREY,
    np.full_like(GREY, UNKNOWN),
    boxes=[LabelledBox(Class.PATCH, 80, 80, 240, 240)],
    labelled=frozenset([Class.PATCH]),
)


def at(lesson, x, y):
    return lesson.areas[y // AREA_PX, x // AREA_PX]


def verdicts_of(area):
    verdicts = np.zeros((VIEW.stop, 40, 40), np.float32)
    verdicts[AREA][AREAS.index(area)] = 1
    return verdicts


def test_a_box_is_sure_in_its_middle_and_says_nothing_of_other_classes():
    lesson = lesson_of(BOXED, SetTraits(1), "")
    assert [at(lesson, *spot) for spot in ((160, 160), (84, 84), (10, 10))] == [
        one_of(Class.PATCH),
        ANY,
        ANY - one_of(Class.PATCH),
    ]


def test_a_teacher_fills_what_was_left_open_and_overrules_nothing():
    crack = np.zeros_like(GREY)
    crack[20:24] = 255
    given = lesson_of(BOXED, SetTraits(1), "")
    lesson = completed(given, crack, verdicts_of(Class.ALLIGATOR))
    assert (at(lesson, 160, 160), at(lesson, 10, 10)) == (one_of(Class.PATCH), one_of(Class.ALLIGATOR))
    assert lesson.mask[[22, 60], 10].tolist() == [labels.OPEN, labels.ROAD]
    assert not completed(replace(given, mask=GREY * 0), crack, verdicts_of(Class.ROAD)).mask.any()


def test_any_answer_that_a_label_allows_costs_nothing():
    allowed = torch.full((1, 3, 40, 40), ANY, dtype=torch.uint8)
    allowed[:, 0] = int(one_of(Class.ROAD, Class.PATCH))
    road, patch, pothole = (
        class_loss(torch.tensor(30 * verdicts_of(area))[None], allowed).item()
        for area in (Class.ROAD, Class.PATCH, Class.POTHOLE)
    )
    assert max(road, patch) < 1e-4 and pothole > 10


@pytest.mark.parametrize("view", ["down", "forward"])
@pytest.mark.parametrize("seed", range(20))
def test_a_crop_keeps_an_area_on_its_pixels(view, seed):
    classes = np.zeros_like(GREY)
    classes[100:220, 60:200] = Class.PATCH
    example = replace(BOXED, grey=classes * 60, classes=classes, boxes=())
    source = SetTraits(1, view=view)
    crop = cut(LessonSet.of([lesson_of(example, source, "")], source), np.random.default_rng(seed), 256)
    bright = crop.grey[CELL_PX // 2 :: CELL_PX, CELL_PX // 2 :: CELL_PX] > 120
    assert np.mean(bright != (crop.cells[0] == one_of(Class.PATCH))) < 0.03


@pytest.mark.parametrize("draw", [areas.patch, areas.pothole, areas.verge])
@pytest.mark.parametrize("seed", range(4))
def test_a_drawn_area_changes_the_pixels_that_it_claims(draw, seed):
    rng = np.random.default_rng(seed)
    bare = asphalt(rng, (256, 256), Scale(4, 4))
    share = draw(grey := bare.copy(), Scale(4, 4), rng)
    changed = np.abs(grey - bare) > 0.5
    assert changed[share > 0.99].mean() > 0.8 and changed[share == 0].sum() < 0.1 * grey.size


@pytest.mark.parametrize("shape", [(50, 70), (203, 131)])
def test_a_teachers_overlapping_crops_blend_into_the_whole_picture(tmp_path, shape):
    def echo(pictures):
        return pictures.float().sub(128).sign() * 20, pictures[..., ::CELL_PX, ::CELL_PX].expand(-1, VIEW.stop, -1, -1)

    grey = np.random.default_rng(0).choice(np.uint8([0, 255]), shape)
    write_opinion(tmp_path, "set", BOXED, *opinion_of(echo, grey, 64, "cpu"))
    crack, verdicts = read_opinion(tmp_path, "set", BOXED)
    assert (crack == grey).all() and verdicts.shape == (VIEW.stop, *(-(-side // CELL_PX) for side in shape))
