from dataclasses import replace

import pytest

from crackkit import CrackkitError
from crackkit.condition.pci import deduct_of
from crackkit.locate.roads.files import read_network
from crackkit.surfaces import surface_of

NAMES = {
    "asphalt": ["AAC", "APC", "ST", "chip seal", "Chip-Seal", "Asphalt Concrete", "AC over PCC", "HMA_2", "AC14"],
    "concrete": ["PCC", "Portland Cement Concrete", "concrete on asphalt", "J.P.C.P."],
    "gravel": ["Gravel"],
    "unsealed": ["unsealed"],
    "3": ["3"],
}


def sections(heading, first="Asphalt", second="Concrete"):
    return f"section_id,route,from_m,to_m,street,{heading}\n1,A1,0,60,Main St,{first}\n2,A1,60,120,Elm St,{second}\n"


@pytest.mark.parametrize("surface", NAMES)
def test_a_surface_is_known_by_its_usual_names(surface):
    assert {surface_of(name) for name in NAMES[surface]} == {surface}


def test_a_column_headed_material_keeps_concrete_from_being_scored_as_asphalt(drive, typed):
    units = drive(chainage=[(0, 0, 1)]).score(read_network(None, typed(sections("Material", "AAC")))).units
    assert units[["surface", "crack_pci"]].fillna(-1).values.tolist() == [["asphalt", 100], ["concrete", -1]]


def test_codes_in_a_stored_network_are_scored(drive, typed):
    network = read_network(None, typed(sections("surface")))
    stored = replace(network, sections=network.sections.assign(surface=["aac", "chip seal"]))
    assert drive(chainage=[(0, 0, 1)]).score(stored).units.crack_pci.tolist() == [100, 100]


def test_concrete_under_an_unknown_heading_is_refused(typed):
    with pytest.raises(CrackkitError, match='line 3: PVMT "Concrete" looks like a surface'):
        read_network(None, typed(sections("PVMT")))
    assert len(read_network(None, typed(sections("PVMT", second="AC"))).sections) == 2


def test_weathering_costs_less_than_ravelling():
    assert [100 - deduct_of(distress, "M", 100) for distress in ("weathering", "raveling")] == [85.1, 55.9]
