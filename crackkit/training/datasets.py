"""Folders of pictures and their labels: crack masks, class masks or boxes."""

import os
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from crackkit import labels
from crackkit.errors import CrackkitError
from crackkit.labels import Class
from crackkit.measure.masks import read_mask
from crackkit.segmenting import in_threads
from crackkit.survey.images import FrameRejected, find_images, read_grey
from crackkit.training.annotations import Box, read_boxes, read_classes
from crackkit.typed.tables import read_table

UNKNOWN = 1  # a mask value: neither crack nor road, so left out of the loss
SPLITS = ("train", "val", "test")
# Besides images/ and masks/, public sets' names, such as CrackTree200's cracktree200rgb/ and cracktree200_gt/.
_PICTURES = re.compile(r".*(images?|imgs?|rgb)", re.IGNORECASE)
_MASKS = re.compile(r"masks?|labels?|.*(gt|lab|ground_?truth)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Example:
    """A picture and what its labellers marked."""

    name: str
    grey: np.ndarray
    mask: np.ndarray  # a crack mask, UNKNOWN where cracks were not drawn
    split: str | None = None
    classes: np.ndarray | None = None  # a Class for each pixel
    boxes: tuple[Box, ...] = ()
    lane: np.ndarray | None = None  # the labellers looked only here
    labelled: frozenset[Class] = frozenset()  # the classes that its set marks anywhere; of others nothing is known

    @property
    def cracked(self) -> np.ndarray:
        return self.mask >= labels.SEALED

    def marked(self, kind: Class) -> np.ndarray:
        """The pixels that are painted or boxed as that class."""
        marked = np.zeros(self.grey.shape, bool) if self.classes is None else self.classes == kind
        for box in self.boxes:
            marked[box.slices] |= box.kind == kind
        return marked


def _subfolder(folder: Path, pattern: re.Pattern[str]) -> Path | None:
    matches = [child for child in sorted(folder.iterdir()) if child.is_dir() and pattern.fullmatch(child.name)]
    matches = [child for child in matches if child.name in ("images", "masks")] or matches
    if len(matches) > 1:
        raise CrackkitError(
            f"{folder} has both {matches[0].name}/ and {matches[1].name}/. Keep one images/ and one masks/."
        )
    return matches[0] if matches else None


def _is_set(folder: Path) -> bool:
    has_labels = _subfolder(folder, _MASKS) or (folder / "class_masks").is_dir() or (folder / "boxes.csv").is_file()
    return bool(_subfolder(folder, _PICTURES) and has_labels)


def find_sets(data: Path) -> dict[str, Path]:
    """The labelled set that `data` is, or the sets that it holds, by name."""
    if not data.is_dir():
        raise CrackkitError(f"{data} is not a folder. Give one that holds images/ and masks/.")
    for folders in ([data], [child for child in sorted(data.iterdir()) if child.is_dir()]):
        if sets := {folder.resolve().name: folder for folder in folders if _is_set(folder)}:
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


def _read_example(name: str, picture: Path, files: dict[str, Path]) -> Example:
    """`files` has the picture's masks, by their kind."""
    try:
        grey = read_grey(picture)
    except FrameRejected as error:
        raise CrackkitError(f"{picture}: {error}") from None
    read = {kind: (read_classes if kind == "classes" else read_mask)(path) for kind, path in files.items()}
    for kind, pixels in read.items():
        if pixels.shape != grey.shape:
            sizes = (f"{shape[1]} x {shape[0]}" for shape in (pixels.shape, grey.shape))
            raise CrackkitError("{}: {} px, but its picture is {}".format(files[kind], *sizes))
    mask, classes = read.get("cracks", np.full_like(grey, UNKNOWN)), read.get("classes")
    return Example(name, grey, mask, classes=classes, lane=read["lane"] > 0 if "lane" in read else None)


def _with_drawn_cracks(example: Example, drawn_in_classes: bool) -> Example:
    if example.classes is None:
        return example
    mask = np.zeros_like(example.mask) if drawn_in_classes else example.mask
    mask[example.classes == Class.OPEN_CRACK] = labels.OPEN
    mask[example.classes == Class.SEALED_CRACK] = labels.SEALED
    # Labellers outline these, and leave the cracks in them undrawn.
    for outlined in (Class.POTHOLE, Class.ALLIGATOR, Class.BLOCK):
        mask[example.classes == outlined] = UNKNOWN
    return replace(example, mask=mask)


def read_set(folder: Path, splits: tuple[str, ...] = SPLITS) -> list[Example]:
    """The pictures of those splits, or all where there is no split.csv. Every problem is named at once."""
    problems: list[str] = []
    pictures = _by_stem(_subfolder(folder, _PICTURES), problems)
    places = {"cracks": _subfolder(folder, _MASKS), "classes": folder / "class_masks", "lane": folder / "lane_masks"}
    masks = {kind: _by_stem(place, problems) for kind, place in places.items() if place and place.is_dir()}
    for files in masks.values():
        problems += [f"{path}: no mask of that name" for stem, path in pictures.items() if stem not in files]
        problems += [f"{path}: no picture of that name" for stem, path in files.items() if stem not in pictures]
    boxes = read_boxes(folder / "boxes.csv", pictures) if (folder / "boxes.csv").is_file() else {}
    split_of = _splits(folder) or dict.fromkeys(pictures)
    problems += [f"{path}: not listed in split.csv" for stem, path in pictures.items() if stem not in split_of]

    def read(stem: str) -> Example | str:
        try:
            example = _read_example(stem, pictures[stem], {kind: m[stem] for kind, m in masks.items() if stem in m})
        except CrackkitError as error:
            return str(error)
        return replace(example, split=split_of[stem], boxes=tuple(boxes.get(stem, ())))

    results = list(in_threads(read, [stem for stem in pictures if split_of.get(stem, "") in (*splits, None)]))
    if problems := problems + [result for result in results if isinstance(result, str)]:
        raise CrackkitError("\n  ".join([f"{folder} has {len(problems)} problems. Put them right first:", *problems]))
    examples = [result for result in results if isinstance(result, Example)]
    painted = {Class(kind) for e in examples if e.classes is not None for kind in np.unique(e.classes[e.classes > 0])}
    labelled = frozenset(painted | {box.kind for of_picture in boxes.values() for box in of_picture})
    drawn_in_classes = "cracks" not in masks and Class.OPEN_CRACK in painted
    return [replace(_with_drawn_cracks(example, drawn_in_classes), labelled=labelled) for example in examples]
