import pandas as pd
import pytest

from crackkit.errors import CrackkitError
from crackkit.frames.decoding import read_grey
from crackkit.sources.listing import list_images

TABLE = pd.DataFrame({"image": ["0.jpg", "1.jpg"], "chainage_m": [101.125, 103.125]})


@pytest.mark.parametrize("name", ["images/frames.csv", "Frames.xlsx", "frames.csv.txt", "meta/frames.tsv"])
def test_the_table_of_frames_is_found(delivery, name):
    delivery.frames(["images/0.jpg", "images/1.jpg"])
    path = delivery.write(name, TABLE.to_csv(index=False))
    if name.endswith("xlsx"):
        TABLE.to_excel(path, index=False)
    assert delivery.plan().frames.chainage_m.tolist() == [101.125, 103.125]


def test_no_table_is_picked_from_several_folders(delivery):
    delivery.frames(["a/0.jpg", "b/1.jpg"])
    for name in ("a/frames.csv", "b/frames.csv"):
        delivery.write(name, TABLE.to_csv(index=False))
    with pytest.raises(CrackkitError, match=r"several tables of frames \(a/frames.csv, b/frames.csv\)"):
        delivery.plan()


@pytest.mark.parametrize("name", ["positions.csv", "gps/track.gpx", "track.kml"])
def test_a_file_that_may_hold_positions_is_named_if_it_is_not_used(delivery, name):
    delivery.frames(2)
    delivery.write(name, "")
    assert any(note.startswith(f"{name} is not") for note in delivery.plan().notes)


def test_a_picture_that_is_not_read_leaves_its_road_unseen(delivery):
    delivery.frames(["1.jpg", "3.jpg"])
    for name in ("1.HEIC", "2.HEIC", "raw/3.dng"):
        delivery.write(name, b"\0\0\0\x18ftypheic")
    frames = delivery.place().frames
    assert frames.image.tolist() == ["1.jpg", "2.HEIC", "3.jpg"]
    assert "HEIC is not read" in frames.reason[1]
    assert frames.along_m[2] == 4


def test_a_pgm_is_a_frame(delivery, gravel):
    assert (read_grey(delivery.write("a.pgm", gravel(0))) == gravel(0)).all()
    assert list_images(delivery.folder) == ["a.pgm"]


def test_folders_may_nest_deeper_than_calls_can(delivery):
    folders = [delivery.folder / ("d/" * depth) for depth in range(1, 1101)]
    for folder in folders:
        folder.mkdir()
    (folders[-1] / "1.jpg").touch()
    try:
        assert delivery.plan().frames.image.tolist() == ["d/" * 1100 + "1.jpg"]
    finally:  # pytest's own clearing up is recursive
        (folders[-1] / "1.jpg").unlink()
        for folder in reversed(folders):
            folder.rmdir()
