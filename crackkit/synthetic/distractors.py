"""Things on a road that look like cracks and are not. Each draws in place on a float picture.

Those that have a class of their own give the share of each pixel that they cover.
"""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from crackkit.scale import Scale
from crackkit.synthetic.cracks import crack_along
from crackkit.synthetic.drawing import cover
from crackkit.synthetic.pavement import log_uniform, mottle

Distractor = Callable[[np.ndarray, Scale, np.random.Generator], np.ndarray | None]


def axes_mm(grey: np.ndarray, scale: Scale, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Two perpendicular coordinates from a random spot, usually nearly square to the picture."""
    angle = rng.integers(4) * np.pi / 2 + (rng.normal(0, 0.04) if rng.random() < 0.8 else rng.uniform(-0.8, 0.8))
    y, x = (
        (np.arange(size, dtype=np.float32) - rng.uniform(0, size)) * pixel_mm
        for size, pixel_mm in zip(grey.shape, scale[::-1], strict=True)
    )
    cos, sin = float(np.cos(angle)), float(np.sin(angle))
    return x * cos + y[:, None] * sin, y[:, None] * cos - x * sin


def band(offset_mm: np.ndarray, width_mm: float, edge_mm: float) -> np.ndarray:
    return np.clip((width_mm / 2 - np.abs(offset_mm)) / edge_mm + 0.5, 0, min(1.0, width_mm / edge_mm))


def rim(share: np.ndarray, blur_px: float) -> np.ndarray:
    """1 along a shape's edge, fading to 0 on both sides."""
    soft = cv2.GaussianBlur(share, (0, 0), blur_px)
    return 4 * soft * (1 - soft)


def paint(grey: np.ndarray, share: np.ndarray, level: np.ndarray | float) -> None:
    grey += share * (level - grey)


def _coat(grey: np.ndarray, share: np.ndarray, shade: float, rng: np.random.Generator) -> None:
    """Another shade, which also fills some of the texture."""
    smooth = cv2.blur(grey, (15, 15))
    paint(grey, share, shade * (smooth + rng.uniform(0.2, 1) * (grey - smooth)))


def joint(grey: np.ndarray, scale: Scale, rng: np.random.Generator) -> np.ndarray:
    """A dead straight line, sometimes met by another: in concrete a sawn joint, and in asphalt a crack."""
    across, along = axes_mm(grey, scale, rng)
    across = across + along**2 * rng.normal(0, 4e-6)  # lens distortion
    width_mm = rng.uniform(4, 28)
    share = band(across + mottle(rng, grey.shape, 6) * rng.uniform(0, 0.35) * scale.across_mm, width_mm, max(scale))
    if rng.random() < 0.4:
        share = np.maximum(share, band(along, width_mm, max(scale)) * (across > rng.choice([-np.inf, 0])))
    grey[across > 0] *= rng.uniform(0.92, 1.08)
    grey *= 1 - share * np.clip(rng.uniform(0.25, 0.8) + 0.08 * mottle(rng, grey.shape, 30), 0, 0.95)
    return share


def tining(grey: np.ndarray, scale: Scale, rng: np.random.Generator) -> None:
    """Parallel grooves raked or sawn into concrete."""
    across, _ = axes_mm(grey, scale, rng)
    across = across + mottle(rng, grey.shape, 120) * rng.uniform(0, 2) - across.min() + 20
    profile = np.zeros(int(across.max()) + 60, np.float32)
    gaps = rng.uniform(14, 45) * (1 + rng.uniform(0, 0.5) * rng.uniform(-1, 1, len(profile) // 7))
    grooves = np.cumsum(gaps).astype(int)
    grooves = grooves[grooves < len(profile)]
    profile[grooves] = rng.uniform(0.4, 1, len(grooves))
    soft = cv2.GaussianBlur(profile, (0, 0), max(rng.uniform(1, 2), 0.5 * max(scale))).ravel()
    depth = np.clip(1 + 0.4 * mottle(rng, grey.shape, 40), 0, 1.6) * rng.uniform(0.08, 0.4) / soft.max()
    grey *= 1 - soft[across.astype(int)] * depth


def brushing(
    grey: np.ndarray, across: np.ndarray, along: np.ndarray, rng: np.random.Generator, grooves: np.ndarray | None
) -> None:
    """The finish of concrete: brush marks that run `along`, fine grain, and any `grooves`, worn and broken."""
    for size_mm in ((rng.uniform(25, 90), rng.uniform(3, 6)), (rng.uniform(120, 400), rng.uniform(4, 9))):
        marks = cv2.remap(mottle(rng, (512, 512), 4), along * (4 / size_mm[0]), across * (4 / size_mm[1]),
                          cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)  # fmt: skip
        depth = np.clip(1 + 0.5 * mottle(rng, grey.shape, 150), 0, 1.8) * rng.uniform(0.01, 0.055)
        grey *= 1 + np.clip(marks - 1.5 * np.maximum(-1.8 - marks, 0), -6, 2) * depth
    if grooves is not None:
        grey *= 1 - grooves * np.clip(0.7 + 0.5 * mottle(rng, grey.shape, rng.uniform(2, 8)), 0, 1.4)
    grain = mottle(rng, grey.shape, rng.uniform(1.5, 3.5))
    grey *= 1 + grain * rng.uniform(0.01, 0.07) + np.maximum(grain - 1.8, 0) * rng.uniform(0, 0.6)


def concrete(grey: np.ndarray, scale: Scale, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Brushed slabs, whose joints were cut by eye and drift a little. Gives the joints, and any repair at a corner."""
    across, along = axes_mm(grey, scale, rng)
    grooved = np.ones_like(grey)
    if rng.random() < 0.6:
        tining(grooved, Scale(*(side * rng.uniform(1, 1.6) for side in scale)), rng)
    brushing(grey, across, along, rng, 1 - grooved)
    joints, repair = np.zeros_like(grey), np.zeros_like(grey)
    skewed = along + across * float(rng.choice([0, 0, rng.uniform(-0.3, 0.3)]))
    for offset in (axis for axis in (across, skewed) if rng.random() < 0.55):
        drift = mottle(rng, grey.shape, rng.uniform(130, 300)) * rng.uniform(0, 2) * max(scale)
        chipped = mottle(rng, grey.shape, 7) * rng.uniform(0, 0.5) * max(scale)
        width_mm = log_uniform(rng, 1.8, 14) * max(scale)
        share = band(np.maximum(np.abs(offset + drift) + chipped, 0), width_mm, max(scale))
        _coat(grey, share, rng.uniform(0.25, 0.75), rng)
        joints = np.maximum(joints, share)
    if rng.random() < 0.3:
        uneven = mottle(rng, grey.shape, 25) * 4
        repair = band(across + uneven, rng.uniform(150, 800), 4) * band(along + uneven, rng.uniform(150, 800), 4)
        paint(grey, repair, float(grey.mean()) * rng.uniform(0.5, 1) * (1 + 0.02 * mottle(rng, grey.shape, 4)))
        grey *= 1 - rim(repair, 2) * rng.uniform(0, 0.3)
    return joints * (1 - repair), repair


def _line(grey: np.ndarray, across: np.ndarray, along: np.ndarray, pixel_mm: float, rng: np.random.Generator) -> None:
    width_mm = rng.uniform(90, 250)
    if rng.random() < 0.3:
        across = np.abs(across) - width_mm * rng.uniform(0.6, 1.1)
    share = band(across + mottle(rng, grey.shape, 5) * rng.uniform(0, 2), width_mm, pixel_mm)
    if rng.random() < 0.5:
        share *= along > 0
    flakes = mottle(rng, grey.shape, rng.uniform(2, 8)) + mottle(rng, grey.shape, 25) * rng.choice([0, 0.8])
    share *= np.clip(flakes + rng.uniform(0.3, 5), 0, 1)
    ribs = 1 + rng.choice([0, 0, 0.15]) * band(along % rng.uniform(150, 500) - 30, 40, 8)
    level = float(grey.mean()) * (rng.uniform(1.4, 2.3) if rng.random() < 0.85 else rng.uniform(0.6, 0.85))
    paint(grey, share, min(level, 250) / ribs + 0.3 * (grey - grey.mean()))


def marking(grey: np.ndarray, scale: Scale, rng: np.random.Generator) -> None:
    """A worn painted line: solid, dashed, double or ribbed; white, or blacked out."""
    _line(grey, *axes_mm(grey, scale, rng), max(scale), rng)


def stud(grey: np.ndarray, scale: Scale, rng: np.random.Generator) -> None:
    """A reflector in its dark seat."""
    across, along = axes_mm(grey, scale, rng)
    size_mm = rng.uniform(70, 160)
    for shrink, level in ((1.0, rng.uniform(15, 60)), (rng.uniform(0.5, 0.85), rng.uniform(130, 250))):
        paint(grey, band(across, size_mm * shrink, 3) * band(along, 0.7 * size_mm * shrink, 3), level)


def manhole(grey: np.ndarray, scale: Scale, rng: np.random.Generator) -> np.ndarray:
    """A round or square cover with a patterned face and a dark rim."""
    across, along = axes_mm(grey, scale, rng)
    radius = np.hypot(across, along) if rng.random() < 0.5 else np.maximum(np.abs(across), np.abs(along))
    size_mm, pitch = rng.uniform(120, 380), rng.uniform(4, 12)
    ribs = np.sin(across / pitch) * np.sin(along / pitch) if rng.random() < 0.6 else np.sin(across / pitch)
    face = float(grey.mean()) * rng.uniform(0.5, 1.1) * (1 + rng.uniform(0.1, 0.45) * np.tanh(4 * ribs))
    paint(grey, band(radius, 2 * size_mm, max(scale)), face)
    grey *= 1 - rng.uniform(0.4, 0.8) * band(radius - size_mm, rng.uniform(5, 22), max(scale))
    return band(radius, 2 * size_mm + 25, max(scale))


def patch(grey: np.ndarray, scale: Scale, rng: np.random.Generator) -> np.ndarray:
    """A square-cut repair of another shade."""
    across, along = axes_mm(grey, scale, rng)
    width_mm = np.exp(rng.uniform(np.log(70), np.log(1200)))
    uneven = mottle(rng, grey.shape, 12) * rng.uniform(0, 2.5)
    share = band(across + uneven, width_mm, max(scale)) * band(along + uneven, width_mm * rng.uniform(1, 2.2), 3)
    _coat(grey, share, rng.uniform(0.4, 1.25), rng)
    return share


def strip(grey: np.ndarray, scale: Scale, rng: np.random.Generator) -> None:
    """A line blacked out or planed off, or a filled trench: wider than any crack or sealant, and often painted over."""
    across, along = axes_mm(grey, scale, rng)
    uneven = mottle(rng, grey.shape, 60) * rng.uniform(0, 6) + mottle(rng, grey.shape, 8) * rng.uniform(0, 2.5)
    width_mm = max(150, 70 * max(scale)) * rng.uniform(1, 2.4)
    share = band(across + uneven, width_mm, max(scale) * rng.uniform(1, 3))
    if rng.random() < 0.3:
        share *= along + uneven > 0
    _coat(grey, share, rng.uniform(0.45, 1), rng)
    if rng.random() < 0.5:  # binder and dirt gather along its edges
        edges = rim(share, rng.uniform(1.5, 5))
        grey *= 1 - edges * np.clip(mottle(rng, grey.shape, 50) + 1, 0, 1.5) * rng.uniform(0.04, 0.17)
    if rng.random() < 0.5:
        _line(grey, across + width_mm * rng.uniform(-0.9, 0.9), along * rng.choice([-1, 1]), max(scale), rng)


def streaks(grey: np.ndarray, scale: Scale, rng: np.random.Generator) -> None:
    """Straight, soft bands and blotches: dust, damp, roller marks and uneven lamps."""
    across, _ = axes_mm(grey, scale, rng)
    fading = np.clip(0.8 + 0.4 * mottle(rng, grey.shape, 90), 0, 1.4)
    for offset_mm in rng.normal(0, 150, rng.integers(1, 5)):
        width_mm = np.exp(rng.uniform(np.log(15), np.log(300)))
        streak = band(across + offset_mm, width_mm, width_mm * rng.uniform(0.3, 1))
        grey *= 1 + streak * fading * rng.uniform(-0.2, 0.25)
    if rng.random() < 0.5:
        dust = sum(mottle(rng, grey.shape, size) * weight for size, weight in ((140, 1), (30, 0.5), (8, 0.4), (3, 0.4)))
        grey *= 1 + np.clip(dust - rng.uniform(0, 1), 0, 1) * rng.uniform(0.1, 0.6)


def shadow(grey: np.ndarray, scale: Scale, rng: np.random.Generator) -> None:
    """Of foliage, of a vehicle or wall, or of a pole or cable. Unlike a crack, it keeps the road's texture."""
    across, along = axes_mm(grey, scale, rng)
    soft_mm = rng.uniform(6, 40)
    kind = rng.integers(3)
    if kind == 0:
        size = rng.uniform(25, 110)
        leaves = mottle(rng, grey.shape, size) + 0.4 * mottle(rng, grey.shape, size / 3)
        share = np.clip((leaves - rng.uniform(-0.5, 1)) * rng.uniform(1.5, 6), 0, 1)
    elif kind == 1:
        share = np.clip(np.minimum(across, along + rng.choice([0, 1e4])) / soft_mm, 0, 1)
    else:
        share = band(across + along**2 * rng.normal(0, 1e-5), rng.uniform(30, 220), soft_mm + 4)
    grey *= 1 - share * rng.uniform(0.25, 0.7)


def tree_shade(grey: np.ndarray, scale: Scale, rng: np.random.Generator) -> None:
    """Of boughs and leaves, from crisp to dappled."""
    share: np.ndarray = np.zeros(grey.shape, np.float32)
    size_px = log_uniform(rng, 40, 400) / scale.across_mm
    if rng.random() < 0.8:
        detail = rng.uniform(0.3, 0.9)
        leaves = sum(mottle(rng, grey.shape, max(size_px / 2.5**step, 5)) * detail**step for step in range(3))
        crown = mottle(rng, grey.shape, 300) * rng.random()
        share = np.clip((leaves + crown - rng.uniform(-1, 1)) * log_uniform(rng, 1, 10), 0, 1, dtype=np.float32)
    if not share.any() or rng.random() < 0.3:
        for _ in range(rng.integers(2, 14)):
            headings = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, 0.2, rng.integers(4, 20)))
            bough = np.cumsum(40 * np.column_stack([np.cos(headings), np.sin(headings)]), axis=0)
            bough += rng.random(2) * grey.shape[::-1]
            cv2.polylines(share, [bough.astype(np.int32)], False, (1,), int(log_uniform(rng, 7, 50)))
        share = cv2.GaussianBlur(share, (0, 0), rng.uniform(2.5, 7))
    grey *= 1 - cv2.GaussianBlur(share, (0, 0), log_uniform(rng, 0.8, 5)) * rng.uniform(0.25, 0.75)


def stain(grey: np.ndarray, scale: Scale, rng: np.random.Generator) -> None:
    """Drops and pools of oil or water."""
    for _ in range(rng.integers(1, 4)):
        across, along = axes_mm(grey, scale, rng)
        size_mm = np.exp(rng.uniform(np.log(10), np.log(220)))
        radius = np.hypot(across, along / rng.uniform(1, 2.2)) / size_mm
        edge = 1 - radius + 0.2 * mottle(rng, grey.shape, size_mm / scale.across_mm / 2)
        grey *= 1 - np.clip(edge * rng.uniform(1.5, 8), 0, 1) * rng.uniform(0.2, 0.65)


def tyre_mark(grey: np.ndarray, scale: Scale, rng: np.random.Generator) -> None:
    """Rubber left in a long curve, ribbed by the tread."""
    across, along = axes_mm(grey, scale, rng)
    across = across + along**2 * rng.normal(0, 6e-5)
    tread = 1 + rng.uniform(0, 0.8) * np.tanh(3 * np.sin(across / rng.uniform(4, 10)))
    fading = np.clip(1 + 0.3 * mottle(rng, grey.shape, 60), 0, 1.5)
    grey *= 1 - band(across, rng.uniform(110, 280), rng.uniform(5, 30)) * tread * fading * rng.uniform(0.1, 0.3)


def litter(grey: np.ndarray, scale: Scale, rng: np.random.Generator) -> None:
    """Straw and scratches: thin and winding, but brighter than the road."""
    for _ in range(rng.integers(1, 5)):
        start = rng.uniform(0, 1, 2) * grey.shape[::-1] * scale / 1000
        straw = crack_along(rng, [start, start + rng.normal(0, 0.15, 2)], rng.uniform(2, 7), wander=rng.random())
        where, share, _, _ = cover(replace(straw, sway_mm=0.0), grey.shape, scale)
        grey[where] *= 1 + share * rng.uniform(0.2, 0.8)


def frame_border(grey: np.ndarray, scale: Scale, rng: np.random.Generator) -> None:
    """A black or white margin, or the dead column of a line-scan sensor."""
    view = np.rot90(grey, int(rng.integers(4)))
    if rng.random() < 0.7:
        view[:, : int(np.exp(rng.uniform(0, 4.5)))] = rng.choice([0, 0, 15, 255])
    else:
        column = rng.integers(view.shape[1])
        view[:, column : column + rng.integers(1, 4)] *= rng.uniform(0, 0.8)


# Part of the surface, so that cracks run through them.
SURFACE: tuple[Distractor, ...] = (tining, marking, patch, strip, streaks, stain, tyre_mark, litter)
# Those of them that hide what lies beneath.
COATINGS: tuple[Distractor, ...] = (marking, patch, strip)
# Solid things, which no crack crosses.
FITTINGS: tuple[Distractor, ...] = (stud, manhole, frame_border)
