import shutil
import subprocess
import sys

import pytest

from gaze_fusion_ros.nodes import installation


def test_a_complete_install_has_no_problems():
    assert installation.ros_problems() == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("float64 sigma_deg", "float32 sigma_deg"),
        ("float64[2] pixel", "float64[] pixel"),
        ("uint8 event", "uint8 event\nbool blink"),
        ("EVENT_SACCADE=3", "EVENT_SACCADE=4"),
    ],
)
def test_messages_built_from_other_definitions_are_named(tmp_path, monkeypatch, old, new):
    folder = shutil.copytree(installation.DEFINITIONS, tmp_path / "msg")
    (folder / "Gaze.msg").write_text((folder / "Gaze.msg").read_text().replace(old, new))
    monkeypatch.setattr(installation, "DEFINITIONS", folder)
    (problem,) = installation.ros_problems()
    assert "differs from this release in Gaze. In the checkout, run `colcon build" in problem


@pytest.mark.parametrize(
    ("missing", "words"),
    [
        ("rclpy", "ROS 2 cannot be imported"),
        ("vision_msgs", "sudo apt install ros-$ROS_DISTRO-vision-msgs"),
        ("gaze_fusion_msgs", "gaze_fusion_msgs is not built"),
    ],
)
def test_a_missing_package_is_one_error_with_its_remedy(missing, words):
    program = (
        f"import sys; sys.modules[{missing!r}] = None;"
        "from gaze_fusion_ros.cli.main import main; main()"
    )
    command = [sys.executable, "-c", program, "play", "bag"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    (line,) = result.stderr.splitlines()
    assert words in line
    assert "make setup" in line
