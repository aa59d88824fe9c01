import numpy as np
import pytest

from crackkit import synthetic
from crackkit.detect.model_file import read_model, resolve_model
from crackkit.scale import Scale


@pytest.fixture(scope="session")
def survey_model():
    return read_model(resolve_model("survey").path)


@pytest.fixture(scope="session")
def photographed():
    """Cracks on asphalt: the picture and its true mask."""

    def photograph(cracks, shape, scale=(2, 2), seed=0):
        rng = np.random.default_rng(seed)
        grey = synthetic.asphalt(rng, shape, Scale(*scale))
        mask = synthetic.draw_cracks(grey, cracks, Scale(*scale), rng)
        return synthetic.photograph(grey, rng), mask

    return photograph


@pytest.fixture(scope="session")
def cracked_frame(photographed):
    """Of a size that is no multiple of any stride, with cracks that reach every edge."""
    rng = np.random.default_rng(1)
    cracks = [
        synthetic.ragged_crack(rng, (-0.1, 0.2), (2.4, 1.9), 6),
        synthetic.ragged_crack(rng, (1.9, -0.1), (0.4, 2.2), 15),
    ]
    return photographed(cracks, (1003, 1141))
