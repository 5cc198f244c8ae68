import cv2
import numpy as np
import pytest

from gaze_fusion_ros.geometry.camera import Intrinsics

MATRIX = np.array([[1250.0, 0, 960], [0, 1350, 640], [0, 0, 1]])
FISHEYE_MATRIX = np.array([[400.0, 0, 372], [0, 400, 214], [0, 0, 1]])
RATIONAL = np.array([0.9, 0.15, 4e-4, -3e-4, 0.003, 1.3, 0.4, 0.03])
LENSES = {
    "pinhole": Intrinsics(1920, 1280, MATRIX, "plumb_bob", np.zeros(5)),
    "no coefficients": Intrinsics(1920, 1280, MATRIX, "plumb_bob", np.zeros(0)),
    "barrel": Intrinsics(
        1920, 1280, MATRIX, "plumb_bob", np.array([-0.18, -0.09, 1e-3, -7e-4, 0.13])
    ),
    "rational": Intrinsics(1920, 1280, MATRIX, "rational_polynomial", RATIONAL),
    "thin prism": Intrinsics(
        1920, 1280, MATRIX, "rational_polynomial", np.append(RATIONAL, [4e-3, -1e-3, -3e-3, 5e-4])
    ),
    "fisheye": Intrinsics(
        752, 480, FISHEYE_MATRIX, "equidistant", np.array([-5e-3, 8e-3, 0.027, -0.015])
    ),
    "ideal fisheye": Intrinsics(752, 480, FISHEYE_MATRIX, "equidistant", np.zeros(4)),
}
FOLDING = Intrinsics(1920, 1280, MATRIX, "plumb_bob", np.array([-0.12, 0, 0, 0, 0]))
every_intrinsics = pytest.mark.parametrize("intrinsics", LENSES.values(), ids=LENSES)


def grid(intrinsics):
    return np.mgrid[0 : intrinsics.width : 21j, 0 : intrinsics.height : 21j].reshape(2, -1).T


@every_intrinsics
def test_every_pixel_returns_from_its_ray(intrinsics):
    np.testing.assert_allclose(
        intrinsics.pixels(7 * intrinsics.rays(grid(intrinsics))), grid(intrinsics), atol=0.02
    )


@every_intrinsics
def test_opencv_projects_each_ray_to_its_pixel(intrinsics):
    project = cv2.fisheye.projectPoints if intrinsics.model == "equidistant" else cv2.projectPoints
    distortion = intrinsics.distortion if len(intrinsics.distortion) else np.zeros(5)
    rays = intrinsics.rays(grid(intrinsics))[:, None]
    pixels, _ = project(rays, np.zeros(3), np.zeros(3), intrinsics.matrix, distortion)
    np.testing.assert_allclose(pixels[:, 0], grid(intrinsics), atol=0.02)


@pytest.mark.parametrize("intrinsics", [*LENSES.values(), FOLDING], ids=[*LENSES, "folding"])
def test_a_point_outside_the_view_never_folds_back_into_the_image(intrinsics):
    border = np.arctan(
        intrinsics.rays(np.array([[intrinsics.width, intrinsics.matrix[1, 2]]]))[0, 0]
    )
    angles = np.linspace(border + 0.01, np.pi, 500)
    pixels = intrinsics.pixels(np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)]))
    assert not ((pixels >= 0) & (pixels <= [intrinsics.width, intrinsics.height])).all(axis=1).any()


@pytest.mark.parametrize("intrinsics", [*LENSES.values(), FOLDING], ids=[*LENSES, "folding"])
def test_a_pixel_far_outside_the_image_has_a_ray_on_its_own_side(intrinsics):
    right, left = intrinsics.rays(np.array([[20_000.0, 300], [-20_000, 300]]))
    assert 1 < right[0] < np.inf
    assert -np.inf < left[0] < -1


@every_intrinsics
def test_no_rows_give_no_rows(intrinsics):
    assert intrinsics.pixels(intrinsics.rays(np.empty((0, 2)))).shape == (0, 2)
