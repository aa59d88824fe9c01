"""A model's scores on labelled pictures, and a sheet of its worst."""

import heapq
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import pandas as pd

from crackkit.cores import in_threads
from crackkit.detect.detector import Detector, load_detector
from crackkit.errors import CrackkitError
from crackkit.labels import Class
from crackkit.measure import clean_mask
from crackkit.scale import Scale, ScaleLike
from crackkit.training.area_scores import AreaComparison, compare_areas, summarise_areas
from crackkit.training.datasets import SPLITS, UNKNOWN, Example, find_sets, read_set
from crackkit.training.scores import PIXEL_TOLERANCE_PX, MaskMatch, compare_masks, near, summarise

SHEET_COLUMNS, SHEET_ROWS, PANEL_PX = 3, 4, (640, 420)
# Blue, green, red; from Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = {"hit": (115, 158, 0), "miss": (233, 180, 86), "false alarm": (0, 94, 213)}


class Judgement(NamedTuple):
    cracks: np.ndarray  # the cleaned mask, as `segment` writes it, where cracks were labelled
    areas: np.ndarray  # a Class for each pixel
    of_cracks: MaskMatch | None
    of_areas: dict[Class, AreaComparison]

    @property
    def merit(self) -> float:
        """The F1 of whatever was found worst."""
        lines = [self.of_cracks.lines.f1] if self.of_cracks else []
        return min([*lines, *(area.pixels.f1 for area in self.of_areas.values())], default=1)


def judge(detector: Detector, example: Example, scale: Scale | None = None) -> Judgement:
    seen, known = detector.see(example.grey, scale), example.mask != UNKNOWN
    cracks, areas = (clean_mask(seen.cracks, scale) > 0) & known, seen.area_classes()
    of_cracks = compare_masks(cracks, example.cracked) if known.any() else None
    return Judgement(cracks, areas, of_cracks, compare_areas(areas, example))


def scores_of(judgements: Iterable[Judgement]) -> dict[str, float]:
    pairs = [(each.of_cracks, each.of_areas) for each in judgements]
    cracks = [of_cracks for of_cracks, _ in pairs if of_cracks]
    return {"pictures": len(pairs)} | (summarise(cracks) if cracks else {}) | summarise_areas([a for _, a in pairs])


def _panel(example: Example, judged: Judgement, caption: str) -> np.ndarray:
    found = judged.cracks
    right = near(example.cracked, PIXEL_TOLERANCE_PX)
    parts = (found & right, example.cracked & ~near(found, PIXEL_TOLERANCE_PX), found & ~right)
    shrink = min(side / length for side, length in zip(PANEL_PX, found.shape[::-1], strict=True))
    picture = cv2.cvtColor(example.grey, cv2.COLOR_GRAY2BGR)
    for kind in judged.of_areas:
        ours, theirs = judged.areas == kind, example.marked(kind)
        for part, colour in zip((ours & theirs, theirs & ~ours, ours & ~theirs), COLOURS.values(), strict=True):
            picture[part] = 0.7 * picture[part] + 0.3 * np.array(colour)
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
    worst: list[tuple[float, str, Example, Judgement]] = []
    for name, folder in folders.items():
        if examples := read_set(folder, SPLITS if split == "all" else (split,)):
            judged = list(in_threads(lambda example: judge(detector, example, scale), examples))
            rows[name] = scores_of(judged)
            worst += [(j.merit, f"{name}/{e.name}", e, j) for e, j in zip(examples, judged, strict=True)]
            worst = heapq.nsmallest(SHEET_COLUMNS * SHEET_ROWS, worst, key=lambda entry: entry[:2])
    if not rows:
        raise CrackkitError(f"{data} has no pictures in the split {split!r}. Give --split train, val or all.")
    if sheet:
        _write_sheet([_panel(e, found, f"{name}   F1 {f1:.2f}") for f1, name, e, found in worst], Path(sheet))
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("set")
