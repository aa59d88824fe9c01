import re

import numpy as np
import pytest
from click.testing import CliRunner

from crackkit.cli import main


@pytest.fixture
def demo(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    return lambda: CliRunner().invoke(main, ["demo"], catch_exceptions=False).output


def test_the_demo_finds_what_was_drawn_and_can_be_run_again(demo, tmp_path, monkeypatch):
    for name, value in {"CONDITIONS": ["good", "poor"], "SECTION_M": 20}.items():
        monkeypatch.setattr(f"crackkit.demo.{name}", value)
    rows = re.findall(r"^ *\d+- *\d+ m((?: +[\d.]+){6})", demo(), re.MULTILINE)
    length, true_length, _, _, pci, true_pci = np.array([row.split() for row in rows], float).T
    assert len(rows) == 2
    assert abs(length.sum() / true_length.sum() - 1) < 0.05
    assert np.abs(pci - true_pci).mean() < 3
    assert "Drawn poor" in (tmp_path / "crackkit-demo/report.html").read_text()
    assert "(unchanged)" in demo()


def test_the_demo_leaves_a_store_that_is_not_its_own(demo, tmp_path):
    (tmp_path / "crackkit-demo/store").mkdir(parents=True)
    assert "Name another folder" in demo()
    assert not (tmp_path / "crackkit-demo/demo-road").exists()
