"""A teacher's chances for each picture, kept on disk so that it need be run only once."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from crackkit.errors import CrackkitError
from crackkit.training.datasets import Example

# From a set's name and one of its pictures, what `Detector.probabilities` gives.
Opinion = Callable[[str, Example], tuple[np.ndarray, np.ndarray]]
# Chances are kept in this many steps, which makes the files a tenth of the size.
STEPS = 15


def write_opinion(folder: Path, set_name: str, example: Example, crack: np.ndarray, verdicts: np.ndarray) -> None:
    path = folder / set_name / f"{example.name}.npz"
    path.parent.mkdir(parents=True, exist_ok=True)
    crack_steps = np.round(crack * np.float32(STEPS / 255)).astype(np.uint8)
    np.savez_compressed(path, crack=crack_steps, verdicts=np.round(verdicts * STEPS).astype(np.uint8))


def read_opinion(folder: Path, set_name: str, example: Example) -> tuple[np.ndarray, np.ndarray]:
    if not (path := folder / set_name / f"{example.name}.npz").is_file():
        raise CrackkitError(f"{path}: no such file. Run `crackkit teach` on the same data first.")
    with np.load(path) as kept:
        return kept["crack"] * np.uint8(255 // STEPS), kept["verdicts"] / np.float32(STEPS)
