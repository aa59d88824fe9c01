"""Film a real road, and compare the video's results with those of its still frames.

python benchmarks/accuracy/video.py DATA/dsps_sequence/images [--keep DIR]
"""

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from crackkit import ingest, open_store
from crackkit.frames.decoding import read_grey
from crackkit.sources.listing import find_images
from crackkit.synthetic.filming import write_gpx, write_video

MM_PER_PX, ROWS, STILL_ROWS, GPS_NOISE_M = 4, 1080, 2011, 1.5
SETTINGS = f'route = "A1"\nsurface = "asphalt"\n[camera]\nmm_per_px = {MM_PER_PX}\n'


def drive(length_m: float) -> tuple[np.ndarray, np.ndarray]:
    """Seconds and metres of each frame: off from rest, a stop of five seconds, and off again."""
    seconds = np.arange(0, 120, 1 / 30)
    speed = np.interp(seconds, [0, 1, 7, 12, 17, 22, 28], [0, 0, 12, 12, 0, 0, 13])
    driven = np.cumsum(speed) / 30
    count = np.searchsorted(driven, length_m) + 1
    return seconds[:count], driven[:count].clip(max=length_m)


def filmed(road: np.ndarray, seconds: np.ndarray, driven: np.ndarray) -> Iterator[tuple[float, np.ndarray]]:
    """Every third frame is jolted, and so blurred."""
    for number, (at, at_m) in enumerate(zip(seconds, driven, strict=True)):
        foot = len(road) - round(at_m * 1000 / MM_PER_PX)
        grey = road[foot - ROWS : foot]
        yield (
            at,
            cv2.blur(grey, (1, 3))
            if number % 3 == 1 and at_m > 0 and driven[number] - driven[number - 1] < 0.2
            else grey,
        )


def main(frames: Path, keep: Path | None) -> None:
    road, rows = np.vstack([read_grey(path) for path in find_images(frames)[::-1]]), {}
    seconds, driven = drive((len(road) - ROWS) * MM_PER_PX / 1000)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(keep or scratch)
        shutil.copytree(frames, folder / "stills", copy_function=shutil.copyfile)
        write_video(folder / "pictures alone/drive.mp4", filmed(road, seconds, driven), crf="20")
        shutil.copytree(folder / "pictures alone", folder / "GPX")
        write_gpx(folder / "GPX/drive.gpx", seconds[::30], driven[::30], GPS_NOISE_M)
        (folder / "stills cut afresh").mkdir()  # no video at all: this shows what the framing alone changes
        for number, foot in enumerate([*range(len(road), STILL_ROWS, -1500), STILL_ROWS]):
            cv2.imwrite(str(folder / f"stills cut afresh/{number}.png"), road[foot - STILL_ROWS : foot])
        for name in ("stills", "pictures alone", "GPX", "stills cut afresh"):
            (folder / name / "survey.toml").write_text(SETTINGS)
            ingest(folder / name, folder / f"{name} store")
            store = open_store(folder / f"{name} store")
            rows[name] = store["runs"][["frames", "frames_rejected", "length_km", "crack_length_m"]].iloc[0].to_dict()
            for column in ("pci", "crack_pci"):
                rows[name][column] = store.sql("FROM units ORDER BY from_m")[column].tolist()
    print(pd.DataFrame(rows).T.to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path)
    parser.add_argument("--keep", type=Path)
    main(**vars(parser.parse_args()))
