"""Slabs, their distresses and their scores on drawn concrete; and surfaces and joints on real frames.

python benchmarks/accuracy/concrete.py [--data DATA] [--seed N] [--model MODEL]
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

import crackkit
from crackkit.assemble.areas import outlines_table
from crackkit.assemble.joints import cross_joints, marks_of
from crackkit.detect.detector import load_detector
from crackkit.locate.plan import plan_survey
from crackkit.measure.results import frames_table, process_frame
from crackkit.sources.source import Source
from crackkit.synthetic.drive import write_survey
from crackkit.synthetic.road import Road
from crackkit.synthetic.slabs import slab_pci, slab_road

# How each road is laid, and how it is driven. None states its surface.
ROADS = {
    "4.5 m": ({"spacing_m": [4.5], "loops": 2}, {"overlap": 0.2, "stop_at_m": 40}),
    "6 m, skewed": ({"spacing_m": [6], "skew": 1 / 6, "hidden_joints": 0.08}, {"overlap": 0.3, "stop_at_m": 90}),
    "12-13-19-18 ft": ({"spacing_m": [3.66, 3.96, 5.79, 5.49], "skew": -1 / 6}, {"overlap": 0.1, "reverse": True}),
    "4 m, two cameras": (
        {"spacing_m": [4], "hidden_joints": 0.08, "concrete_m": (9, 169)},
        {"cameras": 2, "mm_per_px": 2},
    ),
    "3 m, two abreast": ({"spacing_m": [3], "abreast": 2, "lane_width_m": 4.4}, {"overlap": 0.2, "stop_at_m": 20}),
    "8 m": ({"spacing_m": [8], "damaged": 0.6}, {"overlap": 0.15, "mm_per_px": 4, "frame_length_m": 5}),
}
LENGTH_M, SAME_SLAB = 180, 0.7
# Model-labelled: where joints cross the middle column and the middle row of the real concrete test frames, in pixels.
TEST_JOINTS = {"CPVD_06": ([1024], [1650]), "CPVD_15": ([50], [1694]), "CPVD_21": ([1067], [1646])}
REAL_MM_PER_PX, SAME_JOINT_M = 2.3, 0.1


def against_truth(road: Road, store: Path) -> dict[str, float]:
    assert road.paving
    reader, true = crackkit.open_store(store), road.paving.slabs
    found, units = reader["slabs"], reader["units"].query("surface == 'concrete'")
    shapes = shapely.from_wkb(found["road_geometry"].to_numpy())
    middles = shapely.get_coordinates(shapely.centroid(shapes))
    wanted = np.column_stack([true.from_m + true.to_m, true.left_m + true.right_m]) / 2
    apart = np.linalg.norm(wanted[:, None] - middles, axis=2)
    match = found.iloc[apart.argmin(axis=1)].set_axis(true.index)
    area_m2 = (true.to_m - true.from_m) * (true.right_m - true.left_m)
    same = (apart.min(axis=1) < 1) & (match.area_m2 / area_m2).between(SAME_SLAB, 1 / SAME_SLAB)
    right = same & (match.distresses == true.distresses)
    for row in true.assign(found=match.distresses.where(same))[~right].itertuples():
        print(f"  at {row.from_m:.0f} m: {row.distresses} was given as {row.found}")
    errors = [abs(unit.pci - slab_pci(true, unit.from_m, unit.to_m)) for unit in units.itertuples()]
    return {
        "slabs": len(true),
        "found": same.sum(),
        "false": len(found) - same.sum(),
        "right": right.sum(),
        "units": len(units),
        "fewest slabs": units.slabs.min(),
        "most slabs": units.slabs.max(),
        "worst pci error": np.max(errors),
    }


def drawn(seed: int, model: str, scratch: Path) -> pd.DataFrame:
    rows = {}
    for number, (name, (laid, driven)) in enumerate(ROADS.items()):
        road = slab_road(seed + number, LENGTH_M, **laid)
        folder = write_survey(road, scratch / f"survey{number}", **{"mm_per_px": 3, **driven})
        crackkit.ingest(folder, scratch / f"store{number}", model=model)
        print(name)
        rows[name] = against_truth(road, scratch / f"store{number}")
    return pd.DataFrame(rows).T


def real(data: Path, model: str) -> None:
    folder, detector = data / "nha12d_down/images", load_detector(model)
    plan = plan_survey(folder, mm_per_px=REAL_MM_PER_PX)
    results = {
        Path(p.name).stem: process_frame(p, plan.rig, "", detector) for p in Source(folder).read(plan.frames.image)
    }
    print(
        pd.crosstab(pd.Series([name[:2] for name in results]), pd.Series([r.row["surface"] for r in results.values()]))
    )
    for name, labelled in TEST_JOINTS.items():
        row, outlines = results[name].row, outlines_table(frames_table([results[name]]))
        areas = outlines.geometry[outlines.area == crackkit.labels.Class.JOINT].to_numpy()
        middle = np.array([row["width_m"], row["length_m"]]) / 2
        # One picture is too short to follow a joint along the road, so it is turned, to find those as the others.
        for way, axes, true_px in zip(("across", "along"), ([1, 0], [0, 1]), labelled, strict=True):
            placed = shapely.transform(areas, lambda xy, axes=axes, middle=middle: (xy - middle)[:, axes])
            joints = cross_joints(marks_of(areas[:0], placed), 2 * middle[axes[1]]).query("sure")
            found_m, true_m = joints.along_m.to_numpy() + middle[axes[0]], np.multiply(true_px, REAL_MM_PER_PX / 1000)
            hits = (abs(found_m[:, None] - true_m) < SAME_JOINT_M).any(axis=0).sum()
            print(f"{name}, {way}: {hits} of {len(true_m)} found, {len(found_m) - hits} false")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder that holds nha12d_down; then only real frames are tried")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--model", default="survey")
    given = parser.parse_args()
    if given.data:
        real(given.data, given.model)
    else:
        with tempfile.TemporaryDirectory() as temporary:
            print(drawn(given.seed, given.model, Path(temporary)).to_string(float_format="%.3g"))
