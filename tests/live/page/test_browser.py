"""Both views in Chromium. The driver's is judged by its pixels."""

import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from benchmarks.fixtures.browser import CHROMIUM, chromium
from gaze_fusion_ros.live.status import Report
from tests.live.bench import until
from tests.live.page.car import driving, result, warning

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
expect.set_options(timeout=30_000)
COLOURS = {
    "alert": (16, 16, 240),
    "advisory": (0, 175, 255),
    "clear": (80, 138, 44),
    "fault": (94, 42, 27),
}
MARKUP = '<img src=x onerror="document.title=1"> & =1+1 "é"'


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@contextmanager
def looking(browser, url):
    """The page must raise no error, keep to its own policy, and ask no other address."""
    faults, requests = [], []
    with browser.new_context(viewport={"width": 390, "height": 300}) as context:
        tab = context.new_page()
        tab.on("pageerror", lambda error: faults.append(error.stack))
        tab.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
        tab.on("request", lambda request: requests.append(request.url))
        tab.goto(url)
        yield tab
    assert faults == []
    assert {request.split("/")[2] for request in requests} == {url.split("/")[2]}


def screen(tab):
    return cv2.imdecode(np.frombuffer(tab.screenshot(), np.uint8), cv2.IMREAD_COLOR)


def colours_in(picture):
    return {name for name, bgr in COLOURS.items() if (picture == bgr).all(axis=2).sum() > 100}


def shows(tab, left, right):
    until(lambda: list(map(colours_in, np.hsplit(screen(tab), 2))) == [left, right])


def test_the_driver_sees_where_the_hazard_is_and_never_a_fault_as_a_clear_road(browser):
    with driving() as car, looking(browser, car.page.url) as tab:
        shows(tab, {"clear"}, {"clear"})
        car.result = result(warning("advisory", "left", 10))
        shows(tab, {"advisory"}, set())
        car.result = result(warning("alert", "right", -10))
        shows(tab, set(), {"alert"})
        car.set_mode("shadow")
        until(lambda: not screen(tab).any())
        car.set_mode("gaze-aware")
        car.result = result(camera="covered")
        expect(tab.get_by_text("Sensor fault")).to_be_visible()
        shows(tab, {"fault"}, {"fault"})
        car.result = None
        expect(tab.get_by_text("Warnings off")).to_be_visible()


def test_the_driver_sees_a_lost_connection_until_the_node_is_back(browser):
    with driving() as car, looking(browser, car.page.url) as tab:
        shows(tab, {"clear"}, {"clear"})
        car.page.close()
        shows(tab, {"fault"}, {"fault"})
        with driving({"page.port": car.port}):
            shows(tab, {"clear"}, {"clear"})


def test_the_operator_sees_the_drive_and_changes_it(browser):
    with driving() as car, looking(browser, f"{car.page.url}operator") as tab:
        car.reports = [*car.reports, Report("radar", "ERROR", f"{MARKUP} is silent.")]
        expect(tab.locator("#overlay")).to_have_js_property("naturalWidth", 1280)
        expect(tab.locator("#health")).to_contain_text("camera20.0 Hz")
        expect(tab.locator("#health")).to_contain_text(f"ERRORradar{MARKUP} is silent.")
        expect(tab.locator("header")).to_contain_text("radar")

        tab.get_by_role("button", name="gaze-blind").click()
        expect(tab.get_by_role("button", pressed=True)).to_have_text("gaze-blind")
        assert car.settings.warnings.mode == "gaze-blind"

        tab.get_by_role("textbox").fill(MARKUP)
        tab.get_by_role("button", name="Mark").click()
        expect(tab.locator("#markers bdi")).to_have_text([MARKUP])
        expect(tab.get_by_role("textbox")).to_have_value("")
        tab.get_by_role("button", name="Mark").click()
        expect(tab.locator("#markers bdi")).to_have_text(["marker 2", MARKUP])

        car.is_recording, car.result = False, None
        tab.get_by_role("button", name="Mark").click()
        expect(tab.get_by_text("Nothing is being recorded.")).to_be_visible()
        expect(tab.get_by_text("Not recording")).to_be_visible()
        assert car.markers == [MARKUP, "marker 2"]
        expect(tab.get_by_text("No current result")).to_be_visible()
        car.page.close()
        expect(tab.get_by_text("No connection to the node")).to_be_visible()


@pytest.fixture
def other_site(tmp_path):
    (tmp_path / "index.html").write_text("<!doctype html><title>Another site</title><body>")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


USES = """async (url) => {
    const loads = (tag, path) => new Promise((done) => {
        const ends = { onload: () => done(true), onerror: () => done(false) };
        document.body.append(Object.assign(document.createElement(tag), ends, { src: url + path }));
    });
    const post = { method: "POST", mode: "no-cors", body: '{"name": "x", "mode": "shadow"}' };
    await Promise.allSettled([fetch(url + "marker", post), fetch(url + "mode", post)]);
    await loads("iframe", "operator");
    const reads = await fetch(url + "operator.json").then(() => true, () => false);
    return { reads, embeds: await loads("img", "overlay.jpg") };
}"""


def test_another_sites_page_can_do_nothing_that_our_own_can(browser, other_site):
    with driving() as car, browser.new_context() as context:
        tab = context.new_page()
        tab.goto(other_site)
        assert tab.evaluate(USES, car.page.url) == {"reads": False, "embeds": False}
        assert tab.frames[1].locator("#modes").count() == 0
        assert (car.markers, car.settings.warnings.mode, car.drawings) == ([], "gaze-aware", 0)
        tab.goto(car.page.url)
        assert tab.evaluate(USES, car.page.url) == {"reads": True, "embeds": True}
        assert (car.markers, car.settings.warnings.mode) == (["x"], "shadow")
