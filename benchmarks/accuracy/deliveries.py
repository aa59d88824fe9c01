"""One synthetic road driven in several ways, from pictures to tables: each should give the same answer.

python benchmarks/accuracy/deliveries.py [--seed N] [--mm-per-px 2] [--dnit FOLDER --mosaic FILE.png]

FOLDER holds `images/` and `split.csv` of the DNIT set, whose `test` frames are consecutive and face forward.
"""

import argparse
import secrets
import shutil
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from crackkit import ingest
from crackkit.frames.reading import read_frame
from crackkit.locate.plan import plan_survey
from crackkit.sources.source import Source
from crackkit.synthetic.drive import write_survey
from crackkit.synthetic.road import cracked_road

UNIT_M = 60
CONDITIONS = ["good", "fair", "poor"]
DRIVES = {
    "abutting": {},
    "30 % overlap and a stop": {"overlap": 0.3, "stop_at_m": 50},
    "the same, no positions": {"overlap": 0.3, "stop_at_m": 50, "positions": False},
    "two cameras": {"cameras": 2},
    "reverse": {"reverse": True},
}
# The set states no calibration. This one takes the lane between its markings to be 3.5 m and frames to be 5 m apart.
DNIT_RIG = """
[camera]
ground_points = [[20, 620, -1.75, 7.1], [1033, 620, 1.75, 7.1], [345, 200, -1.75, 16.7], [777, 200, 1.75, 16.7]]
lane_width_m = 3.5
"""


def drive_each_way(scratch: Path, seed: int, mm_per_px: float) -> None:
    road = cracked_road(seed, UNIT_M * len(CONDITIONS), CONDITIONS)
    rows, scores = {}, {}
    for number, (name, drive) in enumerate(DRIVES.items()):
        store = scratch / f"store{number}"
        ingest(write_survey(road, scratch / f"drive{number}", mm_per_px=mm_per_px, **drive), store)
        cracks, units = (pd.read_parquet(store / "current" / table) for table in ("cracks", "units"))
        in_net = cracks.kind.isin(["alligator", "block"])
        scores[name] = units.sort_values("from_m").crack_pci.to_numpy()
        rows[name] = {
            "lone cracks": (~in_net).sum(),
            "of 0.5 m or more": (~in_net & (cracks.length_m >= 0.5)).sum(),
            "nets": in_net.sum(),
            "length m": cracks.length_m.sum(),
            "error %": 100 * (cracks.length_m.sum() / road.crack_length_m() - 1),
            "unit scores": scores[name].round(1),
        }
    print(pd.DataFrame(rows).T.infer_objects().round(2).to_string())
    nets = sum(feature.kind in ("alligator", "block") for feature in road.features)
    truth = [round(road.crack_pci(start, start + UNIT_M), 1) for start in range(0, int(road.length_m), UNIT_M)]
    print(f"Seed {seed}, truth: {len(road.features) - nets} lone, {nets} nets, {road.crack_length_m():.1f} m, {truth}")
    print(f"Widest spread of a unit's score between drives: {np.ptp(list(scores.values()), axis=0).max():.2f}")


def rectify_dnit(scratch: Path, dnit: Path, mosaic: Path | None) -> None:
    folder = scratch / "dnit"
    folder.mkdir()
    stems = pd.read_csv(dnit / "split.csv").query("split == 'test'").stem
    table = pd.DataFrame({"image": stems + ".jpg", "chainage_m": stems.str.rsplit("_", n=1).str[1]})
    for image in table.image:
        shutil.copy(dnit / "images" / image, folder)
    table.to_csv(folder / "frames.csv", index=False)
    (folder / "survey.toml").write_text(DNIT_RIG)
    print(ingest(folder, scratch / "store"))
    if mosaic:
        plan = plan_survey(folder)
        cv2.imwrite(
            str(mosaic), np.hstack([read_frame(Source(folder).read_one(image), plan.rig).grey for image in table.image])
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--mm-per-px", type=float, default=2.0)
    parser.add_argument("--dnit", type=Path, help="rectify these frames instead")
    parser.add_argument("--mosaic", type=Path, help="where to draw the rectified frames side by side")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.dnit:
            rectify_dnit(Path(folder), arguments.dnit, arguments.mosaic)
        else:
            drive_each_way(Path(folder), arguments.seed, arguments.mm_per_px)
