from datetime import date

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crackkit.errors import CrackkitError
from crackkit.typed.tables import read_table
from crackkit.typed.times import BadTime, parse_times


def table_of(folder, text):
    path = folder / "typed.csv"
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return read_table(path, {"image": ["file"], "chainage_m": []}, ["image", "chainage_m"])


@pytest.mark.parametrize(
    "text",
    [
        "image,chainage_m\na,2.5\nb,1234.5\n",
        "\ufeffimage;chainage_m\r\na;2,5\r\nb;1234,5\r\n",
        "image;chainage_m\na;2,5\nb;1.234,5",
        "image;chainage_m\ra;2,5\rb;1 234,5",
        'image,chainage_m\na,2.5\nb,"1,234.5"\n',
        'image,chainage_m\na,"2,5"\nb,"1234,5"\n',
        " FILE \t Chainage (m)\na\t2.5 m\nb\t1+234.5\n",
        "Image survey, A12\n\nnote,chainage_m,image,\nx,2.5,a,\n,,,\n\n# lunch\ny,1234.5,b,\n",
        "sep=;\nimage;chainage_m\na;0+002,5\nimage;chainage_m\nb;1234,5\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    table = table_of(tmp_path, text)
    assert table.text("image").tolist() == ["a", "b"]
    assert table.metres("chainage_m").tolist() == [2.5, 1234.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("image,chainage_m\n\na,4+1O0\n", r'line 3: chainage_m "4\+1O0" is not a number'),
        ("image,chainage_m\na,inf\n", "line 2.*not a number"),
        ("image,chainage_m\na,2,5\n", "line 2: 3 cells under 2 headings"),
        ("image,chainage_m,\na,2,5\n", "line 2: 3 cells under 2 headings"),
        ("image;chainage_m\na;950\nb;1.234\n", "line 3.*decimals or thousands"),
        ('image,chainage_m\na,"1,234"\n', "line 2.*decimals or thousands"),
        ("image,distance\na,1\n", "line 1: no column chainage_m. The headings are: image, distance"),
        ("image,chainage_m,Chainage_M\na,1,2\n", "two columns"),
        ('image,chainage_m\n"a,1\nb,2\nc,3\n', "line 2.*unclosed quote"),
        ('image,chainage_m\nz,0\n"a,1\nb,2', "line 3.*unclosed quote"),
        ("", "empty"),
        (b"image,chainage_m\ncaf\xe9,1\n", "line 2: the text is not UTF-8"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(CrackkitError, match=message):
        table_of(tmp_path, text).metres("chainage_m")


@given(
    st.lists(st.integers(-(10**8), 10**8), min_size=1, max_size=8), st.sampled_from([",.", ";,", "\t."]), st.booleans()
)
def test_numbers_survive_any_locale(tmp_path_factory, hundredths, marks, grouped):
    cells = [f"{value / 100:{',' * grouped}.2f}" for value in hundredths]
    cells = [cell.translate(str.maketrans(",.", ".,")) if marks[1] == "," else cell for cell in cells]
    text = f"image{marks[0]}chainage_m\n" + "".join(f'a{marks[0]}"{cell}"\n' for cell in cells)
    numbers = table_of(tmp_path_factory.mktemp("typed"), text).numbers("chainage_m")
    assert numbers.tolist() == pytest.approx([value / 100 for value in hundredths])


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-05-14 13:30:00",
        "2026-05-14T15:30:00+02:00",
        "2026-05-14 08:00:00 -0530",
        "2026:05:14 13:30:00",
        "2026/5/14 13:30",
        "14/05/2026 13:30:00,0",
        "5/14/26 1:30 PM",
        "14.05.2026 13:30",
        "14 May 2026 13:30 UTC",
        "May 14, 2026 1:30 pm",
        "20260514T133000Z",
        "1778765400",
        "1778765400000",
        "46156.5625",
    ],
)
def test_the_usual_spellings_of_a_time(spelling):
    times = parse_times(pd.Series([spelling]))
    assert (times.clock - times.utc_offset.fillna(pd.Timedelta(0)))[0] == pd.Timestamp("2026-05-14 13:30")


def test_day_and_month_are_never_guessed():
    cells = pd.Series(["04/05/2026 10:00"])
    with pytest.raises(BadTime, match="day or the month first"):
        parse_times(cells)
    assert parse_times(cells, day=date(2026, 4, 5)).clock[0].month == 4
    assert parse_times(cells, day_first=True).clock[0].month == 5
    assert parse_times(pd.Series(["04/05/2026", "13/05/2026"])).clock[0].month == 5


@pytest.mark.parametrize("spelling", ["12", "May", "May 2026", "2026-13-04", "2026-05-04 10:00 CEST", "31/02/2026"])
def test_what_is_not_a_whole_date_is_refused(spelling):
    with pytest.raises(BadTime):
        parse_times(pd.Series([spelling]))


def test_bare_times_run_past_midnight():
    clock = parse_times(pd.Series(["23:59:59", "00:00:01"]), day=date(2026, 5, 4)).clock
    assert clock.tolist() == [pd.Timestamp("2026-05-04 23:59:59"), pd.Timestamp("2026-05-05 00:00:01")]
