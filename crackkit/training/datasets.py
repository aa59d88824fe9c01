"""Folders of pictures and their masks."""

import os
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crackkit import labels
from crackkit.errors import CrackkitError
from crackkit.measure.masks import read_mask
from crackkit.survey.images import FrameRejected, find_images, read_grey
from crackkit.typed.tables import read_table

UNKNOWN = 1  # a mask value: neither crack nor road, so left out of the loss
SPLITS = ("train", "val", "test")
# Besides images/ and masks/, public sets' names, such as CrackTree200's cracktree200rgb/ and cracktree200_gt/.
_PICTURES = re.compile(r".*(images?|imgs?|rgb)", re.IGNORECASE)
_MASKS = re.compile(r"masks?|labels?|.*(gt|lab|ground_?truth)", re.IGNORECASE)
# PaveSeg's classes in class_masks/: sealed crack; pothole and alligator area, whose cracks are not drawn.
_SEALED_CLASS, _UNKNOWN_CLASSES = 90, (60, 150)


@dataclass(frozen=True)
class Example:
    name: str
    grey: np.ndarray
    mask: np.ndarray  # crackkit.labels, or UNKNOWN
    split: str | None = None

    @property
    def cracked(self) -> np.ndarray:
        return self.mask >= labels.SEALED


def _subfolder(folder: Path, pattern: re.Pattern[str]) -> Path | None:
    matches = [child for child in sorted(folder.iterdir()) if child.is_dir() and pattern.fullmatch(child.name)]
    matches = [child for child in matches if child.name in ("images", "masks")] or matches
    if len(matches) > 1:
        raise CrackkitError(
            f"{folder} has both {matches[0].name}/ and {matches[1].name}/. Keep one images/ and one masks/."
        )
    return matches[0] if matches else None


def find_sets(data: Path) -> dict[str, Path]:
    """The labelled set that `data` is, or the sets that it holds, by name."""
    if not data.is_dir():
        raise CrackkitError(f"{data} is not a folder. Give one that holds images/ and masks/.")
    for folders in ([data], [child for child in sorted(data.iterdir()) if child.is_dir()]):
        if sets := {f.resolve().name: f for f in folders if _subfolder(f, _PICTURES) and _subfolder(f, _MASKS)}:
            return sets
    raise CrackkitError(
        f"{data} holds no labelled pictures. Put them in images/, and masks of the same names in masks/."
    )


def _by_stem(folder: Path | None, problems: list[str]) -> dict[str, Path]:
    if folder is None or not folder.is_dir():
        return {}
    paths = find_images(folder)
    root = os.path.commonpath([path.parent for path in paths])  # unpacking an archive often doubles its folder
    files = [(path.relative_to(root).with_suffix("").as_posix(), path) for path in paths]
    repeats = Counter(stem for stem, _ in files)
    problems += [
        f"{path}: another file has the same name but for its suffix" for stem, path in files if repeats[stem] > 1
    ]
    return dict(files)


def _splits(folder: Path) -> dict[str, str] | None:
    if not (path := folder / "split.csv").exists():
        return None
    table = read_table(path, {"stem": ["image", "name"], "split": []}, required=["stem", "split"])
    splits = table.text("split").str.lower().replace({"validation": "val", "valid": "val"})
    table.refuse(~splits.isin(SPLITS), "split", "is not train, val or test.")
    table.refuse(table.text("stem").duplicated(), "stem", "is listed twice. Keep one row.")
    return dict(zip(table.text("stem"), splits, strict=True))


def _read_mask(path: Path, classes: Path | None, shape: tuple[int, ...]) -> np.ndarray:
    mask = read_mask(path)
    if mask.shape != shape:
        raise CrackkitError(f"{path}: {mask.shape[1]} x {mask.shape[0]} px, but its picture is {shape[1]} x {shape[0]}")
    if classes:
        kinds = read_grey(classes)
        mask[kinds == _SEALED_CLASS] = labels.SEALED
        mask[np.isin(kinds, _UNKNOWN_CLASSES)] = UNKNOWN
    return mask


def read_set(folder: Path, splits: tuple[str, ...] = SPLITS) -> list[Example]:
    """The pictures of those splits, or all where there is no split.csv. Every problem is named at once."""
    problems: list[str] = []
    pictures, masks, classes = (
        _by_stem(place, problems)
        for place in (_subfolder(folder, _PICTURES), _subfolder(folder, _MASKS), folder / "class_masks")
    )
    problems += [f"{path}: no mask of that name" for stem, path in pictures.items() if stem not in masks]
    problems += [f"{path}: no picture of that name" for stem, path in masks.items() if stem not in pictures]
    split_of = _splits(folder)
    examples = []
    for stem in (stem for stem in pictures if stem in masks):
        if split_of is not None and stem not in split_of:
            problems.append(f"{pictures[stem]}: not listed in split.csv")
        elif split_of is None or split_of[stem] in splits:
            try:
                grey = read_grey(pictures[stem])
                mask = _read_mask(masks[stem], classes.get(stem), grey.shape)
                examples.append(Example(stem, grey, mask, split_of[stem] if split_of else None))
            except FrameRejected as error:
                problems.append(f"{pictures[stem]}: {error}")
            except CrackkitError as error:
                problems.append(str(error))
    if problems:
        raise CrackkitError("\n  ".join([f"{folder} has {len(problems)} problems. Put them right first:", *problems]))
    return examples
