"""The process that holds a GPU for all the workers, run here on the CPU."""

import mmap
import os
import sys
from multiprocessing import AuthenticationError, Pipe
from multiprocessing.connection import Client

import cv2
import numpy as np
import pytest
import torch

from crackkit import Scale, synthetic
from crackkit.detect import device_server
from crackkit.detect.detector import load_detector
from crackkit.detect.model_file import resolve_model
from crackkit.errors import MachineFault
from crackkit.flows.pool import Pool
from crackkit.locate.plan import plan_survey
from crackkit.measure.results import process_frame
from crackkit.sources.source import Source

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="GPUs are used on Linux alone")


@pytest.fixture
def plan(tmp_path):
    """Frames with one crack, none, and two."""
    rng, scale = np.random.default_rng(1), Scale(3, 3)
    for number, count in enumerate([1, 0, 2]):
        grey = synthetic.asphalt(rng, (256, 320), scale)
        cracks = [synthetic.ragged_crack(rng, (0.1, 0.2 + 0.3 * n), (0.85, 0.3 + 0.3 * n), 8) for n in range(count)]
        synthetic.draw_cracks(grey, cracks, scale, rng)
        cv2.imwrite(str(tmp_path / f"{number}.png"), synthetic.photograph(grey, rng))
    return plan_survey(tmp_path, mm_per_px=3)


@pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU"))]
)
def test_workers_get_the_same_numbers_in_any_company_and_after_its_death(plan, device):
    pool, model, rows = Pool([device] * 2, served=True), resolve_model().path, plan.frames.to_dict("records")

    def lengths(order):
        futures = [pool.submit(model, plan.folder, plan.rig, [rows[number]]) for number in order]
        return [future.result()[0].row["crack_length_m"] for future in futures]

    try:
        pool.start(model, 2)
        alone, order = [lengths([number])[0] for number in range(3)], [2, 0, 2, 2, 1, 0, 0, 2]
        assert lengths(order) == [alone[number] for number in order]
        with pytest.raises(AuthenticationError):
            Client(pool._server_of(device).result().address, authkey=b"a guess")
        pool._call(device, os._exit, 1).exception()
        assert lengths(order) == [alone[number] for number in order]
    finally:
        pool.close()
    pictures, detector = Source(plan.folder).read(plan.frames["image"]), load_detector(device="cpu")
    own = [process_frame(picture, plan.rig, "", detector).row["crack_length_m"] for picture in pictures]
    assert alone == pytest.approx(own, rel=0.01) and own == pytest.approx([0.8, 0, 1.6], rel=0.2)


@pytest.mark.parametrize(
    ("error", "kind"), [(torch.OutOfMemoryError("CUDA out of memory"), MemoryError), (ValueError("odd"), MachineFault)]
)
def test_an_error_there_is_the_machines_and_reaches_the_worker_that_asked(error, kind):
    class Failing:
        def start_looking(self, grey):
            raise error

    ours, theirs = Pipe()
    workers = {theirs: device_server._Worker(theirs, mmap.mmap(-1, 4096), Failing())}
    ours.send(("look", (64, 64)))
    device_server._serve_round("cpu", workers)
    assert isinstance(ours.recv(), kind)
    ours.close()
    device_server._serve_round("cpu", workers)
    assert not workers
