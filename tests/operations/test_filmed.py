"""Videos of 20 m of road, a metre in view, with a black bar 0.6 m long across every metre."""

import shutil
from functools import cache

import av
import numpy as np
import pytest

from crackkit import CrackkitError, check_survey, open_store
from crackkit.flows import survey
from crackkit.report.pictures import unit_pictures
from crackkit.scale import Scale
from crackkit.synthetic import asphalt
from crackkit.synthetic.filming import write_gpx, write_video

SECONDS = np.arange(0, 9, 1 / 30)
DRIVEN_M = np.interp(SECONDS, [0, 0.5, 3, 6, 8.9], [0, 0, 9, 9, 19])  # with a stop of three seconds


@cache
def road():
    grey = asphalt(np.random.default_rng(0), (5000, 256), Scale(4, 4))
    for number, top in enumerate(range(110, 5000, 250)):
        grey[top : top + 4, 10 + 4 * number : 160 + 4 * number] = 10
    return grey.clip(0, 255).astype(np.uint8)


@pytest.fixture
def film(inbox):
    def write(name="drive.mp4", **options):
        feet = 5000 - np.rint(250 * DRIVEN_M).astype(int)
        write_video(
            inbox / "A1" / name, zip(SECONDS, (road()[foot - 250 : foot] for foot in feet), strict=True), **options
        )
        (inbox / "A1/survey.toml").write_text('route = "A1"\n[camera]\nmm_per_px = 4\n')
        return inbox / "A1"

    return write


@pytest.mark.parametrize("logged", [False, True])
def test_a_filmed_road_is_measured_once_from_few_frames(jobs, film, store, table, logged):
    folder = film()
    if logged:
        write_gpx(folder / "drive.gpx", np.arange(10.0), np.interp(np.arange(10), SECONDS, DRIVEN_M), noise_m=0.5)
    assert check_survey(folder).coverage == pytest.approx(1) and jobs.ingest(folder).ok
    assert table("runs")[["length_km", "crack_length_m"]].iloc[0].tolist() == pytest.approx([0.02, 12], rel=0.03)
    assert len(table("cracks")) == 20 and len(jobs.measured) < 32 and table("images").longitude.notna().all() == logged
    (rows,) = unit_pictures(open_store(store).snapshot, "A1", table("units").unit_id.tolist())
    assert {frame["problem"] for row in rows for frame in row["frames"]} == {None}


@pytest.mark.parametrize(("name", "options"), [("a.mp4", {}), ("a.avi", {"codec": "mjpeg", "qmax": "3"})])
def test_a_cut_file_keeps_the_road_before_the_cut(jobs, film, table, name, options):
    whole = (file := film(name, **options) / name).read_bytes()
    file.write_bytes(whole[: int(0.85 * len(whole))])
    jobs.ingest(file.parent)
    images = table("images").sort_values("along_m")
    assert images.status.is_monotonic_increasing and set(images.reason.dropna().str[:13]) == {"damaged video"}
    seen_m = (table("units").seen_area_m2 / 1.024).sum()
    assert 12 < seen_m < 19 and len(table("cracks")) == pytest.approx(seen_m, abs=1)

    file.write_bytes(whole)
    assert jobs.ingest(file.parent).surveys[0].outcome == "changed" and len(table("cracks")) == 20
    file.write_bytes(whole[: int(0.85 * len(whole))])
    jobs.ingest(file.parent)
    assert len(table("cracks")) == 20


def test_damage_in_the_middle_is_not_seen_and_makes_no_cracks(jobs, film, table):
    data = bytearray((file := film() / "drive.mp4").read_bytes())
    with av.open(file) as video:
        keys = [key.pos for key in video.demux() if key.is_keyframe and 1 < key.pts * key.time_base < 2.01]
    for place in keys:  # they lead the frames of about 3 m of road
        data[place + 500 : place + 3500] = bytes(3000)
    file.write_bytes(data)
    jobs.ingest(file.parent)
    assert 0 < table("runs").frames_rejected[0] < 8 and 14 < len(table("cracks")) < 20
    assert table("runs").length_km[0] == pytest.approx(0.02, rel=0.05)


@pytest.mark.slow
def test_a_video_resumes_is_reprocessed_and_stays_one_survey_under_another_rig(jobs, film, models, table, monkeypatch):
    def stop_once(path):
        if len(jobs.measured) == 20:
            jobs.before_frame = lambda path: None
            raise CrackkitError("stopped")

    monkeypatch.setattr(survey, "FRAMES_A_WORKER", 2)
    folder, jobs.before_frame = film(), stop_once
    with pytest.raises(CrackkitError, match="stopped"):
        jobs.ingest(folder)
    assert jobs.ingest(folder).surveys[0].run["frames_reused"] >= 12
    assert jobs.reprocess(model=models["keen"]).ok and len(table("cracks")) == 20

    jobs.measured.clear()
    assert jobs.ingest(shutil.copytree(folder, folder.with_name("copy"))).surveys[0].outcome == "copy"
    assert not jobs.measured
    (folder / "survey.toml").write_text('route = "A1"\n[camera]\nmm_per_px = 4\nignore = [0, 0, 256, 60]\n')
    assert jobs.ingest(folder).surveys[0].outcome == "changed" and table("runs").survey_id.tolist() == ["A1"]
