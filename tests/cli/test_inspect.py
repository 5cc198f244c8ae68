import json

import pytest
import typer
from typer.testing import CliRunner

from benchmarks.fixtures import bag_builder as build
from gaze_fusion_ros.cli.recordings import inspect

IMAGE = build.compressed_image(0)


def run(tmp_path, entries, *options):
    return inspected(build.write_bag(tmp_path / "bag", entries), *options)


def inspected(folder, *options):
    app = typer.Typer()
    app.command()(inspect)
    result = CliRunner().invoke(
        app, [str(folder), *options], catch_exceptions=False, env={"COLUMNS": "200"}
    )
    assert result.exit_code == 0
    return result.stdout


def test_json_gives_each_topics_type_count_and_role(tmp_path):
    entries = [*build.rig(), *[("/camera/image", IMAGE)] * 2, ("/cmd_vel", build.twist(0))]
    report = json.loads(run(tmp_path, entries, "--json"))
    _, camera, command, _ = report["topics"]
    assert camera == {
        "name": "/camera/image",
        "type": "sensor_msgs/msg/CompressedImage",
        "messages": 2,
        "role": "camera",
    }
    assert command["role"] is None
    assert report["missing"] == report["losses"] == []


def test_all_that_is_missing_is_listed_at_once(tmp_path):
    shown = run(tmp_path, [("/image", IMAGE)])
    assert "Missing: There is no camera model for /image" in shown
    assert "Missing: The camera's mounting is unknown" in shown
    assert "Note: Without gaze" in shown
    assert shown.endswith("Not ready to replay.\n")


def test_two_cameras_are_shown_and_a_setting_chooses(tmp_path):
    entries = [*build.rig(), ("/camera/a", IMAGE), ("/camera/b", IMAGE)]
    assert "could be the camera: /camera/a, /camera/b" in run(tmp_path / "unset", entries)
    chosen = run(tmp_path / "set", entries, "--set", "topics.camera=/camera/b")
    assert chosen.endswith("\nReady to replay.\n")


def test_names_from_the_bag_are_shown_as_they_are(tmp_path):
    name = "/eye[/bold]:smile:"
    assert run(tmp_path, [(name, IMAGE)]).count(name) == 2


def drive_with(topic, message_at):
    """Return four seconds of a car ahead, with one more input, or with other camera messages."""
    entries = build.rig()
    for time_s in (tick / 10 for tick in range(40)):
        entries.append((topic, message_at(time_s)))
        if not topic.startswith("/camera"):
            boxes = [("car", build.box_at(20, 0))]
            entries.append(("/camera/detections", build.detections(time_s, boxes)))
    return entries


@pytest.mark.parametrize(
    ("topic", "message_at", "cause"),
    [
        ("/gaze", lambda t: build.gaze(t, 90, 90, "glasses"), "gaze in another camera"),
        ("/gaze", lambda t: build.gaze(t, 0.4, 0.5), "gaze not in pixels"),
        ("/gaze", lambda t: build.gaze(t - 3600, 90, 90), "on another clock"),
        ("/odometry", lambda t: build.odometry(t + 37), "on another clock"),
        ("/fix", lambda t: build.fix(t, status=-1), "no GNSS fix"),
    ],
)
def test_an_input_that_would_be_dropped_whole_is_named(tmp_path, topic, message_at, cause):
    shown = run(tmp_path, drive_with(topic, message_at))
    assert f"Missing: Nothing on {topic} can be used: {cause}" in shown
    assert shown.endswith(f"\nA replay would run without {topic}.\n")


@pytest.mark.parametrize(
    ("message_at", "cause"),
    [
        (lambda t: build.compressed_image(t, data=IMAGE.data[40:]), "undecodable image"),
        (lambda _: IMAGE, "repeated frame"),
        (lambda t: build.detections(t, [("car", [9, 9, 50, 50])], 90.0), "unusable detection"),
    ],
)
def test_a_camera_that_would_be_dropped_whole_is_not_ready(tmp_path, message_at, cause):
    shown = run(tmp_path, drive_with("/camera/front", message_at))
    assert f"on /camera/front can be used: {cause}" in shown
    assert shown.endswith("\nNot ready to replay.\n")


def test_a_receiver_that_finds_its_fix_late_is_no_fault(tmp_path):
    entries = drive_with("/fix", lambda t: build.fix(t, status=-1 if t < 3.5 else 2))
    assert run(tmp_path, entries).endswith("\nReady to replay.\n")
