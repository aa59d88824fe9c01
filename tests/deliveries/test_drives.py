"""One road, driven in several ways, from pictures to tables."""

import pandas as pd
import pytest

from crackkit import ingest
from crackkit.synthetic.drive import write_survey
from crackkit.synthetic.road import cracked_road

ROAD = cracked_road(3, 12, "fair")


@pytest.mark.parametrize(
    "drive",
    [{}, {"overlap": 0.3, "stop_at_m": 5, "positions": False}, {"cameras": 2}, {"reverse": True}],
    ids=["abutting", "overlap and a stop", "two cameras", "reverse"],
)
@pytest.mark.slow
def test_however_a_road_is_driven_its_cracks_are_counted_once(tmp_path, drive):
    ingest(write_survey(ROAD, tmp_path / "drive", **drive), tmp_path / "store", workers=1)
    cracks, units = (pd.read_parquet(tmp_path / "store/current" / table) for table in ("cracks", "units"))
    assert (cracks.length_m > 1).sum() == len(ROAD.features)
    assert cracks.length_m.sum() == pytest.approx(ROAD.crack_length_m(), rel=0.03)
    assert units.crack_pci.tolist() == pytest.approx([ROAD.crack_pci()], abs=2)
