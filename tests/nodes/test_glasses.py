"""Eye images through the pupil node and the perception node, and back out of the recording."""

import numpy as np
import pytest
from rclpy.parameter import Parameter

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.networks import write_sparse_model
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.formats.ros.outputs import GAZE
from gaze_fusion_ros.formats.ros.topics import PUPILS
from gaze_fusion_ros.formats.ros.transforms import nanoseconds
from gaze_fusion_ros.learning.calibration import calibrate
from tests.cli.command import json_lines
from tests.glasses_bags import EYE, ROAD, TARGET_DEG, at_the_marker, on_the_road
from tests.nodes.driving import connect, describe_rig, running


def set_calibration(probe, file):
    change = Parameter("gaze.calibration_file", value=str(file)).to_parameter_msg()
    service = "/gaze_fusion/perception/set_parameters"
    return probe.call("rcl_interfaces/srv/SetParameters", service, parameters=[change]).results[0]


def test_a_calibration_is_swapped_live_and_the_recording_repeats_the_gaze(probe, tmp_path):
    outcome = calibrate(
        build.write_bag(tmp_path / "marker", at_the_marker("eye")), Settings(), "P01"
    )
    (tmp_path / "a.json").write_text(outcome.calibration.model_dump_json())
    entries = on_the_road("eye", duration=1.5)[2:]
    options = f"detector.model={write_sparse_model(tmp_path)}", f"recording.folder={tmp_path}/drive"
    with running(*options):
        probe.listen(GAZE)
        probe.listen(PUPILS, kind="gaze_fusion_msgs/msg/Pupil")
        connect(probe, entries)
        describe_rig(probe)
        probe.until(probe.says("detector", "OK"))
        probe.until(lambda: probe.value("pupils", "topic"))
        for topic, message in entries:
            stamp_ns = nanoseconds(message.header.stamp)
            probe.send(topic, message)
            if topic == EYE:
                probe.until(
                    lambda stamp_ns=stamp_ns: stamp_ns in probe.stamps(PUPILS),
                    lambda message=message: probe.heard[PUPILS] or probe.send(EYE, message),
                )
            if topic == ROAD:
                probe.until(lambda stamp_ns=stamp_ns: stamp_ns in probe.stamps(GAZE))
                if len(probe.heard[GAZE]) == 4:
                    assert "No such file" in set_calibration(probe, tmp_path / "b.json").reason
                    assert set_calibration(probe, tmp_path / "a.json").successful
        probe.until(probe.says("glasses", "OK", "calibrated for P01"))

    live = probe.heard[GAZE]
    assert not any(gaze.has_pixel for gaze in live[:4])
    assert live[-1].direction_deg == pytest.approx(TARGET_DEG, abs=1)
    replay(tmp_path / "drive", tmp_path / "out")
    again = [frame["gaze"] for frame in json_lines((tmp_path / "out/frames.jsonl").read_text())]
    assert [bool(gaze and gaze["pixel"]) for gaze in again] == [gaze.has_pixel for gaze in live]
    np.testing.assert_allclose(again[-1]["pixel"], live[-1].pixel, atol=0.06)
