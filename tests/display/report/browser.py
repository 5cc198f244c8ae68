"""Opens a report in the machine's Chromium, and watches what it does."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_QUIET = "disable-gpu disable-quic no-first-run disable-background-networking disable-sync"


@contextmanager
def chromium():
    flags = [f"--{flag}" for flag in (*_QUIET.split(), "disable-component-update")]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        yield browser
        browser.close()


@contextmanager
def opened(browser, path, width=1366):
    """Yield the page. It must then have logged nothing, and have asked for nothing but itself."""
    faults, requests = [], []
    page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
    page.set_default_timeout(20_000)
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    settle(page)
    yield page
    settle(page)
    page.close()
    assert faults == []
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]


def settle(page):
    """Wait until what is due has been drawn."""
    page.evaluate("new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))")


def pixels_of(page, canvas, tone):
    """Return the x of each pixel of a canvas that has one of the style sheet's colours."""
    settle(page)
    return page.locator(canvas).first.evaluate(
        """(canvas, tone) => {
            const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
            copy.drawImage(canvas, 0, 0);
            const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
            const hex = getComputedStyle(canvas).getPropertyValue(`--${tone}`).slice(1);
            const wanted = [...hex.match(/../g).map(pair => parseInt(pair, 16)), 255];
            const found = new Set();
            for (let at = 0; at < data.length; at += 4) {
                if (wanted.every((value, part) => Math.abs(data[at + part] - value) < 12)) {
                    found.add((at / 4) % canvas.width);
                }
            }
            return [...found];
        }""",
        tone,
    )
