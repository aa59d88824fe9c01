"""Measuring masks that are already drawn."""

import os
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pyarrow as pa
from PIL import Image, ImageOps
from tqdm import tqdm

from crackkit.errors import CrackkitError, FrameRejected
from crackkit.frames.decoding import read_grey
from crackkit.labels import OPEN, ROAD, SEALED
from crackkit.measure.class_masks import cracks_in
from crackkit.measure.frame import measure_frame
from crackkit.measure.lines import TOTALS_SCHEMA
from crackkit.scale import Scale, ScaleLike
from crackkit.sources.listing import find_images, printable

MOST_CLASSES = 24  # more levels than this are soft edges, JPEG's noise or probabilities
# A mask is black in at least the first share of its pixels. White starts at the second share of its top level.
_LEAST_BLACK, _WHITE = 0.2, 0.75


def measure_masks(masks: Path | str | Iterable[Path | str], mm_per_px: ScaleLike) -> pd.DataFrame:
    """A row for each mask in the files or folders. Cracks are light on black, and are measured as given."""
    scale = Scale.of(mm_per_px)
    paths = find_images(masks)
    rows = [measure_frame(read_mask(path), scale).totals for path in tqdm(paths, unit="mask", delay=2, disable=None)]
    root = os.path.commonpath([path.absolute().parent for path in paths])
    table = pa.Table.from_pylist(rows, TOTALS_SCHEMA).to_pandas()
    table.insert(0, "image", [printable(path.absolute().relative_to(root).as_posix()) for path in paths])
    return table


def read_mask(path: Path) -> np.ndarray:
    """ROAD, SEALED and OPEN from a file of those levels, of crackkit's classes, or of one colour on black.

    That colour may be 1, red or an alpha channel, and may be blurred by JPEG. Other classes are refused, as nothing
    says which of them are cracks.
    """
    try:
        grey = read_grey(path)
    except FrameRejected as error:
        raise CrackkitError(f"{path}: {error}. Replace or remove it.") from None
    with Image.open(path) as picture:
        if (cracks := cracks_in(picture)) is not None:
            return cracks
        if picture.has_transparency_data:
            grey = _with_alpha(grey, picture)
    counts = cv2.calcHist([grey], [0], None, [256], [0, 256]).ravel()
    levels, top = np.flatnonzero(counts), int(grey.max())
    if counts[: top // 4 + 1].sum() < _LEAST_BLACK * grey.size and counts[OPEN] < grey.size:
        raise CrackkitError(f"{path}: not a mask, as too little of it is black. Give white cracks on black.")
    if set(levels) <= {ROAD, SEALED, OPEN}:
        return grey
    if len(levels) > 2 and _has_second_level(grey, levels, exact=picture.format != "JPEG"):
        raise CrackkitError(
            f"{path}: it has several classes, and does not say which are cracks. "
            "Save it with open cracks as 255, sealed cracks as 128 and all else as 0."
        )
    return cv2.threshold(grey, top // 2, OPEN, cv2.THRESH_BINARY)[1]


def _with_alpha(grey: np.ndarray, picture: Image.Image) -> np.ndarray:
    """The levels of a mask that is drawn on a clear layer, in whatever colour. Any other alpha is ignored."""
    alpha = np.array(ImageOps.exif_transpose(picture).convert("RGBA").getchannel("A"))
    if not alpha.any():  # an empty layer, or a writer that leaves alpha at 0
        return grey if np.mean(grey == 0) > 0.5 else alpha
    if alpha.all() or (np.mean(alpha == 0) < 0.5 and np.ptp(grey)):
        return grey
    drawn = alpha > alpha.max() // 2
    if np.mean(grey[drawn] == 0) > 0.5 and grey[drawn].any():  # white on black, within a clear margin
        return grey * drawn
    if 1 < len(np.unique(grey[drawn])) <= MOST_CLASSES:  # classes, of which one may be black
        return np.maximum(grey, 1) * drawn
    return np.where(drawn, OPEN, ROAD).astype(np.uint8)


def _has_second_level(grey: np.ndarray, levels: np.ndarray, exact: bool) -> bool:
    """Whether a level below the top stands by itself, and is not just the soft edge of the top one."""
    top, square = int(levels[-1]), np.ones((3, 3), np.uint8)
    if len(levels) <= MOST_CLASSES and exact:
        on_slope = (cv2.erode(grey, square) < grey) & (grey < cv2.dilate(grey, square))
        return bool(((grey > levels[0]) & (grey < top) & ~on_slope).any())
    bright = grey > _WHITE * top
    apart = grey[(grey > top // 8) & ~cv2.dilate(bright.view(np.uint8), square, iterations=8).view(bool)]
    return apart.size > bright.sum() / 20 and bool(np.ptp(np.percentile(apart, [25, 75])) < top / 8)
