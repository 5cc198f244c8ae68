import numpy as np
from scipy.spatial.transform import Rotation

from gaze_fusion_ros.geometry.rotations import quaternion_of


def test_a_quaternion_gives_its_rotation_back_even_after_half_a_turn():
    rng = np.random.default_rng(0)
    vectors = [np.zeros(3), *np.eye(3) * np.pi, *rng.normal(scale=2, size=(50, 3))]
    for rotation in Rotation.from_rotvec(vectors).as_matrix():
        quaternion = quaternion_of(rotation)
        np.testing.assert_allclose(Rotation.from_quat(quaternion).as_matrix(), rotation, atol=1e-12)
        np.testing.assert_allclose(np.linalg.norm(quaternion), 1)
        assert quaternion[3] >= 0
