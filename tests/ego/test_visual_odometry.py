from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from gaze_fusion_ros.ego.cross_check import CrossCheck
from gaze_fusion_ros.ego.extrinsics import Extrinsics
from gaze_fusion_ros.ego.motion import EgoMotion
from gaze_fusion_ros.ego.visual_odometry import VisualOdometry
from gaze_fusion_ros.results import Due
from gaze_fusion_ros.samples import Detections, Label
from tests.ego.street import SIZE, Street, mounted, played, repeated


def steps(frames):
    extrinsics, odometry, ego = Extrinsics(), VisualOdometry(), EgoMotion(CrossCheck(), Counter())
    motions = (extrinsics.correct(frame, odometry)[1] for frame in frames)
    return [ego.update(f.stamp_ns, Due([], False), m) for f, m in zip(frames, motions, strict=True)]


@pytest.mark.parametrize(
    ("speed_mps", "turn_rps", "rate_hz"), [(4, 0.2, 10), (12, -0.1, 30), (30, 0, 60), (-2, 0, 10)]
)
def test_the_camera_alone_gives_speed_and_turn_rate(speed_mps, turn_rps, rate_hz):
    result = played(Street(speed_mps, turn_rps, rate_hz=rate_hz).frames())[1][-1]
    assert (result.status.ego, result.ego.source) == ("ok", "camera")
    assert result.ego.velocity_mps[0] == pytest.approx(speed_mps, rel=0.05)
    assert result.ego.yaw_rate_rps == pytest.approx(turn_rps, abs=0.005)


def test_a_bonnet_slows_neither_the_speed_nor_the_turn():
    street = Street(turn_rps=lambda t: 0.15 * (t > 1.5), bonnet_points=200)
    ego = steps(street.frames())[-1].state
    assert (ego.velocity_mps[0], ego.yaw_rate_rps) == pytest.approx((10, 0.15), rel=0.05)


def test_braking_shows_within_a_second_and_ends_in_a_confirmed_standstill():
    drive = steps(Street(lambda t: np.clip(12 - 5 * (t - 1), 0, 12), seconds=5).frames())
    assert abs(drive[20].state.acceleration_mps2) < 0.7
    assert drive[40].state.acceleration_mps2 < -3.5
    assert drive[-1].state.velocity_mps[0] == pytest.approx(0, abs=0.1)
    assert drive[-1].state.is_speed_confirmed


def test_without_a_visible_road_there_is_no_speed_but_the_shake_is_still_measured():
    step = steps(Street(turn_rps=0.1, nod_rps=0.06, road_points=0).frames())[-1]
    assert (step.state, step.turn_uncertainty) == (None, 0)
    assert [step.turn_rad, *step.tilt_rad] == pytest.approx([0.005, 0.003, 0], abs=2e-4)


def test_repeated_images_are_no_braking():
    frames = Street().frames()
    frames = [repeated(each) if n % 7 in (4, 5) else each for n, each in enumerate(frames)]
    speeds = [step.state.velocity_mps[0] for step in steps(frames)[20:]]
    assert speeds == pytest.approx([10] * 40, rel=0.05)


def test_the_speed_of_a_guessed_camera_owns_up_to_its_scale():
    cameras = mounted(), mounted(horizon_sigma_rad=0.1)
    measured, guessed = (steps(Street(declared=c).frames())[-1].state.covariance for c in cameras)
    assert measured[3, 3] ** 0.5 < 1 < 3 < guessed[3, 3] ** 0.5


def test_flow_that_is_all_noise_gives_no_motion():
    rng, frames = np.random.default_rng(0), Street().frames()[1:]
    noise = [f.flow.before + rng.normal(0, 8, f.flow.before.shape) for f in frames]
    frames = [replace(f, flow=replace(f.flow, after=n)) for f, n in zip(frames, noise, strict=True)]
    assert {(step.state, step.turn_uncertainty) for step in steps(frames)} == {(None, 1)}


def test_points_on_a_detected_truck_are_not_the_background():
    truck = Detections(np.array([[0.0, 0, *SIZE]]), np.ones(1), np.array([Label.TRUCK]))
    frames = [replace(frame, detections=truck) for frame in Street(0).frames()]
    assert all(step.state is None for step in steps(frames))


def test_a_speedometer_at_zero_loses_to_a_road_that_streams_by():
    result = played(Street().frames(), speedometer_mps=0)[1][30]
    assert (result.ego.source, round(result.ego.velocity_mps[0])) == ("camera", 10)
    assert "twist disagrees with that of the camera" in result.input_faults[0]


@pytest.mark.parametrize("seen_mps", [0, -3, 4, 25])
def test_the_camera_alone_never_outvotes_a_speedometer_that_moves(seen_mps):
    _, results = played(Street(seen_mps).frames(), speedometer_mps=10)
    assert {(r.ego.source, round(r.ego.velocity_mps[0])) for r in results} == {("twist", 10)}


def test_a_camera_that_agrees_confirms_the_speed_and_names_no_fault():
    result = played(Street().frames(), speedometer_mps=10)[1][-1]
    assert (result.ego.is_speed_confirmed, result.input_faults) == (True, ())


@pytest.mark.parametrize(("seen_mps", "is_confirmed"), [(0, True), (6, False)])
def test_even_a_guessed_camera_tells_a_standstill_from_a_dead_speedometer(seen_mps, is_confirmed):
    street = Street(seen_mps, declared=mounted(horizon_sigma_rad=0.1), seconds=1)
    assert played(street.frames(), speedometer_mps=0)[1][-1].ego.is_speed_confirmed == is_confirmed


def test_a_long_way_backwards_is_no_fault_if_the_camera_shows_it():
    _, results = played(Street(-5, seconds=11, rate_hz=10).frames(), speedometer_mps=-5)
    assert not any(result.input_faults for result in results)
