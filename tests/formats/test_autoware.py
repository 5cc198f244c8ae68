"""Against a rotated, shifted map. Autoware's own classes are used where they are installed."""

import math
from dataclasses import replace
from importlib import import_module
from importlib.util import find_spec

import numpy as np
import pytest
from rosbags.typesys import get_types_from_msg
from scipy.spatial.transform import Rotation

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.scene import CAMERA, detections
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.formats.bags.codec import standard_types
from gaze_fusion_ros.formats.ros.outputs import Parts
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.formats.ros.standard_outputs import (
    AUTOWARE,
    PREDICTED_OBJECTS,
    AutowareConverter,
)
from gaze_fusion_ros.formats.ros.transforms import TransformTree
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.live.publishers import Publishers
from gaze_fusion_ros.samples import Frame, Label
from tests.formats.test_result_bag import CYCLIST, FULL
from tests.live.bench import KeepingSerialiser

LAYOUT = {
    "ObjectClassification": "uint8 CAR=1\nuint8 TRUCK=2\nuint8 BUS=3\nuint8 MOTORCYCLE=5\n"
    "uint8 BICYCLE=6\nuint8 PEDESTRIAN=7\nuint8 label\nfloat32 probability",
    "Shape": "uint8 BOUNDING_BOX=0\nuint8 CYLINDER=1\nuint8 type\n"
    "geometry_msgs/Polygon footprint\ngeometry_msgs/Vector3 dimensions",
    "PredictedPath": "geometry_msgs/Pose[] path\nbuiltin_interfaces/Duration time_step\n"
    "float32 confidence",
    "PredictedObjectKinematics": "geometry_msgs/PoseWithCovariance initial_pose_with_covariance\n"
    "geometry_msgs/TwistWithCovariance initial_twist_with_covariance\n"
    "geometry_msgs/AccelWithCovariance initial_acceleration_with_covariance\n"
    "PredictedPath[] predicted_paths",
    "PredictedObject": "unique_identifier_msgs/UUID object_id\nfloat32 existence_probability\n"
    "ObjectClassification[] classification\nPredictedObjectKinematics kinematics\nShape shape",
    "PredictedObjects": "std_msgs/Header header\nPredictedObject[] objects",
}
# The vehicle faces north. The cyclist is 10 m ahead and 2 m to its left, riding to its right.
MAP_FROM_BASE = Rigid(
    Rotation.from_euler("z", 90, degrees=True).as_matrix(), np.array([500, 80, 7])
)
CROSSING = replace(
    CYCLIST,
    position_m=np.array([10.0, 2]),
    velocity_mps=np.array([1.0, -4]),
    heading_rad=-math.pi / 2,
    covariance=np.array([[4, 1, 0, 0], [1, 0.5, 0, 0], [0, 0, 9, 2], [0, 0, 2, 1]]),
    path=np.array([[0, 10, 2], [0.5, 10, 0], [1, 12, -2]]),
)


@pytest.fixture(scope="module")
def parts():
    if find_spec(AUTOWARE):
        return import_module("gaze_fusion_ros.nodes.message_classes").PARTS
    store = standard_types()
    for name, text in LAYOUT.items():
        store.register(get_types_from_msg(text, f"{AUTOWARE}/msg/{name}"))
    return Parts(store.types, np.asarray)


def converted(parts, *users):
    converter = AutowareConverter(parts, "map", bytes(8))
    return converter.convert(replace(FULL, objects=users), MAP_FROM_BASE)


def place_and_yaw_deg(pose):
    p, q = pose.position, pose.orientation
    return [p.x, p.y, p.z, Rotation.from_quat([q.x, q.y, q.z, q.w]).as_euler("xyz", True)[2]]


def test_the_pose_and_its_covariance_are_in_the_maps_axes(parts):
    message = converted(parts, CROSSING)
    pose = message.objects[0].kinematics.initial_pose_with_covariance
    assert (message.header.frame_id, message.header.stamp.nanosec) == ("map", 345808896)
    assert place_and_yaw_deg(pose.pose) == pytest.approx([498, 90, 7.85, 0])
    assert pose.covariance[[0, 1, 6, 7]] == pytest.approx([0.5, -1, -1, 4])
    assert pose.covariance[35] > 1e3, "the heading's variance is not estimated"


def test_the_twist_and_its_covariance_are_in_the_road_users_own_axes(parts):
    twist = converted(parts, CROSSING).objects[0].kinematics.initial_twist_with_covariance
    assert (twist.twist.linear.x, twist.twist.linear.y) == pytest.approx((4, 1))
    assert twist.covariance[[0, 1, 6, 7]] == pytest.approx([1, -2, -2, 9])


def test_the_path_is_in_the_map_and_its_heading_turns_with_it(parts):
    (path,) = converted(parts, CROSSING).objects[0].kinematics.predicted_paths
    assert (path.time_step.sec, path.time_step.nanosec) == (0, 500_000_000)
    assert np.array([place_and_yaw_deg(pose) for pose in path.path]) == pytest.approx(
        np.array([[498, 90, 7.85, 0], [500, 90, 7.85, 0], [502, 92, 7.85, 45]])
    )


def test_each_class_has_autowares_number_and_each_track_its_own_uuid(parts):
    users = [replace(CROSSING, id=n, label=Label(n)) for n in range(6)]
    objects = converted(parts, *users).objects
    assert [each.classification[0].label for each in objects] == [7, 6, 5, 1, 2, 3]
    assert [each.shape.type for each in objects] == [1, 0, 0, 0, 0, 0]
    assert len({each.object_id.uuid.tobytes() for each in objects}) == 6


def moving(time_s, xyz, yaw_deg=0):
    link = build.transform("odom", "base_link", xyz, (0, 0, yaw_deg))
    return build.tf_static(replace(link, header=build.header(time_s, "odom")))


@pytest.fixture
def localisation():
    localisation = TransformTree("base_link")
    map_to_odom = build.transform("map", "odom", (500, 80, 0), (0, 0, 90))
    localisation.add(build.tf_static(map_to_odom), static=True)
    localisation.add(moving(10.0, (0, 0, 0)), static=False)
    localisation.add(moving(10.1, (2, 0, 0), yaw_deg=4), static=False)
    return localisation


@pytest.mark.parametrize(("time_s", "share"), [(10, 0), (10.025, 0.25), (10.1, 1), (10.15, 1.5)])
def test_the_vehicle_is_placed_at_the_images_stamp(localisation, time_s, share):
    pose = localisation.from_base("map", build.stamp_ns(time_s))
    assert pose.translation == pytest.approx([500, 80 + 2 * share, 0])
    assert Rotation.from_matrix(pose.rotation).magnitude() == pytest.approx(
        math.radians(90 + 4 * share)
    )


@pytest.mark.parametrize(("frame", "time_s"), [("map", 9.9), ("map", 10.4), ("earth", 10.05)])
def test_a_stale_or_missing_pose_is_not_guessed(localisation, frame, time_s):
    assert localisation.from_base(frame, build.stamp_ns(time_s)) is None


def test_localisation_follows_a_bag_that_loops(localisation):
    localisation.add(moving(1, (7, 0, 0)), static=False)
    assert localisation.from_base("odom", build.stamp_ns(1)).translation[0] == 7


def test_a_planner_gets_nothing_rather_than_a_guess(parts):
    serialiser = KeepingSerialiser()
    serialiser.parts = parts
    serialiser.offers = serialiser.is_heard = lambda topic: topic == PREDICTED_OBJECTS
    publishers = Publishers(Settings(), serialiser)
    rig = Rig(Settings(), rectified=False)
    frame = Frame(FULL.stamp_ns, CAMERA, detections())

    def is_served(result):
        return PREDICTED_OBJECTS in dict(publishers.send(frame, result, rig))

    assert not is_served(FULL)
    assert "does not place base_link in map" in publishers.autoware_fault
    publishers.localisation.add(build.tf_static(build.transform("map", "base_link")), static=True)
    assert not is_served(replace(FULL, ego=None))
    assert "Velocities over the ground are unknown" in publishers.autoware_fault
    assert is_served(FULL)
    assert publishers.autoware_fault is None
