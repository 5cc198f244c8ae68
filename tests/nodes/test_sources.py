"""Object lists, video and further cameras over real DDS, and the replay of their recording."""

import sys
from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.networks import write_sparse_model
from benchmarks.fixtures.ros_graph import Process
from gaze_fusion_ros.detection.agreement import drawn_street
from gaze_fusion_ros.detection.plan import Size
from gaze_fusion_ros.formats.ros.outputs import ROAD_USERS, WARNINGS
from gaze_fusion_ros.formats.ros.standard_outputs import AUTOWARE
from gaze_fusion_ros.formats.ros.transforms import nanoseconds
from tests.nodes.driving import CAMERA, connect, describe_rig, running
from tests.nodes.test_lifecycle import Transition, transition
from tests.nodes.test_perception import LEVELS, changes, replayed

OBJECTS, RADAR = "/perception/object_recognition/tracking/objects", "/radar/tracks"


def send(probe, entries):
    """Send them, and wait for a result as late as the last."""
    for entry in entries:
        probe.send(*entry)
    stamp = entries[-1][1].header.stamp
    probe.until(lambda: all(nanoseconds(stamp) in probe.stamps(t) for t in (WARNINGS, ROAD_USERS)))


def assert_replay_agrees(probe, folder):
    frames = replayed(folder / "drives", folder / "again")
    assert [frame["stamp_ns"] for frame in frames] == probe.stamps()
    for frame, warned, seen in zip(
        frames, probe.heard[WARNINGS], probe.heard[ROAD_USERS], strict=True
    ):
        assert [(w["id"], w["level"]) for w in frame["warnings"]] == [
            (w.road_user_id, LEVELS[w.level]) for w in warned.warnings
        ]
        assert [(user["id"], user["position"]) for user in frame["objects"]] == [
            (user.id, pytest.approx(user.position_m, abs=0.01)) for user in seen.road_users
        ]
    return frames


def approach(step):
    """Return what is sent at 10 m/s, behind a car that stands 57 m along the map's y axis."""
    time_s, y_m = step / 10, float(step)
    car = build.Thing(500, 57.2 + step % 2 / 100, heading_deg=90, id=7)
    echo = build.Thing(55 - y_m, 0, velocity=(-10, 0), id=8)
    return [
        ("/twist", build.twist(time_s, (10, 0, 0))),
        ("/tf", build.tf(time_s, "map", "base_link", (500, y_m, 0), (0, 0, 90))),
        (RADAR, build.radar_tracks(time_s - 0.01, [replace(echo, x=echo.x + 2.3)])),
        (OBJECTS, build.tracked_objects(time_s, [car], "map")),
    ]


def test_lists_give_the_warnings_before_a_camera_comes_and_after_it_dies(probe, tmp_path):
    probe.listen(WARNINGS, ROAD_USERS)
    with running(f"recording.folder={tmp_path / 'drives'}") as node:
        connect(probe, approach(0))
        probe.until(lambda: "tf" in probe.reports)
        for step in range(1, 9):
            send(probe, approach(step))
        probe.until(probe.says("camera", "OK", "not used"))

        connect(probe, [(CAMERA, build.detections(0))])
        describe_rig(probe)
        for step in range(9, 18):
            boxes = build.detections(step / 10, [("car", build.box_at(55 - step, 0))])
            send(probe, [*approach(step), (CAMERA, boxes)])

        probe.withdraw(CAMERA)
        steps = count(18)  # The lists go on, until the camera has been silent for long enough.
        probe.until(
            lambda: max(probe.stamps()) > build.stamp_ns(1.75),
            lambda: [probe.send(*entry) for entry in approach(next(steps))],
        )
        for step in range(next(steps), 44):
            send(probe, approach(step))
        alerted, steps = len(probe.heard[ROAD_USERS]), count(44)
        for report in (
            ("camera", "ERROR", "Its publisher has gone"),
            ("results", "WARN", "camera is lost, so the results rest on objects"),
            ("objects", "OK"),
            ("radar", "OK"),
        ):
            probe.until(probe.says(*report), lambda: send(probe, approach(next(steps))))
        assert node.stop() == 0
        assert "Traceback" not in node.output

    frames = assert_replay_agrees(probe, tmp_path)[:alerted]
    assert changes(frame["status"]["camera"] for frame in frames) == ["absent", "ok", "lost"]
    assert len({user["id"] for frame in frames for user in frame["objects"]}) == 1
    (last,) = probe.heard[WARNINGS][alerted - 1].warnings
    assert (LEVELS[last.level], bytes(last.uuid.uuid)) == ("alert", build.Thing(0, 0, id=7).uuid)


def test_video_outlasts_dropped_frames_beside_further_cameras(probe, tmp_path):
    street = drawn_street(Size(build.WIDTH, build.HEIGHT))
    pictures = [np.roll(street, 2 * n, axis=1) for n in range(24)]
    # One key frame for all, so that a single packet left out would end the results.
    front = build.video_packets(pictures, "FFMPEGPacket", group=100)
    rear = build.video_packets(pictures, "CompressedImage", group=100)
    side = build.video_packets(pictures, "CompressedVideo", "libx265", group=100)
    topics = "/rear/image/compressed", "/side/video", "/camera/image/ffmpeg"
    entries = [list(zip(topics, each, strict=True)) for each in zip(rear, side, front, strict=True)]
    probe.listen(WARNINGS, ROAD_USERS)

    def received():
        return {probe.value(f"camera{n}", "received") for n in (2, 3)}

    with running(
        f"recording.folder={tmp_path / 'drives'}",
        f"detector.model={write_sparse_model(tmp_path)}",
        "detector.min_score=0.6",
        *("topics.camera2=/rear/image", "camera2.yaw_deg=180", "camera2.forward_m=-1"),
        *("topics.camera3=/side/video", "camera3.yaw_deg=90"),
    ):
        connect(probe, entries[0])
        describe_rig(probe)
        for topic in "/rear/camera_info", "/side/camera_info":
            probe.send(topic, build.camera_info(), latched=True)
        probe.until(probe.says("detector", "OK", "small"))
        for start in range(0, 24, 6):
            send(probe, [entry for step in entries[start : start + 6] for entry in step])
            # Further cameras get the time that is left, so leave them some.
            probe.until(lambda sent=str(start + 6): received() == {sent})
        assert int(probe.value("camera", "dropped")) > 0
        assert not [key for key in probe.reports["results"][2] if "video" in key]
    frames = assert_replay_agrees(probe, tmp_path)
    assert frames[-1]["status"]["sources"].keys() == {"camera2", "camera3"}


def test_missing_autoware_messages_are_told_once_and_other_lists_still_serve(probe):
    program = (
        f"import sys; sys.modules['{AUTOWARE}'] = None; "
        "from gaze_fusion_ros.cli.run import perception_node; perception_node()"
    )
    with Process(sys.executable, "-c", program) as node:
        assert transition(probe, Transition.TRANSITION_DEACTIVATE, Transition.TRANSITION_ACTIVATE)
        assert node.output.count(f"outputs.autoware is on, but {AUTOWARE} is not installed") == 1
        probe.listen(ROAD_USERS)
        times_s = count(step=0.05)

        def send_list():
            time_s = next(times_s)
            probe.send("/lidar/boxes", build.detections_3d(time_s, [build.Thing(20 + time_s, 0)]))

        probe.until(lambda: any(m.road_users for m in probe.heard[ROAD_USERS]), send_list)
