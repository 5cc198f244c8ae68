"""`explain`, on image files."""

import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.cli.command import fails, gaze_fusion, json_lines, succeeds
from tests.detection.exported_networks import write_hugging_face
from tests.research.explanation.street import street


@pytest.fixture
def picture(tmp_path):
    cv2.imwrite(str(path := tmp_path / "street.png"), street()[0])
    return path


def test_each_image_gets_its_own_files_and_line_even_if_empty_or_of_the_same_name(
    picture, tmp_path
):
    (blank := tmp_path / "other/street.png").parent.mkdir()
    cv2.imwrite(str(blank), np.zeros((90, 160, 3), np.uint8))
    options = "--method", "hag-xai", "--out", tmp_path / "out", "--model", "demo"
    result = gaze_fusion("explain", picture, blank, *options, "--faithfulness")
    full, empty = json_lines(result.stdout)
    assert "the paper's initial values" in result.stderr
    assert f"{blank}: the detector finds nothing" in result.stderr
    assert (full["file"], empty["file"]) == (str(picture), str(blank))
    assert 0 < full["deletion_auc"] < 1
    assert 0 < full["insertion_auc"] < 1
    assert (empty["objects"], empty["insertion_auc"], empty["deletion_auc"]) == (0, None, None)
    for line, peak in ((full, 1), (empty, 0)):
        shape, heat = cv2.imread(line["file"]).shape, np.load(line["map"])
        assert (cv2.imread(line["picture"]).shape, heat.shape) == (shape, shape[:2])
        assert (heat.min(), heat.max()) == (0, peak)

    assert "already holds street.hag-xai.npy" in fails("explain", picture, *options)
    Path(full["map"]).unlink()
    succeeds("explain", picture, *options, "--force")
    assert np.load(full["map"]).max() == 1


def test_objects_are_numbered_as_detect_prints_them(picture, tmp_path):
    (detected,) = json_lines(succeeds("detect", picture, "--model", "demo"))
    command = "explain", picture, "--method", "fullgrad-cam", "--model", "demo", "--out", tmp_path
    (line,) = json_lines(succeeds(*command, "--object", 1))
    heat, box = np.load(line["map"]), np.array(detected["detections"][1]["box"])
    peak = np.unravel_index(heat.argmax(), heat.shape)[::-1]
    assert peak == pytest.approx((box[:2] + box[2:]) / 2, abs=heat.shape[1] / 25)
    assert line["objects"] == 1
    assert "has no object 99" in fails(*command, "--object", 99)


def test_what_cannot_be_explained_is_named(picture, tmp_path):
    (text := tmp_path / "text.jpg").write_text("no picture")
    out = "--out", tmp_path / "out"
    assert "text.jpg is not an image" in fails("explain", picture, text, *out, "--model", "demo")
    write_hugging_face(tmp_path / "detr")
    assert "needs a Darknet model" in fails("explain", picture, *out, "--model", tmp_path / "detr")
    assert not (tmp_path / "out").exists()


def test_no_input_is_replaced_even_by_force(picture, tmp_path):
    (other := tmp_path / "street.hag-xai.png").write_bytes(picture.read_bytes())
    assert "the input itself" in fails("explain", picture, other, "--out", tmp_path, "--force")
    assert "is a file. Give --out a folder" in fails("explain", picture, "--out", picture)


def test_without_torch_help_works_and_the_extra_is_named(picture, tmp_path):
    script = "import sys; sys.modules['torch']=None; import gaze_fusion_ros.cli.main as m; m.main()"

    def run(*arguments):
        command = [sys.executable, "-c", script, "explain", *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    assert "fullgrad-cam++" in run("--help").stdout
    assert "pip install '.[torch]'" in run(picture, "--out", tmp_path).stderr
