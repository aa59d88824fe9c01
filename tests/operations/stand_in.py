"""A worker whose detector is a threshold, so that tests of the store wait for no network, and can make it fail.

A file in the folder $FAULTS named after an image holds what to do each time that the image is read, one word a time.
"""

import errno
import os
import signal
import time
from pathlib import Path

import cv2
import numpy as np

import crackkit.detect
from crackkit import pipeline
from crackkit.detect.model_file import read_model
from crackkit.detect.sighting import Sighting
from crackkit.jobs import worker
from crackkit.survey import read_frame

ERRORS = {
    "io": OSError(errno.EIO, "Input/output error"),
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


def faulty_load(model, device):
    note(f"load {os.getpid()}")
    misbehave("load")
    return Threshold(model)


def faulty_read(folder, image, rig, camera):
    note(f"read {image}")
    misbehave(image)
    return read_frame(folder, image, rig, camera)


if __name__ == "__main__":
    crackkit.detect.load_detector, pipeline.read_frame = faulty_load, faulty_read
    worker.main()
