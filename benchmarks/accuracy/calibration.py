"""Calibrate drawn forward cameras whose geometry is known, and measure lengths on the road with the result.

python benchmarks/accuracy/calibration.py [--seed 0] [--cameras 12] [--keep DIR]
"""

import argparse
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from crackkit import CrackkitError, calibrate, check_survey
from crackkit.frames.projection import Projection
from crackkit.synthetic.filming import ForwardCamera, marked_lane, write_gpx, write_video
from crackkit.synthetic.road import cracked_road

MM_PER_PX, SPEED_M_S, SECONDS, GPS_NOISE_M = 4, 10, 10, 1.0


def film(camera: ForwardCamera, ground: np.ndarray, folder: Path, stills: bool, rng: np.random.Generator) -> None:
    """Stills are 2 m apart, with chainage. A video has a GPS log."""

    def view(at_m: float) -> np.ndarray:
        return cv2.add(camera.view(ground, MM_PER_PX, at_m), rng.integers(0, 4, camera.shape, np.uint8))

    folder.mkdir()
    if stills:
        for number in range(12):
            cv2.imwrite(str(folder / f"{number}.jpg"), view(2 * number))
        (folder / "survey.toml").write_text("[camera]\nspacing_m = 2")
    else:
        write_video(folder / "drive.mp4", ((at, view(SPEED_M_S * at)) for at in np.arange(0, SECONDS, 0.1)))
        write_gpx(
            folder / "drive.gpx", seconds := np.arange(-20.0, SECONDS + 20), SPEED_M_S * seconds + 200, GPS_NOISE_M
        )


def length_errors(camera: ForwardCamera, view: Projection, lane_m: float) -> dict[str, float]:
    """Per cent, of short lines that lie all over the strip that is scored."""
    true, found = (
        camera.ground[0] + 1j * camera.ground[1],
        view.ground(np.add(*np.ix_(1j * np.arange(camera.shape[0]), np.arange(camera.shape[1])))),
    )
    near, far = view.camera.strip_m or (0, 0)
    scored, errors = (abs(true.real) < lane_m / 2) & (found.imag > near) & (found.imag < far), {}
    for name, axis in {"along": 0, "across": 1}.items():
        lengths = [abs(np.gradient(ground, axis=axis))[scored] for ground in (found, true)]
        area = abs(np.gradient(true, axis=0) * np.gradient(true, axis=1))[scored]
        errors[name] = 100 * (np.average(lengths[0] / lengths[1], weights=area) - 1)
        errors[f"{name} worst"] = 100 * np.quantile(abs(lengths[0] / lengths[1] - 1), 0.95)
    return errors


def main(seed: int, cameras: int, keep: Path | None) -> None:
    rng, road, rows = np.random.default_rng(seed), cracked_road(seed, 140, "fair"), []
    ground = marked_lane(road, MM_PER_PX)
    with tempfile.TemporaryDirectory() as scratch:
        for number in range(cameras):
            fisheye, stills, folder = number % 2 == 1, number % 3 == 2, Path(keep or scratch, str(number))
            pose = rng.uniform([1.2, 5, -4, -0.4, 620], [2.4, 30, 4, 0.4, 800 if fisheye else 1300])
            film(camera := ForwardCamera((720, 1280), *pose, fisheye), ground, folder, stills, rng)
            row = {"fisheye": fisheye, "stills": stills, "height": pose[0], "pitch": pose[1], "focal": pose[4]}
            try:
                made = calibrate(folder, folder.with_suffix(".toml"), lane_width_m=road.lane_width_m, height_m=pose[0])
                row |= length_errors(camera, Projection(found := made.rig.cameras[""], camera.shape), road.lane_width_m)
                row |= {"distortion": found.distortion, "refused": len(check_survey(folder, rig=made.profile).problems)}
            except CrackkitError as error:
                print(error)
            rows.append(row)
    print(pd.DataFrame(rows).round(2).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cameras", type=int, default=12)
    parser.add_argument("--keep", type=Path)
    main(**vars(parser.parse_args()))
