"""From folders of labelled pictures to a model file."""

import sys
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch

from crackkit.cores import in_threads, usable_cores
from crackkit.detect.architecture import Architecture, Decision
from crackkit.detect.detector import Detector, detector_for
from crackkit.detect.devices import resolve_device
from crackkit.detect.model_file import Model, read_model, resolve_model, write_model
from crackkit.detect.network import CrackNetwork, load_network
from crackkit.detect.quantise import int8_graphs
from crackkit.errors import CrackkitError
from crackkit.training.area_scores import SCORED
from crackkit.training.choices import best_decision, calibration_pictures, with_best_area_cores
from crackkit.training.datasets import Example, find_sets, read_set
from crackkit.training.evaluate import judge, scores_of
from crackkit.training.fit import fit, training_pools
from crackkit.training.lessons import Lesson, completed, lesson_of
from crackkit.training.opinions import Opinion, read_opinion
from crackkit.training.pretrained import load_imagenet
from crackkit.training.recipes import FINE_TUNING, RECIPES, Recipe

HELD_BACK_SHARE = 0.2
_TITLES = {"pixel_f1": "pixel F1", "line_f1": "centre-line F1", "length_ratio": "length ratio"}
_AREA_NAMES = tuple(kind.name.lower() for kind in SCORED)
Sets = dict[str, list[Example]]


@dataclass(frozen=True)
class Training:
    """The model written, and its scores on pictures that it was not trained on."""

    path: Path
    after: dict[str, float]
    before: dict[str, float] | None = None

    def __str__(self) -> str:
        lines = [f"On {self.after['pictures']} pictures held back:"]
        for key in (key for key in self.after if key in _TITLES or key.startswith(_AREA_NAMES)):
            before = f"{self.before[key]:.3f} before, " if self.before else ""
            title = _TITLES.get(key, key.replace("_", " ").replace("f1", "F1"))
            lines.append(f"  {title:<22}{before}{self.after[key]:.3f}{' after' if self.before else ''}")
        if self.before and self.after.get("line_f1", 0) < self.before.get("line_f1", 0):
            lines.append("Fine-tuning made it worse. Keep the model you started from, or label more pictures.")
        return "\n".join([*lines, f"Model: {self.path}"])


def read_sets(data: Path, recipe: Recipe, leave_out: Collection[str], seed: int) -> tuple[Sets, Sets]:
    """Training and validation pictures by set. Test pictures are never opened."""
    folders = find_sets(data)
    if unknown := set(leave_out) - set(folders):
        raise CrackkitError(f"{data} has no set {', '.join(sorted(unknown))}. Its sets are {', '.join(folders)}.")
    if len(folders) > 1 and recipe.sources.keys() & folders.keys():
        folders = {name: folder for name, folder in folders.items() if name in recipe.sources}
    sets = {name: read_set(folder, ("train", "val")) for name, folder in folders.items() if name not in leave_out}
    for name, examples in sets.items():
        if empty := [example.name for example in examples if not example.mask.any() and not example.labelled]:
            print(f"{name}: empty masks, taken as sound road: {', '.join(empty)}", file=sys.stderr)

    cracked = [
        example for examples in sets.values() for example in examples if example.labelled or example.cracked.any()
    ]
    held_back = [example for example in cracked if example.split == "val"]
    if not held_back:
        order = np.random.default_rng(seed).permutation(len(cracked))
        held_back = [cracked[index] for index in order[: max(round(HELD_BACK_SHARE * len(cracked)), 1)]]
    if len(cracked) == len(held_back):
        raise CrackkitError(f"{data} needs at least two masks with a crack: one to train on and one to hold back.")
    held = {id(example) for example in held_back}
    training, validation = (
        {
            name: [e for e in examples if (id(e) in held or e.split == "val") == wanted]
            for name, examples in sets.items()
        }
        for wanted in (False, True)
    )
    return {n: e for n, e in training.items() if e}, {n: e for n, e in validation.items() if e}


def _chosen_recipe(name: str | None, base: Model | None, steps: int | None, branches: int | None) -> Recipe:
    if name not in RECIPES and (name or not base):
        raise CrackkitError(f"Give --from survey to fine-tune, or a --recipe: {', '.join(RECIPES)}.")
    recipe = RECIPES[name] if name else FINE_TUNING
    if base:
        if branches:
            raise CrackkitError("Fine-tuning keeps its model's network. Give --from or --branches, not both.")
        if recipe.areas_only and not base.architecture.context:
            raise CrackkitError("A model of the paper's recipe cannot learn areas. Start from survey or open.")
        grown = replace(base.architecture, classes=base.architecture.classes or recipe.areas_only)
        recipe = replace(recipe, architecture=grown, views=base.decision.views)
    elif recipe.fine_tuning:
        raise CrackkitError(f"The recipe {name} goes on from a trained model. Give one with --from.")
    architecture = replace(recipe.architecture, branches=branches or recipe.architecture.branches)
    return replace(recipe, architecture=architecture, steps=steps or recipe.steps)


def lessons_of(sets: Sets, recipe: Recipe, opinion: Opinion | None = None) -> dict[str, list[Lesson]]:
    """What the pictures teach, with a network's opinion of what their labellers left open."""

    def lesson(name: str, example: Example) -> Lesson:
        given = lesson_of(example, recipe.source(name, len(sets)), name)
        return completed(given, *opinion(name, example)) if opinion else given

    return {name: list(in_threads(partial(lesson, name), examples)) for name, examples in sets.items()}


def loader_workers(recipe: Recipe, device: str) -> int:
    return 0 if device == "cpu" or recipe.patches else min(usable_cores() - 1, 14)


def _scores(model: Model, validation: Sets, device: str) -> dict[str, float]:
    detector = detector_for(model, device)
    return scores_of(in_threads(partial(judge, detector), [e for examples in validation.values() for e in examples]))


def _starting_network(architecture: Architecture, base: Model | None, areas_of: Model | None) -> CrackNetwork:
    network = CrackNetwork(architecture)
    models = [model for model in (areas_of, base) if model]
    if not any(model.architecture.classes for model in models):
        load_imagenet(network.areas)
    for model in models:
        network.load_state_dict(load_network(model).state_dict(), strict=False)
    return network


def _own_opinion(detector: Detector, _: str, example: Example) -> tuple[np.ndarray, np.ndarray]:
    return detector.probabilities(example.grey)


def as_model(network: CrackNetwork, decision: Decision) -> Model:
    """Weights are kept at half precision: half the file, and no score moves."""
    state = network.state_dict()
    weights = {name: (v.half() if v.ndim > 1 else v).contiguous().numpy() for name, v in state.items()}
    return Model(network.architecture, decision, weights)


def train(
    data: Path | str,
    out: Path | str,
    *,
    recipe: str | None = None,
    start_from: str | Path | None = None,
    areas_from: str | Path | None = None,
    taught: Path | str | None = None,
    steps: int | None = None,
    branches: int | None = None,
    positive_ratio: float | None = None,
    leave_out: Collection[str] = (),
    seed: int = 0,
    device: str = "auto",
) -> Training:
    """Train by a recipe, or fine-tune `start_from`. Run again after an interruption, it goes on from its checkpoint."""
    out, device = Path(out), resolve_device(device)
    base_file, areas_file = (resolve_model(name) if name else None for name in (start_from, areas_from))
    base = read_model(base_file.path) if base_file else None
    plan = _chosen_recipe(recipe, base, steps, branches)
    plan = replace(plan, positive_ratio=positive_ratio or plan.positive_ratio)
    if out.suffix != ".safetensors" or out.is_dir():
        raise CrackkitError(f"{out} cannot be a model. Give --out a file name that ends in .safetensors.")
    training, validation = read_sets(Path(data), plan, leave_out, seed)
    out.parent.mkdir(parents=True, exist_ok=True)

    torch.manual_seed(seed)
    network = _starting_network(plan.architecture, base, read_model(areas_file.path) if areas_file else None)
    opinion: Opinion | None = None
    if taught:
        opinion = partial(read_opinion, Path(taught))
    elif base:  # so that it keeps what the labels do not speak of
        opinion = partial(_own_opinion, detector_for(base, device))
    workers = loader_workers(plan, device)
    pools = training_pools(plan, lessons_of(training, plan, opinion), seed, workers)
    checkpoint = out.with_suffix(".checkpoint")
    fit(network, plan, pools, seed=seed, device=device, checkpoint=checkpoint, workers=workers)

    model = as_model(network, base.decision if base and not recipe else Decision(views=plan.views))
    if plan.architecture.fold > 1:  # the networks built for speed
        model = replace(model, graphs=int8_graphs(load_network(model), calibration_pictures(pools, plan, seed)))
    if recipe:  # a fine-tuned model keeps its thresholds, so that the pictures held back stay a fair test
        model = replace(model, decision=best_decision(model, validation, device, for_surveys=plan.scenes > 0))
        if plan.architecture.classes:
            model = replace(model, decision=with_best_area_cores(model, validation, device))
    record = {
        "recipe": asdict(plan),
        "seed": seed,
        "areas_from": areas_file and areas_file.sha256,
        "taught": taught is not None,
        "from": base_file and base_file.sha256,
        "pictures": {name: len(examples) for name, examples in training.items()},
    }
    write_model(replace(model, training=record), out)
    checkpoint.unlink()
    return Training(out, _scores(model, validation, device), _scores(base, validation, device) if base else None)
