"""A car with understeer and a lagging yaw rate winds along a road."""

import math
from functools import cache

import numpy as np
import pytest
from scipy.signal import lfilter

from benchmarks.fixtures import bag_builder as build
from benchmarks.fixtures.scene import CAMERA, detections, play, seconds, stamp
from gaze_fusion_ros.adapters.drive import Drive
from gaze_fusion_ros.config import Settings, VehicleSettings
from gaze_fusion_ros.formats.ros.roles import find_roles
from gaze_fusion_ros.samples import Frame, Steering, TurnSignal, Twist

TIMES_S = np.arange(600) / 50
STEERED = 0.03 * np.sin(1.5 * TIMES_S)
DRIVEN = 0.8 * lfilter([0.12], [1, -0.88], STEERED)


def drive(controls, speeds_mps=10.0):
    """`controls` gives the samples at a row of `TIMES_S`."""
    stream = []
    for row, speed in enumerate(np.broadcast_to(speeds_mps, TIMES_S.shape)):
        ns = stamp(TIMES_S[row])
        stream += [Twist(ns, np.array([speed, 0, 0]), np.array([0, 0, speed * DRIVEN[row]]))]
        stream += controls(row, ns) + [Frame(ns, CAMERA, detections())] * (row % 5 == 4)
    return play(stream)


def steering(curvatures, **more):
    return drive(lambda row, ns: [Steering(ns, curvatures[row])], **more)


def errors(results):
    """Of the curvature that is coming, in the last 6 s. Without steering, the yaw rate serves."""
    found = [
        ego.yaw_rate_rps / 10 if ego.steering_curvature is None else ego.steering_curvature
        for ego in (result.ego for result in results)
    ]
    return abs(found - 0.8 * STEERED[4::5])[60:]


@cache
def without():
    return errors(drive(lambda *_: []))


@pytest.mark.parametrize("bias", [0, 0.02])
def test_the_steering_shows_a_turn_before_the_yaw_rate(bias):
    results = steering(STEERED + bias)
    assert errors(results).mean() < without().mean() / 2
    assert not any(result.input_faults for result in results)


@pytest.mark.parametrize(
    "curvatures",
    [
        -STEERED,
        STEERED * 15,
        np.tan(np.degrees(STEERED * 2.7)) / 2.7,
        STEERED * 0 + 0.02,
        np.random.default_rng(0).normal(STEERED, 0.05),
    ],
    ids=["mirrored", "steering wheel", "degrees", "stuck", "noisy"],
)
def test_a_wrong_steering_angle_is_left_out_and_named(curvatures):
    results = steering(curvatures)
    assert all(result.ego.steering_curvature is None for result in results)
    assert "steering angle" in results[-1].input_faults[0]


@pytest.mark.parametrize(
    "fault",
    [lambda _: STEERED[300], lambda _: 0, lambda k: k + 0.1, lambda k: -k],
    ids=["sticks", "dies", "jumps", "flips"],
)
def test_a_sensor_that_fails_on_the_way_is_no_worse_than_none(fault):
    results = steering(np.where(TIMES_S < 6, STEERED, fault(STEERED)))
    assert errors(results).max() <= 1.2 * without().max()


def test_wheels_that_are_turned_at_a_standstill_show_the_way_off():
    speeds_mps = np.interp(TIMES_S, (5, 9), (10, 0))
    ego = steering(np.where(TIMES_S < 10, STEERED, 0.1), speeds_mps=speeds_mps)[-1].ego
    assert ego.steering_curvature == pytest.approx(0.08, abs=0.015)


def test_a_flashing_signal_is_steady_and_stale_values_lapse():
    def controls(row, ns):
        return [TurnSignal(ns, -int(row % 40 < 20)), Steering(ns, STEERED[row])] * (row < 300)

    results = drive(controls)
    assert {result.ego.turn_signal for result in results if seconds(result) < 6} == {-1}
    assert results[59].ego.steering_curvature
    assert (results[66].ego.turn_signal, results[66].ego.steering_curvature) == (0, None)


@pytest.mark.parametrize("package", ["autoware_vehicle_msgs", "autoware_auto_vehicle_msgs"])
def test_autowares_reports_are_found_in_a_bag(tmp_path, package):
    signal, wheels = (
        build.STORE.types[f"{package}/msg/{name}Report"] for name in ("TurnIndicators", "Steering")
    )
    time = build.header(0, "").stamp
    entries = [
        *build.rig(),
        *(("/signal", signal(time, report)) for report in (0, 1, 2, 3)),
        *(("/wheels", wheels(time, angle)) for angle in (0.25, 14.0, math.nan)),
        ("/camera/detections", build.detections(0)),
    ]
    settings = Settings(vehicle=VehicleSettings(front_axle_m=4))
    with Drive(build.write_bag(tmp_path / "bag", entries, "sqlite3"), settings) as bag:
        *signals, steered, degrees, missing, _ = bag
    assert [each.side for each in signals] == [0, 0, 1, -1]
    assert steered.curvature == pytest.approx(math.tan(0.25) / 4)
    assert degrees.cause == missing.cause == "unusable steering angle"


@pytest.mark.parametrize("other", ["/vehicle/status/steering_status", "/b"])
def test_a_second_steering_topic_stands_in_nobodys_way(other):
    kind = "autoware_vehicle_msgs/msg/SteeringReport"
    roles = find_roles([("/a", kind), (other, kind)], Settings())
    assert roles.topics == ({} if other == "/b" else {"steering": other})
    assert "steering" not in roles.problems
