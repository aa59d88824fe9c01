"""The review page in a real browser, against its real server."""

import json
import shutil
import socket
import threading

import httpx
import numpy as np
import pytest
import uvicorn
from PIL import Image
from playwright.sync_api import expect
from pycocotools.coco import COCO
from pytest import approx

from crackkit import CrackkitError, export_labels, open_store
from crackkit.labels import Class
from crackkit.review.auditing import Queue, open_audit
from crackkit.review.serving import review_app
from crackkit.store.audits import read_audit
from crackkit.training.datasets import read_set


@pytest.fixture
def address(copied):
    """Of an audit of every scored unit: 60 m of A1, and then 15 m of B2."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(review_app(copied, Queue(100), "auditor"), log_level="warning"))
        (thread := threading.Thread(target=server.run, args=([listener],))).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
        server.should_exit = True
        thread.join()


@pytest.fixture
def page(browser, address):
    """It must ask nothing of any other address, and raise no error."""
    page, faults = browser.new_page(viewport={"width": 1400, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
    page.on("response", lambda response: response.ok or faults.append(response.url))
    page.goto(address)
    page.wait_for_selector("body[data-ready]")
    yield page
    page.close()
    assert not faults


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    page.wait_for_selector("body:not(.busy)")


def drag(page, tool, start, end):
    """Between two places in metres on the drive."""
    press(page, tool)
    to_screen = "([x, y]) => { const p = new DOMPoint(x, y).matrixTransform(view.getScreenCTM()); return [p.x, p.y] }"
    page.mouse.move(*page.evaluate(to_screen, start))
    page.mouse.down()
    page.mouse.move(*page.evaluate(to_screen, end), steps=5)
    page.mouse.up()
    press(page)


def test_an_audit_by_keyboard_and_mouse_ends_in_a_record_and_in_training_data(page, copied, tmp_path):
    machine = open_store(copied).sql("FROM units WHERE survey_id = 'A1-2026' AND from_m = 0").iloc[0]
    with pytest.raises(CrackkitError, match="No unit has been checked"):
        export_labels(copied, tmp_path / "labels")
    expect(page.locator("#score")).to_contain_text(f"{machine.pci:.1f}")
    assert page.locator("#pictures image").count() == 13 and "2 m" in page.inner_text("#ruler")
    press(page, "'"), page.keyboard.type("<img src=x> tyre mark"), press(page, "Enter", "j", "x")
    expect(page.locator("#corrections")).to_contain_text("<img src=x> tyre mark")
    press(page, "u")
    expect(page.locator("#score")).to_contain_text(f"{machine.pci:.1f}")

    drag(page, "a", [1, -1.5], [5, -0.5]), press(page, "3")
    expect(page.locator("#worksheet")).to_contain_text("Alligator crackingHigh4.0")
    drag(page, "c", [6, 1.7], [8, 1.7]), press(page, "1")
    expect(page.locator("#selected")).to_contain_text("Longitudinal crack, low, 2.0")
    press(page, "Enter")
    expect(page.locator("#title")).to_contain_text("B2, decreasing")
    assert (
        page.get_by_text("14 m", exact=True).bounding_box()["x"]
        < page.get_by_text("6 m", exact=True).bounding_box()["x"]
    )
    press(page, "Enter")
    expect(page.locator("#record")).to_contain_text("Fail 2 of 2 units checked")

    store = open_store(copied)
    fall = machine.pci - store.sql("FROM latest_units WHERE route = 'A1' AND from_m = 0").pci[0]
    record = store["audits"].iloc[0]
    assert fall > 10 and record[["corrected", "bias", "share_within"]].tolist() == approx([1, fall / 2, 0.5], abs=0.06)

    assert export_labels(copied, tmp_path / "labels").pictures == 12 + 3
    first = read_set(tmp_path / "labels")[0]
    assert Class.POTHOLE in first.labelled and first.lane.all()
    assert np.isin(first.classes[:1000, 75:325], [Class.ALLIGATOR, Class.OPEN_CRACK]).mean() > 0.97
    assert first.grey[first.classes == Class.OPEN_CRACK].mean() < 0.7 * first.grey.mean()
    coco = COCO(tmp_path / "labels/coco/instances.json")
    painted = np.array(Image.open(tmp_path / "labels/class_masks" / coco.imgs[1]["file_name"]))
    cracks = coco.loadAnns(coco.getAnnIds(1, [Class.OPEN_CRACK]))
    assert (sum(map(coco.annToMask, cracks)) == (painted == Class.OPEN_CRACK)).all()


def test_any_unit_can_be_found_zoomed_into_and_cut_short(page):
    press(page, "/"), page.keyboard.type("a1 2025"), press(page, "Enter")
    expect(page.locator("#facts")).to_contain_text("survey A1-2025")
    drag(page, "e", [1, 0], [7, 0])
    expect(page.locator("#facts")).to_contain_text("90 % seen · excluded")
    press(page, "z")
    assert page.evaluate("view.getScreenCTM().a") == approx(1000 / 4, rel=0.02)
    page.reload()
    expect(page.locator("#corrections")).to_contain_text("Excluded 6.0 m")
    page.set_viewport_size({"width": 1024, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 1024


def test_only_its_own_page_may_write_and_only_frames_are_served(address, copied):
    with httpx.Client(base_url=address, trust_env=False) as client:
        token = json.loads(client.get("/").text.split("const TOKEN = ")[1].split(";")[0])
        check = {"survey": "B2", "unit": client.get("/queue").json()["units"][1]["unit_id"]}
        for headers in ({}, {"X-Token": "guess"}, {"X-Token": token, "Origin": "http://example.test"}):
            assert client.post("/check", json=check, headers=headers).status_code == 403
        assert client.get("/", headers={"Host": "example.test"}).status_code == 400
        assert client.post("/check", json=check, headers={"X-Token": token}).status_code == 200

        frame = {"survey": "B2", "assembly": open_store(copied).snapshot.surveys["B2"].assembly_id, "n": 0}
        assert client.get("/frame", params=frame).headers["content-type"] == "image/jpeg"
        for other in ({"n": -1}, {"n": 3}, {"assembly": "../inputs"}, {"survey": "../B2"}):
            assert client.get("/frame", params=frame | other).status_code == 400
        assert client.get("/survey.toml").status_code == 404


def test_a_sample_is_seeded_and_other_queues_lead_with_what_changed_most(store):
    store.add("old", 2025, [80] * 40)
    store.add("new", 2026, [80] * 7 + [40] + [80] * 32)

    def units(queue):
        audit = read_audit(store.path, open_audit(open_store(store.path), queue))
        return [(unit["survey_id"], unit["unit_id"].rpartition("/")[2], unit["why"]) for unit in audit["units"]]

    sample = units(Queue(10, seed=1))
    shutil.rmtree(store.path / "corrections")
    assert len(sample) == 4 and units(Queue(10, seed=1)) == sample != units(Queue(10, seed=2))
    assert units(Queue())[0] == ("new", "420-480", "much changed")
    assert {unit[0] for unit in units(Queue(10, surveys=["old"]))} == {"old"}
