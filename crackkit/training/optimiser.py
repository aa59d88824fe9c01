"""How a step's gradients change the weights."""

import math
from typing import Any

import torch
from torch import Tensor

from crackkit.detect.network import CrackNetwork
from crackkit.training.recipes import Recipe

WARM_UP_SHARE, WEIGHT_DECAY, LONGEST_GRADIENT = 0.03, 0.05, 2.0
# Pretrained parts move this much more slowly, so that they keep what they know.
PRETRAINED_RATES = {"pretrained.": 0.02, "areas.trunk.": 0.25}


def _rows(kernel: Tensor) -> Tensor:
    """A channels-last kernel as a matrix over the same memory."""
    return kernel.detach().permute(0, 2, 3, 1).view(len(kernel), -1)


class Optimiser:
    """Plain Adam for the paper, and otherwise AdamW on a cosine schedule.

    While batch norm learns, the inner kernels move by Muon, which gets further in the same time.
    """

    def __init__(self, network: CrackNetwork, recipe: Recipe) -> None:
        self._recipe = recipe
        named = {name: p for name, p in network.named_parameters() if p.requires_grad}
        self._parameters = list(named.values())
        pretrained = {part: [p for name, p in named.items() if name.startswith(part)] for part in PRETRAINED_RATES}
        own = [p for name, p in named.items() if not name.startswith(tuple(PRETRAINED_RATES))]
        # Only the inner layers have batch norm, and so no bias.
        inner = {m.weight for m in network.modules() if isinstance(m, torch.nn.Conv2d) and m.bias is None}
        self._matrices = {p: _rows(p) for p in own if p in inner and recipe.settled < 1}
        rest = [p for p in own if p not in self._matrices]
        decay = 0 if recipe.patches else WEIGHT_DECAY
        groups: list[dict[str, Any]] = [
            {"params": [p for p in rest if p.ndim > 1], "weight_decay": decay},
            {"params": [p for p in rest if p.ndim <= 1], "weight_decay": 0},
            *(
                {"params": pretrained[part], "weight_decay": 0, "share": rate}
                for part, rate in PRETRAINED_RATES.items()
            ),
        ]
        self.parts: list[torch.optim.Optimizer] = [torch.optim.AdamW(groups, fused=True)]
        if self._matrices:
            matrices = list(self._matrices.values())
            self.parts.append(torch.optim.Muon(matrices, weight_decay=decay, adjust_lr_fn="match_rms_adamw"))

    def _rate(self, step: int) -> float:
        progress = (step + 1) / (self._recipe.steps + 1)
        share = min(progress / WARM_UP_SHARE, (1 + math.cos(math.pi * progress)) / 2)
        return self._recipe.learning_rate * (1 if self._recipe.patches else share)

    def descend(self, loss: Tensor, step: int) -> None:
        for parameter in self._parameters:
            parameter.grad = None
        loss.backward()
        if not self._recipe.patches:
            torch.nn.utils.clip_grad_norm_(self._parameters, LONGEST_GRADIENT)
        for kernel, matrix in self._matrices.items():
            matrix.grad = None if kernel.grad is None else _rows(kernel.grad)
        for part in self.parts:
            for group in part.param_groups:
                group["lr"] = self._rate(step) * group.get("share", 1)
            part.step()
