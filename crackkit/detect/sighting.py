"""What a model saw in one picture: its cracks, the areas under them, its surface and its view."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from crackkit import labels
from crackkit.detect.architecture import AREA, CELL_PX, SURFACE, VIEW, Decision
from crackkit.detect.deciding import parts_with_a_core
from crackkit.labels import AREAS, SURFACES, VIEWS, Class

# What looks like a crack in these is grass, a rim or loose stone.
_WITHOUT_CRACKS = (Class.POTHOLE, Class.COVER, Class.NOT_PAVEMENT)
# An area reaches as far as its chance is this share of what its core needs.
LIKELY = 0.5


@dataclass(frozen=True, eq=False)
class Sighting:
    """A model that knows no classes gives `cracks` alone.

    `areas` has the `Class` under each square of CELL_PX pixels; the last row and column may overhang the picture.
    """

    cracks: np.ndarray  # ROAD, SEALED or OPEN, for each pixel
    areas: np.ndarray | None = None
    surface: str | None = None  # one of SURFACES
    forward: float | None = None  # the chance that the camera looks along the road, not down at it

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

    def on_pavement(self) -> "Sighting":
        """Without the cracks that lie where there can be none. On asphalt, what looks like a joint is a crack."""
        without = [*_WITHOUT_CRACKS, *[Class.JOINT] * (self.surface == "concrete")]
        if self.areas is None or not np.isin(self.areas, without).any():
            return self
        return replace(self, cracks=self.cracks * ~self._pixels_of(without))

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

    def _pixels_of(self, areas: Sequence[int]) -> np.ndarray:
        """With the cells' corners rounded off."""
        cells = np.isin(np.asarray(self.areas), areas) * np.uint8(255)
        rows, columns = self.cracks.shape
        return cv2.resize(cells, None, fx=CELL_PX, fy=CELL_PX)[:rows, :columns] > 127


def read_verdicts(cracks: np.ndarray, verdicts: np.ndarray, decision: Decision) -> Sighting:
    """`verdicts` has the chance of each for each cell."""
    if len(verdicts) <= AREA.start:
        return Sighting(cracks)
    surface = SURFACES[int(verdicts[SURFACE].sum(axis=(1, 2)).argmax())]
    forward = float(verdicts[VIEW][VIEWS.index("forward")].mean())
    return Sighting(cracks, decide_areas(verdicts[AREA], decision), surface, forward)


def decide_areas(chances: np.ndarray, decision: Decision) -> np.ndarray:
    """Keep each likely area that is near certain somewhere. `chances` is (AREAS, rows, columns)."""
    areas = np.zeros(chances.shape[1:], np.uint8)
    for area, chance in zip(AREAS[:0:-1], chances[:0:-1], strict=True):  # potholes last, as they lie in other areas
        core = decision.pothole_core if area == Class.POTHOLE else decision.area_core
        if (certain := chance >= core).any():
            areas[parts_with_a_core(chance >= LIKELY * core, certain)] = area
    return areas
