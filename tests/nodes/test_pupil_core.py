"""From a stand-in for Pupil Capture, through the node in its own process, to a subscriber."""

import math
import time

import pytest

from benchmarks.fixtures.ros_graph import Process
from tests.cli.command import COMMAND
from tests.live.pupil_core.capture import HEIGHT, JPEG, WIDTH, Capture, frame, gaze

PROGRAM = COMMAND.with_name("gaze-fusion-pupil-core")
GAZE = "/glasses/gaze"
SCENE, EYE0, EYE1 = (f"/glasses/{name}/image/compressed" for name in ("scene", "eye0", "eye1"))
IMAGE = "sensor_msgs/msg/CompressedImage"


def bridge(capture, *arguments):
    endpoint = f"pupil_core.endpoint:={capture.endpoint}"
    return Process(PROGRAM, "--ros-args", "-p", endpoint, *arguments)


def test_scene_and_gaze_arrive_on_the_ros_clock(probe):
    probe.listen(GAZE, kind="geometry_msgs/msg/PointStamped")
    probe.listen(SCENE, kind=IMAGE)
    started_ns = time.time_ns()
    with Capture() as capture, bridge(capture) as node:
        probe.until(lambda: probe.heard[GAZE] and probe.heard[SCENE])
        probe.until(probe.says("pupil_core", "OK"))
        capture.script = lambda seconds: [frame(seconds), gaze(seconds, confidence=0)]
        probe.until(lambda: math.isnan(probe.heard[GAZE][-1].point.x))
        assert node.stop() == 0
    point, image = probe.heard[GAZE][0], probe.heard[SCENE][0]
    assert (point.point.x, point.point.y) == pytest.approx((WIDTH / 4, HEIGHT / 4))
    assert (image.format, bytes(image.data)) == ("jpeg", JPEG)
    assert point.header.frame_id == image.header.frame_id == "scene_camera"
    for stamps in map(probe.stamps, (GAZE, SCENE)):
        assert stamps == sorted(set(stamps))
        assert started_ns < stamps[0] <= stamps[-1] < time.time_ns()


def test_eye_images_arrive_in_place_of_the_gaze(probe):
    probe.listen(SCENE, EYE0, EYE1, kind=IMAGE)
    with Capture() as capture, bridge(capture, "-p", "pupil_core.eye_images:=true"):
        probe.until(lambda: all(probe.heard[topic] for topic in (SCENE, EYE0, EYE1)))
        assert not probe.node.count_publishers(GAZE)
    assert probe.heard[EYE1][0].header.frame_id == "eye1_camera"
