"""From the marker to gaze on the road, as a user goes about it."""

import json

import numpy as np
import pytest

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.headset import pinhole
from gaze_fusion_ros.adapters.replay import replay
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.config import GazeSettings
from gaze_fusion_ros.errors import GazeFusionError
from gaze_fusion_ros.eye.calibration.fit import find_marker
from gaze_fusion_ros.formats.calibration_file import read_calibration
from gaze_fusion_ros.formats.images import read_image
from tests.cli.command import fails, json_lines, succeeds
from tests.glasses_bags import EYE, GAZE, SCENE, TARGET_DEG, at_the_marker, framed, on_the_road


def drive(folder, entries, **values):
    """Return the summary, and the last frames' gaze."""
    folder.mkdir()
    values = {f"gaze.{key}": str(value) for key, value in values.items()}
    settings = settings_from({"detector.model": "demo", **values})
    summary = replay(build.write_bag(folder / "bag", entries), folder / "out", settings)
    return summary, [
        frame["gaze"] for frame in json_lines((folder / "out/frames.jsonl").read_text())[3:]
    ]


def error_deg(looks):
    return max(np.hypot(*np.subtract(look["direction_deg"], TARGET_DEG)) for look in looks)


def test_eye_images_become_gaze_on_the_road_once_calibrated(tmp_path):
    bag, file = build.write_bag(tmp_path / "marker", at_the_marker("eye")), tmp_path / "a.json"
    assert "eye0: error 0." in succeeds("calibrate", bag, "--out", file, "--driver", "P01")
    summary, looks = drive(tmp_path / "with", on_the_road("eye"), calibration_file=file)
    assert error_deg(looks) < 0.7
    assert {look["event"] for look in looks} == {"fixation"}
    assert all(look["sigma_deg"] < 1 for look in looks)
    assert (summary.gaze_calibration.driver, summary.skipped, summary.advice) == ("P01", {}, [])

    rivals, both = (build.gaze(index / 30 + 0.01, 50.0, 50.0) for index in range(18)), []
    for entry in on_the_road("eye", 0.6):
        both += [entry, (GAZE, next(rivals))] if entry[0] == EYE else [entry]
    _, looks = drive(tmp_path / "both", both, calibration_file=file)
    assert error_deg(looks) < 0.7
    assert {look["event"] for look in looks} == {"fixation"}

    summary, looks = drive(tmp_path / "without", on_the_road("eye", 0.5))
    assert looks == [None, None]
    assert "gaze-fusion calibrate" in summary.advice[0]


@pytest.mark.parametrize("source", ["direction", "pixels"])
def test_the_same_recording_checks_and_corrects_a_vendors_gaze(tmp_path, source):
    bag, file = build.write_bag(tmp_path / "marker", at_the_marker(source)), tmp_path / "a.json"
    assert "; 2.9" in succeeds("calibrate", bag, "--out", file)
    road = on_the_road(source)
    assert error_deg(drive(tmp_path / "with", road, calibration_file=file)[1]) < 0.5
    assert error_deg(drive(tmp_path / "without", road)[1]) == pytest.approx(2.9, abs=0.4)


def test_a_scene_camera_without_a_model_is_named_with_its_remedy(tmp_path):
    entries = [entry for entry in on_the_road("pixels", 0.5) if "scene/camera_info" not in entry[0]]
    summary, looks = drive(tmp_path / "drive", entries)
    assert looks == [None, None]
    assert "gaze.scene_calibration_file" in summary.advice[0]


@pytest.mark.parametrize("renamed", [(GAZE,), (GAZE, SCENE)], ids=["no frame", "one frame"])
def test_pixels_that_may_be_the_scene_cameras_are_not_taken_for_the_roads(tmp_path, renamed):
    frame = build.camera_info().header.frame_id if SCENE in renamed else ""
    entries = [(t, framed(m, frame) if t in renamed else m) for t, m in on_the_road("pixels", 0.5)]
    summary, looks = drive(tmp_path / "drive", entries)
    assert looks == [None, None]
    assert "frame_id of its own" in summary.skipped_examples["gaze in either camera"]


def test_the_printed_marker_is_the_one_that_is_looked_for(tmp_path):
    succeeds("calibrate", "--marker", tmp_path / "marker.png")
    direction = find_marker(read_image(tmp_path / "marker.png"), pinhole(1600, 1600, 2000))
    assert direction == pytest.approx([0, 0, 1], abs=1e-3)
    assert "--force" in fails("calibrate", "--marker", tmp_path / "marker.png")
    assert "either a BAG or VIDEO and --out" in fails("calibrate", tmp_path)


@pytest.mark.parametrize(
    ("keep", "message"),
    [
        (lambda index, _: index < 20, "less than 12 degrees"),
        (lambda _, topic: topic != SCENE, "no scene camera"),
        (lambda _, topic: topic not in (GAZE, EYE), "neither a pupil nor a gaze"),
        (lambda index, _: index, "gaze.scene_calibration_file"),
    ],
)
def test_a_recording_that_will_not_do_is_refused_and_writes_nothing(tmp_path, keep, message):
    entries = [e for index, e in enumerate(at_the_marker("direction")) if keep(index, e[0])]
    bag = build.write_bag(tmp_path / "bag", entries)
    assert message in fails("calibrate", bag, "--out", tmp_path / "a.json")
    assert not (tmp_path / "a.json").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [("", "Invalid JSON"), (json.dumps({"format_version": 2}), "later release"), (None, "No such")],
)
def test_an_unusable_calibration_file_is_named(tmp_path, text, message):
    if text is not None:
        (tmp_path / "a.json").write_text(text)
    with pytest.raises(GazeFusionError, match=f"gaze calibration .*a.json: .*{message}"):
        drive(tmp_path / "drive", build.approach(), calibration_file=tmp_path / "a.json")


def test_a_calibration_that_would_divide_by_zero_is_refused(tmp_path):
    mapping = {"middle": [0, 0], "half_range": [0, 1], "coefficients": [[1, 1]] * 6, "error_deg": 1}
    file = tmp_path / "driver.json"
    file.write_text(json.dumps({"driver": "", "recorded_ns": 0, "mappings": {"eye0": mapping}}))
    with pytest.raises(GazeFusionError, match=r"eye0\.half_range\.0"):
        read_calibration(GazeSettings(calibration_file=str(file)))
