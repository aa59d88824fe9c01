"""What a labelled picture can teach.

Most sets mark one class and say nothing of the others, so a label here is the set of classes that a place may be,
one bit for each. Training asks only that the answer lies in that set. A teacher network then narrows the sets.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from skimage.morphology import skeletonize

from crackkit import labels
from crackkit.detect.architecture import AREA, SEALANT, Decision
from crackkit.detect.deciding import decide
from crackkit.labels import AREAS, SURFACES, Class
from crackkit.training.annotations import LabelledBox
from crackkit.training.datasets import UNKNOWN, Example
from crackkit.training.recipes import SetTraits

AREA_PX = 4  # areas are labelled for each square of this side
ANY = 255
# A net has more crack than this in a square, as a multiple of the square's side.
NET_SQUARE_PX, NET_CRACKS = 200, 1.7
# A teacher rules a class out when it gives it less than this.
RULED_OUT = 0.3


def one_of(*areas: Class) -> np.uint8:
    """
    >>> int(one_of(Class.ROAD, Class.POTHOLE))
    3
    """
    return np.uint8(sum(1 << AREAS.index(area) for area in set(areas)))


def surface_bits(surface: str | None) -> int:
    return 1 << SURFACES.index(surface) if surface else ANY


NETS = one_of(Class.ALLIGATOR, Class.BLOCK)


@dataclass(frozen=True, eq=False)
class Lesson:
    name: str
    grey: np.ndarray
    mask: np.ndarray  # a crack mask, or UNKNOWN
    areas: np.ndarray  # the bits of those that it may be, for each AREA_PX
    surface: str | None = None


def coarse(pixels: np.ndarray) -> np.ndarray:
    """The middle pixel of each AREA_PX."""
    return np.ascontiguousarray(pixels[AREA_PX // 2 :: AREA_PX, AREA_PX // 2 :: AREA_PX])


def grown(where: np.ndarray, steps: int) -> np.ndarray:
    """Dilated, or eroded if `steps` is negative."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * abs(steps) + 1,) * 2)
    return (cv2.dilate if steps > 0 else cv2.erode)(where.astype(np.uint8), disc).view(bool)


def with_drawable_lines(mask: np.ndarray, thinnest_px: int = 2) -> np.ndarray:
    """Thinner lines gain a pixel each side: they break up when resampled or smoothed, and are hard to hit."""
    cracked = (mask >= labels.SEALED).view(np.uint8)
    thick = cv2.morphologyEx(cracked, cv2.MORPH_OPEN, np.ones((thinnest_px,) * 2, np.uint8))
    thin = cv2.subtract(cracked, cv2.dilate(thick, np.ones((3, 3), np.uint8)))
    return np.where(grown(thin, 1) & (mask <= UNKNOWN), np.uint8(labels.OPEN), mask)


def lesson_of(example: Example, source: SetTraits, set_name: str) -> Lesson:
    added = _added_labels(set_name, example.name)
    possible = one_of(Class.ROAD, *(area for area in AREAS if area not in (*example.labelled, *source.absent)))
    areas = np.full_like(coarse(example.grey), possible)
    mask = example.mask.copy() if source.cracks_drawn else np.full_like(example.mask, UNKNOWN)
    if not (example.mask == UNKNOWN).all():
        areas[~_crowded(example.cracked)] &= ~NETS
    if source.crowded_is_alligator:
        net = grown(grown(grown(coarse(grown(example.cracked, 2)), 5), -10), 5)
        areas[grown(net, 10)] |= NETS
        areas[net] = one_of(Class.ALLIGATOR)
    for area in set(AREAS[1:]) & example.labelled:
        painted = coarse(replace(example, boxes=()).marked(area))
        areas[grown(painted, 1)] |= one_of(area)
        areas[painted] = one_of(area)
    _apply_boxes(areas, mask, example)
    if example.lane is not None:
        areas[coarse(example.lane)] &= ~one_of(Class.NOT_PAVEMENT)
        areas[~coarse(example.lane)], mask[~example.lane] = ANY, UNKNOWN
    _apply_added(areas, mask, added)
    surface = next((name for name in added["class"] if name in SURFACES), source.surface)
    return Lesson(example.name, example.grey, with_drawable_lines(mask) if source.thickened else mask, areas, surface)


def _crowded(cracked: np.ndarray) -> np.ndarray:
    """Where the cracks may make a net."""
    lines = skeletonize(coarse(cv2.dilate(cracked.view(np.uint8), np.ones((AREA_PX, AREA_PX), np.uint8))))
    side = NET_SQUARE_PX // AREA_PX
    return grown(cv2.blur(lines.astype(np.float32), (side, side)) * side > NET_CRACKS, side // 3)


def _apply_boxes(areas: np.ndarray, mask: np.ndarray, example: Example) -> None:
    """A box's middle is surely its class, and the rest may be. The smaller box lies on top."""
    bands = cache(lambda: _dark_bands(example.grey))
    for box in sorted(example.boxes, key=lambda box: -(box.right - box.left) * (box.bottom - box.top)):
        inside = areas[LabelledBox(box.kind, *np.array(box[1:]) // AREA_PX).slices]
        if box.kind == Class.SEALED_CRACK:
            mask[box.slices][bands()[box.slices]] = labels.SEALED
            inside |= one_of(Class.PATCH)  # sealant often runs round one
        elif box.kind in AREAS and inside.size:
            down, across = np.meshgrid(*(np.abs(np.linspace(-1, 1, side)) for side in inside.shape), indexing="ij")
            is_net = one_of(box.kind) & NETS  # a net runs the length of its box; a patch may be rounded
            middle = (down < 0.9) & (across < 0.65) if is_net else down**3 + across**3 < 0.8**3
            inside |= one_of(box.kind)
            inside[middle] = one_of(box.kind)


def _dark_bands(grey: np.ndarray) -> np.ndarray:
    """Sealant, where a box says that there is some: long, much darker than the road, and wider than a crack."""
    smooth = cv2.medianBlur(grey, 5)
    road = cv2.blur(cv2.morphologyEx(smooth, cv2.MORPH_CLOSE, np.ones((61, 61), np.uint8)), (31, 31))
    bands = grown(grown(smooth < 0.55 * road, -3), 3)
    _, parts, sizes, _ = cv2.connectedComponentsWithStats(bands.view(np.uint8))
    return bands & (sizes[:, 2:4].max(axis=1) > 100)[parts]


@cache
def _all_added_labels() -> pd.DataFrame:
    """Model-labelled outlines of what the public sets leave out: verges, kerbs, bonnets, joints and concrete."""
    return pd.read_csv(Path(__file__).with_name("added_labels.csv"), dtype=str, keep_default_na=False)


def _added_labels(set_name: str, stem: str) -> pd.DataFrame:
    rows = _all_added_labels()
    return rows.loc[[of == set_name and fnmatchcase(stem, p) for of, p in zip(rows["set"], rows["stem"], strict=True)]]


def _apply_added(areas: np.ndarray, mask: np.ndarray, added: pd.DataFrame) -> None:
    for name, sure, outline in added.loc[added["outline"] != "", ["class", "sure", "outline"]].itertuples(index=False):
        area, inside = Class[name.upper()], np.zeros_like(mask)
        cv2.fillPoly(inside, [np.array(outline.split(), np.int32).reshape(-1, 2)], (1,))
        doubt = 1 if area == Class.JOINT else 4
        areas[grown(coarse(inside), doubt)] |= one_of(area)
        if sure == "yes":
            areas[coarse(inside) > 0 if area == Class.JOINT else grown(coarse(inside), -2)] = one_of(area)
            mask[(inside > 0) & (mask == UNKNOWN)] = labels.ROAD


def completed(lesson: Lesson, crack: np.ndarray, verdicts: np.ndarray) -> Lesson:
    """With a network's opinion wherever the labellers gave none. The arguments are a detector's `probabilities`."""
    areas = lesson.areas
    if len(verdicts) >= AREA.stop:
        chances = np.stack(list(_resized(verdicts[AREA], areas.shape))) + np.float32(0.01)
        chances *= np.unpackbits(areas[None], axis=0, bitorder="little")
        kept = (chances >= RULED_OUT * chances.sum(axis=0)) | (chances == chances.max(axis=0))
        areas = np.packbits(kept, axis=0, bitorder="little")[0]
    if not (unknown := lesson.mask == UNKNOWN).any():
        return replace(lesson, areas=areas)
    sure, likely = (decide(crack, verdicts[SEALANT], Decision(core=core, sealed=0.5)) for core in (0.85, 0.55))
    drawn = np.where(likely > sure, np.uint8(UNKNOWN), sure)
    without_cracks = (areas & ~one_of(Class.POTHOLE, Class.COVER, Class.NOT_PAVEMENT)) == 0
    drawn[cv2.resize(without_cracks.view(np.uint8), drawn.shape[::-1]) > 0] = labels.ROAD
    return replace(lesson, mask=np.where(unknown, drawn, lesson.mask), areas=areas)


def _resized(chances: Iterable[np.ndarray], shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    """From cells to AREA_PX."""
    return (cv2.resize(chance, None, fx=2, fy=2)[: shape[0], : shape[1]] for chance in chances)
