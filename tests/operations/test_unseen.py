"""Road that the camera did not see, from pictures to the views; and stores from before `finest_crack_mm`."""

import cv2
import numpy as np
import pytest

from crackkit.store.reader import open_store

SETTINGS = 'route = "A1"\ndate = {}-05-04\n[camera]\nmm_per_px = 4\nspacing_m = 1\n'


def capped(grey, first, rng):
    return rng.normal(24, 3, grey.shape)


def defocused(grey, first, rng):
    return cv2.GaussianBlur(grey, (0, 0), 5) + rng.normal(0, 3, grey.shape)


def frozen(grey, first, rng):
    return cv2.putText(first.copy(), str(rng.integers(1000)), (8, 24), 0, 0.7, 255, 2)


@pytest.mark.parametrize("spoil", [capped, defocused, frozen])
def test_road_not_seen_keeps_last_years_score_and_is_to_be_driven_again(jobs, deliver, store, spoil):
    for year in (2025, 2026):
        folder = deliver(str(year), range(8))
        (folder / "survey.toml").write_text(SETTINGS.format(year))
    first, rng = cv2.imread(str(folder / "0.jpg"), 0), np.random.default_rng(0)
    for path in folder.glob("*.jpg"):
        cv2.imwrite(str(path), spoil(cv2.imread(str(path), 0), first, rng).clip(0, 255).astype(np.uint8))
    assert jobs.nightly().ok

    tables = open_store(store)
    assert tables.sql("FROM units WHERE survey_id = '2026'").crack_pci.isna().tolist() == [True]
    assert tables["latest_units"].survey_id.tolist() == ["2025"]
    assert tables["drive_again"][["survey_id", "from_m", "to_m"]].to_numpy().tolist() == [["2026", 0, 8]]
    assert tables.sql("FROM images WHERE survey_id = '2025'").finest_crack_mm.between(4, 8).all()
