"""What training minimises."""

import torch
from torch import Tensor
from torch.nn import functional

from crackkit import labels
from crackkit.detect.architecture import AREA, CELL_PX, CHOICES
from crackkit.detect.network import CrackNetwork
from crackkit.labels import Class
from crackkit.training.datasets import UNKNOWN
from crackkit.training.lessons import one_of

# Fan et al. 2022, equation 13.
PAPER_L2 = 0.0005
# Of the area, the surface and the view; and of each area's Dice.
CHOICE_WEIGHTS, AREA_DICE = (0.8, 0.3, 0.25), 0.08
# Most potholes are a few cells across, and would otherwise be lost among the rest. At 4, patches pass for them.
POTHOLE_EXTRA, _POTHOLE = 1, int(one_of(Class.POTHOLE))


def _cross_entropy(logits: Tensor, target: Tensor, weight: Tensor) -> Tensor:
    return functional.binary_cross_entropy_with_logits(logits, target, weight, reduction="sum")


def _peaks(values: Tensor) -> Tensor:
    """The highest of each 3 x 3 px. The batch is put innermost, where a CPU takes it as one vector."""
    stacked = values.transpose(0, 1).contiguous(memory_format=torch.channels_last)
    return functional.max_pool2d(stacked, 3, 1, 1).transpose(0, 1).contiguous()


def _near(cracked: Tensor) -> Tensor:
    """Within about 2 px."""
    square = functional.pad(_peaks(cracked), (1, 1, 1, 1))
    shifted = square[..., 2:, 1:-1] + square[..., :-2, 1:-1] + square[..., 1:-1, 2:] + square[..., 1:-1, :-2]
    return shifted.clamp(max=1)


def _sums(values: Tensor) -> Tensor:
    """Of each quarter of each crop, as a crop may hold four pictures."""
    count, _, rows, columns = values.shape
    return values.reshape(count, 2, rows // 2, 2, columns // 2).sum((2, 4))


def tile_loss(network: CrackNetwork, grey: Tensor, mask: Tensor, allowed: Tensor) -> Tensor:
    """Cross-entropy and Dice on the mask, and on the context network's verdicts. See `Crop` for the arguments."""
    logits, verdicts = (output.float().contiguous() for output in network(grey))
    cracked, known = (mask >= labels.SEALED).float(), (mask != UNKNOWN).float()

    # Length is what is paid for, so a hairline's pixel weighs more than one inside a wide crack.
    cells = functional.avg_pool2d(cracked, CELL_PX)
    crowding = functional.interpolate(functional.avg_pool2d(cells, 3, 1, 1), scale_factor=CELL_PX, mode="bilinear")
    weight = known * (1 + cracked * 1.5 * (1 - crowding)) * (1 - 0.7 * crowding)
    drawn = logits.sigmoid() * weight
    hit, total = _sums(drawn * cracked), _sums(drawn + cracked * weight)
    # The same again, forgiving the pixel or two by which labellers miss a crack.
    right, recalled = _sums(drawn * _near(cracked)), _sums(_peaks(logits).sigmoid() * cracked * weight)
    dice = 1 - ((hit + (right + recalled) / 2 + 200) / (total + 200)).mean()

    # A cell wrongly cleared loses its crack for good; one wrongly kept only costs time.
    holds_crack, known_cells = (cells > 0).float(), functional.avg_pool2d(known, CELL_PX)
    screening = _cross_entropy(verdicts[:, :1], holds_crack, known_cells * (1 + 2 * holds_crack)) / cells.numel()
    sealant = functional.max_pool2d((mask == labels.SEALED).float(), CELL_PX)
    sealing = _cross_entropy(verdicts[:, 1:2], sealant, cells) / (cells.sum() + 1)
    loss = 4 * _cross_entropy(logits, cracked, weight) / mask.numel() + 1.6 * dice + 0.7 * screening + 0.5 * sealing
    return loss + class_loss(verdicts, allowed) if network.architecture.classes else loss


def area_loss(network: CrackNetwork, grey: Tensor, _: Tensor, allowed: Tensor) -> Tensor:
    """The same for the area network alone, which needs no mask drawn."""
    return class_loss(network.look(grey)[2].float().contiguous(), allowed)


def class_loss(verdicts: Tensor, allowed: Tensor) -> Tensor:
    """How unlikely the network holds what each cell may be; and Dice, so that small and rare areas count."""
    loss = verdicts.new_zeros(())
    for plane, (choice, weight) in enumerate(zip(CHOICES, CHOICE_WEIGHTS, strict=True)):
        logs = verdicts[:, choice].log_softmax(1)
        bits = torch.arange(logs.shape[1], device=logs.device, dtype=torch.uint8)[:, None, None]
        may_be = ((allowed[:, plane, None] >> bits) & 1).float()
        in_pothole = (allowed[:, plane] == _POTHOLE) * (choice == AREA)
        loss = loss - weight * ((logs + (may_be - 1) * 1e4).logsumexp(1) * (1 + POTHOLE_EXTRA * in_pothole)).mean()
        if choice == AREA:
            chances, surely = logs.exp(), may_be * (may_be.sum(1, keepdim=True) == 1)
            hit, false, true = (v.sum((0, 2, 3))[1:] for v in (chances * surely, chances * (1 - may_be), surely))
            loss = loss + AREA_DICE * (1 - (2 * hit + 20) / (hit + false + true + 20)).sum()
    return loss


def patch_loss(network: CrackNetwork, grey: Tensor, mask: Tensor, branch: int) -> Tensor:
    """The paper's: cross-entropy summed over the 5 x 5 outputs, and L2 on the kernels of one branch."""
    logits = network(grey)[0].float()
    error = _cross_entropy(logits, (mask >= labels.SEALED).float(), (mask != UNKNOWN).float()) / len(grey)
    kernels = [*network.resnet.first.branch_weights(branch), *network.resnet.second.branch_weights(branch)]
    return error + PAPER_L2 / 2 * torch.stack([kernel.square().sum() for kernel in kernels]).sum()
