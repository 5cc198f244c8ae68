"""Our reading of Darknet against an independent one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from scipy.spatial import KDTree

from benchmarks.fixtures.networks import write_random_weights
from benchmarks.fixtures.reference_data import MODELS, needs_reference_data
from gaze_fusion_ros.detection.agreement import drawn_street
from gaze_fusion_ros.detection.backends import Job, onnx_runtime
from gaze_fusion_ros.detection.darknet.model import load_model
from gaze_fusion_ros.detection.plan import Plan, Size

OPENCV_4 = Path(sys.prefix, "opencv4")
pytestmark = pytest.mark.skipif(not OPENCV_4.is_dir(), reason="`make setup` installs OpenCV 4")
SIZE = Size(416, 224)


def assert_same_as_opencv(model, image, folder):
    image = cv2.resize(image, SIZE)
    np.save(folder / "image.npy", image)
    files = (
        model.weights.with_suffix(".cfg"),
        model.weights,
        folder / "image.npy",
        folder / "out.npy",
    )
    oracle = Path(__file__).with_name("opencv_oracle.py")
    subprocess.run(
        [sys.executable, oracle, *files], env=os.environ | {"PYTHONPATH": str(OPENCV_4)}, check=True
    )
    expected = np.load(folder / "out.npy")[:, [0, 1, 2, 3, *(5 + n for n in model.kinds)]]

    found = onnx_runtime.load(Job(Plan(model, SIZE, SIZE, "fp32"), "cpu")).run(image)

    def shape(rows):
        return np.hstack([rows[:, :2], np.log(rows[:, 2:4])])

    distances, nearest = KDTree(shape(expected)).query(shape(found))
    assert distances.max() < 0.01
    # OpenCV sets the scores under 0.2 to zero.
    scored = expected[nearest, 4:] > 0
    assert scored.sum() >= 3
    np.testing.assert_allclose(found[:, 4:][scored], expected[nearest, 4:][scored], atol=0.005)
    assert found[:, 4:][~scored].max() < 0.205


def test_every_kind_of_layer_on_random_weights(small, tmp_path):
    assert_same_as_opencv(small, drawn_street(SIZE), tmp_path)


@needs_reference_data
@pytest.mark.parametrize("name", ["yolov4-tiny", "yolo-fastest-1.1"])
def test_real_weights_on_a_real_frame(name, stills, tmp_path):
    assert_same_as_opencv(load_model(str(MODELS / name)), stills[0], tmp_path)


@needs_reference_data
def test_the_full_yolov4_on_random_weights(stills, tmp_path):
    weights = write_random_weights(Path(shutil.copy(MODELS / "yolov4.cfg", tmp_path)))
    assert_same_as_opencv(load_model(str(weights)), stills[0], tmp_path)
