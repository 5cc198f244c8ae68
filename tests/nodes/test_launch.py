"""These need a real ROS install: `launch` has no wheels."""

import os
import sys

import pytest

from gaze_fusion_ros.adapters.outputs import WARNINGS
from tests import bag_builder as build
from tests.cli.command import COMMAND
from tests.nodes.graph import Process
from tests.nodes.test_tones import install_aplay
from tests.reference_data import ROOT

pytest.importorskip("launch_ros", reason="launch_ros comes only with a ROS install")

LAUNCH = """
import sys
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


def test_a_bag_is_played_through_the_vehicles_nodes_and_recorded(probe, tmp_path, monkeypatch):
    install_aplay(monkeypatch, tmp_path, "cat > /dev/null")
    monkeypatch.setenv("PATH", f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}")
    bag, drives = build.write_bag(tmp_path / "bag", build.approach()), tmp_path / "drives"
    probe.listen(WARNINGS)
    arguments = f"config:={ROOT}/config/default.yaml", "mode:=gaze-blind", f"record:={drives}"
    with launch("bag.launch.py", f"bag:={bag}", "rate:=0.2", *arguments) as service:
        probe.until(lambda: service.exit_code is not None)
        assert service.exit_code == 0
        assert service.output.count("finished cleanly") == 3
    assert probe.heard[WARNINGS][-1].mode == 1
    assert probe.heard[WARNINGS][-1].warnings
    assert probe.says("tones", "OK")()
    assert len(list(drives.iterdir())) == 1


def test_a_missing_settings_file_starts_nothing(probe):
    with launch("vehicle.launch.py", "config:=absent.yaml") as service:
        probe.until(lambda: service.exit_code is not None)
        assert "there is no settings file absent.yaml" in service.output
        assert "process started" not in service.output
