import json

import typer
from typer.testing import CliRunner

from gaze_fusion_ros.cli.inspect import inspect
from tests import bag_builder as build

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
