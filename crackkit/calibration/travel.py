"""The same patches of road in two pictures, which show how far the camera has moved over it."""

from typing import NamedTuple

import cv2
import numpy as np

from crackkit.calibration.samples import Sample
from crackkit.frames.projection import Projection, remapped

CELL_M, PATCH_CELLS, SIDEWAYS_CELLS = 0.015, 40, 20
PATCH_ROWS, LEAST_CELLS = 5, 10  # dirt on the windscreen does not move at all
LIKE, RIVAL = 0.35, 0.75  # a match's correlation, and the share of it that no other place may reach
AGREEING, FEWEST_PATCHES, FEWEST_PAIRS = 0.15, 3, 3


class Travel(NamedTuple):
    """Pixels of the same patches, before and after the step."""

    before: np.ndarray
    after: np.ndarray
    step_m: float

    def moved(self, projection: Projection) -> np.ndarray:
        return projection.ground(self.before) - projection.ground(self.after)


def travels_of(
    samples: list[Sample], view: Projection, lane_m: tuple[float, float], usable: np.ndarray
) -> list[Travel]:
    """Seen from above, a patch keeps its shape as it comes nearer, even if the view is only roughly right."""
    pairs = [sample for sample in samples if sample.later is not None]
    if not pairs or np.isnan(near_m := view.nearest_m(sum(lane_m) / 2, usable)):
        return []
    length_m = PATCH_ROWS * PATCH_CELLS * CELL_M + 2.2 * min(np.median([pair.step_m for pair in pairs]), 6) + 1
    ground = (
        np.arange(lane_m[0] - 0.3, lane_m[1] + 0.3, CELL_M) + 1j * np.arange(near_m, near_m + length_m, CELL_M)[:, None]
    )
    pixels, seen = view.pixels(ground), view.in_view(ground, usable)
    travels = []
    for pair in pairs:
        before, after = (_texture(grey, pixels, seen) for grey in pair[:2])
        places = np.array(_matches(before, after, seen), complex).reshape(-1, 2)
        shift = (places[:, 0] - places[:, 1]).imag
        alike = abs(shift[:, None] / shift - 1) < AGREEING
        if len(shift) and (agreeing := alike[alike.sum(axis=1).argmax()]).sum() >= max(FEWEST_PATCHES, len(shift) / 2):
            found = view.pixels(ground[0, 0] + CELL_M * places[agreeing])
            travels.append(Travel(found[:, 0], found[:, 1], pair.step_m))
    return travels if len(travels) >= min(FEWEST_PAIRS, len(pairs)) else []


def shown_over_driven(travels: list[Travel], view: Projection) -> np.ndarray:
    """For each, the distance that the pictures show in this view, over that which the positions give."""
    return np.array([np.nanmedian(travel.moved(view).imag) / travel.step_m for travel in travels])


def _texture(grey: np.ndarray, pixels: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Without shading, and without the lines along the road, which match anywhere."""
    nearest = pixels[0][seen[0]]
    blur_px = np.median(abs(np.diff(nearest))) / 2 if len(nearest) > 1 else 1
    above = remapped(cv2.GaussianBlur(grey, (0, 0), blur_px), pixels)
    light = cv2.GaussianBlur(np.log(above + np.float32(10)), (0, 0), 1, sigmaY=2)
    return (light - cv2.GaussianBlur(light, (1, 0), 1, sigmaY=8)).clip(-0.15, 0.15) * seen


def _matches(before: np.ndarray, after: np.ndarray, seen: np.ndarray) -> list[tuple[complex, complex]]:
    """The middles of patches, in cells. The later picture's nearest are sought further off in the earlier."""
    matches, side = [], PATCH_CELLS
    for top in range(4, PATCH_ROWS * side, side):
        for left in range(SIDEWAYS_CELLS, after.shape[1] - side - SIDEWAYS_CELLS + 1, side * 3 // 4):
            patch = np.s_[top : top + side, left : left + side]
            if not seen[patch].all() or after[patch].std() < 1e-3:
                continue
            band = before[top + LEAST_CELLS :, left - SIDEWAYS_CELLS : left + side + SIDEWAYS_CELLS]
            likeness = cv2.matchTemplate(band, after[patch], cv2.TM_CCOEFF_NORMED)
            row, column = np.unravel_index(likeness.argmax(), likeness.shape)
            by_row = likeness.max(axis=1)
            rival = by_row[abs(np.arange(len(by_row)) - row) > side / 2].max(initial=0)
            if 0 < row < len(by_row) - 1 and by_row[row] > max(LIKE, rival / RIVAL):
                short, best, long = by_row[row - 1 : row + 2]
                ahead = LEAST_CELLS + row + (long - short) / (2 * (2 * best - short - long) + 1e-9)
                middle = complex(left, top) + (side - 1) / 2 * (1 + 1j)
                matches.append((middle + complex(column - SIDEWAYS_CELLS, ahead), middle))
    return matches
