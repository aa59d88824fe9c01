"""From what a model saw to the tables. The model is a stand-in that sees a drawn road exactly."""

from types import SimpleNamespace

import cv2
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import shapely
from pytest import approx

from crackkit.assemble import areas, joining
from crackkit.assemble.survey import assemble as assembly_of
from crackkit.condition.observations import read_observations
from crackkit.condition.scoring import score_survey
from crackkit.condition.settings import ScoringSettings
from crackkit.detect.sighting import Sighting
from crackkit.labels import OPEN, Class
from crackkit.locate.plan import plan_survey
from crackkit.measure.results import frames_table, process_frame
from crackkit.sources.source import Source

# At 5 mm a pixel a cell is 4 cm, and a frame is 2.4 m long and 3.6 m wide.
PER_M, FRAME_M, LANE_M = 200, 2.4, 3.6


class Street:
    """Points are (along_m, across_m), from the start and from the lane's centre."""

    def __init__(self, folder, length_m=12):
        self.folder, self.length_m, self.surface = folder, length_m, "asphalt"
        self.cracks, self.classes = np.zeros((2, round(length_m * PER_M), round(LANE_M * PER_M)), np.uint8)
        self.on_lens = np.zeros((round(FRAME_M * PER_M), self.cracks.shape[1]), np.uint8)

    def pixels(self, points):
        along, across = np.transpose(points)
        return np.rint(np.column_stack([across + LANE_M / 2, self.length_m - along]) * PER_M).astype(np.int32)

    def area(self, kind, along, across):
        (left, bottom), (right, top) = self.pixels([(along[0], across[0]), (along[1], across[1])])
        self.classes[top:bottom, left:right] = kind
        return self

    def pothole(self, middle, diameter_m):
        cv2.circle(self.classes, self.pixels([middle])[0].tolist(), round(diameter_m / 2 * PER_M), Class.POTHOLE, -1)
        return self

    def crack(self, *points, px=1):
        cv2.polylines(self.cracks, [self.pixels(points)], False, OPEN, px)
        return self

    def net(self, along, across, cell_m, px=1):
        for at in np.arange(along[0], along[1] + 0.01, cell_m):
            self.crack((at, across[0]), (at, across[1]), px=px)
        for at in np.arange(across[0], across[1] + 0.01, cell_m):
            self.crack((along[0], at), (along[1], at), px=px)
        return self

    def assemble(self, starts=None, cameras=None, camera=""):
        """`cameras` gives each one's left and right edge."""
        starts = np.arange(0, self.length_m - 1, FRAME_M) if starts is None else starts
        cameras, rows, sightings = cameras or {"only": (-LANE_M / 2, LANE_M / 2)}, [], []
        for old in self.folder.glob("*.bmp"):
            old.unlink()
        for number, start in enumerate(starts):
            for name, across in cameras.items():
                (left, bottom), (right, top) = self.pixels([(start, across[0]), (start + FRAME_M, across[1])])
                cracks, classes = (layer[top:bottom, left:right] for layer in (self.cracks, self.classes))
                classes = np.where(self.on_lens[:, left:right], self.on_lens[:, left:right], classes)
                sightings.append(Sighting(cracks.copy(), classes[4::8, 4::8], self.surface, 0.1).on_pavement())
                rows.append((f"{name}_{number:03d}.bmp", round(start, 3), 14.4, 50.1 + start / 111_230))
                grain = np.random.default_rng(len(rows)).normal(0, 30, cracks.shape).astype(np.float32)
                grey = (130 + cv2.GaussianBlur(grain, (0, 0), 0.8)) * np.where(cracks, 0.25, 1)
                cv2.imwrite(self.folder / rows[-1][0], grey.astype(np.uint8))
        table = pd.DataFrame(rows, columns=["image", "chainage_m", "longitude", "latitude"])
        table.to_csv(self.folder / "frames.csv", index=False)
        rig = [
            f'[cameras.{name}]\npattern = "{name}_*"\nmm_per_px = 5\noffset_m = {np.mean(across):.2f}\n{camera}\n'
            for name, across in cameras.items()
        ]
        (self.folder / "survey.toml").write_text('route = "A1"\n' + "".join(rig))
        plan, results, by_image = plan_survey(self.folder), [], dict(zip(table.image, sightings, strict=True))
        for frame in plan.frames.itertuples():
            model = SimpleNamespace(see=lambda *_, image=frame.image: by_image[image])
            results.append(process_frame(Source(plan.folder).read_one(frame.image), plan.rig, frame.camera, model))
            results[-1].row["image"] = frame.image
        self.plan, self.frames = plan, frames_table(results)
        return assembly_of(plan, self.frames)

    def score(self, *how, **more):
        return scored(self.assemble(*how, **more))


def scored(assembly, observations=None, **settings):
    tables = score_survey(
        "s", assembly.info, assembly.placement, assembly.cracks, ScoringSettings(**settings), None, observations
    )
    return SimpleNamespace(images=assembly.images, **{name: table.to_pandas() for name, table in tables.items()})


def quantities(rows):
    return rows.groupby(["distress", "severity"]).quantity.sum().to_dict()


@pytest.fixture
def street(tmp_path):
    return Street(tmp_path)


@pytest.fixture(scope="module")
def mended(tmp_path_factory):
    """A patch over three frames, and a pothole where two frames meet."""
    street = Street(tmp_path_factory.mktemp("mended")).area(Class.PATCH, (2, 6), (-1, 0.6)).pothole((7.2, 0.1), 0.32)
    return street.crack((2, -1), (6, -1), (6, 0.6), (2, 0.6), (2, -1)).crack((10, -1.5), (10, 1.5))


DRIVES = {
    "abutting": {},
    "overlap and a stop": {"starts": [0, 1.6, 3.2, 3.2, 3.2, 4.8, 6.4, 8, 9.6]},
    "two cameras": {"cameras": {"left": (-1.8, 0.2), "right": (-0.2, 1.8)}},
}


@pytest.mark.parametrize("how", DRIVES.values(), ids=DRIVES)
def test_a_patch_and_a_pothole_are_counted_once_and_their_rims_not_at_all(mended, how):
    tables = mended.score(**how)
    regions, (unit,) = tables.regions, tables.units.itertuples()
    assert regions[["kind", "severity"]].values.tolist() == [["patch", "L"], ["pothole", "M"]]
    assert regions.area_m2.tolist() == approx([6.4, 0.08], abs=0.015)
    expected = {("patching", "L"): 6.4, ("potholes", "M"): 1, ("long_trans", "L"): 3}
    assert quantities(tables.distresses) == approx(expected, rel=0.02)
    assert (unit.patching_low_m2, unit.potholes_medium_count, unit.main_distress) == (approx(6.4), 1, "potholes")
    assert unit.pci < 50 and unit.crack_pci > 90 and unit.pci_basis == "images"
    on_map, on_road = shapely.from_wkb(regions.geometry), shapely.from_wkb(regions.road_geometry)
    assert shapely.is_valid([on_map, on_road]).all() and on_road[0].bounds == approx((2, -1, 6, 0.6), abs=0.01)
    assert on_map[0].centroid.coords[0] == approx((14.4, 50.1 + 4 / 111_230), abs=1e-5)
    assert set(tables.images.surface) == {"asphalt"} and set(mended.frames["forward"].to_pylist()) == {0.1}


def test_a_second_pass_adds_no_region(drive):
    road = drive(120, chainage=[(0, 0, 1), (60, 0, 1)])
    for start in (10, 71):
        road.pattern("patch", (start, start + 4), (0, 1), 3).pattern("pothole", (start + 9, start + 9.3), (0, 0.3), 3)
    assert road.score().regions[["kind", "area_m2"]].values.tolist() == [["patch", 4], ["pothole", approx(0.09)]]


@pytest.mark.parametrize(
    ("observed", "expected"),
    [
        ("7.5,,potholes,H,1", {("potholes", "H"): 1, ("patching", "L"): 6.4}),
        ("0,12,potholes,L,2", {("potholes", "L"): 2, ("patching", "L"): 6.4}),
        ("3,,patching,M,6", {("potholes", "M"): 1, ("patching", "M"): 6, ("patching", "L"): 0.4}),
        ("4,8,patching,H,3", {("potholes", "M"): 1, ("patching", "H"): 3, ("patching", "L"): 3.2}),
    ],
)
def test_what_a_rater_saw_too_is_not_counted_twice(mended, typed, observed, expected):
    if not hasattr(mended, "frames"):
        mended.assemble()
    heading = "route,direction,lane,from_m,to_m,distress,severity,quantity"
    observations = read_observations(typed(f"{heading}\nA1,increasing,1,{observed}\n"))
    rows = scored(assembly_of(mended.plan, mended.frames), observations).pci_distresses
    assert quantities(rows.query("distress != 'long_trans'")) == approx(expected, abs=0.02)


def test_potholes_are_graded_by_size_and_a_units_end_cuts_none(street):
    for along, diameter_m in [(1, 0.06), (3, 0.15), (5.99, 0.6), (9, 1.4)]:
        street.pothole((along, 0), diameter_m)
    tables = scored(street.assemble(), unit_length_m=6)
    assert tables.regions.severity.tolist() == ["L", "H", "H"]
    assert tables.regions["count"].tolist() == approx([1, 1, np.pi * 0.7**2 / 0.5], rel=0.03)
    assert tables.units.potholes_high_count.tolist() == approx([1, 3.08], rel=0.03)


def test_cracks_in_a_patch_only_raise_its_severity(street):
    street.area(Class.PATCH, (1, 3), (-1, 1)).crack((1.5, -0.8), (2.5, 0.8))
    tables = street.area(Class.PATCH, (6, 8), (-1, 1)).net((6.2, 7.8), (-0.8, 0.8), 0.4).score()
    assert quantities(tables.distresses) == approx({("patching", "M"): 4, ("patching", "H"): 4}, rel=0.01)
    assert tables.cracks.kind.tolist() == ["patch"] * 2 and tables.units.crack_pci.tolist() == [100]
    assert tables.cracks.pattern_id.tolist() == tables.regions.region_id.tolist()


def test_alligator_is_graded_by_its_pattern(street):
    street.area(Class.ALLIGATOR, (0.2, 2.2), (-1.4, -0.4))
    for across in (-1.2, -0.9, -0.6):
        street.crack((0.3, across), (2.1, across + 0.07))
    street.net((3, 4.5), (0.3, 1.5), 0.3).net((6, 7), (-1.4, -0.4), 0.25, px=5)
    street.area(Class.ALLIGATOR, (8, 11), (0.4, 1.4)).area(Class.ALLIGATOR, (11.4, 11.8), (-1, -0.6))
    tables = street.score()
    assert tables.regions.severity.tolist() == ["L", "M", "H", "M"] and set(tables.regions.kind) == {"alligator"}
    assert tables.regions.area_m2.tolist() == approx([2, 1.8, 1, 3], rel=0.06)
    assert set(tables.distresses.distress) == {"alligator"}
    assert tables.hpms.wheel_path_length_m.tolist() == approx([7.5], abs=0.1)
    assert tables.ltpp.query("distress == 'fatigue'").quantity.sum() == approx(tables.regions.area_m2.sum())
    assert tables.r85.area_m2.sum() == approx(tables.regions.area_m2.sum())


def test_closed_cells_say_the_kind_and_the_outline(street):
    street.net((1, 4), (-1.5, 1.5), 1).area(Class.ALLIGATOR, (0.88, 4.12), (-1.6, 1.6))
    street.net((6, 8), (0, 1), 0.25).area(Class.BLOCK, (5.88, 8.12), (-0.12, 1.12))
    street.net((9, 10), (-1.4, -0.4), 0.25).area(Class.ALLIGATOR, (9, 11.6), (-1.4, -0.4))
    regions = street.score().regions
    assert regions.kind.tolist() == ["block", "alligator", "alligator"]
    assert regions.area_m2.tolist() == approx([9, 2, 2.6], rel=0.04)


def test_a_sensor_that_misses_cross_cracks_makes_neither_blocks_nor_low_alligator(street):
    for across in np.arange(-1.4, -0.3, 0.25):
        street.crack((1, across), (5, across + 0.08)).crack((7, across + 0.08), (11, across))
    for along in [1, 3, 5, *np.arange(7, 11.1, 0.8)]:
        street.crack((along, -1.4), (along + 0.01 * along, -0.32))
    regions = street.area(Class.ALLIGATOR, (1, 5), (-1.4, -0.32)).score().regions
    assert regions[["kind", "severity"]].values.tolist() == [["alligator", "L"], ["alligator", "M"]]


@pytest.mark.parametrize("seed", range(3))
def test_any_blotches_give_valid_regions_that_share_no_ground(street, seed):
    rng = np.random.default_rng(seed)
    chances = cv2.GaussianBlur(rng.random((300, 90, 4)), (0, 0), [1.5, 4, 8][seed]).argmax(axis=2)
    classes = rng.permutation([Class.POTHOLE, Class.PATCH, Class.ALLIGATOR, Class.BLOCK])
    street.classes[:] = np.kron(np.array([Class.NOT_PAVEMENT, *classes[:3]])[chances], np.ones((8, 8)))
    tables = street.net((2, 5), (-1.5, 1.5), 0.3).net((7, 11), (-1, 1), 1).score(**DRIVES["two cameras"])
    on_road = shapely.from_wkb(tables.regions.road_geometry)
    assert shapely.is_valid([on_road, shapely.from_wkb(tables.regions.geometry)]).all()
    assert shapely.area(on_road) == approx(tables.regions.area_m2, abs=1e-4)
    assert shapely.union_all(on_road).area == approx(tables.regions.area_m2.sum(), rel=0.01)
    assert tables.units.seen_area_m2.sum() == approx(43.2 * np.mean(chances > 0), rel=0.04)


def test_a_block_area_counts_only_where_its_cracks_bear_it_out(street):
    street.area(Class.BLOCK, (0.4, 4), (-1.6, 1.6)).crack((0.6, -1), (3.8, 1))
    street.area(Class.BLOCK, (6, 11), (-1.6, 1.6))
    for along in (7, 8.5, 10):
        street.crack((along, -1.4), (along + 0.1, 1.4))
    street.crack((6.5, -0.7), (10.5, -0.6)).crack((7.3, 0.6), (8.2, 0.6)).crack((8.8, 0.5), (10.5, 0.7))
    tables = street.score()
    assert quantities(tables.distresses) == approx({("long_trans", "L"): 3.77, ("block", "L"): 10.4}, rel=0.05)


def test_a_verge_is_no_road_and_the_crack_along_it_is_an_edge_crack(street):
    street.area(Class.NOT_PAVEMENT, (0, 12), (1, 1.8)).area(Class.NOT_PAVEMENT, (0, 12), (-1.8, -1.4))
    street.crack((1, 0.6), (6, 0.75)).crack((0, 0.97), (12, 0.97)).crack((8, -1), (8, 0.8))
    tables = street.area(Class.JOINT, (9, 9.2), (-1.4, 1)).score()
    assert tables.units[["area_m2", "seen_area_m2", "coverage"]].values.tolist() == [approx([28.8, 28.8, 1])]
    assert tables.sections.area_m2.tolist() == approx([28.8]) and tables.regions.empty
    assert quantities(tables.distresses) == approx({("edge", "L"): 5, ("long_trans", "L"): 1.8}, rel=0.02)
    assert Class.JOINT in [outline["area"] for outline in street.frames["regions"][3].as_py()]


@pytest.mark.parametrize(
    ("along", "across", "coverage"),
    [((0, 12), (-1.8, 0.36), 0.4), ((1.2, 8.4), (-1.8, 1.8), 0.4), ((1, 4), (-0.6, 0.6), 11 / 12)],
)
def test_hidden_road_is_not_seen(street, along, across, coverage):
    (unit,) = street.area(Class.NOT_PAVEMENT, along, across).score().units.itertuples()
    assert (unit.coverage, unit.seen_area_m2, unit.area_m2) == approx((coverage, coverage * 43.2, 43.2), rel=0.01)
    assert np.isnan(unit.pci) == (coverage < 0.8)


def test_an_unpaved_road_has_no_score(street):
    street.surface = "unpaved"
    tables = street.score()
    assert tables.units[["pci", "crack_length_m", "patching_low_m2"]].isna().all(axis=None)
    assert set(zip(tables.images.reason, tables.images.surface, strict=True)) == {("no pavement in view", "unpaved")}


def test_ignored_parts_and_dirt_on_the_lens_hold_no_regions(street):
    street.on_lens[200:280, 400:480] = Class.POTHOLE
    street.area(Class.PATCH, (0, 12), (-1.8, -0.8)).pothole((3, 1.2), 0.3)
    assembly = street.assemble(camera="ignore = [[0, 0, 80, 480]]")
    assert scored(assembly).regions.area_m2.tolist() == approx([7.2, 0.07], abs=0.01)
    assert any("spot that stays put in 5 pictures" in note for note in assembly.facts["notes"])


def test_cutting_a_long_road_in_parts_loses_and_doubles_nothing(street, monkeypatch):
    street.area(Class.ALLIGATOR, (0, 12), (0.4, 1.4)).crack((0, 0.6), (12, 1.2))
    monkeypatch.setattr(areas, "LONGEST_M", 5)
    monkeypatch.setattr(joining, "_MOST_SEGMENTS", 100)
    tables = street.score()
    assert len(tables.regions) > 2 and quantities(tables.distresses) == approx({("alligator", "L"): 12}, rel=0.02)


def test_frames_without_areas_give_cracks_and_leave_patches_unknown(mended):
    mended.assemble()
    rows = [row | {"regions": [], "surface": None, "forward": None} for row in mended.frames.to_pylist()]
    tables = scored(assembly_of(mended.plan, pa.Table.from_pylist(rows, mended.frames.schema)))
    assert tables.regions.empty and tables.units.pci.equals(tables.units.crack_pci)
    assert tables.units[["patching_low_m2", "potholes_low_count", "edge_low_m"]].isna().all(axis=None)
