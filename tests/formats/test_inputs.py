import math
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.bag_builder import ROS
from benchmarks.fixtures.drawn_eye import draw_eye
from gaze_fusion_ros.config import GazeSettings, Settings, VehicleSettings
from gaze_fusion_ros.formats.ros.inputs import InputConverter
from gaze_fusion_ros.formats.ros.rig import Rig
from gaze_fusion_ros.samples import Label, Skipped
from tests.glasses_bags import gaze_sample

CAR = ("car", [100, 100, 200, 180])
NOT_MEASURED = np.array([-1.0, *[0] * 8])
# 2 m ahead of the rear axle, with its x axis to the vehicle's left.
SENSOR = build.transform("base_link", "sensor", (2, 0, 1), (0, 0, 90))


def converter(**vehicle):
    inputs = InputConverter(Rig(Settings(vehicle=VehicleSettings(**vehicle)), rectified=False))
    inputs.convert("tf_static", build.tf_static(build.camera_transform(), SENSOR))
    inputs.convert("camera_info", build.camera_info())
    return inputs


def convert(role, message, **vehicle):
    (value,) = converter(**vehicle).convert(role, message)
    return value


def pupil(**fields):
    sizes = np.array([192, 192], np.uint32), True, np.array([90.0, 90]), np.array([20.0, 18])
    return replace(ROS.Pupil(build.header(0, "eye"), 0, *sizes, 0.0, 0.9), **fields)


def with_covariance(variance, rate_variance=0.01):
    covariance = np.diag([variance, 1e4, 1e4, rate_variance, 1e4, 0.01]).ravel()
    twist = ROS.TwistWithCovariance(build.twist(0, (5, 0, 0)).twist, covariance)
    return ROS.TwistWithCovarianceStamped(build.header(0, "base_link"), twist)


@pytest.mark.parametrize(
    ("role", "message", "cause"),
    [
        ("fix", build.fix(0, status=-1), "no GNSS fix"),
        ("fix", build.fix(0, math.nan), "unusable GNSS position"),
        ("fix", build.fix(0, 0.0, 0.0), "unusable GNSS position"),
        ("fix", build.fix(0, variance=math.nan), "unusable GNSS covariance"),
        ("fix", build.fix(0, variance=1e308), "unusable GNSS covariance"),
        ("fix", build.fix(0, variance=-1.0), "unusable GNSS covariance"),
        ("imu", build.imu(0, (180, 0, 0)), "IMU not upright"),
        (
            "imu",
            build.imu(0, rates=(math.nan, 0, 0), orientation_covariance=NOT_MEASURED),
            "unusable IMU reading",
        ),
        ("twist", build.twist(0, (math.inf, 0, 0)), "unusable twist"),
        ("twist", build.twist(0, (1e308, 1e308, 0)), "unusable twist"),
        ("twist", with_covariance(math.nan), "unusable twist"),
        ("twist", with_covariance(0.01, rate_variance=-1), "unusable twist"),
        ("twist", build.twist(0, (5, 0, 0), frame="map"), "twist not in the vehicle's axes"),
        ("odometry", build.odometry(0, (math.nan, 0, 0)), "unusable odometry"),
        ("odometry", build.odometry(0, rpy_deg=(180, 0, 0)), "odometry not upright"),
        ("gaze", build.gaze(0, 10.0, 20.0, "scene_camera"), "gaze in another camera"),
        ("gaze", build.gaze(-2e9, 1.0, 2.0), "no stamp"),
        ("camera_info", build.camera_info(k=np.zeros(9)), "unusable camera model"),
        ("camera_info", build.camera_info(d=np.full(5, 1e308)), "unusable camera model"),
        ("camera_info", build.camera_info(binning_x=2**31), "unusable camera model"),
        ("pupils", pupil(axes_px=np.array([9, math.inf])), "unusable pupil"),
        ("pupils", pupil(confidence=math.nan), "unusable pupil"),
    ],
)
def test_an_unusable_message_is_skipped_with_its_cause(role, message, cause):
    assert convert(role, message).cause == cause


def test_only_a_first_message_may_be_stamped_zero():
    inputs, message = converter(), build.gaze(-build.START_NS / 1e9, 10.0, 20.0)
    assert inputs.convert("gaze", message)[0].stamp_ns == 0
    assert inputs.convert("gaze", message)[0].cause == "no stamp"


@pytest.mark.parametrize("frame", ["camera_optical", "/camera_optical", ""])
def test_gaze_may_lie_outside_the_image_and_is_lost_when_nan(frame):
    assert convert("gaze", build.gaze(0, -50.0, 2.0, frame)).pixel == (-50, 2)
    assert convert("gaze", build.gaze(0, 1.0, math.nan, frame)).pixel is None


def test_a_fix_of_unknown_status_altitude_and_covariance_is_used():
    message = build.fix(0, status=-2, variance=0.0, altitude=math.nan, position_covariance_type=0)
    fix = convert("fix", message)
    assert (fix.latitude_deg, fix.covariance) == (49.0, None)


def test_a_fix_keeps_the_horizontal_part_of_its_covariance():
    covariance = np.array([4.0, 1, 0, 1, 2, 0, 0, 0, 9])
    fix = convert("fix", build.fix(0, position_covariance=covariance))
    assert_allclose(fix.covariance, [[4, 1], [1, 2]])


@pytest.mark.parametrize(
    ("frame", "antenna"), [("sensor", [2, 0, 1]), ("gnss", [0.7, 0, 0]), ("base_link", [0.7, 0, 0])]
)
def test_the_antenna_is_placed_by_its_own_frame_or_else_by_the_settings(frame, antenna):
    fix = convert("fix", build.fix(0, frame=frame), antenna_forward_m=0.7)
    assert_allclose(fix.antenna_m, antenna)


def test_an_imu_is_turned_into_the_vehicles_axes():
    reading = convert("imu", build.imu(0, (0, 0, 120), rates=(0.1, 0, 0.3), frame="sensor"))
    heading = Rotation.from_euler("z", 30, degrees=True).as_matrix()
    assert_allclose(reading.enu_from_base, heading, atol=1e-12)
    assert_allclose(reading.angular_velocity_rps, [0, 0.1, 0.3], atol=1e-12)


@pytest.mark.parametrize(
    "fields",
    [
        {"orientation_covariance": NOT_MEASURED},
        {"orientation_covariance": np.zeros(9)},
        {"orientation_covariance": np.diag([0.005, 0.005, 209]).ravel()},
        {"orientation": ROS.Quaternion(0, 0, 0, 0)},
        {"orientation": ROS.Quaternion(0, 0, math.nan, 1)},
    ],
)
def test_an_imu_without_orientation_still_gives_its_rates(fields):
    reading = convert("imu", build.imu(0, rates=(0, 0, 0.2), **fields))
    assert reading.enu_from_base is None
    assert_allclose(reading.angular_velocity_rps, [0, 0, 0.2])


def test_the_lever_arm_is_taken_out_of_a_twist():
    # At 10 m/s and 0.5 rad/s, a point 2 m ahead of the axle also moves left at 1 m/s.
    twist = convert("twist", build.twist(0, (1, -10, 0), (0, 0, 0.5), frame="sensor"))
    assert_allclose(twist.linear_mps, [10, 0, 0], atol=1e-12)


def test_large_variances_on_unmeasured_axes_do_not_spoil_a_twist():
    assert_allclose(convert("twist", with_covariance(0.04)).linear_mps, [5, 0, 0])


def test_odometry_of_a_sensor_becomes_the_vehicles():
    message = build.odometry(0, (5, 9, 1), (0, 0, 180), (1, -10, 0), (0, 0, 0.5), child="sensor")
    odometry = convert("odometry", message)
    assert_allclose(odometry.odom_from_base.apply(np.eye(3)[0]), [5, 8, 0], atol=1e-12)
    assert_allclose(odometry.twist.linear_mps, [10, 0, 0], atol=1e-12)


def test_an_unfilled_twist_in_odometry_is_no_standstill():
    assert convert("odometry", build.odometry(0, (5, 0, 0))).twist is None


def test_classes_may_be_names_or_coco_numbers_and_a_rider_is_one_cyclist():
    boxes = [
        ("2", [100, 100, 200, 180]),
        ("dog", [0, 0, 50, 50]),
        ("person", [300, 100, 340, 200]),
        ("1", [290, 150, 350, 220]),
        ("bicycle", [500, 150, 560, 220]),
    ]
    found = convert("camera", build.detections(0, boxes)).detections
    assert found.labels.tolist() == [Label.CAR, Label.CYCLIST, Label.BICYCLE]
    assert found.boxes[:2].tolist() == [[100, 100, 200, 180], [290, 100, 350, 220]]


def test_the_likeliest_hypothesis_counts_and_a_box_without_one_does_not():
    message = build.detections(0, [CAR, CAR], score=0.3)
    message.detections[0].results += build.detections(0, [("bus", CAR[1])]).detections[0].results
    message.detections[1].results = []
    assert convert("camera", message).detections.labels.tolist() == [Label.BUS]


def test_detections_in_the_layout_of_ros_1_are_read():
    box = SimpleNamespace(center=SimpleNamespace(x=150.0, y=140.0), size_x=100.0, size_y=80.0)
    old = SimpleNamespace(results=[SimpleNamespace(id=2, score=0.9)], bbox=box)
    found = convert("camera", replace(build.detections(0), detections=[old])).detections
    assert (found.labels.tolist(), found.boxes.tolist()) == ([Label.CAR], [CAR[1]])


@pytest.mark.parametrize(
    "box", [[math.nan, 0, 9, 9], [5, 5, 5, 9], [0.1, 0.1, 0.4, 0.4], [0, 0, 1e300, 9]]
)
def test_an_unusable_box_is_counted_and_the_frame_goes_on(box):
    skipped, frame = converter().convert("camera", build.detections(0, [("car", box), CAR]))
    assert skipped.cause == "unusable detection"
    assert frame.detections.boxes.tolist() == [CAR[1]]


def test_the_camera_changes_only_when_its_calibration_does():
    inputs = converter()

    def camera_after(info):
        inputs.convert("camera_info", info)
        return inputs.convert("camera", build.detections(1))[0].camera

    first = camera_after(build.camera_info(1))
    assert camera_after(build.camera_info(2)) is first
    assert camera_after(build.camera_info(3, k=np.zeros(9))) is first
    assert camera_after(build.camera_info(4, binning_x=2)).lens.width == 320


def test_a_live_image_before_any_camera_info_is_skipped():
    inputs = InputConverter(Rig(Settings(), rectified=False))
    assert inputs.convert("camera", build.compressed_image(0)) == [
        Skipped("no camera model", "the camera has no CameraInfo")
    ]


def test_gaze_as_shares_of_the_image_is_refused_and_zeros_are_a_lost_eye():
    assert convert("gaze", build.gaze(0, 0.51, 1.1)).cause == "gaze not in pixels"
    assert convert("gaze", build.gaze(0, 0, 0)).pixel is None


@pytest.mark.parametrize(("name", "score"), [("vehicle", 0.9), ("63", 0.9), ("car", 0.3)])
def test_a_detector_whose_boxes_can_never_be_tracked_is_reported(name, score):
    inputs = converter()

    def causes(time_s, boxes, score):
        found = inputs.convert("camera", build.detections(time_s, boxes, score=score))
        return [item.cause for item in found if isinstance(item, Skipped)]

    assert causes(1, [(name, CAR[1])] * 5, score) == []
    assert causes(2, [(name, CAR[1])] * 50, score) == ["no box so far is a confident road user"]
    assert causes(3, [CAR], 0.9) == causes(4, [(name, CAR[1])], score) == []


def test_a_score_that_was_never_filled_in_is_a_fault():
    skipped, _ = converter().convert("camera", build.detections(0, [CAR], score=0.0))
    assert skipped.cause == "unusable detection"


def test_a_dashboard_trackers_direction_is_turned_and_starts_at_the_eyes():
    # The sensor's -y is forward. The eye is 1 m left of the camera, and as high.
    ray = convert("gaze", gaze_sample(0, (0, -2, 0), "sensor", origin=(1, 1, 0.5), sigma_deg=0.8))
    assert_allclose(ray.direction, [1, 0, 0], atol=1e-9)
    assert_allclose(ray.origin_m, [1, 1, 1.5], atol=1e-9)
    assert ray.sigma_deg == 0.8
    assert convert("gaze", gaze_sample(0, None, "sensor")).direction is None


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (gaze_sample(0, (0, 0, 0), "sensor"), "unusable gaze"),
        (gaze_sample(0, (math.nan, 0, 1), "sensor"), "unusable gaze"),
        (gaze_sample(0, (1, 0, 0), "sensor", sigma_deg=math.nan), "unusable gaze"),
        (gaze_sample(0, (1, 0, 0), "sensor", origin=(450, 0, 0)), "unusable gaze"),
    ],
)
def test_an_unusable_direction_is_counted(message, cause):
    assert convert("gaze", message).cause == cause


def test_the_papers_fixed_map_takes_scene_pixels_to_road_pixels():
    settings = Settings(gaze=GazeSettings(fixed_map="480, 10, 0.25"))
    inputs = InputConverter(Rig(settings, rectified=False))
    assert inputs.convert("gaze", build.gaze(0, 880, 410, frame="scene"))[0].pixel == (100, 100)


def test_a_frozen_eye_camera_is_no_steady_look():
    inputs, eye = converter(), draw_eye((90, 100))
    first, frozen = (inputs.convert("eye0", build.raw_image(t, eye, "mono8"))[0] for t in (1, 1.2))
    assert first.pupil.center_px == pytest.approx((90, 100), abs=0.5)
    assert frozen.cause == "frozen eye image"
