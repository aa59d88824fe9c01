"""The figures and tables of the report."""

from typing import Any

import pandas as pd

from crackkit.distresses import FROM_IMAGES, RATINGS
from crackkit.report.comparison import far_apart
from crackkit.store.reader import Store
from crackkit.store.snapshots import HELD

LISTED_ROWS = 15

_HEADLINE = """
SELECT *, rating_of(pci) AS rating FROM (
    SELECT count(DISTINCT route) AS routes,
        min(survey_date)::VARCHAR AS first_date, max(survey_date)::VARCHAR AS last_date,
        bool_or(survey_date IS NULL) AS some_undated, sum(lane_km) AS lane_km,
        coalesce(sum(lane_km) FILTER (pci IS NOT NULL), 0) AS scored_km,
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
    FROM latest_units
)"""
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

    store.keep("drive_again")
    by_rating = store.sql("SELECT rating, sum(lane_km) AS km FROM latest_units GROUP BY ALL").set_index("rating").km
    sections = store.sql(f"""
        FROM latest_sections WHERE pci IS NOT NULL ORDER BY pci, section_id, direction, lane
        LIMIT {LISTED_ROWS}
    """)
    section = ["section_id", "route", "direction", "lane"]
    worst_units = units.sort_values(["pci", "n"]).drop_duplicates(section)[[*section, "n"]]
    (extents,) = rows("SELECT sum(COLUMNS('_(low|medium|high)_')) FROM latest_units")
    runs = store.sql(f"SELECT survey_id, frames, model, model_sha256 FROM runs WHERE {_REPORTED}")
    starts = store.sql(_STARTS)
    return {
        "hidden_surveys": starts.survey_id[far_apart(starts.geometry, starts.latest)].unique().tolist(),
        "held": [name for name, entry in store.snapshot.surveys.items() if entry.state == HELD],
        "snapshot": store.snapshot,
        "listed_rows": LISTED_ROWS,
        "headline": rows(_HEADLINE, {"fair": RATINGS["Fair"]})[0],
        "ratings": [(name, lowest, by_rating.get(name, 0)) for name, lowest in reversed(RATINGS.items())],
        "mapped": units.geometry.notna(),
        "extents": extents,
        "from_images": FROM_IMAGES,
        "region_kinds": [kind for each in FROM_IMAGES.values() if each.unit != "m" for kind in each.kinds],
        "sections": sections.merge(worst_units, on=section).to_dict("records"),
        "work": rows("""
            SELECT work, width_from_mm, width_to_mm, sum(length_m) AS length_m FROM work_list
            WHERE work != 'fatigue' GROUP BY ALL ORDER BY width_from_mm, work
        """),
        "drive_again": rows("FROM drive_again ORDER BY lane_km DESC, route, direction, lane, from_m"),
        "never_driven_km": store.sql(f"SELECT km FROM never_driven WHERE {chosen}").km.sum(),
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
