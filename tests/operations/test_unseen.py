"""Road that the camera did not see, from pictures to the views; and stores from before `finest_crack_mm`."""

import json

import cv2
import duckdb
import numpy as np
import pyarrow.parquet as pq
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


def as_written_by_0_2(store):
    """Take the column out of frame results, assemblies, runs and snapshots."""
    for path in store.rglob("*.parquet"):
        if "finest_crack_mm" in (table := pq.ParquetFile(path).read()).column_names:
            pq.write_table(table.drop_columns("finest_crack_mm").replace_schema_metadata(), path)
    for path in store.glob("snapshots/*/manifest.json"):
        manifest = json.loads(path.read_text())
        kept = ("format", "created", "action", "parent", "tables", "recipe", "surveys")
        path.write_text(json.dumps({name: manifest[name] for name in kept}))


def test_a_store_from_before_the_finest_crack_opens_and_goes_on(jobs, deliver, store, table, tmp_path):
    def judged():
        query = "SELECT count(*), count(finest_crack_mm) FROM images GROUP BY survey_id ORDER BY survey_id"
        return open_store(store).sql(query).to_numpy().tolist()

    deliver("A1"), deliver("B2")
    jobs.nightly()
    as_written_by_0_2(store)
    assert judged() == [[4, 0], [4, 0]]
    assert jobs.nightly().unchanged == 2

    jobs.measured.clear()
    deliver("B2", [4, 5]), deliver("C3")
    assert jobs.nightly().ok
    assert (judged(), len(jobs.measured)) == ([[4, 0], [6, 2], [4, 4]], 6)
    files = str(store / "current/images/*.parquet")
    assert duckdb.read_parquet(files).df().finest_crack_mm.count() == table("images").finest_crack_mm.count() == 6

    (tmp_path / "scoring.toml").write_text("min_coverage = 0.5\n")
    assert jobs.reprocess(scoring=tmp_path / "scoring.toml").published
    assert (judged(), len(jobs.measured)) == ([[4, 0], [6, 2], [4, 4]], 6)
