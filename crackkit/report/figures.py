"""The figures and tables of the report."""

from typing import Any

import pandas as pd

from crackkit.distresses import FROM_IMAGES, RATINGS
from crackkit.report.comparison import far_apart
from crackkit.store.reader import Store
from crackkit.store.snapshots import HELD

# The printed streets and the falling ones must fit on the first page.
WORST_STREETS, PRINTED_STREETS, FALLING_STREETS = 15, 6, 3
LISTED_ROWS, MOST_ROWS = 10, 1000
SECTION = ["section_id", "route", "direction", "lane"]

# What people call a route, if its centre lines or else its sections agree.
_STREETS = """(
    SELECT route, CASE 1 WHEN count(DISTINCT street) THEN min(street)
        WHEN count(DISTINCT name) THEN min(name) END AS street
    FROM agency_road GROUP BY route
)"""
# A score is old if its section has been driven again since, and this unit was missed or too little of it seen.
NUMBERED_UNITS = f"""(
    SELECT u.*, row_number() OVER (ORDER BY route, direction, lane, from_m, unit_id) - 1 AS n,
        coalesce(name, street, route) AS street,
        coalesce(pci IS NOT NULL AND survey_date < last_driven - 180, false) AS is_old
    FROM latest_units u
    LEFT JOIN agency_sections USING (section_id, route) LEFT JOIN {_STREETS} USING (route)
    LEFT JOIN (
        SELECT section_id, route, direction, lane, max(survey_date) AS last_driven
        FROM units WHERE survey_date <= current_date + 1 GROUP BY ALL
    ) USING (section_id, route, direction, lane)
)"""
_HEADLINE = f"""
SELECT *, rating_of(pci) AS rating FROM (
    SELECT count(DISTINCT route) AS routes,
        min(survey_date)::VARCHAR AS first_date, max(survey_date)::VARCHAR AS last_date,
        bool_or(survey_date IS NULL) AS some_undated, sum(lane_km) AS lane_km,
        coalesce(sum(lane_km) FILTER (pci IS NOT NULL), 0) AS scored_km,
        coalesce(sum(lane_km) FILTER (is_old), 0) AS old_km,
        coalesce(sum(lane_km) FILTER (pci < $fair), 0) AS poor_km,
        coalesce(sum(lane_km) FILTER (pci_basis = 'inspected'), 0) AS inspected_km,
        coalesce(sum(lane_km) FILTER (
            pci_basis = 'images' AND coalesce(patching_low_m2, patching_small_low_slabs) IS NULL
        ), 0) AS cracks_only_km,
        coalesce(sum(lane_km) FILTER (contains(flags, 'other_surface')), 0) AS other_surface_km,
        count(*) FILTER (contains(flags, 'corrected') OR contains(flags, 'excluded')) AS corrected_units,
        list(DISTINCT if(surface = 'concrete', surface, 'asphalt')) AS surfaces,
        round(sum(pci * area_m2) / sum(area_m2) FILTER (pci IS NOT NULL), 1) AS pci,
        round(sum(crack_pci * area_m2) / sum(area_m2) FILTER (crack_pci IS NOT NULL), 1) AS crack_pci,
        sum(coverage * lane_km) / sum(lane_km) AS coverage, sum(wheel_path_fatigue_m2) AS fatigue_m2,
        coalesce(sum(lane_km) FILTER (contains(flags, 'widths_unreliable')), 0) AS unreliable_km
    FROM {NUMBERED_UNITS}
)"""
_WORST = f"""
SELECT s.*, before_pci, year(before_date) AS before_year, old_km, fresh_pci, rating_of(fresh_pci) AS fresh_rating
FROM latest_sections s LEFT JOIN section_trends USING (section_id, route, direction, lane) JOIN (
    SELECT section_id, route, direction, lane, sum(lane_km) FILTER (is_old) AS old_km,
        round(weighted_avg(if(is_old, NULL, pci), area_m2), 1) AS fresh_pci
    FROM {NUMBERED_UNITS} GROUP BY ALL
) USING (section_id, route, direction, lane)
WHERE pci IS NOT NULL ORDER BY least(pci, fresh_pci), section_id, direction, lane LIMIT {WORST_STREETS}
"""
_MOVED = """
SELECT sum(compared_lane_km) AS lane_km, min(year(before_date)) AS first_year, max(year(before_date)) AS before_year,
    sum(before_pci * compared_lane_km) / sum(compared_lane_km) AS before_pci,
    sum(after_pci * compared_lane_km) / sum(compared_lane_km) AS after_pci,
    count(*) FILTER (change < -$noise) AS worse, count(*) FILTER (change > $noise) AS better, count(*) AS sections
FROM section_trends WHERE change IS NOT NULL
"""
# The agency's road in either direction, each metre once: a line or section counts past the furthest end before it.
_NETWORK_KM = """
SELECT sum(greatest(high - greatest(low, reached), 0)) / 1000 AS km FROM (
    SELECT least(from_m, to_m) AS low, greatest(from_m, to_m) AS high,
        max(high) OVER (PARTITION BY route ORDER BY low ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS reached
    FROM agency_road WHERE {chosen}
)"""
_NEVER = """
SELECT coalesce(min(name), min(a.street), d.route) AS street, d.route, d.from_m, d.to_m, km
FROM never_driven d LEFT JOIN (SELECT route AS of_route, from_m, to_m, name, street FROM agency_road) a
    ON of_route = d.route AND (d.from_m + d.to_m) / 2 BETWEEN least(a.from_m, a.to_m) AND greatest(a.from_m, a.to_m)
WHERE {chosen} GROUP BY d.route, d.from_m, d.to_m, km ORDER BY km DESC, d.route, d.from_m
"""
# Without chainage or a network every drive starts at 0, wherever it was.
_STARTS = """
SELECT u.survey_id, u.geometry, l.geometry AS latest FROM units u JOIN latest_units l USING (unit_id)
WHERE u.from_m = 0 ORDER BY u.survey_id
"""
_REPORTED = "survey_id IN (SELECT survey_id FROM latest_units UNION SELECT survey_id FROM drive_again)"


def figures(store: Store, chosen: str, units: pd.DataFrame) -> dict[str, Any]:
    """What the template shows, from a store that has kept the `chosen` routes alone, and its numbered `units`."""

    def rows(query: str, parameters: Any = None) -> list[dict[str, Any]]:
        return store.sql(query, parameters).to_dict("records")

    def with_worst_unit(sections: pd.DataFrame) -> list[dict[str, Any]]:
        worst = units.sort_values(["pci", "n"]).drop_duplicates(SECTION)[[*SECTION, "unit_id", "street"]]
        return sections.astype(dict.fromkeys(SECTION, "str")).merge(worst, on=SECTION).to_dict("records")

    store.keep("drive_again")
    store.keep("section_trends")
    by_rating = store.sql("SELECT rating, sum(lane_km) AS km FROM latest_units GROUP BY ALL").set_index("rating").km
    (extents,) = rows("SELECT sum(COLUMNS('_(low|medium|high)_')) FROM latest_units")
    runs = store.sql(f"SELECT survey_id, frames, model, model_sha256 FROM runs WHERE {_REPORTED}")
    starts, noise = store.sql(_STARTS), store.snapshot.setup.scoring.get("noise_points", 5)
    falling = "FROM section_trends WHERE points_lost_a_year > 0 AND change < -? ORDER BY points_lost_a_year DESC, route"
    return {
        "hidden_surveys": starts.survey_id[far_apart(starts.geometry, starts.latest)].unique().tolist(),
        "held": [name for name, entry in store.snapshot.surveys.items() if entry.state == HELD],
        "snapshot": store.snapshot,
        "listed_rows": LISTED_ROWS,
        "printed_streets": PRINTED_STREETS,
        "most_rows": MOST_ROWS,
        "headline": rows(_HEADLINE, {"fair": RATINGS["Fair"]})[0],
        "ratings": [(name, lowest, by_rating.get(name, 0)) for name, lowest in reversed(RATINGS.items())],
        "mapped": units.geometry.notna(),
        "extents": extents,
        "from_images": FROM_IMAGES,
        "region_kinds": [kind for each in FROM_IMAGES.values() if each.unit != "m" for kind in each.kinds],
        "sections": with_worst_unit(store.sql(_WORST)),
        "moved": rows(_MOVED, {"noise": noise})[0],
        "falling": with_worst_unit(store.sql(f"{falling} LIMIT {FALLING_STREETS}", [noise])),
        "work": rows("""
            SELECT work, width_from_mm, width_to_mm, sum(length_m) AS length_m FROM work_list
            WHERE work != 'fatigue' GROUP BY ALL ORDER BY width_from_mm, work
        """),
        "drive_again": _linked(
            store.sql("FROM drive_again ORDER BY lane_km DESC, route, direction, lane, from_m"), units
        ),
        "network_km": store.sql(_NETWORK_KM.format(chosen=chosen)).km.fillna(0)[0],
        "never_driven": rows(_NEVER.format(chosen=chosen)),
        "unscored": rows("""
            SELECT reason, sum(lane_km) AS lane_km FROM latest_units
            WHERE pci IS NULL AND coverage >= min_coverage() GROUP BY ALL ORDER BY 2 DESC
        """),
        "frames": runs.frames.sum(),
        "models": sorted(runs.model.dropna().unique()),
        "store_models": runs.model_sha256[
            [not store.snapshot.surveys[name].model for name in runs.survey_id]
        ].nunique(),
        "rejects": rows(f"""
            SELECT split_part(reason, ':', 1) AS reason, count(*) AS frames FROM images
            WHERE status = 'rejected' AND {_REPORTED} GROUP BY ALL ORDER BY 2 DESC, 1
        """),
    }


def _linked(stretches: pd.DataFrame, units: pd.DataFrame) -> list[dict[str, Any]]:
    """Each with the `unit_id` and `street` of the latest unit at its start."""
    lane = SECTION[1:]
    starts = stretches.assign(at_m=stretches.from_m + 0.5).astype(dict.fromkeys(lane, "str")).reset_index()
    theirs = units[[*lane, "unit_id", "street"]].assign(at_m=units.from_m).sort_values("at_m")
    both = pd.merge_asof(starts.sort_values("at_m"), theirs, on="at_m", by=lane)
    return both.sort_values("index").to_dict("records")
