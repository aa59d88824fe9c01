from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from click.testing import CliRunner

import crackkit
from crackkit.cli import main
from crackkit.detect.model_file import read_model, resolve_model
from crackkit.detect.network import CrackNetwork
from crackkit.training import choices, fit, train
from crackkit.training.clean_lines import with_clean_line
from crackkit.training.crops import LessonSet, cut
from crackkit.training.datasets import read_set
from crackkit.training.evaluate import COLOURS
from crackkit.training.lessons import lesson_of
from crackkit.training.losses import patch_loss, tile_loss
from crackkit.training.optimiser import Optimiser
from crackkit.training.patches import Patches
from crackkit.training.recipes import FINE_TUNING, RECIPES, SetTraits
from crackkit.training.scenes import CLOSE_PX, scene
from crackkit.training.scores import near


@pytest.fixture
def quick(monkeypatch):
    monkeypatch.setattr(train, "FINE_TUNING", replace(FINE_TUNING, steps=4, batch=2, crop_px=128, scenes=2, streets=1))
    monkeypatch.setattr(choices, "CALIBRATION_CROPS", 16)
    monkeypatch.setitem(RECIPES, "paper", replace(RECIPES["paper"], steps=6, batch=16))
    monkeypatch.setitem(RECIPES, "cfd", replace(RECIPES["cfd"], steps=6, batch=2, crop_px=64, views=1))


def test_every_problem_is_named_before_training(labelled, tmp_path):
    data = labelled()
    (data / "masks/6192.png").rename(data / "masks/stray.png")
    cv2.imwrite(str(data / "masks/6193.png"), np.zeros((10, 10), np.uint8))
    cv2.imwrite(str(data / "masks/6194.png"), 255 - cv2.imread(str(data / "masks/6194.png")))
    (data / "images/6195.jpg").write_bytes(b"")
    with pytest.raises(crackkit.CrackkitError) as error:
        crackkit.train(data, tmp_path / "m.safetensors", start_from="survey")
    for problem in (
        "6192.jpg: no mask",
        "stray.png: no picture",
        "6193.png: 10 x 10",
        "6194.png: not a mask",
        "6195.jpg",
    ):
        assert problem in str(error.value)


def test_empty_masks_are_named_and_test_pictures_never_opened(labelled, capsys):
    data = labelled()
    cv2.imwrite(str(data / "masks/6192.png"), np.zeros((128, 160), np.uint8))
    (data / "images/6196.jpg").write_bytes(b"")
    (data / "split.csv").write_text("Stem;Split\n6192;train\n6193;Train\n6194;train\n\n6195;VAL\n6196;test\n")
    training, validation = train.read_sets(data, FINE_TUNING, (), 0)
    assert [[e.name for e in part["camera"]] for part in (training, validation)] == [["6192", "6193", "6194"], ["6195"]]
    assert "empty masks, taken as sound road: 6192" in capsys.readouterr().err


def test_fine_tuning_scores_before_and_after_and_writes_a_fast_model(labelled, tmp_path, quick):
    result = crackkit.train(labelled(), tmp_path / "mine.safetensors", start_from="survey", device="cpu")
    assert result.after["pictures"] == 1 and min(result.before["line_f1"], result.after["line_f1"]) > 0.9
    model = read_model(result.path)
    assert model.training["pictures"] == {"camera": 4} and set(model.graphs) == {"look", "draw"}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["camera", "mine.safetensors"]


@pytest.mark.slow
def test_learning_areas_leaves_an_older_models_cracks_as_they_were(labelled, tmp_path, quick, monkeypatch):
    small = replace(RECIPES["areas"], steps=2, batch=2, crop_px=128, scenes=1, streets=0, sources={})
    monkeypatch.setitem(RECIPES, "areas", small)
    settings = {"recipe": "areas", "start_from": "cfd", "areas_from": "survey", "device": "cpu"}
    grown = read_model(crackkit.train(labelled(2, shape=(64, 64)), tmp_path / "m.safetensors", **settings).path)
    older = read_model(resolve_model("cfd").path)
    assert grown.architecture.classes and not older.architecture.classes
    assert all((grown.weights[name] == values).all() for name, values in older.weights.items())


@pytest.mark.parametrize("recipe", ["paper", "cfd"])
@pytest.mark.slow
def test_an_interrupted_run_resumes_to_the_same_weights(labelled, tmp_path, quick, monkeypatch, recipe):
    data, steps, descend = labelled(3, shape=(32, 64)), [], Optimiser.descend
    settings = {"recipe": recipe, "branches": 1, "device": "cpu"}
    clean = crackkit.train(data, tmp_path / "clean.safetensors", **settings).path

    def interrupt_once(optimiser, loss, step):
        steps.append(step)
        if len(steps) == 4:
            raise KeyboardInterrupt
        descend(optimiser, loss, step)

    monkeypatch.setattr(fit, "CHECKPOINT_EVERY_S", 0)
    monkeypatch.setattr(Optimiser, "descend", interrupt_once)
    out = tmp_path / "resumed.safetensors"
    with pytest.raises(KeyboardInterrupt):
        crackkit.train(data, out, **settings)
    with pytest.raises(crackkit.CrackkitError, match="other data or settings"):
        crackkit.train(data, out, seed=1, **settings)
    crackkit.train(data, out, **settings)
    assert steps == [0, 1, 2, 3, 3, 4, 5] and out.read_bytes() == clean.read_bytes()


@pytest.mark.parametrize("recipe", [RECIPES["survey"], FINE_TUNING])
def test_a_step_moves_every_weight(recipe):
    recipe = replace(recipe, steps=10)
    network = CrackNetwork(recipe.architecture).to(memory_format=torch.channels_last)
    before = [parameter.detach().clone() for parameter in network.parameters()]
    grey = torch.randint(255, (2, 1, 64, 64), dtype=torch.uint8)
    road = torch.ones(2, 3, 8, 8, dtype=torch.uint8)
    Optimiser(network, recipe).descend(tile_loss(network, grey, (grey < 30).to(torch.uint8) * 255, road), step=1)
    moved = [(parameter - old).abs().max() for parameter, old in zip(network.parameters(), before, strict=True)]
    assert min(moved) > 0.1 * recipe.learning_rate


@pytest.mark.parametrize("seed", range(30))
def test_a_clean_line_is_labelled_where_it_is_dark(seed):
    blank = np.full((256, 256), 120, np.uint8), np.zeros((256, 256), np.uint8)
    grey, mask = with_clean_line(blank, np.random.default_rng(seed), may_be_straight=True)
    assert near(mask > 0, 1)[grey < (120 + int(grey.min())) / 2].all()


@pytest.mark.parametrize(
    ("images", "masks", "suffix"),
    [("cracktree200rgb/cracktree200rgb", "cracktree200_gt", ".png"), ("image", "gt", ".bmp")],
)
def test_the_cracktree200_layout_is_trained_on_and_scored(labelled, tmp_path, images, masks, suffix):
    data = labelled(3, images, masks, (".jpg", suffix), (600, 800))
    training, validation = train.read_sets(data, RECIPES["paper"], (), 0)
    assert (len(training["camera"]), len(validation["camera"])) == (2, 1)
    result = CliRunner().invoke(main, ["evaluate", str(data), "--sheet", str(tmp_path / "worst.png")])
    scores = dict(zip(*(line.split() for line in result.output.splitlines()[:2]), strict=True))
    assert scores["pictures"] == "3" and float(scores["line_f1"]) > 0.95


def test_the_sheet_colours_hits_misses_and_false_alarms(labelled, tmp_path):
    data = labelled(1, shape=(420, 640))
    cv2.imwrite(str(data / "masks/6192.png"), cv2.imread(str(data / "masks/6192.png"))[::-1])
    crackkit.evaluate(data, sheet=tmp_path / "worst.png")
    panel = cv2.imread(str(tmp_path / "worst.png"))[64:]
    hits, misses, false = (np.count_nonzero((panel == colour).all(axis=2)) for colour in COLOURS.values())
    assert 0 < hits < 500 < min(misses, false)


def test_patches_have_the_set_ratio_and_their_own_centres(labelled):
    examples = [replace(example, grey=example.mask) for example in read_set(labelled())]
    greys, centres = Patches(examples, positive_ratio=1 / 3).batch(np.random.default_rng(0), 256)
    assert greys.shape == (256, 1, 27, 27) and (greys[..., 11:16, 11:16] == centres).all()
    assert np.count_nonzero(centres[..., 2, 2]) == 64


def test_the_papers_penalty_falls_on_one_branch():
    network = CrackNetwork(RECIPES["paper"].architecture)
    unknown = torch.ones(1, 1, 5, 5, dtype=torch.uint8)  # leaves the penalty alone in the loss
    patch_loss(network, torch.zeros(1, 1, 27, 27), unknown, branch=1).backward()
    kernel = network.resnet.first.conv_a[0].weight
    torch.testing.assert_close(kernel.grad[16:], 0.0005 * kernel[16:].detach())
    assert not kernel.grad[:16].any()


@pytest.mark.parametrize("seed", range(6))
def test_a_crop_keeps_its_label_on_its_crack(labelled, seed):
    source = SetTraits(1, thickened=False)
    pool = LessonSet.of([lesson_of(replace(e, grey=e.mask), source, "") for e in read_set(labelled(1))], source)
    grey, mask, _ = cut(pool, np.random.default_rng(seed), 128)
    assert mask.any() and ((grey > 127) != (mask > 0)).sum() < 0.15 * np.count_nonzero(mask)


@pytest.mark.parametrize("seed", range(8))
def test_a_scene_is_seeded_and_its_cracks_are_dark(seed):
    first, second = (scene([], np.random.default_rng(seed), CLOSE_PX) for _ in range(2))
    assert (first.grey == second.grey).all()
    assert not first.mask.any() or first.grey[first.mask > 0].mean() < first.grey.mean()
