"""Tables 5, 7 and 9 of Fan et al. 2022, made again with the paper's recipe and printed beside its figures.

    python benchmarks/models/paper.py DATA WORK [RUN ...]

Models are trained into WORK, and those already there are used as they are. Naming runs trains those and stops, so
that several can share a GPU.
"""

import shutil
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from crackkit import Scale
from crackkit.detect.detector import load_detector
from crackkit.measure import measure_frame
from crackkit.training.datasets import read_set
from crackkit.training.evaluate import evaluate, judge
from crackkit.training.train import train

# Name: the sets trained on, and the branches.
RUNS = {f"cfd{branches}": (["cfd"], branches) for branches in range(1, 6)} | {
    "cracksc": (["cracksc"], 3),
    "hybrid": (["cfd", "cracksc"], 3),
    "random": (["cfd"], 2),
}
PUBLISHED_TABLE_5 = {1: 0.8716, 2: 0.9563, 3: 0.9465, 4: 0.9436, 5: 0.9352}
PUBLISHED_TABLE_7 = {"cfd3": (0.9465, 0.5139), "cracksc": (np.nan, np.nan), "hybrid": (0.9369, 0.9131)}
PUBLISHED_TABLE_9 = {"crack_length_m": 3.9, "max_width_mm": 20, "mask_width_mm": 23, "mask_area_m2": 22}


def lay_out(run: str, data: Path, folder: Path) -> Path:
    """The run's sets. `random` deals CFD's pictures into splits of the usual sizes; nothing is chosen by its score."""
    for name in RUNS[run][0]:
        shutil.copytree(data / name, folder / run / name, copy_function=shutil.copyfile)
    if run == "random":
        split = pd.read_csv(data / "cfd/split.csv", dtype=str)
        split["split"] = np.random.default_rng(0).permutation(split["split"].to_numpy())
        split.to_csv(folder / run / "cfd/split.csv", index=False)
    return folder / run


def measurement_errors(model: Path | str, data: Path) -> pd.Series:
    """Mean per cent by which a predicted mask's measures differ from its label's."""
    detector, errors = load_detector(model), []
    for example in read_set(data / "cfd", ("test",)):
        found, true = (
            pd.Series(measure_frame(mask.astype(np.uint8) * 255, Scale(1, 1)).totals, dtype=float)
            for mask in (judge(detector, example).cracks, example.cracked)
        )
        errors.append((100 * (found / true - 1).abs())[list(PUBLISHED_TABLE_9)].fillna(100))
    return pd.DataFrame(errors).mean()


def main(data: Path, work: Path, only: list[str], scratch: Path) -> None:
    models = {run: work / f"{run}.safetensors" for run in RUNS}
    sets = {run: lay_out(run, data, scratch) for run in only or RUNS}
    for run, folder in sets.items():
        if not models[run].exists():
            print(train(folder, models[run], recipe="paper", branches=RUNS[run][1]))
    if only:
        return

    @cache
    def scores(run: str, folder: Path) -> pd.Series:
        return evaluate(folder, model=models[run]).iloc[0][["precision", "recall", "pixel_f1"]]

    five = pd.DataFrame({branches: scores(f"cfd{branches}", data / "cfd") for branches in PUBLISHED_TABLE_5}).T
    print("Table 5, by branches", five.assign(published=pd.Series(PUBLISHED_TABLE_5)).round(4), sep="\n")
    print("Random split, 2 branches", scores("random", sets["random"]).round(4).to_dict())
    tested = ("cfd", "cracktree200")
    seven = pd.DataFrame({run: {n: scores(run, data / n).pixel_f1 for n in tested} for run in PUBLISHED_TABLE_7}).T
    seven[["published_cfd", "published_cracktree200"]] = list(PUBLISHED_TABLE_7.values())
    print("Table 7, pixel F1 by training set", seven.round(4).to_string(), sep="\n")
    nine = {"paper recipe": measurement_errors(models["cfd2"], data), "cfd": measurement_errors("cfd", data)}
    print("Table 9, mean error %", pd.DataFrame(nine | {"published": PUBLISHED_TABLE_9}).round(1), sep="\n")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:], Path(temporary))
