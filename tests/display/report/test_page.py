from dataclasses import replace

import pytest

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.browser import CHROMIUM, opened, pixels_of, settle
from benchmarks.fixtures.report_drives import approach, calm, in_turn, write_report
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.display.report import events
from tests.cli.command import succeeds

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
MARKUP = '</script></title><img src=x id="injected" onerror=alert(1)><!-- {{ 7*7 }} &amp;'


def listed(page):
    return page.locator(".event:visible .badge").all_text_contents()


def overflows(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


def test_the_command_writes_a_page_that_tells_the_story_of_the_bag(browser, tmp_path):
    bag = build.write_bag(tmp_path / "<b id=injected>", build.approach())
    assert "report.html" in succeeds("replay", bag, "--out", tmp_path / "out", "--report")
    with opened(browser, tmp_path / "out" / "report.html") as page:
        assert page.inner_text("h1") == "1 alert and 1 advisory"
        assert listed(page) == ["Advisory", "Alert"]
        assert "standing ahead, not looked at" in page.inner_text(".event h3")
        assert page.inner_text(".brand b") == bag.name
        assert "/camera/detections" in page.inner_text("#sources")
        assert page.locator(".latency th").all_inner_texts()[1:] == ["Tracking", "Output"]
        widths = page.locator("img").evaluate_all(
            """images => Promise.all(images.map(async image => {
                image.loading = "eager";
                await image.decode();
                return image.naturalWidth;
            }))"""
        )
        assert widths == [build.WIDTH] * 5, "two frames and three heat maps"
        assert pixels_of(page, "#above", "alert")
        assert pixels_of(page, "#map", "alert")
        assert not page.locator("#left-out").count()


def test_the_timeline_zooms_and_the_list_follows_it(browser, report):
    with opened(browser, report) as page:
        assert listed(page) == ["Held back", "Alert", "Advisory", "Alert"]
        box, before = page.locator("#lanes").bounding_box(), pixels_of(page, "#lanes", "advisory")
        page.mouse.move(box["x"] + min(before) - 20, box["y"] + 100)
        page.mouse.down()
        page.mouse.move(box["x"] + max(before) + 60, box["y"] + 100)
        page.mouse.up()
        assert listed(page) == ["Advisory", "Alert"]
        assert len(pixels_of(page, "#lanes", "advisory")) > 4 * len(before)
        assert not pixels_of(page, "#lanes", "held")
        page.click("#zoom-all")
        assert pixels_of(page, "#lanes", "held")


def test_a_click_on_a_warning_goes_to_its_entry_even_if_that_is_filtered_out(browser, report):
    with opened(browser, report) as page:
        page.click("#filters .advisory")
        assert listed(page) == ["Held back", "Alert", "Alert"]
        x = min(pixels_of(page, "#lanes", "advisory")) + 3
        page.click("#lanes", position={"x": x, "y": 26})
        assert page.text_content(".event:focus .badge") == "Advisory"
        assert pixels_of(page, ".event:focus canvas", "advisory")
        page.click(".event:focus .picture")
        assert page.locator("dialog img").is_visible()


def test_text_from_the_bag_stays_text_and_fits_a_narrow_window(browser, tmp_path):
    results = [replace(r, gaze=replace(r.gaze, region=MARKUP)) for r in approach("distracted")]
    settings = Settings().model_dump()
    settings["vehicle"]["base_frame"] = MARKUP
    path = write_report(
        tmp_path / "report.html",
        results,
        bag="/" + "long" * 80 + MARKUP.replace("/", ""),
        topics={"camera": MARKUP + "\udcff"},
        skipped={MARKUP: 1},
        skipped_examples={MARKUP: MARKUP},
        settings=settings,
        model=MARKUP,
        **{name: [MARKUP] for name in ("assumptions", "advice", "losses")},
    )
    with opened(browser, path, width=360) as page:
        assert not page.locator("#injected").count()
        counts = {"#warnings": 2, "#eyes": 1, "#inputs": 5, "#sources": 3}
        assert {part: page.inner_text(part).count(MARKUP) for part in counts} == counts
        assert not overflows(page)


@pytest.mark.parametrize(
    ("results", "headline"),
    [
        pytest.param(lambda: approach(None, inputs=())[:1], "No warnings", id="one empty frame"),
        pytest.param(lambda: approach("distracted")[-1:], "1 alert", id="one frame of alert"),
        pytest.param(lambda: approach(None, inputs=()), "1 alert and 1 advisory", id="only boxes"),
        pytest.param(lambda: calm(approach("attentive")), "No warnings", id="no conflict"),
    ],
)
def test_any_drive_has_a_page_that_works(browser, tmp_path, results, headline):
    with opened(browser, write_report(tmp_path / "report.html", results())) as page:
        assert page.inner_text("h1") == headline
        for key in "+", "ArrowRight", "ArrowLeft", "-":
            page.press("#lanes", key)
            settle(page)
        assert pixels_of(page, "#above", "ego")
        assert not {"NaN", "nan", "undefined", "null", "inf"} & set(page.inner_text("main").split())


def test_a_drive_with_lists_alone_shows_their_health_and_what_is_behind(browser, tmp_path):
    def from_behind(result):
        users = [replace(u, box=None, position_m=-u.position_m) for u in result.objects]
        sources = ("objects", "ok"), ("radar", "lost" if result.warnings else "ok")
        status = replace(result.status, camera="absent", sources=sources)
        return replace(result, objects=tuple(users), status=status)

    path = write_report(tmp_path / "report.html", map(from_behind, approach("distracted")))
    with opened(browser, path) as page:
        titles = page.locator("#inputs h3").all_inner_texts()
        assert titles == ["Camera", "Objects", "Radar", "Gaze", "Ego motion"]
        assert "lost" in page.inner_text("#inputs")
        assert pixels_of(page, "#above", "alert")
        page.locator(".event").first.scroll_into_view_if_needed()
        assert pixels_of(page, ".event canvas", "advisory")


def test_a_warning_is_explained_by_the_mode_in_force_at_its_time(browser, tmp_path):
    path = write_report(
        tmp_path / "report.html",
        in_turn([approach("distracted")], 2),
        changes=[{"time_s": 5.0, "key": "warnings.mode", "value": "gaze-blind"}],
        markers=[{"time_s": 2.0, "name": MARKUP}],
    )
    with opened(browser, path) as page:
        stories = page.locator(".event").all_inner_texts()
        assert ["In gaze-blind mode" in story for story in stories] == [False, False, True, False]
        assert "0:05.0 warnings.mode gaze-blind" in page.inner_text("#sources")
        assert f"0:02.0 {MARKUP}" in page.inner_text("#sources")


def test_the_page_says_what_was_left_out_for_size(browser, tmp_path, monkeypatch):
    monkeypatch.setattr(events, "MOST_EVENTS", 12)
    monkeypatch.setattr(events, "PICTURE_BUDGET_BYTES", 1)
    path = write_report(tmp_path / "report.html", in_turn([approach("distracted")], 7))
    with opened(browser, path) as page:
        assert page.inner_text("h1") == "7 alerts and 7 advisories"
        notice = page.inner_text("#left-out")
        assert "pictures of the 11 least urgent entries are left out, and 2 entries" in notice
        assert len(listed(page)) == 10
        page.click("#more")
        assert len(listed(page)) == 12
