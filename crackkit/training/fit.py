"""The training loop. A step's batch depends only on the seed and the step, so a resumed run sees the same data."""

import hashlib
import math
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader, Dataset
from tqdm import tqdm

from crackkit.detect.network import CrackNetwork
from crackkit.detect.torch_runtime import fastest_precision
from crackkit.drafts import drafting
from crackkit.errors import CrackkitError
from crackkit.training.crops import LessonSet, crop_batch
from crackkit.training.lessons import Lesson
from crackkit.training.losses import area_loss, patch_loss, tile_loss
from crackkit.training.optimiser import Optimiser
from crackkit.training.patches import Patches
from crackkit.training.recipes import Recipe, SetTraits
from crackkit.training.scenes import CLOSE_PX, STREET_PX, scene

CHECKPOINT_EVERY_S = 60
_SCENES, _BATCHES, _BRANCHES = range(3)  # independent random streams


class _Seeded(Dataset):
    def __init__(self, make: Callable[[np.random.Generator], Any], *seed: int) -> None:
        self._make, self._seed = make, seed

    def __getitem__(self, index: int) -> Any:
        return self._make(np.random.default_rng([*self._seed, index]))


def _made(items: _Seeded, indices: range, device: str, workers: int) -> Iterable[Any]:
    cv2.setNumThreads(0)  # its thread pool does not survive a fork
    forking = "fork" if workers else None  # or each worker would be sent its own copy of every picture
    return DataLoader(
        items, None, sampler=indices, num_workers=workers, pin_memory=device != "cpu", multiprocessing_context=forking
    )


def training_pools(
    recipe: Recipe, sets: Mapping[str, Sequence[Lesson]], seed: int, workers: int = 0
) -> list[LessonSet]:
    real = [LessonSet.of(lessons, recipe.source(name, len(sets))) for name, lessons in sets.items()]
    pools = list(real)
    kinds = ((CLOSE_PX, recipe.scenes, recipe.scene_share), (STREET_PX, recipe.streets, recipe.street_share))
    for side, count, share in kinds:
        if count:
            # A small picture, mirrored over and over, would make a net of every crack.
            backgrounds = [pool for pool in real if pool.side_px >= 0.8 * side]
            draw = partial(scene, backgrounds, side=side, concrete_share=recipe.concrete_share)
            made = _made(_Seeded(draw, seed, _SCENES, side), range(count), "cpu", workers)
            scenes = list(tqdm(made, "Drawing roads", unit=" pictures", leave=False, disable=None))
            pools.append(LessonSet.of(scenes, SetTraits(share, (0.85, 1.2), view="down")))
    return pools


def _fingerprint(network: CrackNetwork, recipe: Recipe, pools: Sequence[LessonSet], seed: int) -> str:
    digest = hashlib.sha256(repr((recipe, seed)).encode() + network.resnet.fc3.weight.detach().numpy().tobytes())
    for lesson in (lesson for pool in pools for lesson in pool.lessons):
        digest.update(lesson.name.encode(errors="replace") + lesson.mask.tobytes() + lesson.areas.tobytes())
    return digest.hexdigest()


def fit(
    network: CrackNetwork,
    recipe: Recipe,
    pools: Sequence[LessonSet],
    *,
    seed: int,
    device: str,
    checkpoint: Path,
    workers: int,
) -> None:
    """Train in place, from the checkpoint if there is one, and leave the network on the CPU."""
    fingerprint = _fingerprint(network, recipe, pools, seed)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    settled_from = math.ceil((1 - recipe.settled) * recipe.steps)
    learning = torch.nn.ModuleList(map(network.get_submodule, recipe.learning))
    network.eval().requires_grad_(False)
    learning.requires_grad_(True)
    optimiser = Optimiser(network, recipe)
    done = 0
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location=device, weights_only=True)
        if saved["fingerprint"] != fingerprint:
            raise CrackkitError(
                f"{checkpoint} is from training with other data or settings. Delete it to start afresh."
            )
        network.load_state_dict(saved["network"])
        for part, state in zip(optimiser.parts, saved["optimiser"], strict=True):
            part.load_state_dict(state)
        done = saved["done"]

    make: Callable[[np.random.Generator], tuple[np.ndarray, ...]]
    if recipe.patches:
        patches = Patches([lesson for pool in pools for lesson in pool.lessons], recipe.positive_ratio)
        make = partial(patches.batch, count=recipe.batch)
        branch = int(np.random.default_rng([seed, _BRANCHES]).integers(recipe.architecture.branches))
        loss_of = partial(patch_loss, network, branch=branch)
    else:
        make = partial(crop_batch, pools, recipe)
        compiled = device != "cpu" and recipe.compiled
        chosen = area_loss if recipe.areas_only else tile_loss
        loss_of = partial(torch.compile(chosen, mode="reduce-overhead") if compiled else chosen, network)
    reduced = fastest_precision(device) != torch.float32
    batches = _made(_Seeded(make, seed, _BATCHES), range(done, recipe.steps), device, workers)
    saved_at = time.monotonic()
    with torch.backends.cudnn.flags(enabled=True, benchmark=True), tqdm(
        batches, "Training", recipe.steps, initial=done, unit=" steps", mininterval=1
    ) as progress:  # fmt: skip
        for step, batch in enumerate(progress, done):
            learning.train(step < settled_from)
            with torch.autocast(torch.device(device).type, torch.bfloat16, enabled=reduced):
                loss = loss_of(*(part.to(device, non_blocking=True) for part in batch))
            optimiser.descend(loss, step)
            if step % 50 == 0:
                progress.set_postfix(loss=f"{loss.item():.3f}", refresh=False)
            if time.monotonic() - saved_at > CHECKPOINT_EVERY_S or step + 1 == recipe.steps:
                state = {"network": network.state_dict(), "optimiser": [part.state_dict() for part in optimiser.parts]}
                with drafting(checkpoint) as draft:
                    torch.save(state | {"done": step + 1, "fingerprint": fingerprint}, draft)
                saved_at = time.monotonic()
    network.to("cpu", memory_format=torch.contiguous_format).eval()  # type: ignore[call-overload]
