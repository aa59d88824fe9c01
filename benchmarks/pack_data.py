"""Copy the train and val splits, small enough to take to a GPU machine: grey, with the heavier sets compressed again.

python benchmarks/pack_data.py DATA OUT
"""

import shutil
import sys
from pathlib import Path

import cv2

from crackkit.survey.images import read_grey
from crackkit.training.datasets import find_sets

JPEG_QUALITY = {
    "paveseg": 42,
    "crack500": 35,
    "deepcrack": 60,
    "shadowcrack": 80,
    "dnit": 55,
    "aiglern": 80,
    "cracksc": 80,
    "nha12d_forward": 70,
}


def pack(data: Path, out: Path) -> None:
    for name, folder in find_sets(data).items():
        rows = (folder / "split.csv").read_text().splitlines()
        rows = [row for row in rows if not row.endswith(",test")]
        if len(rows) == 1:
            continue
        stems = {row.split(",")[0] for row in rows}
        for source in (path for part in ("images", "masks", "class_masks") for path in folder.glob(f"{part}/*")):
            if source.stem in stems:
                target = out / source.relative_to(data)
                target.parent.mkdir(parents=True, exist_ok=True)
                if source.parent.name == "images" and name in JPEG_QUALITY:
                    settings = [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY[name], cv2.IMWRITE_JPEG_OPTIMIZE, 1]
                    cv2.imwrite(str(target.with_suffix(".jpg")), read_grey(source), settings)
                else:
                    shutil.copyfile(source, target)
        (out / name / "split.csv").write_text("\n".join(rows))


if __name__ == "__main__":
    pack(Path(sys.argv[1]), Path(sys.argv[2]))
