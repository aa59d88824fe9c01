"""A worker whose detector is a threshold, so that tests of the store wait for no network, and can make it fail.

A file in the folder $FAULTS named after an image holds what to do each time that the image is read, one word a time.
"""

import os
import signal
import time
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from crackkit.detect.model_file import read_model
from crackkit.detect.sighting import Sighting
from crackkit.flows import worker
from crackkit.measure.results import process_frame

ERRORS = {
    "memory": MemoryError(),
    "bug": ValueError("odd"),
    "gpu": RuntimeError("CUDA error: unspecified launch failure"),
    "gpu-memory": RuntimeError("CUDA error: out of memory"),
}


class Threshold:
    def __init__(self, model, device="cpu"):
        self.share = read_model(model).decision.threshold

    def see(self, grey, scale):
        """A picture that is much lighter at the top has sky in it."""
        cracks = (cv2.blur(grey, (3, 3)) < self.share * np.median(grey)).astype(np.uint8) * 255
        return Sighting(cracks, forward=float(grey[:20].mean() > 1.3 * grey[-20:].mean()))


def note(what):
    with Path(os.environ["FAULTS"], "log").open("a") as log:
        print(what, file=log)


def misbehave(name):
    script = Path(os.environ["FAULTS"], name)
    fault, *rest = (script.read_text().split() if script.exists() else []) or [None]
    if fault:
        script.write_text(" ".join(rest))
    if fault == "die":
        os.kill(os.getpid(), signal.SIGKILL)
    if fault == "crash":
        os._exit(3)
    if fault == "hang":
        time.sleep(600)
    if fault in ERRORS:
        raise ERRORS[fault]


end_with = worker.end_with


@cache
def load(model, device):
    note(f"load {os.getpid()}")
    misbehave("load")


def measure(model, device, picture, rig, camera):
    note(f"read {picture.name}")
    misbehave(picture.name)
    return process_frame(picture, rig, camera, Threshold(model))
