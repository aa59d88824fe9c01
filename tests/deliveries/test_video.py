import datetime as dt
import struct

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from crackkit import CrackkitError
from crackkit.frames.decoding import decode
from crackkit.locate.film.choosing import MOST_FRAMES, REACH, moments
from crackkit.locate.film.gopro import gopro_fixes
from crackkit.locate.plan import plan_survey
from crackkit.sources.encoded import moment_name, span_of
from crackkit.sources.source import Source
from crackkit.sources.video import open_video
from crackkit.synthetic.filming import START, write_gpx, write_video

FORWARD = "[camera]\nheight_m = 2\npitch_deg = 40\nfocal_px = 100\nstrip_m = [2, 5]\n"


def numbered(seconds):
    """Frames whose stripes are the bits of their number. A white corner tells which way is up."""
    for number, at in enumerate(seconds):
        grey = np.tile(np.repeat(50 + 100 * np.unpackbits(np.uint8([number])), 12), (64, 1))
        grey[:8, :8] = 255
        yield at, grey


def number_in(picture):
    grey = decode(picture)
    assert grey.shape == (64, 96) and grey[:6, :6].min() > 220
    return np.packbits(grey[40, 6::12] > 100).item()


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"x264-params": "bframes=3:b-adapt=0"}),
        ("a.MOV", {"turn_deg": -90, "movflags": "+frag_keyframe+empty_moov"}),
        ("a.mov", {"turn_deg": 180, "codec": "libx265", "x265-params": "log-level=0:b-adapt=0:pools=none"}),
        ("a.avi", {"codec": "mjpeg"}),
        ("a.avi", {"codec": "mpeg4", "qmax": "2"}),
        ("a.avi", {}),
    ],
)
def test_any_frame_is_found_by_its_time_alone_or_in_a_run(tmp_path, name, options):
    video = open_video(write_video(tmp_path / name, numbered(np.arange(70) / 30), **options))
    assert video.times == pytest.approx(np.arange(70) / 30, abs=1e-3)
    names = [moment_name(name, at, at) for at in video.times]
    in_a_run, alone = list(Source(tmp_path).read(names)), list(map(Source(tmp_path).read_one, names[::-1]))[::-1]
    assert list(map(number_in, in_a_run)) == list(range(70)) and alone == in_a_run
    assert list(Source(tmp_path).digests(names)) == [picture.digest for picture in alone]


def test_frames_keep_their_true_times_when_the_rate_changes(tmp_path):
    seconds = np.r_[np.arange(0, 1, 1 / 30), np.arange(1, 4, 1 / 10)]
    assert open_video(write_video(tmp_path / "a.mp4", numbered(seconds))).times[:-2] == pytest.approx(
        seconds[:-2], abs=1e-3
    )


def test_the_sharpest_frame_of_a_moment_is_used(tmp_path):
    sharp = np.random.default_rng(0).integers(60, 160, (64, 96), np.uint8)
    write_video(tmp_path / "a.mp4", ((n / 30, sharp if n == 7 else cv2.blur(sharp, (1, 3))) for n in range(12)))
    assert Source(tmp_path).read_one(moment_name("a.mp4", 5 / 30, 9 / 30)).late_s == pytest.approx(2 / 30, abs=1e-3)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([0, 0, 0.01, 0.1, 0.4, -0.05]), min_size=1, max_size=40), st.integers(1, 30))
def test_moments_cover_the_road_whichever_frame_is_sharpest(steps, hold):
    driven = np.cumsum(np.repeat(steps, hold))
    first, last = moments(driven, np.arange(len(driven)) // 50, 2.0)
    assert (first <= last).all() and (last - first < MOST_FRAMES).all() and (last[:-1] < first[1:]).all()
    assert (driven[last[1:]] - driven[first[:-1]] <= REACH * 2 + 1e-9).all()
    assert driven[last[0]] < driven[0] + 0.02 and driven[first[-1]] > driven.max() - 0.2
    assert len(first) <= (driven.max() - driven[0]) / 1.0 + 3


def drive(folder, files, settings=FORWARD):
    """Two seconds in each file, at 10 m/s. `files` gives the seconds after the start with which each is stamped."""
    for name, stamp_s in files.items():
        start = None if stamp_s is None else START + dt.timedelta(seconds=stamp_s)
        write_video(folder / name, numbered(np.arange(20) / 10), start=start)
    write_gpx(folder / "drive.gpx", np.arange(-5.0, 30), 10 * np.arange(-5.0, 30) + 50)
    (folder / "survey.toml").write_text(settings)
    return folder


def starts_of(folder):
    """The second of the drive at which each file is taken to start."""
    frames = plan_survey(folder).frames
    starts = {
        row.image.partition("/")[0]: (row.driven_m / 10 - 5) - span_of(row.image)[0] for row in frames.itertuples()
    }
    return [(name, round(start, 1)) for name, start in starts.items()]


@pytest.mark.parametrize(
    ("files", "starts"),
    [
        ({"GH010007.MP4": 0, "GH020007.MP4": 0, "GH010008.MP4": 10}, [0, 2, 10]),
        ({"GOPR0007.MP4": 0, "GP010007.MP4": 0}, [0, 2]),
        ({"9999.mp4": 0, "0001.mp4": 3, "0002.mp4": 20}, [0, 2, 20]),
    ],
)
def test_chapters_follow_on_and_later_recordings_keep_their_own_time(tmp_path, files, starts):
    assert starts_of(drive(tmp_path, files)) == list(zip(files, starts, strict=True))


def test_chapters_after_a_lost_one_are_not_guessed_at(tmp_path):
    drive(tmp_path, {"GH010007.MP4": 0, "GH020007.MP4": 0, "GH030007.MP4": 0})
    (tmp_path / "GH020007.MP4").write_bytes(b"cut off by a flat battery")
    assert starts_of(tmp_path) == [("GH010007.MP4", 0)]
    assert "GH020007.MP4 is left out" in " ".join(plan_survey(tmp_path).notes)


def test_a_video_without_a_stamp_asks_for_its_start(tmp_path):
    with pytest.raises(CrackkitError, match="start = 2026"):
        plan_survey(drive(tmp_path, {"a.mp4": None}))
    (tmp_path / "survey.toml").write_text(FORWARD + "[positions]\nstart = 2026-05-04T12:00:07+02:00")
    assert starts_of(tmp_path) == [("a.mp4", 7)]


def test_a_rear_camera_is_not_taken_for_a_chapter(tmp_path):
    with pytest.raises(CrackkitError, match="filmed at the same time"):
        plan_survey(drive(tmp_path, {"001F.mp4": 0, "001R.mp4": 0}))
    (tmp_path / "survey.toml").write_text(FORWARD + 'pattern = "*f.mp4"')
    assert starts_of(tmp_path) == [("001F.mp4", 0)]


def test_a_thumbnail_is_no_survey_and_a_vans_frames_still_are(tmp_path):
    cv2.imwrite(str(drive(tmp_path, {"a.mp4": 0}) / "1.jpg"), np.zeros((64, 96)))
    assert starts_of(tmp_path) == [("a.mp4", 0)]
    cv2.imwrite(str(tmp_path / "2.jpg"), np.zeros((64, 96)))
    assert plan_survey(tmp_path).frames.image.tolist() == ["1.jpg", "2.jpg"]


def test_a_forward_video_needs_positions(tmp_path):
    (drive(tmp_path, {"a.mp4": 0}) / "drive.gpx").unlink()
    with pytest.raises(CrackkitError, match="needs them"):
        plan_survey(tmp_path)


def test_a_playlist_under_a_videos_name_opens_nothing_else(tmp_path):
    write_video(tmp_path / "other.mov", numbered(np.arange(5) / 30))
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.mov\n")
    assert "unsupported video" in Source(tmp_path).read_one("a.mp4/0000000-0000000").fault


def item(name, value):
    return name + struct.pack(">cBH", b"B", 1, len(value)) + value + bytes(-len(value) % 4)


def test_a_gopros_fixes_are_read_in_both_of_its_formats():
    def sample(**values):
        return item(b"DEVC", item(b"STRM", b"".join(item(name.encode(), value) for name, value in values.items())))

    old = {"GPSU": b"260504100000.500", "GPSP": (150).to_bytes(2), "SCAL": struct.pack(">5i", 10**7, 10**7, 1, 1, 1)}
    old["GPS5"] = struct.pack(">10i", 501_000_000, 144_000_000, 0, 0, 0, 501_000_100, 144_000_000, 0, 0, 0)
    new = {"SCAL": struct.pack(">9i", 10**7, 10**7, 1, 1, 1, 1, 1000, 100, 1)}
    new["GPS9"] = struct.pack(">7i2H", -331_000_000, -1_173_000_000, 0, 0, 0, 9620, 36_002_500, 150, 3)
    samples = [sample(GPSF=(3).to_bytes(4), **old), sample(GPSF=bytes(4), **old), sample(**new), sample(**new)[:30]]
    start_s = START.timestamp()
    expected = [[0, 14.4, 50.1, start_s + 0.5], [0.5, 14.4, 50.10001, np.nan], [2, -117.3, -33.1, start_s + 2.5]]
    np.testing.assert_allclose(gopro_fixes(enumerate(samples)), expected, rtol=0, atol=1e-6)
