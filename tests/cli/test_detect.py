"""`detect`, `models build` and `models calibrate`."""

import cv2
import pytest

from benchmarks.fixtures.networks import write_small_model
from benchmarks.fixtures.reference_data import MODELS, needs_reference_data
from gaze_fusion_ros.detection.agreement import drawn_street
from gaze_fusion_ros.detection.plan import Size
from tests.cli.command import fails, gaze_fusion, json_lines, succeeds


@pytest.fixture
def pictures(tmp_path):
    paths = [tmp_path / "wide.png", tmp_path / "square.png"]
    for path, size in zip(paths, (Size(960, 540), Size(400, 400)), strict=True):
        cv2.imwrite(str(path), drawn_street(size))
    return paths


def test_a_line_for_each_image_in_order_with_no_score_under_the_minimum(pictures, tmp_path):
    lines = json_lines(
        succeeds("detect", *pictures, "--model", write_small_model(tmp_path), "--min-score", 0.2)
    )
    assert [line["file"] for line in lines] == list(map(str, pictures))
    for line, width in zip(lines, (960, 400), strict=True):
        assert min(found["score"] for found in line["detections"]) >= 0.2
        assert width / 2 < max(found["box"][2] for found in line["detections"]) <= width


@needs_reference_data
def test_tiny_finds_a_drawn_car_where_it_is(pictures):
    (line,) = json_lines(succeeds("detect", pictures[0], "--model", MODELS / "yolov4-tiny"))
    cars = [found["box"] for found in line["detections"] if found["class"] == "car"]
    assert pytest.approx([520, 260, 630, 348], abs=8) in cars


def test_a_file_that_is_missing_or_no_image_is_named(tmp_path):
    model = write_small_model(tmp_path)
    assert "gone.jpg: No such file" in fails("detect", tmp_path / "gone.jpg", "--model", model)
    assert "small.weights is not an image" in fails("detect", model, "--model", model)


def test_build_says_what_is_ready(tmp_path):
    options = "--model", write_small_model(tmp_path), "--set", "detector.device=cpu"
    said = succeeds("models", "build", "1920x1080", *options)
    assert said == "Ready: small at 224x128 + 496x112, openvino on the CPU, fp32\n"
    assert "like 1920x1080" in fails("models", "build", "full-hd", *options)


def test_a_calibrated_model_runs_in_int8_until_its_weights_change(pictures, tmp_path):
    model = write_small_model(tmp_path)

    def announcement():
        return gaze_fusion(
            "detect", pictures[0], "--model", model, "--set", "detector.device=cpu"
        ).stderr

    succeeds("models", "calibrate", *pictures, "--model", model)
    assert "--force" in fails("models", "calibrate", *pictures, "--model", model)
    assert "int8" in announcement()
    write_small_model(tmp_path, seed=1)
    assert "fp32" in announcement()
