from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from crackkit import Scale, labels, synthetic
from crackkit.detect.architecture import Decision
from crackkit.detect.deciding import decide
from crackkit.detect.detector import Detector, detector_for, load_detector, reference_detector
from crackkit.detect.torch_runtime import TorchRuntime
from crackkit.measure import clean_mask, measure_frame
from crackkit.synthetic import distractors
from crackkit.training.scores import compare_masks

TWO_MM = Scale(2, 2)
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")


@pytest.fixture(scope="module")
def detector():
    return load_detector("survey", "cpu")


def length_m(detector, grey, scale=TWO_MM):
    return measure_frame(clean_mask(detector.detect(grey, scale), scale), scale).totals["crack_length_m"]


def test_a_likely_stretch_is_kept_only_with_a_certain_core():
    crack, sealed = np.zeros((64, 96), np.uint8), np.zeros((8, 12))
    crack[8:12], crack[30:34], crack[50:54] = 180, 180, 255
    crack[8:12, 30:90], crack[30:34, 88:90] = 250, 250
    mask = decide(crack, sealed, Decision(threshold=0.4, core=0.9))
    assert (mask[8:12] == labels.OPEN).all() and not mask[14:48].any()
    assert (mask[50:54] == labels.OPEN).all()


@pytest.mark.parametrize(("usual", "odd", "label"), [(0.98, 0.3, labels.SEALED), (0.2, 0.95, labels.OPEN)])
def test_a_band_is_sealed_or_open_as_a_whole(usual, odd, label):
    crack, sealed = np.zeros((64, 320), np.uint8), np.full((8, 40), usual)
    crack[20:50], sealed[:, 19:22] = 255, odd
    assert (decide(crack, sealed, Decision())[20:50] == label).all()


def test_an_open_branch_of_a_sealed_crack_stays_open():
    crack, sealed = np.zeros((128, 320), np.uint8), np.zeros((16, 40))
    crack[8:40], crack[40:100, 150:154], sealed[:5] = 255, 255, 0.98
    mask = decide(crack, sealed, Decision())
    assert (mask[8:40] == labels.SEALED).all() and (mask[40:98, 150:154] == labels.OPEN).all()


@pytest.mark.parametrize(
    ("scale", "width_mm"),
    [((0.5, 0.5), 0.75), ((0.5, 0.5), 100), ((2, 2), 3), ((2, 2), 10), ((2, 2), 100), ((4, 4), 30), ((1, 4), 8)],
)
def test_open_cracks_of_every_size_are_found_whole_and_open(detector, photographed, scale, width_mm):
    crack, scale = synthetic.ragged_crack(np.random.default_rng(2), (0.3, 0.08), (0.4, 1.1), width_mm), Scale(*scale)
    grey, _ = photographed([crack], (round(1200 / scale.down_mm), round(700 / scale.across_mm)), scale)
    assert length_m(detector, grey, scale) == pytest.approx(crack.length_m, rel=0.05)
    mask = detector.detect(grey, scale)
    assert np.count_nonzero(mask == labels.SEALED) < 0.1 * np.count_nonzero(mask)


@pytest.mark.parametrize(("width_mm", "swing_m", "wavelength_m"), [(4, 0.03, 0.7), (6, 0.015, 0.3), (10, 0.04, 0.9)])
@pytest.mark.parametrize("axes", [(0, 1), (1, 0)])
def test_a_smooth_winding_crack_is_not_a_joint(detector, photographed, width_mm, swing_m, wavelength_m, axes):
    along = np.linspace(-0.1, 1.4, 300)
    path = np.column_stack([0.35 + swing_m * np.sin(2 * np.pi * along / wavelength_m), along])[:, axes]
    crack = synthetic.crack_along(np.random.default_rng(3), path, width_mm, wander=0, ragged=0)
    grey, mask = photographed([crack], np.take((640, 352), axes))
    assert compare_masks(detector.detect(grey, TWO_MM) > 0, mask > 0).lines.recall > 0.95


@pytest.mark.parametrize(("cell_m", "rough"), [(0.08, 1), (0.2, 0)])
def test_a_net_is_kept_however_regular(detector, photographed, cell_m, rough):
    net = synthetic.crack_net(np.random.default_rng(4), (0, 0, 1, 1), cell_m, 4, disorder=0.35 * rough, wander=rough)
    grey, mask = photographed([replace(crack, points_m=crack.points_m + 0.05) for crack in net], (550, 550))
    assert compare_masks(detector.detect(grey, TWO_MM) > 0, mask > 0).lines.recall > 0.95


def test_sealant_is_found_and_marked(detector, photographed):
    grey, mask = photographed([synthetic.sealant_band(np.random.default_rng(5), (0.4, -0.1), (0.5, 1.1))], (480, 480))
    assert (detector.detect(grey, TWO_MM)[mask > 0] == labels.SEALED).mean() > 0.9


@pytest.mark.parametrize("seed", range(4))
def test_plain_asphalt_has_no_crack(detector, photographed, seed):
    assert not detector.detect(photographed([], (512, 512), seed=seed)[0], TWO_MM).any()


@pytest.mark.parametrize("draw", [*distractors.SURFACE, distractors.stud, distractors.manhole, distractors.shadow])
def test_look_alikes_are_seldom_taken_for_cracks(detector, draw):
    rng, false_m = np.random.default_rng(6), 0
    for _ in range(8):
        grey = synthetic.asphalt(rng, (512, 512), TWO_MM)
        draw(grey, TWO_MM, rng)
        false_m += length_m(detector, synthetic.photograph(grey, rng))
    assert false_m < 2  # a line through each picture would be 8 m


@pytest.mark.parametrize("gain", [0.5, 2])
def test_exposure_barely_changes_length(detector, cracked_frame, gain):
    grey, _ = cracked_frame
    assert length_m(detector, cv2.convertScaleAbs(grey, alpha=gain)) == pytest.approx(
        length_m(detector, grey), rel=0.05
    )


@pytest.mark.parametrize("shape", [(1, 1), (3, 500), (27, 27), (33, 31)])
@pytest.mark.parametrize("level", [0, 255])
def test_a_tiny_blank_picture_has_an_empty_mask_of_its_size(detector, shape, level):
    mask = detector.detect(np.full(shape, level, np.uint8), Scale(0.5, 2))
    assert mask.shape == shape and not mask.any()


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_the_fast_path_agrees_with_plain_float32_and_repeats(survey_model, cracked_frame, device):
    fast, plain, (grey, _) = detector_for(survey_model, device), reference_detector(survey_model), cracked_frame
    mask = fast.detect(grey)
    assert compare_masks(mask > 0, plain.detect(grey) > 0).lines.f1 > 0.995
    assert length_m(fast, grey) == pytest.approx(length_m(plain, grey), rel=0.01)
    fast.detect(grey[::-1, :700])
    assert (fast.detect(grey) == mask).all()


def test_the_gpus_half_precision_batches_agree_with_plain_float32_on_a_cpu(survey_model, cracked_frame):
    plain, grey = reference_detector(survey_model), cracked_frame[0][300:750, 400:900]
    batched = Detector(
        TorchRuntime(survey_model, "cpu", torch.float16, batch=4),
        plain.architecture,
        survey_model.decision,
        whole_halo=True,
    )
    found, expected = batched.detect(grey), plain.detect(grey)
    assert np.count_nonzero(found != expected) < 0.005 * np.count_nonzero(expected)


@needs_gpu
def test_gpu_memory_running_out_is_a_memory_error(survey_model):
    detector = detector_for(survey_model, "cuda")
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction(1e-4)
    try:
        with pytest.raises(MemoryError):
            detector.detect(np.zeros((2048, 4096), np.uint8))
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)


def test_eight_views_give_the_same_mask_however_the_picture_is_turned(detector, cracked_frame):
    turning, grey = replace(detector, decision=replace(detector.decision, views=8)), cracked_frame[0][384:704, 512:768]
    assert turning.detect(grey).any() and (turning.detect(grey) == turning.detect(grey.T).T).all()


@pytest.mark.parametrize("name", ["open", "cfd"])
def test_the_other_shipped_models_find_a_crack(photographed, name):
    crack = synthetic.crack_along(np.random.default_rng(7), [(0, 0.2), (0.6, 0.3)], 5, wander=2)
    grey, mask = photographed([replace(crack, darkness=0.4)], (224, 288))
    assert compare_masks(load_detector(name, "cpu").detect(grey) > 0, mask > 0).lines.f1 > 0.9
