"""Sets in COCO's format, as CVAT, Label Studio and Roboflow export them."""

import re
import sys
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Annotated

import numpy as np
from pycocotools import mask as coco_masks
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from crackkit.errors import CrackkitError
from crackkit.labels import AREAS, Class
from crackkit.sources.listing import find_images
from crackkit.training.annotations import LabelledBox, class_named
from crackkit.typed.text import read_text

# CVAT puts the split in the file's name, and Roboflow in the folder's.
_SPLIT = re.compile(r"(?:instances_)?(?:(train)(?:ing)?|(val)(?:id|idation)?|(test))\d*", re.IGNORECASE)
_Id = int | str


class _Runs(BaseModel):
    size: tuple[int, int]
    counts: str | list[Annotated[int, Field(ge=0)]]


class _Annotation(BaseModel):
    image_id: _Id
    category_id: _Id
    bbox: list[FiniteFloat] | None = None
    segmentation: list[list[FiniteFloat]] | _Runs | None = None


class _Image(BaseModel):
    id: _Id
    file_name: str
    width: int
    height: int


class _Category(BaseModel):
    id: _Id
    name: str


class _File(BaseModel):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


@dataclass(frozen=True)
class CocoPicture:
    path: Path
    split: str | None
    shape: tuple[int, int]  # as the labelling tool saw it
    outlines: list[tuple[Class, list[list[float]] | _Runs]] = field(default_factory=list)
    boxes: list[LabelledBox] = field(default_factory=list)

    def painted(self) -> np.ndarray:
        """A `Class` for each pixel. Cracks lie over areas, and a smaller area over a larger."""
        shapes = [(kind, self._filled(outline)) for kind, outline in self.outlines]
        classes = np.zeros(self.shape, np.uint8)
        for kind, runs in sorted(shapes, key=lambda shape: (shape[0] not in AREAS, -int(coco_masks.area(shape[1])))):
            classes[coco_masks.decode(runs) > 0] = kind
        return classes

    def _filled(self, outline: list[list[float]] | _Runs) -> dict:
        if isinstance(outline, list):
            return coco_masks.merge(coco_masks.frPyObjects(outline, *self.shape))
        if outline.size != self.shape:
            raise CrackkitError(f"{self.path}: a mask in the COCO file is not the picture's size. Export it again.")
        runs = outline.model_dump()
        return runs if isinstance(outline.counts, str) else coco_masks.frPyObjects(runs, *self.shape)


def coco_files(folder: Path) -> list[Path]:
    inner = [child for child in folder.iterdir() if child.name == "annotations" or _SPLIT.fullmatch(child.name)]
    names = ("result.json", "*instances*.json", "*coco*.json", "annotations.json")
    return sorted({path for place in (folder, *inner) for name in names for path in place.glob(name)})


def read_coco(folder: Path, problems: list[str]) -> list[CocoPicture]:
    by_name = defaultdict(list)
    for path in find_images(folder):
        by_name[path.name].append(path)
    return [picture for file in coco_files(folder) for picture in _read_file(file, by_name, problems)]


def _read_file(path: Path, by_name: dict[str, list[Path]], problems: list[str]) -> list[CocoPicture]:
    try:
        file = _File.model_validate_json(read_text(path))
    except ValidationError as error:
        cause = " ".join(str(error).splitlines()[:3])[:300]
        raise CrackkitError(f"{path}: not a COCO file ({cause}). Export the labels again, as COCO.") from None
    named = _SPLIT.fullmatch(path.stem) or _SPLIT.fullmatch(path.parent.name)
    split = named[named.lastindex or 0].lower() if named else None
    pictures = {}
    for image in file.images:
        # Label Studio writes the paths of its own server, so only as much of a path is used as tells pictures apart.
        parts = PureWindowsPath(image.file_name).parts or ("",)
        found = by_name.get(parts[-1], [])
        found = [each for each in found if each.parts[-len(parts) :] == parts] or found
        found = [each for each in found if named and named[0].removeprefix("instances_") in each.parts] or found
        if len(found) == 1:
            pictures[image.id] = CocoPicture(found[0], split, (image.height, image.width))
        else:
            problems.append(f"{path}: {len(found) or 'no'} pictures are named {image.file_name}")

    names = {category.id: category.name for category in file.categories}
    kinds = {used: class_named(names.get(used, "")) for used in {mark.category_id for mark in file.annotations}}
    if unknown := sorted(names.get(used, str(used)) for used, kind in kinds.items() if kind is None):
        print(f"{path}: passed over labels of no known class: {', '.join(unknown)}", file=sys.stderr)
    for mark in file.annotations:
        if (kind := kinds[mark.category_id]) and (picture := pictures.get(mark.image_id)):
            outline = mark.segmentation
            if outline := [part for part in outline if len(part) >= 6] if isinstance(outline, list) else outline:
                picture.outlines.append((kind, outline))
            elif mark.bbox and len(mark.bbox) == 4:
                x, y, width, height = mark.bbox
                picture.boxes.append(
                    LabelledBox(kind, *(max(round(edge), 0) for edge in (x, y, x + width, y + height)))
                )
    return list(pictures.values())
