import io
import os
import struct
import subprocess
import sys

import cv2
import numpy as np
import pytest
from PIL import Image, ImageOps

from crackkit.errors import FrameRejected
from crackkit.frames.decoding import read_grey
from crackkit.frames.reading import read_frame
from crackkit.sources.rig import Rig
from crackkit.sources.source import Source


def saved(picture, format, **options):
    buffer = io.BytesIO()
    picture.save(buffer, format, **options)
    return buffer.getvalue()


def first_frame(delivery):
    plan = delivery.plan()
    return read_frame(
        Source(plan.folder).read_one(plan.frames.image[0]), Rig.from_json(plan.rig.to_json()), plan.frames.camera[0]
    )


@pytest.mark.parametrize("suffix", [".png", ".TIF"])
@pytest.mark.parametrize("gain", [1, 4, 16, 64, 257])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_deep_pictures_equal_their_plain_copy(delivery, gravel, suffix, gain, channels):
    deep = np.dstack([gravel(0).astype(np.uint16) * gain] * channels)
    deep[0, 0] = 65535  # a hot pixel
    assert (read_grey(delivery.write(f"a{suffix}", deep)) == gravel(0))[1:].all()


@pytest.mark.parametrize(
    ("format", "mode"),
    [(format, mode) for format in ("PNG", "TIFF", "JPEG2000") for mode in ("L", "LA", "RGB", "RGBA", "I;16")]
    + [("PNG", "P"), ("TIFF", "F"), ("BMP", "L")],
)
def test_lossless_formats_equal_their_plain_copy(delivery, gravel, format, mode):
    path = delivery.write("misnamed.jpg", saved(Image.fromarray(gravel(0)).convert(mode), format))
    assert (read_grey(path) == gravel(0)).all()


def test_a_deep_tiff_whose_zero_is_white_is_not_read_as_a_negative(delivery, gravel):
    data = saved(Image.fromarray(65535 - gravel(0).astype(np.uint16) * 257), "TIFF", tiffinfo={262: 0})
    assert (read_grey(delivery.write("a.tif", data)) == gravel(0)).all()


def test_a_grey_range_sets_black_and_white(delivery, gravel):
    delivery.write("a.png", gravel(0).astype(np.uint16) * 10 + 30_000)
    delivery.settings("grey_range = [30000, 32550]")
    assert (first_frame(delivery).grey == gravel(0)).all()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_applied(delivery, gravel, format, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    data = saved(Image.fromarray(gravel(0)), format, exif=exif)
    shown = np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
    assert np.abs(read_grey(delivery.write("a.jpg", data)) - shown.astype(int)).max() <= 1


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "JPEG2000"])
@pytest.mark.parametrize("damage", ["empty", "header", "cut", "cut and closed", "zeroed"])
def test_a_damaged_file_is_rejected(delivery, gravel, format, damage):
    data = saved(Image.fromarray(gravel(0)), format, **({"compression": "tiff_lzw"} if format == "TIFF" else {}))
    half = len(data) // 2
    data = {
        "empty": b"",
        "header": data[:20],
        "cut": data[:half],
        "cut and closed": data[:half] + b"\xff\xd9",
        "zeroed": data[:half] + bytes(4096) + data[half + 4096 :],
    }[damage]
    with pytest.raises(FrameRejected, match=r"damaged|empty"):
        read_grey(delivery.write("a.jpg", data))


def test_padding_before_the_end_marker_is_harmless(delivery, gravel):
    data = saved(Image.fromarray(gravel(0)), "JPEG")
    padded = delivery.write("b.jpg", data[:-2] + bytes(100) + data[-2:])
    assert (read_grey(padded) == read_grey(delivery.write("a.jpg", data))).all()


@pytest.mark.parametrize("side", [18_000, 60_000])
def test_a_huge_header_is_refused_before_decoding(delivery, gravel, side):
    data = saved(Image.fromarray(gravel(0)), "JPEG")
    data = data.replace(struct.pack(">HH", 200, 360), struct.pack(">HH", side, side), 1)
    with pytest.raises(FrameRejected, match="more than 300 megapixels"):
        read_grey(delivery.write("a.jpg", data))


def test_a_read_error_is_not_a_rejection(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_grey(tmp_path / "gone.jpg")


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda grey: grey // 12, "too dark"),
        (lambda grey: cv2.add(grey, 200), "too bright"),
        (lambda grey: cv2.GaussianBlur(grey, (0, 0), 4), "too blurred"),
        (lambda grey: cv2.blur(grey, (1, 40)), "too blurred"),
        (lambda grey: np.full_like(grey, 128), "too blurred"),
        (lambda grey: grey[:8, :8], "too small"),
    ],
)
def test_a_picture_that_cannot_be_judged_is_rejected(delivery, gravel, spoil, reason):
    delivery.write("a.jpg", spoil(gravel(0)))
    with pytest.raises(FrameRejected, match=reason):
        first_frame(delivery)


def test_sensor_noise_does_not_pass_for_sharpness(delivery, gravel):
    road = cv2.GaussianBlur(gravel(0) - np.uint8(40) * (np.arange(360) % 60 < 20), (0, 0), 4)
    delivery.write("a.png", (road + np.random.default_rng(0).normal(0, 1.7, road.shape)).astype(np.uint8))
    with pytest.raises(FrameRejected, match="too blurred"):
        first_frame(delivery)


@pytest.mark.parametrize("exposure", [0.5, 2])
def test_half_or_double_exposure_is_kept(delivery, gravel, exposure):
    delivery.write("a.jpg", cv2.convertScaleAbs(gravel(0), alpha=exposure))
    assert first_frame(delivery).length_m == 2


@pytest.mark.parametrize(
    ("rig", "recorded"),
    [
        ('travel = "down"', lambda road: road[::-1, ::-1]),
        ('travel = "Right"', lambda road: road[::-1].T),
        ('travel = "left"', lambda road: road.T[::-1]),
        ("mirrored = true", lambda road: road[:, ::-1]),
        ('travel = "down"\nmirrored = true', lambda road: road[::-1]),
    ],
)
def test_frames_come_out_with_travel_up(delivery, gravel, rig, recorded):
    delivery.write("a.png", recorded(gravel(0)))
    delivery.settings(rig)
    assert (first_frame(delivery).grey == gravel(0)).all()


def test_the_scale_turns_with_the_picture(delivery, gravel):
    delivery.write("a.png", gravel(0))
    delivery.write("survey.toml", '[camera]\nmm_per_px = [4, 1]\ntravel = "right"')
    assert first_frame(delivery).scale == (1, 4)


def test_a_name_that_is_not_utf8_is_read_and_can_be_stored(delivery, gravel):
    delivery.write(os.fsdecode(b"caf\xe9 1.PNG"), gravel(0))
    assert delivery.plan().frames.image[0] == r"caf\xe9 1.PNG"
    assert (first_frame(delivery).grey == gravel(0)).all()


def seen_from_the_cab(right_m, ahead_m):
    """A pinhole 2 m up, pitched down 20 degrees, 900 px focal length, in a 1280 x 720 picture."""
    below = np.arctan2(2, ahead_m) - np.radians(20)
    depth = np.hypot(2, ahead_m) * np.cos(below)
    return 639.5 + 900 * right_m / depth, 359.5 + 900 * np.tan(below)


CORNERS = [[*map(float, seen_from_the_cab(x, y)), x, y] for x, y in ((-1, 3), (1, 3), (-1, 8), (1, 8))]


@pytest.mark.parametrize("rig", ["height_m = 2\npitch_deg = 20\nfocal_px = 900", f"ground_points = {CORNERS}"])
def test_a_square_on_the_road_is_square_after_rectification(delivery, gravel, rig):
    picture = gravel(0, 720, 1280)
    square = np.array([seen_from_the_cab(x, y) for x, y in ((0.2, 4), (1.2, 4), (1.2, 5), (0.2, 5))])
    cv2.fillConvexPoly(picture, (square * 16).round().astype(np.int32), 10, shift=4)
    delivery.write("a.png", picture)
    delivery.settings(f"{rig}\nstrip_m = [2, 7]\nlane_width_m = 4")
    frame = first_frame(delivery)
    assert cv2.boundingRect((frame.grey < 40).astype(np.uint8)) == pytest.approx((220, 200, 100, 100), abs=2)
    assert frame.valid[0].all()
    assert not frame.valid[-1].any()  # nearer than the picture's bottom edge
    assert not delivery.place().widths_reliable


def test_reading_frames_needs_no_geographic_library():
    script = "import sys, crackkit.frames.reading; sys.exit(bool({'pyproj', 'lxml', 'pynmea2'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize("grain_px", [1, 1.5, 2])
def test_a_faint_fine_grain_is_not_blur(delivery, grain_px):
    noise = np.random.default_rng(0).normal(170, 12, (200, 360))
    delivery.write("a.png", cv2.GaussianBlur(noise, (0, 0), grain_px).round().astype(np.uint8))
    assert first_frame(delivery).length_m == 2


def test_sensor_noise_does_not_hide_heavy_blur(delivery):
    rng = np.random.default_rng(0)
    road = cv2.GaussianBlur(rng.normal(0, 1, (400, 400)), (0, 0), 20)
    delivery.write("a.png", (120 + 5 * road / road.std() + rng.normal(0, 1.7, road.shape)).astype(np.uint8))
    with pytest.raises(FrameRejected, match="too blurred"):
        first_frame(delivery)


def test_an_ignored_region_leaves_no_edge_to_be_taken_for_a_crack(delivery, gravel):
    picture = gravel(0)
    picture[170:] = 0
    delivery.write("a.png", picture)
    delivery.settings("ignore = [[0, 170, 360, 200]]")
    assert (first_frame(delivery).grey[170:] == picture[168:138:-1]).all()
