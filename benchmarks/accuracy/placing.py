"""How often real pictures are rejected or taken to overlap, and how planning and placing grow with a survey.

python benchmarks/accuracy/placing.py DATA    (a folder of sets, each with images/)
"""

import argparse
import tempfile
import time
from itertools import combinations
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from crackkit.check import check_survey
from crackkit.errors import FrameRejected
from crackkit.frames.decoding import read_grey
from crackkit.frames.quality import finest_crack_mm
from crackkit.frames.signature import ROWS, WHOLE, Signature, advance, grain_of
from crackkit.locate.placement import place_frames
from crackkit.locate.plan import plan_survey
from crackkit.scale import Scale
from crackkit.sources.listing import find_images

CHANGES = {
    "as they are": lambda grey: grey,
    "grey halved": lambda grey: grey // 2,
    "light doubled": lambda grey: cv2.convertScaleAbs(grey, alpha=2 ** (1 / 2.2)),
    "grey doubled": lambda grey: cv2.add(grey, grey),
    "contrast halved": lambda grey: cv2.convertScaleAbs(grey, alpha=0.5, beta=grey.mean() / 2),
    "equalised": cv2.equalizeHist,
    "blurred 1.5 px": lambda grey: cv2.GaussianBlur(grey, (0, 0), 1.5),
    "blurred 5 px, noise 3": lambda grey: cv2.convertScaleAbs(
        cv2.GaussianBlur(grey, (0, 0), 5) + np.random.default_rng(0).normal(0, 3, grey.shape)
    ),
    "blurred 3 px": lambda grey: cv2.GaussianBlur(grey, (0, 0), 3),
}


def is_rejected(grey: np.ndarray) -> bool:
    try:
        finest_crack_mm(grey, Scale(2, 2))
    except FrameRejected:
        return True
    return False


def judge_set(folder: Path) -> dict[str, int]:
    pictures = [read_grey(path) for path in find_images(folder)]
    rejected = {name: sum(is_rejected(change(grey)) for grey in pictures) for name, change in CHANGES.items()}
    steps = [advance(*pair) for pair in combinations(map(grain_of, pictures[:100]), 2)]
    return {"pictures": len(pictures), **rejected, "pairs": len(steps), "matched": int(np.isfinite(steps).sum())}


def time_survey(folder: Path, frames: int) -> dict[str, float]:
    rng = np.random.default_rng(0)
    images = [f"{number // 1000}/{number:06}.jpg" for number in range(frames)]
    for number, image in enumerate(images):
        if number % 1000 == 0:
            (picture := folder / image).parent.mkdir(parents=True)
            cv2.imwrite(str(picture), rng.integers(60, 180, (200, 360), np.uint8))
        else:
            (folder / image).hardlink_to(picture)
    chainage = np.arange(frames) * 1.9
    table = {"image": images, "chainage_m": chainage, "latitude": 45 + chainage / 111_132, "longitude": 14}
    pd.DataFrame(table).to_csv(folder / "frames.csv", index=False)
    signatures = [Signature(WHOLE, rng.integers(0, 2**64, ROWS, np.uint64)).to_bytes() for _ in images]
    read = pd.DataFrame({"image": images, "status": "ok", "reason": None, "width_m": 3.6, "length_m": 2})
    read["signature"] = signatures

    clock = [time.process_time()]
    plan = plan_survey(folder, mm_per_px=10)
    clock.append(time.process_time())
    place_frames(plan, read)
    clock.append(time.process_time())
    check_survey(folder, mm_per_px=10)
    clock.append(time.process_time())
    plan.frames["chainage_m"] = np.nan
    place_frames(plan, read)
    clock.append(time.process_time())
    return dict(zip(["plan", "place", "check", "place by pictures"], np.diff(clock), strict=True))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    sets = sorted(parser.parse_args().data.glob("*/images"))
    print(pd.DataFrame({folder.parent.name: judge_set(folder) for folder in sets}).T.to_string())
    with tempfile.TemporaryDirectory() as scratch:
        seconds = pd.DataFrame({count: time_survey(Path(scratch, str(count)), count) for count in (10_000, 100_000)})
    print("CPU seconds", seconds.assign(ratio=seconds[100_000] / seconds[10_000]).round(1), sep="\n")
