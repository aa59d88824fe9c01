import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np

CRACKKIT = Path(sys.executable).with_name("crackkit")


def demo(folder):
    env = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    env["PREFECT_HOME"] = str(folder / "prefect")
    return subprocess.run([CRACKKIT, "demo"], cwd=folder, env=env, capture_output=True, text=True)


def test_the_demo_finds_what_was_drawn_and_can_be_run_again(tmp_path):
    first, second = demo(tmp_path), demo(tmp_path)
    assert first.returncode == second.returncode == 0, first.stderr + second.stderr
    rows = re.findall(r"^ *\d+- *\d+ m((?: +[\d.]+){6})", first.stdout, re.MULTILINE)
    length, true_length, _, _, pci, true_pci = np.array([row.split() for row in rows], float).T
    assert len(rows) == 5
    assert abs(length.sum() / true_length.sum() - 1) < 0.05
    assert np.abs(pci - true_pci).mean() < 3
    assert "unchanged" in second.stdout
    assert "Drawn very poor" in (tmp_path / "crackkit-demo/report.html").read_text()


def test_the_demo_leaves_a_store_that_is_not_its_own(tmp_path):
    (tmp_path / "crackkit-demo/store").mkdir(parents=True)
    assert "Name another folder" in demo(tmp_path).stderr
    assert not (tmp_path / "crackkit-demo/demo-road").exists()
