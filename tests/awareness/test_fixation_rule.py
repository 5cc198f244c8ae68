import numpy as np
import pytest

from benchmarks.fixtures.scene import DASHBOARD_PX, FOCAL_PX, Body, Scene, at, missed, watching
from gaze_fusion_ros.config import AwarenessSettings, Settings

RULE = Settings(awareness=AwarenessSettings(method="fixation_rule"))
TWO_CARS = Scene(Body(), (Body(25, 0), Body(25, 8)), duration=2)


def awareness(result):
    return [o.awareness for o in result.objects]


@pytest.mark.parametrize("hz", [8.5, 60, 500])
def test_only_the_fixated_car_is_noticed(hz):
    results = TWO_CARS.but(gaze=watching(0, 1, 1.4), gaze_hz=hz).run(RULE)
    assert (awareness(at(results, 0.9)), awareness(results[-1])) == ([0, 0], [1, 0])


@pytest.mark.parametrize(("dwell_s", "noticed"), [(0.11, 0), (0.135, 1)])
def test_a_look_must_last_120_ms(dwell_s, noticed):
    scene = TWO_CARS.but(gaze=watching(0, 1, 1 + dwell_s), gaze_hz=200)
    assert awareness(scene.run(RULE)[-1])[0] == noticed


def test_short_glances_do_not_add_up():
    scene = TWO_CARS.but(gaze=lambda s, t: s.centre_px(0, t) if t % 0.3 < 0.08 else DASHBOARD_PX)
    assert awareness(scene.run(RULE)[-1]) == [0, 0]


@pytest.mark.parametrize(("beside_deg", "noticed"), [(1.8, 1), (3.2, 0)])
def test_a_look_must_come_within_two_and_a_half_degrees_of_the_box(beside_deg, noticed):
    def beside(scene, t):
        return scene.box(0, t)[2] + FOCAL_PX * np.radians(beside_deg), scene.centre_px(0, t)[1]

    assert awareness(TWO_CARS.but(gaze=beside).run(RULE)[-1])[0] == noticed


def test_a_look_is_forgotten_after_ten_seconds():
    results = TWO_CARS.but(gaze=watching(0, 0, 0.5), duration=11, frame_hz=5, gaze_hz=20).run(RULE)
    assert [awareness(at(results, t))[0] for t in (10.2, 10.8)] == [1, 0]


def test_a_look_is_remembered_through_an_occlusion():
    scene = Scene(Body(), (Body(25, 0, score=missed(1, 2)),), gaze=watching(0, 0, 0.5), duration=3)
    assert awareness(scene.run(RULE)[-1]) == [1]


def test_awareness_outlasts_a_blink_but_is_unknown_while_gaze_is_lost():
    scene = TWO_CARS.but(gaze=lambda s, t: None if 0.5 <= t < 1.5 else s.centre_px(0, t))
    results = scene.run(RULE)
    assert [awareness(at(results, t)) for t in (0.8, 1.3, 2)] == [[1, 0], [None, None], [1, 0]]
