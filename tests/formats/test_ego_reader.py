"""Drivers' default topics, from the message to the core's sample."""

import math
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.bag_builder import ROS
from benchmarks.fixtures.reference_data import DATA, needs_reference_data
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.formats.bags.bag import Bag
from gaze_fusion_ros.formats.bags.input_stream import inputs_of
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.formats.ros.roles import find_roles
from gaze_fusion_ros.samples import GnssFix, GroundVelocity, Odometry, Skipped, Twist
from tests.formats.test_inputs import NOT_MEASURED, convert, converter, with_covariance


def fix_at(time_s, east_m, north_m, frame="gps"):
    return build.fix(time_s, 49 + north_m / 111_210, 8.4 + east_m / 73_172, frame=frame)


def gps_fix(time_s, speed, track, status=0):
    lists = [np.zeros(0, np.int32)] * 4
    state = ROS.GPSStatus(build.header(0, ""), 0, lists[0], 0, *lists, status, 0, 0, 0)
    numbers = [49.0, 8.4, 100.0, track, speed, *[0.0] * 20]
    return ROS.GPSFix(build.header(time_s, "gps"), state, *numbers, np.eye(3).ravel(), 2)


def last_of(role, linear, course, *, frame, fix_frame="gps", angular=(0, 0, 0), ticks=20):
    """Drive with this true velocity, and return what the last twist became."""
    inputs = converter()
    for time_s in np.arange(ticks) / 5:
        inputs.convert("fix", fix_at(time_s, *np.multiply(course, time_s), fix_frame))
        (sample,) = inputs.convert(role, build.twist(time_s, (*linear, 0), angular, frame))
    return sample


@pytest.mark.parametrize("role", ["velocity", "twist"])
@pytest.mark.parametrize("east_north", [(-7, 0), (0, 7), (5, -5)])
def test_a_twist_in_the_fixes_frame_is_east_and_north_from_the_start(role, east_north):
    sample = last_of(role, east_north, east_north, frame="gps", ticks=1)
    assert_allclose(sample.east_north_mps, east_north)


def test_a_receivers_velocity_under_the_vehicles_names_is_known_by_the_fixes():
    assert_allclose(last_of("twist", (0, 7), (0, 7), frame="base_link").east_north_mps, [0, 7])


@pytest.mark.parametrize("role", ["velocity", "twist"])
@pytest.mark.parametrize("frame", ["gps", "base_link"])
def test_a_speedometer_under_a_receivers_names_is_known_by_the_fixes(role, frame):
    assert_allclose(last_of(role, (7, 0), (0, 7), frame=frame).linear_mps, [7, 0, 0])


def test_a_twist_with_a_turn_rate_is_no_receivers_velocity():
    sample = last_of("velocity", (7, 0), (0, 7), frame="gps", angular=(0, 0, 0.01), ticks=1)
    assert isinstance(sample, Twist)


def test_a_speedometer_that_reverses_westwards_stays_a_twist():
    assert_allclose(last_of("twist", (-4, 0), (-4, 0), frame="base_link").linear_mps, [-4, 0, 0])


def test_ublox_marks_its_turn_rate_as_unmeasured():
    message = replace(with_covariance(0.01, rate_variance=-1), header=build.header(0, "gps"))
    assert_allclose(convert("velocity", message).east_north_mps, [5, 0])


def test_a_receiver_without_a_course_gives_no_velocity():
    message = build.twist(0, (math.nan, math.nan, 0), frame="gps")
    assert convert("velocity", message).cause == "unusable GNSS velocity"


@pytest.mark.parametrize(
    ("speed", "track", "right"),
    [(10, 270, [[-10, 0]]), (10, 30, [[5, 75**0.5]]), (0.1, math.nan, [[0, 0]]), (0, 0, [])],
)
def test_a_gps_fix_gives_a_position_and_its_velocity(speed, track, right):
    fix, *velocities = converter().convert("fix", gps_fix(0, speed, track))
    assert fix.latitude_deg == 49
    assert_allclose([each.east_north_mps for each in velocities], right, atol=1e-9)


def test_a_gps_fix_without_a_fix_has_no_velocity_either():
    assert convert("velocity", gps_fix(0, 10, 90, status=-1)).cause == "no GNSS fix"


def test_a_variance_that_was_rotated_below_zero_does_not_spoil_the_twist():
    message = build.odometry(0, linear=(7, 0, 0))
    message.twist.covariance = -message.twist.covariance
    assert_allclose(convert("odometry", message).twist.linear_mps, [7, 0, 0])


@pytest.mark.parametrize("heading_deg", [0, 40, 180, -90])
@pytest.mark.parametrize("in_map_axes", [False, True])
@pytest.mark.parametrize("speed", [7, -3])
def test_the_poses_show_the_axes_of_an_odometrys_twist(heading_deg, in_map_axes, speed):
    inputs, heading = converter(), math.radians(heading_deg)
    velocity = speed * np.array([math.cos(heading), math.sin(heading), 0])
    linear = velocity if in_map_axes else (speed, 0, 0)
    for tick in range(50):
        place = velocity * (tick // 2) / 50  # Each position comes twice, as NovAtel's do.
        message = build.odometry(tick / 100, place, (0, 0, heading_deg), linear)
        (odometry,) = inputs.convert("odometry", message)
    assert_allclose(odometry.twist.linear_mps, [speed, 0, 0], atol=1e-9)


@pytest.mark.parametrize(
    ("frame", "gravity", "rates"),
    [
        ("camera_imu_optical_frame", (-1.7, -9.8, 0), (0, -0.2, 0)),
        ("camera_gyro_optical_frame", (0, 0, 0), (0, -0.2, 0)),
        ("camera_imu_optical_frame", (0, 9.8, 0), (0, 0.2, 0)),  # The camera hangs upside down.
        ("imu", (9.8, 2, 0), (0.2, 0, 0)),
        ("imu", (0, 0, -9.8), (0, 0, -0.2)),
        ("imu_link_ned", (0, 0, 0), (0, 0, -0.2)),
        ("imu", (-7, 0, 9.8), (0, 0, 0.2)),  # Braking hard.
        ("imu", (-7, 0, 0), (0, 0, 0.2)),  # The same, with gravity taken out.
    ],
)
def test_an_unplaced_imu_turns_about_the_axis_that_points_up(frame, gravity, rates):
    pull = ROS.Vector3(*gravity)
    message = build.imu(
        0, rates=rates, frame=frame, linear_acceleration=pull, orientation_covariance=NOT_MEASURED
    )
    assert_allclose(convert("imu", message).angular_velocity_rps, [0, 0, 0.2])


def test_a_pothole_does_not_turn_an_imu():
    inputs = converter()
    for tick, pull in enumerate([(0, 0, 9.8)] * 20 + [(9.8, 0, 1)]):
        message = build.imu(tick, rates=(0, 0, 0.2), frame="imu")
        (reading,) = inputs.convert("imu", replace(message, linear_acceleration=ROS.Vector3(*pull)))
    assert_allclose(reading.angular_velocity_rps, [0, 0, 0.2])


def test_a_sqlite_bag_gives_autowares_speed_beside_a_receivers(tmp_path):
    report = build.STORE.types["autoware_vehicle_msgs/msg/VelocityReport"]
    entries = [
        *build.rig(),
        ("/gps", gps_fix(0, 7, 270)),
        ("/vehicle/status/velocity_status", report(build.header(0, "base_link"), 7, 0, 0.25)),
        ("/camera/detections", build.detections(0)),
    ]
    with Drive(build.write_bag(tmp_path / "bag", entries, "sqlite3"), Settings()) as drive:
        fix, velocity, twist, _ = drive
    assert (type(fix), type(velocity)) == (GnssFix, GroundVelocity)
    assert (twist.linear_mps.tolist(), twist.angular_rps.tolist()) == ([7, 0, 0], [0, 0, 0.25])


@needs_reference_data
@pytest.mark.parametrize("name", ["ros1/bestpos.bag", "ros2_humble/bestpos.db3"])
def test_novatels_own_bags_are_read_with_no_settings(name):
    with Bag(DATA / "bags/novatel" / name) as bag:
        roles = find_roles(bag.recorded(), Settings())
        samples = list(inputs_of(bag, roles.topics, Rig(Settings(), rectified=False)))
    assert list(roles.problems) == ["camera"]
    assert {type(each) for each in samples} - {Skipped} == {GnssFix, GroundVelocity, Odometry}
    speeds = [np.hypot(*s.east_north_mps) for s in samples if isinstance(s, GroundVelocity)]
    assert max(speeds) < 0.2  # The receiver stands still.
