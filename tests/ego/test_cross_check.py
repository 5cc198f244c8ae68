"""The wrong sensor is left out, and the sound ones are not blamed for it."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.fixtures.scene import Body, Scene, at, car_ahead, play, seconds, stamp
from gaze_fusion_ros.samples import GnssFix, GroundVelocity
from tests.hazards.test_wrong_ego import faults, ordinary_receiver, speed, spoilt, turn_rate

INS = ("fix", "imu", "twist")


def between(start_s, end_s, spoil):
    return lambda stream: [spoil([s])[0] if start_s <= seconds(s) < end_s else s for s in stream]


def moved_north(metres):
    return lambda stream: [
        replace(s, latitude_deg=s.latitude_deg + metres / 111e3) if isinstance(s, GnssFix) else s
        for s in stream
    ]


def holding_from(time_s):
    def hold(stream):
        last = [s for s in stream if isinstance(s, GnssFix) and seconds(s) <= time_s][-1]
        return [
            replace(last, stamp_ns=s.stamp_ns)
            if isinstance(s, GnssFix) and seconds(s) > time_s
            else s
            for s in stream
        ]

    return hold


@pytest.mark.parametrize("spoilers", [[], [ordinary_receiver], [holding_from(0)]])
def test_a_standstill_that_a_second_device_confirms_raises_no_warning(spoilers):
    arriving = car_ahead(42, speed=8, heading=np.pi, braking=4, brakes_at=3.9)
    stream = Scene(Body(), (arriving,), duration=6, inputs=INS).stream()
    results = spoilt(stream, *spoilers)
    assert results[-1].ego.is_speed_confirmed
    assert not any(result.warnings for result in results)


def test_rtk_alone_shows_a_standstill_unless_it_repeats_one_position():
    arriving = car_ahead(42, speed=8, heading=np.pi, braking=4, brakes_at=3.9)
    stream = Scene(Body(), (arriving,), duration=6, inputs=("fix", "imu")).stream()
    assert not any(result.warnings for result in play(stream))
    assert any(result.warnings for result in spoilt(stream, holding_from(0)))


def test_fixes_that_move_off_end_a_standstill_at_once_though_the_speedometer_stays_at_zero():
    def pulling_away(stream):
        return [moved_north(1.5 * max(seconds(s) - 2, 0) ** 2)([s])[0] for s in stream]

    results = spoilt(Scene(Body(heading=np.pi / 2), inputs=INS).stream(), pulling_away)
    assert [at(results, t).ego.is_speed_confirmed for t in (2, 2.9)] == [True, False]


def test_a_speedometer_alone_confirms_nothing_and_nor_do_fixes_that_move():
    assert not any(result.ego.is_speed_confirmed for result in Scene(Body(), duration=2).run())
    stream = Scene(Body(speed=2), duration=5, inputs=INS).stream()
    assert not any(
        r.ego and r.ego.is_speed_confirmed for r in spoilt(stream, speed(0), ordinary_receiver)
    )


@pytest.mark.parametrize("frozen_mps", [0, 10])
def test_a_frozen_receivers_velocity_does_not_outvote_the_speedometer(frozen_mps):
    ego = Body(speed=10, braking=2, brakes_at=3)
    velocities = [
        GroundVelocity(stamp(t), np.array([10.0 if t < 2 else frozen_mps, 0]))
        for t in np.arange(0, 6, 0.1)
    ]
    stream = sorted(Scene(ego, duration=6, inputs=INS).stream() + velocities, key=seconds)
    results = spoilt(stream, holding_from(2))
    assert all("GNSS" in fault.split(",")[0] and "twist" not in fault for fault in faults(results))
    for result in results[1:]:
        assert result.ego.velocity_mps[0] == pytest.approx(ego.speed_at(seconds(result)), abs=0.4)


def test_a_speedometer_that_dies_on_the_move_is_refused_until_its_speed_returns():
    results = spoilt(Scene(Body(speed=10), duration=7).stream(), between(2, 5, speed(0)))
    assert all(r.ego.velocity_mps[0] == pytest.approx(10, abs=0.5) for r in results if r.ego)
    assert at(results, 4.5).ego is None
    assert "twist has dropped to zero" in at(results, 4.5).input_faults[0]
    assert at(results, 5.5).ego
    assert not at(results, 5.5).input_faults


def test_the_fixes_take_over_from_a_speedometer_that_dies():
    stream = Scene(Body(speed=10), duration=6, inputs=INS).stream()
    results = spoilt(stream, between(3, 9, speed(0)), ordinary_receiver)
    assert all(r.ego.velocity_mps[0] == pytest.approx(10, abs=1) for r in results[1:])


def test_an_emergency_stop_is_no_dead_speedometer():
    results = Scene(Body(speed=15, braking=10, brakes_at=1), duration=4).run()
    assert not faults(results)
    assert results[-1].ego.velocity_mps[0] == pytest.approx(0, abs=0.1)


def test_an_ordinary_receiver_tells_a_flipped_turn_rate_in_a_long_bend():
    stream = Scene(Body(speed=12, curvature=0.01), duration=12, inputs=("fix", "twist")).stream()
    assert not faults(spoilt(stream, ordinary_receiver))
    (fault,) = faults(spoilt(stream, ordinary_receiver, turn_rate(-1)))
    assert fault.startswith("The turn rate of the twist")


def test_an_ordinary_receiver_that_holds_its_position_after_a_stop_is_not_frozen():
    stream = Scene(Body(speed=12, braking=3, brakes_at=6), duration=14, inputs=("fix",)).stream()
    results = spoilt(stream, ordinary_receiver, holding_from(9))
    assert not faults(results)
    assert results[-1].ego.velocity_mps[0] == pytest.approx(0, abs=1)
    assert faults(spoilt(stream, ordinary_receiver, holding_from(5)))


@pytest.mark.parametrize(
    ("speed_mps", "spoilers"),
    [
        (0, [between(3, 3.5, moved_north(3))]),
        (8, [between(3, 4, moved_north(3))]),
        (5, [ordinary_receiver, between(3.5, 4.5, moved_north(15))]),
    ],
)
def test_a_jump_of_the_fixes_gets_no_other_sensor_blamed(speed_mps, spoilers):
    stream = Scene(Body(speed=speed_mps), duration=9, inputs=INS).stream()
    assert not faults(spoilt(stream, *spoilers))


def test_a_long_way_backwards_is_no_fault_if_the_compass_and_the_fixes_show_it():
    scene = Scene(Body(speed=-4), duration=15, frame_hz=2, inputs=INS)
    assert not faults(play(scene.stream()))
    assert faults(scene.but(inputs=("twist",)).run())


def test_a_speedometer_that_has_gone_a_long_way_forwards_may_reverse_as_far():
    stream = Scene(Body(speed=4), duration=32, frame_hz=2).stream()
    results = spoilt(stream, between(14, 15, speed(0.1)), between(15, 99, speed(-1)))
    assert not faults(results[32:])
    assert results[-1].ego.velocity_mps[0] == pytest.approx(-4, abs=0.1)
