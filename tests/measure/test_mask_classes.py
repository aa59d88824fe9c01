import cv2
import numpy as np
import pytest
from PIL import Image

from crackkit.errors import CrackkitError
from crackkit.labels import OPEN, SEALED
from crackkit.measure.class_masks import write_classes
from crackkit.measure.masks import read_mask

STRIPES = np.zeros((160, 200), np.uint8)
for number in (1, 2, 3):
    STRIPES[40 * number : 40 * number + 5, 20:180] = number
CRACK = np.uint8(255) * (STRIPES == 1)


def painted(*values):
    return np.array(values, np.uint8)[STRIPES]


def test_crackkits_classes_are_read_as_meant(tmp_path):
    classes = STRIPES.copy()
    classes[:30] = np.arange(200) % 10
    write_classes(classes, tmp_path / "a.png")
    assert (np.array(Image.open(tmp_path / "a.png")) == classes).all()
    assert (read_mask(tmp_path / "a.png") == OPEN * (classes == 1) + SEALED * (classes == 3)).all()


@pytest.mark.parametrize("values", [(0, 255, 128, 0), (0, 0, 128, 0)])
def test_grey_is_sealed(tmp_path, values):
    Image.fromarray(painted(*values)).save(tmp_path / "a.png")
    assert (read_mask(tmp_path / "a.png") == painted(*values)).all()


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("a.png", STRIPES),
        ("a.png", painted(0, 1, 255, 0)),
        ("a.png", painted(0, 200, 255, 0)),
        ("a.png", painted((0, 0, 0), (128, 0, 0), (0, 128, 0), (128, 128, 0))),
        ("a.png", painted((0, 0, 0, 0), (0, 0, 0, 255), (0, 128, 0, 255), (0, 128, 0, 255))),
        ("a.jpg", painted((0, 0, 0), (255, 0, 0), (0, 255, 0), (0, 0, 0))),
    ],
)
def test_another_tools_classes_are_refused(tmp_path, name, pixels):
    Image.fromarray(pixels).save(tmp_path / name)
    with pytest.raises(CrackkitError, match=r"several classes.*open cracks as 255"):
        read_mask(tmp_path / name)


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (255, 0, 0), (128,), "a photograph"])
@pytest.mark.parametrize("opacity", [255, 128, 1])
def test_a_mask_may_be_in_the_alpha_channel(tmp_path, colour, opacity):
    noise = np.random.default_rng(0).integers(0, 256, (160, 200, 3), np.uint8)
    picture = Image.fromarray(noise) if colour == "a photograph" else Image.new("RGB", (200, 160), (colour * 3)[:3])
    picture.putalpha(Image.fromarray(CRACK // 255 * opacity))
    picture.save(tmp_path / "a.png")
    assert (read_mask(tmp_path / "a.png") == CRACK).all()


@pytest.mark.parametrize("alpha", [0, 255])
def test_a_plain_alpha_channel_is_ignored(tmp_path, alpha):
    Image.fromarray(np.dstack([CRACK, np.full_like(CRACK, alpha)])).save(tmp_path / "a.png")
    assert (read_mask(tmp_path / "a.png") == CRACK).all()


@pytest.mark.parametrize("sigma", [0.5, 1])
def test_a_soft_edge_is_no_class(tmp_path, sigma):
    Image.fromarray(cv2.GaussianBlur(CRACK, (0, 0), sigma)).save(tmp_path / "a.png")
    assert (read_mask(tmp_path / "a.png") != CRACK).sum() <= 4
