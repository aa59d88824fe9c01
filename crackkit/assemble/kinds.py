"""Which branches outside the nets make one crack, and its direction on the road."""

import numpy as np

from crackkit.assemble.segments import Branches
from crackkit.distresses import DIAGONAL, LONGITUDINAL, R85_ANGLES_DEG, R85_SHORTEST_M, TRANSVERSE
from crackkit.measure.graph import best_of, components, mean_by, mutual_best
from crackkit.measure.polylines import Runs, dot, unit

TWIG_M = R85_SHORTEST_M
_STRAIGHT_ON = np.cos(np.radians(45))
_HEADING_SEGMENTS = 10


def kind_by_angle(degrees: np.ndarray) -> np.ndarray:
    """Codes of kinds, from angles to the road."""
    most_along, least_across = R85_ANGLES_DEG
    return np.select([degrees >= least_across, degrees > most_along], [TRANSVERSE, DIAGONAL], LONGITUDINAL)


def group_branches(branches: Branches, linear: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A crack number for each branch, and each crack's angle to the road. Branches that are not `linear` stay alone.

    A crack goes straight on through a junction. It takes in its twigs, and the cracks of its own kind that it touches.
    """
    segments, runs, nodes = branches
    lengths = branches.lengths_m
    ends = np.flatnonzero(np.repeat(linear, 2))
    ends = ends[np.argsort(nodes.ravel()[ends], kind="stable")]
    node = nodes.ravel()[ends]
    others = Runs(np.searchsorted(node, node, side="right") - np.arange(len(node)) - 1)
    meeting = np.column_stack([ends[others.owner], ends[others.owner + 1 + others.rank]])

    span = np.minimum(runs.counts, _HEADING_SEGMENTS) - 1
    first = segments.ends[runs.first + span, 1] - segments.ends[runs.first, 0]
    last = segments.ends[runs.last - span, 0] - segments.ends[runs.last, 1]
    heading = unit(np.column_stack([first, last]).ravel())
    straightness = -dot(*heading[meeting.T])
    through = meeting[mutual_best(meeting, -straightness) & (straightness > _STRAIGHT_ON)]
    stroke = components(len(lengths), *(through.T >> 1))

    # The principal axis, as a doubled angle so that opposite directions agree.
    of_end, weights = np.repeat(stroke[runs.owner], 2), np.repeat(segments.length_m, 2)
    offsets = segments.ends.ravel() - mean_by(of_end, segments.ends.ravel(), weights)[of_end]
    axis, stroke_m = unit(mean_by(of_end, offsets**2, weights)), np.bincount(stroke, lengths)
    kind = kind_by_angle(_degrees(axis))

    touching = stroke[meeting >> 1]
    touching = np.concatenate([touching, touching[:, ::-1]])
    touching = touching[touching[:, 0] != touching[:, 1]]
    twig = stroke_m[touching] < TWIG_M
    alike = ~twig.any(axis=1) & (kind[touching[:, 0]] == kind[touching[:, 1]])
    hanging = touching[twig[:, 0]]
    joined = np.concatenate([touching[alike], hanging[best_of(hanging[:, 0], -stroke_m[hanging[:, 1]])]])
    crack = components(len(stroke_m), *joined.T)
    return crack[stroke], _degrees(mean_by(crack, axis, stroke_m**2))


def _degrees(axis: np.ndarray) -> np.ndarray:
    return np.abs(np.angle(axis, deg=True)) / 2
