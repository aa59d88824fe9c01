import pandas as pd
import pytest
from pytest import approx

from crackkit import CrackkitError
from crackkit.condition.observations import read_observations, unused_observations

BY_PLACE = "route,direction,from_m,to_m,distress,severity,quantity,date\n"
BY_UNIT = "unit_id,distress,severity,quantity\n"


def merged(scored):
    return scored.pci_distresses[["distress", "quantity", "source"]].round(3).values.tolist()


def test_pci_is_the_score_of_all_that_is_known_of_a_unit(drive, typed, tmp_path):
    read_observations(
        typed(BY_UNIT + "A1/increasing/1/0-60,rutting,M,22.5\nA1/increasing/1/120-180,none,,\n")
    ).to_parquet(tmp_path / "kept")
    scored = drive(180).crack((0, 0), (60, 0), 20).score(observations=pd.read_parquet(tmp_path / "kept"))
    # Deducts of 43.7 and 28.4 total 72.1, which at q = 2 is corrected to 52.1.
    assert scored.units.pci.tolist() == approx([47.9, 100, 100])
    assert scored.units.pci_basis.tolist() == ["inspected", "images", "inspected"]
    assert scored.units.crack_pci.tolist() == [71.6, 100, 100]
    assert merged(scored) == [["long_trans", 60, "images"], ["rutting", 22.5, "observed"]]
    assert scored.cdv_steps.query("score == 'pci'").q.tolist() == [2, 1, 0, 0]
    assert scored.sections[["pci", "pci_basis"]].values.tolist() == [[82.6, "images"]]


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
    observations = read_observations(typed(BY_PLACE + "a - 1,increasing,5,9,rutting,L,2,\n"))
    scored = drive(lane="01").score(observations=observations)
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


def observe(typed, *rows):
    return read_observations(typed(BY_PLACE + "".join(f"A1,increasing,{row}\n" for row in rows)))


def test_a_section_is_inspected_when_all_its_scored_units_are(drive, typed):
    scored = drive(180, unseen=[(120, 180)]).score(observations=observe(typed, "0,120,none,,,"))
    assert scored.units.pci_basis.fillna("").tolist() == ["inspected", "inspected", ""]
    assert scored.sections.pci_basis.tolist() == ["inspected"]


@pytest.mark.parametrize("direction", ["increasing", "decreasing"])
def test_an_observed_crack_replaces_the_images_only_along_its_length(drive, typed, direction):
    road = drive(60, chainage=[(0, 0, 1) if direction == "increasing" else (0, 60, -1)])
    road.crack((0, 0), (60, 0), 20).pattern("alligator", (0, 30), (0, 1), 8)
    rows = f"A1,{direction},10,20,long_trans,M,4,\nA1,{direction},25,45,alligator,H,2,\n"
    scored = road.score(observations=read_observations(typed(BY_PLACE + rows)))
    left_m2 = 25 if direction == "increasing" else 15
    assert merged(scored) == [
        ["alligator", left_m2, "images"],
        ["long_trans", 54, "both"],
        ["alligator", 2, "observed"],
    ]


@pytest.mark.parametrize("unseen", [[], [(10, 20)], [(30, 40)]])
@pytest.mark.parametrize("row", ["10,20,long_trans,M,10,", "0,60,long_trans,M,60,"])
def test_a_rater_who_agrees_with_the_camera_changes_nothing(drive, typed, unseen, row):
    road = drive(60, unseen=unseen)
    for start in set(range(0, 60, 10)) - {low for low, _ in unseen}:
        road.crack((start, 0), (start + 10, 0), 20)
    assert road.score(observations=observe(typed, row)).units[["crack_pci", "pci"]].values.tolist() == [[71.6, 71.6]]


def test_a_units_id_stands_for_all_of_it(drive, typed):
    observations = read_observations(typed(BY_UNIT + "A1/increasing/1/0-60,long_trans,L,0\n"))
    assert merged(drive().crack((0, 0), (70, 0)).score(observations=observations)) == [["long_trans", 10, "images"]]


def test_a_crack_observed_at_a_spot_erases_nothing_and_is_not_counted_twice(drive, typed):
    scored = drive(60).crack((0, 0), (60, 0), 20).score(observations=observe(typed, "30,,long_trans,M,3,"))
    assert merged(scored) == [["long_trans", 60, "both"]]


def test_a_nearer_inspection_replaces_another_only_where_both_were(drive, typed):
    earlier = ["0,40,rutting,L,8,2026-03-01", "10,,potholes,L,1,2026-03-01", "50,,potholes,L,1,2026-03-01"]
    nearer = ["30,60,rutting,M,3,2026-05-01", "12,,potholes,H,1,2026-05-01"]
    found = drive(60).score(observations=observe(typed, *earlier, *nearer)).pci_distresses
    assert found[["severity", "quantity"]].round(3).values.tolist() == [["H", 1], ["L", 1], ["L", 6], ["M", 3]]
    assert drive(60).score(observations=observe(typed, *earlier, "0,60,none,,,2026-05-01")).units.pci[0] == 100


def test_of_two_inspections_equally_near_the_later_counts(drive, typed):
    observations = observe(typed, "5,9,potholes,L,1,2026-05-03", "5,9,potholes,L,2,2026-05-05")
    assert merged(drive().score(observations=observations)) == [["potholes", 2, "observed"]]


@pytest.mark.parametrize("row", ["0.06,0.12,rutting,M,2,", "1.402,,potholes,H,1,", "3,4,potholes,L,2,"])
def test_measures_in_km_are_not_taken_for_metres(typed, row):
    with pytest.raises(CrackkitError, match=r"line 2: .* looks like km or miles"):
        observe(typed, row)
    assert read_observations(typed(BY_PLACE.replace("_m", "_km") + f"A1,increasing,{row}")).from_m[0] >= 60


@pytest.mark.parametrize(
    "rows",
    [
        ["0,60,rutting,L,900,"],
        ["0,60,rutting,L,250,"],
        ["30,,patching,L,900,"],
        ["0,10,rutting,L,60,"],
        ["0,60,rutting,L,150,", "0,60,rutting,M,150,"],
    ],
)
def test_more_area_than_there_is_road_is_refused(drive, typed, rows):
    with pytest.raises(CrackkitError, match=rf"line {len(rows) + 1}: .* is more than the"):
        drive(width_m=3.6).score(observations=observe(typed, *rows))


def test_a_rater_may_record_the_whole_lane_where_the_pictures_are_narrower(drive, typed):
    assert drive(60, width_m=3).score(observations=observe(typed, "0,60,weathering,M,216,")).units.pci[0] == 85.1


def test_a_percentage_is_of_the_lane_between_the_rows_measures(drive, typed):
    scored = drive().score(observations=observe(typed, "40,100,rutting,L,10 %,", "0,60,patching,L,10 SY,"))
    assert merged(scored) == [
        ["patching", 8.361, "observed"],
        ["rutting", 7.5, "observed"],
        ["rutting", 15, "observed"],
    ]
    by_id = read_observations(typed(BY_UNIT + "A1/increasing/1/0-60,weathering,M,100%\n"))
    assert merged(drive().score(observations=by_id)) == [["weathering", 225, "observed"]]


@pytest.mark.parametrize(("row", "message"), [("0,9,rutting,L,120 %,", "over 100"), ("9,,rutting,L,5 %,", "no length")])
def test_a_percentage_that_cannot_be_is_refused(typed, row, message):
    with pytest.raises(CrackkitError, match=message):
        observe(typed, row)


@pytest.mark.parametrize("rows", [[], ["0,60,none,,,"]])
def test_a_survey_without_a_date_or_an_observation_is_scored(drive, typed, rows):
    units = drive(60, date=None).crack((0, 0), (60, 0), 20).score(observations=observe(typed, *rows)).units
    assert units[["pci", "pci_basis"]].values.tolist() == [[71.6, "inspected" if rows else "images"]]


def test_short_lengths_need_a_heading_that_says_metres(typed):
    row = "A1,increasing,5,10,potholes,L,1,"
    assert read_observations(typed(BY_PLACE.replace("_m", " (m)") + row)).to_m[0] == 10
    with pytest.raises(CrackkitError, match="looks like km"):
        read_observations(typed(BY_PLACE.replace("_m", "") + row))
