"""With the real `launch` where ROS is installed, and with its stand-in among the wheels."""

import os
from pathlib import Path

import pytest

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.reference_data import ROOT
from gaze_fusion_ros.formats.ros.outputs import WARNINGS
from gaze_fusion_ros.formats.ros.standard_outputs import MARKERS
from tests.nodes.launching import launch
from tests.nodes.test_tones import install_aplay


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


def test_the_vehicles_node_takes_the_file_and_the_arguments(probe, tmp_path, rviz_arguments):
    config = tmp_path / "car.yaml"
    config.write_text("/**: {ros__parameters: {warnings: {mode: shadow}, page: {port: 0}}}")
    arguments = f"config:={config}", "tones:=false", "rviz:=true", "namespace:=left", "page:=true"
    with launch("vehicle.launch.py", *arguments) as service:
        probe.until(lambda: probe.value("left: results", "mode") == "shadow")
        probe.until(lambda: probe.node.count_publishers("/left/warnings"))
        probe.until(lambda: "http://127.0.0.1:" in service.output)
        assert service.stop() == 0
        assert service.output.count("finished cleanly") == 3
    assert f"{MARKERS}:=left/markers" in rviz_arguments.read_text().splitlines()


def test_rviz_is_given_the_layout_and_the_base_frame(probe, rviz_arguments):
    with launch("rviz.launch.py", "base_frame:=chassis") as service:
        probe.until(lambda: service.exit_code is not None)
    _, layout, _, frame, *_ = rviz_arguments.read_text().splitlines()
    assert MARKERS in Path(layout).read_text()
    assert frame == "chassis"
