"""A model's scores on labelled pictures, and a sheet of its worst."""

import heapq
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from crackkit.detect.detector import Detector, load_detector
from crackkit.errors import CrackkitError
from crackkit.measure import clean_mask
from crackkit.scale import Scale, ScaleLike
from crackkit.segmenting import in_threads
from crackkit.training.datasets import SPLITS, UNKNOWN, Example, find_sets, read_set
from crackkit.training.scores import PIXEL_TOLERANCE_PX, Comparison, compare_masks, near, summarise

SHEET_COLUMNS, SHEET_ROWS, PANEL_PX = 3, 4, (640, 420)
# Blue, green, red; from Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = {"hit": (115, 158, 0), "miss": (233, 180, 86), "false alarm": (0, 94, 213)}


def judge(detector: Detector, example: Example, scale: Scale | None = None) -> tuple[np.ndarray, Comparison]:
    """The cleaned mask, as `segment` writes it, against the label."""
    found = (clean_mask(detector.detect(example.grey, scale), scale) > 0) & (example.mask != UNKNOWN)
    return found, compare_masks(found, example.cracked)


def _panel(example: Example, found: np.ndarray, caption: str) -> np.ndarray:
    right = near(example.cracked, PIXEL_TOLERANCE_PX)
    parts = (found & right, example.cracked & ~near(found, PIXEL_TOLERANCE_PX), found & ~right)
    shrink = min(side / length for side, length in zip(PANEL_PX, found.shape[::-1], strict=True))
    picture = cv2.cvtColor(example.grey, cv2.COLOR_GRAY2BGR)
    for part, colour in zip(parts, COLOURS.values(), strict=True):
        picture[near(part, int(0.5 / shrink))] = colour
    picture = cv2.resize(picture, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    panel = np.full((PANEL_PX[1] + 30, PANEL_PX[0] + 6, 3), 255, np.uint8)
    panel[28 : 28 + picture.shape[0], : picture.shape[1]] = picture
    cv2.putText(panel, ascii(caption)[1:-1], (2, 21), cv2.FONT_HERSHEY_SIMPLEX, 0.55, (0, 0, 0), 1, cv2.LINE_AA)
    return panel


def _write_sheet(panels: list[np.ndarray], path: Path) -> None:
    panels += [np.full_like(panels[0], 255)] * (-len(panels) % SHEET_COLUMNS)
    rows = [np.hstack(panels[start : start + SHEET_COLUMNS]) for start in range(0, len(panels), SHEET_COLUMNS)]
    key = np.full_like(rows[0][:36], 255)
    for place, (name, colour) in enumerate(COLOURS.items()):
        cv2.putText(key, name, (4 + 110 * place, 26), cv2.FONT_HERSHEY_SIMPLEX, 0.8, colour, 2, cv2.LINE_AA)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix, np.vstack([key, *rows]))[1].tobytes())


def evaluate(
    data: Path | str,
    *,
    model: str | Path | None = None,
    split: str = "test",
    mm_per_px: ScaleLike | None = None,
    sheet: Path | str | None = None,
    device: str = "auto",
) -> pd.DataFrame:
    """One row of scores for each set in `data`. A set with no split.csv is scored whole."""
    if split not in (*SPLITS, "all"):
        raise CrackkitError(f"There is no split {split!r}. Give {', '.join(SPLITS)} or all.")
    if sheet and Path(sheet).suffix.lower() not in (".png", ".jpg", ".jpeg"):
        raise CrackkitError(f"{sheet} cannot be a sheet. Give a name that ends in .png or .jpg.")
    scale = None if mm_per_px is None else Scale.of(mm_per_px)
    folders, detector = find_sets(Path(data)), load_detector(model, device)
    rows: dict[str, dict[str, float]] = {}
    worst: list[tuple[float, str, Example, np.ndarray]] = []
    for name, folder in folders.items():
        comparisons = []
        examples = read_set(folder, SPLITS if split == "all" else (split,))
        judged = in_threads(lambda example: judge(detector, example, scale), examples)
        for example, (found, comparison) in zip(examples, judged, strict=True):
            comparisons.append(comparison)
            worst.append((comparison.lines.f1, f"{name}/{example.name}", example, found))
            worst = heapq.nsmallest(SHEET_COLUMNS * SHEET_ROWS, worst, key=lambda entry: entry[:2])
        if comparisons:
            rows[name] = summarise(comparisons)
    if not rows:
        raise CrackkitError(f"{data} has no pictures in the split {split!r}. Give --split train, val or all.")
    if sheet:
        _write_sheet(
            [_panel(e, found, f"{name}   centre-line F1 {f1:.2f}") for f1, name, e, found in worst], Path(sheet)
        )
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("set")
