"""Two sets of nodes in one graph, and an operator who changes one of them while it drives."""

import json
import re
from urllib.request import ProxyHandler, Request, build_opener

from benchmarks.fixtures.ros_graph import Process
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.formats.ros.outputs import OUTPUT_TYPES, ROAD_USERS, WARNINGS
from gaze_fusion_ros.nodes.message_classes import PARTS
from tests.cli.command import COMMAND
from tests.nodes.driving import CAMERA, Sensors, describe_rig, running
from tests.nodes.test_lifecycle import change

NODE, LEFT_WARNINGS, LEFT_USERS = "/left/perception", "/left/warnings", "/planner/road_users"
AWARE, BLIND, SHADOW = range(3)
PARAMETERS = "/**: {ros__parameters: {tones: {enabled: false}, page: {enabled: false, port: 0}}}"


def post(url, path, **content):
    request = Request(url + path, json.dumps(content).encode(), {"Origin": url})
    build_opener(ProxyHandler({})).open(request, timeout=30).close()


def test_a_node_in_its_own_namespace_is_changed_while_driving_and_the_other_is_not(probe, tmp_path):
    (tmp_path / "car.yaml").write_text("warnings: {mode: shadow}")
    (tmp_path / "ros.yaml").write_text(PARAMETERS)
    probe.listen(WARNINGS)
    probe.listen(LEFT_WARNINGS, kind=OUTPUT_TYPES[WARNINGS])
    probe.listen(LEFT_USERS, kind=OUTPUT_TYPES[ROAD_USERS])
    sensors = Sensors(probe, CAMERA, "/twist")

    def has_mode(mode):
        return lambda: [message.mode for message in probe.heard[LEFT_WARNINGS][-1:]] == [mode]

    with (
        running(),
        Process(
            *(COMMAND, "run", "--config", tmp_path / "car.yaml", "--page"),
            *("--ros-args", "-r", "__ns:=/left", "-r", f"road_users:={LEFT_USERS}"),
            *("--params-file", tmp_path / "ros.yaml", "-p", "warnings.mode:=gaze-aware", "--"),
            *("--record", tmp_path / "drives"),
        ) as node,
    ):
        sensors()
        describe_rig(probe)
        probe.until(has_mode(AWARE), sensors)
        probe.until(
            lambda: probe.heard[LEFT_USERS] and probe.heard[LEFT_USERS][-1].road_users, sensors
        )

        assert "less than or equal to 3" in change(probe, "warnings.reaction_s", 9, NODE).reason
        assert "These can: " in change(probe, "vehicle.width_m", 2, NODE).reason
        assert change(probe, "warnings.mode", "gaze-blind", NODE).successful
        probe.until(has_mode(BLIND), sensors)

        url = re.search(r"The page is at (http://127\.0\.0\.1:\d+)/", node.output)[1]
        post(url, "/marker", name="radio start")
        post(url, "/mode", mode="shadow")
        probe.until(has_mode(SHADOW), sensors)

        marks = probe.offer("/left/mark", "std_msgs/msg/String")
        probe.until(marks.get_subscription_count)
        marks.publish(PARTS["std_msgs/String"](data="radio end"))
        results = len(probe.stamps())
        probe.until(lambda: len(probe.stamps()) > results + 5, sensors)
        probe.until(lambda: probe.value("left: results", "mode") == "shadow", sensors)
        assert node.stop() == 0

    assert {message.mode for message in probe.heard[WARNINGS]} == {AWARE}
    assert {user.id for message in probe.heard[LEFT_USERS] for user in message.road_users} == {1}
    # Each publishes odometry and detections, which the other would take by their types.
    names = {name.removeprefix("left: ") for name in probe.reports}
    assert names.isdisjoint({"odometry", "duplicate"})
    assert all("/left/" not in message for _, message, _ in probe.reports.values())

    summary = replay(tmp_path / "drives", tmp_path / "out")
    assert [each.value for each in summary.changes] == ["gaze-blind", "shadow"]
    assert [each.name for each in summary.markers] == ["radio start", "radio end"]
