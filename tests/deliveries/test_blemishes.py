"""What stays put in the picture is not on the road. The detector is a threshold, which draws every dark line."""

import cv2
import numpy as np
import pytest

from crackkit.assemble import blemishes
from crackkit.assemble.survey import assemble as assembly_of
from crackkit.detect.sighting import Sighting
from crackkit.measure.results import frames_table, process_frame
from crackkit.sources.source import Source

FRAMES, ROWS = 12, np.arange(200)
HAIR = np.column_stack([60 + 0.6 * ROWS + 15 * np.sin(ROWS / 30), ROWS])[20:180]
STRAIGHT = np.column_stack([np.full(200, 300), ROWS])


class Threshold:
    def see(self, grey, scale):
        return Sighting((cv2.blur(grey, (2, 2)) < 50).astype(np.uint8) * 255)


def followed(number, wander_px=6):
    """One crack along the whole drive, with no sway of the vehicle at all."""
    driven = 200 * number - ROWS
    return np.column_stack([250 + wander_px * (np.sin(driven / 47) + np.sin(driven / 19) / 2), ROWS])


def across(number):
    columns = np.arange(20, 220)
    return np.column_stack(
        [columns, 100 + 6 * np.sin(columns / 23 + 2 * number) + 3 * np.sin(columns / 9 + 5 * number)]
    )


@pytest.fixture
def drive(delivery, gravel):
    def assemble(lines_in, pictures=range(FRAMES)):
        for number, picture in enumerate(pictures):
            lines = [(16 * line).astype(np.int32) for line in lines_in(picture)]
            delivery.write(f"{number}.png", cv2.polylines(gravel(picture), lines, False, 25, 3, shift=4))
        delivery.settings("spacing_m = 2")
        plan, results = delivery.plan(), []
        for image in plan.frames.image:
            results.append(process_frame(Source(plan.folder).read_one(image), plan.rig, "", Threshold()))
            results[-1].row["image"] = image
        return assembly_of(plan, frames_table(results))

    return assemble


def length_m(*lines):
    return sum(np.hypot(*np.diff(line, axis=0).T).sum() for line in lines) / 100


def noted(assembly):
    return any("stays put" in note for note in assembly.facts["notes"])


@pytest.mark.parametrize(
    "lines_in",
    [
        lambda number: [HAIR],
        lambda number: [STRAIGHT],
        lambda number: [HAIR] * (number >= 7),
        lambda number: [HAIR] * (number % 3 == 0),
        lambda number: [HAIR + np.random.default_rng(number).normal(0, 0.5, 2)],
    ],
    ids=["hair", "column", "arrives late", "found now and then", "trembles"],
)
def test_a_blemish_on_sound_road_is_no_crack(drive, lines_in):
    assembly = drive(lines_in)
    assert (len(assembly.cracks.cracks), assembly.images.crack_length_m.sum()) == (0, 0)
    assert assembly.images.crack_count.tolist() == [0] * FRAMES


@pytest.mark.parametrize("crack", [followed, across])
@pytest.mark.parametrize("hair", [[], [HAIR]], ids=["clean", "hair"])
def test_real_cracks_that_come_back_in_every_frame_stay(drive, monkeypatch, crack, hair):
    monkeypatch.setattr(blemishes, "_BATCH_FRAMES", 5)
    assembly = drive(lambda number: [crack(number), *hair])
    true_m = length_m(*map(crack, range(FRAMES)))
    assert assembly.cracks.cracks.length_m.sum() == pytest.approx(true_m, rel=0.05)
    assert assembly.images.crack_length_m.sum() == pytest.approx(true_m, rel=0.05)
    assert noted(assembly) == bool(hair)


def test_a_picture_used_again_is_no_witness_against_its_own_crack(drive):
    pictures = list(range(5)) * 4
    assembly = drive(lambda number: [HAIR] * (number == 0), pictures)
    assert assembly.cracks.cracks.length_m.sum() == pytest.approx(4 * length_m(HAIR), rel=0.05)
