import numpy as np
import pytest

from gaze_fusion_ros.live.pupil_core.link import TrackerClock


def follow(tracker_at, duration_s, mean_delay_s=0.002):
    """Ask ten times a second over an uneven network. Return the clock and each moment's error."""
    clock, rng, errors_s = TrackerClock(), np.random.default_rng(0), []
    for host_s in np.arange(0, duration_s, 0.1):
        out_s, back_s = 1e-4 + rng.exponential(mean_delay_s, 2)
        clock.observe(host_s - out_s, tracker_at(host_s), host_s + back_s)
        errors_s.append(abs(clock.host_time(tracker_at(host_s)) - host_s))
    return clock, np.array(errors_s)


@pytest.mark.parametrize("epoch_s", [0, -86400.5, 1.7e9])
@pytest.mark.parametrize("drift", [0, 100e-6, -500e-6])
def test_any_epoch_and_drift_is_followed_to_half_a_millisecond(epoch_s, drift):
    clock, errors_s = follow(lambda t: epoch_s + t / (1 + drift), 120)
    assert errors_s[100:].max() < 0.0005
    assert clock.drift == pytest.approx(drift, abs=10e-6)
    assert clock.steps == 0


@pytest.mark.parametrize("step_s", [-1e6, -0.03, 0.03, 5])
def test_a_step_is_followed_at_the_next_answer(step_s):
    clock, errors_s = follow(lambda t: t + step_s * (t > 20), 40)
    # At first it rests on that one answer, whose two ways may differ by 20 ms.
    assert errors_s.max() < 0.01
    assert errors_s[220:].max() < 0.001
    assert clock.steps == 1


def test_a_congested_network_is_not_taken_for_steps():
    clock, errors_s = follow(lambda t: t, 120, mean_delay_s=0.04)
    assert clock.steps == 0
    assert errors_s[100:].max() < 0.01


def test_a_slow_answer_sets_no_clock_but_can_refute_one():
    clock = TrackerClock()
    clock.observe(0, 50, 0.9)
    assert not clock.is_known
    clock.observe(1, 51, 1.001)
    assert clock.is_known
    clock.observe(2, 9000, 2.9)
    assert not clock.is_known
