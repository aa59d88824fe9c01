"""Every command and its Python function, on a small input and on ten times as much, with time by stage.

    python benchmarks/pipeline/commands.py [--frames 30] [COMMAND ...]

The inputs are generated: 3.6 x 2 m frames at 2 mm a pixel. Flows use a server that is already running, and each
function is called once before it is timed, so that its figure is free of imports.
"""

import argparse
import contextlib
import io
import shutil
import tempfile
import time
from pathlib import Path

import cv2
import pandas as pd
from flow_overhead import timed
from small_surveys import BIN, prefect_server, repeated

import crackkit
from crackkit.sources.listing import find_images
from crackkit.synthetic.drive import write_survey
from crackkit.synthetic.filming import ForwardCamera, marked_lane
from crackkit.synthetic.road import cracked_road

SQL = "SELECT * FROM latest_units ORDER BY pci LIMIT 10"


def prepare(root: Path, images: list[Path], frames: int) -> None:
    survey = repeated(images, root / "inbox/survey", frames, 2)
    (survey / "survey.toml").write_text("date = 2026-05-04\n[camera]\nmm_per_px = 2")
    crackkit.segment(survey, root / "set/masks", mm_per_px=2)
    shutil.copytree(survey, root / "set/images")
    crackkit.ingest(survey, root / "store")
    (root / "scoring.toml").write_text("width_limits_mm = [6, 19]\n")
    shutil.copytree(root / "store", root / "twice", symlinks=True)
    crackkit.reprocess(root / "twice", scoring=root / "scoring.toml")
    rows = [f"{unit},225,{kind},M,{unit % 40}" for unit in range(100 * frames) for kind in ("alligator", "long_trans")]
    (root / "distresses.csv").write_text("\n".join(["unit_id,unit_area_m2,distress,severity,quantity", *rows]))
    rows = [f"add,survey,{2 * frame + 1},patching,M,0.2" for frame in range(frames)]
    (root / "corrections.csv").write_text("\n".join(["action,survey_id,from_m,distress,severity,quantity", *rows]))
    camera, ground = ForwardCamera((720, 1280), 2, 20, 0, 0, 900), marked_lane(cracked_road(1, 80), 4)
    (root / "forward").mkdir()
    for frame in range(frames):
        cv2.imwrite(str(root / f"forward/{frame}.jpg"), camera.view(ground, 4, 2 * (frame % 20)))
    (root / "forward/survey.toml").write_text("[camera]\nspacing_m = 2")


def jobs(root: Path, out: Path) -> dict:
    """Each command's arguments, and the same as a call. `out` is new, but for a copy of the store."""
    survey, store, copy, new = root / "inbox/survey", root / "store", out / "store", out / "new"
    masks, typed, table, model = root / "set/masks", root / "distresses.csv", out / "t.csv", out / "m.safetensors"
    return {
        "check": ([survey], lambda: crackkit.check_survey(survey)),
        "segment": ([survey, "--out", new], lambda: crackkit.segment(survey, new)),
        "measure": ([masks, "--mm-per-px", 2, "--out", table], lambda: crackkit.measure_masks(masks, 2)),
        "ingest": ([survey, "--store", new], lambda: crackkit.ingest(survey, new)),
        "nightly": ([survey.parent, "--store", new], lambda: crackkit.nightly(survey.parent, new)),
        "reprocess": (["--store", copy, "--model", "open"], lambda: crackkit.reprocess(copy, model="open")),
        "pci": ([typed, "--out", table], lambda: crackkit.score_distresses(typed, table)),
        "query": ([SQL, "--store", store], lambda: crackkit.query(SQL, store)),
        "compare": (
            ["--store", root / "twice", "--snapshots", 1, 2],
            lambda: crackkit.compare(root / "twice", snapshots=[1, 2]),
        ),
        "export": (["--store", store, "--out", out / "e.gpkg"], lambda: crackkit.export(store, out / "e.gpkg")),
        "report": (["--store", store, "--out", out / "r.html"], lambda: crackkit.write_report(store, out / "r.html")),
        "export to PAVER": (["--store", store, "--out", out / "e.xml"], lambda: crackkit.export(store, out / "e.xml")),
        "plan": (["--store", store, "--out", table], lambda: crackkit.plan(store, table)),
        "correct": (
            [root / "corrections.csv", "--store", copy],
            lambda: crackkit.correct(root / "corrections.csv", copy),
        ),
        "calibrate": (
            [root / "forward", "--height", 2, "--out", out / "rig.toml"],
            lambda: crackkit.calibrate(root / "forward", out / "rig.toml", height_m=2),
        ),
        "train": (
            [root / "set", "--from", "survey", "--steps", 20, "--out", model],
            lambda: crackkit.train(root / "set", model, start_from="survey", steps=20),
        ),
        "evaluate": (
            [root / "set", "--sheet", out / "w.jpg"],
            lambda: crackkit.evaluate(root / "set", sheet=out / "w.jpg"),
        ),
    }


def seconds(root: Path, name: str, interface: str) -> float:
    with tempfile.TemporaryDirectory(dir=root) as out:
        shutil.copytree(root / "store", Path(out) / "store", symlinks=True)
        arguments, call = jobs(root, Path(out))[name]
        if interface == "command":
            return timed(BIN / "crackkit", name.split()[0], *arguments)[0]
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            started = time.perf_counter()
            call()
            return time.perf_counter() - started


def main(commands: list[str], frames: int, scratch: Path) -> None:
    images = find_images(write_survey(cracked_road(int(time.time()), 60), scratch / "road"))
    roots = {size: scratch / size for size in ("small", "x10")}
    for root, count in zip(roots.values(), (frames, 10 * frames), strict=True):
        prepare(root, images, count)
    rows = {}
    for name in commands or jobs(scratch, scratch):
        seconds(roots["small"], name, "function")
        rows[name] = {(way, size): seconds(roots[size], name, way) for way in ("command", "function") for size in roots}
    table = pd.DataFrame(rows).T
    print("Seconds", table.assign(growth=table["function", "x10"] / table["function", "small"]).round(2), sep="\n")
    stages = {
        size: pd.read_parquet(root / "store/current/runs").filter(regex="_s$").iloc[0] for size, root in roots.items()
    }
    print("Seconds by stage of ingest", pd.DataFrame(stages).round(2), sep="\n")
    print(f"--help: {min(timed(BIN / 'crackkit', '--help')[0] for _ in range(3)):.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*")
    parser.add_argument("--frames", type=int, default=30)
    with tempfile.TemporaryDirectory() as name, prefect_server(Path(name) / "prefect"):
        main(**vars(parser.parse_args()), scratch=Path(name))
