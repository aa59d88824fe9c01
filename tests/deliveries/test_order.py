import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from crackkit.locate.order import steady_times

START = pd.Timestamp("2026-05-04 10:00:00")
BLANK = "    :  :     :  :  "


def planned(delivery, names, seconds):
    delivery.table(image=delivery.frames(names), time=START + pd.to_timedelta(seconds, "s"))
    return delivery.plan()


@pytest.mark.parametrize(
    ("numbers", "seconds"),
    [
        ([*range(9991, 10000), 1], range(10)),
        ([*range(9995, 10000), *range(1, 6)], np.arange(10) // 3),
        ([*range(9995, 10000), *range(1, 6)], [0, 1, 2, 3, 4, 90, 91, 92, 93, 94]),
        ([5, 6, 7, 8, 9, 0, 1, 2, 3, 4], range(10)),
        ([0, 1, 2, 4, 3, 5, 6, 7, 8, 9], range(10)),
        (range(9, -1, -1), np.arange(10) // 2),
        ([7, 2, 9, 0, 4, 1, 8, 3, 6, 5], range(10)),
        (range(10), [0, 1, 2, 3, 4, -3595, -3594, -3593, -3592, -3591]),
        (range(10), [0, 1, 2, 3, 4, *(np.arange(5) - 8e8)]),
        (range(10), [0, 1, 2, 3, 4, 2, 3, 4, 5, 6]),
        (range(10), [0, 1, 2, 3, 1e6, 5, 6, 7, 8, 9]),
        (range(10), [0, 1, 2, 3, 4, 5, 6, -1e8, 8, 9]),
    ],
    ids=str,
)
def test_frames_without_positions_come_in_the_order_driven(delivery, numbers, seconds):
    names = [f"IMG_{number:04}.jpg" for number in numbers]
    plan = planned(delivery, names, list(seconds))
    assert (plan.frames.image.tolist(), plan.info.date) == (names, START.date())


def test_folders_come_in_the_order_driven(delivery):
    names = [f"{part}/{part}{number}.jpg" for part in ("morning", "afternoon") for number in range(4)]
    assert planned(delivery, names, [0, 1, 2, 3, 9000, 9001, 9002, 9003]).frames.image.tolist() == names


@settings(derandomize=True, max_examples=50)
@given(st.permutations(range(12)))
def test_an_even_clock_is_kept_whatever_the_names(seconds):
    steady, trusted = steady_times(np.array(seconds, float), [f"{number}.jpg" for number in range(12)], [])
    assert (steady.tolist(), trusted) == (seconds, True)


def times_of(delivery, gravel, tags):
    for number, (photo, gps) in enumerate(tags):
        exif = Image.Exif()
        exif.get_ifd(0x8769).update(photo)
        exif.get_ifd(0x8825).update(gps)
        Image.fromarray(gravel(number)).save(delivery.folder / f"{number}.jpg", exif=exif)
    return (delivery.plan().frames.time - START.tz_localize("UTC")).dt.total_seconds().tolist()


@pytest.mark.parametrize("fractions", [(" 780", "5780"), ("078", "578 ")])
def test_parts_of_a_second(delivery, gravel, fractions):
    tags = [({0x9003: "2026:05:04 10:00:00", 0x9291: fraction}, {}) for fraction in fractions]
    assert times_of(delivery, gravel, tags) == pytest.approx([0.078, 0.578])


@pytest.mark.parametrize(
    "clocks", [[BLANK] * 3, ["0000:00:00 00:00:00"] * 3, ["2026:05:04 12:00:00", BLANK, "2026-05-04T12:00:02"]]
)
def test_gps_time_stands_in_for_a_blank_clock(delivery, gravel, clocks):
    tags = [({0x9003: clock}, {29: "2026:05:04", 7: (10, 0, second)}) for second, clock in enumerate(clocks)]
    delivery.settings("[positions]\ntime_zone = '+02:00'")
    assert times_of(delivery, gravel, tags) == [0, 1, 2]
