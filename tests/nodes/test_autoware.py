"""The include for Autoware and the example planner, over DDS with Autoware's messages."""

import math
import sys
from dataclasses import replace

import pytest

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.reference_data import ROOT
from benchmarks.fixtures.ros_graph import Process
from gaze_fusion_ros.formats.ros.outputs import AWARENESS
from gaze_fusion_ros.formats.ros.standard_outputs import AUTOWARE, PREDICTED_OBJECTS
from tests.nodes.launching import launch

pytest.importorskip(AUTOWARE, reason="Autoware's messages are not sourced")

# Autoware's launch files hand these to every node, and declare an argument `rviz` of their own.
SCOPE = (
    *("wheel_radius=0.4", "wheel_base=2.8", "wheel_tread=1.6", "front_overhang=1.1"),
    *("rear_overhang=0.9", "left_overhang=0.1", "right_overhang=0.2"),
    *("rviz:=true", "mode:=camera_lidar_fusion"),
)
LIMIT = "/speed_limit"
EYES_M = 1.5, 0.4, 1.2
# The vehicle stands at (500, 80) and faces north, towards a car that stands 30 m ahead.
CAR = build.Thing(500, 110, heading_deg=90, id=0xA070)


class Autoware:
    """Each call sends a twentieth of a second of what Autoware and a dashboard tracker publish."""

    def __init__(self, probe):
        self._probe, self._time_s = probe, 0
        self.looks_at = None
        self.is_tracking = True

    def __call__(self):
        time_s = self._time_s = self._time_s + 0.05
        pose = (500, 80, 0), (0, 0, 90)
        state = replace(build.odometry(time_s, *pose), header=build.header(time_s, "map"))
        self._probe.send("/localization/kinematic_state", state)
        self._probe.send("/tf", build.tf(time_s, "map", "base_link", *pose))
        if self.looks_at:
            x, y, z = (to - eye for to, eye in zip(self.looks_at, EYES_M, strict=True))
            tremor_m = 0.05 * math.sin(40 * time_s)
            self._probe.send("/gaze", build.gaze_sample(time_s, EYES_M, (x, y + tremor_m, z)))
        if self.is_tracking:
            objects = build.tracked_objects(time_s, [CAR], "map")
            self._probe.send("/perception/object_recognition/tracking/objects", objects)


def dimensions(probe):
    names = [f"vehicle.{name}" for name in ("front_m", "rear_m", "width_m", "front_axle_m")]
    service = "/gaze_fusion/perception/get_parameters"
    answer = probe.call("rcl_interfaces/srv/GetParameters", service, names=names)
    return [value.double_value for value in answer.values]


def test_a_planner_beside_autoware_slows_for_what_the_driver_has_missed(probe, tmp_path):
    config = tmp_path / "car.yaml"
    config.write_text("/**: {ros__parameters: {vehicle: {rear_m: 1.25}}}")
    ours = f"gaze_fusion_config:={config}", "gaze_fusion_tones:=false"
    autoware = Autoware(probe)
    probe.listen(PREDICTED_OBJECTS, AWARENESS)
    probe.listen(LIMIT, kind="std_msgs/msg/Float32")

    def until_limit(limit_mps, *, while_awareness=lambda _: True):
        def holds():
            limits, arrays = probe.heard[LIMIT], probe.heard[AWARENESS]
            is_meant = arrays and any(map(while_awareness, arrays[-1].objects))
            return is_meant and limits and limits[-1].data == pytest.approx(limit_mps, abs=0.1)

        probe.heard[LIMIT].clear()
        probe.until(holds, autoware)

    with (
        launch("autoware.launch.py", *SCOPE, *ours) as service,
        Process(sys.executable, ROOT / "examples/autoware_planner.py") as planner,
    ):
        stopping_mps = math.sqrt(2 * 1.5 * (30 - 3.65 - 2.2))
        until_limit(stopping_mps, while_awareness=lambda entry: not entry.has_awareness)
        # The planner prints after it publishes.
        probe.until(lambda: f"slowing for {CAR.uuid.hex()}" in planner.output, autoware)
        assert dimensions(probe) == [3.9, 1.25, 1.9, 2.8]
        autoware.looks_at = 10, 9, 1
        until_limit(stopping_mps, while_awareness=lambda entry: entry.has_awareness)
        away = len(probe.heard[AWARENESS])  # A gaze that had hardly been elsewhere is a stare.
        probe.until(lambda: len(probe.heard[AWARENESS]) > away + 10, autoware)
        autoware.looks_at = 30, 0, 0.8
        until_limit(14, while_awareness=lambda entry: entry.awareness > 0.5)
        autoware.is_tracking = False
        until_limit(2)
        assert service.output.count("process started") == 2
        assert service.stop() == 0

    assert probe.stamps(PREDICTED_OBJECTS)[-1] in probe.stamps(AWARENESS)
    (car,) = probe.heard[PREDICTED_OBJECTS][-1].objects
    place = car.kinematics.initial_pose_with_covariance.pose.position
    assert (bytes(car.object_id.uuid), car.classification[0].label) == (CAR.uuid, 1)
    assert (place.x, place.y) == pytest.approx((500, 110), abs=0.1)
