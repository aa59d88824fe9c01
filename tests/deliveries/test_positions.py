from datetime import date
from fractions import Fraction

import numpy as np
import pandas as pd
import pynmea2
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.TiffImagePlugin import IFDRational

from crackkit.errors import CrackkitError
from crackkit.locate.gps import distance_along, smooth
from crackkit.locate.placement import place_frames
from crackkit.locate.plan import plan_survey

START = pd.Timestamp("2026-05-04 23:59:55")


def stamps(seconds, spelling="%Y-%m-%d %H:%M:%S.%f"):
    return (START + pd.to_timedelta(list(seconds), "s")).strftime(spelling)


@pytest.fixture
def write_log(delivery, to_degrees):
    """A log of driving north at 2 m/s from START, which is just before midnight."""

    def write(name, seconds):
        fixes = list(zip(stamps(seconds), *to_degrees(0, 2 * np.array(seconds)), strict=True))
        if name.endswith(".gpx"):
            points = "".join(f'<trkpt lat="{y}" lon="{x}"><time>{t[:10]}T{t[11:]}Z</time></trkpt>' for t, x, y in fixes)
            return delivery.write(name, f'<gpx version="1.1"><trk><trkseg>{points}</trkseg></trk></gpx>')
        lines = ["\x00\xb5 noise", "$GPRMC,235950,V,,,,,,,040526,,*35", "$GPGGA,235956,1000.0,N,01000.0,E,1*00"]
        for stamp, x, y in fixes:
            time = f"{pd.Timestamp(stamp):%H%M%S}"
            place = (f"{int(y)}{y % 1 * 60:09.6f}", "N", f"{int(x):03}{x % 1 * 60:09.6f}", "E")
            dated = pynmea2.RMC(
                "GP", "RMC", (time, "A", *place, "4", "0", f"{pd.Timestamp(stamp):%d%m%y}", "", "", "A", "V")
            )
            lines.append(str(pynmea2.GGA("GN", "GGA", (time, *place, "1")) if "gga" in name else dated))
        return delivery.write(name, "\r\n".join(lines))

    return write


@pytest.mark.parametrize(
    ("heading", "cells", "settings"),
    [
        ("Chainage (km)", [1.609344, 1.611344], ""),
        ("chainage_mi", [1, 1 + 2 / 1609.344], ""),
        ("Station", ["1+609.344", "1+611.344"], ""),
        ("Dist [km]", [1.609344, 1.611344], 'columns = { chainage = "dist km" }'),
        ("MP", [1, 1 + 2 / 1609.344], 'columns = { chainage_m = "MP" }\nchainage_unit = "miles"'),
    ],
)
def test_chainage_in_any_unit(delivery, heading, cells, settings):
    delivery.table(**{heading: cells})
    delivery.settings(f"[positions]\n{settings}")
    assert delivery.plan().frames.chainage_m.tolist() == pytest.approx([1609.344, 1611.344])


@pytest.mark.parametrize("spelling", ["run/F_0{}.jpg", r"D:\survey\RUN\f_0{}.JPG", "F_0{}.jpg", "F_0{}", "{}"])
def test_rows_find_their_pictures_however_they_name_them(delivery, spelling):
    delivery.frames(["run/F_01.jpg", "run/F_02.jpg"])
    delivery.table(image=[spelling.format(2), spelling.format(1)], chainage_m=[12, 10])
    assert delivery.plan().frames.chainage_m.tolist() == [10, 12]


def test_a_row_never_lends_its_position_to_a_namesake_in_another_folder(delivery):
    delivery.frames(["a/1.jpg", "a/2.jpg", "c/3.jpg"])
    delivery.table(image=["a/1.jpg", "a/2.jpg", "b/3.jpg"], chainage_m=[0, 2, 4])
    assert delivery.plan().frames.chainage_m.isna().tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"image": ["0.jpg", "0.jpg"], "chainage_m": [0, 2]}, "line 3.*listed before"),
        ({"image": ["x.jpg"], "chainage_m": [0]}, "no name in it"),
        ({"image": ["0.jpg"], "latitude": [5_500_000], "longitude": [14]}, "line 2.*WGS 84"),
        ({"image": ["0.jpg"], "latitude": [50]}, "both latitude and longitude"),
        ({"image": ["0.jpg", "1.jpg", "2.jpg"], "chainage": [4.1, 4.102, 4.104]}, 'chainage_unit = "km"'),
        ({"image": ["0.jpg", "1.jpg"], "chainage_m": [0, 1e12]}, "more than 5000 km"),
    ],
)
def test_a_table_that_cannot_be_right_is_refused(delivery, columns, message):
    delivery.frames(3)
    delivery.table(**columns)
    with pytest.raises(CrackkitError, match=message):
        delivery.plan()


def test_a_shuffled_table_of_meaningless_names_is_put_in_chainage_order(delivery):
    delivery.table(chainage_m=[14, 10, 2, 12, 8, 0, 6, 4])
    plan = delivery.plan()
    assert (plan.frames.chainage_m.tolist(), plan.info.direction) == (list(range(0, 16, 2)), "increasing")


def test_order_follows_the_drive_when_the_counter_rolls_over(delivery):
    names = delivery.frames(["9998.jpg", "9999.jpg", "0001.jpg", "0002.jpg"])
    delivery.table(image=names, chainage_m=[16, 14, 12, 10])
    plan = delivery.plan()
    assert (plan.frames.image.tolist(), plan.info.direction) == (names, "decreasing")


@pytest.mark.parametrize("log", ["track.GPX", "track.nmea", "gga.log"])
@pytest.mark.parametrize(
    ("shift_s", "spelling", "settings"),
    [
        (0, "%Y-%m-%dT%H:%M:%S.%f", ""),
        (0, "%H:%M:%S.%f", "[positions]\ntime_zone = 'UTC'"),
        (7200, "%Y-%m-%d %H:%M:%S.%f+02:00", ""),
        (7200, "%d.%m.%Y %H:%M:%S.%f", "[positions]\ntime_zone = 'Europe/Prague'"),
        (-18, "%Y-%m-%d %H:%M:%S.%f", "[positions]\nclock_offset_s = 18"),
    ],
)
def test_frames_are_matched_to_a_log_across_midnight(delivery, write_log, to_degrees, log, shift_s, spelling, settings):
    path = write_log(log.lower(), [0, 1, 2, 4, 3, 5, 5, 6, 7, 8, 9, 10])
    path.rename(path.with_name(log))
    seconds = np.arange(1.5, 9)
    delivery.table(time=stamps(seconds + shift_s, spelling))
    delivery.settings(settings)
    assert delivery.plan().frames.latitude.tolist() == pytest.approx(to_degrees(0, 2 * seconds)[1], abs=1e-6)


def test_local_time_is_not_taken_for_utc(delivery, write_log):
    delivery.table(time=stamps([7201, 7202, 7203]))
    write_log("track.gpx", range(10))
    with pytest.raises(CrackkitError, match=r'time_zone = "\+02:00"'):
        delivery.plan()
    write_log("track.gpx", range(0, 7300, 20))  # now they would fit either way
    with pytest.raises(CrackkitError, match='if not, time_zone = "UTC"'):
        delivery.plan()


def test_frames_outside_the_track_or_in_a_long_gap_are_not_placed(delivery, write_log):
    write_log("track.gpx", [*range(6), *range(1000, 1006)])
    delivery.table(time=stamps([-30, 1, 2, 3, 500, 1001, 1002, 1003, 1100]))
    frames = delivery.place().frames
    assert frames.index[frames.status == "rejected"].tolist() == [0, 4, 8]
    assert frames.along_m.dropna().tolist() == pytest.approx([0, 2, 4, 2000, 2002, 2004], abs=0.05)


def test_repeated_and_backward_stamps_are_put_right(delivery):
    seconds = [0, 1, 1, 2, 2, 3, -40, 4, 4, 5]
    delivery.table(time=stamps(seconds), chainage_m=np.arange(10) * 2)
    elapsed = (delivery.plan().frames.time - START.tz_localize("UTC")).dt.total_seconds()
    assert elapsed.tolist() == pytest.approx(np.arange(1, 11) / 2)


def test_exif_gives_place_and_date_and_no_fix_is_no_place(delivery, gravel):
    for number in range(6):
        exif = Image.Exif()
        exif.get_ifd(0x8769).update({0x9003: f"2026:05:04 00:30:0{number}", 0x9011: "+02:00"})
        south = (33, 0, Fraction(number * 65, 1000)) if number != 2 else (IFDRational(0, 0),) * 3
        exif.get_ifd(0x8825).update(
            {1: "S", 2: south, 3: "W", 4: (70, 30, 0)} if number != 4 else {2: (0, 0, 0), 4: (0, 0, 0)}
        )
        Image.fromarray(gravel(number)).save(delivery.folder / f"{number}.jpg", exif=exif)
    plan = delivery.plan()
    assert (plan.info.date, plan.frames.time[0]) == (date(2026, 5, 4), pd.Timestamp("2026-05-03 22:30Z"))
    assert (plan.frames.longitude[0], plan.frames.latitude[0]) == (-70.5, -33)
    assert plan.frames.latitude.isna().tolist() == [False, False, True, False, True, False]
    assert delivery.place().frames.along_m.tolist() == pytest.approx([0, 2, 4, 6, 8, 10], abs=0.05)


@given(st.lists(st.tuples(*[st.sampled_from([2, 2, 0, -2, 100, None])] * 3), min_size=1, max_size=9))
def test_any_jumble_of_positions_gives_one_rising_track(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("jumble")
    chainage, north, seconds = pd.DataFrame(steps, dtype=float).cumsum().T.to_numpy()
    images = [f"{number}.jpg" for number in range(len(steps))]
    for image in images:
        (folder / image).touch()
    columns = {"chainage_m": chainage, "latitude": 50 + north / 111_000, "longitude": 14, "time": stamps(seconds)}
    pd.DataFrame({"image": images, **columns}).to_csv(folder / "frames.csv", index=False)
    read = {"image": images, "status": "ok", "reason": None, "width_m": 3, "length_m": 2, "signature": None}
    placement = place_frames(plan_survey(folder, mm_per_px=2), pd.DataFrame(read))
    assert (np.diff(placement.track.along_m) > 0).all()
    assert placement.seen.along_from_m.min() == 0
    assert placement.seen.along_to_m.max() <= placement.track.along_m.max() + 1e-6


@pytest.mark.parametrize("step_m", [0.5, 2, 15])
@pytest.mark.parametrize("noise_m", [0, 0.5, 3])
@pytest.mark.parametrize("drifting", [False, True])
def test_noise_and_a_long_stop_add_no_distance(step_m, noise_m, drifting):
    rng = np.random.default_rng(1)
    driven = np.sort(np.r_[np.arange(0, 1500.1, step_m), np.full(600, 750.0)])
    points = 100 * np.exp(1j * driven / 100) + noise_m * (rng.normal(size=(len(driven), 2)) @ [1, 1j])
    if drifting:
        points += 4 * np.sin(np.arange(len(driven)) / 40) * np.exp(1j * np.arange(len(driven)) / 90) * (driven == 750)
    assert distance_along(smooth(points, np.arange(len(points))))[-1] == pytest.approx(1500, rel=0.015)
