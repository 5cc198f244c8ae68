"""Object lists as their drivers fill them, in any frame."""

import math
import uuid
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.bag_builder import ROS, Thing
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.formats.ros.inputs import InputConverter
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.samples import UNKNOWN_CLASS, Label, ObjectList, Skipped
from gaze_fusion_ros.support.limits import OBJECTS_PER_FRAME

KINDS = build.tracked_objects, build.detected_objects, build.detections_3d, build.radar_tracks
EACH_KIND = pytest.mark.parametrize("kind", KINDS)
CAR = Thing(20, 3, velocity=(4, 1), heading_deg=30)


class Listener:
    """A vehicle with a sensor that looks left from (2, 1, 0.5), and its camera."""

    def __init__(self):
        self.converter = InputConverter(Rig(Settings(), rectified=False))
        sensor = build.transform("base_link", "left", (2, 1, 0.5), (0, 0, 90))
        self.converter.convert("tf_static", build.tf_static(sensor, build.camera_transform()))

    def hear(self, message):
        roles = {"RadarTracks": "radar", "TFMessage": "tf", "GazeSample": "gaze"}
        role = roles.get(message.__msgtype__.rpartition("/")[2], "objects")
        return self.converter.convert(role, build.as_received(message))


def read(message):
    (found,) = Listener().hear(message)
    return found


@EACH_KIND
def test_a_list_in_a_sensors_frame_comes_out_in_the_vehicles_axes(kind):
    found = read(kind(0.5, [CAR, replace(CAR, label="pedestrian", id=2)], "left"))
    assert found.stamp_ns == build.stamp_ns(0.5)
    assert found.labels.tolist() == [Label.CAR, Label.PERSON]
    assert_allclose(found.positions_m[0], [-1, 21, 1.25])
    assert_allclose(found.position_covariances[0], 0.15**2 * np.eye(2), atol=1e-8)
    assert_allclose(found.sizes_m[0], [4.4, 1.8, 1.5])
    assert_allclose(found.sensor_m, [2, 1, 0.5])
    is_radar = kind is build.radar_tracks
    assert (found.source, found.velocities_are_relative) == (
        ["objects", "radar"][is_radar],
        is_radar,
    )
    assert_allclose(found.headings_rad[0], math.nan if is_radar else math.radians(120))
    has_velocity = is_radar or kind is build.tracked_objects
    assert_allclose(found.velocities_mps[0], [-1, 4] if has_velocity else [math.nan] * 2)


@EACH_KIND
def test_an_empty_list_is_a_list(kind):
    found = read(kind(0, []))
    assert (len(found), found.positions_m.shape, found.sensor_m) == (0, (0, 3), None)


def test_autoware_autos_types_are_read_alike():
    message = build.tracked_objects(0, [CAR])
    older = replace(message, __msgtype__="autoware_auto_perception_msgs/msg/TrackedObjects")
    assert read(older).uuids == (CAR.uuid,)


def test_a_detections_twist_counts_only_if_it_says_so():
    assert_allclose(read(build.detected_objects(0, [CAR], has_twist=True)).velocities_mps, [[4, 1]])


def test_twists_that_a_tracker_leaves_at_zero_are_unknown():
    message = build.tracked_objects(0, [Thing(9, 0)])
    assert read(message).velocities_mps.tolist() == [[0, 0]]
    message.objects[0].kinematics.is_stationary = False
    assert np.isnan(read(message).velocities_mps).all()


def test_autowares_classes_become_ours_and_bridges_and_leaves_are_left_out():
    things = [Thing(9, n, label=name, id=n + 1) for n, name in enumerate(build.AUTOWARE_LABELS)]
    assert read(build.tracked_objects(0, things)).labels.tolist() == [
        *(UNKNOWN_CLASS, Label.CAR, Label.TRUCK, Label.BUS, Label.TRUCK, Label.MOTORCYCLIST),
        *(Label.CYCLIST, Label.PERSON, UNKNOWN_CLASS, UNKNOWN_CLASS),
    ]


def test_the_likeliest_class_counts_and_gives_the_score_that_was_not_filled_in():
    message = build.detected_objects(0, [replace(CAR, score=0)])
    guesses = [ROS.ObjectClassification(1, 0.25), ROS.ObjectClassification(3, 0.75)]
    message.objects[0].classification = guesses
    assert (read(message).labels[0], read(message).scores[0]) == (Label.BUS, 0.75)


@pytest.mark.parametrize(
    ("name", "size", "label"),
    [
        ("Cyclist", (1.8, 0.6, 1.7), Label.CYCLIST),
        ("bicycle", (1.8, 0.6, 1.7), Label.CYCLIST),
        ("vehicle.bus.rigid", (12, 2.5, 3), Label.BUS),
        ("human.pedestrian.adult", (0.6, 0.6, 1.7), Label.PERSON),
        ("traffic_cone", (0.4, 0.4, 0.7), UNKNOWN_CLASS),
        ("traffic light", (0.4, 0.4, 1.3), UNKNOWN_CLASS),
        ("0", (0.6, 0.6, 1.7), Label.PERSON),
        ("7", (5.5, 2, 2.5), Label.TRUCK),
        ("2", (0, 0, 0), Label.CAR),
        # The numbers of KITTI's models: car, pedestrian and cyclist.
        ("0", (4.4, 1.8, 1.5), Label.CAR),
        ("1", (0.6, 0.6, 1.7), Label.PERSON),
        ("2", (1.8, 0.6, 1.7), Label.CYCLIST),
    ],
)
def test_a_3d_class_is_a_name_or_a_number_that_the_size_bears_out(name, size, label):
    assert read(build.detections_3d(0, [Thing(9, 0, label=name, size=size)])).labels[0] == label


def test_an_id_is_taken_as_a_uuid_or_always_gives_the_same():
    own = uuid.UUID(int=7 << 100)
    things = [Thing(9, n, id=each) for n, each in enumerate([str(own), 12, "car-3", 0])]
    first, again = (read(build.detections_3d(time_s, things)).uuids for time_s in (0, 1))
    assert first == again
    assert (first[0], first[3]) == (own.bytes, None)
    assert len(first[1]) == len(first[2]) == 16
    assert first[1] != first[2]


def test_ids_that_are_zero_or_shared_are_no_ids():
    things = [Thing(9, n, id=each) for n, each in enumerate([0, 5, 5, 6])]
    assert read(build.radar_tracks(0, things)).uuids == (None, None, None, things[3].uuid)


def test_a_polygon_and_a_cylinder_become_boxes():
    message = build.detected_objects(0, [Thing(10, 0, heading_deg=90), Thing(5, 0)])
    corners = [ROS.Point32(x, y, 0) for x, y in [(0, -1), (4, 0), (0, 1)]]
    message.objects[0].shape = ROS.Shape(2, ROS.Polygon(corners), ROS.Vector3(0, 0, 2))
    message.objects[1].shape = ROS.Shape(1, ROS.Polygon([]), ROS.Vector3(0.6, 0, 0))
    found = read(message)
    assert_allclose(found.sizes_m, [[4, 2, 2], [0.6, 0.6, math.nan]])
    assert_allclose(found.positions_m[0], [10, 2, 0.75])


def test_an_orientation_that_was_not_filled_in_gives_no_heading():
    message = build.detected_objects(0, [Thing(9, 0), Thing(9, 5), Thing(9, 9)])
    message.objects[0].kinematics.orientation_availability = 0
    message.objects[1].kinematics.pose_with_covariance.pose.orientation.w = 0
    assert_allclose(read(message).headings_rad, [math.nan, math.nan, 0])


def test_a_depth_cameras_box_in_optical_axes_stands_upright():
    message = build.detections_3d(0, [Thing(1, 0.6, 8, size=(0.7, 1.8, 0.4))], build.CAMERA_FRAME)
    box = message.detections[0].bbox
    box.center = ROS.Pose(ROS.Point(0, 0, 0), ROS.Quaternion(0, 0, 0, 1))
    found = read(message)
    assert_allclose(found.positions_m, [[9, -1, 0.9]])
    assert_allclose(found.sizes_m, [[0.7, 0.4, 1.8]])
    assert_allclose(found.headings_rad, [-math.pi / 2])


@pytest.mark.parametrize(
    ("triangle", "expected"),
    [
        ([4, 1, 0, 2, 0, 9], [[2, -1], [-1, 4]]),
        ([4, 1e6, 0, 2, 0, 1e6], [[2, 0], [0, 4]]),
        ([0] * 6, math.nan),
        ([-1, 0, 0, 2, 0, 0], math.nan),
        ([1e6, 0, 0, 2, 0, 0], math.nan),
        ([1, 5, 0, 1, 0, 1], math.nan),
        ([math.nan] * 6, math.nan),
    ],
)
def test_a_radars_covariance_is_an_upper_triangle_or_unknown(triangle, expected):
    message = build.radar_tracks(0, [CAR], "left")
    message.tracks[0].position_covariance = np.array(triangle, np.float32)
    assert_allclose(read(message).position_covariances[0], expected, atol=1e-9)


@pytest.mark.parametrize("are_relative", [True, False])
def test_a_radar_that_sends_velocities_over_the_ground_is_found_out(are_relative):
    listener, dice, verdicts = Listener(), np.random.default_rng(1), []
    for time_s in np.arange(0, 3, 0.05):
        # We drive at 10 m/s past two posts and behind a car, and after 2 s everything stands.
        moving, driven_m = time_s < 2, 10 * min(time_s, 2)
        things = [
            Thing(
                x - driven_m * (1 - speed / 10) + dice.normal(0, 0.15),
                0,
                velocity=(moving * (speed - 10 * are_relative), 0),
                id=x,
            )
            for x, speed in [(50, 0), (70, 0), (30, 10)]
        ]
        verdicts += [
            each.velocities_are_relative
            for each in listener.hear(build.radar_tracks(time_s, things))
        ]
    assert set(verdicts[8:]) == {are_relative}


@EACH_KIND
@pytest.mark.parametrize("x", [math.nan, math.inf, 1e300, 5000])
def test_an_object_with_no_usable_place_is_left_out_and_counted(kind, x):
    skipped, found = Listener().hear(kind(0, [Thing(x, 0), Thing(9, 0, id=2)]))
    assert (skipped.cause, found.positions_m[:, 0].tolist()) == ("unusable object", [9])


def test_of_too_many_objects_the_nearest_are_kept():
    message = build.radar_tracks(0, [Thing(900, 0), Thing(9, 0)])
    far, near = message.tracks
    skipped, found = Listener().hear(replace(message, tracks=[far] * OBJECTS_PER_FRAME + [near]))
    assert (skipped.cause, len(found)) == ("too many objects", OBJECTS_PER_FRAME)
    assert found.positions_m[-1, 0] == 9


def northwards(time_s):
    """The vehicle's pose at 10 m/s."""
    return build.tf(time_s, "odom", "base_link", (0, 10 * time_s, 0), (0, 0, 90))


def in_the_map(time_s):
    """A car 30 m ahead of the start, that goes west."""
    thing = Thing(81_000, 45_030, velocity=(-3, 0), heading_deg=180)
    return build.tracked_objects(time_s, [thing], "map")


def localised(*times_s):
    listener = Listener()
    for time_s in times_s:
        listener.hear(build.tf(time_s, "map", "odom", (81_000, 45_000, 0)))
        listener.hear(northwards(time_s))
    return listener


def test_a_list_in_the_map_is_placed_by_the_pose_at_its_own_stamp():
    (found,) = localised(0, 0.1, 0.2, 0.3).hear(in_the_map(0.15))
    assert_allclose(found.positions_m, [[28.5, 0, 0.75]], atol=1e-6)
    assert_allclose(found.velocities_mps, [[0, 3]], atol=1e-9)
    assert_allclose(found.headings_rad, [math.pi / 2])
    assert found.sensor_m is None


def test_a_list_waits_for_its_transform_unless_that_is_only_a_moment_behind():
    listener = localised(0, 0.1)
    assert len(listener.hear(in_the_map(0.12))) == 1
    assert listener.hear(in_the_map(0.2)) == []
    assert listener.hear(build.tf(0.2, "map", "odom", (81_000, 45_000, 0))) == []
    (found,) = listener.hear(build.tf(0.2, "odom", "base_link", (0, 1.5, 0), (0, 0, 90)))
    assert_allclose(found.positions_m[0, 0], 28.5)


def test_a_list_from_before_the_first_transform_holds_up_no_other():
    listener = localised(1, 1.1)
    assert listener.hear(in_the_map(0.9)) == []
    assert [type(each) for each in listener.hear(in_the_map(1.05))] == [Skipped, ObjectList]


def test_a_frame_that_no_transform_reaches_is_named():
    listener = localised(0, 1)
    lists = [build.detections_3d(tick / 10, [CAR], "velodyne") for tick in range(10)]
    meanwhile = [item for each in lists for item in listener.hear(each)]
    at_the_end = listener.converter.flush("objects")
    assert (len(meanwhile), len(at_the_end)) == (4, 6)
    assert {each.cause for each in meanwhile + at_the_end} == {"objects in an unknown frame"}
    assert "'velodyne' to base_link" in meanwhile[0].detail


def test_a_look_may_come_in_a_head_frame_that_moves_among_any_number_of_others():
    listener = Listener()
    for number in range(100):
        listener.hear(build.tf(0, "map", f"object{number}"))
    assert listener.hear(build.gaze_sample(0.1, (0.1, 0, 0), (1, 0, 0), "head")) == []
    (ray,) = listener.hear(build.tf(0.1, "left", "head", (0, 0, 0.7), (0, 0, -90)))
    assert_allclose(ray.direction, [1, 0, 0], atol=1e-9)
    assert_allclose(ray.origin_m, [2.1, 1, 1.2])


def test_a_look_in_an_unknown_frame_is_counted():
    listener = Listener()
    listener.hear(build.gaze_sample(0, (0, 0, 0), (1, 0, 0), "headrest"))
    (skipped,) = listener.hear(build.gaze_sample(1, (0, 0, 0), (1, 0, 0), "headrest"))
    assert (skipped.cause, "headrest" in skipped.detail) == ("gaze in an unknown frame", True)
