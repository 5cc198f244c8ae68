import cv2
import numpy as np
import pytest

from benchmarks.fixtures.bag_builder import ROS, camera_info
from benchmarks.fixtures.reference_data import DATA, needs_reference_data
from gaze_fusion_ros.errors import BadMessageError, GazeFusionError
from gaze_fusion_ros.formats.intrinsics import Calibration, read_intrinsics

K = [[500, 0, 320], [0, 500, 180], [0, 0, 1]]
D = [-0.2, 1e-5, 0, 0, 0]
CALIBRATOR = """\
image_width: 640
image_height: 360
camera_matrix: {rows: 3, cols: 3, data: [500., 0., 320, 0, 500, 180, 0, 0, 1]}
distortion_model: plumb_bob
distortion_coefficients: {rows: 1, cols: 5, data: [-0.2, 1e-05, 0, 0, 0]}
"""
ECHOED = """\
height: 360
width: 640
distortion_model: "plumb_bob"
D: [-0.2, 1.0e-05, 0.0, 0.0, 0.0]
K: [500.0, 0.0, 320.0, 0.0, 500.0, 180.0, 0.0, 0.0, 1.0]
roi: {x_offset: 0, y_offset: 0, height: 0, width: 0, do_rectify: False}
---
"""


def intrinsics(rectified=False, **fields):
    return Calibration.of(camera_info(**fields)).intrinsics(rectified=rectified)


@pytest.mark.parametrize(
    ("name", "given", "model", "count"),
    [
        ("", [], "plumb_bob", 5),
        ("plumb_bob", [0.1] * 4, "plumb_bob", 5),
        ("plumb_bob", [0.1] * 8, "rational_polynomial", 8),
        ("rational_polynomial", [0.1] * 12, "rational_polynomial", 14),
        ("equidistant", [0.1] * 4 + [0], "equidistant", 4),
        ("equidistant", [0] * 4, "equidistant", 4),
    ],
)
def test_coefficients_are_fitted_to_their_model(name, given, model, count):
    found = intrinsics(distortion_model=name, d=np.array(given, float))
    assert found.model == model
    np.testing.assert_array_equal(found.distortion, (given + [0] * 14)[:count])


def test_a_cropped_and_binned_image_sees_the_same_rays():
    roi = ROS.RegionOfInterest(x_offset=40, y_offset=60, height=200, width=400, do_rectify=False)
    part = intrinsics(d=np.array(D), roi=roi, binning_x=2, binning_y=4)
    assert (part.width, part.height) == (200, 50)
    whole = intrinsics(d=np.array(D))
    np.testing.assert_allclose(
        part.rays(np.array([[30.0, 10]])), whole.rays(np.array([[100.0, 100]])), atol=1e-6
    )


def test_rectified_images_use_the_projection_and_no_distortion():
    p = np.array([450.0, 0, 310, -90, 0, 450, 170, 0, 0, 0, 1, 0])
    found = intrinsics(rectified=True, distortion_model="equidistant", d=np.full(4, 0.1), p=p)
    np.testing.assert_allclose(found.rays(np.array([[535.0, 170]])), [[0.5, 0, 1]])


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"k": np.zeros(9)}, "uncalibrated"),
        ({"k": np.eye(3).ravel()}, "uncalibrated"),
        ({"d": np.array([np.nan])}, "not finite"),
        ({"k": np.array([1500.0, 0, 960, 0, 1500, 360, 0, 0, 1])}, "outside its image of 640x360"),
        ({"distortion_model": "omni", "d": np.ones(5)}, "'omni' with 5 coefficients"),
        ({"distortion_model": "rational_polynomial", "d": np.full(14, 0.01)}, "tilted sensor"),
        ({"distortion_model": "", "d": np.ones(4)}, "'' with 4 coefficients"),
    ],
)
def test_a_model_that_would_give_wrong_metres_is_refused(fields, message):
    with pytest.raises(BadMessageError, match=message):
        intrinsics(**fields)


def assert_holds_the_calibration(path):
    found = read_intrinsics(path, rectified=False)
    assert (found.width, found.height, found.model) == (640, 360, "plumb_bob")
    np.testing.assert_array_equal(found.matrix, K)
    np.testing.assert_array_equal(found.distortion, D)


@pytest.mark.parametrize("text", [CALIBRATOR, ECHOED, f"%YAML:1.0\n---\n{CALIBRATOR}"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_calibration_files_are_read_as_users_save_them(tmp_path, text, encoding, newline):
    (tmp_path / "camera.yaml").write_text(text, encoding, newline=newline)
    assert_holds_the_calibration(tmp_path / "camera.yaml")


def test_a_file_from_opencv_is_read(tmp_path):
    storage = cv2.FileStorage(str(tmp_path / "camera.yaml"), cv2.FILE_STORAGE_WRITE)
    storage.write("image_width", 640)
    storage.write("image_height", 360)
    storage.write("camera_matrix", np.array(K, float))
    storage.write("distortion_coefficients", np.array([D]))
    storage.release()
    assert_holds_the_calibration(tmp_path / "camera.yaml")


@needs_reference_data
@pytest.mark.parametrize(
    ("name", "model", "width"),
    [("rovio_p23022_equidistant", "equidistant", 752), ("tier4_c1_plumb_bob", "plumb_bob", 1920)],
)
def test_real_calibration_files_are_read(name, model, width):
    found = read_intrinsics(DATA / "camera-info" / f"{name}.yaml", rectified=False)
    assert (found.model, found.width) == (model, width)
    assert found.distortion.all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "No such file"),
        ("", "holds no keys"),
        ("a: [", "while parsing"),
        (CALIBRATOR.replace("camera_matrix", "matrix"), "it has no camera_matrix"),
        (CALIBRATOR.replace("500.", "wide"), "'wide'"),
        (CALIBRATOR.replace("500.", "500,5"), "decimal commas"),
        (CALIBRATOR.replace("640", "640000"), "640000x360 is over the limit"),
        (CALIBRATOR + "binning_x: 999\n", "its image is 0x360"),
        ("? [a]\n: b", "it has no image_width"),
        ("k: &k [*k]", "aliases"),
        (CALIBRATOR + "image_width: 1280\n", "duplicate key"),
    ],
)
def test_an_unusable_calibration_file_is_named_with_its_fault(tmp_path, text, message):
    path = tmp_path / "camera.yaml"
    if text is not None:
        path.write_text(text)
    with pytest.raises(GazeFusionError, match=f"camera.yaml: .*{message}.*Give a YAML file"):
        read_intrinsics(path, rectified=False)
