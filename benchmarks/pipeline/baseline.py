"""The yardstick: the bare forward pass of a U-Net/ResNet-34 on 512 px tiles, in ONNX Runtime at float32."""

import timeit
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from crackkit.detect.onnx_runtime import open_session
from crackkit.detect.parallel_resnet import convolution
from crackkit.detect.quantise import to_onnx

TILE_PX = 512


def twice(inputs, outputs, stride=1):
    return nn.Sequential(convolution(inputs, outputs, 3, stride), nn.ReLU(), convolution(outputs, outputs))


class BasicBlock(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.body = twice(inputs, outputs, outputs // inputs)
        self.skip = nn.Identity() if inputs == outputs else convolution(inputs, outputs, 1, 2)

    def forward(self, x):
        return (self.body(x) + self.skip(x)).relu()


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = convolution(3, 64, 7, 2)
        self.encoder = nn.ModuleList(
            nn.Sequential(BasicBlock(inputs, outputs), *(BasicBlock(outputs, outputs) for _ in range(depth - 1)))
            for inputs, outputs, depth in ((64, 64, 3), (64, 128, 4), (128, 256, 6), (256, 512, 3))
        )
        self.decoder = nn.ModuleList(map(twice, (512 + 256, 256 + 128, 128 + 64, 64 + 64, 32), (256, 128, 64, 32, 16)))
        self.head = nn.Conv2d(16, 1, 3, padding=1)

    def forward(self, x):
        skips = [self.stem(x).relu()]
        x = functional.max_pool2d(skips[0], 3, 2, 1)
        for stage in self.encoder:
            skips.append(x := stage(x))
        skips.pop()
        for stage in self.decoder:
            x = functional.interpolate(x, scale_factor=2)
            x = stage(torch.cat([x, skips.pop()], 1) if skips else x).relu()
        return self.head(x)


def baseline_mpx_s(cores: int) -> float:
    """At its best: the faster of one session on all cores and one tile on each, best of five."""
    graph = to_onnx(UNet(), {"tile": torch.randn(1, 3, TILE_PX, TILE_PX)})
    feed = {"tile": np.random.default_rng(0).standard_normal((1, 3, TILE_PX, TILE_PX), np.float32)}

    def rate(threads, tiles):
        session = open_session(graph, threads)
        with ThreadPoolExecutor(tiles) as pool:
            times = timeit.repeat(lambda: list(pool.map(lambda _: session.run(None, feed), range(tiles))), number=1)
        return tiles * TILE_PX**2 / 1e6 / min(times)

    return max(rate(cores, 1), rate(1, cores))
