from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.fixtures.report_drives import approach, calm, in_turn
from benchmarks.fixtures.scene import CAMERA, detections, seconds
from gaze_fusion_ros.config import WarningSettings
from gaze_fusion_ros.display.canvas import COLOURS
from gaze_fusion_ros.display.overlay import Timecodes
from gaze_fusion_ros.display.report import events, wording
from gaze_fusion_ros.display.report.events import EncounterLog, EventLog
from gaze_fusion_ros.display.report.timeline import Plans
from gaze_fusion_ros.samples import Frame

SETTINGS = WarningSettings()


def log_of(results):
    log, timecodes = EventLog(), Timecodes()
    encounters = EncounterLog(log, Plans())
    for result in results:
        frame = Frame(result.stamp_ns, CAMERA, detections())
        encounters.add(timecodes.add(frame), frame, result)
    encounters.close()
    return log


def story(results):
    return [(event.kind, event.ending) for event in log_of(results).events()]


def first(results, wanted):
    return next(index for index, result in enumerate(results) if wanted(result))


def test_a_missed_car_is_one_advisory_and_one_alert_each_from_its_first_frame():
    results = approach("distracted")
    advisory, alert = log_of(results).events()
    for event, level in (advisory, "advisory"), (alert, "alert"):
        frames = [r for r in results if r.warnings and r.warnings[0].level == level]
        assert (event.kind, event.stamp_ns) == (level, frames[0].stamp_ns)
        assert event.end_s == pytest.approx(seconds(frames[-1]))
        top = cv2.imdecode(np.frombuffer(event.picture.data, np.uint8), cv2.IMREAD_COLOR)[:50]
        assert (np.abs(top.astype(int) - COLOURS[level]).max(axis=2) < 30).sum() > 1000
    assert "had not noticed the car. The gaze had never rested" in wording.why(advisory, SETTINGS)
    assert wording.outcome(advisory).endswith("An alert followed.")
    assert "No advisory came first" not in wording.why(alert, SETTINGS)


def test_an_advisory_held_back_tells_of_the_look_that_muted_it():
    held, alert = log_of(approach("attentive")).events()
    assert (held.kind, alert.kind) == ("held", "alert")
    assert held.looked_s == pytest.approx(held.tracked_s - 0.3, abs=0.3)
    assert "had noticed the car, so no advisory came. The gaze was on it" in wording.why(
        held, SETTINGS
    )


@pytest.mark.parametrize(
    ("driver", "mode", "words"),
    [(None, "gaze-aware", "Gaze was absent"), ("distracted", "gaze-blind", "gaze-blind mode")],
)
def test_the_driver_is_not_blamed_where_gaze_had_no_say(driver, mode, words):
    why = wording.why(log_of(approach(driver)).events()[0], WarningSettings(mode=mode))
    assert words in why
    assert "had not noticed" not in why


def test_an_alert_out_of_the_blue_says_why_no_advisory_came():
    results = approach("distracted")
    at = first(results, lambda result: result.warnings and result.warnings[0].level == "alert")
    (alert,) = log_of(calm(results[:at]) + results[at:]).events()
    why = wording.why(alert, SETTINGS)
    assert "No advisory came first, because the car had seemed to be no danger" in why
    assert "a collision was first predicted only now" in why
    (alert,) = log_of(results[at:]).events()
    assert "because the car was first tracked only now" in wording.why(alert, SETTINGS)


@pytest.mark.parametrize(("break_frames", "count"), [(3, 1), (12, 2)])
def test_a_warning_that_comes_back_at_once_is_the_same_event(break_frames, count):
    results = list(approach("distracted"))
    at = first(results, lambda result: result.warnings) + 2
    results[at : at + break_frames] = calm(results[at : at + break_frames])
    assert log_of(results).counts["advisory"] == count


def test_an_event_tells_what_ended_it():
    results = approach("distracted")
    at = first(results, lambda result: result.warnings) + 3
    before, after = results[:at], calm(results[at:])
    assert story(before) == [("advisory", "end")]
    assert story(before + after) == story(before + after[:2]) == [("advisory", "passed")]
    assert story([*before, replace(after[0], objects=())]) == [("advisory", "lost")]


def test_a_conflict_with_no_warning_is_shown_at_its_most_urgent_with_the_cause():
    results = approach("distracted")
    at = first(results, lambda result: result.warnings)
    near = first(results, lambda result: any((user.ttc_s or 9) <= 3 for user in result.objects))
    unwarned = [replace(result, warnings=()) for result in results[:near]]
    (distant,) = log_of(unwarned + calm(results[near:])).events()
    most_urgent = min(results[:near], key=lambda result: result.objects[0].ttc_s or 9)
    assert (distant.kind, distant.stamp_ns) == ("passed", most_urgent.stamp_ns)
    later = SETTINGS.model_copy(update={"advisory_ttc_s": 3.0})
    assert "beyond the 3" in wording.why(distant, later)
    (brief,) = log_of([replace(results[at + 5], warnings=())]).events()
    assert "too briefly" in wording.why(brief, SETTINGS)


def test_where_room_runs_out_alerts_are_kept_and_all_is_still_counted(monkeypatch):
    picture_bytes = len(log_of(approach("distracted")).events()[-1].picture.data)
    monkeypatch.setattr(events, "MOST_EVENTS", 5)
    monkeypatch.setattr(events, "PICTURE_BUDGET_BYTES", picture_bytes)
    log = log_of(in_turn([approach("attentive"), approach("distracted")], 4))
    assert log.counts == {"alert": 4, "advisory": 2, "held": 2}
    assert sorted(event.kind for event in log.events()) == ["advisory", *["alert"] * 4]
    pictured = [event for event in log.events() if event.picture]
    assert {event.kind for event in pictured} == {"alert"}
    assert sum(len(event.picture.data) for event in pictured) <= 2 * picture_bytes
