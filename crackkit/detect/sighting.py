"""What a model saw in one picture: its cracks, the areas under them, its surface and its view."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from crackkit import labels
from crackkit.detect.architecture import AREA, CELL_PX, SURFACE, VIEW, Decision
from crackkit.detect.deciding import parts_with_a_core
from crackkit.labels import AREAS, SURFACES, VIEWS, Class

# An area reaches as far as its chance is this high. Training favours potholes, which inflates their chances.
LIKELY, LIKELY_POTHOLE = 0.4, 0.6
# Real concrete gives more than this. A square grid of cracks in asphalt passes for concrete too, but gives less.
SURELY_CONCRETE = 0.83


@dataclass(frozen=True, eq=False)
class Sighting:
    """A model that knows no classes gives `cracks` alone.

    `areas` has the `Class` under each square of CELL_PX pixels; the last row and column may overhang the picture.
    """

    cracks: np.ndarray  # ROAD, SEALED or OPEN, for each pixel
    areas: np.ndarray | None = None
    surface: str | None = None  # one of SURFACES
    forward: float | None = None  # the chance that the camera looks along the road, not down at it
    concrete: float = 0.0  # the chance of that surface
    with_joints: np.ndarray | None = None  # `cracks` as they were before any lines along joints were taken out

    def area_classes(self) -> np.ndarray:
        """The `Class` of the area under each pixel."""
        classes = np.zeros(self.cracks.shape, np.uint8)
        if self.areas is not None:
            for area in np.unique(self.areas[self.areas != Class.ROAD]).tolist():
                classes[self._pixels_of([area])] = area
        return classes

    def classes(self) -> np.ndarray:
        """A `Class` for each pixel. Cracks lie over areas."""
        classes = self.area_classes()
        classes[self.cracks == labels.OPEN] = Class.OPEN_CRACK
        classes[self.cracks == labels.SEALED] = Class.SEALED_CRACK
        return classes

    def on_pavement(self, scale_known: bool = True) -> "Sighting":
        """Without the cracks that lie where there can be none. On asphalt, what looks like a joint is a crack."""
        # Seen from close by, coarse asphalt looks like gravel.
        paved = self._cracks_outside(self.cracks, [Class.POTHOLE, Class.COVER, *[Class.NOT_PAVEMENT] * scale_known])
        cracks = self._cracks_outside(paved, [Class.JOINT] * (self.concrete >= SURELY_CONCRETE))
        on_joints = cracks is not paved and cv2.countNonZero(cracks) < cv2.countNonZero(paved)
        return replace(self, cracks=cracks, with_joints=paved if on_joints else None)

    def resized(self, size: Sequence[int]) -> "Sighting":
        """For the same picture at another (width, height)."""
        cracks = cv2.resize(self.cracks, size, interpolation=cv2.INTER_NEAREST_EXACT)
        if self.areas is None:
            return replace(self, cracks=cracks)
        rows, columns = (
            np.minimum((np.arange(0, new, CELL_PX) + CELL_PX / 2) * old / new, old - 1).astype(int) // CELL_PX
            for old, new in zip(self.cracks.shape, cracks.shape, strict=True)
        )
        return replace(self, cracks=cracks, areas=self.areas[np.ix_(rows, columns)])

    def _cracks_outside(self, cracks: np.ndarray, areas: Sequence[int]) -> np.ndarray:
        found = self.areas is not None and np.isin(self.areas, areas).any()
        return cracks * ~self._pixels_of(areas) if found else cracks

    def _pixels_of(self, areas: Sequence[int]) -> np.ndarray:
        """With the cells' corners rounded off."""
        cells = np.isin(np.asarray(self.areas), areas) * np.uint8(255)
        rows, columns = self.cracks.shape
        return cv2.resize(cells, None, fx=CELL_PX, fy=CELL_PX)[:rows, :columns] > 127


def read_verdicts(cracks: np.ndarray, verdicts: np.ndarray, decision: Decision) -> Sighting:
    """`verdicts` has the chance of each for each cell."""
    if len(verdicts) <= AREA.start:
        return Sighting(cracks)
    surfaces = dict(zip(SURFACES, verdicts[SURFACE].mean(axis=(1, 2)).tolist(), strict=True))
    surface = max(surfaces, key=surfaces.__getitem__)
    forward = float(verdicts[VIEW][VIEWS.index("forward")].mean())
    return Sighting(cracks, decide_areas(verdicts[AREA], decision), surface, forward, surfaces["concrete"])


def decide_areas(chances: np.ndarray, decision: Decision) -> np.ndarray:
    """Keep each likely area that is near certain somewhere. `chances` is (AREAS, rows, columns)."""
    areas = np.zeros(chances.shape[1:], np.uint8)
    for area, chance in zip(AREAS[:0:-1], chances[:0:-1], strict=True):  # potholes last, as they lie in other areas
        core, likely = (
            (decision.pothole_core, LIKELY_POTHOLE) if area == Class.POTHOLE else (decision.area_core, LIKELY)
        )
        if (certain := chance >= core).any():
            areas[parts_with_a_core(chance >= likely, certain)] = area
    return areas
