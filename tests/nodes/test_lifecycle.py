"""The perception node as `ros2 launch` starts it, with ROS's own parser reading the settings."""

import subprocess

import pytest
from lifecycle_msgs.msg import Transition
from rclpy.parameter import Parameter

from benchmarks.fixtures.reference_data import ROOT
from benchmarks.fixtures.ros_graph import Process
from gaze_fusion_ros.adapters.settings_file import descriptions
from gaze_fusion_ros.formats.ros.outputs import WARNINGS
from tests.cli.command import COMMAND
from tests.nodes.driving import CAMERA, Sensors, describe_rig

PROGRAM = COMMAND.with_name("gaze-fusion-perception")
NODE = "/gaze_fusion/perception"


def transition(probe, *numbers):
    kind, service = "lifecycle_msgs/srv/ChangeState", f"{NODE}/change_state"
    return all(probe.call(kind, service, transition=Transition(id=n)).success for n in numbers)


def change(probe, key, value, node=NODE):
    parameters = [Parameter(key, value=value).to_parameter_msg()]
    kind, service = "rcl_interfaces/srv/SetParameters", f"{node}/set_parameters"
    return probe.call(kind, service, parameters=parameters).results[0]


def test_a_manager_sets_up_each_run_of_a_study(probe, tmp_path):
    text = (ROOT / "config/default.yaml").read_text()
    for old, new in ("autostart: true", "autostart: false"), ("width_m: 1.82", "width_m: 2"):
        text = text.replace(old, new)
    (tmp_path / "car.yaml").write_text(text)
    probe.listen(WARNINGS)
    sensors, names = Sensors(probe, CAMERA), list(descriptions())
    sensors()
    with Process(PROGRAM, "--ros-args", "--params-file", tmp_path / "car.yaml") as node:
        probe.until(probe.says("results", "WARN", "not active"))
        described = probe.call(
            "rcl_interfaces/srv/DescribeParameters", f"{NODE}/describe_parameters", names=names
        )
        assert [bool(each.description) for each in described.descriptors] == [True] * len(names)
        width = probe.call(
            "rcl_interfaces/srv/GetParameters", f"{NODE}/get_parameters", names=["vehicle.width_m"]
        )
        assert width.values[0].double_value == 2
        assert "vehicle.width_m is 40" in change(probe, "vehicle.width_m", 40).reason

        assert change(probe, "recording.folder", str(tmp_path / "car.yaml/drives")).successful
        assert transition(probe, Transition.TRANSITION_CONFIGURE)
        assert not transition(probe, Transition.TRANSITION_ACTIVATE)
        probe.until(probe.says("results", "ERROR", "Choose another recording.folder"))

        assert change(probe, "recording.folder", str(tmp_path / "drives")).successful
        assert transition(probe, Transition.TRANSITION_ACTIVATE)
        assert not transition(probe, Transition.TRANSITION_CONFIGURE)
        describe_rig(probe)
        probe.until(probe.stamps, sensors)
        assert "while the node is active" in change(probe, "vehicle.width_m", 1.9).reason

        assert transition(probe, Transition.TRANSITION_DEACTIVATE)
        assert change(probe, "warnings.mode", "shadow").successful
        assert transition(probe, Transition.TRANSITION_ACTIVATE)
        probe.until(lambda: probe.heard[WARNINGS][-1].mode == 2, sensors)
        assert node.stop() == 0
    assert len(list((tmp_path / "drives").iterdir())) == 2


@pytest.mark.usefixtures("probe")
def test_a_misspelt_parameter_is_refused():
    command = [PROGRAM, "--ros-args", "-p", "vehicle.widht_m:=2"]
    result = subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)
    assert result.returncode == 1
    assert result.stderr.endswith("no setting vehicle.widht_m. Did you mean vehicle.width_m?\n")
