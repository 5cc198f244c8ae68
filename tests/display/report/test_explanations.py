"""Explanations share the pictures' budget."""

import numpy as np

from benchmarks.fixtures.report_drives import approach, in_turn
from benchmarks.fixtures.scene import CAMERA, detections, seconds
from gaze_fusion_ros.display.overlay import Timecode
from gaze_fusion_ros.display.report import events
from gaze_fusion_ros.display.report.events import EncounterLog
from gaze_fusion_ros.display.report.pictures import Explained, Picture
from gaze_fusion_ros.display.report.timeline import Plans
from gaze_fusion_ros.samples import Frame


class LateExplainer(list):
    def ask(self, _user_id, answer):
        self.append(answer)


def test_the_least_urgent_entries_lose_their_explanations_with_their_pictures(monkeypatch):
    monkeypatch.setattr(events, "PICTURE_BUDGET_BYTES", 450_000)
    explainer, plans, image = LateExplainer(), Plans(), np.zeros((72, 128, 3), np.uint8)
    log = events.EventLog(explainer)
    encounters = EncounterLog(log, plans)
    for result in in_turn([approach("distracted")], 6):
        while explainer:
            explainer.pop()(Explained("", {"map": Picture(bytes(100_000), 1, 1)}))
        plans.add(seconds(result), result)
        frame = Frame(result.stamp_ns, CAMERA, detections(), image)
        encounters.add(Timecode(seconds(result), 1), frame, result)
    explained = [event for event in log.events() if event.explained]
    assert [event.kind for event in explained].count("alert") >= 4
    assert all(event.picture for event in explained)
    assert sum(event.picture_bytes for event in log.events()) < 450_000 + 110_000
