"""Where the networks run."""

import ctypes
import re

from crackkit.errors import CrackkitError


def gpu_count() -> int:
    # Importing torch takes seconds, so first ask whether there is a driver at all.
    try:
        ctypes.CDLL("nvcuda.dll" if hasattr(ctypes, "WinDLL") else "libcuda.so.1")
    except OSError:
        return 0
    import torch

    return torch.cuda.device_count()


def resolve_device(device: str = "auto") -> str:
    """`auto` is CUDA where there is a GPU, and otherwise the CPU."""
    device = device.lower()
    if device in ("auto", "cpu"):
        return "cuda" if device == "auto" and gpu_count() else "cpu"
    if not (match := re.fullmatch(r"cuda(?::(\d+))?", device)):
        raise CrackkitError(f"There is no device {device!r}. Give auto, cpu, cuda or cuda:N.")
    if int(match[1] or 0) >= (count := gpu_count()):
        raise CrackkitError(
            f"Cannot use {device}: torch sees {count} GPUs. Use --device cpu, or a CUDA build of torch."
        )
    return device
