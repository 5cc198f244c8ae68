"""These need a real ROS install: `launch` has no wheels."""

import os
import sys
from pathlib import Path

import pytest

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.reference_data import ROOT
from benchmarks.fixtures.ros_graph import Process
from gaze_fusion_ros.formats.ros.outputs import WARNINGS
from gaze_fusion_ros.formats.ros.standard_outputs import MARKERS
from tests.cli.command import COMMAND
from tests.nodes.test_tones import install_aplay

pytest.importorskip("launch_ros", reason="launch_ros comes only with a ROS install")

LAUNCH = """
import signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits "ignore".
from launch import LaunchDescription, LaunchService
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
source = PythonLaunchDescriptionSource(sys.argv[1])
arguments = [argument.split(":=") for argument in sys.argv[2:]]
service = LaunchService(noninteractive=True)
included = IncludeLaunchDescription(source, launch_arguments=arguments)
service.include_launch_description(LaunchDescription([included]))
sys.exit(service.run())
"""


def launch(name, *arguments):
    return Process(sys.executable, "-c", LAUNCH, ROOT / "launch" / name, *arguments)


@pytest.fixture(autouse=True)
def programs_on_the_path(monkeypatch):
    monkeypatch.setenv("PATH", str(COMMAND.parent), prepend=os.pathsep)


@pytest.fixture
def rviz_arguments(monkeypatch, tmp_path):
    """Put a stand-in before any real RViz. Return the file to which it writes its arguments."""
    index = tmp_path / "share/ament_index/resource_index/packages"
    program, arguments = tmp_path / "lib/rviz2/rviz2", tmp_path / "arguments"
    for folder in (index, program.parent):
        folder.mkdir(parents=True)
    (index / "rviz2").touch()
    program.write_text(f"#!/bin/sh\nprintf '%s\\n' \"$@\" > {arguments}\n")
    program.chmod(0o755)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path), prepend=os.pathsep)
    return arguments


def test_a_bag_is_played_through_the_vehicles_nodes_and_recorded(probe, tmp_path, monkeypatch):
    install_aplay(monkeypatch, tmp_path, "cat > /dev/null")
    bag, drives = build.write_bag(tmp_path / "bag", build.approach()), tmp_path / "drives"
    probe.listen(WARNINGS)
    arguments = f"config:={ROOT}/config/default.yaml", "mode:=gaze-blind", f"record:={drives}"
    with launch("bag.launch.py", f"bag:={bag}", "rate:=0.2", *arguments) as service:
        probe.until(lambda: service.exit_code is not None)
        assert service.exit_code == 0
        assert service.output.count("finished cleanly") == 4
    assert probe.heard[WARNINGS][-1].mode == 1
    assert probe.heard[WARNINGS][-1].warnings
    assert probe.says("tones", "OK")()
    assert len(list(drives.iterdir())) == 1


def test_a_missing_settings_file_starts_nothing(probe):
    with launch("vehicle.launch.py", "config:=absent.yaml") as service:
        probe.until(lambda: service.exit_code is not None)
        assert "there is no settings file absent.yaml" in service.output
        assert "process started" not in service.output


def test_the_vehicles_node_takes_the_file_and_ends_cleanly(probe, tmp_path, rviz_arguments):
    config = tmp_path / "car.yaml"
    config.write_text("/**: {ros__parameters: {warnings: {mode: shadow}}}")
    with launch("vehicle.launch.py", f"config:={config}", "tones:=false", "rviz:=true") as service:
        probe.until(lambda: probe.value("results", "mode") == "shadow")
        assert service.stop() == 0
        assert service.output.count("finished cleanly") == 3
    assert rviz_arguments.exists()


def test_rviz_is_given_the_layout_and_the_base_frame(probe, rviz_arguments):
    with launch("rviz.launch.py", "base_frame:=chassis") as service:
        probe.until(lambda: service.exit_code is not None)
    _, layout, _, frame, *_ = rviz_arguments.read_text().splitlines()
    assert MARKERS in Path(layout).read_text()
    assert frame == "chassis"
