import pytest

from benchmarks.fixtures.browser import chromium
from benchmarks.fixtures.report_drives import approach, calm, in_turn, write_report


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="package")
def report(tmp_path_factory):
    """Half a minute in which the driver sees one car, and misses another."""
    seen, missed = approach("attentive"), approach("distracted")
    parts = [calm(seen), seen, calm(seen), calm(seen), missed, calm(seen)]
    return write_report(tmp_path_factory.mktemp("report") / "report.html", in_turn(parts, 6))
