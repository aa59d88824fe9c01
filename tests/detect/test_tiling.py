from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from crackkit.detect import tiling
from crackkit.detect.architecture import Architecture, Decision
from crackkit.detect.detector import detector_for, reference_detector
from crackkit.detect.network import CrackNetwork, load_network
from crackkit.training.train import as_model

sides = st.integers(1, 200)


@pytest.mark.parametrize("plan", [tiling.fitted_tiles, tiling.equal_tiles])
@given(rows=sides, columns=sides, density=st.sampled_from([0, 0.001, 0.05, 1]), halo=st.integers(0, 5))
def test_each_wanted_cell_is_in_one_tile_with_its_whole_halo(plan, rows, columns, density, halo):
    wanted = np.random.default_rng(rows).random((rows, columns)) < density
    covered = np.zeros(wanted.shape, int)
    for core, window in plan(wanted, halo):
        covered[core.slices] += 1
        seen = np.zeros(wanted.shape, bool)
        seen[window.slices] = True
        assert seen[core.grown(halo, wanted.shape).slices].all() and wanted[core.slices].any()
    assert (covered[wanted] == 1).all() and covered.max() <= 1


@given(rows=sides, columns=sides)
def test_blocks_are_bounded_and_cover_the_picture_once(rows, columns):
    covered = np.zeros((rows * 8, columns * 8), int)
    for block in tiling.blocks(covered.shape, 320, 8):
        assert covered[block.slices].size <= 320**2 and block.top % 8 == block.left % 8 == 0
        covered[block.slices] += 1
    assert (covered == 1).all()


def whole(model, grey):
    with torch.no_grad():
        return (load_network(model)(torch.tensor(grey)[None, None])[0].sigmoid() * 255)[0, 0].numpy()


def test_tiled_output_equals_whole_frame_output(survey_model, cracked_frame):
    grey = cracked_frame[0][:960, :1088]
    tiled = replace(reference_detector(survey_model), block_px=576).probabilities(grey)[0]
    assert tiled.max() > 200
    np.testing.assert_allclose(tiled, whole(survey_model, grey), atol=1.01)  # it is rounded down to a byte


def test_tiled_output_equals_whole_frame_output_for_the_papers_network(cracked_frame):
    torch.manual_seed(0)
    network = CrackNetwork(Architecture(branches=2, channels=1))
    with torch.no_grad():
        network.resnet.fc3.weight *= 100  # so that an untrained network's output varies
    model, grey = as_model(network, Decision()), cracked_frame[0][:640, :160]
    expected = whole(model, grey)
    assert expected.std() > 10
    np.testing.assert_allclose(reference_detector(model).probabilities(grey)[0], expected, atol=1.01)


def test_the_fast_path_does_not_depend_on_its_blocks(survey_model, cracked_frame):
    detector, (grey, _) = detector_for(survey_model), cracked_frame
    masks = detector.detect(grey), replace(detector, block_px=512).detect(grey)
    assert np.count_nonzero(masks[0] != masks[1]) <= 0.001 * np.count_nonzero(masks[0])
