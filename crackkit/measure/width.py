"""The width of the opening, from the grey levels across it.

The constants were chosen on drawn cracks, and on real training frames under changed light.
"""

import numpy as np

from crackkit.measure import hairlines
from crackkit.measure.blur import grain_blur_mm
from crackkit.measure.darkness import Light, darkness, grey_profiles
from crackkit.measure.profiles import OFFSETS, Cuts
from crackkit.scale import Scale

# Under this, or under that many sigmas of blur, a crack looks like any finer one. The margin spares a crack of 2 px.
RESOLVED_PX, _RESOLVED_BLURS = 1.75, 1.8
NARROWEST_PX = 0.25
# The finest line looks 2.4 sigmas wide. Between these apparent widths, the shape begins to tell a crack from that.
_UNRESOLVED_BLURS = (2.7, 3.1)
# A coarse camera resolves few of its cracks, so the shape must be plainer there: pixel sizes, and the sigmas added.
_COARSE_MM, _COARSE_BLURS = (2, 5), (0, 0.4)
# An unresolved crack is taken to be at least this dark, and by its shape alone, this share of its apparent width.
_HAIRLINE_DARKNESS, _HAIRLINE_SHARE = 0.55, 0.4
# In grains. Sound road has hollows of about half of this, which are not a crack's floor.
_FAINTEST = 3.0
_SEGMENTS_FOR_BLUR = 200
# Shares of a crack's depth: where its floor begins, over how much that fades in, and what finds its middle.
_FLOOR_FROM, _FLOOR_FADE, _CENTRING_DEPTH = 0.75, 0.15, 0.4


def opening_mm(
    grey: np.ndarray, scale: Scale, cuts: Cuts, cover: np.ndarray, extents: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each segment's width, and the least that the picture resolves there.

    `cover` is the mask's profile, (offsets, segments), and `extents` are its steps on either side, (2, segments).

    1. Grey levels across each segment become darkness: the share of the road's light that is lost.
    2. The apparent width is the part that is over half as dark as the crack's own floor.
    3. The blur is read from the road's grain beside the cracks, and corrected by the shapes of the narrowest ones.
    4. The true width is that of the slot which, so blurred, would look as wide. Under about three sigmas all slots
       look alike, so there the width comes from the light that is lost, which blur does not change.
    """
    dark, in_picture, light = darkness(grey, scale, cuts, cover, extents)
    steps, floor = _at_half_depth(cuts.runs.window_mean(dark, 1), _FAINTEST * light.grain)
    apparent = steps * cuts.step
    steady, steady_floor = cuts.runs.window_mean(np.stack([apparent, floor]), 2)

    blur = grain_blur_mm(grey, scale, cuts)
    cut_off = ((in_picture < 0.5) & (np.abs(OFFSETS[:, None]) * cuts.step < 3 * cuts.pixel)).any(axis=0)
    is_narrow = steady < hairlines.WIDEST * blur
    narrow = np.flatnonzero(is_narrow & ~cut_off)
    if len(narrow):
        narrow = narrow[np.argsort((steady / blur)[narrow])][:: -(-len(narrow) // _SEGMENTS_FOR_BLUR)]
        fine = _centred(cuts, dark - _CENTRING_DEPTH * floor)._replace(step=hairlines.STEP * blur)
        blur *= _blur_factor(grey, scale, fine, light, narrow)
    share = _true_share(steady / blur, steady_floor, cuts.pixel)

    # A hairline on the picture's edge shows half a shape. Its light adds up with what the next frame sees of it.
    usual = np.median(np.append((floor / share)[~cut_off], _HAIRLINE_DARKNESS))
    share = np.where(cut_off & is_narrow, np.minimum(floor / usual, 1), share)
    # Along a false alarm, the hollows of the grain average out to less than one grain.
    share *= np.clip(cuts.runs.window_mean(dark, 8).max(axis=0) / light.grain - 1, 0, 1)
    finest = np.maximum(RESOLVED_PX * cuts.pixel, _RESOLVED_BLURS * blur)
    return np.maximum(share * apparent, NARROWEST_PX * cuts.pixel), finest


def _true_share(apparent: np.ndarray, floor: np.ndarray, pixel_mm: np.ndarray) -> np.ndarray:
    """The true width over the `apparent` one, which is in sigmas of blur. Blur keeps width times darkness."""
    by_shape = np.interp(apparent, _APPARENT, _TRUE / _APPARENT, right=1)
    by_light = np.minimum(floor / _HAIRLINE_DARKNESS, np.maximum(by_shape, _HAIRLINE_SHARE))
    unresolved = np.interp(apparent - np.interp(pixel_mm, _COARSE_MM, _COARSE_BLURS), _UNRESOLVED_BLURS, (1, 0))
    # No crack takes more than all the light, so a black line is as wide as it looks.
    return np.clip(by_shape + unresolved * (by_light - by_shape), np.minimum(floor, 1), 1)


def _at_half_depth(dark: np.ndarray, faintest: float) -> tuple[np.ndarray, np.ndarray]:
    """The steps of each profile that are over half as dark as its floor, and the floor's darkness.

    >>> _at_half_depth(np.array([[0, 0.1, 0.2, 0.2, 0.1, 0]]).T, 0.05)[0].round(2).tolist()
    [3.0]
    """
    on_floor = np.clip(dark / np.maximum(dark.max(axis=0), faintest) - _FLOOR_FROM, 0, _FLOOR_FADE)
    floor = np.maximum((dark * on_floor).sum(axis=0) / (on_floor.sum(axis=0) + 1e-6), faintest)
    return np.clip(2 * dark / floor - 0.5, 0, 1).sum(axis=0), floor


# How wide slots look, in sigmas of blur.
_TRUE, (_ACROSS, _STEP) = np.linspace(0.05, 12, 120), np.linspace(-10, 10, 201, retstep=True)
_APPARENT = _at_half_depth(hairlines.slots(_TRUE, _ACROSS).T, 1e-6)[0] * _STEP


def _centred(cuts: Cuts, depth: np.ndarray) -> Cuts:
    """Moved to the middle of the crack's `depth`: the mask's own wobble would pass for blur."""
    depth = np.maximum(depth, 0)
    shift = OFFSETS @ depth / (depth.sum(axis=0) + 1e-6)
    return cuts._replace(centres=cuts.centres + shift * cuts.step * cuts.normals)


def _blur_factor(grey: np.ndarray, scale: Scale, cuts: Cuts, light: Light, narrow: np.ndarray) -> float:
    cuts = cuts.take(narrow)
    profiles, in_picture = grey_profiles(grey, scale, cuts)
    dark = (1 - profiles / light.road[:, narrow].mean(axis=0)) * in_picture * light.sign[narrow]
    return hairlines.blur_factor(dark, light.grain)
