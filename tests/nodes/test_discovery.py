"""The perception node in a graph that has other nodes' topics too."""

import pytest
import rclpy
from lifecycle_msgs.msg import Transition

from benchmarks.fixtures import bag_builder as build
from gaze_fusion_ros.config import TopicSettings
from gaze_fusion_ros.formats.ros.outputs import WARNINGS
from gaze_fusion_ros.nodes.graph import Graph
from tests.nodes.driving import CAMERA, Sensors, describe_rig, running, started
from tests.nodes.test_lifecycle import transition


def test_stray_topics_are_no_gaze_and_stop_no_warnings(probe):
    probe.listen(WARNINGS)
    sensors, points = Sensors(probe, CAMERA), {"/control/debug/lookahead_point": "", "/spot": "map"}

    def send():
        sensors()
        for topic, frame in points.items():
            probe.send(topic, build.gaze(sensors.time_s, 40, 100, frame))

    send()
    with running():
        describe_rig(probe)
        probe.until(lambda: len(probe.stamps()) > 20, send)
        assert "gaze" not in probe.reports

        points["/tracker/point"] = build.CAMERA_FRAME
        probe.until(probe.says("gaze", "OK", "/tracker/point"), send)

        for topic in "/lanes/debug/image", "/birdview":
            probe.offer(topic, "sensor_msgs/msg/Image")
        probe.until(lambda: "/birdview" in probe.reports["camera"][1], send)
        assert transition(probe, Transition.TRANSITION_DEACTIVATE, Transition.TRANSITION_ACTIVATE)
        since_ns = build.stamp_ns(sensors.time_s)
        probe.until(lambda: probe.stamps()[-1] > since_ns, send)


@pytest.mark.parametrize(
    ("is_named", "later_s"), [(True, 0.1), (False, 5)], ids=["node", "no node"]
)
def test_a_topic_waits_until_dds_names_its_node_but_not_for_ever(probe, is_named, later_s):
    topic = "/left/odometry", "nav_msgs/msg/Odometry"
    probe.offer(*topic)
    watcher = rclpy.create_node("watcher", context=probe.node.context)
    probe.until(lambda: Graph(watcher, topic[1:], TopicSettings()).published(0))
    graph = Graph(watcher, topic[1:], TopicSettings())
    with pytest.MonkeyPatch.context() as lag:
        lag.setattr(watcher, "get_node_names_and_namespaces", list)
        assert graph.published(0) == graph.published(50_000_000) == []
        if is_named:
            lag.undo()
        assert graph.published(round(later_s * 1e9)) == [topic]
    watcher.destroy_node()


def test_play_leaves_out_a_type_that_is_not_installed(probe, tmp_path):
    report = build.STORE.types["autoware_auto_vehicle_msgs/msg/VelocityReport"]
    entries = [("/speed", report(build.header(0, ""), 7, 0, 0)), ("/fix", build.fix(0))]
    probe.listen("/fix", kind="sensor_msgs/msg/NavSatFix")
    with started("play", build.write_bag(tmp_path / "bag", entries)) as player:
        probe.until(lambda: player.exit_code is not None)
        assert player.exit_code == 0
        assert "/speed is left out, as autoware_auto_vehicle_msgs is not" in player.output
    probe.until(lambda: probe.heard["/fix"])
