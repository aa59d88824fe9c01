import numpy as np
import pandas as pd
import pytest
from pytest import approx

from crackkit import CrackkitError
from crackkit.condition.observations import read_observations, unused_observations

BY_PLACE = "route,direction,from_m,to_m,distress,severity,quantity,date\n"
BY_UNIT = "unit_id,distress,severity,quantity\n"


def merged(scored):
    return scored.pci_distresses[["distress", "quantity", "source"]].round(3).values.tolist()


def test_only_inspected_units_get_a_full_pci(drive, typed, tmp_path):
    read_observations(
        typed(BY_UNIT + "A1/increasing/1/0-60,rutting,M,22.5\nA1/increasing/1/120-180,none,,\n")
    ).to_parquet(tmp_path / "kept")
    scored = drive(180).crack((0, 0), (60, 0), 20).score(observations=pd.read_parquet(tmp_path / "kept"))
    # Deducts of 43.7 and 28.4 total 72.1, which at q = 2 is corrected to 52.1.
    assert scored.units.pci.tolist() == approx([47.9, np.nan, 100], nan_ok=True)
    assert scored.units.crack_pci.tolist() == [71.6, 100, 100]
    assert merged(scored) == [["long_trans", 60, "images"], ["rutting", 22.5, "observed"]]
    assert scored.cdv_steps.query("score == 'pci'").q.tolist() == [2, 1, 0]
    assert scored.sections.pci[0] == approx(74, abs=0.1)


def test_a_length_is_shared_and_a_point_is_not(drive, typed):
    rows = "A1,increasing,50,90,patching,L,8,\nA1,increasing,60,,potholes,H,1,\n"
    rows += "A1,decreasing,0,9,swell,L,1,\nB2,increasing,0,9,swell,L,1,\n"
    scored = drive().score(observations=read_observations(typed(BY_PLACE + rows)))
    assert merged(scored) == [["patching", 2, "observed"], ["patching", 6, "observed"], ["potholes", 1, "observed"]]


def test_no_crack_is_counted_by_both_rater_and_camera(drive, typed):
    rows = "A1/increasing/1/0-60,alligator,H,3\nA1/increasing/1/0-60,joint_reflection,L,4\n"
    road = drive().crack((0, 0), (10, 0)).pattern("alligator", (20, 30), (0, 1), 8)
    scored = road.score(observations=read_observations(typed(BY_UNIT + rows)))
    assert merged(scored) == [
        ["long_trans", 6, "images"],
        ["alligator", 3, "observed"],
        ["joint_reflection", 4, "observed"],
    ]


def test_the_inspection_nearest_the_survey_counts(drive, typed):
    days = [("potholes", 1, "2026-03-01"), ("potholes", 2, "2026-05-20"), ("rutting", 9, "2024-05-04")]
    rows = "".join(f"A1,increasing,5,9,{distress},L,{quantity},{day}\n" for distress, quantity, day in days)
    assert merged(drive().score(observations=read_observations(typed(BY_PLACE + rows)))) == [
        ["potholes", 2, "observed"]
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BY_UNIT + "17,rutting,L,1", "not an id from the units table"),
        (BY_PLACE + "A1,north,0,9,rutting,L,1,", "Write increasing or decreasing"),
        ("distress,severity,quantity\nrutting,L,1", "have no place"),
    ],
)
def test_an_observation_without_a_place_is_refused(typed, text, message):
    with pytest.raises(CrackkitError, match=message):
        read_observations(typed(text))


def test_a_route_is_matched_whatever_its_case_and_spaces(drive, typed):
    observations = read_observations(typed(BY_PLACE + "a 1,increasing,5,9,rutting,L,2,\n"))
    scored = drive().score(observations=observations)
    assert merged(scored) == [["rutting", 2, "observed"]]
    assert unused_observations(observations, scored.units, 183) == []


def test_observations_that_match_no_unit_are_named_with_the_cause(drive, typed):
    places = ["A1,increasing,0,", "A1,increasing,120,130", "A1,decreasing,0,9", "A11,increasing,0,9"]
    rows = "".join(f"{place},potholes,L,1,\n" for place in places) + "A1,increasing,0,9,swell,L,1,2020-01-01\n"
    observations = read_observations(typed(BY_PLACE + rows))
    units = drive().score().units
    assert unused_observations(observations, units, 183) == [
        "Observations that match no surveyed unit, and are in no pci: 4",
        '  line 5: no survey has route "A11". Did you mean A1?',
        "  line 3: no survey covers A1, increasing, lane 1 at 120 m.",
        "  line 4: no survey covers A1, decreasing, lane 1 at 0 m.",
    ]
    assert "within 183 days of 2020-01-01" in unused_observations(observations[4:], units, 183)[1]
    assert unused_observations(observations, units[:0], 183)[0].endswith(": 5")


def test_a_rater_saw_the_whole_unit_though_the_camera_did_not(drive, typed):
    observations = read_observations(typed(BY_UNIT + "A1/increasing/1/0-60,rutting,M,22.5\n"))
    scored = drive(unseen=[(10, 20)]).score(observations=observations)
    assert scored.units.coverage[0] == approx(5 / 6, abs=1e-3)
    assert scored.pci_distresses.density_pct.tolist() == approx([10])
