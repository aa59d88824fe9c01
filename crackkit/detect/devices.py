"""Where the networks run, and which errors are the machine's own."""

import ctypes
import logging
import os
import re
import warnings
from functools import cache

from crackkit.errors import CrackkitError, MachineFault

# Torch, ONNX Runtime and OpenCV have no common class for either fault, so an error is known by its name and text.
OUT_OF_MEMORY = re.compile(r"(?i)out ?of ?memory|insufficient memory|ALLOC(ATION)?_FAILED|bad_alloc|(t|to) allocate")
GPU_FAULT = re.compile(r"(?i)AcceleratorError|cuda|cudnn|cublas|nvml|nvidia|HIP error")

log = logging.getLogger(__name__)


def resolve_device(device: str = "auto") -> str:
    """`auto` is CUDA where torch can use a GPU, and otherwise the CPU."""
    device = device.lower()
    if device == "cpu":
        return device
    if not (match := re.fullmatch(r"auto|cuda(?::(\d+))?", device)):
        raise CrackkitError(f"There is no device {device!r}. Give auto, cpu, cuda or cuda:N.")
    faults = _gpu_faults()
    wanted = range(len(faults)) if match[1] is None else [int(match[1])]
    if usable := [gpu for gpu in wanted if gpu < len(faults) and not faults[gpu]]:
        return "cuda" if match[1] is None and len(usable) == len(faults) else f"cuda:{usable[0]}"
    cause = "; ".join(dict.fromkeys(filter(None, faults))) or f"torch sees {len(faults)} GPUs"
    if device != "auto":
        raise CrackkitError(f"Cannot use {device}: {cause}. Use --device cpu, or a build of torch that suits the GPU.")
    if faults:
        _say_once(f"Using the CPU, because {cause}.")
    return "cpu"


def machine_fault(error: Exception) -> MemoryError | MachineFault | None:
    """The error in plain form if the machine is to blame for it, and None if the picture may be.

    >>> machine_fault(RuntimeError("CUDA error: out of memory")), machine_fault(ValueError("odd"))
    (MemoryError('RuntimeError: CUDA error: out of memory'), None)
    """
    if isinstance(error, MemoryError | MachineFault):
        return error
    text = f"{type(error).__name__}: {error}".strip()
    if OUT_OF_MEMORY.search(text):
        return MemoryError(text.splitlines()[0])
    return MachineFault(text.splitlines()[0]) if GPU_FAULT.search(text) else None


def _gpu_faults() -> list[str | None]:
    """For each GPU, why torch cannot use it, or None. No context is opened, so none of its memory is taken."""
    # Importing torch takes seconds, so first ask whether there is a driver at all.
    try:
        ctypes.CDLL("nvcuda.dll" if hasattr(ctypes, "WinDLL") else "libcuda.so.1")
    except OSError:
        return []
    os.environ.setdefault("CUDA_DEVICE_ORDER", "PCI_BUS_ID")  # as nvidia-smi numbers them
    import torch

    # Torch counts the cards that the driver lists, and gives its reason for not starting only as a warning.
    with warnings.catch_warnings(record=True, action="always") as said:
        if not torch.cuda.is_available():
            cause = str(said[0].message).split(". ")[0] if said else "it finds no GPU that it was built for"
            return [f"torch {torch.__version__} cannot start CUDA: {cause}"]
        try:
            cards = [torch.cuda.get_device_capability(gpu) for gpu in range(torch.cuda.device_count())]
        except (RuntimeError, AssertionError, torch.cuda.DeferredCudaCallError) as error:
            return [f"torch {torch.__version__} cannot start CUDA: {error}".splitlines()[0]]
    built = torch.cuda.get_arch_list()
    lack = f"torch {torch.__version__} has no code for a GPU of compute capability {{}}.{{}}"
    return [None if _runs_on(built, *card) else lack.format(*card) for card in cards]


def _runs_on(built: list[str], major: int, minor: int) -> bool:
    """Machine code (sm) runs on later cards of its own generation, and PTX (compute) on all later ones.

    >>> [_runs_on(["sm_75", "sm_80", "compute_120"], *card) for card in [(6, 1), (8, 6), (9, 0), (13, 0)]]
    [False, True, False, True]
    """
    codes = [(kind, divmod(int(number), 10)) for kind, number in re.findall(r"(sm|compute)_(\d+)", " ".join(built))]
    return any(code <= (major, minor) and (kind == "compute" or code[0] == major) for kind, code in codes)


@cache
def _say_once(message: str) -> None:
    log.warning(message)
