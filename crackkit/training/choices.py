"""What is settled after training: the thresholds, on validation pictures, and the int8 calibration."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from crackkit.detect.architecture import Decision
from crackkit.detect.detector import decide, detector_for
from crackkit.detect.model_file import Model
from crackkit.measure import clean_mask
from crackkit.training.crops import Pool, crop_batch
from crackkit.training.datasets import Example
from crackkit.training.scores import compare_masks, summarise

THRESHOLDS = (0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
CORES = (0.5, 0.7, 0.8, 0.9, 0.95)


def calibration_pictures(pools: Sequence[Pool], seed: int) -> list[np.ndarray]:
    return list(crop_batch(pools, np.random.default_rng(seed), 48, 256, roughness=0.5)[0][:, 0])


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

    decision = replace(model.decision, core=0.8) if model.architecture.context else model.decision
    decision = max((replace(decision, threshold=threshold) for threshold in THRESHOLDS), key=merit)
    if not model.architecture.context:  # the paper has the one threshold
        return decision
    return max((replace(decision, core=core) for core in CORES if core >= decision.threshold), key=merit)
