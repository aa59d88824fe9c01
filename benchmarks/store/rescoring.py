"""Time `reprocess` with a new unit length and a network, on a store of 1,000 lane-km.

    python benchmarks/store/rescoring.py [--lane-km 1000] [--surveys 20]

One synthetic kilometre is ingested from images, and its stored cracks are then repeated along every route.
"""

import argparse
import shutil
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import geopandas
import numpy as np
import pandas as pd
import pyarrow.dataset
import shapely

from crackkit import ingest, reprocess
from crackkit.assemble.joining import RoadCracks
from crackkit.assemble.survey import Assembly
from crackkit.condition.settings import ScoringSettings
from crackkit.store import runs
from crackkit.store.publishing import Batch, publish
from crackkit.store.snapshots import pin
from crackkit.synthetic.drive import positions_of, write_survey
from crackkit.synthetic.road import cracked_road

SAMPLE_M = 1000
# A network in middling repair.
WEAR = ["good"] * 8 + ["satisfactory"] * 6 + ["fair"] * 3 + ["poor"] * 2 + ["very poor"]


def repeated(rows: pd.DataFrame, times: int, **steps: float) -> pd.DataFrame:
    """Copies of a table, with each of the named columns moved on by its step."""
    copies, copy = pd.concat([rows] * times, ignore_index=True), np.repeat(np.arange(times), len(rows))
    if "geometry" in rows:
        shift = np.repeat(copy * SAMPLE_M, shapely.get_num_coordinates(copies["geometry"]))[:, None] * [1, 0]
        copies["geometry"] = shapely.transform(copies["geometry"].to_numpy(), lambda points: points + shift)
    return copies.assign(**{name: copies[name] + copy * step for name, step in steps.items() if name in rows})


def lengthened(sample: Assembly, times: int) -> Assembly:
    steps = dict.fromkeys(["along_m", "along_from_m", "along_to_m", "chainage_m"], SAMPLE_M)
    steps |= {"crack_id": len(sample.cracks.cracks), "pattern_id": len(sample.cracks.patterns)}
    tables = {name: repeated(getattr(sample.placement, name), times, **steps) for name in ("frames", "seen", "track")}
    track = tables["track"].drop_duplicates("along_m")
    track[["longitude", "latitude"]] = positions_of(track["along_m"])
    return replace(
        sample,
        placement=replace(sample.placement, **tables | {"track": track}),
        cracks=RoadCracks(*(repeated(rows, times, **steps) for rows in vars(sample.cracks).values())),
        images=repeated(sample.images, times, **steps),
    )


def make_store(folder: Path, lane_km: int, surveys: int) -> None:
    store, survey_km = folder / "store", lane_km // surveys
    ingest(write_survey(cracked_road(1, SAMPLE_M, WEAR), folder / "0", mm_per_px=3), store)
    snapshot = pin(store)
    entry = snapshot.surveys["0"]
    long = lengthened(runs.read_assembly(store, entry.assembly_id, Assembly), survey_km)
    entries, lines = {}, []
    for number in map(str, range(surveys)):
        east = [0.01 * int(number), 0]
        track = long.placement.track.copy()
        track[["longitude", "latitude"]] += east
        runs.write_assembly(store, number, replace(long, placement=replace(long.placement, track=track)))
        shutil.copytree(runs.run_folder(store, entry.run_id), runs.run_folder(store, number))
        entries[number] = replace(entry, assembly_id=number, run_id=number)
        lines.append(shapely.LineString(positions_of(np.arange(0, survey_km * 1000 + 1, 20)) + east))
    batch = Batch(store, "ingest", snapshot, snapshot.setup)
    batch.changes.update(entries)
    publish(batch)
    geopandas.GeoDataFrame({"route": list(entries)}, geometry=lines, crs=4326).to_file(folder / "lines.gpkg")
    sections = [(f"{route}-{km}", route, km, km + 1) for route in entries for km in range(survey_km)]
    pd.DataFrame(sections, columns=["section_id", "route", "from_km", "to_km"]).to_csv(folder / "sections.csv")


def time_rescoring(folder: Path) -> None:
    store, started, cpu = folder / "store", time.perf_counter(), time.process_time()
    settings = ScoringSettings(unit_length_m=50)
    summary = reprocess(store, scoring=settings, network=folder / "lines.gpkg", sections=folder / "sections.csv")
    seconds, cpu = time.perf_counter() - started, time.process_time() - cpu
    assert summary.ok, summary.failed
    units = pd.read_parquet(store / "current/units")
    cracks = pyarrow.dataset.dataset(store / "current/cracks").count_rows()
    print(
        f"{(units['to_m'] - units['from_m']).sum() / 1000:,.0f} lane-km, {len(units):,} units, "
        f"{cracks:,} cracks and nets, {units['crack_length_m'].sum() / 1000:,.0f} km of crack: "
        f"{seconds:.1f} s ({cpu:.1f} s of processor time)"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lane-km", type=int, default=1000)
    parser.add_argument("--surveys", type=int, default=20)
    with tempfile.TemporaryDirectory() as scratch:
        make_store(Path(scratch), **vars(parser.parse_args()))
        time_rescoring(Path(scratch))
