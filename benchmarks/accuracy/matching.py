"""The share of frames put on the right street, on random drives round a network with 3 m of GPS noise.

python benchmarks/accuracy/matching.py bubenec_streets.geojson
"""

import argparse
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from scipy.ndimage import gaussian_filter1d

from crackkit.locate.placement import place_frames
from crackkit.locate.plan import plan_survey
from crackkit.locate.roads.files import read_network
from crackkit.locate.roads.matching import match_drive
from crackkit.locate.roads.segments import RoadEdges

NOISE_M, LANE_OFFSET_M, FRAME_M, DRIVE_M = 3.0, 1.5, 2.0, 4000.0
# Whether the wheel's distance is logged, and over how many frames the noise is correlated.
CASES = {"wheel and GPS": (True, 0), "GPS alone": (False, 0), "wheel, drifting GPS": (True, 25)}


def random_drive(rng: np.random.Generator, lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Points 0.1 m apart along streets joined end to end, turning round only at dead ends, and the street of each."""
    ways = defaultdict(list)
    for street, line in enumerate(lines):
        points = shapely.get_coordinates(shapely.line_interpolate_point(line, np.arange(0.05, line.length, 0.1)))
        start, end = (tuple(point) for point in shapely.get_coordinates(line)[[0, -1]].round(1))
        ways[start].append((street, points, end))
        ways[end].append((street, points[::-1], start))
    here, street, legs = list(ways)[rng.integers(len(ways))], -1, []
    while sum(len(points) for _, points in legs) < DRIVE_M / 0.1:
        onward = [way for way in ways[here] if way[0] != street] or ways[here]
        street, points, here = onward[rng.integers(len(onward))]
        legs.append((street, points))
    return np.vstack([points for _, points in legs]), np.concatenate(
        [[street] * len(points) for street, points in legs]
    )


def frames_of(centre: np.ndarray, streets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's trailing edge, for a vehicle that keeps right and rounds corners, and the street at its middle."""
    path = gaussian_filter1d(centre @ [1, 1j], 25, mode="nearest")
    path = gaussian_filter1d(path - 1j * LANE_OFFSET_M * np.exp(1j * np.angle(np.gradient(path))), 15, mode="nearest")
    driven = np.concatenate([[0], np.cumsum(np.abs(np.diff(path)))])
    edges = np.arange(10, driven[-1] - 10, FRAME_M)
    return np.interp(edges, driven, path), streets[np.searchsorted(driven, edges + FRAME_M / 2)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("centrelines", type=Path)
    parser.add_argument("--drives", type=int, default=10)
    arguments = parser.parse_args()
    network = read_network(arguments.centrelines)
    segments = RoadEdges.near(network, shapely.get_coordinates(network.lines["geometry"]))
    lines, routes = (
        shapely.transform(network.lines["geometry"].to_numpy(), segments.to_plane),
        network.lines["route"].to_numpy(),
    )
    rng, results = np.random.default_rng(), []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for _ in range(arguments.drives):
            points, streets = frames_of(*random_drive(rng, lines))
            images = [f"{number}.jpg" for number in range(len(points))]
            for stale in folder.glob("*.jpg"):
                stale.unlink()
            for image in images:
                (folder / image).touch()
            for case, (wheel, correlated) in CASES.items():
                noise = rng.normal(size=(len(points), 2))
                noise = gaussian_filter1d(noise, correlated, axis=0) if correlated else noise
                fixes = points + noise * NOISE_M / noise.std() @ [1, 1j]
                log = pd.DataFrame({"image": images})
                log["longitude"], log["latitude"] = segments.plane(fixes.real, fixes.imag, inverse=True)
                if wheel:
                    log["chainage_m"] = 1.005 * FRAME_M * log.index
                log.to_csv(folder / "frames.csv", index=False)
                # Rejected frames are placed as others are, and need no pictures.
                read = log[["image"]].assign(
                    status="rejected", reason="", width_m=np.nan, length_m=np.nan, signature=None
                )
                placement = place_frames(plan_survey(folder, mm_per_px=2), read)
                passes = match_drive(placement.track, network, "drive")
                middles = placement.frames["along_m"] + FRAME_M / 2
                matched = np.array([one.route for one in passes])[
                    np.searchsorted([one.along_m[0] for one in passes], middles) - 1
                ]
                nearest = shapely.STRtree(lines).nearest(shapely.points(fixes.real, fixes.imag))
                results.append((case, np.mean(matched == routes[streets]), np.mean(routes[nearest] == routes[streets])))
    table = pd.DataFrame(results, columns=["case", "matched", "nearest"]).groupby("case", sort=False)
    summary = 100 * table.agg(
        right=("matched", "mean"), worst_drive=("matched", "min"), nearest_line=("nearest", "mean")
    )
    print(f"{arguments.drives} drives of {DRIVE_M / 1000:g} km; % of frames on the right street\n{summary.round(2)}")


if __name__ == "__main__":
    main()
