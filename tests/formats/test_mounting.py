import numpy as np
import pytest

from benchmarks.fixtures.bag_builder import OPTICAL_RPY_DEG, ROS, tf_static, transform
from gaze_fusion_ros.config import EXTRINSICS, CameraSettings, Settings
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.formats.dotted_settings import as_stored, dotted, validated_settings
from gaze_fusion_ros.formats.ros.rig import (
    Rig,
    extrinsics_in_settings,
    extrinsics_in_tree,
    settings_of,
)
from gaze_fusion_ros.formats.ros.transforms import TransformTree

TILTED = CameraSettings(
    height_m=1.5, forward_m=2.0, left_m=0.25, roll_deg=3.0, pitch_deg=8.0, yaw_deg=-20.0
)
BODY = transform("base_link", "body", (2, 0.25, 1.5), (3, 8, -20))
OPTICAL = transform("body", "camera", rpy_deg=OPTICAL_RPY_DEG)


def extrinsics(*transforms, frame="camera"):
    tree = TransformTree("base_link")
    for each in transforms:
        tree.add(tf_static(each), static=True)
    return extrinsics_in_tree(tree, [frame])


def assert_is_tilted(found):
    expected = extrinsics_in_settings(TILTED)
    np.testing.assert_allclose(found.rotation, expected.rotation, atol=1e-12)
    np.testing.assert_allclose(found.translation, [2, 0.25, 1.5], atol=1e-12)


def test_positive_angles_look_down_look_left_and_lower_the_right_side():
    def axes(**angle):
        return extrinsics_in_settings(CameraSettings(height_m=1.0, **angle)).rotation.T

    cos = np.sqrt(0.75)
    np.testing.assert_allclose(axes(pitch_deg=30.0)[2], [cos, 0, -0.5], atol=1e-12)
    np.testing.assert_allclose(axes(yaw_deg=30.0)[2], [cos, 0.5, 0], atol=1e-12)
    np.testing.assert_allclose(axes(roll_deg=30.0)[0], [0, -cos, -0.5], atol=1e-12)


def test_a_chain_is_followed_whatever_the_order_of_its_messages():
    assert_is_tilted(extrinsics(OPTICAL, BODY))


def test_a_chain_may_run_up_from_the_base_and_use_leading_slashes():
    above_base = transform("/lidar", "/base_link", (0, 1, -2), (0, 0, -90))
    above_body = transform("lidar", "/body", (0.25, -1, -0.5), (3, 8, -110))
    assert_is_tilted(extrinsics(above_base, above_body, OPTICAL, frame="/camera"))


def test_a_body_frame_is_turned_into_the_optical_one():
    assert_is_tilted(extrinsics(BODY, frame="body"))


@pytest.mark.parametrize(
    ("transforms", "message"),
    [
        ([], "nothing joins base_link to the camera's frame 'camera' .* is missing"),
        ([OPTICAL, transform("camera", "body")], "has body, camera"),
        ([transform("base_link", "camera", rpy_deg=OPTICAL_RPY_DEG)], "0.00 m above base_link"),
        ([transform("base_link", "camera", (0, 0, 1), (180, 0, 90))], "neither an optical frame"),
    ],
)
def test_a_mounting_that_would_give_wrong_metres_is_refused(transforms, message):
    with pytest.raises(BadMessageError, match=message):
        extrinsics(*transforms)


def test_a_zero_quaternion_spoils_only_its_own_transform():
    broken = transform("base_link", "radar")
    broken.transform.rotation = ROS.Quaternion(0, 0, 0, 0)
    rig = Rig(Settings(), rectified=False)
    rig.add_image_frame("camera")
    with pytest.raises(BadMessageError, match="radar"):
        rig.add_transforms(tf_static(broken, BODY, OPTICAL))
    assert rig.placed("radar") is None
    assert_is_tilted(rig.extrinsics())


@pytest.mark.parametrize(
    ("values", "changes"),
    [
        ({"camera.height_m": 1.2}, {"height_m": 1.2}),
        ({"camera.pitch_deg": 0}, {"pitch_deg": 0}),
        (dotted(Settings()) | {"camera.yaw_deg": 5}, {"yaw_deg": 5}),
        (
            dotted(Settings()) | {"camera.height_m": 1},
            dict.fromkeys(EXTRINSICS, 0) | {"height_m": 1},
        ),
    ],
)
def test_what_the_settings_leave_out_comes_from_the_transform_also_once_stored(values, changes):
    settings = validated_settings(values)
    for each in (settings, validated_settings(as_stored(settings))):
        rig = Rig(each, rectified=False)
        rig.add_transforms(tf_static(BODY, OPTICAL))
        rig.add_image_frame("camera")
        assert settings_of(rig.extrinsics()) == pytest.approx(TILTED.given_extrinsics | changes)
