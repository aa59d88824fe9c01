"""What the benchmarks of the store share: surveys that are quick to make, and a Prefect server of their own."""

import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx
import pandas as pd

import crackkit.flows  # noqa: F401  It turns Prefect's telemetry off.
from crackkit.store.snapshots import Snapshot
from crackkit.synthetic.drive import write_survey
from crackkit.synthetic.road import cracked_road

BIN = Path(sys.executable).parent


def survey(folder: Path, seed: int, frames: int) -> Path:
    """Frames of 900 x 500 pixels, each 2 m of a fair road."""
    return write_survey(cracked_road(seed, 2 * frames), folder, mm_per_px=4, positions=False, route=f"R{seed}")


def repeated(images: list[Path], folder: Path, frames: int, mm_per_px: float) -> Path:
    """The same pictures over and over, each file made unique by bytes after its end."""
    folder.mkdir(parents=True)
    for number in range(frames):
        with shutil.copyfile(images[number % len(images)], folder / f"{number:06d}.jpg").open("ab") as file:
            file.write(f"{folder.name} {number}".encode())
    (folder / "survey.toml").write_text(f"[camera]\nmm_per_px = {mm_per_px}\n")
    (folder / "DONE").touch()
    return folder


def rows_by_survey(snapshot: Snapshot) -> dict[str, list[str]]:
    """Every row of every table but `runs`, to be compared with ==."""
    rows: dict[str, list[str]] = {survey_id: [] for survey_id in snapshot.surveys}
    for table in set(snapshot.tables) - {"runs"}:
        for row in pd.read_parquet(snapshot.table(table)).itertuples(index=False):
            rows[row.survey_id].append(f"{table} {row}")
    return {survey_id: sorted(found) for survey_id, found in rows.items()}


def use_private_prefect(home: Path) -> None:
    for name in [name for name in os.environ if name.startswith("PREFECT_API")]:
        del os.environ[name]
    os.environ.update(PREFECT_HOME=str(home), PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="CRITICAL")


@contextmanager
def prefect_server(home: Path) -> Iterator[None]:
    """Child processes find it through their environment."""
    use_private_prefect(home)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [BIN / "prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port), "--no-ui"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        os.environ["PREFECT_API_URL"] = url = f"http://127.0.0.1:{port}/api"
        try:
            while server.poll() is None:
                try:
                    httpx.get(f"{url}/health", timeout=600, trust_env=False)
                    break
                except httpx.TransportError:
                    time.sleep(0.5)
            yield
        finally:
            server.kill()
            del os.environ["PREFECT_API_URL"]


def processes_of(session: int) -> dict[int, int]:
    """The living processes of a session, with their resident bytes. Linux only."""
    found = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = stat.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if int(fields[3]) == session and fields[0] != "Z":
            found[int(stat.parent.name)] = int(fields[21]) * os.sysconf("SC_PAGE_SIZE")
    return found
