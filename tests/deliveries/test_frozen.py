"""A picture that stays the same is a stop if the position does too, and otherwise a frozen camera."""

import cv2
import numpy as np
import pytest

FRAMES = 24


def record(delivery, gravel, pictures):
    """Each frame is its picture with a clock burnt in, and fresh noise."""
    rng = np.random.default_rng(0)
    for number, picture in enumerate(pictures):
        grey = (gravel(picture) + rng.normal(0, 2, (200, 360))).astype(np.uint8)
        delivery.write(f"{number}.jpg", cv2.putText(grey, f"10:42:{number:02}", (8, 24), 0, 0.7, 255, 2))
    return [f"{number}.jpg" for number in range(len(pictures))]


def seen_m(placement):
    return (placement.seen.along_to_m - placement.seen.along_from_m).sum()


@pytest.mark.parametrize("position", ["chainage", "spacing", "fixes"])
@pytest.mark.parametrize("live", [1, 8, 16])
def test_road_passed_with_a_frozen_picture_is_not_seen(delivery, gravel, to_degrees, position, live):
    images, driven_m = record(delivery, gravel, np.arange(FRAMES).clip(max=live - 1)), 4.0 * np.arange(FRAMES)
    if position == "spacing":
        delivery.settings("spacing_m = 4")
    elif position == "chainage":
        delivery.table(image=images, chainage_m=driven_m)
    else:
        longitude, latitude = to_degrees(0, driven_m)
        delivery.table(image=images, longitude=longitude, latitude=latitude)
    placement = delivery.place()
    assert (seen_m(placement), placement.track.along_m.max()) == pytest.approx((2 * live, 94), abs=0.1)
    assert f"first at {live}.jpg. The road of {FRAMES - live} frames is not seen" in placement.notes[-1]


@pytest.mark.parametrize("buffers", [2, 3, 4])
def test_a_recorder_that_goes_round_its_last_pictures_is_frozen(delivery, gravel, buffers):
    pictures = [*range(8), *(8 + np.arange(12) % buffers), 20, 21]
    delivery.table(image=record(delivery, gravel, pictures), chainage_m=2 * np.arange(len(pictures)))
    assert seen_m(delivery.place()) == 2 * len(set(pictures))


def test_a_long_stop_loses_no_road_and_gets_no_note(delivery, gravel):
    pictures = [0, 1, *[2] * 20, 3, 4]
    jitter_m = np.random.default_rng(0).uniform(0, 0.02, len(pictures))
    delivery.table(image=record(delivery, gravel, pictures), chainage_m=2 * np.array(pictures) + jitter_m)
    placement = delivery.place()
    assert seen_m(placement) == pytest.approx(10, abs=0.05)
    assert (set(placement.frames.reason.dropna()), placement.notes) == ({"adds no new ground"}, [])


def test_a_creeping_vehicle_is_not_frozen(delivery):
    road = cv2.GaussianBlur(np.random.default_rng(0).normal(120, 40, (1100, 360)), (0, 0), 0.8).astype(np.uint8)
    for number in range(100):
        delivery.write(f"{number}.png", road[100 - number : 1100 - number])
    delivery.settings("spacing_m = 0.01")
    placement = delivery.place()
    assert set(placement.frames.reason.dropna()) == {"adds no new ground"}
    assert seen_m(placement) == pytest.approx(11, abs=0.2)
