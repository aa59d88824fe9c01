"""What is settled after training: the thresholds, on validation pictures, and the int8 calibration."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from crackkit.cores import in_threads
from crackkit.detect.architecture import SEALANT, Decision
from crackkit.detect.deciding import decide
from crackkit.detect.detector import detector_for
from crackkit.detect.model_file import Model
from crackkit.detect.sighting import read_verdicts
from crackkit.measure import clean_mask
from crackkit.training.area_scores import SCORED, compare_areas, summarise_areas
from crackkit.training.crops import LessonSet, crop_batch
from crackkit.training.datasets import UNKNOWN, Example
from crackkit.training.recipes import Recipe
from crackkit.training.scores import MaskMatch, compare_masks, summarise

THRESHOLDS = (0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.625, 0.65, 0.7, 0.8)
CORES = (0.8, 0.9, 0.95, 0.98)
# On survey frames lower values let scraps of texture through; and smoothing leaves a sure hairline at only 0.62.
SURVEY_THRESHOLD, LOWEST_SURVEY_CORE = 0.5, 0.9
AREA_CORES = (0.8, 0.85, 0.9, 0.95, 0.98)
# Validation roads are all distressed, so they do not show the stains that a lower core takes for potholes.
LOWEST_POTHOLE_CORE = 0.85
CALIBRATION_CROPS = 32


def calibration_pictures(pools: Sequence[LessonSet], recipe: Recipe, seed: int) -> list[np.ndarray]:
    gentler = replace(recipe, batch=CALIBRATION_CROPS, roughness=0.7)
    return list(crop_batch(pools, gentler, np.random.default_rng(seed))[0][:, 0])


def best_decision(
    model: Model, validation: Mapping[str, Sequence[Example]], device: str, for_surveys: bool
) -> Decision:
    """The best thresholds, each set counting alike. A model that is not for surveys is judged as the paper's is."""
    detector = detector_for(model, device)
    drawn = ([e for e in examples if (e.mask != UNKNOWN).all()] for examples in validation.values())
    sets = [[(e, *detector.probabilities(e.grey)) for e in examples] for examples in drawn if examples]

    def merit_on(pictures: Sequence[tuple[Example, np.ndarray, np.ndarray]], decision: Decision) -> float:
        def compare(picture: tuple[Example, np.ndarray, np.ndarray]) -> MaskMatch:
            example, crack, verdicts = picture
            return compare_masks(clean_mask(decide(crack, verdicts[SEALANT], decision), None) > 0, example.cracked)

        scores = summarise(list(in_threads(compare, pictures)))
        return scores["pixel_f1"] + (scores["line_f1"] if for_surveys else 0)

    def merit(decision: Decision) -> float:
        return sum(merit_on(pairs, decision) for pairs in sets)

    cores = [core for core in CORES if core >= LOWEST_SURVEY_CORE or not for_surveys]
    cores = cores if model.architecture.context else [0.0]  # the paper has the one threshold
    levels = [SURVEY_THRESHOLD] if for_surveys else THRESHOLDS
    decision = max(
        (replace(model.decision, threshold=level, core=cores[len(cores) // 3]) for level in levels), key=merit
    )
    return max((replace(decision, core=core) for core in cores), key=merit)


def with_best_area_cores(model: Model, validation: Mapping[str, Sequence[Example]], device: str) -> Decision:
    """The best F1 for potholes; and for alligator and patches, each counting alike."""
    detector = detector_for(model, device)
    marked = [e for examples in validation.values() for e in examples if e.labelled & set(SCORED)]
    pictures = [(example, detector.probabilities(example.grey)[1]) for example in marked]
    scores = {}
    for core in AREA_CORES:
        decision = replace(model.decision, area_core=core, pothole_core=core)
        seen = ((e, read_verdicts(np.zeros_like(e.grey), verdicts, decision)) for e, verdicts in pictures)
        scores[core] = summarise_areas([compare_areas(sighting.area_classes(), e) for e, sighting in seen])
    table = pd.DataFrame(scores).T
    merits = {
        "area_core": table.filter(regex="(alligator|patch)_lane_f1"),
        "pothole_core": -1
        / table.filter(regex="pothole_(recall|precision)").loc[LOWEST_POTHOLE_CORE:],  # as F1 orders them
    }
    best: dict[str, Any] = {name: float(m.sum(axis=1).idxmax()) for name, m in merits.items() if m.shape[1]}
    return replace(model.decision, **best)
