import pytest
from lxml import etree
from pytest import approx

from crackkit import CrackkitError, export, open_store, score_distresses
from crackkit.locate.roads.files import read_network


def inspections(store, tmp_path, **options):
    told = []
    return etree.parse(export(store, tmp_path / "paver.xml", tell=told.append, **options)), told


def test_asphalt_and_concrete_go_under_the_agencys_ids_with_their_own_codes(store, tmp_path):
    (tmp_path / "sections.csv").write_text(
        "NetworkID,BranchID,SectionID,route,from_m,to_m\nTOWN,R&D <1>,010,A1,0,180\nTOWN,MAIN,010,B2,0,60\n"
    )
    common = {"section_id": "010", "network": read_network(None, tmp_path / "sections.csv"), "seen_area_m2": 240}
    crack = {"distress": "long_trans", "severity": "M", "quantity_unit": "m", "density_pct": 100 * 30 * 0.3048 / 240}
    store.add("a", 2026, [80, 100, None], surface="asphalt", tables={"distresses": [crack]}, **common)
    crack = {"distress": "linear_cracking", "severity": "L", "quantity_unit": "slabs", "density_pct": 15}
    store.add("b", 2026, [90], route="B2", surface="concrete", slabs=20, tables={"distresses": [crack]}, **common)
    for system, name, area, length in [("metric", "Metric", 240, 30), ("us", "English", 2583.34, 98.425)]:
        tree, told = inspections(store.path, tmp_path, system=system)
        samples = [
            [each.get("PID"), each.get("inspectedElementID"), float(each.get("size")), each.get("noDistresses")]
            + [
                (row.get("distressCode"), row.get("severity"), float(row.get("quantity")))
                for row in each.iter("levelDistress")
            ]
            for each in tree.iter("inspectedElement")
        ]
        assert samples == [
            ["TOWN::MAIN::010", "1", 20, "false", ("28", "L", 3)],
            ["TOWN::R&D <1>::010", "1", area, "false", ("10", "M", length)],
            ["TOWN::R&D <1>::010", "2", area, "true"],
        ]
        assert dict(tree.getroot()[0].attrib) == {"inspectionDate": "05/04/2026", "units": name, "level": "SAMPLE"}
        assert told == ["Left out, units that have no score: 1."]


def test_the_inspections_give_our_scores_again(surveyed, tmp_path):
    rows = [
        ",".join([each.get("comment"), each.get("size"), *map(row.get, ["distressCode", "severity", "quantity"])])
        for each in inspections(surveyed, tmp_path)[0].iter("inspectedElement")
        for row in each.iter("levelDistress")
    ]
    (tmp_path / "rated.csv").write_text("\n".join(["unit_id,unit_area_m2,distress,severity,quantity", *rows]))
    ours = open_store(surveyed)["latest_units"].set_index("unit_id").pci.dropna()
    assert score_distresses(tmp_path / "rated.csv").set_index("unit_id").pci.to_dict() == approx(
        ours.to_dict(), abs=0.11
    )


def test_an_inspection_needs_a_date(store, tmp_path):
    store.add("a", None, [80], surface="asphalt", seen_area_m2=240)
    with pytest.raises(CrackkitError, match="need dates"):
        inspections(store.path, tmp_path)
