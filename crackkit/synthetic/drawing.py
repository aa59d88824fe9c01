"""Cracks onto a picture, at exactly their width."""

from collections.abc import Iterable

import cv2
import numpy as np
from scipy.spatial import cKDTree

from crackkit import labels
from crackkit.scale import Scale
from crackkit.synthetic.cracks import DrawnCrack, normals_of
from crackkit.synthetic.pavement import mottle


def cover(
    crack: DrawnCrack, shape: tuple[int, ...], scale: Scale, origin_m: tuple[float, float] = (0, 0)
) -> tuple[tuple[np.ndarray, np.ndarray], np.ndarray, np.ndarray, np.ndarray]:
    """The pixels near a crack, the share of each that it covers, whether each is labelled, and its nearest point."""
    pixel_mm = np.array(scale)
    points_mm = (crack.points_m - origin_m) * 1000
    points_px = points_mm / pixel_mm - 0.5
    reach = int((crack.widths_mm.max() / 2 + np.abs(crack.sway_mm).max()) / pixel_mm.min()) + 3
    low = np.maximum(points_px.min(axis=0).astype(int) - reach, 0)
    high = np.minimum(points_px.max(axis=0).astype(int) + reach + 1, shape[1::-1])
    near = np.zeros(np.maximum(high - low, 1)[::-1], np.uint8)
    if (high > low).all():
        path = np.concatenate([points_px[::3], points_px[-1:]]) - low
        cv2.polylines(near, [path.round().astype(np.int32)], False, (1,), 2 * reach)
    found = cv2.findNonZero(near)
    pixels = np.empty((0, 2), int) if found is None else found.reshape(-1, 2) + low

    centres_mm = (pixels + 0.5) * pixel_mm
    nearest = cKDTree(points_mm).query(centres_mm)[1]
    normals = normals_of(points_mm)[nearest]
    apart = centres_mm - points_mm[nearest]
    sideways = (apart * normals).sum(axis=1) - np.broadcast_to(crack.sway_mm, len(points_mm))[nearest]
    ahead = apart[:, 0] * normals[:, 1] - apart[:, 1] * normals[:, 0]
    footprint = np.hypot(*(normals * pixel_mm).T)
    half = crack.widths_mm[nearest] / 2
    share = np.clip((half - sideways) / footprint + 0.5, 0, 1) - np.clip((-half - sideways) / footprint + 0.5, 0, 1)
    past_end = np.select([nearest == 0, nearest == len(points_mm) - 1], [-ahead, ahead], -np.inf)
    within = np.clip(0.5 - past_end / footprint, 0, 1)
    labelled = (np.abs(sideways) <= np.maximum(half, 0.6 * footprint)) & (within >= 0.5)
    return (pixels[:, 1], pixels[:, 0]), share * within, labelled, nearest


def draw_cracks(
    grey: np.ndarray,
    cracks: Iterable[DrawnCrack],
    scale: Scale,
    rng: np.random.Generator,
    origin_m: tuple[float, float] = (0, 0),
    *,
    debris: float = 0.15,
    texture: float = 0.0,
) -> np.ndarray:
    """Darken a float picture in place, and return its mask. `origin_m` is the picture's top-left corner.

    An opening's floor has its own grain, `debris`, and keeps the share `texture` of the road's.
    """
    mask = np.zeros(grey.shape, np.uint8)
    opening, kept = np.zeros(grey.shape, np.float32), np.ones(grey.shape, np.float32)
    for crack in cracks:
        where, share, labelled, nearest = cover(crack, grey.shape, scale, origin_m)
        wins = share > opening[where]  # where cracks meet, the opening is no darker than either
        won = (where[0][wins], where[1][wins])
        opening[won] = share[wins]
        kept[won] = 1 - np.broadcast_to(crack.darkness, len(crack.points_m))[nearest[wins]]
        mask[where[0][labelled], where[1][labelled]] = labels.SEALED if crack.sealed else labels.OPEN

    rows, columns = np.nonzero(opening > 0)
    where = rows, columns
    if len(rows):
        grain = mottle(rng, (256, 256), 8 / scale.across_mm)[rows % 256, columns % 256]
        roughness = np.where(mask[where] == labels.SEALED, min(debris, 0.04), debris)
        level = cv2.blur(grey, (21, 21))[where]
        floor = (level + texture * (grey[where] - level)) * kept[where] * np.exp(roughness * grain)
        grey[where] += opening[where] * (floor - grey[where])
    return mask
