import ast
from collections import Counter
from pathlib import Path

import pytest

from crackkit.distresses import DISTRESSES, curves_of

ROOT = Path(__file__).parents[1]


def test_no_two_public_classes_share_a_name():
    files = [path for package in ("crackkit", "flows") for path in (ROOT / package).rglob("*.py")]
    classes = [
        node.name for path in files for node in ast.parse(path.read_text()).body if isinstance(node, ast.ClassDef)
    ]
    assert [name for name, count in Counter(classes).items() if count > 1 and not name.startswith("_")] == []


@pytest.mark.parametrize("surface", sorted({distress.surface for distress in DISTRESSES.values()}))
def test_each_distress_has_a_curve_and_a_number_of_its_own(surface):
    own = [distress for distress in DISTRESSES.values() if distress.surface == surface]
    assert {distress.name for distress in own} == set(curves_of(surface)["deducts"])
    assert sorted(distress.number for distress in own) == list(
        {"asphalt": range(1, 21), "concrete": range(21, 40)}[surface]
    )
