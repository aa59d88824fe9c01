"""Labels beyond the crack mask: class masks, and boxes."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from crackkit.errors import CrackkitError
from crackkit.labels import Class
from crackkit.typed.tables import heading_key, read_table

# PaveSeg and others spread the classes over the grey levels, so that they can be seen.
GREY_LEVELS_A_CLASS = 30
# Words in a label, and the class that each means. The first that is found wins, as in "sealed transverse crack".
_WORDS = {
    Class.NOT_PAVEMENT: "notpavement|verge|kerb|curb",
    Class.JOINT: "joints?$",
    Class.SEALED_CRACK: "(?<!un)seal",
    Class.ALLIGATOR: "alligator|crocodile|fatigue",
    Class.BLOCK: "block",
    Class.POTHOLE: "pothole",
    Class.PATCH: "patch",
    Class.COVER: "cover|manhole",
    Class.OPEN_CRACK: "crack|longitudinal|transverse",
    # A repair may be a patch or sealant, so it says nothing of either.
    Class.ROAD: "^(road|background|repair)$",
}


def class_named(label: str) -> Class | None:
    """
    >>> class_named("Alligator Cracking").name, class_named("potholes").name, class_named("rutting")
    ('ALLIGATOR', 'POTHOLE', None)
    """
    return next((kind for kind, words in _WORDS.items() if re.search(words, heading_key(label))), None)


class LabelledBox(NamedTuple):
    """In pixels. A box is looser than what it holds."""

    kind: Class
    left: int
    top: int
    right: int
    bottom: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)


def read_classes(path: Path) -> np.ndarray:
    """A `Class` for each pixel, from palette indices or grey levels."""
    try:
        with Image.open(path) as picture:
            values = np.array(picture if picture.mode == "P" else picture.convert("L"))
    except OSError as error:
        raise CrackkitError(f"{path}: {error}. Replace or remove it.") from None
    if values.max() <= max(Class):
        return values
    if (values % GREY_LEVELS_A_CLASS).any():
        raise CrackkitError(f"{path}: not a class mask. Give each pixel its class's number, from 0 to {max(Class)}.")
    return values // GREY_LEVELS_A_CLASS


def read_boxes(path: Path, stems: Collection[str]) -> dict[str, list[LabelledBox]]:
    """Each picture's boxes, from a table of stem, class, x0, y0, x1, y1."""
    columns = {"stem": ["image", "name"], "class": ["label"], "x0": ["xmin"], "y0": ["ymin"]}
    columns |= {"x1": ["xmax"], "y1": ["ymax"]}
    table = read_table(path, columns, required=list(columns))
    kinds = table.text("class").map(class_named)
    table.refuse(kinds.isna(), "class", f"is not one of {', '.join(kind.name.lower() for kind in Class)}.")
    table.refuse(~table.text("stem").isin(stems), "stem", "is not the name of a picture, without its suffix.")
    x0, y0, x1, y1 = (table.numbers(edge, required=True).round().clip(0).astype(int) for edge in list(columns)[2:])
    table.refuse((x1 < x0) | (y1 < y0), "x1", "and y1 must be the corner right of and below x0 and y0.")
    boxes: dict[str, list[LabelledBox]] = {}
    for stem, kind, *edges in zip(table.text("stem"), kinds, x0, y0, x1, y1, strict=True):
        if kind != Class.ROAD:
            boxes.setdefault(stem, []).append(LabelledBox(Class(kind), *edges))
    return boxes
