import socket

import pytest

from benchmarks.fixtures.ros_graph import Process
from tests.cli.command import COMMAND

VEHICLE_INFO = """/**:
  ros__parameters:
    wheel_radius: 0.39
    gears: [1, 2]
    names: []
    vehicle: {wheel_base: 2.7, width_m: 2}
"""
each_node = pytest.mark.parametrize("name", ["perception", "pupils", "pupil-core", "tones"])


@each_node
def test_other_nodes_parameters_are_logged_and_end_no_node(probe, tmp_path, name):
    (tmp_path / "car.yaml").write_text(VEHICLE_INFO)
    arguments = ["--ros-args", "--params-file", tmp_path / "car.yaml", "-p", "wheel_tread:=1.6"]
    with (
        socket.create_server(("127.0.0.1", 0)) as capture,
        Process(
            COMMAND.with_name(f"gaze-fusion-{name}"),
            *arguments,
            *("-p", f"pupil_core.endpoint:=tcp://127.0.0.1:{capture.getsockname()[1]}"),
        ) as node,
    ):
        probe.until(lambda: "ignored" in node.output or node.exit_code is not None)
        assert "vehicle.wheel_base, wheel_radius, wheel_tread" in node.output
        assert node.stop() == 0


@each_node
def test_a_near_miss_ends_a_node_with_one_message(probe, name):
    program = COMMAND.with_name(f"gaze-fusion-{name}")
    with Process(program, "--ros-args", "-p", "tones.volum:=0.5") as node:
        probe.until(lambda: node.exit_code is not None)
        assert node.exit_code == 1
        assert node.output.endswith("no setting tones.volum. Did you mean tones.volume?\n")
        assert "Traceback" not in node.output
