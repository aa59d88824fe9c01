import numpy as np
import pytest
from pytest import approx


def rows(table, *columns):
    return table[list(columns)].round(3).values.tolist()


def test_r85_gives_extent_and_mean_width_by_kind_and_zone(drive):
    road = drive(30).crack((0, -1.6), (10, -1.6), 4).crack((0, 0.9), (10, 0.9), [4, 8]).crack((15, -1.5), (15, 1.5), 9)
    road.crack((20, 0), (20.2, 0), 3).pattern("alligator", (22, 28), (-1.3, -0.5), 7).crack(
        (12, 0.9), (14, 0.9), 90, sealed=True
    )
    found = road.score().r85.fillna({"zone": 0})
    assert len(found) == 16
    assert rows(found[found.length_m > 0], "kind", "zone", "length_m", "mean_width_mm") == [
        ["longitudinal", 1, 10, 4],
        ["longitudinal", 4, 12, 6],
        ["pattern", 2, 6, 7],
        ["other", 3, 0.2, 3],
        ["transverse", 0, 3, 9],
    ]
    assert road.score(inner_side="right").r85.query("kind == 'pattern' and length_m > 0").zone.tolist() == [4]


def test_what_lies_outside_a_narrow_picture_is_null(drive):
    scored = drive(30, width_m=2.5).score()
    assert set(scored.r85.zone[scored.r85.length_m.isna()]) == {1, 5}
    assert scored.hpms.reason.tolist() == ["a lane of 2.50 m does not hold both wheel paths"]


@pytest.mark.parametrize(
    ("cracks", "percent", "rating"),
    [
        ([(0, 160, 0.9)], 27, "Poor"),
        ([(0, 160, 0.9), (0, 160, 0.6)], 27, "Poor"),
        ([(0, 160, 0.9), (0, 160, -0.9)], 54, "Poor"),
        ([(0, 160, 0.0)], 0, "Good"),
        ([(0, 26, 0.9)], 4, "Good"),
        ([(0, 27, 0.9)], 5, "Fair"),
        ([(0, 120, 0.9)], 20, "Fair"),
    ],
)
def test_hpms_counts_cracked_wheel_path_over_a_12_ft_lane(drive, cracks, percent, rating):
    road = drive(160, width_m=3.6576).crack((50, -1.5), (50, 1.5))
    for start, end, across in cracks:
        road.crack((start, across), (end, across))
    assert rows(road.score().hpms, "cracking_percent", "rating") == [[percent, rating]]


def test_hpms_sections_are_tenths_of_a_mile_on_the_measure(drive):
    hpms = drive(400, chainage=[(0, 100, 1)], unseen=[(100, 200)]).score().hpms
    assert (hpms.to_m / 1609.344).tolist() == approx([0.1, 0.2, 0.3, 500 / 1609.344], abs=1e-6)
    assert hpms.cracking_percent.tolist() == approx([0, np.nan, 0, 0], nan_ok=True)


def test_ltpp_has_its_own_limits_and_takes_a_transverse_crack_whole(drive):
    road = (
        drive(60).crack((0, 0.9), (10, 0.9), [6, 8]).crack((0, 0), (4, 0), 20).pattern("alligator", (40, 50), (0, 1), 8)
    )
    road.crack((20, -1.5), (20, 1.5), [4, 4, 4, 4, 4, 25]).crack((22, -1.5), (22, 1.5), [4] * 11 + [25]).crack(
        (24, 0), (24, 0.2)
    )
    assert rows(road.score().ltpp.fillna({"count": 0}), "distress", "severity", "quantity", "count") == [
        ["fatigue", "M", 10, 0],
        ["longitudinal_non_wheel_path", "H", 4, 0],
        ["longitudinal_wheel_path", "L", 5, 0],
        ["longitudinal_wheel_path", "M", 5, 0],
        ["transverse", "L", 3, 1],
        ["transverse", "H", 3, 1],
    ]


def test_metres_by_width_band(drive):
    widths = drive(60).crack((0, 0), (30, 0), [4, 5, 30]).pattern("block", (40, 50), (0, 1.8), 13).score().crack_widths
    assert rows(widths.fillna(-1), "kind", "in_wheel_path", "width_from_mm", "width_to_mm", "length_m") == [
        ["longitudinal", False, 0, 5, 10],
        ["longitudinal", False, 5, 12, 10],
        ["longitudinal", False, 25, -1, 10],
        ["block", True, 12, 19, 10],
    ]
