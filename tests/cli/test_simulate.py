import csv
import json

import numpy as np
import pytest

from gaze_fusion_ros.simulation.bag import write_glasses_bag
from gaze_fusion_ros.simulation.pictures.training import labelled_images, write_training_images
from gaze_fusion_ros.support.staging import contents, staged_files
from tests.cli.command import fails, succeeds


def test_an_earlier_drive_is_replaced_only_by_force(tmp_path):
    succeeds("simulate", "left-turn", "--out", tmp_path)
    first = (tmp_path / "truth.csv").read_text()
    again = ("simulate", "left-turn", "--seed", 1, "--out", tmp_path)
    assert "--force" in fails(*again)
    assert (tmp_path / "truth.csv").read_text() == first
    with staged_files(tmp_path, ["marker_bag", "calibration.json", "truth.csv"]) as scratch:
        write_glasses_bag([], scratch / "marker_bag")  # As --pictures leaves them.
        (scratch / "calibration.json").touch()
        (scratch / "truth.csv").write_text(first)
    succeeds(*again, "--force")
    assert (tmp_path / "truth.csv").read_text() != first
    assert sorted(path.name for path in contents(tmp_path)) == ["bag", "truth.csv"]


def test_a_wrong_scenario_lists_the_right_ones(tmp_path):
    assert "bend-stopped" in fails("simulate", "nowhere", "--out", tmp_path)


def test_pictures_replace_the_boxes_and_the_gaze(tmp_path):
    succeeds("simulate", "cyclist", "--pictures", "--out", tmp_path)

    topics = json.loads(succeeds("inspect", tmp_path / "bag", "--json"))["topics"]
    roles = {topic["role"]: topic for topic in topics}
    assert {"camera", "scene", "eye", "fix", "imu"} <= roles.keys()
    assert "gaze" not in roles
    assert roles["camera"]["type"] == "sensor_msgs/msg/CompressedImage"
    calibration = json.loads((tmp_path / "calibration.json").read_text())
    assert calibration["mappings"]["eye0"]["error_deg"] < 0.6
    with (tmp_path / "truth.csv").open() as table:
        last = list(csv.DictReader(table))[-1]
    assert 400 < float(last["x1"]) < float(last["x2"]) <= 960


def test_training_images_come_with_yolo_labels_and_never_mix_with_other_files(tmp_path):
    succeeds("simulate", "--training-images", 2, "--out", tmp_path)

    assert (tmp_path / "classes.txt").read_text().split() == ["person", "cyclist", "car"]
    shown = next(labelled_images(0))
    assert (tmp_path / "images/000000.jpg").read_bytes() == shown.jpeg
    rows = np.loadtxt(tmp_path / "labels/000000.txt", ndmin=2)
    corners = np.hstack([rows[:, 1:3] - rows[:, 3:] / 2, rows[:, 1:3] + rows[:, 3:] / 2])
    assert corners * (960, 540, 960, 540) == pytest.approx(shown.boxes, abs=0.05)
    assert "not an empty folder" in fails("simulate", "--training-images", 2, "--out", tmp_path)


def test_training_images_that_were_stopped_leave_nothing(tmp_path):
    def ctrl_c(_done, _total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_training_images(tmp_path, 2, 0, ctrl_c)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "remedy"),
    [
        ((), "Give either"),
        (("cyclist", "--training-images", 1), "Give either"),
        (("cyclist", "--pictures", "--miss", 1, 2), "Leave them out"),
    ],
)
def test_options_that_contradict_each_other_are_refused(tmp_path, arguments, remedy):
    assert remedy in fails("simulate", *arguments, "--out", tmp_path)
