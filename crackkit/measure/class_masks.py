"""Palette PNGs whose index is a class. Other tools number their classes otherwise, so the palette is their mark."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from crackkit.labels import OPEN, ROAD, SEALED

# By class: a colour, and what the class is in a crack mask. The colours are Okabe and Ito's, for colour-blind readers.
_CLASSES = (
    ((0, 0, 0), ROAD),
    ((255, 255, 255), OPEN),
    ((213, 94, 0), ROAD),  # pothole
    ((86, 180, 233), SEALED),
    ((0, 158, 115), ROAD),  # patch
    ((230, 159, 0), ROAD),  # alligator area
    ((0, 114, 178), ROAD),  # cover
    ((240, 228, 66), ROAD),  # joint
    ((204, 121, 167), ROAD),  # block area
    ((96, 96, 96), ROAD),  # not pavement
)
PALETTE = [level for colour, _ in _CLASSES for level in colour]


def write_classes(classes: np.ndarray, file: Path | BinaryIO) -> None:
    """`classes` is uint8 (H, W)."""
    picture = Image.fromarray(classes)
    picture.putpalette(PALETTE)
    picture.save(file, "PNG")


def cracks_in(picture: Image.Image) -> np.ndarray | None:
    """The crack mask of a picture that `write_classes` wrote, and None for any other."""
    if picture.mode != "P" or (picture.getpalette() or [])[: len(PALETTE)] != PALETTE:
        return None
    return np.array([label for _, label in _CLASSES], np.uint8).take(np.array(picture), mode="clip")
