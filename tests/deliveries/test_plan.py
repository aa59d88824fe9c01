import shutil
from datetime import date
from pathlib import Path

import pytest
from click.testing import CliRunner

from crackkit import check as checking
from crackkit.cli import main
from crackkit.errors import CrackkitError
from crackkit.locate.plan import plan_survey
from crackkit.sources.settings import build_rig, read_settings

DATA = Path(__file__).parents[2] / "data"


def test_frames_are_in_natural_order_without_system_files(delivery):
    names = ["day 2/9.JPG", "Day 2/10.png", "day 10/é 1.jpeg"]
    delivery.frames(names)
    for litter in (
        "Thumbs.db",
        "day 2/._9.JPG",
        "__MACOSX/1.jpg",
        ".cache/1.jpg",
        "#recycle/1.jpg",
        "lost+found/1.jpg",
    ):
        delivery.write(litter, b"x")
    (delivery.folder / "loop").symlink_to(delivery.folder)
    assert delivery.plan().frames.image.tolist() == names


def test_a_missing_folder_an_empty_one_and_a_missing_scale_say_what_to_do(delivery):
    with pytest.raises(CrackkitError, match=r"no such folder\. Give the folder"):
        plan_survey(delivery.folder / "nowhere")
    with pytest.raises(CrackkitError, match=r"no pictures here\. Give a folder"):
        delivery.plan()
    delivery.frames(1)
    (delivery.folder / "survey.toml").unlink()
    with pytest.raises(CrackkitError, match=r"scale is not given\. Pass --mm-per-px"):
        delivery.plan()
    assert delivery.plan(mm_per_px="2x4").rig.cameras[""].mm_per_px == (2, 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[camera]\nmm_per_pixel = 2", "Did you mean mm_per_px"),
        ("[camra]\nmm_per_px = 2", "Did you mean camera"),
        ("mm_per_px = 2", r"Put mm_per_px under \[camera\]"),
        ('[camera]\nroute = "A1"', "Put route at the top"),
        ("[positions]\ntimezone = 'UTC'", "Did you mean time_zone"),
        ('surface = "ashpalt"', 'mean "asphalt"'),
        ('surface = "gravel"', "'asphalt', 'concrete'"),
        ('direction = "decresing"', 'mean "decreasing"'),
        ('date = "04/05/2026"', "day or the month first"),
        ("[camera]\nmm_per_px = 0.002", "not millimetres per pixel"),
        ('[camera]\nmm_per_px = "2,3"', "decimal point"),
        ("[camera]\nmm_per_px = true", "mm_per_px"),
        ("[camera]\nmm_per_px = 2,3", "line 2"),
        ("[camera]\nheight_m = 2", "all of height_m, pitch_deg and focal_px"),
        ("[camera]\nground_points = [[0,9,-1,3],[9,9,1,3],[3,0,1,8],[6,0,-1,8]]", "corners of one patch"),
        ("[camera]\nmm_per_px = 2\n[cameras.a]\n[cameras.b]", r"offset_m under \[cameras.a\]"),
        ("rout = 'A1'\nsurfce = 'asphalt'", "mean route.*mean surface"),
    ],
)
def test_a_wrong_setting_is_named_with_its_cure(delivery, text, message):
    delivery.frames(1)
    delivery.write("survey.toml", text)
    with pytest.raises(CrackkitError, match=f"survey.toml: .*{message}"):
        delivery.plan()


def test_settings_are_taken_as_people_type_them(delivery):
    delivery.frames(1)
    delivery.settings(top='route = 12\nlane = 2\nsurface = " PCC"\ndirection = "Decreasing"\ndate = "4 May 2026"')
    (delivery.folder / "survey.toml").rename(delivery.folder / "Survey.TOML")
    info = delivery.plan().info
    assert (info.route, info.lane, info.surface, info.direction) == ("12", "2", "concrete", "decreasing")
    assert info.date == date(2026, 5, 4)


def test_a_survey_overrides_its_profile_key_by_key(delivery):
    delivery.frames(1)
    profile = delivery.write("../van.toml", "[camera]\nmm_per_px = 3\nspacing_m = 5\nmirrored = true").resolve()
    delivery.write("survey.toml", "[camera]\nspacing_m = 4")
    passed = delivery.plan(rig=profile)
    delivery.write("survey.toml", 'rig = "../van.toml"\n[camera]\nspacing_m = 2')
    named = delivery.plan()
    assert (named.rig.spacing_m, named.rig.cameras[""].mirrored, named.linked) == (2, True, (profile,))
    assert (passed.rig.spacing_m, passed.rig.reading_json("")) == (4, named.rig.reading_json(""))


@pytest.mark.parametrize("profile", sorted(DATA.glob("rigs/*.toml")), ids=lambda path: path.name)
def test_the_example_rigs_are_complete(tmp_path, profile):
    assert build_rig(read_settings(tmp_path, profile), None, []).cameras


def test_the_example_survey_needs_only_its_pictures(delivery):
    shutil.copytree(DATA / "example-survey", delivery.folder, dirs_exist_ok=True)
    shutil.copytree(DATA / "rigs", delivery.folder.parent / "rigs")
    delivery.frames([f"00000{number}_Intensity.jpg" for number in (1, 2, 3)])
    assert delivery.plan().frames.chainage_m.tolist() == [4100, 4110, 4120]


@pytest.mark.parametrize(
    ("streams", "pattern"),
    [
        (["{}_Intensity.jpg", "{}_Range.jpg", "{}_Overlay.jpg"], "*_intensity.JPG"),
        (["Down/{}.jpg", "RngOverlay_Down/{}.jpg"], "Down/*"),
        (["{}.jpg", "{}.png"], "*.jpg"),
        (["cam1/{}.jpg", "cam2/{}.jpg"], "cam1/*"),
        (["f{}.jpg", "thumbs/f{}.jpg"], "./f*"),
        (["{}.jpg", "{}_overlay.jpg"], "*[0-9].jpg"),
    ],
)
def test_several_streams_are_listed_until_a_pattern_picks_one(delivery, streams, pattern):
    delivery.frames([stream.format(number) for stream in streams for number in range(3)])
    with pytest.raises(CrackkitError, match="several streams") as refusal:
        delivery.plan()
    assert all(stream.format("*").lower() in str(refusal.value) for stream in streams)
    delivery.settings(f'pattern = "{pattern}"')
    assert delivery.plan().frames.image.tolist() == [streams[0].format(number) for number in range(3)]


def test_numbers_that_start_again_are_more_road_unless_the_pictures_are_reduced(delivery, gravel):
    delivery.frames([f"{part}_{number}.jpg" for part in "FR" for number in range(3)])
    assert len(delivery.plan().frames) == 6
    for number in range(3):
        delivery.write(f"R_{number}.jpg", gravel(number)[::2, ::2])
    with pytest.raises(CrackkitError, match="several streams"):
        delivery.plan()


def test_check_gives_the_figures_and_writes_nothing(delivery):
    delivery.table(chainage_m=[0, 1.5, 1.5, 3, 4.5, 6])
    delivery.write("4.jpg", b"")
    before = sorted(delivery.folder.rglob("*"))
    found = checking.check_survey(delivery.folder)
    assert (found.frames, found.duplicates, found.rejected, found.problems) == (6, 1, {"4.jpg": "empty file"}, [])
    assert (found.length_km, found.coverage) == pytest.approx((0.008, 7 / 8))
    assert found.overlap == pytest.approx(0.25, abs=0.1)
    assert CliRunner().invoke(main, ["check", str(delivery.folder)]).exit_code == 0
    assert sorted(delivery.folder.rglob("*")) == before


def test_check_names_every_problem_at_once(delivery):
    delivery.table(chainage_m=["0", "two", "4"])
    delivery.write("survey.toml", "[camera]\nmm_per_pixel = 2")
    delivery.write("2.jpg", b"not a picture")
    result = CliRunner().invoke(main, ["check", str(delivery.folder)])
    assert result.exit_code == 1
    assert all(part in result.output for part in ("mean mm_per_px", 'line 3: chainage_m "two"', "2.jpg: damaged"))


def test_check_finds_a_cut_file_outside_its_sample(delivery, monkeypatch):
    monkeypatch.setattr(checking, "SAMPLE_FRAMES", 16)
    delivery.frames(40)
    delivery.write("15.jpg", (delivery.folder / "15.jpg").read_bytes()[:5000])
    found = checking.check_survey(delivery.folder)
    assert (found.decoded, list(found.rejected), found.length_km) == (17, ["15.jpg"], 0.08)


@pytest.mark.parametrize("shape", ["{}/{}.jpg", "{}_{}.jpg"])
def test_left_and_right_cameras_are_not_laid_end_to_end(delivery, shape):
    delivery.frames([shape.format(side, number) for side in "LR" for number in range(3)])
    with pytest.raises(CrackkitError, match="several streams"):
        delivery.plan()


def test_a_stream_is_known_by_its_pictures_whatever_its_name(delivery, gravel):
    for number in range(4):
        marked = gravel(number)
        marked[:, 100:104] = 255
        delivery.write(f"raw/{number}.jpg", gravel(number))
        delivery.write(f"results/{number}.jpg", marked)
    with pytest.raises(CrackkitError, match=r"raw/.*results/"):
        delivery.plan()


def test_the_table_of_another_survey_is_not_matched_by_number(delivery):
    delivery.frames(["A12_1_Intensity.jpg", "A12_2_Intensity.jpg"])
    delivery.table(image=["A12_1_Range.jpg", "A12_2_Range.jpg"], chainage_m=[10, 12])
    assert delivery.plan().frames.chainage_m.tolist() == [10, 12]
    delivery.table(image=["A13_1_Intensity.jpg", "A13_2_Intensity.jpg"], chainage_m=[10, 12])
    with pytest.raises(CrackkitError, match="no name in it"):
        delivery.plan()


def test_a_chainage_under_an_unknown_heading_is_not_dropped_unnoticed(delivery):
    times = ["20260504_100000", "20260504_100001"]
    delivery.table(chainge_m=[10, 12], time=times)
    with pytest.raises(CrackkitError, match=r'line 1: "chainge_m" is not a column\. Did you mean chainage_m'):
        delivery.plan()
    delivery.table(KP=[10, 12], altitude=[300, 300], time=times)
    plan = delivery.plan()
    assert str(plan.frames.time[1]) == "2026-05-04 10:00:01+00:00"
    assert any("taken for chainage: KP, altitude" in note for note in plan.notes)


def test_a_direction_that_the_chainage_contradicts_is_noted(delivery):
    delivery.settings(top='direction = "increasing"')
    delivery.table(chainage_m=[14, 12, 10])
    assert any("but the chainage is decreasing" in note for note in delivery.plan().notes)
