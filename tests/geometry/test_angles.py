import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from gaze_fusion_ros.geometry.angles import (
    angle_to_bounds,
    azimuth_elevation,
    unit_vector,
    with_yaw,
)


def test_azimuth_grows_to_the_left_and_elevation_upwards():
    angles = azimuth_elevation(np.array([[1.0, 1, 0], [1, 0, 1], unit_vector(-2.0, 0.3)]))
    np.testing.assert_allclose(angles, [[np.pi / 4, 0], [0, np.pi / 4], [-2.0, 0.3]])


def test_a_new_yaw_leaves_roll_and_pitch_alone():
    turned = with_yaw(Rotation.from_euler("ZYX", [1.0, 0.1, -0.2]).as_matrix(), -2.5)
    np.testing.assert_allclose(Rotation.from_matrix(turned).as_euler("ZYX"), [-2.5, 0.1, -0.2])


@pytest.mark.parametrize(
    ("direction", "angle"), [((0.1, 0.05), 0), ((0.3, 0.05), 0.1), ((-0.03, -0.04), 0.05)]
)
def test_the_angle_to_a_box_is_to_its_nearest_point(direction, angle):
    assert angle_to_bounds(np.array(direction), np.array([0, 0, 0.2, 0.1])) == pytest.approx(angle)
