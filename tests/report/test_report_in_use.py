"""The report as its readers meet it: over the years, by link, on paper, on a phone and by keyboard."""

import json
import re
from io import BytesIO

import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

from crackkit.locate.roads.files import read_network
from crackkit.report.page import write_report
from crackkit.synthetic.drive import positions_of

NAMES = ["Čs. armády", "Národní obrany", *(f"Avenue of the {number}th Regiment" for number in range(4, 14))]
DEDUCT = {"distress": "long_trans", "severity": "M", "quantity": 30, "quantity_unit": "m", "deduct": 20}


@pytest.fixture(scope="module")
def city(hand_made, tmp_path_factory):
    """Twelve streets of 180 m. Nine were driven twice; the second time, the first street's middle was too dark."""
    folder = tmp_path_factory.mktemp("city")
    lines = [
        {
            "type": "Feature",
            "properties": {"route": f"R{number}", "name": name, "from_m": 0, "to_m": 180},
            "geometry": {"type": "LineString", "coordinates": (positions_of([0, 180]) + number / 2000).tolist()},
        }
        for number, name in enumerate(NAMES)
    ]
    (folder / "streets.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": lines}))
    store, common = (
        hand_made(folder / "store"),
        {"network": read_network(folder / "streets.geojson"), "seen_area_m2": 240},
    )
    dark = {"status": "rejected", "reason": "too dark: 3", "along_m": 60, "length_m": 60}
    for number in range(9):
        scores = [48, None, 48] if number == 0 else [60 - 4 * number] * 3
        road = {"route": f"R{number}", "surface": "asphalt", **common}
        store.add(f"R{number}-2025", 2025, [95] * 3 if number == 0 else [61] * 3, **road)
        store.add(f"R{number}-2026", 2026, scores, tables={"images": [dark], "distresses": [DEDUCT]}, **road)
    return store.path


def pages_of(page, paper):
    return [" ".join(each.extract_text().split()) for each in PdfReader(BytesIO(page.pdf(format=paper))).pages]


def test_a_fall_an_old_score_and_what_was_not_driven_are_plain(city, opened):
    page = opened(city, pictures=0)
    expect(page.locator(".lead")).to_contain_text("75 % of the network has been driven")
    expect(page.locator("#never td:first-child")).to_have_text(NAMES[9:])
    expect(page.locator("#moved td")).to_contain_text([NAMES[0], "95", "48", "47"])
    expect(page.locator("#again td")).to_contain_text([NAMES[0], "pictures rejected: too dark"])
    page.click("#again a")
    expect(page.locator("dialog .warning")).to_contain_text(re.compile("old: it dates from 2025.*2026-05-04.*too dark"))
    page.click("#next")
    expect(page.locator("#earlier")).to_have_text("Scores: 95.0 in 2025, 48.0 in 2026.")


def test_streets_are_found_without_their_accents_and_the_map_lets_the_page_scroll(city, opened):
    page = opened(city, pictures=0)
    drawn = "(canvas) => new Promise(requestAnimationFrame).then(() => canvas.toDataURL())"
    whole = page.locator("#map").evaluate(drawn)
    page.fill("#find", "CS armady")
    expect(page.locator("#found a")).to_have_text([NAMES[0]])
    expect(page.locator("#strips canvas")).to_have_count(1)
    page.fill("#find", "13th")
    expect(page.locator("#found")).to_have_text(f"{NAMES[-1]}: not driven")
    page.fill("#find", "")
    page.hover("#map")
    top = page.evaluate("scrollY")
    page.mouse.wheel(0, 50)
    page.wait_for_function(f"scrollY > {top}")
    page.click("#zoom-in")
    assert page.locator("#map").evaluate(drawn) != whole
    page.click("#reset")
    assert page.locator("#map").evaluate(drawn) == whole


def test_a_link_names_the_road_and_back_leads_to_the_overview(city, opened, tmp_path):
    page = opened(city, pictures=0)
    for _ in range(3):
        page.click("#worst a")
        page.click("#next")
        expect(page.locator("#unit-title")).to_contain_text("60\N{EN DASH}120 m")
        link, title = page.url.partition("#")[2], page.text_content("#unit-title")
        page.click("#close")
        page.wait_for_function("!location.hash")
    page.go_back()
    assert page.url == "about:blank"
    other = write_report(city, tmp_path / "other.html", routes=["R8"], pictures=0).as_uri()
    page.goto(f"{other}#{link}")
    expect(page.locator("dialog[open] h2")).to_have_text(title)
    page.go_back()
    expect(page.locator("dialog")).to_be_hidden()
    assert page.url == other
    page.goto(f"{other}#unit=R0/increasing/1/0-60")
    expect(page.locator("#lost")).to_be_visible()


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_the_first_printed_page_stands_alone_and_nothing_is_cut(city, opened, paper):
    page = opened(city, pictures=0, agency="Town of Example", budget=40_000, currency="$")
    first, second, *_ = pages_of(page, paper)
    for words in ("Town of Example", "A new road has 100", "How it has moved", "Worst streets", "budget of $40,000"):
        assert words in first
    assert second.startswith("Map")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 700, "height": 1000})
    assert page.evaluate("[...document.querySelectorAll('section')].every((s) => s.scrollWidth <= s.clientWidth)")
    stretch = "(canvas) => canvas.clientWidth / canvas.clientHeight / (canvas.width / canvas.height)"
    assert page.locator("#map").evaluate(stretch) == pytest.approx(1, abs=0.01)


def test_an_open_unit_is_printed_once_with_all_its_pictures(surveyed, opened):
    page = opened(surveyed, routes=["A1"], pictures=1)
    page.click("#worst a")
    expect(page.locator(".road")).to_have_count(4)
    sheets = PdfReader(BytesIO(page.pdf(format="A4"))).pages
    text = " ".join(sheet.extract_text() for sheet in sheets)
    assert text.count("Distresses and deducts") == 1 and "Worst streets" not in text
    assert sum(len(sheet.images) for sheet in sheets) == 4


def test_scores_and_deducts_are_in_view_on_a_phone(city, opened):
    page = opened(city, pictures=0, budget=40_000)
    page.set_viewport_size({"width": 390, "height": 800})
    overflowing = "(all) => all.filter((each) => each.scrollWidth > each.clientWidth).map((each) => each.id)"
    assert page.locator("html, section").evaluate_all(overflowing) == []
    page.click("#worst a")
    expect(page.locator(".worksheet td:last-child").first).to_be_in_viewport(ratio=1)
    assert page.locator("dialog").evaluate_all(overflowing) == []


def test_the_keyboard_reaches_a_bar_and_its_pictures_while_the_controls_stay_put(surveyed, opened):
    page = opened(surveyed, routes=["A1"], system="us")
    page.focus("#strips a")
    for key in ("Tab", "ArrowRight", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#unit-title")).to_contain_text("0.037\N{EN DASH}0.075 mi")
    page.uncheck("#overlay")
    page.click("#previous")
    expect(page.locator(".worksheet")).to_contain_text(re.compile(r"\d ft.*÷ 2,[\d.]+ ft²\."))
    expect(page.locator(".ruler span").first).to_have_text("0.000 mi")
    page.focus("#close")
    for key in ["Tab"] * 4 + ["Enter"]:
        page.keyboard.press(key)
    expect(page.locator(".road").last).to_have_class("road large")
    expect(page.locator("#close")).to_be_in_viewport()
    expect(page.locator("#overlay")).not_to_be_checked()
