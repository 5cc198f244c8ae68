import math

import numpy as np
import pytest

from gaze_fusion_ros.research.planner.expert import WAYPOINTS_S, Future, score
from gaze_fusion_ros.samples import Label
from gaze_fusion_ros.simulation.scenarios import SCENARIOS
from gaze_fusion_ros.simulation.scene import VEHICLE, Actor, Motion, Scene

STRAIGHT_ON = np.outer(WAYPOINTS_S, (10, 0))


def person_standing(gap_m, left_m=0.0, heading_rad=0.0):
    """We drive at 10 m/s, and the gap is from our bumper."""
    place = Motion.of(0).through(VEHICLE.front_m + gap_m + 0.3, left_m).turned(heading_rad)
    person = Actor(Label.PERSON, np.array([0.6, 0.6, 1.7]), place)
    return Scene(Motion.of(10).turned(heading_rad), (person,))


def test_the_expert_drives_on_past_somebody_on_the_pavement():
    assert Future.at(person_standing(20, left_m=-3), 0).plan_m == pytest.approx(STRAIGHT_ON)


@pytest.mark.parametrize("heading_rad", [0, 2, -math.pi / 2])
def test_the_expert_stops_3_m_short_of_somebody_in_the_lane(heading_rad):
    plan_m = Future.at(person_standing(15.6, heading_rad=heading_rad), 0).plan_m
    assert plan_m[-1] == pytest.approx((10**2 / (2 * 4), 0), abs=0.02)  # At 4 m/s².


def test_there_is_nothing_to_imitate_once_it_is_too_late():
    assert Future.at(person_standing(5), 0) is None


def test_a_plan_collides_from_the_contact_on_even_between_its_waypoints():
    future = Future.at(person_standing(15.6), 0)
    assert future.collides(STRAIGHT_ON).tolist() == [False, True, True]
    assert future.collides(2 * STRAIGHT_ON).tolist() == [True, True, True]
    assert not future.collides(STRAIGHT_ON + np.array([0, 3])).any()


def test_the_scores_are_the_distance_to_the_expert_and_the_share_that_collide():
    futures = [Future.at(person_standing(15.6, left_m), 0) for left_m in (0, -3)]
    scores = score(np.array([STRAIGHT_ON] * 2), futures)
    assert list(scores.values()) == pytest.approx([2 / 2, 8 / 2, 17.5 / 2, 0, 50, 50], abs=0.02)


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_experts_own_plans_never_collide(name):
    scene = SCENARIOS[name](np.random.default_rng(0))
    for time_s in scene.duration_s - np.array([2.0, 3.5]):
        future = Future.at(scene, time_s)
        assert not future.collides(future.plan_m).any()
