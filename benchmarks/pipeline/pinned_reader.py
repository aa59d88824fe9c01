"""Query a store while another process publishes and rolls back as fast as it can.

    python benchmarks/pipeline/pinned_reader.py [--seconds 30]

One survey flips between two versions. Every query reads three tables, and must give its snapshot's version.
"""

import argparse
import itertools
import multiprocessing
import tempfile
import time
from pathlib import Path

import duckdb
import pandas as pd
from small_surveys import survey

from crackkit import ingest
from crackkit.store.publishing import Batch, publish, rollback
from crackkit.store.snapshots import Snapshot, pin, snapshot_names


def answer(snapshot: Snapshot) -> tuple[object, ...]:
    images, cracks, runs = (f"'{snapshot.table(name)}/*.parquet'" for name in ("images", "cracks", "runs"))
    query = f"""SELECT (SELECT count(*) FROM {images}), count(*), round(sum(length_m), 6), max(frames)
                FROM {cracks} JOIN {runs} USING (survey_id)"""
    return *duckdb.sql(query).fetchall()[0], len(pd.read_parquet(snapshot.table("cracks")))


def keep_publishing(store: Path) -> None:
    versions = [pin(store, number) for number in (2, 3)]
    for turn in itertools.count():
        version = versions[turn % 2]
        batch = Batch(store, "ingest", pin(store), version.setup)
        batch.changes.update(version.surveys)
        publish(batch)
        if turn % 5 == 0:
            rollback(store)


def main(seconds: float, root: Path) -> None:
    store, truth = root / "store", {}
    ingest(survey(root / "steady", 1, 6), store)
    changing = survey(root / "changing", 2, 12)
    for _ in range(2):
        ingest(changing, store, replace=True)
        truth[pin(store).surveys["changing"].run_id] = answer(pin(store))
        for image in sorted(changing.rglob("*.jpg"))[-4:]:
            image.unlink()
    assert len(set(truth.values())) == 2

    writer = multiprocessing.get_context("spawn").Process(target=keep_publishing, args=(store,))
    writer.start()
    try:
        while len(snapshot_names(store)) < 5 and writer.is_alive():
            time.sleep(0.1)
        right, queries, overtaken, deadline = 0, 0, 0, time.monotonic() + seconds
        while time.monotonic() < deadline:
            snapshot = pin(store)
            right += answer(snapshot) == truth[snapshot.surveys["changing"].run_id]
            overtaken += pin(store).name != snapshot.name
            queries += 1
        assert writer.is_alive()
    finally:
        writer.kill()
        writer.join()
    print(f"{right} of {queries} queries right, during {len(snapshot_names(store)) - 3} publications.")
    print(f"{overtaken} of them ended after their snapshot had been replaced.")
    assert right == queries


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=30)
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args().seconds, Path(scratch))
