"""The paper's network run densely against patch by patch at stride 5: same weights, precision and memory layout.

python benchmarks/models/dense.py
"""

import timeit
from functools import partial

import torch

from crackkit.detect.architecture import Architecture
from crackkit.detect.parallel_resnet import ParallelResNet

SIDE = 320

if __name__ == "__main__":
    torch.set_num_threads(1)
    for precision in (torch.float32, torch.bfloat16):
        network = ParallelResNet(Architecture()).eval().to(precision, memory_format=torch.channels_last)
        tile = torch.randn(1, 3, SIDE, SIDE).to(precision, memory_format=torch.channels_last)
        with torch.inference_mode():
            dense, patches = (
                SIDE**2 / 1e6 / min(timeit.repeat(run, number=1, repeat=7))
                for run in (partial(network, tile), partial(network.patch_by_patch, tile, 5))
            )
        print(f"{precision}: dense {dense:.2f} Mpx/s, patches {patches:.3f} Mpx/s, ratio {dense / patches:.1f}")
