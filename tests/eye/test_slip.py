import numpy as np
import pytest

from benchmarks.fixtures.scene import stamp
from gaze_fusion_ros.eye.line_of_sight import SlipEstimator
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.results import EgoState


def drive(offset_at, minutes=6, speed=15.0, yaw_rate=0.0):
    """A driver who looks ahead, and for a third of the time anywhere."""
    rng, slip = np.random.default_rng(0), SlipEstimator(3.0)
    ego = EgoState(Rigid.identity(), np.array([speed, 0]), yaw_rate, 0.0, np.eye(6))
    for t in np.arange(0, 60 * minutes, 0.1):
        look = rng.normal(0, 15 if rng.random() < 0.33 else 2, 2) + offset_at(t / 60)
        slip.observe(stamp(t), look, ego)
    return slip


def after_two_minutes(offset):
    return lambda minute: np.multiply(offset, minute > 2)


def test_a_slip_within_the_bound_is_corrected():
    slip = drive(after_two_minutes((0.0, 2.5)))
    assert slip.correction_deg == pytest.approx([0, -2.5], abs=0.4)
    assert not slip.is_past_bound


def test_a_larger_slip_is_corrected_only_up_to_the_bound_and_asks_for_a_calibration():
    slip = drive(after_two_minutes((-6.0, 0.0)))
    assert slip.correction_deg == pytest.approx([3, 0], abs=0.2)
    assert slip.is_past_bound


@pytest.mark.parametrize(
    "slip",
    [
        lambda: drive(lambda _: (3, -4)),
        lambda: drive(after_two_minutes((1.0, 0.0))),
        lambda: drive(lambda minute: (6 * (4 < minute < 5), 0)),
        lambda: drive(after_two_minutes((6.0, 0.0)), yaw_rate=0.1),
        lambda: drive(after_two_minutes((6.0, 0.0)), speed=2.0),
    ],
    ids=["a habit", "wandering", "one odd minute", "a bend", "a traffic jam"],
)
def test_what_is_no_slip_is_left_alone(slip):
    found = slip()
    assert (found.slip_deg, found.correction_deg.any()) == (0, False)
