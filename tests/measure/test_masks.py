import cv2
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from crackkit.cli import main
from crackkit.errors import CrackkitError
from crackkit.measure import measure_masks

BAR = np.pad(np.full((6, 200), 255, np.uint8), 30)


def test_the_command_writes_a_row_a_mask(tmp_path):
    (tmp_path / "masks/left").mkdir(parents=True)
    cv2.imwrite(tmp_path / "masks/left/a.png", BAR)
    cv2.imwrite(tmp_path / "masks/sound.png", BAR * 0)
    arguments = ["measure", str(tmp_path / "masks"), "--mm-per-px", "2x4", "--out", str(tmp_path / "out.csv")]
    assert CliRunner().invoke(main, arguments).exit_code == 0
    table = pd.read_csv(tmp_path / "out.csv", index_col="image")
    columns = ["crack_count", "crack_length_m", "mean_width_mm", "crack_area_m2"]
    assert table.loc["left/a.png", columns].tolist() == pytest.approx([1, 0.4, 24, 0.0096], rel=0.005)
    assert table.loc["sound.png", columns].tolist() == pytest.approx([0, 0, np.nan, 0], nan_ok=True)


@pytest.mark.parametrize(
    ("name", "pixels"),
    [
        ("ones.png", BAR // 255),
        ("deep.tif", BAR.astype(np.uint16) * 257),
        ("red.png", np.dstack([BAR * 0, BAR * 0, BAR])),
        ("lossy.jpg", BAR),
    ],
)
def test_masks_as_people_save_them_measure_alike(tmp_path, name, pixels):
    cv2.imwrite(tmp_path / "plain.png", BAR)
    cv2.imwrite(tmp_path / name, pixels)
    assert len(measure_masks(tmp_path, 2).drop(columns="image").drop_duplicates()) == 1


@pytest.mark.parametrize("pixels", [255 - BAR, BAR // 4 + 90], ids=["inverted", "photograph"])
def test_what_is_no_mask_is_refused(tmp_path, pixels):
    cv2.imwrite(tmp_path / "a.png", pixels)
    with pytest.raises(CrackkitError, match=r"a\.png: not a mask.*white cracks on black"):
        measure_masks(tmp_path, 2)


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "a.png").write_bytes(b"not a picture")
    with pytest.raises(CrackkitError, match=r"a\.png: damaged.*Replace or remove it"):
        measure_masks(tmp_path, 2)
