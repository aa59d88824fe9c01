import numpy as np
import pytest

from crackkit import CrackkitError
from crackkit.locate.slips import check_scale


@pytest.fixture
def drive(delivery, gravel, to_degrees):
    """Eight frames, truly 5 mm a pixel across and `along_mm` along, of which each moves on by a share of its length."""

    def write(placed_by, share, along_mm=10, travel="up"):
        step_px, camera = round(200 * share), f'travel = "{travel}"'
        road, names = gravel(0, rows=200 + 7 * step_px)[::-1], [f"{number}.png" for number in range(8)]
        for number, name in enumerate(names):
            delivery.write(name, np.rot90(road[number * step_px :][:200][::-1], travel == "left"))
        along_m = np.arange(8) * step_px * along_mm / 1000
        if placed_by == "chainage":
            delivery.table(image=names, chainage_m=along_m)
        elif placed_by == "fixes":
            longitude, latitude = to_degrees(0, along_m)
            delivery.table(image=names, longitude=longitude, latitude=latitude)
        delivery.settings(camera + f"\nspacing_m = {along_m[1]}" * (placed_by == "spacing"))

    return write


def check(delivery, *mm_per_px):
    plan = delivery.plan(mm_per_px=mm_per_px)
    check_scale(plan.folder, plan.frames, plan.rig)


@pytest.mark.parametrize("placed_by", ["chainage", "fixes", "spacing"])
@pytest.mark.parametrize("share", [0.1, 0.7, 1, 1.5])
def test_a_scale_ten_times_out_along_the_road_is_refused(delivery, drive, placed_by, share):
    drive(placed_by, share)
    check(delivery, 5, 10), check(delivery, 5, 12)
    for slip in (1, 100):
        with pytest.raises(CrackkitError, match="about 10 mm" if share < 1 else f"at {slip} mm a pixel along the road"):
            check(delivery, 5, slip)


def test_along_the_road_may_be_across_the_picture(delivery, drive):
    drive("chainage", 1, travel="left")
    check(delivery, 10, 5)
    with pytest.raises(CrackkitError, match=r"a frame is 20 m long\. The frames are 2 m apart"):
        check(delivery, 100, 5)


@pytest.mark.parametrize(("placed_by", "along_mm"), [("chainage", 5), ("chainage", 10), (None, 1), (None, 100)])
def test_sparse_frames_and_frames_without_positions_pass(delivery, drive, placed_by, along_mm):
    drive(placed_by, 10, along_mm)
    check(delivery, 5, along_mm)
