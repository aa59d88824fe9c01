"""Time every query and command in docs/queries.md, start-up included, on the store that large_store.py makes.

python benchmarks/store/queries.py STORE
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from crackkit.store.reader import open_store

DOCS = Path(__file__).parents[2] / "docs" / "queries.md"
CRACKKIT = str(Path(sys.executable).with_name("crackkit"))
REPEATS = 3


def documented_commands() -> list[list[str]]:
    commands = [["query", "--store", "STORE", "SELECT 1 FROM runs LIMIT 1"]]
    for language, text in re.findall(r"```(sql|sh)\n(.*?)```", DOCS.read_text(), re.DOTALL):
        if language == "sql":
            commands.append(["query", "--store", "STORE", text])
        else:
            commands += [shlex.split(line)[1:] for line in text.splitlines()]
    return [*commands, ["plan", "--store", "STORE", "--out", "plan.csv"], ["report", "--store", "STORE"]]


def timed(command: list[str], folder: str) -> tuple[float, float]:
    """Wall and processor seconds."""
    start, before = time.perf_counter(), os.times()
    subprocess.run([CRACKKIT, *command], cwd=folder, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])


def main(store: Path) -> None:
    reader = open_store(store)
    print(reader.sql("SELECT (SELECT count(*) FROM cracks) AS cracks, sum(lane_km) AS lane_km FROM latest_units"))
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "STORE").symlink_to(store.resolve())
        reader.sql("SELECT unit_id, crack_pci AS pci FROM latest_units LIMIT 500").to_csv(Path(folder, "raters.csv"))
        print("wall s  CPU s  x start-up's CPU")
        start_up = None
        for command in documented_commands():
            wall, processor = min(timed(command, folder) for _ in range(REPEATS))
            start_up = start_up or processor
            words = " ".join(" ".join(command).replace("--store STORE", "").split())
            print(f"{wall:6.2f} {processor:6.2f} {processor / start_up:17.1f}  {words[:90]}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store", type=Path)
    main(parser.parse_args().store)
