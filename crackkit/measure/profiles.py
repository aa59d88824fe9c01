"""Profiles across the centre lines, one for each short segment."""

from typing import NamedTuple

import numpy as np

from crackkit.measure.polylines import Polylines, Runs, unit
from crackkit.measure.sampling import pixel_along, sample
from crackkit.scale import Scale

SIDE = 18
OFFSETS = np.arange(-SIDE, SIDE + 1)
# Each segment is the mean of six cuts, staggered by parts of a step so that no edge hides between steps.
STAGGER = (np.array([0, 3, 1, 4, 2, 5])[:, None] - 2.5) / 6
_ALONG = (np.arange(6)[:, None] + 0.5) / 6
# A step with less mask than this share is road.
_CLEAR = 0.1


class Cuts(NamedTuple):
    """Where the profiles lie: (cuts, segments) `centres` and unit `normals`; `step` and `pixel` in mm, by segment."""

    centres: np.ndarray
    normals: np.ndarray
    step: np.ndarray
    pixel: np.ndarray
    runs: Runs

    def take(self, segments: np.ndarray) -> "Cuts":
        """Some of the segments, in order."""
        runs = Runs.of(self.runs.owner[segments])
        return Cuts(
            self.centres[:, segments], self.normals[:, segments], self.step[segments], self.pixel[segments], runs
        )

    def values(self, picture: np.ndarray, scale: Scale) -> np.ndarray:
        """Shaped (offsets, cuts, segments)."""
        steps = self.normals * self.step
        return sample(picture, scale, self.centres + STAGGER * steps, steps, OFFSETS)


def averaged(values: np.ndarray) -> np.ndarray:
    """Each segment's profile: (offsets, segments)."""
    return values.sum(axis=1, dtype=np.uint16) * np.float32(1 / len(STAGGER))


def cuts_across(
    lines: Polylines, depth: np.ndarray, line: np.ndarray, start: np.ndarray, length: np.ndarray, scale: Scale
) -> Cuts:
    """Cuts for the segments that run `length` from `start` on each `line`. They reach the road on both sides."""
    distance = (start + _ALONG * length).T
    depth = lines.at(line, start + length / 2, depth)
    span = (np.maximum(depth, 3) * np.sqrt(scale.across_mm * scale.down_mm))[:, None]
    ahead, centres, behind = (lines.at(line[:, None], distance + shift).T for shift in (span, 0, -span))
    normals = 1j * unit(ahead - behind)
    pixel = pixel_along(normals, scale).mean(axis=0)
    return Cuts(centres, normals, (2 * depth + 3) * pixel / SIDE, pixel, Runs.of(line))


def mask_extents(cover: np.ndarray) -> np.ndarray:
    """Steps of mask on each side of the centre, (2, segments), up to the first road: beyond lies another crack."""
    halves = np.stack([cover[SIDE::-1], cover[SIDE:]], axis=1)
    clear = halves < _CLEAR
    clear[:2] = False
    halves[1:] *= ~np.logical_or.accumulate(clear[:-1] & (halves[1:] >= halves[:-1]), axis=0)
    return halves.sum(axis=0) - halves[0] / 2
