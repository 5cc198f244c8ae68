"""What a reader does with the page: follow a warning, go back and forth, and print."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.fixtures.browser import CHROMIUM, opened, pixels_of, settle
from benchmarks.fixtures.report_drives import approach, calm, write_report
from benchmarks.fixtures.scene import Body, Scene, car_ahead, distracted, seconds
from gaze_fusion_ros.results import Glance

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")

# Keeps what each canvas was last given to write, and where.
WATCH_TEXTS = """() => {
    if (window.isWatched) return;
    window.isWatched = true;
    const { fillText, scale } = CanvasRenderingContext2D.prototype;
    Object.assign(CanvasRenderingContext2D.prototype, {
        scale(...by) { this.canvas.texts = []; scale.apply(this, by); },
        fillText(...what) { this.canvas.texts.push(what); fillText.apply(this, what); },
    });
}"""
# The last of the page's listeners sees the canvases as they go to paper.
WATCH_PRINT = """() => matchMedia("print").addEventListener("change", ({ matches }) => {
    if (!matches) return;
    const shown = [...document.querySelectorAll("canvas")].filter(each => each.clientWidth);
    const hasInk = (canvas) => {
        const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
        copy.drawImage(canvas, 0, 0);
        const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
        return new Uint32Array(data.buffer).includes(0xff241b17);
    };
    window.printed = {
        stretches: shown.map(c => (c.clientWidth / c.width) / (c.clientHeight / c.height)),
        inked: shown.map(hasInk),
        text: document.body.innerText,
    };
})"""


def readings(page, steps):
    """Move the cursor by so many frames, and return what stands under each lane's title."""
    page.evaluate(WATCH_TEXTS)
    for _ in range(abs(steps)):
        page.keyboard.press("ArrowRight" if steps > 0 else "ArrowLeft")
    settle(page)
    texts = [text for text, x, _ in page.evaluate("lanes.texts") if x == 0]
    return dict(zip(texts[::2], texts[1::2], strict=True))


@pytest.mark.parametrize("theme", ["light", "dark"])
def test_print_is_dark_on_white_and_true_to_shape_and_says_what_is_left_out(browser, report, theme):
    with opened(browser, report, color_scheme=theme) as page:
        page.click("#filters .held")
        page.evaluate(WATCH_PRINT)
        assert page.pdf(format="A4").startswith(b"%PDF")
        printed = page.evaluate("printed")
        assert printed["stretches"] == pytest.approx([1] * 6, abs=0.01)
        assert printed["inked"] == [True] * 6
        assert "Showing 3 of 4 entries: 1 filtered out (Held back)." in printed["text"]
        assert pixels_of(page, "#above", "ego"), "and the screen has its own colours again"


def test_the_link_to_the_timeline_and_back_keep_the_zoom_and_the_keys(browser, report):
    with opened(browser, report, width=360, height=400) as page:
        page.press("#lanes", "+")
        zoomed = page.inner_text("#range")
        page.click(".highlights .alert button >> nth=0")
        entry = page.locator(".event:focus")
        header = page.locator("header").bounding_box()
        assert entry.bounding_box()["height"] > 400
        assert 0 <= entry.bounding_box()["y"] - header["height"] < 30

        entry.locator(".link").click()
        assert page.inner_text("#range") == zoomed
        moment = page.inner_text("#moment")
        page.keyboard.press("ArrowRight")
        assert page.inner_text("#moment") != moment
        page.keyboard.press("+")
        assert page.inner_text("#range") != zoomed
        for _ in range(2):
            page.go_back()
            settle(page)
            assert page.inner_text("#range") == zoomed
        page.reload()
        assert page.inner_text("#range") == zoomed


def test_the_lanes_follow_the_warned_road_user_before_and_during_its_alert(browser, tmp_path):
    results = approach("distracted")
    at = next(n for n, r in enumerate(results) if r.warnings and r.warnings[0].level == "alert")
    frames = [
        replace(r, objects=(*r.objects, replace(r.objects[0], id=77, ttc_s=0.2, awareness=0.9)))
        for r in calm(results[at - 15 : at]) + results[at:]
    ]
    with opened(browser, write_report(tmp_path / "report.html", frames)) as page:
        during, before = readings(page, 1), readings(page, -11)
        assert during["Time to collision"] == f"car 1: {results[at + 1].objects[0].ttc_s:.1f} s"
        name, _, gap = before["Time to collision"].partition(": gap ")
        assert (name, float(gap[:-2])) == ("car 1", pytest.approx(6 - (at - 10) / 10, abs=0.2))
        assert during["Awareness"] == before["Awareness"] == "car 1: 0%"
        assert during["Missing input"] == "images"
        assert "There are no camera images" in page.inner_text("#missing")


def test_a_cut_drive_with_images_keeps_its_times_and_misses_nothing(browser, tmp_path):
    image = np.zeros((72, 128, 3), np.uint8)
    path = write_report(tmp_path / "report.html", approach("distracted"), image, start_s=600)
    with opened(browser, path) as page:
        assert readings(page, 1)["Missing input"] == "none"
        assert not page.locator("#missing").count()
        assert page.inner_text("#range") == "10:00.0 to 10:04.9"
        assert page.inner_text(".lead").startswith("4.9 s")
        assert page.inner_text(".event .link").startswith("10:0")


def test_a_road_user_stands_level_with_its_distance_and_the_key_has_its_colour(browser, report):
    with opened(browser, report) as page:
        readings(page, 1)
        places = {text: y for text, _, y in page.evaluate("above.texts")}
        name = next(text for text in places if text.startswith("car"))
        shown_m = 50 * (places["0 m"] - places[name]) / (places["0 m"] - places["50 m"])
        result = approach("attentive")[round(10 * (float(page.inner_text("#moment")[5:]) - 5))]
        assert shown_m == pytest.approx(result.objects[0].position_m[0], abs=0.2)
        key = page.locator("#timeline .key span").all_inner_texts()
        assert {"alert", "advisory", "held back"} < set(key)


def test_entries_tell_of_braking_and_of_a_look_that_is_too_old(browser, tmp_path):
    ego = Body(speed=10, braking=6, brakes_at=4)
    results = Scene(ego, (car_ahead(55),), 5.5, gaze=distracted, box_noise=0).run()
    look = Glance("road_user", None, 1, (0, 0), results[4].stamp_ns, 0.4, 0.4, "moved")
    results[8] = replace(results[8], glances=(look,))
    with opened(browser, write_report(tmp_path / "braked.html", results)) as page:
        warned_s = seconds(next(result for result in results if result.warnings))
        words = page.inner_text(".braking").split()
        assert words[:3] == ["The", "driver", "braked"]
        assert float(words[3]) == pytest.approx(4 - warned_s, abs=0.35)
        assert f"last looked at {warned_s - 0.8:.1f} s before" in page.inner_text(".event h3")
        assert "too old a look" in page.inner_text(".event")
        assert "not looked at" not in page.inner_text("main")
    for inputs, words in (("twist",), "did not brake"), ((), "unknown"):
        path = write_report(tmp_path / "report.html", approach(None, inputs=inputs))
        with opened(browser, path) as page:
            assert words in page.inner_text(".braking")
