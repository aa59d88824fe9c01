import ctypes
import warnings

import numpy as np
import pytest
import torch

from crackkit import CrackkitError
from crackkit.detect import devices
from crackkit.detect.devices import resolve_device
from crackkit.detect.model_file import read_model, resolve_model
from crackkit.detect.torch_runtime import TorchRuntime
from crackkit.errors import MachineFault


@pytest.fixture
def machine(monkeypatch):
    """A driver that lists these cards, and a torch built for 7.5 to 9.0."""

    def fit(*cards, complaint=None):
        monkeypatch.setenv("CUDA_DEVICE_ORDER", "PCI_BUS_ID")
        monkeypatch.setattr(ctypes, "CDLL", lambda name: None)
        monkeypatch.setattr(
            torch.cuda, "is_available", lambda: bool(warnings.warn(complaint, stacklevel=1)) if complaint else True
        )
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(cards))
        monkeypatch.setattr(torch.cuda, "get_device_capability", cards.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80", "sm_90"])
        devices._say_once.cache_clear()

    return fit


@pytest.mark.parametrize(
    ("card", "complaint", "cause"),
    [((6, 1), None, "compute capability 6.1"), ((8, 6), "The NVIDIA driver on your system is too old", "too old")],
)
def test_a_gpu_that_torch_cannot_use_is_passed_over_with_the_reason(machine, caplog, card, complaint, cause):
    machine(card, complaint=complaint)
    assert resolve_device() == resolve_device() == "cpu"
    assert len(caplog.messages) == 1 and cause in caplog.text
    with pytest.raises(CrackkitError, match=cause):
        resolve_device("cuda")


@pytest.mark.parametrize(("cards", "device"), [([(8, 6), (9, 0)], "cuda"), ([(3, 5), (9, 0)], "cuda:1")])
def test_only_usable_gpus_are_chosen(machine, cards, device):
    machine(*cards)
    assert resolve_device() == device


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (torch.AcceleratorError("CUDA error: an illegal memory access was encountered"), MachineFault),
        (RuntimeError("cuDNN error: CUDNN_STATUS_EXECUTION_FAILED"), MachineFault),
        (torch.AcceleratorError("CUDA error: out of memory"), MemoryError),
        (torch.OutOfMemoryError(""), MemoryError),
        (RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED"), MemoryError),
        (RuntimeError("DefaultCPUAllocator: can't allocate memory"), MemoryError),
    ],
)
def test_a_fault_of_the_machine_is_told_apart(monkeypatch, error, kind):
    def fail(*arguments, **options):
        raise error

    model = read_model(resolve_model().path)
    runtime = TorchRuntime(model, "cpu")
    monkeypatch.setattr(torch.nn.Module, "__call__", fail)
    with pytest.raises(kind):
        runtime.look(np.zeros((64, 64), np.uint8))
    monkeypatch.setattr(torch.nn.Module, "to", fail)
    with pytest.raises(kind):
        TorchRuntime(model, "cuda")
