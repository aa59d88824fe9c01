"""The archive holds a store that crackkit 0.2.0 (commit 4b03cb1) wrote, and its inbox.

It was one `nightly` on two surveys of three frames from `deliver`, with the `dull` model, sections and observations.
"""

import shutil
import tarfile
from pathlib import Path

import duckdb
import pandas as pd
import pytest

from crackkit import export, open_store, rollback, status, write_report


@pytest.fixture(autouse=True)
def released(inbox, store):
    """Every table, as that release wrote it."""
    with tarfile.open(Path(__file__).with_name("store-0.2.0.tar.xz")) as archive:
        archive.extractall(inbox.parent, filter="data")
    manifest = store / "current" / "manifest.json"
    manifest.write_text(manifest.read_text().replace("/data/inbox", str(inbox)))
    return {folder.name: pd.read_parquet(folder) for folder in (store / "current").iterdir() if folder.is_dir()}


def lengths(store):
    return open_store(store).sql("SELECT survey_id, sum(length_m) FROM cracks GROUP BY ALL ORDER BY 1").values.tolist()


def test_it_opens_whole(store, released, tmp_path):
    opened = open_store(store)
    for name, rows in released.items():
        assert len(opened[name]) == len(rows) and set(rows) <= set(opened[name])
    assert opened["units"]["crack_pci"].tolist() == released["units"]["crack_pci"].tolist()
    assert {name: len(opened[name]) for name in opened.names}["latest_sections"] == 2
    export(store, tmp_path / "tables.gpkg"), write_report(store, tmp_path / "report.html")
    assert [survey.stale for survey in status(store).surveys] == [True, True]


@pytest.mark.parametrize("images_kept", [True, False])
def test_it_goes_on_with_nightly_and_reprocess(jobs, deliver, inbox, store, table, images_kept):
    before = lengths(store)
    assert jobs.nightly().unchanged == 2 and not jobs.measured
    if not images_kept:
        shutil.rmtree(inbox / "A1")
    deliver("C3")
    assert jobs.nightly().ok and lengths(store)[:2] == before
    # The old surveys' files gain the new columns, as readers of a plain folder need one schema.
    images = duckdb.read_parquet(str(store / "current/images/*.parquet")).df()
    assert images["finest_crack_mm"].count() == table("images")["finest_crack_mm"].count() == 4

    summary = jobs.reprocess()
    assert summary.published and list(summary.failed) == ([] if images_kept else ["A1"])
    assert len(jobs.measured) == 4 + 3 + 3 * images_kept
    assert lengths(store)[:2] == [[name, pytest.approx(length_m, rel=0.01)] for name, length_m in before]
    units = table("units").set_index("survey_id")
    assert units.loc["A1", ["section_id", "pci_basis"]].tolist() == ["S1", "inspected"] and units["pci"].notna().all()
    rollback(store, 1)
    assert lengths(store) == before


def test_a_late_frame_has_the_whole_survey_measured_by_todays_method(jobs, deliver, inbox, table):
    with (deliver("B2", [3]) / "frames.csv").open("a") as positions:
        print("3.jpg,3", file=positions)
    assert jobs.nightly().ok and len(jobs.measured) == 4
    assert table("images").groupby("survey_id")["finest_crack_mm"].count().to_dict() == {"A1": 0, "B2": 4}
