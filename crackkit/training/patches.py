"""The paper's training samples: 27 x 27 patches, labelled by their central 5 x 5."""

from collections.abc import Sequence

import numpy as np

from crackkit.detect.parallel_resnet import PATCH_PX
from crackkit.labels import SEALED
from crackkit.training.lessons import Lesson

CENTRE_PX = 5


class Patches:
    """A patch is positive when its middle pixel is cracked. Flips stand in for the paper's enlarged set."""

    def __init__(self, lessons: Sequence[Lesson], positive_ratio: float) -> None:
        reach = PATCH_PX // 2
        greys = [np.pad(lesson.grey, reach, "symmetric") for lesson in lessons]
        self._grey = np.concatenate([grey.ravel() for grey in greys])
        self._mask = np.concatenate([np.pad(lesson.mask, reach, "symmetric").ravel() for lesson in lessons])
        self._starts = np.cumsum([0, *(grey.size for grey in greys)])
        self._row_px = np.array([grey.shape[1] for grey in greys])
        self._centres = [
            np.flatnonzero(
                np.concatenate([np.pad((lesson.mask >= SEALED) == wanted, reach).ravel() for lesson in lessons])
            )
            for wanted in (True, False)
        ]
        self._positive_share = positive_ratio / (1 + positive_ratio)

    def batch(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        positives = round(count * self._positive_share)
        centres = np.concatenate(
            [rng.choice(pool, size) for pool, size in zip(self._centres, (positives, count - positives), strict=True)]
        )
        row_px = self._row_px[np.searchsorted(self._starts, centres, "right") - 1]
        steps = rng.permuted(np.stack([row_px, np.ones_like(row_px)]), axis=0) * rng.choice([-1, 1], (2, count))
        down, across = steps[:, :, None, None, None]

        def around(values: np.ndarray, side: int) -> np.ndarray:
            offsets = np.arange(side) - side // 2
            return values[centres[:, None, None, None] + down * offsets[:, None] + across * offsets]

        return around(self._grey, PATCH_PX), around(self._mask, CENTRE_PX)
