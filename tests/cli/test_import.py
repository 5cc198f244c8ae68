import json
import re

import numpy as np
import pytest

from benchmarks.fixtures import bag_builder as ros
from tests.cli.command import fails, json_lines, succeeds
from tests.formats.eye_trackers import files
from tests.importing import ride


def mounted(tmp_path, size=ride.SIZE):
    calibration = files.write_calibration(tmp_path / "road.yaml", size, ride.FOCAL_PX)
    return "--set", f"camera.calibration_file={calibration}", "--set", "camera.height_m=1.4"


def test_two_videos_and_a_table_are_aligned_and_imported(tmp_path):
    road_s, scene_s = np.arange(0, 5, 1 / 10), np.arange(1.23, 5, 1 / 12)
    seen = ride.through_glasses(ride.street(scene_s), scene_s, ride.FOCAL_PX, seed=2)
    road = files.write_video(tmp_path / "road.mp4", ride.street(road_s), 10)
    scene = files.write_video(tmp_path / "scene.mp4", list(seen), 12)
    (tmp_path / "table.csv").write_text("time_s,x,y\n0,100,50\n3,200,50\n")

    printed = succeeds(
        *("import", road, tmp_path / "table.csv", "--out", tmp_path / "bag", *mounted(tmp_path)),
        *("--scene-video", scene, "--scene-fov", 80),
    )

    assert float(re.search(r"Offset: (\S+) s", printed)[1]) == pytest.approx(1.23, abs=0.03)
    assert not json.loads(succeeds("inspect", tmp_path / "bag", "--json"))["missing"]


def test_gaze_in_the_road_camera_replays_and_a_bag_is_replaced_only_by_force(tmp_path):
    road = ros.write_bag(tmp_path / "road", [e for e in ros.approach() if e[0] != "/gaze"])
    table = tmp_path / "table.csv"
    table.write_text("time_ms;x;y\n" + "".join(f"{20 * n};100,5;50\n" for n in range(220)))
    command = "import", road, table, "--out", tmp_path / "bag", "--gaze-in-road-camera"

    assert "no scene video to estimate the time offset from. Give --offset" in fails(*command)
    succeeds(*command, "--offset", 9e-3)
    assert "--force" in fails(*command, "--offset", 0)
    succeeds(*command, "--offset", 0, "--force")

    succeeds("replay", tmp_path / "bag", "--out", tmp_path / "out")
    frames = json_lines((tmp_path / "out/frames.jsonl").read_text())
    assert frames[0]["gaze"]["pixel"] == pytest.approx([100.5, 50], abs=0.1)


def test_a_video_needs_its_own_calibration_and_a_sure_offset(tmp_path):
    road = files.write_video(tmp_path / "road.mp4")
    command = "import", road, files.tobii_glasses3(tmp_path), "--out", tmp_path / "bag"

    assert re.search(r"camera\.calibration_file=FILE.*camera\.height_m", fails(*command))
    assert "is 320x180" in fails(*command, *mounted(tmp_path, (640, 480)))
    assert "time offset is unsure" in fails(*command, *mounted(tmp_path))
    assert not (tmp_path / "bag").exists()
