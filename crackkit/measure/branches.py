"""A skeleton as branches between tips and junctions, without what ragged edges and thick crossings add to it."""

from typing import NamedTuple

import numpy as np

from crackkit.measure.graph import best_of, chains, components, max_by, mean_by, through_mates
from crackkit.measure.polylines import Polylines
from crackkit.measure.sampling import reach
from crackkit.measure.thinning import thin
from crackkit.scale import Scale

# A side branch is real if it runs further from the centre line than this many half-widths of the crack that bears it.
SPUR_RADII = 3.0
# How far a junction disturbs the skeleton, in half-widths of the mask there.
JUNCTION_RADII = 1.6
_PRUNING_ROUNDS = 3
_COMPASS = np.exp(2j * np.pi * np.arange(16) / 16)
# In half-widths, as on drawn crossings: the spread of junctions that are one, and the length of a pinhole's loop.
_CROSSING_RADII, _PINHOLE_RADII = 2.5, 4


class Skeleton(NamedTuple):
    """`lines` in millimetres with the thinning `depth` at each point; (n, 2) `nodes` and mask `radii` at their ends."""

    lines: Polylines
    depth: np.ndarray
    nodes: np.ndarray
    radii: np.ndarray


def trace(solid: np.ndarray, scale: Scale) -> Skeleton:
    """The branches of a 0/255 mask that has some crack in it."""
    rows, columns, depth, links = thin(solid)
    points = (columns + 0.5) * scale.across_mm + 1j * (rows + 0.5) * scale.down_mm
    radius = np.full(len(points), np.nan)
    for remaining in range(_PRUNING_ROUNDS, -1, -1):
        walk = chains(through_mates(links))
        pixels = walk.nodes(links)
        lines = Polylines(walk.counts + 1, points[pixels])
        nodes = np.column_stack([pixels[lines.first], pixels[lines.last]])
        new = np.unique(nodes[np.isnan(radius[nodes])])
        radius[new] = _inscribed_radius(solid, scale, points[new], depth[new])
        spur = _spurs(nodes, radius[nodes], lines.lengths)
        if not remaining or not spur.any():
            break
        links = links[walk.entries[np.repeat(~spur, walk.counts)] >> 1]

    merged, kept = _merge_junctions(nodes, points[nodes], radius[nodes], lines.lengths)
    chosen = kept[lines.owner]
    return Skeleton(
        Polylines(lines.counts[kept], lines.points[chosen]),
        depth[pixels[chosen]],
        np.unique(merged[kept], return_inverse=True)[1].reshape(-1, 2),
        radius[nodes[kept]],
    )


def _inscribed_radius(solid: np.ndarray, scale: Scale, points: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Half the mask's least breadth through each point: the skeleton may lie off its middle."""
    rays = _COMPASS[:, None] * (2 * depth + 1) * max(scale)
    runs = reach(solid, scale, points, rays, count=12)
    return np.maximum((runs[:8] + runs[8:]).min(axis=0) / 2, min(scale) / 2)


def _spurs(nodes: np.ndarray, radii: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    degree = np.bincount(nodes.ravel())
    free = degree[nodes] == 1
    root = np.where(free[:, 0], nodes[:, 1], nodes[:, 0])
    short = lengths + (radii * free).sum(axis=1) < SPUR_RADII * (radii * ~free).sum(axis=1)
    spur = short & (free[:, 0] != free[:, 1])
    # A blob with nothing but spurs keeps its longest.
    bare = np.flatnonzero(spur & (np.bincount(root, spur)[root] == degree[root]))
    spur[bare[best_of(root[bare], -lengths[bare])]] = False
    return spur


def _merge_junctions(
    nodes: np.ndarray, places: np.ndarray, radii: np.ndarray, lengths: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Thinning draws a crossing as two forks and a bridge. Gives one node for both, and the branches to keep."""
    nodes = np.unique(nodes, return_inverse=True)[1].reshape(-1, 2)
    size = nodes.max() + 1
    bridge = (np.bincount(nodes.ravel())[nodes] > 2).all(axis=1) & (lengths < JUNCTION_RADII * radii.sum(axis=1))
    cluster = components(size, *nodes[bridge].T)[nodes].ravel()
    # A long row of close junctions is a stretch of crack, and so is a tangle with no way out.
    spread = max_by(cluster, np.abs(places.ravel() - mean_by(cluster, places.ravel())[cluster]))
    compact = (spread < _CROSSING_RADII * max_by(cluster, radii.ravel())) & (
        np.bincount(cluster, np.repeat(~bridge, 2)) > 0
    )
    bridge &= compact[cluster[::2]]
    merged = components(size, *nodes[bridge].T)[nodes]
    # A pinhole in the crotch leaves a loop on the node.
    loop = (merged[:, 0] == merged[:, 1]) & (
        lengths < _PINHOLE_RADII * max_by(merged.ravel(), radii.ravel())[merged[:, 0]]
    )
    leads_out = np.bincount(merged[~loop].ravel(), minlength=size) > 0
    return merged, ~(bridge | loop) | ~leads_out[merged[:, 0]]
