import math
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.fixtures.scene import (
    DASHBOARD_PX,
    FOCAL_PX,
    Body,
    Scene,
    at,
    person,
    play,
    seconds,
)
from gaze_fusion_ros.formats.summary import Tally
from gaze_fusion_ros.samples import GazePoint

LOOK_S = 2.0
# One pedestrian after another passes, on alternate sides. Each is followed from 30 to 14 m.
PEOPLE = tuple(person(32 + 16 * n, 5 * (-1) ** n) for n in range(9))


def following(scene, t):
    index = int(t // LOOK_S)
    return scene.centre_px(index, t) if index < len(PEOPLE) else DASHBOARD_PX


STREET = Scene(Body(speed=8), PEOPLE, duration=LOOK_S * len(PEOPLE), gaze=following)


def biased(right_deg, down_deg, gaze=following):
    return lambda scene, t: gaze(scene, t) + FOCAL_PX * np.radians([right_deg, down_deg])


def advice(results):
    """As the summary collects it."""
    tally = Tally()
    for result in results:
        tally.add(result)
    return list(tally.input_faults)


def miss_deg(results, t):
    return math.degrees(math.dist(at(results, t).gaze.pixel, following(STREET, t)) / FOCAL_PX)


@pytest.mark.parametrize("bias_deg", [(0, 0), (0.7, -0.7)])
def test_sound_gaze_gets_no_advice(bias_deg):
    assert not advice(STREET.but(gaze=biased(*bias_deg)).run())


@pytest.mark.parametrize("bias_deg", [(4, 0), (-3, 3), (0, -4)])
def test_a_steady_bias_is_corrected_and_named(bias_deg):
    results = STREET.but(gaze=biased(*bias_deg)).run()
    (sentence,) = advice(results)
    assert "about 4 degrees off" in sentence
    assert miss_deg(results, 1) > 3.5
    assert miss_deg(results, 17) < 0.7
    assert max(user.awareness for user in at(results, 17.5).objects) >= 0.5


@pytest.mark.parametrize(("late_s", "words"), [(0.3, "0.3 s behind"), (-0.3, "0.3 s ahead of")])
def test_a_clock_offset_is_named_and_not_taken_for_a_bias(late_s, words):
    (sentence,) = advice(
        play(
            sorted(
                (
                    replace(item, stamp_ns=item.stamp_ns + round(late_s * 1e9))
                    if isinstance(item, GazePoint)
                    else item
                    for item in STREET.stream()
                ),
                key=seconds,
            )
        )
    )
    assert words in sentence


def test_gaze_on_the_outer_ends_of_parked_cars_is_not_held_back():
    def outer_end(scene, t):
        left, top, right, bottom = scene.box(index := int(t // LOOK_S), t)
        return np.array([left + (0.25, 0.75)[index % 2] * (right - left), (top + bottom) / 2])

    cars = tuple(Body(32 + 16 * n, 4 * (-1) ** n) for n in range(9))
    scene = STREET.but(others=cars, gaze=outer_end, duration=16.1)
    assert math.dist(scene.run()[-1].gaze.pixel, outer_end(scene, 16.1)) < 15


def test_a_stare_beside_the_road_users_is_not_pulled_onto_them():
    assert not advice(STREET.but(gaze=lambda *_: (520, 330)).run())


def test_a_sign_above_one_road_user_is_no_bias():
    def above_the_first(scene, t):
        return scene.centre_px(0, t) - (0, 55) if t < 3 else DASHBOARD_PX

    assert not advice(STREET.but(gaze=above_the_first, duration=5).run())


def test_the_bias_is_forgotten_once_the_glasses_have_been_off():
    def taken_off(scene, t):
        return None if 18 <= t < 29 else biased(4, 0)(scene, t)

    results = STREET.but(gaze=taken_off, duration=30).run()
    assert at(results, 18).input_faults
    assert not at(results, 30).input_faults
