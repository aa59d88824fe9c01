"""A store the size of a whole network, for timing what reads it. Its rows are invented; no picture is processed.

python benchmarks/store/large_store.py STORE [--lane-km 5000] [--cracks 10000000] [--surveys 200]
"""

import argparse
import datetime as dt
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from scipy.ndimage import gaussian_filter1d

from crackkit.condition.pci import score_quantities
from crackkit.condition.settings import ScoringSettings
from crackkit.store.publishing import Batch, publish
from crackkit.store.runs import write_run
from crackkit.store.schemas import RUN_SCHEMAS as SCHEMAS
from crackkit.store.snapshots import Entry, Setup

UNIT_M, LANE_M, FRAME_M, SECTION_UNITS = 60.0, 3.6, 5.0, 15
YEARS = (2025, 2026)
SEVERITIES = {"L": "low", "M": "medium", "H": "high"}


def make_store(store: Path, lane_km: float, cracks: int, surveys: int) -> None:
    """Every route is driven in both years. The same runs are published twice, so that two snapshots can be compared."""
    routes = max(surveys // len(YEARS), 1)
    entries = {}
    for number in range(routes):
        for year in YEARS:
            survey_id = f"A{number + 1}-{year}"
            frames = _survey(number, year, round(lane_km * 1000 / UNIT_M / routes), cracks // routes // len(YEARS))
            write_run(store, survey_id, {name: _typed(name, frames.get(name), survey_id) for name in SCHEMAS})
            entries[survey_id] = Entry("", "", "", {}, "", [], {}, [], run_id=survey_id)
    setup = Setup("survey", "", ScoringSettings().model_dump(mode="json"))
    batch = Batch(store, "ingest", None, setup)
    batch.changes.update(entries)
    publish(Batch(store, "reprocess", publish(batch), setup))


def _survey(number: int, year: int, unit_count: int, crack_count: int) -> dict[str, pd.DataFrame]:
    route_rng, rng = np.random.default_rng(number), np.random.default_rng([number, year])
    route, from_m = f"A{number + 1}", np.arange(unit_count) * UNIT_M
    heading = route_rng.uniform(0, 6.3) + np.cumsum(route_rng.normal(0, 0.03, unit_count + 1))
    steps = np.column_stack([np.cos(heading) / 71_700, np.sin(heading) / 111_200]) * UNIT_M
    path = route_rng.uniform((14, 49.4), (16.5, 50.5)) + np.cumsum(steps, axis=0)
    wear = np.exp(9 * gaussian_filter1d(route_rng.normal(size=unit_count), 12) + 0.15 * (year - YEARS[0]))
    units = pd.DataFrame(
        {
            "unit_id": [f"{route}/increasing/1/{start:.0f}-{start + UNIT_M:.0f}" for start in from_m],
            "section_id": [f"{route}-{index // SECTION_UNITS + 1}" for index in range(unit_count)],
            **{"route": route, "direction": "increasing", "lane": "1", "from_m": from_m, "to_m": from_m + UNIT_M},
            **{"along_from_m": from_m, "along_to_m": from_m + UNIT_M, "survey_date": dt.date(year, 5, 1 + number % 30)},
            **{"district": f"District {number % 5 + 1}", "road_class": "ABC"[number % 3], "surface": "asphalt"},
            **{"area_m2": UNIT_M * LANE_M, "coverage": np.where(rng.random(unit_count) < 0.005, 0.5, 1.0)},
            "geometry": shapely.to_wkb(shapely.linestrings(np.stack([path[:-1], path[1:]], axis=1))),
        }
    )
    usual = {("long_trans", "L"): 8, ("long_trans", "M"): 3, ("alligator", "M"): 0.3, ("block", "L"): 2}
    quantities = pd.concat(
        pd.DataFrame({"unit": units.unit_id, "distress": distress, "severity": severity}).assign(
            quantity=np.minimum(size * wear * rng.uniform(0.7, 1.3, unit_count), 100)
        )
        for (distress, severity), size in usual.items()
    ).reset_index(drop=True)
    sheet = score_quantities(quantities, units[units.coverage > 0.8].set_index("unit_id").area_m2)
    units = units.join(sheet.scores.rename(columns={"pci": "crack_pci"}), on="unit_id")
    for (distress, severity), rows in quantities.groupby(["distress", "severity"]):
        units[f"{distress}_{SEVERITIES[severity]}_{'m' if distress == 'long_trans' else 'm2'}"] = (
            rows.quantity.to_numpy()
        )
    units = units.assign(
        seen_area_m2=units.area_m2 * units.coverage,
        wheel_path_fatigue_m2=units.alligator_medium_m2,
        crack_length_m=20 * wear,
        main_distress="long_trans",
    )

    places = units.drop(columns=["geometry", "area_m2"])
    cracks = places.iloc[np.sort(rng.choice(unit_count, crack_count, p=wear / wear.sum()))]
    lines = np.cumsum(rng.normal(0, 0.1, (crack_count, 4, 2)), axis=1)
    cracks = cracks.assign(
        crack_id=np.arange(crack_count).astype(str),
        kind=rng.choice(["longitudinal", "transverse", "alligator"], crack_count),
        severity=rng.choice(["L", "M"], crack_count),
        length_m=rng.exponential(1, crack_count),
        mean_width_mm=(widths := rng.lognormal(1.8, 0.6, crack_count)),
        max_width_mm=widths * 1.5,
        sealed=False,
        geometry=shapely.to_wkb(shapely.linestrings(path[cracks.index, None] + lines / 1e5)),
        road_geometry=shapely.to_wkb(shapely.linestrings(lines)),
    )
    bands = pd.DataFrame({"width_from_mm": [0, 5, 12, 19], "width_to_mm": [5, 12, 19, 25]})
    widths = places.merge(bands, "cross").merge(pd.Series(["longitudinal", "transverse"], name="kind"), "cross")
    along_m = np.arange(0, unit_count * UNIT_M, FRAME_M)
    images = pd.DataFrame({"along_m": along_m, "chainage_m": along_m, "length_m": FRAME_M, "status": "ok"})
    images.loc[rng.random(len(images)) < 0.003, ["status", "reason"]] = "rejected", "too dark"
    deducts, steps = (rows.rename(columns={"unit": "unit_id"}) for rows in (sheet.deducts, sheet.steps))
    return {
        "units": units.assign(pci=units.crack_pci, pci_rating=units.rating),
        "distresses": deducts,
        "pci_distresses": deducts.assign(source="images"),
        "cdv_steps": pd.concat([steps.assign(score="crack_pci"), steps.assign(score="pci")]),
        "cracks": cracks,
        "crack_widths": widths.assign(sealed=False, length_m=widths.crack_length_m / 8),
        "hpms": places.assign(cracking_percent=np.minimum(wear, 54).astype(int)),
        "images": images.assign(image=[f"{index:06d}.jpg" for index in range(len(images))]),
        "runs": pd.DataFrame({"model": ["survey"], "model_sha256": "0", "source": "gone", "frames": len(images)}),
    }


def _typed(name: str, frame: pd.DataFrame | None, survey_id: str) -> pa.Table:
    """The table with every column of its schema; those not invented are null."""
    if frame is None:
        return SCHEMAS[name].empty_table()
    frame = frame.assign(survey_id=survey_id)
    columns = [
        pa.array(frame[field.name], field.type) if field.name in frame else pa.nulls(len(frame), field.type)
        for field in SCHEMAS[name]
    ]
    return pa.table(columns, schema=SCHEMAS[name])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    parser.add_argument("--lane-km", type=float, default=5000)
    parser.add_argument("--cracks", type=int, default=10_000_000)
    parser.add_argument("--surveys", type=int, default=200)
    make_store(**vars(parser.parse_args()))
