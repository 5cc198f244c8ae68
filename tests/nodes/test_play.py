import sys
import time

import pytest

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.ros_graph import Process
from gaze_fusion_ros.formats.ros.outputs import WARNINGS
from tests.cli.command import fails
from tests.nodes.driving import running, started

IMPATIENT_PLAYER = """
import pathlib, sys, time
from gaze_fusion_ros.cli.run import play
from gaze_fusion_ros.nodes import player

def after_discovery(self, note, lead_in=player.Player.lead_in):
    while not self.count_publishers("/gaze_fusion/changed_settings"):
        time.sleep(0.05)
    print("discovered", flush=True)
    lead_in(self, note)

player.Player.lead_in = after_discovery
player._ANYONE_S = player._OTHERS_S = player._LOADING_S = 0.1
play(pathlib.Path(sys.argv[1]))
"""


def test_a_running_node_hears_the_very_first_frame(probe, tmp_path):
    bag = build.write_bag(tmp_path / "bag", build.approach()[:5])
    probe.listen(WARNINGS)
    with running():
        probe.until(lambda: probe.reports)
        with started("play", bag) as player:
            probe.until(lambda: probe.stamps() and player.exit_code is not None)
            assert (player.exit_code, player.output) == (0, "Published 4 messages\n")
    assert probe.stamps() == [build.START_NS]


def test_a_node_that_is_still_compiling_is_waited_for(probe, tmp_path):
    bag = build.write_bag(tmp_path / "bag", build.approach()[:5])
    starting = probe.offer("/gaze_fusion/changed_settings", "std_msgs/msg/String")
    with Process(sys.executable, "-c", IMPATIENT_PLAYER, bag) as player:
        probe.until(lambda: "discovered" in player.output)
        until_s = time.monotonic() + 2
        probe.until(lambda: time.monotonic() > until_s)
        assert "Published" not in player.output
        probe.node.destroy_publisher(starting)
        probe.until(lambda: "Published 4 messages" in player.output)


def test_a_ros1_bag_loops_with_its_own_stamps_and_a_clock_until_ctrl_c(probe, tmp_path):
    # ROS 1 recorded names as they were typed, and allowed some that ROS 2 refuses.
    fixes = [("fix", build.fix(n / 10, latitude=49 + n)) for n in range(20)]
    refused = "/ins/3d-imu", build.imu(0)
    bag = build.write_ros1_bag(tmp_path / "old.bag", [*build.rig(), refused, *fixes])
    probe.listen("/fix", kind="sensor_msgs/msg/NavSatFix")
    probe.listen("/clock", kind="rosgraph_msgs/msg/Clock")
    with started("play", bag, "--loop", "--clock", "--rate", "0.2") as player:
        probe.until(
            lambda: probe.stamps("/fix").count(build.START_NS) > 1 and probe.heard["/clock"]
        )
        assert player.stop() == 0
        assert "/ins/3d-imu is published as /ins/n3d_imu" in player.output
    heard = zip(probe.stamps("/fix"), probe.heard["/fix"], strict=True)
    assert all(stamp == build.stamp_ns((fix.latitude - 49) / 10) for stamp, fix in heard)
    assert probe.heard["/clock"][0].clock.sec == build.START_NS // 10**9


@pytest.mark.usefixtures("probe")
def test_what_cannot_be_played_is_one_message(tmp_path):
    bag = build.write_bag(tmp_path / "bag", [("/chatter", build.ROS.String("hello"))])
    assert "holds no input" in fails("play", bag)
    assert "above 0" in fails("play", bag, "--rate", "0")
