import geopandas
import numpy as np
import pyarrow.parquet as pq
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from crackkit import CrackkitError
from crackkit.condition.roads import cut, unit_lengths
from crackkit.condition.schemas import SCHEMAS
from crackkit.condition.settings import ScoringSettings, read_settings


def rows(table, *columns):
    return table[list(columns)].round(3).values.tolist()


def test_a_sound_road_scores_100_in_every_table(drive):
    scored = drive(120).score()
    assert {name: scored.arrow[name].schema for name in SCHEMAS} == SCHEMAS
    assert rows(scored.units, "unit_id", "area_m2", "coverage", "crack_pci", "rating", "crack_length_m") == [
        ["A1/increasing/1/0-60", 225, 1, 100, "Good", 0],
        ["A1/increasing/1/60-120", 225, 1, 100, "Good", 0],
    ]
    assert scored.units[["flags", "reason", "geometry"]].isna().all(axis=None)
    assert rows(scored.units, "pci", "pci_rating", "pci_basis") == [[100, "Good", "images"]] * 2
    assert scored.hpms.cracking_percent.tolist() == [0]


@given(st.floats(0, 1e5), st.floats(0, 2000), st.floats(0.5, 12))
def test_units_tile_the_road_and_are_225_plus_or_minus_90(start, more, width):
    lengths = unit_lengths(width, None)
    edges = cut(start, start + lengths[1] + more, *lengths)
    assert edges[[0, -1]] == approx([start, start + lengths[1] + more], abs=1e-3)
    assert np.diff(edges) * width == approx(225, abs=90.1)


def test_a_short_survey_is_one_unit_scored_and_flagged(drive):
    assert rows(drive(3).score().units, "to_m", "crack_pci", "flags") == [[3, 100, "short"]]


def test_a_crack_is_shared_among_units_and_severities(drive):
    scored = drive().crack((40, 0), (80, 0), [5, 20, 20, 90]).crack((100, -1), (100, 1), 90, sealed=True).score()
    assert rows(scored.distresses, "severity", "quantity") == [["L", 10], ["M", 10], ["L", 2], ["M", 10], ["H", 10]]
    assert scored.distresses.density_pct[0] == approx(100 * 10 / 225 * 0.3048)
    assert rows(scored.cracks, "crack_id", "severity", "from_m", "to_m") == [["0", "M", 40, 80], ["1", "L", 100, 100]]
    assert (100 - scored.cdv_steps.groupby("unit_id").cdv.max()).round(1).tolist() == scored.units.crack_pci.tolist()


def test_a_pattern_counts_as_its_area_and_its_cracks_not_again(drive):
    scored = (
        drive().pattern("alligator", (40, 70), (0, 1), 12).pattern("block", (80, 90), (-1, 1), 90, sealed=True).score()
    )
    assert rows(scored.distresses, "distress", "severity", "quantity") == [
        ["alligator", "M", 20],
        ["alligator", "M", 10],
        ["block", "L", 20],
    ]
    assert rows(scored.units, "alligator_medium_m2", "wheel_path_fatigue_m2", "main_distress") == [
        [20, 12.5, "alligator"],
        [10, 6.25, "alligator"],
    ]
    assert scored.units.crack_pci[0] == 55.0
    assert scored.cracks.severity.tolist() == ["M", "L"]


def test_the_alligator_proxy_is_a_setting(drive):
    road = drive().pattern("alligator", (0, 10), (0, 0.4), 12)
    road.pieces *= 3
    assert road.score().distresses.severity.tolist() == ["M"]
    assert road.score(alligator_limits_mm=(3, 10)).distresses.severity.tolist() == ["H"]


def test_unseen_road_is_null_and_leaves_the_denominator(drive):
    scored = (
        drive(180, unseen=[(0, 6), (60, 75), (120, 180)]).crack((6, 0), (60, 0), 20).crack((80, 0), (90, 0)).score()
    )
    units = scored.units
    assert units.coverage.tolist() == [0.9, 0.75, 0]
    assert units.crack_pci.tolist() == approx([71.6, np.nan, np.nan], nan_ok=True)
    assert units.crack_length_m.tolist() == approx([54, 10, np.nan], nan_ok=True)
    assert units.reason[1] == "only 75 % was seen; 80 % is needed"
    assert (scored.distresses.quantity[1], np.isnan(scored.distresses.deduct[1])) == (10, True)
    assert rows(scored.sections, "crack_pci", "coverage", "scored_area_m2", "crack_length_m") == [[71.6, 0.55, 225, 64]]
    assert rows(scored.stretches.query("coverage == 0"), "from_m", "to_m") == [[0, 6], [60, 75], [120, 180]]


def test_nothing_seen_at_all(drive):
    scored = drive(60, unseen=[(0, 60)]).score()
    assert scored.sections[["crack_pci", "rating", "crack_length_m"]].isna().all(axis=None)
    assert scored.r85.length_m.isna().all() and scored.hpms.cracking_percent.isna().all()


def test_a_section_is_the_area_weighted_mean(drive):
    scored = drive(140).crack((0, 0), (60, 0), 20).score()
    assert scored.sections.crack_pci[0] == approx((71.6 * 60 + 100 * 80) / 140, abs=0.05)


def test_falling_chainage_gives_the_same_units_and_the_same_crack(drive):
    up = drive(180, chainage=[(0, 1200, 1)]).crack((10, 1), (30, 1), 20).score()
    down = drive(180, chainage=[(0, 1380, -1)]).crack((150, -1), (170, -1), 20).score()
    assert rows(down.units, "from_m", "to_m", "crack_pci") == rows(up.units, "from_m", "to_m", "crack_pci")
    assert set(down.units.direction) == {"decreasing"}
    assert shapely.equals(*shapely.from_wkb([up.cracks.road_geometry[0], down.cracks.road_geometry[0]]))
    assert rows(down.units, "along_from_m", "along_to_m")[0] == [120, 180]


def test_a_second_run_fills_gaps_and_counts_nothing_twice(drive):
    road = drive(240, chainage=[(0, 0, 1), (120, 0, 1)], unseen=[(70, 100)])
    for start in (0, 120):
        road.crack((start + 10, 0), (start + 20, 0), 20).pattern("block", (start + 30, start + 40), (-1, 1), 5)
    scored = road.crack((60, 0), (70, 0)).crack((180, 0), (210, 0)).score()
    assert rows(scored.units, "coverage", "crack_length_m", "block_low_m2", "flags") == [
        [1, 20, 20, "driven_twice"],
        [1, 30, 0, "driven_twice"],
    ]
    assert rows(scored.cracks, "from_m", "to_m", "length_m") == [[10, 20, 10], [30, 40, 10], [60, 70, 10], [70, 90, 20]]
    assert scored.r85.length_m.sum() == scored.crack_widths.length_m.sum() == 50


def test_out_and_back_are_two_directions(drive):
    scored = drive(120, chainage=[(0, 0, 1), (60, 60, -1)]).crack((70, 0), (80, 0)).score()
    assert rows(scored.units, "direction", "to_m", "crack_length_m") == [["increasing", 60, 0], ["decreasing", 60, 10]]


def test_geometry_is_geoparquet_in_the_right_place(drive, tmp_path):
    scored = drive(120, way=[(0, 0), (200, 0)]).crack((10, 1), (50, 1)).score()
    expected = {"cracks": [(10, -1), (50, -1)], "units": [(0, 0), (60, 0)], "sections": [(0, 0), (120, 0)]}
    for name, ends in expected.items():
        pq.write_table(scored.arrow[name], tmp_path / name)
        layer = geopandas.read_parquet(tmp_path / name)
        assert layer.crs == "OGC:CRS84"
        assert shapely.get_coordinates(layer.geometry[0])[[0, -1]] == approx(drive.lonlat(ends), abs=3e-7)


def test_settings_come_from_toml_and_survive_json(typed):
    settings = read_settings(typed("unit_length_m = 50\nwidth_limits_mm = [6, 19]"))
    assert ScoringSettings.model_validate_json(settings.model_dump_json()) == settings != ScoringSettings()
    with pytest.raises(CrackkitError, match="Did you mean unit_length_m"):
        read_settings(typed("unit_lenght_m = 50"))
    with pytest.raises(CrackkitError, match="rising order"):
        read_settings(typed("width_limits_mm = [75, 10]"))


def test_a_kind_that_is_not_known_is_refused_and_not_scored_as_another(drive):
    road = drive()
    road.crack((1, 0), (5, 0), kind="joint")
    with pytest.raises(CrackkitError, match="of kind 'joint'"):
        road.score()
