"""Correct a real street on the review page, and see whether the corrections last through another model and back.

python benchmarks/accuracy/audit.py DATA/dsps_sequence/images [--screenshot FILE]

It needs Chromium. In each unit it removes one thing, regrades another, and marks the unit as checked.
"""

import argparse
import shutil
import socket
import tempfile
import threading
import time
from pathlib import Path

import pandas as pd
import uvicorn
from playwright.sync_api import sync_playwright
from video import SETTINGS

from crackkit import ingest, open_store, reprocess
from crackkit.review.auditing import Queue
from crackkit.review.serving import review_app


def audit(store: Path, screenshot: Path | None) -> None:
    with socket.create_server(("127.0.0.1", 0)) as listener, sync_playwright() as playwright:
        server = uvicorn.Server(uvicorn.Config(review_app(store, Queue(100)), log_level="warning"))
        (thread := threading.Thread(target=server.run, args=([listener],), daemon=True)).start()
        page, seconds = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(), []
        page.goto(f"http://127.0.0.1:{listener.getsockname()[1]}")
        page.wait_for_selector("body[data-ready]")
        for number in range(len(open_store(store).sql("FROM units WHERE pci IS NOT NULL"))):
            for key in ("j", "x", "j", "j", "3", "Enter"):
                if screenshot and (number, key) == (0, "Enter"):
                    page.screenshot(path=screenshot)
                started = time.perf_counter()
                page.keyboard.press(key)
                page.wait_for_selector("body:not(.busy)")
                seconds.append((key, time.perf_counter() - started))
        server.should_exit = True
        thread.join()
    print("Median seconds for a key:", pd.DataFrame(seconds).groupby(0)[1].median().round(2).to_dict())


def main(frames: Path, screenshot: Path | None, scratch: Path) -> None:
    store, folder = scratch / "store", shutil.copytree(frames, scratch / "street", copy_function=shutil.copyfile)
    folder.chmod(0o755)
    (folder / "survey.toml").write_text(SETTINGS)
    ingest(folder, store)
    audit(store, screenshot)
    for model in (None, "open", "survey"):
        if model:
            reprocess(store, model=model)
        tables = open_store(store)
        matches, units = tables["corrections"].matches, tables.sql("FROM units ORDER BY from_m")
        print(f"{model or 'as audited'}: {matches.sum()} of {len(matches)} corrections match; pci {units.pci.tolist()}")
    print(tables["audits"].iloc[0].to_dict())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("frames", type=Path)
    parser.add_argument("--screenshot", type=Path)
    with tempfile.TemporaryDirectory() as name:
        main(**vars(parser.parse_args()), scratch=Path(name))
