import importlib

import cv2
import numpy as np
import pytest

from crackkit import CrackkitError, check
from crackkit.check import check_survey


@pytest.fixture
def with_sky(deliver):
    """Four frames, of which the first few look forward to the stand-in detector."""

    def write(road, count):
        folder = deliver(road)
        for path in sorted(folder.glob("*.jpg"))[:count]:
            cv2.imwrite(path, (cv2.imread(path, 0) * np.linspace(1.3, 0.7, 250)[:, None]).clip(0, 255).astype(np.uint8))
        return folder

    return write


@pytest.fixture(autouse=True)
def checked_by_the_stand_in(faults, models, monkeypatch):
    detector = importlib.import_module("stand_in").Threshold(models["dull"])
    monkeypatch.setattr(check, "load_detector", lambda model, device: detector)


def test_a_forward_view_given_only_a_scale_is_refused(jobs, with_sky, store, table):
    folder = with_sky("dash", 3)
    with pytest.raises(CrackkitError, match=r"3 of the 4 pictures judged look forward.* rig profile") as refusal:
        jobs.ingest(folder)
    assert check_survey(folder).problems == [str(refusal.value)] and not (store / "current").exists()

    assert not check_survey(with_sky("van", 2)).problems
    assert list(jobs.nightly().failed) == [str(folder)] and table("runs")["survey_id"].tolist() == ["van"]


def test_a_rig_that_says_how_it_looks_is_believed(jobs, with_sky, table):
    corners = "[[0, 249, -0.5, 1], [249, 249, 0.5, 1], [249, 0, 0.5, 2], [0, 0, -0.5, 2]]"
    for road, keys in {"A1": "looks_down = true", "B2": f"ground_points = {corners}\nlane_width_m = 1"}.items():
        settings = with_sky(road, 4) / "survey.toml"
        settings.write_text(settings.read_text() + keys)
        assert not check_survey(settings.parent).problems
    assert jobs.nightly().ok and table("runs")["frames_rejected"].tolist() == [0, 0]
