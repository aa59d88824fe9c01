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
from crackkit.training.scores import compare_masks, summarise

# Smoothing leaves a sure line 2 px wide at 0.62, so a network with context, whose lines are sharp, stays below that.
THRESHOLDS, PAPER_THRESHOLDS = (0.3, 0.35, 0.4, 0.45, 0.5, 0.55), (0.3, 0.4, 0.5, 0.6, 0.7, 0.8)
CORES = (0.7, 0.8, 0.9, 0.95)
CALIBRATION_CROPS = 48


def calibration_pictures(pools: Sequence[Pool], seed: int) -> list[np.ndarray]:
    return list(crop_batch(pools, np.random.default_rng(seed), CALIBRATION_CROPS, 256, roughness=0.5)[0][:, 0])


def best_decision(model: Model, validation: Mapping[str, Sequence[Example]], device: str) -> Decision:
    """The thresholds with the best mean of pixel and centre-line F1, each set counting alike."""
    detector = detector_for(model, device)
    sets = [[(detector.probabilities(e.grey), e.cracked) for e in examples] for examples in validation.values()]

    def merit(decision: Decision) -> float:
        scores = [
            summarise([compare_masks(clean_mask(decide(*found, decision), None) > 0, label) for found, label in pairs])
            for pairs in sets
        ]
        return float(np.mean([score["pixel_f1"] + score["line_f1"] for score in scores]))

    if not model.architecture.context:  # the paper has the one threshold
        return max((replace(model.decision, threshold=level, core=0) for level in PAPER_THRESHOLDS), key=merit)
    decision = max((replace(model.decision, threshold=level, core=0.9) for level in THRESHOLDS), key=merit)
    return max((replace(decision, core=core) for core in CORES), key=merit)
