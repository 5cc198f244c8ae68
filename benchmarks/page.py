"""What the page in the car costs a warning: `town`, live, with and without browsers on both views.

The browser runs on the node's machine, as it does in the car. An argument gives the laps.
"""

import os
import re
import sys
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.figures import figure
from benchmarks.fixtures.browser import chromium
from benchmarks.fixtures.reference_data import MODELS
from benchmarks.fixtures.ros_graph import private_graph
from benchmarks.live import feed, live
from benchmarks.live_sensors import LAP_FRAMES
from gaze_fusion_ros.formats.ros.outputs import WARNINGS

FRAMES_PER_S, LAPS = 10, 3
VIEWS = {"nobody": (), "the driver": ("",), "driver and operator": ("", "operator")}


def delays_ms(views: tuple[str, ...], scratch: Path, laps: int) -> np.ndarray:
    """Return the time from each image to its warnings, while these views are open."""
    options = "--page", "--set", "page.port=0"
    with live(*options) as (probe, node), ExitStack() as open_views:
        probe.until(lambda: "The page is at" in node.output)
        url = re.search(r"The page is at (\S+/)", node.output)[1]
        browser = open_views.enter_context(chromium()) if views else None
        for view in views:
            browser.new_page().goto(url + view)
        sent = dict(feed(probe, scratch, FRAMES_PER_S, laps))
    return (np.array(probe.heard_ns[WARNINGS]) - [sent[stamp] for stamp in probe.stamps()]) / 1e6


def main(laps: int = LAPS) -> None:
    """Time each audience in turn."""
    os.environ.update(private_graph(), GAZE_FUSION_MODELS=str(MODELS))
    medians_ms = []
    for name, views in VIEWS.items():
        with TemporaryDirectory() as scratch:
            delays = delays_ms(views, Path(scratch), laps)
        p50, p95 = np.percentile(delays, [50, 95])
        first, last = (np.median(part) for part in (delays[:LAP_FRAMES], delays[-LAP_FRAMES:]))
        print(
            f"seen by {name}: {len(delays)} frames, p50 {p50:.1f} ms, p95 {p95:.1f} ms, "
            f"p50 of the first and the last lap {first:.1f} and {last:.1f} ms",
            flush=True,
        )
        medians_ms.append(p50)
    slowed = max(medians_ms[1:]) / medians_ms[0]
    figure("Live: p50 with the page open, over that without", slowed, most=1.1)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
