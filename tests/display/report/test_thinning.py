from dataclasses import replace

import numpy as np
import orjson
import pytest

from benchmarks.fixtures.report_drives import approach, calm, in_turn
from benchmarks.fixtures.scene import seconds
from gaze_fusion_ros.display.report import timeline
from gaze_fusion_ros.display.report import timeline as plans
from gaze_fusion_ros.formats.summary import DriveClock


def rows_of(results):
    line, clock = timeline.ReportTimeline(), DriveClock()
    for result in results:
        line.add(clock.time_s(result.stamp_ns), result)
    columns, bits, _ = line.data().values()
    return line, columns, {name: (columns["flags"] & bit) > 0 for name, bit in bits.items()}


@pytest.mark.parametrize("at", [0, 31, 32, 333, 499])
def test_one_frame_of_alert_survives_any_merging(monkeypatch, at):
    monkeypatch.setattr(timeline, "MOST_ROWS", 32)
    results, alert = list(in_turn([calm(approach("distracted"))], 10)), approach("distracted")[-1]
    results[at] = replace(alert, stamp_ns=results[at].stamp_ns)
    line, columns, flags = rows_of(results)
    assert line.frames_per_row == 16
    assert columns["time_s"] == pytest.approx(1.6 * np.arange(32))
    assert flags["alert"].nonzero()[0].tolist() == [at // 16]
    assert columns["ttc_s"][at // 16] == pytest.approx(alert.objects[0].ttc_s, abs=0.01)


def test_time_runs_on_over_gaps_and_jumps_of_the_clock():
    result = approach("distracted")[-1]
    stamps_s = [0, 0.1, 5.1, 5.2, -100, -99.9, 9000]
    line, columns, flags = rows_of(replace(result, stamp_ns=round(s * 1e9)) for s in stamps_s)
    assert columns["time_s"] == pytest.approx([0, 0.1, 5.1, 5.2, 6.2, 6.3, 7.3])
    assert flags["gap"].nonzero()[0].tolist() == [1, 3, 5]
    assert line.distance_m == pytest.approx(3, abs=0.1), "nobody knows the way through a gap"


def test_plans_keep_to_their_budget_and_span_the_drive_evenly(monkeypatch):
    monkeypatch.setattr(plans, "BUDGET_BYTES", 10_000)
    kept = plans.Plans()
    for result in in_turn([approach("distracted")], 10):
        kept.add(seconds(result), result)
    text = orjson.dumps(kept.data())
    assert 4_000 < len(text) < 10_200
    step_s = kept.frames_per_plan / 10
    assert [plan[0] for plan in orjson.loads(text)] == pytest.approx(np.arange(0, 49.95, step_s))
