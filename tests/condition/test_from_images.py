import pandas as pd
import pytest
from pytest import approx

from crackkit import ingest
from crackkit.synthetic.drive import write_survey
from crackkit.synthetic.road import cracked_road


@pytest.mark.slow
def test_crack_pci_from_images_is_within_3_points_of_the_truth(tmp_path):
    road = cracked_road(seed=3, length_m=120, condition=["satisfactory", "very poor"])
    ingest(write_survey(road, tmp_path / "survey", mm_per_px=3), tmp_path / "store", device="cpu", workers=1)
    units = pd.read_parquet(tmp_path / "store/current/units")
    assert units.crack_pci.tolist() == approx([road.crack_pci(0, 60), road.crack_pci(60, 120)], abs=3)
