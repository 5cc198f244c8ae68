"""One ego input is wrong. The alert still comes, and the input is named where another can tell."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from benchmarks.fixtures.scene import Body, Scene, at, car_ahead, person, play, seconds, stamp
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.samples import GnssFix, GroundVelocity, ImuReading, Odometry, Twist
from gaze_fusion_ros.simulation.drive import simulate

NED_FROM_ENU = np.array([[0.0, 1, 0], [1, 0, 0], [0, 0, -1]])


def changed(kind, change):
    return lambda stream: [change(s) if isinstance(s, kind) else s for s in stream]


def no(*kinds):
    return lambda stream: [s for s in stream if not isinstance(s, kinds)]


def speed(factor):
    return changed(Twist, lambda s: replace(s, linear_mps=s.linear_mps * factor))


def turn_rate(factor, bias_rps=0.0):
    return changed(Twist, lambda s: replace(s, angular_rps=s.angular_rps * factor + bias_rps))


def gyro(factor, bias_rps=0.0):
    return changed(
        ImuReading,
        lambda s: replace(s, angular_velocity_rps=s.angular_velocity_rps * factor + bias_rps),
    )


def north_east_down(stream):
    def turn(imu):
        rotation = NED_FROM_ENU @ imu.enu_from_base @ np.diag([1, -1, -1])
        return ImuReading(imu.stamp_ns, rotation, imu.angular_velocity_rps * [1, -1, -1])

    return changed(ImuReading, turn)(stream)


def ordinary_receiver(stream):
    kept = {id(s) for s in [s for s in stream if isinstance(s, GnssFix)][::20]}
    stream = [s for s in stream if id(s) in kept or not isinstance(s, GnssFix)]
    return changed(GnssFix, lambda s: replace(s, covariance=np.eye(2) * 2.5**2))(stream)


def frozen_receiver(stream):
    last = [s for s in stream if isinstance(s, GnssFix)][40]
    return changed(
        GnssFix, lambda s: replace(last, stamp_ns=s.stamp_ns) if s.stamp_ns > last.stamp_ns else s
    )(stream)


@cache
def simulated(scenario):
    return simulate(scenario, 4, "distracted", detector="large").inputs


def spoilt(stream, *spoilers):
    for spoil in spoilers:
        stream = spoil(stream)
    return play(stream)


def alert_s(results):
    return min(seconds(r) for r in results if any(w.level == "alert" for w in r.warnings))


def faults(results):
    return {fault for result in results for fault in result.input_faults}


@pytest.mark.parametrize(
    ("scenario", "named", "spoilers"),
    [
        ("crossing-pedestrian", "speed of the twist", [speed(-1)]),
        ("crossing-pedestrian", "speed of the twist", [speed(-1), no(ImuReading, GnssFix)]),
        ("crossing-pedestrian", "speed of the twist", [speed(0), ordinary_receiver]),
        ("crossing-pedestrian", None, [speed(0), no(GnssFix)]),
        ("stopped-lead", None, [speed(0), no(GnssFix)]),
        ("stopped-lead", "repeats its last position", [frozen_receiver]),
        ("stopped-lead", "repeats its last position", [frozen_receiver, no(Twist)]),
        ("stopped-lead", "IMU's gyro", [gyro(1, np.radians(1))]),
        ("stopped-lead", None, [turn_rate(1, np.radians(1)), no(ImuReading, GnssFix)]),
        ("bend-stopped", "IMU's gyro", [gyro(-1)]),
        ("bend-stopped", "IMU's", [north_east_down]),
        ("bend-stopped", "turn rate of the twist", [turn_rate(57.3), no(ImuReading)]),
        ("bend-stopped", "turn rate of the twist", [turn_rate(-1), no(ImuReading)]),
        ("bend-stopped", "turn rate of the twist", [turn_rate(0)]),
        ("bend-stopped", None, [turn_rate(-1), no(ImuReading, GnssFix)]),
        ("bend-stopped", None, [turn_rate(0), no(ImuReading, GnssFix)]),
    ],
)
def test_the_alert_comes_in_time_and_only_the_wrong_input_is_named(scenario, named, spoilers):
    sound, results = play(simulated(scenario)), spoilt(simulated(scenario), *spoilers)
    assert not faults(sound)
    assert alert_s(results) <= alert_s(sound) + 0.51
    assert bool(faults(results)) == bool(named)
    assert all(named in fault for fault in faults(results))


@pytest.mark.parametrize("factor", [0, -1, 3.6])
def test_a_wrong_speed_is_outvoted_at_a_town_speed_and_the_compass_is_kept(factor):
    scene = Scene(Body(speed=4, heading=2), duration=20, inputs=("fix", "imu", "twist"))
    last = spoilt(scene.stream(), speed(factor), ordinary_receiver)[-1]
    assert [fault[:22] for fault in last.input_faults] == ["The speed of the twist"]
    assert (last.ego.source, last.ego.velocity_mps[0]) == ("gnss", pytest.approx(4, abs=0.5))


def test_a_dead_speedometer_stays_distrusted_while_the_vehicle_really_stands():
    scene = Scene(Body(speed=10, braking=4, brakes_at=3), duration=20, inputs=("fix", "twist"))
    assert spoilt(scene.stream(), speed(0))[-1].input_faults


def test_a_speedometer_is_trusted_again_once_it_has_agreed_for_a_while_on_the_move():
    stream = Scene(Body(speed=10), duration=14, inputs=("fix", "twist")).stream()
    early, late = ([s for s in stream if (seconds(s) < 3) == first] for first in (True, False))
    results = play(speed(0)(early) + late)
    assert [at(results, t).ego.source for t in (2.9, 6, 14)] == ["gnss", "gnss", "twist"]


def test_two_turn_rates_with_no_third_to_decide_are_both_left_out():
    stream = Scene(Body(speed=8, curvature=0.02), duration=5, inputs=("gyro", "twist")).stream()
    last = spoilt(stream, gyro(-1))[-1]
    assert len(last.input_faults) == 2
    assert last.ego.yaw_rate_rps == 0


def test_reversing_into_a_parking_space_is_no_fault():
    results = Scene(
        Body(speed=-2.5, curvature=0.1), duration=8, inputs=("fix", "imu", "twist")
    ).run()
    assert not faults(results)
    assert results[-1].ego.velocity_mps[0] == pytest.approx(-2.5, abs=0.1)


def test_a_receiver_that_holds_its_position_at_a_standstill_is_not_frozen():
    stream = Scene(Body(), duration=6, inputs=("fix",)).stream()
    results = spoilt(stream, frozen_receiver)
    assert not faults(results)
    assert results[-1].ego.velocity_mps[0] == pytest.approx(0, abs=0.3)


def test_a_receivers_own_velocity_gives_the_speed_and_the_turn():
    ego = Body(speed=7, heading=3, curvature=0.02)
    velocities = [
        GroundVelocity(stamp(t), ego.pose(t).rotation[:2, 0] * 7) for t in np.arange(0, 8, 0.2)
    ]
    stream = Scene(ego, duration=8, inputs=()).stream() + velocities
    last = play(sorted(stream, key=seconds))[-1]
    assert last.ego.velocity_mps[0] == pytest.approx(7, abs=0.1)
    assert last.ego.yaw_rate_rps == pytest.approx(0.14, abs=0.03)


@pytest.mark.parametrize("has_twist", [True, False])
def test_poses_that_are_each_published_twice_give_a_steady_motion(has_twist):
    ego = Body(speed=10, curvature=0.02)

    def odometry(tick):
        twist = Twist(stamp(tick / 100), np.array([10.0, 0, 0]), np.array([0, 0, 0.2]))
        pose = Rigid(ego.pose(tick / 100).rotation, ego.pose(tick // 2 / 50).translation)
        return Odometry(twist.stamp_ns, pose, twist if has_twist else None)

    stream = Scene(ego, duration=3, inputs=()).stream() + list(map(odometry, range(300)))
    results = play(sorted(stream, key=seconds))
    assert not faults(results)
    for result in results[10:]:
        assert result.ego.velocity_mps[0] == pytest.approx(10, abs=0.1)
        assert result.ego.yaw_rate_rps == pytest.approx(0.2, abs=0.01)


def test_creeping_up_on_a_queue_with_a_dead_speedometer_is_alerted_as_with_a_sound_one():
    stream = Scene(Body(speed=2.5), (car_ahead(8),), duration=3).stream()
    assert alert_s(spoilt(stream, speed(0))) <= alert_s(play(stream))


def test_someone_who_walks_up_to_the_standing_vehicle_raises_no_warning():
    results = Scene(Body(), (person(12, 0, speed=1.3, heading=np.pi),), duration=5).run()
    assert not any(result.warnings for result in results)
