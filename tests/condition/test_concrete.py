"""Slabs from lines that are drawn exactly, so that only the rules are tried."""

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from crackkit import CrackkitError, score_distresses
from crackkit.assemble.areas import NO_AREAS
from crackkit.assemble.crack_tables import tables_of
from crackkit.assemble.joining import RoadCracks
from crackkit.assemble.seams import Footprints
from crackkit.assemble.segments import Segments
from crackkit.assemble.slabs import slab_ends
from crackkit.assemble.surface import pictured_surface
from crackkit.condition.observations import read_observations, unused_observations
from crackkit.condition.roads import cut_by_slabs
from crackkit.condition.scoring import score_survey
from crackkit.condition.settings import ScoringSettings
from crackkit.locate.roads.files import read_network
from crackkit.surfaces import pavement_of

HALF = 1.8
ACROSS, ALONG = [(2.2, -HALF), (2.3, HALF)], [(0, 0.2), (4.5, 0.1)]
CORNER = [(1.2, -HALF), (0, -0.7)]


class Lane:
    """Points are (along_m, across_m). The model drew the joints as cracks, which is the harder case."""

    def __init__(self, drive, length_m=90, joints=None, skew=0.0, **info):
        self.drive = drive(length_m, width_m=2 * HALF, chainage=[(0, 0, 1)], **{"surface": "concrete"} | info)
        self.lines, self.areas = [], NO_AREAS
        for at in np.arange(0, length_m + 0.1, 4.5) if joints is None else joints:
            self.sawn((at - skew * HALF, -HALF), (at + skew * HALF, HALF))

    def sawn(self, *points, width_mm=12.0):
        self.lines.append((shapely.LineString(points), width_mm))
        return self

    def crack(self, path, width_mm=6.0, at=9.0):
        points = shapely.get_coordinates(shapely.segmentize(shapely.LineString(np.add(path, (at, 0))), 0.1))
        points[1:-1] += (
            0.03
            * np.sin(np.arange(len(points) - 2) * 1.7)[:, None]
            * [1, -1]
            * [1, np.sign(np.prod(points[-1] - points[0]) + 1e-9)]
        )
        return self.sawn(*points, width_mm=width_mm)

    def patch(self, *box, kind="patch"):
        self.areas = pd.concat([self.areas, pd.DataFrame({"kind": [kind], "geometry": [shapely.box(*box)]})])
        return self

    def pictures(self, *runs):
        self.drive.placement.pictured = pd.DataFrame(runs, columns=["along_from_m", "along_to_m", "surface"])
        return self

    def road(self):
        lines = shapely.segmentize([line for line, _ in self.lines], 0.05)
        points, line = shapely.get_coordinates(lines, return_index=True)
        first = np.flatnonzero(np.diff(line) == 0)
        ends, width = (points @ [1, 1j])[first[:, None] + [0, 1]], np.array([mm for _, mm in self.lines])[line[first]]
        no = np.zeros(len(ends), bool)
        whole = np.array([[-1, -HALF, 1e4, HALF]])
        ground = Footprints(whole, whole, np.zeros(1, int), shapely.STRtree(shapely.box(*whole.T)))
        segments = Segments(ends, no.astype(int), abs(np.diff(ends)[:, 0]), width, width, no, ~no)
        return RoadCracks(*tables_of(segments, self.areas, ground))

    def score(self, network=None, observations=None):
        drive, rules = self.drive, ScoringSettings()
        tables = score_survey("s1", drive.info, drive.placement, self.road(), rules, network, observations)
        return pd.Series({name: table.to_pandas() for name, table in tables.items()})


@pytest.fixture
def lane(drive):
    return lambda *arguments, **options: Lane(drive, *arguments, **options)


def test_sound_slabs_score_100_and_their_joints_are_no_cracks(lane):
    scored = lane(skew=1 / 6).sawn((0, 1.6), (90, 1.65)).score()
    assert scored.units[["slabs", "pci", "crack_length_m"]].values.tolist() == [[20, 100, 0]]
    assert scored.cracks.empty and scored.regions.empty and set(scored.slabs.distresses) == {"none"}
    assert scored.slabs.width_m.tolist() == approx([3.42] * 20, abs=0.06)
    assert scored.slabs.skew_deg.tolist() == approx([9.5] * 20, abs=0.1)


@pytest.mark.parametrize(
    ("cracks", "pieces", "distresses"),
    [
        ([(ACROSS, 11)], 2, "linear_cracking L"),
        ([(ACROSS, 20)], 2, "linear_cracking M"),
        ([(ALONG, 60)], 2, "linear_cracking H"),
        ([([(1.2, -HALF), (1.3, HALF)], 20), ([(3.2, -HALF), (3.1, HALF)], 20)], 3, "linear_cracking H"),
        ([(ACROSS, 20), ([(0, 0.2), (2.2, 0.1)], 6)], 3, "linear_cracking M"),
        ([([(2.2, -1.5), (2.2, -0.1)], 20), ([(2.3, 0.15), (2.3, 1.5)], 20)], 2, "linear_cracking M"),
        ([(CORNER, 6)], 2, "corner_break L"),
        ([(CORNER, 20), (ACROSS, 6)], 3, "linear_cracking L, corner_break M"),
        ([([(3.5, -HALF), (0, -0.7)], 6)], 2, "linear_cracking L"),
        ([(ACROSS, 6), (ALONG, 6)], 4, "divided_slab L"),
        ([(ACROSS, 60), (ALONG, 60)], 4, "divided_slab M"),
        ([([(1.5, -HALF), (1.5, HALF)], 20), ([(3, -HALF), (3, HALF)], 20), (ALONG, 20)], 6, "divided_slab M"),
        ([([(2, 0), (3, 0.3)], 2)], 1, "shrinkage_cracks L"),
    ],
)
def test_a_slab_is_rated_by_its_pieces(lane, cracks, pieces, distresses):
    road = lane(27)
    for path, width_mm in cracks:
        road.crack(path, width_mm)
    scored = road.score()
    assert scored.slabs.distresses.tolist() == ["none"] * 2 + [distresses] + ["none"] * 3
    assert scored.slabs.pieces[2] == pieces and scored.regions.empty
    drawn_m = sum(line.length for line, _ in road.lines[7:])
    assert scored.cracks.length_m.sum() == approx(drawn_m, rel=0.03)


def test_the_score_follows_the_concrete_curves(lane):
    scored = lane().crack(CORNER, at=9).crack(CORNER, at=18).patch(28, 0, 28.6, 0.6).patch(33, -1, 35, 1).score()
    rows = scored.distresses.set_index("distress")
    assert rows.density_pct.to_dict() == {"corner_break": 10, "patching_large": 5, "patching_small": 5}
    assert (rows.deduct["corner_break"], scored.units.crack_pci[0]) == approx((8.7, 91.3))
    assert scored.units.pci[0] == approx(100 - rows.deduct.sum(), abs=0.05)
    assert scored.units.corner_break_low_slabs[0] == 2 and scored.units.long_trans_low_m.isna().all()


def test_nothing_else_counts_on_a_badly_divided_slab(lane):
    slabs = lane(27).crack(ACROSS, 60).crack(ALONG, 60).patch(9.5, 0.8, 10.1, 1.4).score().slabs
    assert slabs.distresses[2] == "divided_slab M"


def test_a_loop_is_neither_joint_nor_crack_but_a_straight_line_across_a_slab_is_a_crack(lane):
    road = lane().sawn((10.2, -HALF), (10.2, 0.9), (12, 0.9), (12, -0.9), (10.2, -0.9)).sawn((47, -HALF), (47, HALF))
    slabs = road.score().slabs
    assert len(slabs) == 20 and slabs.distresses[slabs.distresses != "none"].to_dict() == {10: "linear_cracking L"}


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.sampled_from([[3.0], [4.57], [6.1], [3.66, 3.96, 5.79, 5.49]]), st.sets(st.integers(0, 6), max_size=3))
def test_a_missed_joint_is_inferred(spacing_m, missed):
    true = np.cumsum([0, *np.resize(spacing_m, 40)])
    seen = pd.DataFrame(
        {"along_m": np.delete(true, [2 + 5 * n for n in missed]), "skew": 0.0, "share": 1.0, "sure": True}
    )
    ends = slab_ends(seen, 0, true[-1], (False, False))
    assert ends.along_m.tolist() == approx(true, abs=1) and (ends.how == "inferred").sum() == len(missed)


def test_long_slabs_are_split_but_not_for_hpms(lane):
    scored = lane(120, joints=range(0, 121, 12), surface="jrcp").crack([(6, -HALF), (6, HALF)], 20, at=12).score()
    assert scored.slabs.length_m.tolist() == approx([6] * 20) and set(scored.slabs.ends) == {"imaginary"}
    assert scored.distresses[["distress", "severity", "quantity"]].values.tolist() == [["linear_cracking", "L", 1]]
    assert scored.hpms[["slabs", "cracking_percent", "rating"]].values.tolist() == [[10, 10, "Fair"]]


def test_hpms_counts_slabs_that_are_cracked_across(lane):
    road = lane().crack(ALONG, at=0).crack(CORNER, at=4.5)
    for at in (9, 18, 27, 36):
        road.crack(ACROSS, at=at)
    assert road.score().hpms[["cracking_percent", "rating"]].values.tolist() == [[20, "Poor"]]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.floats(0, 500), st.floats(130, 900), st.floats(1.8, 9), st.floats(1.8, 9))
def test_a_unit_has_12_to_28_slabs_though_their_size_changes(from_m, length_m, first_m, then_m):
    change_m, to_m = from_m + length_m / 3, from_m + length_m
    middles = np.append(np.arange(from_m, change_m, first_m), np.arange(change_m, to_m, then_m))
    edges = cut_by_slabs(from_m, to_m, middles, 1 / np.where(middles < change_m, first_m, then_m))
    counts = np.histogram(middles, edges)[0]
    assert edges[[0, -1]] == approx([from_m, to_m], abs=1e-3) and counts.min() >= 12 and counts.max() <= 28


def test_a_slab_that_was_not_seen_is_not_sound(lane):
    scored = lane(unseen=[(10, 13)]).crack(ACROSS, at=18).score()
    assert scored.slabs.distresses.isna().tolist() == [index == 2 for index in range(20)]
    assert scored.distresses.density_pct.tolist() == approx([100 / 19])


def test_concrete_without_joints_has_no_score(lane):
    scored = lane(joints=[]).crack(ACROSS).score()
    assert scored.units.pci.isna().all() and scored.units.reason.str.contains("too few joints").all()
    assert scored.hpms.cracking_percent.isna().all() and scored.cracks.length_m.sum() > 3.6


def test_continuously_reinforced_concrete_has_a_crack_spacing_and_an_hpms_row(lane, typed):
    network = read_network(None, typed("section_id,route,from_m,to_m,surface\n1,A1,0,60,CRCP\n"))
    scored = lane(60, joints=np.arange(1, 60, 1.5), surface=None).crack([(0, 0), (40, 0.1)]).score(network)
    assert scored.units[["surface", "pavement"]].values.tolist() == [["concrete", "crcp"]] and scored.slabs.empty
    assert scored.units.crack_spacing_m[0] == approx(1.5, rel=0.02) and "D6433 does not" in scored.units.reason[0]
    assert scored.hpms[["cracking_percent", "rating"]].values.tolist() == [[round(40 * 30.48 / 216), "Fair"]]


def test_a_bridge_deck_is_its_own_unit(lane, typed):
    road = lane(150, joints=[64, 70, 76, 82], surface=None)
    road.pictures((0, 64, "asphalt"), (64, 82, "concrete"), (82, 150, "asphalt"))
    scored = road.score(read_network(None, typed("section_id,route,from_m,to_m\n1,A1,0,150\n")))
    units = scored.units[["to_m", "surface", "pci"]].values.tolist()
    assert units == [[64, "asphalt", 100], [82, "concrete", 100], [150, "asphalt", 100]]
    assert scored.sections[["to_m", "surface", "slabs"]].values.tolist() == [[150, "asphalt", 3]]


def test_sections_come_before_the_survey_and_that_before_the_pictures(lane, typed):
    network = read_network(None, typed("section_id,route,from_m,to_m,surface\n1,A1,0,60,PCC\n2,A1,60,120,\n"))
    units = lane(120, surface="asphalt").pictures((0, 120, "concrete")).score(network).units
    assert units[["surface", "flags"]].fillna("").values.tolist() == [["concrete", ""], ["asphalt", "other_surface"]]
    assert units.pci[0] == 100 and units.long_trans_medium_m[1] == approx(13 * 3.6, abs=4)


def test_one_odd_frame_does_not_change_the_surface_and_a_change_moves_to_its_joint(lane):
    road = lane(60, joints=[30.6, 45.2])
    placement = road.drive.placement
    placement.seen["image"], placement.frames = placement.seen.index // 2, pd.DataFrame({"length_m": [2.0]})
    chance = pd.Series([0.1] * 5 + [0.99] + [0.1] * 9 + [0.9] * 4 + [0.2] + [0.9] * 3 + [0.1] * 7)
    runs = pictured_surface(placement, chance, road.road())
    assert runs.surface.tolist() == ["asphalt", "concrete", "asphalt"] and runs.along_to_m.tolist() == approx(
        [30.6, 45.2, 60]
    )


def test_the_kind_of_concrete_is_known_by_its_name():
    names = ["JPCP", "unreinforced concrete", "non-reinforced concrete", "Reinforced Concrete", "C.R.C.P.", "crcp"]
    assert list(map(pavement_of, names)) == ["concrete"] * 3 + ["jrcp", "crcp", "crcp"]


EXAMPLE = """unit_id,slabs,distress,severity,quantity
1,20,Joint seal damage,H,
1,20,22,L,3
1,,corner_break,M,1
1,20,Divided Slab,M,3 slabs
1,20,"Patching, small",M,20 %
1,20,34,M,2
1,20,"Spalling, corner",L,6
1,20,joint spalling,H,1
"""


def test_the_worked_example_for_concrete(typed):
    assert score_distresses(typed(EXAMPLE)).pci.tolist() == approx([49], abs=1)


def test_one_table_holds_both_surfaces_and_a_shared_name_follows_its_unit(typed):
    rows = "a,225,,polished aggregate,,225\nb,330,20,polished aggregate,,20\nc,,20,none,,\nd,,20,26,L,\nd,,20,26,H,\n"
    scores = score_distresses(typed("unit_id,unit_area_m2,slabs,distress,severity,quantity\n" + rows))
    assert scores.pci.tolist() == approx([80, 90, 100, 92], abs=1.5)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,20,alligator,L,3", "is a distress of asphalt"),
        ("1,20,corner_break,L,21", "larger than its unit"),
        ("1,20,corner_break,L,3 m2", "is given as slabs"),
        ("2,2.5,corner_break,L,1", "not a number of slabs"),
    ],
)
def test_a_bad_concrete_row_is_named(typed, row, message):
    with pytest.raises(CrackkitError, match=f"line 10: .*{message}"):
        score_distresses(typed(EXAMPLE + row))


def test_observations_add_to_the_slabs_and_replace_what_they_repeat(lane, typed):
    rows = (
        "0,90,faulting,M,4\n0,90,26,M,\n0,45,linear cracking,H,1\n56,,corner break,M,1\n0,90,polished aggregate,,10\n"
    )
    text = "".join(f"A1,increasing,{row}\n" for row in [*rows.splitlines(), "0,90,rutting,L,5"])
    observed = read_observations(typed("route,direction,from_m,to_m,distress,severity,quantity\n" + text))
    scored = lane().crack(ACROSS, at=9).crack(ACROSS, at=63).crack(CORNER, at=54).score(None, observed)
    densities = scored.pci_distresses.set_index(["distress", "severity"]).density_pct
    assert densities.to_dict() == approx(
        {
            ("faulting", "M"): 20,
            ("joint_seal_damage", "M"): 100,
            ("linear_cracking", "H"): 5,
            ("linear_cracking", "L"): 5,
            ("corner_break", "M"): 5,
            ("polished_aggregate_concrete", "L"): 50,
        }
    )
    assert "line 7: A1, increasing, lane 1 at 0 m is not asphalt" in unused_observations(observed, scored.units, 183)[1]


def test_ruts_recorded_over_a_deck_all_go_to_the_asphalt(lane, typed):
    road = lane(150, joints=[64, 70, 76, 82], surface=None)
    road.pictures((0, 64, "asphalt"), (64, 82, "concrete"), (82, 150, "asphalt"))
    observed = read_observations(typed("route,direction,from_m,to_m,distress,severity,quantity\nA1,+,0,150,15,L,66\n"))
    assert road.score(None, observed).pci_distresses.quantity.tolist() == approx([32, 34])
