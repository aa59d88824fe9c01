"""Pictures to cleaned masks, of cracks or of every class."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from crackkit.cores import in_threads
from crackkit.detect.detector import load_detector
from crackkit.errors import CrackkitError, FrameRejected
from crackkit.frames.borders import inside_border, mend_columns
from crackkit.frames.decoding import read_grey
from crackkit.labels import OPEN, ROAD, Class
from crackkit.measure import clean_mask
from crackkit.measure.class_masks import write_classes
from crackkit.scale import Scale, ScaleLike
from crackkit.sources.listing import find_images
from crackkit.urls import path_or_url


@dataclass(frozen=True)
class Segmented:
    masks: dict[Path, Path]  # by picture
    rejected: dict[Path, str]  # the reason, by picture


def _mask_paths(sources: list[Path], out: Path) -> dict[Path, Path]:
    """`out/<stem>.png`; where stems repeat in subfolders, the subfolders are kept."""
    masks_inside = not any(source.resolve().is_relative_to(out.resolve()) for source in sources)
    found = {
        picture: Path(picture.relative_to(source)) if source.is_dir() else Path(picture.name)
        for source in sources
        for picture in find_images(source)
        if not (masks_inside and picture.resolve().is_relative_to(out.resolve()))
    }
    flat = len({name.stem.casefold() for name in found.values()}) == len(found)
    masks = {picture: (out / (name.name if flat else name)).with_suffix(".png") for picture, name in found.items()}
    taken = {str(picture.resolve()).casefold(): picture for picture in masks}
    for picture, mask in masks.items():
        key = str(mask.resolve()).casefold()
        if other := taken.get(key):
            cure = "Give another --out." if str(other.resolve()).casefold() == key else "Rename one of them."
            raise CrackkitError(f"The mask of {picture} would overwrite {other} or its mask. {cure}")
        taken[key] = picture
    return masks


def segment(
    images: Path | str | Iterable[Path | str],
    out: Path | str,
    *,
    mm_per_px: ScaleLike | None = None,
    model: str | Path | None = None,
    device: str = "auto",
    classes: bool = False,
) -> Segmented:
    """Write a mask for each picture, at its size: 0 and 255, or with `classes` a palette of `crackkit.labels.Class`.

    A picture that cannot be read gets none; the rest go on.
    """
    scale = None if mm_per_px is None else Scale.of(mm_per_px)
    masks = _mask_paths(
        [path_or_url(path) for path in ([images] if isinstance(images, Path | str) else images)], Path(out)
    )
    detector = load_detector(model, device)
    rejected = {}

    def write(picture: Path) -> None:
        try:
            grey = read_grey(picture)
        except FrameRejected as reason:
            rejected[picture] = str(reason)
            masks[picture].unlink(missing_ok=True)  # a mask from an earlier run would pass for this picture's
            return
        masks[picture].parent.mkdir(parents=True, exist_ok=True)
        inside, mask = inside_border(grey), np.full_like(grey, Class.NOT_PAVEMENT if classes else ROAD)
        seen = detector.see(mend_columns(grey[inside].copy()), scale)
        seen = replace(seen, cracks=clean_mask(seen.cracks, scale))
        mask[inside] = seen.classes() if classes else (seen.cracks > 0) * np.uint8(OPEN)
        if classes:
            write_classes(mask, masks[picture])
        else:
            masks[picture].write_bytes(cv2.imencode(".png", mask)[1].tobytes())

    list(in_threads(write, masks))
    return Segmented({p: m for p, m in masks.items() if p not in rejected}, dict(sorted(rejected.items())))
