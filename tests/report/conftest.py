import datetime as dt
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from click.testing import CliRunner
from filelock import FileLock
from playwright.sync_api import sync_playwright

import crackkit
from crackkit.cli import main
from crackkit.condition.pci import rating_of
from crackkit.condition.settings import ScoringSettings
from crackkit.condition.work import read_work
from crackkit.report.page import write_report
from crackkit.store.publishing import Batch, publish
from crackkit.store.runs import write_run
from crackkit.store.schemas import RUN_SCHEMAS
from crackkit.store.snapshots import Entry, Setup, current
from crackkit.synthetic.drive import positions_of, write_survey
from crackkit.synthetic.road import cracked_road


class HandMadeStore:
    """Published tables whose every figure a test chooses."""

    def __init__(self, path):
        self.path, self.work_file = path, None

    def record_work(self, *rows):
        """It takes effect with the next survey."""
        (self.path / "inputs").mkdir(parents=True, exist_ok=True)
        (self.path / "work.csv").write_text("\n".join(["section,date,treatment,route", *rows]))
        self.work_file = "work.parquet"
        read_work(self.path / "work.csv").to_parquet(self.path / "inputs" / self.work_file)

    def add(self, survey_id, year, scores, *, start=0, ends=None, model="first", tables=None, network=None, **columns):
        """A survey of 60 m units, 4 m wide, with these scores. None is a unit that was half seen."""
        ends = ends or [start + 60 * index for index in range(len(scores) + 1)]
        common = {"survey_id": survey_id, "section_id": "S1", "route": "A1", "direction": "increasing", "lane": "1"}
        common |= {"survey_date": year and dt.date(year, 5, 4), "model": model, "model_sha256": model} | columns
        units = [
            {
                "unit_id": f"{common['route']}/{common['direction']}/{common['lane']}/{from_m}-{to_m}",
                **{"from_m": from_m, "to_m": to_m, "area_m2": 4 * (to_m - from_m)},
                **{"coverage": 0.5 if pci is None else 1, "crack_pci": pci, "rating": rating_of([pci])[0]},
                **{"along_from_m": from_m, "along_to_m": to_m},
                "geometry": shapely.LineString(positions_of([from_m, to_m])).wkb,
            }
            for pci, from_m, to_m in zip(scores, ends[:-1], ends[1:], strict=True)
        ]
        rows = {"units": units, "sections": [{}], "runs": [{"frames": 0}]}
        rows |= {name: [units[0] | row for row in given] for name, given in (tables or {}).items()}
        run_id = f"run-{len(list(self.path.glob('runs/*')))}"
        typed = {
            name: pa.Table.from_pylist([row | common for row in rows.get(name, [])], schema)
            for name, schema in RUN_SCHEMAS.items()
        }
        write_run(self.path, run_id, typed)
        scoring = ScoringSettings().model_dump(mode="json")
        setup = Setup(model, model, scoring, network and "network.parquet", work_file=self.work_file)
        if network:
            (self.path / "inputs").mkdir(exist_ok=True)
            pq.write_table(network.to_table(), self.path / "inputs/network.parquet")
        entry = Entry("", model, "", {}, "", [], {}, [], run_id=run_id)
        batch = Batch(self.path, "ingest", current(self.path), setup)
        batch.changes[survey_id] = entry
        publish(batch)


@pytest.fixture(scope="session")
def hand_made():
    return HandMadeStore


@pytest.fixture
def store(tmp_path):
    # A path that means something to SQL, to a glob and to hive partitioning.
    return HandMadeStore(tmp_path / "year=2026" / "king's [road]")


@pytest.fixture(scope="session")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def opened(browser, tmp_path):
    """Writes a report and opens it offline. It must ask for no other file and raise no error."""
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))

    def open_report(store, **options):
        page.goto(write_report(store, tmp_path / "report.html", **options).as_uri())
        page.wait_for_selector("body[data-ready]")
        return page

    yield open_report
    page.close()
    assert not faults


@pytest.fixture
def copied(surveyed, tmp_path):
    return shutil.copytree(surveyed, tmp_path / "STORE", symlinks=True)


@pytest.fixture
def cli():
    def run(*arguments, fails=False):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert bool(result.exit_code) == fails, result.output
        return result.output

    return run


@pytest.fixture(scope="session")
def surveyed(tmp_path_factory, worker_id):
    """Made once, by whichever test process asks first."""
    own = tmp_path_factory.getbasetemp()
    folder = (own if worker_id == "master" else own.parent) / "surveyed-roads"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            survey_into(folder)
    return folder / "STORE"


def survey_into(folder):
    """A real store. Of A1's 180 m, 60 were driven in 2025 and 120 in 2026, when half of the second unit was lost.

    B2 is a short road driven in reverse.
    """
    folder.mkdir()
    (folder / "sections.csv").write_text(
        "section_id,route,from_m,to_m,district\nS1,A1,0,120,North\nS2,A1,120,180,North\n"
    )
    camera = {"mm_per_px": 4, "frame_length_m": 5}
    write_survey(cracked_road(1, 60, "good"), folder / "A1-2025", date=dt.date(2025, 5, 4), **camera)
    write_survey(cracked_road(2, 120, "satisfactory"), folder / "A1-2026", **camera)
    write_survey(cracked_road(3, 15, ["satisfactory", "poor"]), folder / "B2", route="B2", reverse=True, **camera)
    for number in range(14, 20):
        (folder / f"A1-2026/images/{number:05d}.jpg").write_bytes(b"lost")
    crackkit.ingest(folder / "A1-2025", folder / "STORE", sections=folder / "sections.csv")
    assert crackkit.nightly(folder, folder / "STORE").ok
