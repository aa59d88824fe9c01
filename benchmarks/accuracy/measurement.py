"""Length, width and area against exact truth, beside the paper's pixel count and skan. New seeds on each run.

python benchmarks/accuracy/measurement.py DATA [CHECK ...] [--cases 10] [--seed N]

The checks are bands, junctions, ragged, grooves, light, nets, cfd, repeats, speed and joining.
DATA holds the sets nha12d_down, dsps and cfd. skan comes with `pip install -e ".[benchmarks]"`.
"""

import argparse
import itertools
import resource
import secrets
import time
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import shapely
import skan
from scipy.ndimage import distance_transform_edt
from skimage.morphology import skeletonize

from crackkit.assemble.joining import join_cracks
from crackkit.detect.detector import load_detector
from crackkit.frames.decoding import read_grey
from crackkit.measure import clean_mask, lines_table, measure_frame
from crackkit.scale import Scale
from crackkit.synthetic.cracks import crack_net, ragged_crack
from crackkit.synthetic.drawing import draw_cracks
from crackkit.synthetic.grooves import CAMERAS, SHAPES, draw_groove
from crackkit.synthetic.pavement import photograph
from crackkit.training.datasets import read_set

PIXEL, SURVEY, DRAWN = Scale(1, 1), Scale(2.3, 2.3), Scale(2, 2)
SEVERITY_LIMITS_MM = np.array([10, 75])


def by_crackkit(mask, scale):
    totals = measure_frame(mask, scale).totals
    return 1000 * totals["crack_length_m"], totals["mean_width_mm"], totals["max_width_mm"]


def by_pixel_count(mask, scale):
    skeleton = skeletonize(mask > 0)
    return from_skeleton(mask, scale, skeleton, skeleton.sum() * np.sqrt(np.prod(scale)))


def by_skan(mask, scale):
    skeleton = skeletonize(mask > 0, method="lee")
    return from_skeleton(mask, scale, skeleton, skan.Skeleton(skeleton, spacing=scale[::-1]).path_lengths().sum())


def from_skeleton(mask, scale, skeleton, length_mm):
    widest = 2 * distance_transform_edt(mask, scale[::-1])[skeleton].max()
    return length_mm, np.count_nonzero(mask) * np.prod(scale) / length_mm, widest


METHODS = {"crackkit": by_crackkit, "pixel count": by_pixel_count, "skan": by_skan}


def mask_errors(rng, cases):
    """For cases of (name, paths as complex millimetres, width, scale), drawn with square ends."""
    rows = []
    for name, paths, width, scale in cases:
        lines = shapely.MultiLineString([np.column_stack([path.real, path.imag]) for path in paths])
        shape = lines.buffer(width / 2, cap_style="flat")
        shapely.prepare(shape)
        bounds = np.reshape(shape.bounds, (2, 2)).T
        x, y = (np.arange(a - 9 - rng.random(), b + 9, step) for (a, b), step in zip(bounds, scale, strict=True))
        mask = shapely.contains_xy(shape, x, y[:, None]).astype(np.uint8) * 255
        for method, measure in METHODS.items():
            length, mean, widest = measure(mask, scale)
            rows.append((name, method, 100 * (length / lines.length - 1), mean - width, widest - width))
    errors = pd.DataFrame(rows, columns=["case", "method", "length %", "mean width px", "max width px"])
    return errors.set_index(["case", "method"]).abs().groupby(["case", "method"]).agg(["mean", "max"])


def bands(rng, data, cases):
    """Target: length 0.6 % on average and 2 % at worst; mean width 0.07 px on average."""

    def band(scale, swing):
        along = np.linspace(0, rng.uniform(250, 500), 300)
        path = along + 1j * swing * rng.uniform(0.5, 1) * np.sin(along / rng.uniform(25, 60) + rng.uniform(0, 7))
        name = f"{'winding' if swing else 'straight'} 1:{scale.down_mm}"
        return name, [path * np.exp(1j * rng.uniform(0, np.pi))], rng.uniform(3, 20), scale

    kinds = [(scale, swing) for scale in (PIXEL, Scale(1, 2)) for swing in (0, 20)]
    return mask_errors(rng, (band(*kind) for kind in kinds * 5 * cases))


def junctions(rng, data, cases):
    """Target: length within 2 %; maximum width within 1 px."""

    def junction(name):
        fork = np.radians(rng.uniform(30, 90))
        angles = np.array([0, fork, np.pi, np.pi + fork] if name == "X" else [np.pi, 0.67 * fork, -0.67 * fork])
        ends = 120 * np.exp(1j * (angles + rng.uniform(0, 7)))
        return name, [np.array([-1e-6 * end, end]) for end in ends], rng.uniform(3, 20), PIXEL

    return mask_errors(rng, map(junction, "XY" * 5 * cases))


def sound_asphalt(rng, data, shape):
    """Endless crack-free windows of survey frames that no model was trained on."""
    frames = [frame for frame in read_set(data / "nha12d_down", ("val", "test")) if frame.name.startswith("AP")]
    while True:
        frame = frames[rng.integers(len(frames))]
        top, left = rng.integers(0, np.subtract(frame.grey.shape, shape) + 1)
        window = np.s_[top : top + shape[0], left : left + shape[1]]
        if not frame.mask[window].any() and np.percentile(frame.grey[window], 1) > 30:
            yield frame.grey[window].astype(np.float32)


def as_jpeg(grey, quality):
    return cv2.imdecode(cv2.imencode(".jpg", grey, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_GRAYSCALE)


def detected(grey, scale, model="survey"):
    return clean_mask(load_detector(model).detect(grey, scale), scale)


def photographed(rng, road, cracks):
    """The blurred JPEG picture, and the mask of what was drawn."""
    darkness = rng.uniform(0.45, 0.75)
    mask = draw_cracks(road, [replace(crack, darkness=darkness) for crack in cracks], DRAWN, rng)
    return as_jpeg(photograph(road, rng, blur_px=rng.uniform(0.5, 0.9)), 85), mask


def tables(mask, grey):
    length_m, width_m = np.multiply(grey.shape, DRAWN[::-1]) / 1000
    return join_cracks(*drive([measure_frame(mask, DRAWN, grey).lines], length_m, width_m))


def drive(lines, length_m, width_m):
    """What `join_cracks` takes, for frames that abut."""
    images, along = list(map(str, range(len(lines)))), length_m * np.arange(len(lines))
    frames = pd.DataFrame({"image": images, "along_m": along, "left_m": 0, "length_m": length_m, "width_m": width_m})
    seen = frames.assign(along_from_m=along, along_to_m=along + length_m, across_from_m=0, across_to_m=width_m)
    return lines_table(dict(zip(images, lines, strict=True))), frames, seen


def ragged(rng, data, cases):
    """Target: length within 3 %; mean width within 10 % or 0.3 px; the right severity on 95 % of the length."""
    rows, roads = [], sound_asphalt(rng, data, (700, 700))
    for width_mm in [4, 6, 8, 14, 25, 50, 90] * cases:
        angle = rng.uniform(0, np.pi)
        reach = 0.58 * np.array([np.cos(angle), np.sin(angle)])
        crack = ragged_crack(rng, 0.7 - reach, 0.7 + reach, width_mm)
        grey, drawn = photographed(rng, next(roads), [crack])
        mask = detected(grey, DRAWN)
        # The second takes the detector's misses and false alarms out, and leaves a mask that is too wide.
        found = {"crackkit": tables(mask, grey).pieces, "drawn mask": tables(cv2.dilate(drawn, None), grey).pieces}
        for method in ("pixel count", "skan"):
            length_mm, mean_mm, _ = METHODS[method](mask, DRAWN) if mask.any() else (0, 0, 0)
            found[method] = pd.DataFrame({"length_m": [length_mm / 1000], "width_mm": mean_mm, "sealed": False})
        rows += [{"method": name, "mm": width_mm} | crack_errors(pieces, crack) for name, pieces in found.items()]
    table = pd.DataFrame(rows)
    table = pd.concat([table[table.method == "crackkit"], table.assign(mm="all")]).set_index(["mm", "method"])
    return table.groupby(["mm", "method"], sort=False).agg(lambda c: c.median() if "median" in c.name else c.mean())


def crack_errors(pieces, crack):
    true_mm, length_m = crack.mean_width_mm, pieces.length_m.sum()
    shares, allowed_mm = pieces.length_m / (length_m or 1), max(0.1 * true_mm, 0.6)
    length, width = abs(100 * length_m / crack.length_m - 100), abs(shares @ pieces.width_mm - true_mm)
    severity = np.digitize(pieces.width_mm, SEVERITY_LIMITS_MM) * ~pieces.sealed
    right = 100 * shares @ (severity == np.digitize(true_mm, SEVERITY_LIMITS_MM))
    return {
        "median length %": length,
        "median width mm": width,
        "length met %": 100 * (length < 3),
        "width met %": 100 * (width < allowed_mm),
        "severity right %": right if np.abs(SEVERITY_LIMITS_MM - true_mm).min() > allowed_mm else np.nan,
    }


def grooves(rng, data, cases):
    """Median error of mean width in pixels, with the drawn mask, by the crack's width, its shape and the camera."""
    rows, roads = [], sound_asphalt(rng, data, (400, 600))
    for width_px, shape in itertools.product([1, 2, 4, 8] * cases, SHAPES):
        crack = ragged_crack(rng, (0.1, rng.uniform(0.1, 0.7)), (1.1, rng.uniform(0.1, 0.7)), 2 * width_px)
        road = next(roads)
        mask = cv2.dilate(draw_groove(road, replace(crack, darkness=rng.uniform(0.45, 0.75)), DRAWN, shape), None)
        grey = photograph(road, rng, blur_px=rng.uniform(0.5, 0.9))
        for camera, change in CAMERAS.items():
            found_mm = measure_frame(mask, DRAWN, as_jpeg(change(grey), 85)).totals["mean_width_mm"]
            rows.append((width_px, shape, camera, (found_mm - crack.mean_width_mm) / 2))
    errors = pd.DataFrame(rows, columns=["px", "shape", "camera", "error"])
    return errors.pivot_table("error", ["px", "shape"], "camera", "median", sort=False)


def light(rng, data, cases):
    """Target: the mean width of real open cracks changes by 20 % at most. The mask is that of the plain frame."""
    rows = []
    for name, scale in {"nha12d_down": SURVEY, "dsps": Scale(4, 4)}.items():
        for stem in pd.read_csv(data / name / "split.csv").query("split == 'test'").stem:
            grey = read_grey(next((data / name / "images").glob(f"{stem}.*")))
            mask = detected(grey, scale)
            for camera, change in CAMERAS.items():
                lines = measure_frame(mask, scale, change(grey)).lines
                length_m = lines.length_m * ~lines.sealed
                rows.append((name, camera, length_m.sum(), length_m @ lines.width_mm))
    sums = pd.DataFrame(rows, columns=["set", "camera", "length", "area"]).groupby(["set", "camera"]).sum()
    widths = (sums.area / sums.length).unstack()
    return (100 * widths.div(widths.plain, axis=0) - 100).assign(plain=widths.plain).rename(columns={"plain": "mm"})


def nets(rng, data, cases):
    """Target: affected area within 15 %. An open net lacks the cracks along its outline."""
    rows, roads = [], sound_asphalt(rng, data, (900, 700))
    for edge in ["closed", "open"] * cases:
        box = shapely.box(*rng.uniform(0.05, 0.15, 2), *rng.uniform([1.25, 1.6], [1.35, 1.75]))
        cracks = crack_net(rng, box.bounds, rng.uniform(0.12, 0.25), rng.uniform(5, 14))
        if edge == "open":
            cracks = [c for c in cracks if box.exterior.distance(shapely.Point(c.points_m[[0, -1]].mean(0))) > 1e-6]
        grey = photographed(rng, next(roads), cracks)[0]
        patterns = tables(detected(grey, DRAWN), grey).patterns
        rows.append((edge, abs(100 * patterns.area_m2[patterns.kind == "alligator"].sum() / box.area - 100)))
    return pd.DataFrame(rows, columns=["net", "area %"]).groupby("net").agg(["mean", "max"])


def cfd(rng, data, cases):
    """Target: median error of length 3 %, and of mask width and area 11 %. Predicted against labelled masks."""
    rows = []
    for picture in read_set(data / "cfd", ("test",)):
        found, label = detected(picture.grey, None, "cfd"), picture.mask
        for method, measure in METHODS.items():
            (length, _, widest), (true_length, _, true_widest) = measure(found, PIXEL), measure(label, PIXEL)
            area = np.count_nonzero(found) / np.count_nonzero(label)
            ratios = np.array([length / true_length, area * true_length / length, area, widest / true_widest])
            rows.append((method, *100 * np.abs(ratios - 1)))
    columns = ["method", "length %", "mask width %", "mask area %", "max width %"]
    return pd.DataFrame(rows, columns=columns).groupby("method").median()


def repeats(rng, data, cases):
    """Target: total length repeats within 3 %, and mean width within 5 %."""
    rows, columns = rng.integers(1, 16, 2)
    changes = {
        "none": lambda grey: grey,
        "mirrored": lambda grey: cv2.flip(grey, 1),
        "upside down": lambda grey: cv2.flip(grey, 0),
        "shifted": lambda grey: np.pad(grey, [(rows, 0), (columns, 0)], "edge"),
        "JPEG again": lambda grey: as_jpeg(grey, 85),
    }
    results = []
    for frame in read_set(data / "nha12d_down", ("val", "test")):
        for change, apply in changes.items():
            grey = apply(frame.grey)
            totals = measure_frame(detected(grey, SURVEY), SURVEY, grey).totals
            results.append((change, frame.name, totals["crack_length_m"], totals["crack_area_m2"]))
    frames = pd.DataFrame(results, columns=["change", "frame", "length", "area"]).set_index(["change", "frame"])

    def differences(table):
        table = table.assign(width=table.area / table.length)[["length", "width"]]
        return (100 * table.div(table.loc["none"], level=-1 if table.index.nlevels > 1 else None) - 100).abs()

    by_frame = differences(frames).groupby("change").median()
    return pd.concat({"all frames %": differences(frames.groupby("change").sum()), "median frame %": by_frame}, axis=1)


def speed(rng, data, cases):
    """CPU milliseconds for a 1920 x 1080 frame. Only crackkit also cleans the mask and reads the grey levels."""
    frames = [(frame.mask, frame.grey) for frame in read_set(data / "nha12d_down", ("val",))]
    road = frames[0][1].astype(np.float32)
    net = cv2.dilate(draw_cracks(road, crack_net(rng, (0, 0, 4.4, 2.48), 0.2, 7), SURVEY, rng), None)
    methods = {
        "crackkit": lambda mask, grey: measure_frame(clean_mask(mask, SURVEY), SURVEY, grey),
        "pixel count": lambda mask, grey: by_pixel_count(mask, SURVEY),
        "skan": lambda mask, grey: by_skan(mask, SURVEY),
    }
    times = pd.DataFrame()
    for name, pictures in {"one crack": frames, "cracked all over": [(net, photograph(road, rng))] * 3}.items():
        for method, measure in methods.items():
            measure(*pictures[0])
            start = time.process_time()
            for picture in pictures:
                measure(*picture)
            times.loc[name, method] = 1000 * (time.process_time() - start) / len(pictures)
    return pd.concat({"ms": times, "times crackkit": times.div(times["crackkit"], axis=0)}, axis=1)


def joining(rng, data, cases):
    """Surveys in which every frame has cracks. Memory is the whole process's, so run this check alone."""
    lines = [measure_frame(frame.mask, SURVEY).lines for frame in read_set(data / "nha12d_down", ("train",))]
    rows = []
    for frames in (1000 * cases, 10_000 * cases):
        survey = drive([lines[index] for index in rng.integers(len(lines), size=frames)], 2.484, 4.416)
        start = time.process_time()
        cracks = len(join_cracks(*survey).cracks)
        peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
        rows.append({"frames": frames, "cracks": cracks, "CPU s": time.process_time() - start, "peak MB": peak_mb})
    return pd.DataFrame(rows).set_index("frames")


if __name__ == "__main__":
    in_order = bands, junctions, ragged, grooves, light, nets, cfd, repeats, speed, joining
    checks = {check.__name__: check for check in in_order}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("checks", nargs="*", default=list(checks))
    parser.add_argument("--cases", type=int, default=10)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    print(f"Seed {arguments.seed}")
    for name in arguments.checks:
        result = checks[name](np.random.default_rng(arguments.seed), arguments.data, arguments.cases)
        print(f"\n{name}. {checks[name].__doc__}\n{result.round(3).to_string()}", flush=True)
