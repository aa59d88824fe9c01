from crackkit.store.reader import open_store


def test_an_alligator_road_and_the_cracks_of_a_patch_are_not_sealed(store):
    band = {"sealed": False, "width_from_mm": 5, "width_to_mm": 12, "length_m": 10}
    widths = {"crack_widths": [band | {"kind": kind} for kind in ("longitudinal", "edge", "patch")]}
    for route, medium_m2 in [("A1", 5), ("B2", 30)]:
        extents = {"alligator_low_m2": 0, "alligator_medium_m2": medium_m2, "alligator_high_m2": 0}
        store.add(route, 2026, [50], tables=widths, route=route, seen_area_m2=240, **extents)
    work = open_store(store.path).sql("SELECT route, work, length_m FROM work_list ORDER BY route")
    assert work.values.tolist() == [["A1", "seal", 20], ["B2", "too broken", 20]]


def test_the_latest_survey_answers_for_patches_and_potholes(store):
    regions = {"regions": [{"kind": "pothole", "from_m": at_m, "to_m": at_m + 0.3} for at_m in (10, 50)]}
    store.add("old", 2025, [40], tables=regions, potholes_high_count=2, edge_low_m=8)
    store.add("new", 2026, [100], ends=[30, 60], potholes_high_count=0, edge_low_m=0)
    latest = open_store(store.path)
    assert latest["latest_regions"].from_m.tolist() == [10]
    assert latest["latest_sections"][["potholes_high_count", "edge_low_m"]].values.tolist() == [[1, 4]]
