import numpy as np
import pandas as pd
import pynmea2
import pytest

from crackkit.errors import CrackkitError
from crackkit.locate.log_formats import read_fixes

START = pd.Timestamp("2026-05-04 10:00:00")
STEP = 2e-5  # degrees of latitude a second
DRIVE = range(20)


def at(second):
    return START + pd.Timedelta(seconds=second)


def gpx(seconds=DRIVE, encoding="UTF-8", longitude=14):
    points = "".join(
        f'<trkpt lat="{50 + STEP * second:.8f}" lon="{longitude}"><time>{at(second + 7200):%FT%T}+02:00</time></trkpt>'
        for second in seconds
    )
    return (
        f'<?xml version="1.0" encoding="{encoding}"?>\n<gpx xmlns="http://www.topografix.com/GPX/1/1">'
        f"<trk><name>Straße</name><trkseg>{points}</trkseg></trk></gpx>"
    ).encode(encoding)


def sentence(second, kind="RMC", weeks=0):
    time, place = at(second) + pd.Timedelta(weeks=weeks), f"50{60 * STEP * second:09.6f},N,01400.0000,E"
    rest = {
        "RMC": f"A,{place},4,0,{time:%d%m%y},,,A",
        "GGA": f"{place},1,08,1,200,M,,M,,",
        "GNS": f"{place},AN,08,1,,,,",
    }
    return str(pynmea2.parse(f"$GN{kind},{time:%H%M%S}.00,{rest[kind]}"))


def nmea(form="{}\r\n", seconds=DRIVE, **options):
    return "".join(form.format(sentence(second, **options)) for second in seconds)


LOGS = {
    "Latin-1": {"a.gpx": gpx(encoding="ISO-8859-1")},
    "UTF-16": {"a.gpx": gpx(encoding="UTF-16")},
    "the wrong encoding declared": {"a.gpx": gpx(encoding="cp1252").replace(b"cp1252", b"UTF-8")},
    "space before the declaration": {"a.gpx": b"\xef\xbb\xbf\n " + gpx()},
    "bare ampersand": {"a.gpx": gpx().replace(b"Stra", b"Main & High ")},
    "unknown prefix": {"a.gpx": gpx().replace(b"</time>", b"</time><app:speed>2</app:speed>")},
    "decimal commas": {"a.gpx": gpx().replace(b'lat="50.', b'lat="50,')},
    "cut in a time": {"a.gpx": gpx().rpartition(b"+02:00")[0]},
    "two documents": {"a.gpx": gpx(range(8)) + gpx(range(8, 20))},
    "waypoints": {
        "a.gpx": gpx().replace(b"trkpt", b"wpt").replace(b"<trkseg>", b"</trk>").replace(b"</trkseg></trk>", b"")
    },
    "GPX rolled over": {"a.gpx": gpx().replace(b"2026-05-04", b"2006-09-18")},
    "two files in a subfolder": {"gps/b.gpx": gpx(range(8)), "gps/a.gpx": gpx(range(8, 20))},
    "one drive in two formats": {"a.gpx": gpx(range(12)), "a.nmea": nmea(seconds=range(5, 20))},
    "beside other days and empty logs": {
        "a.gpx": gpx(),
        "b.gpx": gpx(range(-86400, -86370), longitude=15),
        "c.gpx": "",
    },
    "Android": {"gnss_log.txt": "Raw,1,2,3\n" * 5000 + nmea("NMEA,{},1777888800000\n")},
    "stamped": {"a.log": nmea("[10:00:00] {} ok\n")},
    "no line ends": {"a.ubx": nmea("{}\xb5b\x01")},
    "captured on Windows": {"a.txt": nmea().encode("utf-16")},
    "no checksums": {"a.nmea": "".join(line[:-3] + "\n" for line in nmea().split())},
    "GNS": {"a.nmea": nmea(kind="GNS")},
    "NMEA rolled over": {"a.nmea": nmea(weeks=-1024)},
}


@pytest.fixture
def timed(delivery):
    delivery.table(time=[at(second) for second in range(2, 16, 2)])
    return delivery


@pytest.mark.parametrize("name", LOGS)
def test_a_log_places_the_frames_however_it_was_written(timed, name):
    for file, content in LOGS[name].items():
        timed.write(file, content)
    plan = timed.plan()
    assert plan.frames.latitude.tolist() == pytest.approx(50 + STEP * np.arange(2, 16, 2), abs=1e-7)
    assert plan.info.date == START.date()


@pytest.mark.parametrize("kind", ["RMC", "GGA"])
@pytest.mark.parametrize("checksums", [True, False])
def test_a_cut_sentence_is_no_wrong_fix(tmp_path, kind, checksums):
    lines = [sentence(second, kind)[: None if checksums else -3] for second in range(4)]
    true = {(at(second).timestamp(), 14, round(50 + STEP * second, 8)) for second in range(4)}
    for length in range(len(lines[2])):
        (tmp_path / "a.nmea").write_text(f"{lines[0]}\n{lines[1]}\n{lines[2][:length]}{lines[3]}\n")
        fixes = set(map(tuple, read_fixes(tmp_path / "a.nmea", START.timestamp()).round(8).tolist()))
        assert fixes <= true and len(fixes) >= 3


def test_sentences_without_a_date_take_that_of_their_own_session(tmp_path):
    lines = [sentence(second, kind, weeks) for second, weeks in ((0, 0), (900, 1)) for kind in ("GGA", "RMC")]
    (tmp_path / "a.nmea").write_text("\n".join(lines))
    assert (read_fixes(tmp_path / "a.nmea", 0)[:, 0] - START.timestamp()).tolist() == [0, 0, 605_700, 605_700]


def test_two_vehicles_are_not_mixed(timed):
    timed.write("van1_a.gpx", gpx(range(8)))
    timed.write("van1_b.gpx", gpx(range(8, 20)))
    timed.write("van2.gpx", gpx(longitude=14.01))
    with pytest.raises(CrackkitError, match=r"717 m apart at the same time.*log = "):
        timed.plan()
    timed.settings("[positions]\nlog = 'van1_*'")
    assert timed.plan().frames.longitude.tolist() == pytest.approx([14] * 7)


def test_frames_that_fall_between_two_logs_are_refused(timed):
    timed.write("a.gpx", gpx(range(-7200, -7180)))
    timed.write("b.gpx", gpx(range(9900, 9920)))
    with pytest.raises(CrackkitError, match=r'a\.gpx: the log runs.*time_zone = "\+02:00"'):
        timed.plan()


def test_times_without_a_date_do_not_pick_among_days(delivery):
    delivery.table(time=["10:00:02", "10:00:04"])
    delivery.write("a.nmea", nmea() + nmea(weeks=1))
    with pytest.raises(CrackkitError, match="several days"):
        delivery.plan()


def test_no_date_is_made_up_where_neither_frames_nor_log_have_one(delivery):
    delivery.table(time=["10:00:02", "10:00:04"])
    delivery.write("a.nmea", nmea(kind="GGA"))
    plan = delivery.plan()
    assert (plan.info.date, plan.frames.latitude.notna().all()) == (None, True)
