import io
import re

import numpy as np
import pytest
from PIL import Image

from crackkit.errors import FrameRejected
from crackkit.frames.decoding import read_grey

JUNK = bytes(range(40, 140))
ADOBE = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x07"


def unused_scan_fields(data):
    end = (start := data.index(b"\xff\xda")) + 2 + int.from_bytes(data[start + 2 : start + 4])
    return data[: end - 3] + bytes(3) + data[end:]


QUIRKS = {
    "unused scan fields": unused_scan_fields,
    "JFIF version": lambda data: data.replace(b"JFIF\0\1", b"JFIF\0\2"),
    "Adobe transform": lambda data: data[:2] + ADOBE + data[20:],
    "bytes between segments": lambda data: data.replace(b"\xff\xdb", b"\0ab\xff\xdb", 1),
    "bytes before the scan": lambda data: data.replace(b"\xff\xda", b"\0\0\xff\xda", 1),
    "bytes before restarts": lambda data: re.sub(rb"(?=\xff[\xd0-\xd7])", JUNK[:12], data),
    "bytes before the end": lambda data: data[:-2] + JUNK + data[-2:],
    "padding and a trailer": lambda data: data[:-2] + bytes(100) + data[-2:] + JUNK + b"\xff\xd9",
    "no end marker": lambda data: data[:-2],
}


@pytest.fixture
def saved(gravel):
    def save(**options):
        buffer = io.BytesIO()
        Image.fromarray(gravel(0)).convert("RGB").save(buffer, "JPEG", quality=90, **options)
        return buffer.getvalue()

    return save


@pytest.mark.parametrize("restarts", [0, 1])
@pytest.mark.parametrize("quirk", QUIRKS)
def test_a_quirk_changes_no_pixel_and_hides_no_damage(delivery, saved, quirk, restarts):
    plain = saved(restart_marker_rows=restarts)
    data = QUIRKS[quirk](plain)
    assert (read_grey(delivery.write("a.jpg", data)) == read_grey(delivery.write("b.jpg", plain))).all()
    for at in np.linspace(1000, len(plain) - 1500, 8, dtype=int):
        blank = data[:at] + bytes(len(data) - at)
        for damaged in (data[:at], data[:at] + b"\xff\xd9", blank, blank + b"\xff\xd9", data[:at] + data[at + 900 :]):
            with pytest.raises(FrameRejected, match="damaged"):
                read_grey(delivery.write("a.jpg", damaged))


def test_a_progressive_file_needs_all_its_scans(delivery, saved):
    plain = saved(progressive=True)
    quirky = delivery.write("a.jpg", QUIRKS["JFIF version"](plain))
    assert (read_grey(quirky) == read_grey(delivery.write("b.jpg", plain))).all()
    with pytest.raises(FrameRejected, match="damaged"):
        read_grey(delivery.write("a.jpg", plain[: plain.rindex(b"\xff\xc4")]))


def test_spare_bytes_that_come_of_damage_are_not_taken_for_padding(delivery, saved):
    data = saved()
    for at in range(2000, len(data) - 3000, 1500):
        with pytest.raises(FrameRejected, match="damaged"):
            read_grey(delivery.write("a.jpg", data[:at] + data[at - 700 :]))


@pytest.mark.parametrize("exif", [b"not TIFF data", b"II*\0"])
def test_broken_exif_costs_no_frame(delivery, saved, exif):
    delivery.write("a.jpg", saved(dpi=(72, 72), exif=b"Exif\0\0" + exif))
    assert delivery.place().frames.status.tolist() == ["ok"]
