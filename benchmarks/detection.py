"""Whether a model can be trusted on a survey: look-alikes, sizes of crack, nets, exposure, sealant, and the fast path.

    python benchmarks/detection.py DATA [--model M] [--split test] [CHECK ...]

Drawn cracks use new seeds on each run. Scores on the labelled sets come from `crackkit evaluate DATA`.
"""

import argparse
import tempfile
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pandas as pd

from crackkit import Scale, labels, pipeline, survey, synthetic
from crackkit.condition.settings import ScoringSettings
from crackkit.detect import load_detector, resolve_model
from crackkit.detect.detector import reference_detector
from crackkit.detect.model_file import read_model
from crackkit.detect.sighting import Sighting
from crackkit.measure import clean_mask, measure_frame
from crackkit.store.recipes import Scoring
from crackkit.synthetic import distractors
from crackkit.training.datasets import find_sets, read_set
from crackkit.training.evaluate import judge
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
        plan = survey.plan_survey(Path(scratch), mm_per_px=scale)
        given = iter(masks)
        replay = SimpleNamespace(see=lambda *_: Sighting(next(given)))
        results = [
            pipeline.process_frame(plan.folder, f.image, plan.rig, f.camera, replay) for f in plan.frames.itertuples()
        ]
    for result, image in zip(results, plan.frames.image, strict=True):
        result.row["image"] = image
    assembly = pipeline.assemble(plan, pipeline.frames_table(results))
    return (
        pipeline.score("frames", assembly, Scoring(ScoringSettings(), None, None))["units"].to_pandas().crack_pci.mean()
    )


def drawn(cracks, shape, scale):
    grey = synthetic.asphalt(rng, shape, scale, stone_mm=rng.uniform(4, 9), contrast=rng.uniform(0.06, 0.14))
    mask = synthetic.draw_cracks(grey, cracks, scale, rng)
    return synthetic.photograph(grey, rng), mask


def look_alikes():
    """Metres of false crack in ten pictures (16 m2) of each."""
    scale, false_m = Scale(2, 2), {}
    for draw in (None, *distractors.SURFACE, *distractors.FITTINGS, distractors.shadow):
        name = draw.__name__ if draw else "plain asphalt"
        for _ in range(10):
            grey = synthetic.asphalt(rng, (640, 640), scale)
            if draw:
                draw(grey, scale, rng)
            false_m[name] = false_m.get(name, 0) + length_m(found_in(synthetic.photograph(grey, rng), scale), scale)
    return pd.Series(false_m)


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


def cameras():
    """Per cent change in the length found in real survey frames: in all, and in the worst frame."""
    lengths = []
    for frame in read_set(options.data / "nha12d_down", (options.split,)):
        colour = cv2.imread(str(options.data / f"nha12d_down/images/{frame.name}.jpg"))
        copies = {"as given": frame.grey, "grey copy": cv2.cvtColor(colour, cv2.COLOR_BGR2GRAY)}
        # A camera's tone curve is about a 2.2 power, so twice the light is 1.37 times the grey level.
        gains = {"light x 0.5": 0.5 ** (1 / 2.2), "light x 2": 2 ** (1 / 2.2), "levels x 0.5": 0.5, "levels x 2": 2}
        copies |= {name: cv2.convertScaleAbs(frame.grey, alpha=gain) for name, gain in gains.items()}
        lengths.append({name: length_m(found_in(grey, SURVEY_SCALE), SURVEY_SCALE) for name, grey in copies.items()})
    table = pd.DataFrame(lengths)
    given = table.pop("as given")
    return 100 * pd.DataFrame(
        {"all": table.sum() / given.sum() - 1, "worst": (table.div(given, axis=0) - 1).abs().max()}
    )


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
        if examples := read_set(folder, (options.split,)):
            results = []
            for each in (detector, plain):
                masks, comparisons = zip(*(judge(each, example) for example in examples), strict=True)
                masks = [mask.astype(np.uint8) * labels.OPEN for mask in masks]
                score = rate_frames([e.grey for e in examples], masks, SURVEY_SCALE) if "down" in name else np.nan
                results.append(
                    (sum(length_m(m, SURVEY_SCALE) for m in masks), summarise(comparisons)["line_f1"], score)
                )
            (length, f1, score), (plain_length, plain_f1, plain_score) = results
            rows[name] = {"length_kept": length / plain_length, "f1": f1 - plain_f1, "crack_pci": score - plain_score}
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    checks = {f.__name__: f for f in (look_alikes, sound_road, sizes, smooth, nets, cameras, sealant, fast_path)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("checks", nargs="*", default=list(checks))
    parser.add_argument("--model", default="survey")
    parser.add_argument("--split", default="test")
    options = parser.parse_intermixed_args()
    detector = load_detector(options.model)
    for check in options.checks:
        print(f"\n{checks[check].__doc__}\n{checks[check]().round(4).to_string()}", flush=True)
