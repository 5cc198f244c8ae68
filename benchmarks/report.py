"""The report of a long drive: its size, the memory that makes it, and how soon it opens.

The results are fed to it directly.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from benchmarks.figures import figure
from benchmarks.fixtures.browser import CHROMIUM, chromium, opened
from benchmarks.fixtures.report_drives import APPROACH_S, approach, calm, in_turn, write_report

PARKED_CARS = 10


def main() -> None:
    """Print every figure."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=int, nargs="+", default=(15, 60, 120))
    parser.add_argument("--keep", metavar="DIR", help="a folder for the pages")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        folder = Path(options.keep or scratch).absolute()
        for minutes in options.minutes:
            path = folder / f"report-{minutes}-min.html"
            with ProcessPoolExecutor(1) as fresh:  # A process's peak of memory never falls.
                print(f"{minutes} min:", fresh.submit(make, path, minutes).result(), flush=True)
            figure(f"Report of {minutes} minutes: MB", path.stat().st_size / 1e6, most=20)
            if CHROMIUM:
                figure(f"Report of {minutes} minutes: s to open", look_at(path), most=5)


def make(path: Path, minutes: int) -> str:
    """Write the report of a drive at 10 Hz that meets a standing car every 15 s."""
    cv2.setNumThreads(1)
    missed, seen = approach("distracted", PARKED_CARS), approach("attentive", PARKED_CARS)
    parts = [missed, calm(seen), calm(seen), seen, calm(seen), calm(seen)]
    # Coarse noise takes more bytes than a street does.
    noise = np.random.default_rng(0).integers(0, 256, (90, 160, 3), np.uint8)
    image = cv2.resize(noise, (1280, 720))
    before_mb, started_s = peak_mb(), time.process_time()
    write_report(path, in_turn(parts, round(60 * minutes / APPROACH_S)), image)
    return (
        f"{time.process_time() - started_s:.0f} s of CPU, "
        f"peak memory {peak_mb() - before_mb:.0f} MB higher"
    )


def look_at(path: Path) -> float:
    """Open it, and return how long the timeline took to be drawn."""
    with chromium() as browser:
        started_s = time.perf_counter()
        with opened(browser, path) as page:
            waited_s = time.perf_counter() - started_s
            entries, pictures = (page.locator(each).count() for each in (".event", ".event img"))
            print(f"  {page.inner_text('h1')}: {entries} entries, {pictures} pictures")
            return waited_s


def peak_mb() -> float:
    """Return this process's greatest resident memory so far."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


if __name__ == "__main__":
    main()
