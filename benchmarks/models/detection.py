"""Whether a model can be trusted on a survey: look-alikes, sizes, nets, light, views, sealant and the fast path.

    python benchmarks/models/detection.py DATA [--model M] [--split test] [CHECK ...]

Drawn cracks use new seeds on each run. Scores on the labelled sets come from `crackkit evaluate DATA`.
"""

import argparse
import tempfile
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pandas as pd

from crackkit import Scale, labels, synthetic
from crackkit.assemble.survey import assemble
from crackkit.condition.scoring import score_survey
from crackkit.condition.settings import ScoringSettings
from crackkit.detect.detector import load_detector, reference_detector
from crackkit.detect.model_file import read_model, resolve_model
from crackkit.detect.sighting import Sighting
from crackkit.labels import Class
from crackkit.locate.plan import plan_survey
from crackkit.measure import clean_mask, measure_frame
from crackkit.measure.results import frames_table, process_frame
from crackkit.sources.source import Source
from crackkit.synthetic import areas, distractors
from crackkit.synthetic.grooves import CAMERAS
from crackkit.training.datasets import find_sets, read_set
from crackkit.training.scores import compare_masks, near, summarise

SURVEY_SCALE = Scale(2.3, 2.3)
rng = np.random.default_rng()


def found_in(grey, scale):
    return clean_mask(detector.detect(grey, scale), scale)


def length_m(mask, scale):
    return measure_frame(mask, scale).totals["crack_length_m"]


def rate_frames(greys, masks, scale):
    """`crack_pci` of the frames as one road, had the detector drawn these masks."""
    with tempfile.TemporaryDirectory() as scratch:
        for number, grey in enumerate(greys):
            cv2.imwrite(f"{scratch}/{number}.png", grey)
        plan, given = plan_survey(Path(scratch), mm_per_px=scale), iter(masks)
        replay = SimpleNamespace(see=lambda *_: Sighting(next(given)))
        results = [process_frame(each, plan.rig, "", replay) for each in Source(plan.folder).read(plan.frames.image)]
    for result, image in zip(results, plan.frames.image, strict=True):
        result.row["image"] = image
    road = assemble(plan, frames_table(results))
    units = score_survey("frames", road.info, road.placement, road.cracks, ScoringSettings())["units"]
    return units.to_pandas().crack_pci.mean()


def drawn(cracks, shape, scale):
    grey = synthetic.asphalt(rng, shape, scale, stone_mm=rng.uniform(4, 9), contrast=rng.uniform(0.06, 0.14))
    mask = synthetic.draw_cracks(grey, cracks, scale, rng)
    return synthetic.photograph(grey, rng), mask


def look_alikes():
    """Metres of false crack for each 16 m2, in 50 pictures of each."""
    scale, false_m, fittings = Scale(2, 2), {}, (distractors.stud, distractors.manhole)
    for draw in (None, *distractors.SURFACE, *fittings, distractors.shadow, distractors.tree_shade):
        name = draw.__name__ if draw else "plain asphalt"
        for _ in range(50):
            grey = synthetic.asphalt(rng, (640, 640), scale)
            if draw:
                draw(grey, scale, rng)
            false_m[name] = false_m.get(name, 0) + length_m(found_in(synthetic.photograph(grey, rng), scale), scale)
    return pd.Series(false_m) / 5


def sound_road():
    """The parts of real survey frames more than 25 px from a label, scored as a road."""
    frames = read_set(options.data / "nha12d_down", (options.split,))
    masks = [clean_mask(found_in(f.grey, SURVEY_SCALE) * ~near(f.cracked, 25), SURVEY_SCALE) for f in frames]
    area_m2 = sum(mask.size for mask in masks) * np.prod(SURVEY_SCALE) / 1e6
    false_m = sum(length_m(mask, SURVEY_SCALE) for mask in masks)
    score = rate_frames([frame.grey for frame in frames], masks, SURVEY_SCALE)
    return pd.Series({"area_m2": area_m2, "false_m": false_m, "crack_pci": score})


def sizes():
    """Found over true length, by width and mm per pixel; and the share of it called sealed."""
    rows = []
    for scale in (Scale(0.5, 0.5), Scale(1, 1), Scale(2, 2), Scale(4, 4), Scale(1, 4), Scale(4, 2)):
        for name, width_mm in {"1.5 px": 1.5 * max(scale), "10 mm": 10, "30 mm": 30, "100 mm": 100}.items():
            side_m = max(0.6, 0.4 * max(scale) / 2, width_mm / 110)
            for turn in rng.uniform(0, np.pi, 3):
                reach = 0.42 * side_m * np.array([np.cos(turn), np.sin(turn)])
                crack = synthetic.ragged_crack(rng, side_m / 2 - reach, side_m / 2 + reach, width_mm)
                mask = found_in(drawn([crack], [round(side_m * 1000 / mm) for mm in scale[::-1]], scale)[0], scale)
                sealed = (mask == labels.SEALED).sum() / max((mask > 0).sum(), 1)
                rows.append((f"{scale[0]:g} x {scale[1]:g}", name, length_m(mask, scale) / crack.length_m, sealed))
    table = pd.DataFrame(rows, columns=["mm_per_px", "width", "length", "sealed"])
    return table.pivot_table(["length", "sealed"], "mm_per_px", "width", sort=False)


def smooth():
    """Share of the length found of cracks as even as a joint, by width and by the length of their shortest bends."""
    scale, kept = Scale(2, 2), {}
    for width_mm in (4, 6, 12):
        for bend_mm in (100, 200, 400):
            found = []
            for turn in rng.uniform(0, np.pi, 8):
                reach = 0.9 * np.array([np.cos(turn), np.sin(turn)])
                crack = synthetic.crack_along(rng, [0.64 - reach, 0.64 + reach], width_mm, ragged=0, bend_mm=bend_mm)
                grey, mask = drawn([crack], (640, 640), scale)
                found.append(compare_masks(found_in(grey, scale) > 0, mask > 0))
            kept[width_mm, bend_mm] = summarise(found)["line_recall"]
    return pd.Series(kept).unstack()


def nets():
    """Share of a net's length that is found, by cell size; irregular, and a straight square grid."""
    scale, kept = Scale(2, 2), {}
    for cell_m in (0.06, 0.1, 0.2, 0.4):
        for name, rough in (("irregular", 1), ("grid", 0)):
            net = synthetic.crack_net(rng, (0.1, 0.1, 1.7, 1.7), cell_m, 4, disorder=0.35 * rough, wander=rough)
            grey, mask = drawn(net, (900, 900), scale)
            kept[cell_m, name] = compare_masks(found_in(grey, scale) > 0, mask > 0).lines.recall
    return pd.Series(kept).unstack()


def in_tree_shade(grey):
    """Round sun flecks in a crown's shadow: not the shade that training draws."""
    shade_rng, light = np.random.default_rng(int(grey.sum())), np.ones(grey.shape, np.float32)
    for level, count, radii in ((0.45, 25, (60, 220)), (1, 500, (5, 30)), (0.45, 300, (5, 25))):
        for spot in (shade_rng.random((count, 2)) * grey.shape[::-1]).astype(int).tolist():
            cv2.ellipse(
                light, spot, shade_rng.integers(*radii, 2).tolist(), shade_rng.uniform(0, 180), 0, 360, level, -1
            )
    return (grey * cv2.GaussianBlur(light, (0, 0), 3)).astype(np.uint8)


def light():
    """Per cent change in real frames' crack length and mean open width, and in their alligator and patch area."""
    rows = []
    for name, scale in {"nha12d_down": SURVEY_SCALE, "dsps": Scale(4, 4)}.items():
        for frame in read_set(options.data / name, (options.split,)):
            for camera, change in (CAMERAS | {"tree shade": in_tree_shade}).items():
                seen = detector.see(grey := change(frame.grey), scale)
                lines, under = measure_frame(clean_mask(seen.cracks, scale), scale, grey).lines, seen.area_classes()
                open_m = lines.length_m * ~lines.sealed
                shares = {kind.name.lower(): (under == kind).mean() for kind in (Class.ALLIGATOR, Class.PATCH)}
                sums = {"length": lines.length_m.sum(), "open": open_m.sum(), "width": open_m @ lines.width_mm}
                rows.append(
                    {"set": name + " concrete" * frame.name.startswith("CP"), "camera": camera, **sums, **shares}
                )
    sums = pd.DataFrame(rows).groupby(["set", "camera"], sort=False).sum()
    sums["width"] /= sums.pop("open")
    return (100 * sums / sums.xs("plain", level="camera") - 100).drop("plain", level="camera").round(1)


def hidden():
    """The share of real frames that is called not pavement: as they are, and under drawn cover."""
    frames = [frame.grey for frame in read_set(options.data / "nha12d_down", (options.split,))]
    rows = []
    for draw in (None, areas.snow, areas.leaves, areas.gravel):
        for frame in frames:
            grey = frame.astype(np.float32)
            covered = draw(grey, SURVEY_SCALE, rng).mean() if draw else 0
            called = detector.see(synthetic.photograph(grey, rng), SURVEY_SCALE).area_classes() == Class.NOT_PAVEMENT
            rows.append((draw.__name__ if draw else "nothing", covered, called.mean()))
    return pd.DataFrame(rows, columns=["under", "covered", "not pavement"]).groupby("under", sort=False).mean()


def views():
    """The chance of a forward view, and the share of pictures called concrete, by set."""
    rows = []
    for name, folder in find_sets(options.data).items():
        for example in read_set(folder, (options.split,))[:12]:
            seen = detector.see(example.grey)
            rows.append((f"{name} CP" if example.name[:2] == "CP" else name, seen.forward, seen.surface == "concrete"))
    table = pd.DataFrame(rows, columns=["set", "forward", "concrete"]).astype({"forward": float}).groupby("set")
    return table.forward.agg(["min", "median", "max"]).assign(concrete=table.concrete.mean())


def sealant():
    """What PaveSeg's labelled pixels are called, in per cent."""
    called = []
    for example in read_set(options.data / "paveseg", (options.split,)):
        mask = found_in(example.grey, None)
        called.append(pd.DataFrame({"label": example.mask[example.cracked], "called": mask[example.cracked]}))
    table = pd.concat(called).replace({labels.ROAD: "missed", labels.SEALED: "sealed", labels.OPEN: "open"})
    return 100 * pd.crosstab(table.label.to_numpy(), table.called.to_numpy(), normalize="index")


def fast_path():
    """The default runtime against plain float32 on every tile."""
    plain, rows = reference_detector(read_model(resolve_model(options.model).path)), {}
    for name, folder in find_sets(options.data).items():
        if examples := [e for e in read_set(folder, (options.split,)) if e.cracked.any()]:
            results = []
            for each in (detector, plain):
                masks = [clean_mask(each.detect(example.grey), None) for example in examples]
                comparisons = [compare_masks(m > 0, e.cracked) for m, e in zip(masks, examples, strict=True)]
                score = rate_frames([e.grey for e in examples], masks, SURVEY_SCALE) if "down" in name else np.nan
                results.append(
                    (sum(length_m(m, SURVEY_SCALE) for m in masks), summarise(comparisons)["line_f1"], score)
                )
            (length, f1, score), (plain_length, plain_f1, plain_score) = results
            rows[name] = {"length_kept": length / plain_length, "f1": f1 - plain_f1, "crack_pci": score - plain_score}
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    checks = {
        f.__name__: f for f in (look_alikes, sound_road, sizes, smooth, nets, light, hidden, views, sealant, fast_path)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("checks", nargs="*", default=list(checks))
    parser.add_argument("--model", default="survey")
    parser.add_argument("--split", default="test")
    options = parser.parse_intermixed_args()
    detector = load_detector(options.model)
    for check in options.checks:
        print(f"\n{checks[check].__doc__}\n{checks[check]().round(4).to_string()}", flush=True)
