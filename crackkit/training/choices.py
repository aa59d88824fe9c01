"""What is settled after training: the thresholds, on validation pictures, and the int8 calibration."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from crackkit.detect.architecture import Decision
from crackkit.detect.deciding import decide
from crackkit.detect.detector import detector_for
from crackkit.detect.model_file import Model
from crackkit.measure import clean_mask
from crackkit.training.crops import Pool, crop_batch
from crackkit.training.datasets import Example
from crackkit.training.recipes import Recipe
from crackkit.training.scores import compare_masks, summarise

THRESHOLDS = (0.35, 0.4, 0.45, 0.5, 0.55, 0.6, 0.625, 0.65, 0.7, 0.8)
# Smoothing leaves a sure line 2 px wide at 0.62, and a model for surveys must keep such hairlines.
HAIRLINE_THRESHOLD = 0.5
CORES = (0.8, 0.9, 0.95)
CALIBRATION_CROPS = 48


def calibration_pictures(pools: Sequence[Pool], recipe: Recipe, seed: int) -> list[np.ndarray]:
    gentler = replace(recipe, batch=CALIBRATION_CROPS, crop_px=256, roughness=0.5)
    return list(crop_batch(pools, gentler, np.random.default_rng(seed))[0][:, 0])


def best_decision(model: Model, validation: Mapping[str, Sequence[Example]], device: str, hairlines: bool) -> Decision:
    """The thresholds with the best pixel and centre-line F1, each set counting alike."""
    detector = detector_for(model, device)
    sets = [[(detector.probabilities(e.grey), e.cracked) for e in examples] for examples in validation.values()]

    def merit_on(pairs: Sequence[tuple[tuple[np.ndarray, np.ndarray], np.ndarray]], decision: Decision) -> float:
        found = [compare_masks(clean_mask(decide(*chances, decision), None) > 0, label) for chances, label in pairs]
        # F1 forgives 2 px, and so would not mind masks half as wide again as their labels.
        fatness = np.median([(each.exact.found + 1) / (each.exact.labelled + 1) for each in found])
        scores = summarise(found)
        return scores["pixel_f1"] + scores["line_f1"] - 0.05 * abs(np.log(fatness))

    def merit(decision: Decision) -> float:
        return sum(merit_on(pairs, decision) for pairs in sets)

    cores = CORES if model.architecture.context else (0.0,)  # the paper has the one threshold
    levels = [level for level in THRESHOLDS if level <= HAIRLINE_THRESHOLD or not hairlines]
    decision = max(
        (replace(model.decision, threshold=level, core=cores[len(cores) // 2]) for level in levels), key=merit
    )
    return max((replace(decision, core=core) for core in cores), key=merit)
