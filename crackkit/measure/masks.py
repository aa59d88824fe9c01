"""Measuring masks that are already drawn."""

import os
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pyarrow as pa
from tqdm import tqdm

from crackkit.errors import CrackkitError
from crackkit.labels import OPEN, ROAD, SEALED
from crackkit.measure.frame import measure_frame
from crackkit.measure.lines import TOTALS_SCHEMA
from crackkit.scale import Scale, ScaleLike
from crackkit.survey.images import FrameRejected, find_images, printable, read_grey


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
    """Labels from a file of two levels, whichever they are: 0 and 1, a colour on black, or blurred by JPEG."""
    try:
        grey = read_grey(path)
    except FrameRejected as error:
        raise CrackkitError(f"{path}: {error}. Replace or remove it.") from None
    counts = cv2.calcHist([grey], [0], None, [256], [0, 256]).ravel()
    top = int(grey.max())
    if counts[: top // 4 + 1].sum() < 0.2 * grey.size and counts[OPEN] < grey.size:
        raise CrackkitError(f"{path}: not a mask, as too little of it is black. Give white cracks on black.")
    if set(np.flatnonzero(counts)) <= {ROAD, SEALED, OPEN} and top == OPEN:
        return grey
    return cv2.threshold(grey, top // 2, OPEN, cv2.THRESH_BINARY)[1]
