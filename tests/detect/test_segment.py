import json
import pickle
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image
from safetensors import safe_open

import crackkit
from crackkit.cli import main
from crackkit.detect import model_file
from crackkit.detect.detector import load_detector
from crackkit.detect.devices import resolve_device
from crackkit.training.scores import compare_masks


@pytest.fixture
def save(cracked_frame):
    def write(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), cracked_frame[0][400:701, 500:903])
        return path

    return write


def test_the_command_writes_masks_and_names_what_it_cannot_read(tmp_path, save, cracked_frame):
    save(tmp_path / "in/sub/a.b.JPG")
    (tmp_path / "in/broken.jpg").write_bytes(b"\xff\xd8 not a picture")
    result = CliRunner().invoke(main, ["segment", str(tmp_path / "in"), "--out", str(tmp_path / "out")])
    assert result.exit_code == 0 and "broken.jpg: damaged" in result.output
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["a.b.png"]
    mask = cv2.imread(str(tmp_path / "out/a.b.png"), cv2.IMREAD_UNCHANGED)
    assert np.unique(mask).tolist() == [0, 255]
    assert compare_masks(mask > 0, cracked_frame[1][400:701, 500:903] > 0).lines.f1 > 0.95


def test_classes_are_a_palette_that_measure_reads_as_the_same_cracks(tmp_path, save):
    save(tmp_path / "in/a.jpg")
    for out, flags in (("plain", []), ("classes", ["--classes"])):
        CliRunner().invoke(main, ["segment", str(tmp_path / "in"), "--out", str(tmp_path / out), *flags])
    with Image.open(tmp_path / "classes/a.png") as classes:
        assert classes.mode == "P" and np.unique(classes).tolist() == [0, 1]
    plain, by_class = (crackkit.measure_masks(tmp_path / out, 2).crack_length_m[0] for out in ("plain", "classes"))
    assert plain == by_class > 0


def test_a_model_of_format_1_finds_cracks_and_knows_no_classes(cracked_frame):
    with safe_open(model_file.resolve_model("cfd").path, "np") as file:
        assert json.loads(file.metadata()["crackkit"])["format"] == 1
    seen = load_detector("cfd", "cpu").see(cracked_frame[0][400:701, 500:903])
    assert seen.cracks.any() and (seen.areas, seen.surface, seen.forward) == (None, None, None)


def test_a_black_border_adds_nothing_to_the_mask(tmp_path, cracked_frame):
    grey = cracked_frame[0][400:701, 500:903]
    cv2.imwrite(str(tmp_path / "plain.png"), grey), cv2.imwrite(str(tmp_path / "framed.png"), np.pad(grey, 4))
    crackkit.segment(tmp_path, tmp_path / "out")
    plain, framed = (cv2.imread(str(tmp_path / f"out/{name}.png"), 0) for name in ("plain", "framed"))
    assert plain.any() and (framed == np.pad(plain, 4)).all()


def test_a_stem_used_in_two_subfolders_keeps_them(tmp_path, save):
    save(tmp_path / "in/left/1.jpg"), save(tmp_path / "in/right/1.jpg")
    masks = crackkit.segment(tmp_path / "in", tmp_path / "out").masks
    assert list(masks.values()) == [tmp_path / "out/left/1.png", tmp_path / "out/right/1.png"]


@pytest.mark.parametrize(("names", "out"), [(["a.png"], "in"), (["a.jpg", "a.tif"], "out")])
def test_no_picture_or_mask_is_overwritten(tmp_path, save, names, out):
    before = [save(tmp_path / "in" / name).read_bytes() for name in names]
    with pytest.raises(crackkit.CrackkitError, match="would overwrite"):
        crackkit.segment(tmp_path / "in", tmp_path / out)
    assert before == [(tmp_path / "in" / name).read_bytes() for name in names]


def test_masks_inside_the_source_folder_are_not_segmented_again(tmp_path, save):
    picture = save(tmp_path / "a.jpg")
    for _ in range(2):
        assert list(crackkit.segment(tmp_path, tmp_path / "masks").masks) == [picture]


def test_loading_a_model_never_runs_code(tmp_path):
    class Payload:
        def __reduce__(self):
            return Path.touch, (tmp_path / "ran",)

    (tmp_path / "model.pt").write_bytes(pickle.dumps(Payload()))
    with pytest.raises(crackkit.CrackkitError, match="not a crackkit model"):
        load_detector(tmp_path / "model.pt")
    assert not (tmp_path / "ran").exists()


def test_a_model_of_a_newer_format_is_refused(tmp_path, survey_model, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(model_file, "FORMAT_VERSION", model_file.FORMAT_VERSION + 1)
        model_file.write_model(survey_model, tmp_path / "next.safetensors")
    with pytest.raises(crackkit.CrackkitError, match="newer crackkit"):
        load_detector(tmp_path / "next.safetensors")


@pytest.mark.parametrize(("device", "message"), [("tpu", "no device"), ("cuda:99", "Cannot use")])
def test_a_missing_device_is_named(device, message):
    with pytest.raises(crackkit.CrackkitError, match=message):
        resolve_device(device)


def test_the_default_model_runs_on_a_cpu_without_torch_or_telemetry():
    script = (
        "import os, sys; os.environ.pop('ORT_DISABLE_TELEMETRY', None); import crackkit.detect.detector as d;"
        "d.load_detector(device='cpu'); print('torch' in sys.modules, os.environ['ORT_DISABLE_TELEMETRY'])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["False", "1"]
