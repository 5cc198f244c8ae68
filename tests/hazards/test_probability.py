from dataclasses import replace

import numpy as np
import pytest

from benchmarks.fixtures.scene import (
    FRONT_M,
    Body,
    Scene,
    at,
    car_ahead,
    on_bend,
    person,
    play,
    seconds,
)
from gaze_fusion_ros.hazards.draws import NORMALS
from gaze_fusion_ros.samples import Label


def probability(scene, t):
    return at(scene.but(duration=t).run(), t).objects[0].collision_probability


def test_the_futures_are_standard_normal_and_uncorrelated():
    assert NORMALS.mean(axis=0) == pytest.approx(0, abs=1e-9)
    assert np.cov(NORMALS.T, bias=True) == pytest.approx(np.eye(NORMALS.shape[1]), abs=1e-9)


def test_the_probability_falls_with_the_distance_from_our_path():
    offsets_m = (0, 1.8, 3.5)
    ahead, grazed, beside = (
        probability(Scene(Body(speed=10), (car_ahead(45, y=y),)), 2) for y in offsets_m
    )
    assert ahead > 0.9 > 0.7 > grazed > 0.2 > 0.05 > beside


def test_a_car_that_we_may_graze_earns_its_advisory_only_once_time_is_short():
    results = Scene(Body(speed=10), (car_ahead(45, y=1.8),), duration=4, box_noise=0).run()
    advised = next(result for result in results if result.warnings)
    assert advised.warnings[0].level == "advisory"
    assert 1.2 < advised.warnings[0].ttc_s < 2.2
    assert advised.objects[0].collision_probability < 0.55


def test_it_grows_as_a_pedestrian_comes_nearer_and_the_advisory_does_not_wait_for_certainty():
    scene = Scene(Body(speed=8), (person(FRONT_M + 40, -7, speed=1.4, heading=np.pi / 2),))
    results = scene.but(duration=4.6).run()
    advised = next(result for result in results if result.warnings)
    assert advised.warnings[0].level == "advisory"
    assert advised.objects[0].collision_probability < 0.65
    assert results[-1].objects[0].collision_probability > 0.9


@pytest.mark.parametrize("inputs", [("twist",), ()])
def test_a_rider_who_strikes_the_front_wing_at_a_low_speed_is_warned_of(inputs):
    size = (1.75, 0.6, 1.7)
    rider = Body(FRONT_M + 11.3, -9, 2.4, np.pi / 2, label=Label.CYCLIST, size=size)
    results = Scene(Body(speed=4), (rider,), duration=2, inputs=inputs).run()
    assert [warning.reason for warning in results[-1].warnings] == ["crossing from the right"]


def test_a_vehicle_that_is_there_for_three_frames_raises_nothing():
    ghost = car_ahead(20, score=lambda t: 0.72 * (1 <= t < 1.25))
    results = Scene(Body(speed=10), (ghost,), duration=2).run()
    assert any(result.objects for result in results)
    assert not any(result.warnings for result in results)


def alert_lead_s(scene, impact_s):
    alerted = (r for r in scene.run() if any(w.level == "alert" for w in r.warnings))
    return impact_s - seconds(next(alerted))


def test_a_stopped_car_at_motorway_speed_is_alerted_in_time_without_ego_motion():
    scene = Scene(Body(speed=33), (car_ahead(165),), inputs=())
    assert alert_lead_s(scene, 5) >= 2.5


def test_a_fast_approach_is_alerted_with_a_margin_for_the_camera_s_range():
    results = Scene(Body(speed=25), (car_ahead(125),), duration=3, frame_hz=30, box_noise=0).run()
    alert = next(w for result in results for w in result.warnings if w.level == "alert")
    assert alert.ttc_s > 1.2 + 25 / (2 * 0.68 * 9.81) + 0.1


def test_a_car_that_comes_head_on_round_a_steady_bend_is_alerted_in_time():
    ahead = on_bend(1 / 200, FRONT_M + 170)
    wrong_way = replace(ahead, speed=14, heading=ahead.heading + np.pi, curvature=-1 / 200)
    scene = Scene(Body(speed=14, curvature=1 / 200), (wrong_way,), duration=5.5)
    assert alert_lead_s(scene, 6) >= 2.3


def test_a_motorcycle_that_stands_in_our_lane_on_a_bend_is_alerted_in_time():
    machine = on_bend(1 / 100, FRONT_M + 61, label=Label.MOTORCYCLE, size=(2.1, 0.8, 1.2))
    scene = Scene(Body(speed=12, curvature=1 / 100), (machine,), duration=4.8)
    assert alert_lead_s(scene, 5) >= 1.6


def test_a_far_car_that_comes_out_from_behind_the_lead_raises_nothing():
    def revealed(frame):
        boxes = frame.detections.boxes.copy()
        boxes[1, 3] = boxes[1, 1] + (boxes[1, 3] - boxes[1, 1]) * (0.3 + 0.35 * seconds(frame))
        return replace(frame, detections=replace(frame.detections, boxes=boxes))

    scene = Scene(Body(), (car_ahead(5), car_ahead(22)), duration=2, inputs=(), box_noise=0.003)
    results = play(map(revealed, scene.stream()))
    assert len(results[-1].objects) == 2
    assert not any(result.warnings for result in results)


def test_a_lead_that_has_only_begun_to_slow_raises_nothing_until_the_gap_shrinks():
    lead = car_ahead(30, speed=12, braking=1.5, brakes_at=2)
    results = Scene(Body(speed=12), (lead,), duration=7, box_noise=0).run()
    likely = next(r for r in results if r.objects and (r.objects[0].ttc_s or 9) < 4)
    advised = next(r for r in results if r.warnings)
    assert advised.warnings[0].level == "advisory"
    assert seconds(likely) + 0.4 < seconds(advised) < 5.5  # The impact would be at 8.3 s.
