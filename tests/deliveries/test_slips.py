"""Settings that are mistyped or misplaced give the right survey, or a refusal."""

import datetime as dt

import pytest

from crackkit import CrackkitError, check_survey
from crackkit.scale import Scale


@pytest.mark.parametrize("typed", ["2x30", "2 X 30", "2.0,30.0", "2,30.0", "2,0x30,0", (2, 30)])
def test_a_pair_of_scales(typed):
    assert Scale.of(typed) == (2, 30)


@pytest.mark.parametrize("typed", ["2,30", " 2, 30"])
def test_a_comma_that_may_be_decimal_is_refused_with_both_readings(typed):
    with pytest.raises(CrackkitError, match=r"Write 2\.30 .* or 2x30 "):
        Scale.of(typed)


@pytest.mark.parametrize(
    ("camera", "scale", "width"),
    [
        ("", 100, "36.00"),
        ("", 1, "0.36"),
        ("lane_width_m = 3.6", 100, "36.00"),
        ("lane_width_m = 3.6", 1, "0.36"),
        ('travel = "left"', "10x2", "0.40"),
        ("", 10, None),
        ("", 3, None),
        ("lane_width_m = 0.36", 1, None),
    ],
)
def test_a_scale_at_which_the_pictures_are_no_lane_is_a_problem(delivery, camera, scale, width):
    delivery.frames(2)
    delivery.settings(camera)
    problems = [text for text in check_survey(delivery.folder, mm_per_px=scale).problems if "this scale" in text]
    assert [f"a road {width} m wide" in text for text in problems] == [True] * bool(width)


@pytest.mark.parametrize(
    ("typed", "of_frames", "outcome"),
    [
        ("2099-05-04", "2024-05-04", "in the future"),
        (None, "2098-05-04", "in the future"),
        ("2023-05-04", "2024-05-04", "frames are dated 2024-05-04"),
        ("2025-05-04", "2024-05-04", "frames are dated 2024-05-04"),
        ("2024-05-04", "2000-01-01", dt.date(2024, 5, 4)),
        ("2024-05-06", "2024-05-04", dt.date(2024, 5, 6)),
    ],
)
def test_a_date_that_cannot_be_right_is_refused(delivery, typed, of_frames, outcome):
    delivery.table(time=[f"{of_frames} 10:00:0{second}" for second in range(3)])
    delivery.settings(top=f"date = {typed}" if typed else "")
    if isinstance(outcome, dt.date):
        assert delivery.plan().info.date == outcome
    else:
        with pytest.raises(CrackkitError, match=outcome):
            delivery.plan()


@pytest.mark.parametrize("name", ["survey.toml.txt", "Survey.toml.toml", "images/survey.toml"])
def test_settings_are_found_as_people_save_them(delivery, name):
    delivery.frames(["images/1.jpg", "images/2.jpg"])
    (delivery.folder / "survey.toml").unlink()
    path = delivery.write(name, 'route = "A1"\nlane = "01"\nrig = "van.toml"\n[positions]\nfile = "log.csv"')
    path.with_name("van.toml").write_text("[camera]\nmm_per_px = 10")
    path.with_name("log.csv").write_text("image,chainage_m\n1.jpg,50\n2.jpg,52")
    plan = delivery.plan()
    assert (plan.info.route, plan.info.lane, plan.frames.chainage_m.tolist()) == ("A1", "1", [50, 52])


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["a/survey.toml", "b/survey.toml"], "several surveys"),
        (["a/survey.toml"], "several surveys"),
        (["survey.toml", "b/survey.toml"], "several surveys"),
        (["survey.toml", "survey.toml.txt"], "differ"),
    ],
)
def test_settings_that_would_be_ignored_are_refused(delivery, names, message):
    delivery.frames(["a/1.jpg", "b/2.jpg"])
    (delivery.folder / "survey.toml").unlink()
    for number, name in enumerate(names):
        delivery.write(name, f"route = {number}")
    with pytest.raises(CrackkitError, match=message):
        delivery.plan(mm_per_px=10)
