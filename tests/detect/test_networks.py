from dataclasses import replace

import pytest
import torch
from torch.nn import functional

from crackkit.detect.architecture import Architecture
from crackkit.detect.int8_layers import for_int8
from crackkit.detect.network import CrackNetwork, even_lighting, for_inference
from crackkit.detect.parallel_resnet import ParallelModule, ParallelResNet
from crackkit.training.recipes import NETWORK


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def conv(inputs, outputs):
    return 9 * inputs * outputs + outputs


@pytest.mark.parametrize("branches", [1, 3, 5])
def test_the_default_network_has_the_weights_of_table_1(branches):
    # The branches' last convolutions are added, so they share one bias.
    modules = sum(branches * 3 * conv(width, width) - (branches - 1) * width for width in (16, 32))
    connected = (7 * 7 * 32 + 1) * 64 + 65 * 64 + 65 * 25
    network = ParallelResNet(Architecture(branches=branches))
    assert sum(p.numel() for p in network.parameters()) == conv(3, 16) + conv(16, 32) + modules + connected


def test_merged_branches_equal_the_papers_sum_of_branches():
    module, x = ParallelModule(4, branches=3, norm=False), torch.randn(2, 4, 9, 9)
    total = module.down[0].bias[:, None, None]
    for branch in range(3):
        a, b, down = module.branch_weights(branch)
        bias_a, bias_b = (layer[0].bias.chunk(3)[branch] for layer in (module.conv_a, module.conv_b))
        residual = functional.conv2d(functional.conv2d(x, a, bias_a, padding=1).relu(), b, bias_b, padding=1).relu()
        total = total + functional.conv2d(x + residual, down, stride=2, padding=1)
    torch.testing.assert_close(module(x), total.relu())


def test_a_patch_and_a_tile_draw_the_same_pixels():
    network = ParallelResNet(Architecture(branches=2, channels=1))
    with torch.no_grad():  # padding is the two forms' only difference, and only the outer features see it
        network.fc1[0].weight.mul_(functional.pad(torch.ones(1, 1), (3, 3, 3, 3)))
    tile = torch.randn(1, 1, 64, 64)
    patch = network(tile[..., 16:43, 20:47])
    assert patch.shape == (1, 1, 5, 5)
    # Blocks overlap by a pixel, so only their inner 3 x 3 is theirs alone.
    torch.testing.assert_close(network(tile)[..., 28:31, 32:35], patch[..., 1:4, 1:4])


def test_weights_trained_on_patches_are_run_on_patches():
    network = ParallelResNet(Architecture(branches=1, channels=1, patchwise=True))
    tile = torch.randn(1, 1, 64, 48)
    torch.testing.assert_close(network(tile)[..., 28:31, 32:35], network(tile[..., 16:43, 20:47])[..., 1:4, 1:4])


def test_folding_batch_norm_and_branches_changes_nothing(survey_model):
    network, picture = CrackNetwork(survey_model.architecture), torch.rand(2, 1, 64, 128) * 255
    network(picture)  # gives batch norm statistics to fold
    torch.testing.assert_close(for_inference(network)(picture), network.eval()(picture), atol=1e-4, rtol=1e-4)


def test_lighting_does_not_depend_on_exposure():
    picture = 60 + torch.rand(1, 1, 64, 64) * 60
    torch.testing.assert_close(even_lighting(picture * 2), even_lighting(picture), atol=0.01, rtol=0)


@pytest.mark.parametrize("branches", [1, 2, 3])
def test_the_layers_for_int8_give_the_same_numbers(branches):
    torch.manual_seed(branches)
    network = CrackNetwork(replace(NETWORK, branches=branches)).eval()
    picture = torch.randint(0, 256, (1, 1, 64, 192), dtype=torch.uint8)
    with torch.no_grad():
        torch.testing.assert_close(for_int8(network)(picture), network(picture), atol=1e-4, rtol=1e-4)
