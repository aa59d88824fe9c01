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
from crackkit.locate.roads.routes import NO_NETWORK
from crackkit.report.exports import among
from crackkit.report.figures import NUMBERED_UNITS, figures
from crackkit.report.pictures import Row, unit_pictures
from crackkit.report.planning import plan_of
from crackkit.report.tables import replacing
from crackkit.report.us_units import UnitSystem, measures_of
from crackkit.store.reader import Store, open_store
from crackkit.store.setups import load_scoring

PICTURED_UNITS = 20
# The browser unpacks the arithmetic of this many units when one of them is opened.
UNITS_A_PACKET = 500
MAP_STEP_DEG = 1e-6
MAP_TOLERANCE_DEG = 3e-6  # about 0.3 m

_PACKETS = f"""
WITH u AS MATERIALIZED {NUMBERED_UNITS}, steps AS MATERIALIZED (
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
), earlier AS (
    SELECT n, list([y.year, y.pci] ORDER BY y.year) AS earlier
    FROM unit_years y JOIN u USING (route, direction, lane, from_m) WHERE y.year < year(u.survey_date) GROUP BY n
), missed AS (
    SELECT n, any_value({{date: d.survey_date, cause: cause}}) AS missed
    FROM u JOIN drive_again d ON u.route = d.route AND u.direction = d.direction AND u.lane = d.lane
        AND (u.from_m + u.to_m) / 2 BETWEEN d.from_m AND d.to_m
    GROUP BY n
)
SELECT to_json(list({{
    id: unit_id, section: section_id, survey: survey_id, date: survey_date, surface: surface, reason: reason,
    flags: flags, share: share, area: round(seen_area_m2 / share, 1), coverage: round(coverage, 3),
    m: round(coalesce(m, 10), 2), deducts: deducts, steps: steps, crackPci: crack_pci, basis: pci_basis,
    pci: pci, machinePci: machine_pci, slabs: round(slabs / share), spacing: round(crack_spacing_m, 2),
    earlier: earlier, missed: missed
}} ORDER BY n))
FROM u LEFT JOIN deducts USING (n) LEFT JOIN steps USING (n) LEFT JOIN earlier USING (n) LEFT JOIN missed USING (n)
GROUP BY n // {UNITS_A_PACKET} ORDER BY min(n)
"""
_LISTED = f"""
SELECT n, survey_id, unit_id, section_id, route, direction, lane, from_m, to_m, pci, rating, geometry, street,
    if(is_old, year(survey_date), 0) AS old, (
        SELECT arg_max(y.pci, y.year) FROM unit_years y
        WHERE (y.route, y.direction, y.lane, y.from_m) = (u.route, u.direction, u.lane, u.from_m)
            AND y.year < year(u.survey_date)
    ) AS before
FROM {NUMBERED_UNITS} u ORDER BY n
"""


def write_report(
    store: Path | str,
    out: Path | str = "report.html",
    *,
    routes: Sequence[str] = (),
    units: Sequence[str] = (),
    pictures: int = PICTURED_UNITS,
    agency: str | None = None,
    budget: float | None = None,
    rules: Path | str | None = None,
    currency: str = "",
    system: UnitSystem = "metric",
    snapshot: str | int | None = None,
) -> Path:
    """Report the latest condition of the network, or of some `routes`.

    Every unit has its arithmetic. Pictures are heavy, so the named `units` have them, or else the worst `pictures`.
    The first page has the plan for this `budget`, by these `rules`.
    """
    out = Path(out) if Path(out).suffix else Path(out, "index.html")
    if out.suffix.lower() not in (".html", ".htm"):
        raise CrackkitError(f"{out}: the report is a web page. Name an .html file, or use crackkit export for tables.")
    reader, measures = open_store(store, snapshot), measures_of(system)
    chosen = among(reader, "route", routes)
    reader.keep("units", f"{chosen} AND is_accepted(survey_id)")
    reader.keep("latest_units")
    reader.keep("distresses", "survey_id IN (SELECT survey_id FROM latest_units)")
    reader.keep("unit_years")
    listed = reader.sql(_LISTED)
    if listed.empty:
        raise CrackkitError(f"{store} has no sample units to report. crackkit status shows what became of its surveys.")
    pictured = _pictured(listed, [units] if isinstance(units, str) else units, pictures)
    plan = plan_of(reader, chosen, budget, rules)
    with replacing(out) as draft:
        page = page_template("report.html", measures=measures).stream(
            **figures(reader, chosen, listed),
            agency=agency,
            currency=currency,
            plan=plan,
            jobs=plan.sections.set_index(["section_id", "route"]).to_dict("index"),
            pictured=pictured,
            overview=_packed(json.dumps(_overview(listed, _streets(reader, chosen)))),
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


def _streets(store: Store, chosen: str) -> pd.DataFrame:
    """The agency's centre lines, each with the name of the section at its middle, or else its own."""
    network = load_scoring(store.snapshot.store, store.snapshot.setup).network or NO_NETWORK
    lines = network.lines[network.lines.route.isin(store.sql(f"SELECT route FROM agency_road WHERE {chosen}").route)]
    lines = lines.assign(at_m=(lines.from_m + lines.to_m) / 2, geometry=shapely.to_wkb(lines["geometry"].to_numpy()))
    starts = network.sections[["route", "name"]].assign(at_m=network.sections.from_m)
    lines, starts = (rows.astype({"route": "str", "at_m": float}).sort_values("at_m") for rows in (lines, starts))
    lines = pd.merge_asof(lines, starts, on="at_m", by="route").astype({"name": "str", "street": "str"})
    return lines.assign(street=lines["name"].fillna(lines.street).fillna(lines.route))


def _overview(units: pd.DataFrame, streets: pd.DataFrame) -> dict[str, Any]:
    """What the map and the strip charts draw, by column, in the order of the units' numbers.

    The lines and streets go on past the units, with those of the agency's network.
    """
    both = pd.concat([units[["street", "geometry"]], streets[["street", "geometry"]]])
    street, names = pd.factorize(both.street)
    lanes = units.groupby(["route", "direction", "lane"], sort=False).n.agg(first="min", last="max").reset_index()
    lines = shapely.simplify(shapely.from_wkb(both.geometry.to_numpy(object, na_value=None)), MAP_TOLERANCE_DEG)
    points = np.round(shapely.get_coordinates(lines) / MAP_STEP_DEG).astype(int)
    return {
        "ratings": list(RATINGS),
        "perPacket": UNITS_A_PACKET,
        "lanes": lanes.to_dict("records"),
        "from": units.from_m.round(1).tolist(),
        "to": units.to_m.round(1).tolist(),
        "pci": units.pci.fillna(-1).tolist(),
        "before": units.before.fillna(-1).tolist(),
        "old": units.old.tolist(),
        "streets": names.tolist(),
        "street": street.tolist(),
        "rating": pd.Index(list(RATINGS)).get_indexer(units.rating).tolist(),
        "pointCounts": shapely.get_num_coordinates(lines).tolist(),
        "degreesAStep": MAP_STEP_DEG,
        "steps": np.diff(points, axis=0, prepend=0).ravel().tolist(),  # differences compress well
    }


def _packed(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode(), 5, mtime=0)).decode()


def page_template(name: str, *folders: Path, measures: dict[str, tuple[str, float]] | None = None) -> jinja2.Template:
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
    measures = measures or measures_of("metric")
    environment.globals |= {"measures": measures, "names": {unit: name for unit, (name, _) in measures.items()}}
    environment.filters["measured"] = lambda value, unit: (
        value / measures[unit][1] if unit in measures and pd.notna(value) else value
    )
    environment.tests["known"] = pd.notna
    return environment.get_template(name)
