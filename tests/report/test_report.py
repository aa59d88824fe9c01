import base64
import re
import shutil

import numpy as np
import pytest
import shapely
import simplejpeg
from playwright.sync_api import expect

from crackkit import ingest
from crackkit.report.page import write_report
from crackkit.report.pictures import unit_pictures
from crackkit.store.reader import open_store
from crackkit.store.status import status
from crackkit.synthetic.drive import write_survey
from crackkit.synthetic.slabs import slab_pci, slab_road

GOOD, VERY_POOR = [0x1F, 0x7F, 0x52], [0xD1, 0x40, 0x2F]


def click_on_colour(canvas, colour):
    place = canvas.evaluate(
        """(canvas, colour) => {
            const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
            const found = [];
            for (let i = 0; i < pixels.length; i += 4)
                if (colour.every((c, k) => pixels[i + k] === c)) found.push(i / 4);
            const mean = (values) => values.reduce((a, b) => a + b) / values.length;
            return {x: mean(found.map((i) => i % canvas.width)), y: mean(found.map((i) => i / canvas.width))};
        }""",
        colour,
    )
    canvas.click(position=place)


def rows_of(store, survey_id):
    reader = open_store(store)
    unit_ids = reader.sql("FROM units WHERE survey_id = ? ORDER BY from_m", [survey_id]).unit_id.tolist()
    return unit_pictures(reader.snapshot, survey_id, unit_ids)[0]


def test_headline_figures_are_of_the_latest_surveys(store, opened):
    store.add("old", 2025, [100, 100, 100])
    store.add("new", 2026, [90, 30, 60, None])
    page = opened(store.path)
    figures = ["60.0 Fair", "60.0", "0.06 lane-km", "0 m", "\N{EN DASH} m²", "0.06 lane-km"]
    expect(page.locator("#headline dd")).to_have_text(figures)
    expect(page.locator("#cracks-only")).to_contain_text("On 0.18 lane-km the model did not look for patches")
    expect(page.locator("#again td.n")).to_have_text(["0.18\N{EN DASH}0.24", "50 %"])


def test_pci_leads_and_each_unit_shows_the_worksheet_behind_it(store, opened):
    """As version 0.2 stored them: only an inspected unit has a pci of its own."""
    cracks = {"distress": "long_trans", "severity": "M", "quantity": 30, "quantity_unit": "m", "deduct": 20}
    ruts = cracks | {"distress": "rutting", "quantity_unit": "m2", "deduct": 60, "source": "observed"}
    by_cracks = {"score": "crack_pci", "q": 1, "deducts": [20], "total_deduct": 20, "cdv": 20}
    by_all = {"score": "pci", "q": 1, "deducts": [60, 2], "total_deduct": 62, "cdv": 62}
    tables = {"distresses": [cracks], "cdv_steps": [by_cracks]}
    store.add("pictured", 2026, [80], tables=tables)
    tables |= {"pci_distresses": [cracks | {"source": "images"}, ruts], "cdv_steps": [by_cracks, by_all]}
    store.add("inspected", 2026, [80], start=60, tables=tables, pci=38, pci_rating="Very Poor")
    listed = str(status(store.path))
    assert re.findall(r"pci \S+ \(.*?\)", listed) == ["pci 38.0 (crack_pci 80.0)", "pci 80.0 (crack_pci 80.0)"]

    page = opened(store.path, pictures=0)
    assert page.locator("#headline dd").all_inner_texts()[:3] == ["59.0 Fair", "80.0", "0.06 lane-km"]
    page.click("#worst a")
    expect(page.locator("dialog h2")).to_contain_text("38.0 Very Poor")
    names, linear = page.locator("dialog td:first-child"), "Longitudinal and transverse cracking"
    expect(names).to_have_text(["Rutting (observed)", linear, "1"])
    expect(page.locator("dialog")).to_contain_text(re.compile(r"60.0 \+ 2.0.*m = 4.67.*= 38.0.*would be 80.0"))
    page.click("#previous")
    expect(names).to_have_text([linear, "1"])
    expect(page.locator("dialog")).to_contain_text("100 \N{MINUS SIGN} 20.0 = 80.0")


@pytest.mark.parametrize("chart", ["#map", "#strips canvas"])
@pytest.mark.slow
def test_a_click_on_a_chart_opens_the_unit_of_that_colour(store, opened, chart):
    store.add("a", 2026, [60, 90, 30])
    page = opened(store.path)
    for colour, title in [(VERY_POOR, "180 m30.0 Very Poor"), (GOOD, "120 m90.0 Good")]:
        click_on_colour(page.locator(chart), colour)
        expect(page.locator("dialog[open] h2")).to_contain_text(title)
        page.keyboard.press("Escape")


def test_a_unit_shows_its_arithmetic_and_its_pictures(surveyed, opened):
    page = opened(surveyed, routes=["A1"])
    page.click("#worst a")
    (pci,) = open_store(surveyed).sql("FROM latest_units WHERE route = 'A1' AND from_m = 0").pci
    expect(page.locator("dialog")).to_contain_text(f"100 \N{MINUS SIGN} {100 - pci:.1f} = {pci:.1f}")
    expect(page.locator(".road image")).to_have_count(4)
    medium = page.locator(".road path.M").first
    expect(medium).to_have_css("stroke", "rgb(255, 140, 26)")
    page.uncheck("#overlay")
    expect(medium).to_be_hidden()
    page.click("#next")
    expect(page.locator("dialog")).to_contain_text("No score")
    expect(page.locator(".road .missing")).to_have_count(6)


@pytest.mark.parametrize(("falls", "box"), [(False, [300, 300, 600, 450]), (True, [300, 150, 600, 300])])
def test_patches_and_potholes_are_drawn_and_counted(store, opened, falls, box):
    """The picture has 150 pixels a metre. The patch is 2 to 4 m into the drive."""
    frame = {"image": "a.jpg", "status": "rejected", "reason": "too dark"}
    frame |= {"along_m": 0, "left_m": -2, "width_m": 4, "length_m": 12}
    patch = {"kind": "patch", "severity": "M", "area_m2": 2, "along_from_m": 2, "along_to_m": 4, "measure_falls": falls}
    patch |= {"from_m": 108, "to_m": 110, "road_geometry": shapely.box(108, 0, 110, 1).wkb}
    tables = {
        "images": [frame],
        "stretches": [{"counted": True, "along_from_m": 0, "along_to_m": 12}],
        "regions": [patch],
        "distresses": [
            {"distress": "patching", "severity": "M", "quantity": 2, "quantity_unit": "m2", "deduct": 10},
            {"distress": "potholes", "severity": "H", "quantity": 1, "quantity_unit": "count", "deduct": 30},
        ],
    }
    extents = {"patching_low_m2": 0, "patching_medium_m2": 2, "potholes_high_count": 1}
    store.add("a", 2026, [50], ends=[100, 112], tables=tables, rig='{"cameras": {}}', **extents)
    page = opened(store.path)
    expect(page.locator("#extent")).to_contain_text(re.compile(r"Patching, m²\s*0.0\s*2.0.*count.*1.0", re.DOTALL))
    expect(page.locator("#cracks-only")).to_have_count(0)
    page.click("#worst a")
    expect(page.locator(".worksheet")).to_contain_text(re.compile("PotholesHigh1 hole.*PatchingMedium2.00 m²"))
    drawn = page.locator(".road .region.patch")
    expect(drawn).to_have_text("Patch, medium severity, 2.00 m²")
    corners = "(path) => { const b = path.getBBox(); return [b.x, b.y, b.x + b.width, b.y + b.height]; }"
    assert drawn.evaluate(corners) == box


def test_a_survey_hidden_by_one_from_elsewhere_is_named(store, opened):
    store.add("repeated", 2024, [50])
    store.add("elsewhere", 2025, [50], geometry=shapely.LineString([(14, 50), (14.001, 50)]).wkb)
    store.add("latest", 2026, [50])
    expect(opened(store.path).locator("p.warning").first).to_contain_text(
        "the same route and measures as elsewhere, but"
    )


def test_names_stay_text(store, opened):
    name = '</script><img src=x onerror=alert(1)> & "King\'s"'
    store.add(name, 2026, [50], route=name, section_id=name)
    page = opened(store.path)
    page.click("#worst a")
    for place in ("#worst", "#strips", "dialog h2"):
        expect(page.locator(place)).to_contain_text(name)
    expect(page.locator("img")).to_have_count(0)


def test_a_store_without_scores_dates_or_positions_still_reports(store, opened):
    store.add("a", None, [None], geometry=None)
    page = opened(store.path)
    expect(page.locator("#headline dd").first).to_have_text("\N{EN DASH} No score")
    expect(page.locator("#where")).to_contain_text("without latitude")
    assert not re.search(r"\b(nan|NaN|None|undefined)\b", page.inner_text("body").replace("None were", ""))


def test_many_routes_can_be_searched_and_any_unit_reached(store, opened):
    for number in range(9):
        store.add(str(number), 2026, [50 + number] * 70, route=f"R{number}")
    page = opened(store.path, pictures=0)
    expect(page.locator("#strips canvas")).to_have_count(8)
    page.fill("#find", "r8")
    page.click("#strips a")
    expect(page.locator("dialog")).to_contain_text("--unit 'R8/increasing/1/0-60'")


@pytest.mark.parametrize("survey_id", ["A1-2026", "B2"])
def test_overlays_lie_on_the_cracks_in_either_direction(surveyed, survey_id):
    greys = []
    for row in rows_of(surveyed, survey_id):
        picture = simplejpeg.decode_jpeg(base64.b64decode(row["jpeg"]), "GRAY")[..., 0]
        points = np.array(row["cracks"].get("M", "").replace("M", " ").split(), float).reshape(-1, 2)
        columns, rows = (points[((points > 0) & (points < row["size"])).all(axis=1)]).astype(int).T
        greys.extend(picture[rows, columns])
    assert len(greys) > 20
    assert np.mean(np.array(greys) < 75) > 0.8  # sound road is 110


def test_a_picture_that_changed_since_it_was_measured_is_not_shown(surveyed):
    first, second = sorted((surveyed.parent / "B2/images").iterdir())[:2]
    original = first.read_bytes()
    try:
        shutil.copy(second, first)
        problems = [frame["problem"] for frame in rows_of(surveyed, "B2")[0]["frames"]]
    finally:
        first.write_bytes(original)
    assert problems == ["the file has changed since it was measured", None, None]


def test_a_report_does_not_give_away_where_files_are_kept(surveyed, tmp_path):
    assert surveyed.parent.name not in write_report(surveyed, tmp_path).read_text()


def test_concrete_is_scored_from_its_pictures_and_drawn_in_slabs(opened, tmp_path):
    road = slab_road(5, 60, [4.5], skew=1 / 6, hidden_joints=0.1)
    survey = write_survey(road, tmp_path / "survey", mm_per_px=4, frame_length_m=4, overlap=0.15, stop_at_m=20)
    ingest(survey, tmp_path / "store", device="cpu", workers=1)
    store, true = open_store(tmp_path / "store"), road.paving.slabs
    assert store["slabs"].distresses.tolist() == true.distresses.tolist()
    assert store["latest_units"].pci.tolist() == pytest.approx([slab_pci(true, 0, 60)], abs=0.1)
    page = opened(tmp_path / "store")
    page.click("#pictured a")
    expect(page.locator("#unit")).to_contain_text("÷ 13 slabs")
    assert page.locator("#unit path.slab").count() >= 13 and not page.locator("#cracks-only").count()
