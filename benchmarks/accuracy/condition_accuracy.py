"""`crack_pci` from images against the PCI of the truth, on synthetic roads from good to very poor.

python benchmarks/accuracy/condition_accuracy.py [--units 4] [--mm-per-px 2] [--seed N]
"""

import argparse
import secrets
import tempfile
from pathlib import Path

import pandas as pd

from crackkit import ingest
from crackkit.synthetic.drive import write_survey
from crackkit.synthetic.road import CONDITIONS, cracked_road

UNIT_M = 60


def compare(folder: Path, units: int, mm_per_px: float, seed: int) -> None:
    conditions = [condition for condition in CONDITIONS for _ in range(units)]
    road = cracked_road(seed, UNIT_M * len(conditions), conditions)
    ingest(write_survey(road, folder / "survey", mm_per_px=mm_per_px), folder / "store")
    found, distresses = (pd.read_parquet(folder / "store/current" / name) for name in ("units", "distresses"))
    extents = list(zip(found["from_m"], found["to_m"], strict=True))
    found = found.assign(condition=conditions, truth=[road.crack_pci(*extent) for extent in extents])
    found["error"] = (found["crack_pci"] - found["truth"]).abs()
    drawn = pd.concat(road.distresses(*extent) for extent in extents)
    quantities = {"truth": drawn, "found": distresses}
    print(
        pd.DataFrame(
            {name: rows.groupby(["distress", "severity"])["quantity"].sum() for name, rows in quantities.items()}
        )
        .fillna(0)
        .round(1)
    )
    print(found.groupby("condition", sort=False)[["truth", "crack_pci", "error"]].mean().round(1))
    errors = found["error"].to_numpy()
    print(f"Seed {seed}, {len(found)} units: mean error {errors.mean():.2f}, worst {errors.max():.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--units", type=int, default=4, help="of each condition")
    parser.add_argument("--mm-per-px", type=float, default=2.0)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    with tempfile.TemporaryDirectory() as scratch:
        compare(Path(scratch), **vars(parser.parse_args()))
