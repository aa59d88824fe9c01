"""Palette PNGs whose index is a class. Other tools number their classes otherwise, so the palette is their mark."""

from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from crackkit.labels import OPEN, SEALED, Class

# Black, white, grey, and Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = {
    Class.ROAD: (0, 0, 0),
    Class.OPEN_CRACK: (255, 255, 255),
    Class.POTHOLE: (213, 94, 0),
    Class.SEALED_CRACK: (86, 180, 233),
    Class.PATCH: (0, 158, 115),
    Class.ALLIGATOR: (230, 159, 0),
    Class.COVER: (0, 114, 178),
    Class.JOINT: (240, 228, 66),
    Class.BLOCK: (204, 121, 167),
    Class.NOT_PAVEMENT: (96, 96, 96),
}
PALETTE = [level for each in Class for level in COLOURS[each]]


def write_classes(classes: np.ndarray, file: Path | BinaryIO) -> None:
    """`classes` is uint8 (H, W)."""
    picture = Image.fromarray(classes)
    picture.putpalette(PALETTE)
    picture.save(file, "PNG")


def cracks_in(picture: Image.Image) -> np.ndarray | None:
    """The crack mask of a picture that `write_classes` wrote, and None for any other."""
    if picture.mode != "P" or (picture.getpalette() or [])[: len(PALETTE)] != PALETTE:
        return None
    classes = np.array(picture)
    return np.uint8(OPEN) * (classes == Class.OPEN_CRACK) + np.uint8(SEALED) * (classes == Class.SEALED_CRACK)
