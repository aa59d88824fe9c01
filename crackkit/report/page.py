"""The condition report: one HTML file that needs nothing beside it."""

import base64
import gzip
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd
import shapely

from crackkit.distresses import DISTRESSES, RATINGS
from crackkit.errors import CrackkitError
from crackkit.report.exports import among
from crackkit.report.figures import figures
from crackkit.report.pictures import Row, unit_pictures
from crackkit.report.tables import replacing
from crackkit.store.reader import Store, open_store

PICTURED_UNITS = 20
# The browser unpacks the arithmetic of this many units when one of them is opened.
UNITS_A_PACKET = 500
MAP_STEP_DEG = 1e-6
MAP_TOLERANCE_DEG = 3e-6  # about 0.3 m

_NUMBERED = (
    "(SELECT *, row_number() OVER (ORDER BY route, direction, lane, from_m, unit_id) - 1 AS n FROM latest_units)"
)
_PACKETS = f"""
WITH u AS MATERIALIZED {_NUMBERED}, steps AS MATERIALIZED (
    -- Version 0.2 wrote the worksheet of pci only for inspected units. For the rest, that of crack_pci is the same.
    SELECT n, max(score) AS score, arg_max(steps, score) AS steps FROM (
        SELECT n, score, list({{
            q: q, deducts: [round(d, 1) FOR d IN deducts], total: round(total_deduct, 1), cdv: round(cdv, 1)
        }} ORDER BY q DESC) AS steps
        FROM cdv_steps JOIN u USING (survey_id, unit_id) GROUP BY n, score
    ) GROUP BY n
), deducts AS (
    SELECT n, list({{
        distress: distress, severity: severity, quantity: round(quantity, 2), unit: quantity_unit,
        density: round(density_pct, 2), deduct: round(deduct, 1), source: source
    }} ORDER BY deduct DESC, distress, severity) AS deducts,
        least(1 + 9 / 98 * (100 - max(deduct)), 10) AS m  -- D6433's; the tables have only that of crack_pci
    FROM (FROM pci_distresses UNION ALL BY NAME FROM distresses)
    JOIN u USING (survey_id, unit_id) LEFT JOIN steps USING (n)
    WHERE (source IS NOT NULL) = (score IS NOT DISTINCT FROM 'pci') GROUP BY n
)
SELECT to_json(list({{
    id: unit_id, section: section_id, survey: survey_id, date: survey_date, surface: surface, reason: reason,
    flags: flags, share: share, area: round(seen_area_m2 / share, 1), coverage: round(coverage, 3),
    m: round(coalesce(m, 10), 2), deducts: deducts, steps: steps, crackPci: crack_pci, basis: pci_basis,
    pci: pci, machinePci: machine_pci, slabs: round(slabs / share), spacing: round(crack_spacing_m, 2)
}} ORDER BY n))
FROM u LEFT JOIN deducts USING (n) LEFT JOIN steps USING (n) GROUP BY n // {UNITS_A_PACKET} ORDER BY min(n)
"""


def write_report(
    store: Path | str,
    out: Path | str = "report.html",
    *,
    routes: Sequence[str] = (),
    units: Sequence[str] = (),
    pictures: int = PICTURED_UNITS,
    snapshot: str | int | None = None,
) -> Path:
    """Report the latest condition of the network, or of some `routes`.

    Every unit has its arithmetic. Pictures are heavy, so the named `units` have them, or else the worst `pictures`.
    """
    out = Path(out) if Path(out).suffix else Path(out, "index.html")
    if out.suffix.lower() not in (".html", ".htm"):
        raise CrackkitError(f"{out}: the report is a web page. Name an .html file, or use crackkit export for tables.")
    reader = open_store(store, snapshot)
    chosen = among(reader, "route", routes)
    reader.keep("units", f"{chosen} AND is_accepted(survey_id)")
    reader.keep("latest_units")
    reader.keep("distresses", "survey_id IN (SELECT survey_id FROM latest_units)")
    listed = reader.sql(f"""
        SELECT n, survey_id, unit_id, section_id, route, direction, lane, from_m, to_m, pci, rating, geometry
        FROM {_NUMBERED} ORDER BY n
    """)
    if listed.empty:
        raise CrackkitError(f"{store} has no sample units to report. crackkit status shows what became of its surveys.")
    pictured = _pictured(listed, [units] if isinstance(units, str) else units, pictures)
    with replacing(out) as draft:
        page = page_template("report.html").stream(
            **figures(reader, chosen, listed),
            pictured=pictured,
            overview=_packed(json.dumps(_overview(listed))),
            packets=[_packed(packet) for (packet,) in reader.relation(_PACKETS).fetchall()],
            pictures=_pictures(reader, pictured),
        )
        page.dump(str(draft), "utf-8")
    return out


def _pictured(listed: pd.DataFrame, named: Sequence[str], count: int) -> pd.DataFrame:
    if unknown := set(named) - set(listed.unit_id):
        raise CrackkitError(f"There is no unit {min(unknown)!r} to report. Ids look like {listed.unit_id.iloc[0]!r}.")
    return listed[listed.unit_id.isin(named)] if named else listed.sort_values(["pci", "n"]).head(count)


def _pictures(store: Store, units: pd.DataFrame) -> dict[int, list[Row]]:
    pictures: dict[int, list[Row]] = {}
    for survey_id, its in units.groupby("survey_id"):
        pictures.update(zip(its.n, unit_pictures(store.snapshot, survey_id, its.unit_id.tolist()), strict=True))
    return pictures


def _overview(units: pd.DataFrame) -> dict[str, Any]:
    """What the map and the strip charts draw, by column, in the order of the units' numbers."""
    lanes = units.groupby(["route", "direction", "lane"], sort=False).n.agg(first="min", last="max").reset_index()
    lines = shapely.simplify(shapely.from_wkb(units.geometry.to_numpy(object)), MAP_TOLERANCE_DEG)
    points = np.round(shapely.get_coordinates(lines) / MAP_STEP_DEG).astype(int)
    return {
        "ratings": list(RATINGS),
        "perPacket": UNITS_A_PACKET,
        "lanes": lanes.to_dict("records"),
        "from": units.from_m.round(1).tolist(),
        "to": units.to_m.round(1).tolist(),
        "pci": units.pci.fillna(-1).tolist(),
        "rating": pd.Index(list(RATINGS)).get_indexer(units.rating).tolist(),
        "pointCounts": shapely.get_num_coordinates(lines).tolist(),
        "degreesAStep": MAP_STEP_DEG,
        "steps": np.diff(points, axis=0, prepend=0).ravel().tolist(),  # differences compress well
    }


def _packed(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode(), 5, mtime=0)).decode()


def page_template(name: str, *folders: Path) -> jinja2.Template:
    """From the report's templates, or from other `folders` whose pages are made of its parts."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([Path(__file__).with_name("templates"), *folders]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: "" if pd.api.types.is_scalar(value) and pd.isna(value) else value,
    )
    environment.filters["figure"] = lambda value, places=0: "\N{EN DASH}" if pd.isna(value) else f"{value:,.{places}f}"
    environment.filters["slug"] = lambda rating: "unscored" if pd.isna(rating) else rating.lower().replace(" ", "-")
    environment.globals["distresses"] = {name: distress.title.capitalize() for name, distress in DISTRESSES.items()}
    environment.tests["known"] = pd.notna
    return environment.get_template(name)
