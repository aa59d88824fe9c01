"""The width of the opening, from the grey levels across it.

Darkness is the share of the road's light that is lost. A crack that is wide enough to show its floor is as wide as the
part that is half as dark as that. A hairline is blurred to the width of the lens, and `hairlines` undoes it.
"""

import numpy as np

from crackkit.measure import hairlines
from crackkit.measure.polylines import Runs
from crackkit.measure.profiles import OFFSETS, SIDE, STAGGER, Cuts, averaged
from crackkit.measure.sampling import border_distance
from crackkit.scale import Scale

# Under this, blur hides the difference between a narrow crack and a faint one. The margin spares a crack of 2 px.
RESOLVED_PX = 1.75
NARROWEST_PX = 0.25
# Between these widths, the hairline fit gives way to the width at half darkness.
_HAIRLINE_PX, _WIDE_PX = 4.5, 6.5
# How wide the finest line looks through a poor lens.
_WIDEST_BLUR_PX = 3.0


def opening_mm(grey: np.ndarray, scale: Scale, cuts: Cuts, cover: np.ndarray, extents: np.ndarray) -> np.ndarray:
    """For each segment. `cover` is the mask's profile, and `extents` are its steps on either side of the centre."""
    values, profiles, in_picture = _read(grey, scale, cuts)
    # The mask may be a little narrower than the crack, or lie a little beside it.
    margin = np.minimum(1.25 * extents + 1.5 * cuts.pixel / cuts.step, SIDE - 3)
    within = (OFFSETS[:, None] >= -margin[0]) & (OFFSETS[:, None] <= margin[1])
    road = _road_level(profiles, in_picture * (1 - cover) * ~within, cuts.runs, np.median(grey[::23, ::23]))
    dark = (1 - profiles / road) * within * in_picture
    sign = _polarity(dark, cover, cuts.runs)
    dark *= sign

    steady = cuts.runs.window_mean(dark, 1)
    peak = np.maximum(steady.max(axis=0), hairlines.FAINTEST)
    on_floor = np.clip(steady / peak - 0.75, 0, 0.15)
    floor = np.maximum((steady * on_floor).sum(axis=0) / (on_floor.sum(axis=0) + 1e-6), hairlines.FAINTEST)
    width_px = np.clip(2 * dark / floor - 0.5, 0, 1).sum(axis=0) * cuts.step / cuts.pixel

    apparent = cuts.runs.window_mean(width_px, 2)
    wide = np.clip((apparent - _HAIRLINE_PX) / (_WIDE_PX - _HAIRLINE_PX), 0, 1)
    # A hairline on the picture's edge has no shape to fit. Its light adds up with what the next frame sees of it.
    cut_off = ((in_picture < 0.5) & (np.abs(OFFSETS[:, None]) * cuts.step < 3 * cuts.pixel)).any(axis=0)
    by_light = dark.sum(axis=0) / np.maximum(peak, hairlines.DARKNESS[0]) * cuts.step / cuts.pixel
    width_px += cut_off * (1 - wide) * (by_light - width_px)
    narrow = np.flatnonzero((wide < 1) & ~cut_off)
    if len(narrow):
        level, gain = road * (1 - 0.4 * sign * peak), sign * within * (in_picture > 0.99)
        excess = (level[:, None, narrow].astype(np.float32) - values[:, :, narrow]) * gain[:, None, narrow]
        fine = _centred(cuts.take(narrow), np.maximum(excess, 0))
        _, profiles, in_picture = _read(grey, scale, fine._replace(step=hairlines.STEP_PX * fine.pixel))
        fitted = hairlines.widths_px(
            (1 - profiles / road[:, narrow].mean(axis=0)) * in_picture * sign[narrow], fine.runs
        )
        # A faint, soft-edged crack fits a darker and narrower slot too, but no lens blurs that much.
        least = np.sqrt(np.maximum(apparent[narrow] ** 2 - _WIDEST_BLUR_PX**2, 0))
        fitted = np.maximum(fine.runs.window_mean(fitted, 1), least)
        width_px[narrow] += (1 - wide[narrow]) * (fitted - width_px[narrow])
    return np.maximum(width_px, NARROWEST_PX) * cuts.pixel


def _read(grey: np.ndarray, scale: Scale, cuts: Cuts) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values on each cut, their mean profiles, and the share of each mean that lies in the picture."""
    share = np.ones((len(OFFSETS), len(cuts.step)), np.float32)
    room = border_distance(cuts.centres, grey.shape, scale).min(axis=0)
    near = np.flatnonzero(room < (SIDE + 1) * cuts.step + cuts.pixel)
    if len(near):
        share[:, near] = averaged(cuts.take(near).values(np.full_like(grey, 255), scale)) / 255
    values = cuts.values(grey, scale)
    return values, averaged(values) / np.maximum(share, 1e-3), share


def _road_level(profiles: np.ndarray, is_road: np.ndarray, runs: Runs, usual: float) -> np.ndarray:
    """The grey level that each profile would have without its crack. Each side has its own: one may lie in shadow."""
    sums = [np.stack([part[:SIDE].sum(axis=0), part[SIDE:].sum(axis=0)]) for part in (profiles * is_road, is_road)]
    light, weight = runs.window_mean(np.stack(sums), 2)
    both = (light.sum(axis=0) + 1e-3 * usual) / (weight.sum(axis=0) + 1e-3)
    sides = (light + 0.1 * both) / (weight + 0.1)
    # Paint near the crack would make the road between them look dark.
    sides = np.clip(sides, 1, 1.1 * np.maximum(sides[::-1], usual) + 1).astype(np.float32)
    return np.where(OFFSETS[:, None] < 0, *sides)


def _polarity(dark: np.ndarray, cover: np.ndarray, runs: Runs) -> np.ndarray:
    """Minus one where a crack is full of dust: plainly lighter than the road, with no dark line beside the dust."""
    darkest, lightest = runs.window_mean(np.stack([(dark * cover).max(axis=0), -(dark * cover).min(axis=0)]), 4)
    return np.where(lightest > np.maximum(2 * darkest, 0.12), np.float32(-1), np.float32(1))


def _centred(cuts: Cuts, depth: np.ndarray) -> Cuts:
    """Moved to the middle of the crack's `depth` on each cut: the mask's own wobble would pass for blur."""
    mass = depth.sum(axis=0)
    moment = np.einsum("o,ocs->cs", OFFSETS.astype(np.float32), depth) + STAGGER * mass
    mass, moment = Runs(cuts.runs.counts * len(STAGGER)).window_mean(np.stack([mass.T.ravel(), moment.T.ravel()]), 1)
    shift = (moment / (mass + 1)).reshape(-1, len(STAGGER)).T
    return cuts._replace(centres=cuts.centres + shift * cuts.step * cuts.normals)
