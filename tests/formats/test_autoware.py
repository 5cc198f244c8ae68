"""Against a rotated, shifted map. tests/nodes sends these messages over DDS."""

import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.scene import CAMERA, detections
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.formats.ros.outputs import AWARENESS, ROAD_USERS
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.formats.ros.standard_outputs import (
    PREDICTED_OBJECTS,
    AutowareConverter,
)
from gaze_fusion_ros.formats.ros.transforms import TransformTree
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.live.publishers import LIVE_TYPES, Publishers
from gaze_fusion_ros.results import Status
from gaze_fusion_ros.samples import Frame, Label
from tests.formats.test_result_bag import CYCLIST, FULL
from tests.live.bench import STORE, KeepingSerialiser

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


def converted(*users):
    data = AutowareConverter("map", bytes(8)).convert(replace(FULL, objects=users), MAP_FROM_BASE)
    return STORE.deserialize_cdr(data, LIVE_TYPES[PREDICTED_OBJECTS])


def place_and_yaw_deg(pose):
    p, q = pose.position, pose.orientation
    return [p.x, p.y, p.z, Rotation.from_quat([q.x, q.y, q.z, q.w]).as_euler("xyz", True)[2]]


def test_the_pose_and_its_covariance_are_in_the_maps_axes():
    message = converted(CROSSING)
    pose = message.objects[0].kinematics.initial_pose_with_covariance
    assert (message.header.frame_id, message.header.stamp.nanosec) == ("map", 345808896)
    assert place_and_yaw_deg(pose.pose) == pytest.approx([498, 90, 7.85, 0])
    assert pose.covariance[[0, 1, 6, 7]] == pytest.approx([0.5, -1, -1, 4])
    assert pose.covariance[35] > 1e3, "the heading's variance is not estimated"


def test_the_twist_and_its_covariance_are_in_the_road_users_own_axes():
    twist = converted(CROSSING).objects[0].kinematics.initial_twist_with_covariance
    assert (twist.twist.linear.x, twist.twist.linear.y) == pytest.approx((4, 1))
    assert twist.covariance[[0, 1, 6, 7]] == pytest.approx([1, -2, -2, 9])


def test_the_path_is_in_the_map_and_its_heading_turns_with_it():
    (path,) = converted(CROSSING).objects[0].kinematics.predicted_paths
    assert (path.time_step.sec, path.time_step.nanosec) == (0, 500_000_000)
    assert np.array([place_and_yaw_deg(pose) for pose in path.path]) == pytest.approx(
        np.array([[498, 90, 7.85, 0], [500, 90, 7.85, 0], [502, 92, 7.85, 45]])
    )


def test_a_road_user_that_waits_keeps_its_heading_until_its_path_turns():
    waits = np.array(
        [[0, 10, 2], [0.5, 10.1, 2], [1, 10.1, 0], [1.5, 12.1, -2], [2, 12.1, -1.9]], float
    )
    stands = waits * [1, 0, 0]
    objects = converted(replace(CROSSING, path=waits), replace(CROSSING, path=stands)).objects
    yaws = [
        [place_and_yaw_deg(p)[3] for p in o.kinematics.predicted_paths[0].path] for o in objects
    ]
    assert np.array(yaws) == pytest.approx(np.array([[0, 0, 0, 45, 45], [0] * 5]))


def test_an_object_of_no_known_class_is_unknown_to_autoware_too():
    (found,) = converted(replace(CROSSING, label=Label.PERSON, is_classified=False)).objects
    assert (found.classification[0].label, found.shape.type) == (0, 0)


def test_each_class_has_autowares_number_and_each_track_its_own_uuid():
    users = [replace(CROSSING, id=n, label=Label(n)) for n in range(6)]
    objects = converted(*users).objects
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


class Planner:
    """Listens to the publishers."""

    def __init__(self, *, is_localised=True):
        serialiser = KeepingSerialiser()
        serialiser.offers = lambda _: True
        self.topics = serialiser.heard = {PREDICTED_OBJECTS, AWARENESS}
        self._sent, self.publishers = serialiser.sent, Publishers(Settings(), serialiser)
        if is_localised:
            placed = build.tf_static(build.transform("map", "base_link"))
            self.publishers.localisation.add(placed, static=True)

    def hears(self, result):
        self._sent.clear()
        frame, rig = Frame(FULL.stamp_ns, CAMERA, detections()), Rig(Settings(), rectified=False)
        list(self.publishers.send(frame, result, rig))
        return {topic: message for topic, (message,) in self._sent.items()}


def test_a_planner_gets_nothing_rather_than_a_guess():
    lost, planner = Planner(is_localised=False), Planner()
    assert PREDICTED_OBJECTS not in lost.hears(FULL)
    assert "does not place base_link in map" in lost.publishers.autoware_fault
    assert PREDICTED_OBJECTS not in planner.hears(replace(FULL, ego=None))
    assert "Velocities over the ground are unknown" in planner.publishers.autoware_fault
    assert PREDICTED_OBJECTS in planner.hears(FULL)
    assert planner.publishers.autoware_fault is None


def test_a_missing_map_is_no_fault_where_no_planner_listens():
    planner = Planner(is_localised=False)
    planner.topics.clear()
    planner.hears(FULL)
    assert not planner.publishers.serves_autoware


@pytest.mark.parametrize(
    ("camera", "source", "is_clear"),
    [
        ("ok", ("objects", "lost"), True),
        ("absent", ("objects", "ok"), True),
        ("dark", ("radar", "ok"), True),
        ("lost", ("objects", "frozen"), False),
        ("lost", ("camera2", "ok"), False),
    ],
)
def test_an_empty_list_is_sent_only_while_something_sees_the_road(camera, source, is_clear):
    empty = replace(FULL, objects=(), warnings=(), status=Status("ok", "ok", camera, (source,)))
    assert (PREDICTED_OBJECTS in Planner().hears(empty)) == is_clear


def test_every_topic_has_one_uuid_for_a_road_user_and_no_restart_repeats_a_made_up_one():
    listed = replace(CYCLIST, id=8, uuid=b"the lidar's own.", awareness=None, phase=None)
    result, made_up = replace(FULL, objects=(CYCLIST, listed)), set()
    for heard in Planner().hears(result), Planner().hears(result):
        uuids = [bytes(each.object_id.uuid) for each in heard[PREDICTED_OBJECTS].objects]
        assert [bytes(each.object_id.uuid) for each in heard[AWARENESS].objects] == uuids
        assert [bytes(each.uuid.uuid) for each in heard[ROAD_USERS].road_users] == uuids
        assert heard[AWARENESS].header.stamp == heard[PREDICTED_OBJECTS].header.stamp
        assert uuids[1] == listed.uuid
        made_up.add(uuids[0])
    assert len(made_up) == 2


def test_awareness_arrives_whole_and_unknown_is_a_flag():
    known = replace(CYCLIST, awareness=0.25, uuid=bytes(range(16)))
    unknown = replace(CYCLIST, id=8, awareness=None, phase=None, ttc_s=None)
    first, second = Planner().hears(replace(FULL, objects=(known, unknown)))[AWARENESS].objects
    assert (first.road_user_id, first.has_awareness, first.awareness) == (7, True, 0.25)
    assert (first.phase, first.collision_probability) == (first.PHASE_RE_EVALUATING, 0.7)
    assert (first.has_ttc, first.ttc_s, first.object_id_is_from_source) == (True, 3.4, True)
    assert not any([second.has_awareness, second.has_ttc, second.object_id_is_from_source])
