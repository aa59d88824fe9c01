"""Folders of pictures and their labels: crack masks, class masks, boxes or COCO files."""

import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crackkit import labels
from crackkit.cores import in_threads
from crackkit.errors import CrackkitError, FrameRejected
from crackkit.frames.decoding import read_grey
from crackkit.labels import Class
from crackkit.measure.masks import read_mask
from crackkit.sources.listing import find_images
from crackkit.training.annotations import LabelledBox, class_named, read_boxes, read_classes
from crackkit.training.coco import CocoPicture, coco_files, read_coco
from crackkit.typed.tables import read_table
from crackkit.typed.text import read_text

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
    boxes: Sequence[LabelledBox] = ()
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
    return bool((_subfolder(folder, _PICTURES) and has_labels) or coco_files(folder))


def find_sets(data: Path) -> dict[str, Path]:
    """The labelled set that `data` is, or the sets that it holds, by name."""
    if not data.is_dir():
        raise CrackkitError(f"{data} is not a folder. Give one that holds images/ and masks/.")
    for folders in ([data], [child for child in sorted(data.iterdir()) if child.is_dir()]):
        if sets := {folder.resolve().name: folder for folder in folders if _is_set(folder)}:
            return sets
    raise CrackkitError(
        f"{data} holds no labelled pictures. Give images/ with masks/, class_masks/ or boxes.csv, or a COCO export."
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


class _Entry(NamedTuple):
    """A picture that is not yet opened. `label` gives it its labels, and `marks` are classes known before that."""

    name: str
    picture: Path
    split: str | None
    label: Callable[[Example], Example]
    marks: frozenset[Class]


def _fitting(pixels: np.ndarray, example: Example, path: Path) -> np.ndarray:
    if pixels.shape != example.grey.shape:
        sizes = (f"{shape[1]} x {shape[0]}" for shape in (pixels.shape, example.grey.shape))
        raise CrackkitError("{}: {} px of labels, but the picture is {}".format(path, *sizes))
    return pixels


def _with_masks(files: dict[str, Path], boxes: list[LabelledBox], example: Example) -> Example:
    readers = {"cracks": read_mask, "classes": read_classes, "lane": _read_lane}
    read = {kind: _fitting(readers[kind](path), example, path) for kind, path in files.items()}
    mask = read.get("cracks", example.mask)
    return replace(example, mask=mask, classes=read.get("classes"), boxes=boxes, lane=read.get("lane"))


def _read_lane(path: Path) -> np.ndarray:
    """Unlike a mask of cracks, it may be nearly all white."""
    try:
        grey = read_grey(path)
    except FrameRejected as error:
        raise CrackkitError(f"{path}: {error}. Replace or remove it.") from None
    return grey > grey.max() // 2


def _with_coco(picture: CocoPicture, example: Example) -> Example:
    _fitting(np.broadcast_to(0, picture.shape), example, picture.path)
    return replace(example, classes=picture.painted(), boxes=picture.boxes)


def _entries(folder: Path, problems: list[str]) -> list[_Entry]:
    if coco_files(folder):
        return [
            _Entry(
                each.path.relative_to(folder).with_suffix("").as_posix().removeprefix("images/"),
                each.path,
                each.split,
                partial(_with_coco, each),
                frozenset([kind for kind, _ in each.outlines] + [box.kind for box in each.boxes]),
            )
            for each in read_coco(folder, problems)
        ]
    pictures = _by_stem(_subfolder(folder, _PICTURES), problems)
    places = {"cracks": _subfolder(folder, _MASKS), "classes": folder / "class_masks", "lane": folder / "lane_masks"}
    masks = {kind: _by_stem(place, problems) for kind, place in places.items() if place and place.is_dir()}
    for files in masks.values():
        problems += [f"{path}: no mask of that name" for stem, path in pictures.items() if stem not in files]
        problems += [f"{path}: no picture of that name" for stem, path in files.items() if stem not in pictures]
    boxes = read_boxes(folder / "boxes.csv", pictures) if (folder / "boxes.csv").is_file() else {}
    marks = frozenset(box.kind for of_picture in boxes.values() for box in of_picture)
    if (listed := folder / labels.LISTED_CLASSES).is_file():
        marks |= set(filter(None, map(class_named, read_text(listed).splitlines())))
    return [
        _Entry(
            stem,
            path,
            None,
            partial(_with_masks, {kind: m[stem] for kind, m in masks.items() if stem in m}, boxes.get(stem, [])),
            marks,
        )
        for stem, path in pictures.items()
    ]


def _opened(entry: _Entry) -> Example | str:
    """The example, or what is wrong with it."""
    try:
        grey = read_grey(entry.picture)
        return entry.label(Example(entry.name, grey, np.full_like(grey, UNKNOWN), entry.split))
    except FrameRejected as error:
        return f"{entry.picture}: {error}"
    except CrackkitError as error:
        return str(error)


def _with_painted_cracks(example: Example, set_paints_cracks: bool) -> Example:
    if example.classes is None:
        return example
    mask = example.mask.copy()
    if set_paints_cracks:
        mask[mask == UNKNOWN] = labels.ROAD
    # Labellers outline or box these, and leave the cracks in them undrawn.
    for outlined in (Class.POTHOLE, Class.ALLIGATOR, Class.BLOCK, Class.OPEN_CRACK, Class.SEALED_CRACK):
        mask[example.marked(outlined) & (mask == labels.ROAD)] = UNKNOWN
    mask[example.classes == Class.OPEN_CRACK] = labels.OPEN
    mask[example.classes == Class.SEALED_CRACK] = labels.SEALED
    return replace(example, mask=mask)


def read_set(folder: Path, splits: tuple[str, ...] = SPLITS) -> list[Example]:
    """The pictures of those splits, or all where the set has none. Every problem is named at once."""
    problems: list[str] = []
    entries = _entries(folder, problems)
    if split_of := _splits(folder):
        problems += [f"{entry.picture}: not listed in split.csv" for entry in entries if entry.name not in split_of]
        entries = [entry._replace(split=split_of[entry.name]) for entry in entries if entry.name in split_of]
    opened = list(in_threads(_opened, [entry for entry in entries if entry.split in (*splits, None)]))
    if problems := problems + [each for each in opened if isinstance(each, str)]:
        raise CrackkitError("\n  ".join([f"{folder} has {len(problems)} problems. Put them right first:", *problems]))
    examples = [each for each in opened if isinstance(each, Example)]
    painted = {Class(kind) for e in examples if e.classes is not None for kind in np.unique(e.classes[e.classes > 0])}
    labelled = frozenset(painted.union(*(entry.marks for entry in entries)))
    paints_cracks = Class.OPEN_CRACK in painted or (folder / labels.LISTED_CLASSES).is_file()
    return [
        replace(_with_painted_cracks(e, paints_cracks and Class.OPEN_CRACK in labelled), labelled=labelled)
        for e in examples
    ]
