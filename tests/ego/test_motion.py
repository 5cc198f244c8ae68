from dataclasses import replace

import numpy as np
import pytest

from benchmarks.fixtures.scene import (
    ANTENNA_M,
    Body,
    Pitching,
    Scene,
    at,
    numerical_jacobian,
    on_bend,
    person,
    play,
    seconds,
    without,
    yawed,
)
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.ego.filter import advance
from gaze_fusion_ros.geometry.angles import yaw_of
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.samples import GnssFix, ImuReading, Odometry, Twist

BEND = Scene(Body(speed=8, curvature=0.01), (on_bend(0.01, 65, left=4),), duration=6)
NORTH_WEST = Scene(Body(speed=8, heading=2.4, curvature=0.03), duration=6, inputs=("fix", "imu"))
INS = ("fix", "imu", "twist")


def test_the_jacobian_agrees_with_a_numerical_one():
    state = np.array([3, 4, 0.5, -2, 1, 2.0, 12, 0.2, 0.3, -1.5])
    numerical = numerical_jacobian(lambda x: advance(x, 0.1)[0], state)
    np.testing.assert_allclose(advance(state, 0.1)[1], numerical, atol=1e-7)


@pytest.mark.parametrize(
    "inputs",
    ["fix", "fix gyro", "fix imu", "fix twist", "fix imu twist", "twist", "odometry", "poses"],
)
def test_any_useful_subset_gives_the_motion_and_lets_a_parked_car_stand(inputs):
    scene = BEND.but(inputs=tuple(inputs.split()))
    last = scene.run()[-1]
    assert last.status.ego == "ok"
    assert last.ego.velocity_mps == pytest.approx([8, 0], abs=0.25)
    assert last.ego.yaw_rate_rps == pytest.approx(0.08, abs=0.03)
    assert np.linalg.norm(last.objects[0].velocity_mps) < 0.6


@pytest.mark.parametrize("inputs", [(), ("imu",)])
def test_without_speed_the_status_says_so_and_velocities_are_relative(inputs):
    last = Scene(Body(speed=8), (Body(50, 3),), inputs=inputs).run()[-1]
    assert (last.status.ego, last.ego) == ("absent", None)
    assert last.objects[0].velocity_mps == pytest.approx([-8, 0], abs=1)


def test_the_pose_is_base_links_in_east_north_up_axes_at_the_frames_own_stamp():
    pose = NORTH_WEST.run()[-1].ego.world_from_base
    first_fix, truth = NORTH_WEST.ego.pose(-0.013).apply(ANTENNA_M), NORTH_WEST.ego.pose(6)
    assert pose.translation[:2] == pytest.approx((truth.translation - first_fix)[:2], abs=0.08)
    assert yaw_of(pose.rotation) == pytest.approx(yaw_of(truth.rotation), abs=0.005)


def test_fixes_alone_tell_a_standing_vehicle():
    last = Scene(Body(), inputs=("fix",)).run()[-1]
    assert last.ego.velocity_mps == pytest.approx([0, 0], abs=0.3)


def test_braking_is_measured():
    result = at(Scene(Body(speed=15, braking=4, brakes_at=1)).run(), 2)
    assert result.ego.acceleration_mps2 == pytest.approx(-4, abs=0.5)


def shifted_fixes(stream, start, north_m, **changes):
    return [
        replace(s, latitude_deg=s.latitude_deg + north_m / 111_200, **changes)
        if isinstance(s, GnssFix) and seconds(s) >= start
        else s
        for s in stream
    ]


def test_a_fix_that_returns_metres_away_moves_no_track_and_the_pose_only_glides():
    stream = BEND.but(inputs=INS).stream()
    steady, jumped = play(stream), play(shifted_fixes(without(stream, GnssFix, 1, 2), 2, 3.0))
    for a, b in zip(steady, jumped, strict=True):
        assert b.objects[0].position_m == pytest.approx(a.objects[0].position_m, abs=0.15)
    north = [
        b.ego.world_from_base.translation[1] - a.ego.world_from_base.translation[1]
        for a, b in zip(steady, jumped, strict=True)
    ]
    assert np.abs(np.diff(north)).max() < 0.35
    assert north[-1] == pytest.approx(3, abs=0.2)


@pytest.mark.parametrize("inputs", ["fix", "fix imu"])
def test_speed_and_north_hold_far_from_the_first_fix(inputs):
    """As after a day's drive, or with a receiver that starts at its last known place."""
    scene = Scene(Body(speed=20), (Body(170, 4),), duration=7, inputs=inputs.split())
    stream = scene.stream()
    stream[0] = replace(stream[0], longitude_deg=stream[0].longitude_deg - 60)
    last = play(stream)[-1]
    assert last.ego.velocity_mps == pytest.approx([20, 0], abs=0.15)
    assert last.objects[0].position_m == pytest.approx(scene.position(0, 7), abs=1)
    assert np.hypot(*last.objects[0].velocity_mps) < 0.6


@pytest.mark.parametrize("fault", [{"latitude_deg": np.nan}, {"covariance": np.eye(2) * 1e308}])
def test_bad_fixes_set_no_origin_and_later_ones_are_coasted_through(fault):
    stream = [
        replace(s, **fault) if isinstance(s, GnssFix) and not 1 <= seconds(s) < 2.5 else s
        for s in Scene(Body(speed=10), inputs=("fix", "imu")).stream()
    ]
    results = play(stream)
    assert [at(results, t).status.ego for t in (0.9, 2.4, 3, 4)] == ["absent", "ok", "ok", "lost"]
    assert at(results, 3).ego.velocity_mps[0] == pytest.approx(10, abs=0.5)
    assert at(results, 3).ego.world_from_base.translation[0] == pytest.approx(18.4, abs=1)


def test_fixes_are_weighed_by_their_covariance():
    stream = BEND.but(inputs=INS, duration=4).stream()

    def pull_m(sigma_m):
        results = play(shifted_fixes(stream, 2, 1.0, covariance=np.eye(2) * sigma_m**2))
        return results[-1].ego.world_from_base.translation[1]

    assert pull_m(0.3) - pull_m(8.0) > 0.4


def test_tracks_go_on_smoothly_while_ego_motion_is_lost_and_when_it_returns():
    scene = Scene(Body(speed=10), (Body(25, 0, speed=10),), duration=7)
    results = play(without(scene.stream(), Twist, 2, 5))
    assert [at(results, t).status.ego for t in (1.5, 4, 6)] == ["ok", "lost", "ok"]
    for result in results[15:]:
        (car,) = result.objects
        assert car.id == 1
        assert car.position_m == pytest.approx([25, 0], abs=1.5)
        assert car.velocity_mps[0] == pytest.approx(10 if result.ego else 0, abs=1.5)


@pytest.mark.parametrize("inputs", ["odometry", "poses", "imu twist"])
def test_a_source_that_relocalises_moves_no_track(inputs):
    def relocalise(sample):
        jump = Rigid(yawed(1.0), np.array([30.0, -8, 0]))
        if isinstance(sample, Odometry):
            return replace(sample, odom_from_base=jump @ sample.odom_from_base)
        if isinstance(sample, ImuReading):
            return replace(sample, enu_from_base=jump.rotation @ sample.enu_from_base)
        return sample

    stream = BEND.but(inputs=tuple(inputs.split())).stream()
    jumped = play([relocalise(s) if seconds(s) > 3 else s for s in stream])
    for a, b in zip(play(stream), jumped, strict=True):
        assert b.objects[0].position_m == pytest.approx(a.objects[0].position_m, abs=0.15)


def test_a_useless_covariance_and_an_impossible_speed_are_counted_and_not_used():
    def spoil(sample):
        if isinstance(sample, GnssFix):
            return replace(sample, covariance=np.eye(2) * 1e6)
        return (
            replace(sample, linear_mps=np.array([140.0, 0, 0]))
            if isinstance(sample, Twist)
            else sample
        )

    pipeline = Pipeline(Settings())
    results = play(map(spoil, BEND.but(inputs=("fix", "twist"), duration=1).stream()), pipeline)
    assert results[-1].status.ego == "absent"
    assert pipeline.skipped == {"imprecise fix": 21, "impossible ego motion": 21}


def test_a_measured_pitch_is_not_taken_for_a_change_of_range():
    def scatter_m(inputs):
        scene = Scene(Pitching(speed=10), (Body(30, 0, speed=10),), inputs=inputs, box_noise=0.005)
        return np.std([result.objects[0].position_m[0] for result in scene.run()[10:]])

    assert scatter_m(("twist", "imu")) < scatter_m(("twist", "gyro")) / 2


@pytest.mark.parametrize("inputs", ["fix", "fix imu"])
@pytest.mark.parametrize("change", [{"covariance": np.eye(2) * 0.3**2}, {"status": 1}])
def test_the_step_from_one_solution_to_another_is_not_motion(inputs, change):
    stream = BEND.but(inputs=tuple(inputs.split()), duration=4).stream()
    level, stepped = (play(shifted_fixes(stream, 2, north_m, **change)) for north_m in (0, 0.4))
    for a, b in zip(level[15:], stepped[15:], strict=True):
        assert b.ego.yaw_rate_rps == pytest.approx(a.ego.yaw_rate_rps, abs=0.002)
        assert b.objects[0].position_m == pytest.approx(a.objects[0].position_m, abs=0.02)


def test_rtk_alone_shows_a_crossing_as_surely_as_a_gyro_does_and_poor_fixes_do_not():
    def sideways_sigma_mps(*inputs, fix_sigma=0.02):
        walker = person(50, -5, speed=1.4, heading=np.pi / 2)
        scene = Scene(Body(speed=10), (walker,), duration=2.5, inputs=inputs, fix_sigma=fix_sigma)
        return np.sqrt(scene.run()[-1].objects[0].covariance[3, 3])

    enough_mps = 1.5 * sideways_sigma_mps("fix", "imu")
    assert sideways_sigma_mps("fix") < enough_mps < sideways_sigma_mps("fix", fix_sigma=0.5)


def test_after_an_outage_the_status_is_ok_only_once_the_speed_is_found():
    stream = Scene(Body(speed=20), duration=5, inputs=("fix", "imu")).stream()
    poor = shifted_fixes(without(stream, GnssFix, 2, 4), 0, 0, covariance=np.eye(2) * 1.5**2)
    speeds_mps = [r.ego.velocity_mps[0] for r in play(poor)[38:] if r.status.ego == "ok"]
    assert len(speeds_mps) >= 3
    assert speeds_mps == pytest.approx([20] * len(speeds_mps), abs=1)
