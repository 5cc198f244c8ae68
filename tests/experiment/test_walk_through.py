"""The commands of docs/study.md, on a simulated study whose glances are known."""

import shlex
from pathlib import Path

import pytest

from tests.experiment.test_run import rows
from tests.in_process import in_process
from tests.test_docs import ROOT, code

WITHIN_S = 0.05


def glances(path):
    """Return whose each glance is and at what, and its onset and duration."""
    names = "participant", "condition", "target", "region", "road_user_class"
    found = rows(path)
    times_s = [float(row[name]) for row in found for name in ("start_s", "duration_s")]
    return [[row[name] for name in names] for row in found], times_s


def test_the_walk_through_finds_every_glance_within_50_ms(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    lines = [line for line in code(ROOT / "docs/study.md") if line.startswith("gaze-fusion ")]
    *_, again = (in_process(*shlex.split(line)[1:]) for line in lines)
    assert "replayed" not in again

    found, times_s = glances(Path("results/glances.csv"))
    true, true_times_s = glances(Path("pilot/true_glances.csv"))
    assert found == true
    assert times_s == pytest.approx(true_times_s, abs=WITHIN_S)

    truth, windows = rows(Path("pilot/true_glances.csv")), rows(Path("pilot/tasks.csv"))
    measures = rows(Path("results/glance_measures.csv"))
    assert len(measures) == 5 * len(windows)
    for row in (row for row in measures if row["area"] not in ("road", "off_road")):
        (window,) = (each for each in windows if alike(each, row, "task"))
        parts_s = [
            overlap_s(each, window)
            for each in truth
            if alike(each, row) and each["region"] == row["area"] and overlap_s(each, window) > 0
        ]
        assert int(row["glances"]) == sum(part_s >= 0.1 for part_s in parts_s), row
        assert float(row["total_s"]) == pytest.approx(sum(parts_s), abs=WITHIN_S * len(parts_s))


def alike(one, other, *names):
    return all(one[name] == other[name] for name in ("participant", "condition", *names))


def overlap_s(glance, window):
    start_s = float(glance["start_s"])
    end_s = min(start_s + float(glance["duration_s"]), float(window["end_s"]))
    return end_s - max(start_s, float(window["start_s"]))
