"""Copy the train and val splits, small enough to take to a GPU machine: grey, with large files compressed again.

python benchmarks/pack_data.py DATA OUT
"""

import shutil
import sys
from pathlib import Path

import cv2

from crackkit.frames.decoding import read_grey
from crackkit.training.datasets import find_sets

JPEG = [cv2.IMWRITE_JPEG_QUALITY, 84, cv2.IMWRITE_JPEG_OPTIMIZE, 1]
# A file that shrinks by less than this is not worth the loss.
WORTH = 0.7


def pack(data: Path, out: Path) -> None:
    for name, folder in find_sets(data).items():
        if not (folder / "split.csv").exists():
            continue
        rows = [row for row in (folder / "split.csv").read_text().splitlines() if not row.endswith(",test")]
        stems = {row.split(",")[0] for row in rows}
        for source in (path for path in folder.glob("*/*") if path.stem in stems):
            target = out / source.relative_to(data)
            target.parent.mkdir(parents=True, exist_ok=True)
            smaller = cv2.imencode(".jpg", read_grey(source), JPEG)[1] if source.parent.name == "images" else None
            if smaller is not None and smaller.size < WORTH * source.stat().st_size:
                smaller.tofile(target.with_suffix(".jpg"))
            else:
                shutil.copyfile(source, target)
        (out / name / "split.csv").write_text("\n".join(rows))
        if (boxes := folder / "boxes.csv").exists():
            kept = [row for row in boxes.read_text().splitlines() if row.split(",")[0] in stems]
            (out / name / "boxes.csv").write_text("\n".join(kept))


if __name__ == "__main__":
    pack(Path(sys.argv[1]), Path(sys.argv[2]))
