"""The node runs in a process of its own, and is reached over real DDS."""

import signal
import socket
import sys
from contextlib import suppress
from itertools import groupby

import numpy as np
import pytest

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.networks import write_sparse_model
from benchmarks.fixtures.reference_data import ROOT
from benchmarks.fixtures.ros_graph import Process
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.ros.outputs import OUTPUT_TYPES, ROAD_USERS, STATUS, WARNINGS
from gaze_fusion_ros.formats.ros.standard_outputs import (
    DETECTIONS,
    MARKERS,
    ODOMETRY,
)
from gaze_fusion_ros.live.publishers import TF
from tests.cli.command import json_lines
from tests.nodes.driving import CAMERA, Sensors, connect, describe_rig, drive, running, started

LEVELS = {1: "advisory", 2: "alert"}


def replayed(bag, out):
    replay(bag, out)
    return json_lines((out / "frames.jsonl").read_text())


def changes(values):
    return [value for value, _ in groupby(values)]


def latest(probe, topic, field):
    return getattr(probe.heard[topic][-1], field) if probe.heard[topic] else None


def test_a_live_drive_agrees_with_its_replay_and_is_repeated_by_its_recording(probe, tmp_path):
    entries, topics = build.approach(), (WARNINGS, ROAD_USERS, MARKERS, DETECTIONS, ODOMETRY)
    frames = replayed(build.write_bag(tmp_path / "bag", entries), tmp_path / "expected")
    probe.listen(*topics, TF)
    with running(f"recording.folder={tmp_path / 'drives'}") as node:
        drive(probe, entries)
        probe.until(lambda: all(frames[-1]["stamp_ns"] in probe.stamps(t) for t in topics))
        assert node.stop() == 0
        assert "Traceback" not in node.output

    assert probe.stamps() == probe.stamps(MARKERS) == [frame["stamp_ns"] for frame in frames]
    for frame, message in zip(frames, probe.heard[ROAD_USERS], strict=True):
        for expected, user in zip(frame["objects"], message.road_users, strict=True):
            assert user.id == expected["id"]
            assert user.position_m == pytest.approx(expected["position"], abs=0.1)
    heard = [[LEVELS[w.level] for w in message.warnings] for message in probe.heard[WARNINGS]]
    assert changes(heard) == [[], ["advisory"], ["alert"]]
    again = replayed(tmp_path / "drives", tmp_path / "again")
    assert [[w["level"] for w in frame["warnings"]] for frame in again] == heard

    (box,) = (marker for marker in probe.heard[MARKERS][-1].markers if marker.ns == "boxes")
    assert box.pose.position.x == pytest.approx(frames[-1]["objects"][0]["position"][0], abs=0.1)
    assert box.color.r > 4 * box.color.g
    assert probe.heard[DETECTIONS][-1].detections[0].results[0].hypothesis.class_id == "car"
    twist = probe.heard[ODOMETRY][-1].twist
    assert twist.twist.linear.x == pytest.approx(10, abs=0.1)
    assert 0 < twist.covariance[0] < 0.1
    assert not probe.heard[TF], "the vehicle has odometry of its own"


def test_a_node_that_is_killed_leaves_a_recording_that_replays(probe, tmp_path):
    def warnings_on_disk():
        (file,) = (tmp_path / "drives").iterdir()
        with suppress(GazeFusionError), Bag(file) as bag:
            return WARNINGS in bag.topics and bag.topics[WARNINGS].messages

    probe.listen(WARNINGS)
    with running(f"recording.folder={tmp_path / 'drives'}") as node:
        drive(probe, build.approach())
        probe.until(lambda: warnings_on_disk() == len(probe.stamps()))
        assert node.stop(signal.SIGKILL) == -signal.SIGKILL
    frames = replayed(tmp_path / "drives", tmp_path / "again")
    heard = [[LEVELS[w.level] for w in message.warnings] for message in probe.heard[WARNINGS]]
    assert [[w["level"] for w in frame["warnings"]] for frame in frames] == heard
    assert ["alert"] in heard


def test_each_input_may_come_late_fail_and_return(probe):
    probe.listen(WARNINGS, STATUS, ROAD_USERS)
    sensors = Sensors(probe, CAMERA)
    with running() as node:
        probe.until(probe.says("camera", "ERROR", "There is no road camera. It needs"))
        probe.until(probe.says("results", "ERROR", "camera.calibration_file"), sensors)
        probe.send("/camera/camera_info", build.camera_info(), latched=True)
        probe.until(probe.says("results", "ERROR", "camera.height_m"), sensors)
        probe.send("/tf_static", build.tf_static(build.camera_transform()))
        probe.until(probe.says("results", "WARN", "Gaze is absent"), sensors)

        for topics, field in ({"/gaze"}, "gaze"), ({"/fix", "/twist"}, "ego"):
            for state in (1, 2, 1):  # ok, lost, ok
                sensors.on ^= topics
                probe.until(lambda f=field, s=state: latest(probe, STATUS, f) == s, sensors)

        probe.withdraw(CAMERA)
        probe.until(probe.says("camera", "ERROR", "Its publisher has gone"))
        probe.until(probe.says("results", "ERROR"))
        probe.until(probe.says("results", "OK"), sensors)

        broken = build.detections(sensors.time_s + 0.05, [("car", [np.nan] * 4)])
        probe.send(CAMERA, broken)  # Alone, as a newer frame could take its place in the inbox.
        probe.until(lambda: probe.value("results", "skipped: unusable detection") == "1")
        resets = int(probe.value("results", "resets"))
        sensors.rewind()
        probe.until(lambda: int(probe.value("results", "resets")) > resets, sensors)
        probe.until(lambda: latest(probe, ROAD_USERS, "road_users"), sensors)
        assert node.stop(signal.SIGTERM) == 0


def test_two_cameras_and_a_second_source_of_warnings_are_each_reported(probe):
    for name in ("/front/image", "/rear/image"):
        probe.offer(name, "sensor_msgs/msg/Image")
    with running():
        probe.until(probe.says("camera", "ERROR", "/front/image, /rear/image"))
        assert "duplicate" not in probe.reports
        probe.offer(WARNINGS, OUTPUT_TYPES[WARNINGS])
        probe.until(probe.says("duplicate", "WARN", "Stop the other"))
    assert "topics.camera" in probe.reports["camera"][1]


def test_a_best_effort_camera_is_heard_by_default_and_else_explained(probe):
    probe.listen(WARNINGS)
    probe.offer(CAMERA, "vision_msgs/msg/Detection2DArray", best_effort=True)
    with running():
        probe.until(probe.says("camera", "ERROR", "Set live.reliability to best_effort"))
    with started("run", "--set", "tones.enabled=false"):
        describe_rig(probe)
        probe.until(probe.stamps, Sensors(probe, CAMERA))


def test_raw_images_are_heard_reliably_for_as_long_as_their_publisher_allows(probe):
    topic, image = "/camera/image_raw", build.raw_image(0, np.zeros((2, 2, 3), np.uint8))

    def reliabilities():
        subscribers = probe.node.get_subscriptions_info_by_topic(topic)
        return [each.qos_profile.reliability.name for each in subscribers]

    probe.offer(topic, image.__msgtype__)
    with started("run", "--set", "tones.enabled=false"):
        probe.until(lambda: reliabilities() == ["RELIABLE"])
        probe.withdraw(topic)
        probe.until(
            lambda: int(probe.value("camera", "received") or 0),
            lambda: probe.send(topic, image, best_effort=True),
        )
        probe.until(probe.says("camera", "ERROR", "too large for best-effort delivery"))


def test_raw_images_go_through_the_detector_which_the_diagnostics_name(probe, tmp_path):
    probe.listen(WARNINGS, MARKERS)
    image = build.raw_image(0, np.zeros((build.HEIGHT, build.WIDTH, 3), np.uint8))
    with running(f"detector.model={write_sparse_model(tmp_path)}", "detector.device=cpu"):
        connect(probe, [("/camera/image_raw", image)])
        describe_rig(probe)
        probe.until(probe.says("detector", "OK", "small"))
        probe.send("/camera/image_raw", image)
        probe.until(lambda: probe.value("results", "detection p50_ms") and probe.stamps(MARKERS))
    assert [marker.ns for marker in probe.heard[MARKERS][0].markers][:2] == ["", "vehicle"]
    assert probe.value("detector", "backend") == "openvino"
    assert probe.value("detector", "precision") == "fp32"


def test_images_without_a_model_end_the_node_with_one_message(probe):
    probe.offer("/camera/image/compressed", "sensor_msgs/msg/CompressedImage")
    probe.send("/camera/camera_info", build.camera_info(), latched=True)
    with running() as node:
        probe.until(lambda: node.exit_code is not None)
        assert node.exit_code == 1
        assert node.output.splitlines()[-1].startswith("error: there is no model at")
        assert "Traceback" not in node.output
        assert "results: The node is ending: there is no model at" in node.output


def test_our_transform_is_sent_until_the_vehicle_shows_its_own(probe):
    probe.listen(TF, ODOMETRY)
    sensors = Sensors(probe, CAMERA, "/twist")
    own = build.tf_static(build.transform("odom", "base_link"))
    with running():
        sensors()
        describe_rig(probe)
        probe.until(lambda: probe.heard[TF], sensors)
        (ours,) = probe.heard[TF][0].transforms
        assert (ours.header.frame_id, ours.child_frame_id) == ("gaze_fusion_odom", "base_link")

        def has_ended():
            sent = [m.transforms[0].header.stamp for m in probe.heard[TF]]
            return all(m.header.stamp not in sent for m in probe.heard[ODOMETRY][-10:])

        probe.until(lambda: len(probe.heard[TF]) > 10, sensors)
        probe.until(has_ended, lambda: (probe.send(TF, own), sensors()))


def test_both_example_planners_hear_the_road_users(probe):
    with socket.create_server(("127.0.0.1", 0)) as free:
        endpoint = f"tcp://127.0.0.1:{free.getsockname()[1]}"
    sensors = Sensors(probe, CAMERA, "/twist")
    with (
        running("outputs.zeromq=true", f"outputs.zeromq_endpoint={endpoint}"),
        Process(sys.executable, ROOT / "examples/ros_planner.py") as by_ros,
        Process(sys.executable, ROOT / "examples/zeromq_planner.py", endpoint) as by_zeromq,
    ):
        sensors()
        describe_rig(probe)
        line = "0.0) m in 2 s, awareness unknown"
        probe.until(lambda: line in by_ros.output and line in by_zeromq.output, sensors)
