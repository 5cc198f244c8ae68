from dataclasses import replace

import numpy as np
import pytest

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.scene import CAMERA, detections
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.detection.agreement import drawn_street
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.formats.ros.outputs import ROAD_USERS
from gaze_fusion_ros.formats.ros.recorded_frames import (
    as_recorded,
    flow_message,
    lane_marks_message,
)
from gaze_fusion_ros.formats.ros.standard_outputs import DETECTIONS
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.samples import Flow, Frame, Label
from tests.live.bench import KeepingSerialiser, drive, working
from tests.live.test_recording import outcome, replayed


def recorded(folder, entries, **values):
    """Return what the node sent, and the frames that a replay of its recording reads."""
    values |= {"recording.folder": str(folder), "recording.images": False}
    with working(values) as (worker, serialiser):
        serialiser.heard.add(DETECTIONS)
        drive(worker, serialiser, build.rig() + entries)
    with Drive(folder, Settings()) as again:
        return serialiser.sent, [item for item in again if isinstance(item, Frame)]


def test_a_fast_camera_replays_as_it_was_driven_without_its_images(tmp_path):
    picture = drawn_street(Size(build.WIDTH, build.HEIGHT))
    images = [
        ("/camera/image/compressed", build.compressed_image(n / 30, np.roll(picture, 3 * n, 1)))
        for n in range(16)
    ]
    values = {"detector.model": "demo", "detector.device": "cpu", "detector.input_side_px": 640}
    sent, frames = recorded(tmp_path / "drives", images, **values)
    assert [frame.is_searched for frame in frames] == [n % 3 == 0 for n in range(16)]
    assert len(sent[DETECTIONS]) == 6
    assert [frame.lane_marks is not None for frame in frames] == [n % 3 == 0 for n in range(16)]
    assert frames[0].flow is None
    shifts = frames[1].flow.after - frames[1].flow.before
    assert np.median(shifts, axis=0) == pytest.approx((3, 0), abs=0.2)
    assert sent[ROAD_USERS][-1].road_users
    assert replayed(tmp_path / "drives", tmp_path / "out")[1] == outcome(sent)


def test_a_bicycle_without_a_rider_is_recorded_but_not_published(tmp_path):
    boxes = [("car", [10, 200, 90, 260]), ("bicycle", [300, 200, 340, 260])]
    sent, (frame,) = recorded(tmp_path, [("/camera/detections", build.detections(0, boxes))])
    assert frame.detections.labels.tolist() == [Label.CAR, Label.BICYCLE]
    assert len(sent[DETECTIONS][0].detections) == 1


@pytest.mark.parametrize(
    "damage",
    [
        {"after": np.zeros(2)},
        {"after": np.zeros(3)},
        {"before": np.full(4, np.nan)},
        {"noise_px": 0.0},
    ],
    ids=["unpaired", "half a point", "not finite", "no noise"],
)
def test_damaged_flow_is_counted_and_its_frame_still_used(damage):
    frame = Frame(10**8, CAMERA, detections(([600, 340, 680, 410], 0.9, Label.CAR)))
    flow = Flow(0, np.ones((2, 2)), np.ones((2, 2)), 0.1)
    message = flow_message(KeepingSerialiser.parts, replace(frame, flow=flow))
    for changes, skipped in ({}, {}), (damage, {"unusable optical flow": 1}):
        pipeline = Pipeline(Settings())
        assert pipeline.process(as_recorded(frame, [replace(message, **changes)])).objects
        assert pipeline.skipped == skipped


@pytest.mark.parametrize("pieces", [np.ones(6), np.full(4, np.nan), np.ones(4000)])
def test_lane_marks_come_back_whole_and_damaged_ones_are_counted(pieces):
    frame = Frame(10**8, CAMERA, detections(([600, 340, 680, 410], 0.9, Label.CAR)))
    marks = np.array([[200.5, 700, 500, 450.25]])
    message = lane_marks_message(KeepingSerialiser.parts, frame.stamp_ns, marks)
    assert as_recorded(frame, [message]).lane_marks.tolist() == marks.tolist()
    pipeline = Pipeline(Settings())
    assert pipeline.process(as_recorded(frame, [replace(message, pieces=pieces)])).objects
    assert pipeline.skipped == {"unusable lane marks": 1}
