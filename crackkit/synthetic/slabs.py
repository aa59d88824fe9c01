"""A seeded lane of jointed concrete, whose slabs and their distresses are exactly known."""

from collections.abc import Iterator, Sequence
from itertools import cycle, pairwise, product

import numpy as np
import pandas as pd
import shapely

from crackkit.condition.pci import score_quantities
from crackkit.synthetic.cracks import DrawnCrack, crack_along
from crackkit.synthetic.road import Feature, Paving, Road

# Widths keep clear of the limits of ASTM D6433 for concrete, 13 and 50 mm.
SLAB_CRACK_MM = {"L": (5.0, 8.0), "M": (19.0, 28.0)}
# What may befall a slab: its cracks, as shares of its length and width; and the distress for low and for medium cracks.
PATTERNS: dict[str, tuple[list[list[tuple[float, float]]], str, str]] = {
    "across": ([[(0.45, 0), (0.55, 1)]], "linear_cracking L", "linear_cracking M"),
    "along": ([[(0, 0.35), (1, 0.45)]], "linear_cracking L", "linear_cracking M"),
    "twice": ([[(0.3, 0), (0.35, 1)], [(0.7, 0), (0.68, 1)]], "linear_cracking L", "linear_cracking H"),
    "corner": ([[(0.28, 0), (0, 0.32)]], "corner_break L", "corner_break M"),
    "quartered": ([[(0.5, 0), (0.45, 1)], [(0, 0.45), (1, 0.55)]], "divided_slab L", "divided_slab L"),
    "shattered": (
        [[(0.33, 0), (0.3, 1)], [(0.68, 0), (0.7, 1)], [(0, 0.5), (1, 0.5)]],
        "divided_slab L",
        "divided_slab M",
    ),
}
PATCH_SIDES_M = {"patching_small L": (0.55, 0.55), "patching_large L": (1.3, 1.1)}
# The joint beside the lane lies this far inside its right edge. The vehicle sways, so it is not quite parallel.
JOINT_INSET_M, SWAY_M = 0.15, 0.04


def slab_road(
    seed: int,
    length_m: float,
    spacing_m: Sequence[float] = (4.5,),
    *,
    skew: float = 0.0,
    abreast: int = 1,
    damaged: float = 0.4,
    hidden_joints: float = 0.0,
    loops: int = 0,
    concrete_m: tuple[float, float] | None = None,
    lane_width_m: float = 3.6,
) -> Road:
    """Slabs whose lengths repeat `spacing_m`, on the stretch `concrete_m` of a sound asphalt lane, or on all of it.

    `damaged` and `hidden_joints` are shares of the slabs and the cross joints. `loops` are sawn for detectors.

    >>> slab_road(1, 18, damaged=0).paving.slabs["from_m"].tolist()
    [0.0, 4.5, 9.0, 13.5]
    """
    rng, (from_m, to_m), half = np.random.default_rng(seed), concrete_m or (0, length_m), lane_width_m / 2
    joints, lengths = [float(from_m)], cycle(spacing_m)
    while (following := joints[-1] + next(lengths)) <= to_m + 1e-6:
        joints.append(following)
    sides = np.linspace(-half, half - JOINT_INSET_M, abreast + 1)

    def drawn(points: Sequence[Sequence[float]] | np.ndarray) -> np.ndarray:
        """From (along, across), with cross joints square, to the picture's axes."""
        along, across = np.transpose(points)
        return np.column_stack([across, -(along + skew * across)])

    def sawn(*points: Sequence[float], width_mm: float = 12) -> DrawnCrack:
        return crack_along(rng, drawn(points), width_mm, wander=0, ragged=0.5)

    along = np.linspace(from_m, to_m, int(to_m - from_m) + 2)
    cuts = [sawn(*np.column_stack([along, side + SWAY_M * np.sin(along / 3)])) for side in sides[1:]]
    cuts += [sawn((at, -half), (at, half)) for at in joints if rng.random() >= hidden_joints]
    features, patches, rows = [], [], []
    for (start, end), (left, right) in product(pairwise(joints), pairwise(sides)):
        corner, size, distress = np.array([start, left]), np.array([end - start, right - left]), "none"
        if loops and rng.random() < 0.3:
            loops, box = loops - 1, corner + size * [(0.3, 0.25), (0.7, 0.25), (0.7, 0.75), (0.3, 0.75), (0.3, 0)]
            cuts += [sawn(*side, width_mm=9) for side in pairwise(box)]
        elif rng.random() < damaged:
            name = str(rng.choice([*PATTERNS, *PATCH_SIDES_M]))
            if name in PATCH_SIDES_M:
                low = corner + (size - PATCH_SIDES_M[name]) * rng.uniform(0.25, 0.75, 2)
                patches.append(
                    shapely.Polygon(drawn(low + np.multiply(PATCH_SIDES_M[name], [(0, 0), (0, 1), (1, 1), (1, 0)])))
                )
                distress = name
            else:
                medium = int(rng.random() < 0.5)
                for path in _paths(PATTERNS[name][0], rng):
                    crack = crack_along(rng, drawn(corner + size * path), rng.uniform(*SLAB_CRACK_MM["LM"[medium]]))
                    features.append(Feature(name, "LM"[medium], shapely.LineString(crack.points_m), [crack]))
                distress = str(PATTERNS[name][1 + medium])
        rows.append((start, end, left, right, distress))
    slabs = pd.DataFrame(rows, columns=["from_m", "to_m", "left_m", "right_m", "distresses"])
    return Road(seed, length_m, lane_width_m, tuple(features), Paving(from_m, to_m, cuts, patches, slabs))


def _paths(pattern: list[list[tuple[float, float]]], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Mirrored at random, with the ends that are not on a joint moved a little."""
    mirrored = rng.random(2) < 0.5
    for points in map(np.array, pattern):
        moved = points + rng.uniform(-0.05, 0.05, points.shape) * (points % 1 > 0)
        yield np.where(mirrored, 1 - moved, moved)


def slab_pci(slabs: pd.DataFrame, from_m: float, to_m: float) -> float:
    """The true score of the slabs whose middles lie in a stretch, as one sample unit."""
    own = slabs[((slabs["from_m"] + slabs["to_m"]) / 2).between(from_m, to_m, "right")]
    counts = own["distresses"].value_counts().drop("none", errors="ignore")
    rows = pd.DataFrame([name.split() for name in counts.index], columns=["distress", "severity"])
    sheet = score_quantities(rows.assign(unit=0, quantity=counts.to_numpy()), pd.Series([len(own)]))
    return float(sheet.scores["pci"].iloc[0])
