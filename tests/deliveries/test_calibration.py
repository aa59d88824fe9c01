import tomllib

import cv2
import numpy as np
import pandas as pd
import pytest

from crackkit import CrackkitError, calibrate, check_survey, ingest
from crackkit.detect.architecture import CELL_PX
from crackkit.detect.sighting import Sighting
from crackkit.frames.projection import Projection
from crackkit.labels import Class
from crackkit.locate.plan import plan_survey
from crackkit.measure.results import process_frame
from crackkit.report.pictures import UNSEEN_GREY, picture_of
from crackkit.sources.source import Source
from crackkit.store.snapshots import Entry
from crackkit.synthetic.filming import ForwardCamera, marked_lane
from crackkit.synthetic.road import cracked_road

WIDE = ForwardCamera((540, 960), height_m=1.9, pitch_deg=28, yaw_deg=-3, right_m=0.3, focal_px=560, fisheye=True)
ROAD, BONNET_ROW = cracked_road(4, 36, "satisfactory"), 500


@pytest.fixture(scope="module")
def driven(tmp_path_factory):
    """Eight pictures, 2 m apart, over a bonnet."""
    folder, ground = tmp_path_factory.mktemp("forward") / "drive", marked_lane(ROAD, 6)
    folder.mkdir()
    for number in range(8):
        grey = WIDE.view(ground, 6, 2 * number)
        grey[BONNET_ROW:] = 40
        cv2.imwrite(str(folder / f"{number}.png"), grey)
    (folder / "survey.toml").write_text("[camera]\nspacing_m = 2")
    return folder


@pytest.fixture(scope="module")
def made(driven):
    return calibrate(driven, driven.with_name("rig.toml"), lane_width_m=ROAD.lane_width_m, height_m=WIDE.height_m)


def test_lengths_through_a_wide_lens_are_within_two_per_cent(made):
    camera = made.rig.cameras[""]
    pixels = np.array([480 + 450j, 480 + 230j, 250 + 400j, 700 + 400j, 380 + 230j])
    true = (WIDE.ground[0] + 1j * WIDE.ground[1])[pixels.imag.astype(int), pixels.real.astype(int)]
    found = Projection(camera, WIDE.shape).ground(pixels)
    assert abs(np.diff(found)) == pytest.approx(abs(np.diff(true)), rel=0.02)
    assert (
        made.rig.lane_centre_m == pytest.approx(-0.3, abs=0.05) and BONNET_ROW - 15 < camera.ignore[0][1] <= BONNET_ROW
    )
    assert cv2.imread(str(made.picture)) is not None


@pytest.mark.parametrize(
    ("change", "message"),
    [({}, None), ({"pitch_deg": 22}, "horizon is wrong"), ({"height_m": 1.5}, "0.79 m of road for each metre")],
)
def test_check_refuses_a_rig_that_the_pictures_contradict(driven, made, tmp_path, change, message):
    keys = tomllib.loads(made.profile.read_text())["camera"] | change
    (tmp_path / "rig.toml").write_text("[camera]\n" + "".join(f"{name} = {value}\n" for name, value in keys.items()))
    found = check_survey(driven, rig=tmp_path / "rig.toml", picture=tmp_path / "check.png")
    assert found.picture.exists() and (message in found.problems[0] if message else not found.problems)
    if "pitch_deg" in change:
        with pytest.raises(CrackkitError, match=message):
            ingest(driven, tmp_path / "store", rig=tmp_path / "rig.toml")


def test_a_tape_that_the_pictures_contradict_writes_no_profile(driven, tmp_path):
    with pytest.raises(CrackkitError, match=r"from 1.4 m up, the lane in the pictures is 2\.\d+ m wide"):
        calibrate(driven, tmp_path / "rig.toml", lane_width_m=ROAD.lane_width_m, height_m=1.4)
    assert not list(tmp_path.iterdir())


def test_calibrate_overwrites_no_typed_profile_and_adds_no_frame(driven):
    (typed := driven.with_name("typed.toml")).write_text("[camera]")
    for out, message in [(typed, "that is new"), (driven / "rig.toml", "pass for a frame")]:
        with pytest.raises(CrackkitError, match=message):
            calibrate(driven, out, height_m=2)


def test_only_plain_pavement_is_shown_of_a_forward_camera(driven, made, tmp_path, monkeypatch):
    """Something stands at the right of the lane from 1.2 m out."""
    plan = plan_survey(driven, rig=made.profile)
    seen = pd.DataFrame([[1.0, 2.0, -1.8, 1.8]], ["0.png"])
    hidden = pd.DataFrame({"along_from_m": [1.4], "along_to_m": 1.5, "across_from_m": 1.2, "across_to_m": 1.3})
    monkeypatch.setattr("crackkit.report.pictures._ground_of", lambda *_: (seen, hidden))
    near, far = plan.rig.cameras[""].strip_m
    place = {"along_m": 0, "left_m": -1.8, "length_m": far - near}
    frame = pd.Series({"image": "0.png", "camera": "", "digest": Source(driven).read_one("0.png").digest} | place)
    shown = picture_of(tmp_path, Entry("", "", str(driven), {}, "", [], {}, []), plan.rig, frame)
    rows, columns = np.nonzero(shown.grey != UNSEEN_GREY)
    assert (np.ptp(rows) * shown.scale.down_mm, columns.max() * shown.scale.across_mm) == pytest.approx(
        (1000, 2850), abs=20
    )


def test_a_frame_with_something_in_the_lane_is_rejected(driven, made):
    class Blocked:
        def see(self, grey, scale):
            areas = np.zeros_like(grey[::CELL_PX, ::CELL_PX])
            areas[:20, areas.shape[1] // 2 :][:, :20] = Class.NOT_PAVEMENT
            return Sighting(np.zeros_like(grey), areas=areas)

    result = process_frame(Source(driven).read_one("0.png"), plan_survey(driven, rig=made.profile).rig, "", Blocked())
    assert result.row["status"] == "rejected" and "in the way" in result.row["reason"]
