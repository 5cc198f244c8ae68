"""Whole replays of bags with the properties that users of other tools have reported."""

import math

from benchmarks.fixtures.reference_data import DATA, needs_reference_data
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.adapters.settings_file import settings_from
from tests.cli.command import json_lines

pytestmark = needs_reference_data


def replayed(name, out, settings=None):
    """Return the frames, and the level of each warning that a road user got."""
    replay(DATA / "reports" / name / "bag", out / "out", settings_from(settings or {}))
    frames = json_lines((out / "out/frames.jsonl").read_text())
    warnings = {(each["id"], each["level"]) for frame in frames for each in frame["warnings"]}
    return frames, sorted(level for _, level in warnings)


def typical_speed_mps(frames):
    speeds = sorted(math.hypot(*each["velocity"]) for frame in frames for each in frame["objects"])
    return speeds[len(speeds) // 2]


def test_a_standing_car_is_warned_of_when_the_only_speed_is_east_and_north(tmp_path):
    frames, levels = replayed("nmea-vel-east-north", tmp_path)
    assert levels == ["advisory", "alert"]
    assert typical_speed_mps(frames) < 0.5


def test_parked_cars_stand_still_in_a_bend_that_a_cameras_imu_measures(tmp_path):
    extrinsics = {"camera.height_m": 1.5, "camera.forward_m": 1.0}
    frames, levels = replayed("realsense-imu-axes", tmp_path, extrinsics)
    assert "alert" not in levels
    assert typical_speed_mps(frames) < 0.5


def test_autowares_velocity_report_is_enough_for_absolute_velocities(tmp_path):
    frames, _ = replayed("autoware-velocity-report", tmp_path)
    assert {frame["status"]["ego"] for frame in frames[1:]} == {"ok"}
    assert typical_speed_mps(frames) < 0.5
