import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.fixtures.scene import (
    DASHBOARD_PX,
    FRONT_M,
    Body,
    Scene,
    Weaving,
    at,
    car_ahead,
    distracted,
    missed,
    on_bend,
    person,
    play,
    seconds,
    watching,
    yawed,
)
from gaze_fusion_ros.config import GazeSettings, Settings
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.samples import ImuReading, Label, Odometry, Twist

# The vehicle would hit this car at 6 s.
STOPPED_CAR = Scene(Body(speed=12), (car_ahead(72),), duration=5.5, gaze=distracted)


def first(results, level):
    """Return the time of the first warning of this level."""
    times = (seconds(r) for r in results if any(w.level == level for w in r.warnings))
    return next(times, math.inf)


def levels(results):
    """Return the top warning's level for each stretch in which it stays the same."""
    top = (r.warnings[0].level if r.warnings else None for r in results)
    return [level for level, _ in itertools.groupby(top)]


def test_time_to_collision_is_the_gap_over_the_closing_speed():
    scene = Scene(Body(speed=15), (car_ahead(40, speed=7),), duration=3, box_noise=0)
    assert scene.run()[-1].objects[0].ttc_s == pytest.approx(2.0, abs=0.2)


@pytest.mark.parametrize("seed", range(3))
def test_a_distracted_driver_gets_one_advisory_and_then_one_alert(seed):
    results = STOPPED_CAR.but(seed=seed).run()
    assert levels(results) == [None, "advisory", "alert"]
    assert 3.2 <= 6 - first(results, "advisory") <= 4.5
    assert at(results, 3.2).warnings[0].reason == "standing ahead, not looked at"


def test_a_driver_who_has_seen_the_car_gets_only_the_alert_and_just_as_early():
    attentive = STOPPED_CAR.but(gaze=watching(0, 0.3)).run()
    assert levels(attentive) == [None, "alert"]
    assert first(attentive, "alert") == pytest.approx(first(STOPPED_CAR.run(), "alert"), abs=0.11)


def test_a_look_ends_the_advisory():
    results = STOPPED_CAR.but(gaze=watching(0, start=2.8)).run()
    assert levels(results) == [None, "advisory", None, "alert"]


def test_lost_gaze_never_mutes_an_advisory():
    lost = STOPPED_CAR.but(gaze=lambda s, t: s.centre_px(0, t) if t < 1 else None).run()
    no_tracker = STOPPED_CAR.but(gaze=None).run()
    assert levels(lost) == levels(no_tracker) == [None, "advisory", "alert"]
    assert first(lost, "advisory") == first(no_tracker, "advisory")
    assert at(lost, 3.2).warnings[0].reason == "standing ahead"


def test_a_blink_raises_no_advisory():
    def blinking(scene, t):
        return None if 2.8 <= t < 3.2 else scene.centre_px(0, t) if 0.3 <= t < 1.3 else DASHBOARD_PX

    assert levels(STOPPED_CAR.but(gaze=blinking).run()) == [None, "alert"]


NHTSA = {
    "stopped lead": (car_ahead(100), 5.0, 2.1),
    "slower lead": (car_ahead(55.5, speed=8.9), 5.0, 2.0),
    "braking lead": (car_ahead(30, speed=20, braking=2.94, brakes_at=2), 2 + 4.52, 2.4),
}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("lead", "impact_s", "least_ttc_s"), NHTSA.values(), ids=NHTSA)
def test_the_alert_meets_the_nhtsa_time_at_72_kmh(lead, impact_s, least_ttc_s, seed):
    scene = Scene(Body(speed=20), (lead,), duration=impact_s - 1.5, gaze=watching(0), seed=seed)
    scene = scene.but(box_noise=0.01)
    assert least_ttc_s <= impact_s - first(scene.run(), "alert") <= 3.5


def test_a_driver_who_brakes_enough_gets_no_alert():
    braking = STOPPED_CAR.but(ego=Body(speed=12, braking=3, brakes_at=3.2), duration=8)
    assert "alert" not in levels(braking.run())


def test_the_alert_ends_once_the_driver_brakes():
    late = STOPPED_CAR.but(ego=Body(speed=12, braking=8, brakes_at=4.6), duration=6.5)
    assert levels(late.run()) == [None, "advisory", "alert", None]


def test_an_alert_holds_through_missed_detections():
    scene = STOPPED_CAR.but(others=(car_ahead(72, score=missed(4.5, 4.8)),))
    assert levels(scene.run()) == [None, "advisory", "alert"]


def test_without_ego_motion_a_closing_car_still_raises_the_alert():
    results = STOPPED_CAR.but(inputs=(), gaze=None).run()
    assert 6 - first(results, "alert") >= 1.8
    assert results[-1].warnings[0].reason == "closing ahead"


def test_a_person_who_walks_into_the_path_is_named_as_crossing():
    walker = person(FRONT_M + 40, -7, speed=1.4, heading=np.pi / 2)
    results = Scene(Body(speed=8), (walker,), gaze=distracted).run()
    assert 5 - first(results, "advisory") >= 2.8
    assert results[-1].warnings[0].level == "alert"
    assert results[-1].warnings[0].reason == "crossing from the right, not looked at"


def test_the_most_urgent_warning_comes_first():
    others = (car_ahead(64, y=0.9), person(FRONT_M + 50, -0.4))
    warnings = Scene(Body(speed=10), others, duration=3.6).run()[-1].warnings
    assert [(w.id, w.level) for w in warnings] == [(2, "alert"), (1, "advisory")]


@pytest.mark.parametrize("curvature", [1 / 60, -1 / 200])
def test_a_stopped_car_on_a_bend_gets_a_timely_alert(curvature):
    scene = Scene(Body(speed=12, curvature=curvature), (on_bend(curvature, FRONT_M + 62),))
    assert 5 - first(scene.run(), "alert") >= 1.8


@pytest.mark.parametrize(("speed", "curvature"), [(6, 1 / 20), (8, -1 / 30)])
def test_a_stopped_car_in_a_corner_gets_an_alert_but_no_early_advisory(speed, curvature):
    stopped = on_bend(curvature, FRONT_M + 5 * speed + 2)
    results = Scene(Body(speed=speed, curvature=curvature), (stopped,), duration=4.5).run()
    assert 5 - first(results, "alert") >= 1.6
    assert 5 - first(results, "advisory") < 3


@pytest.mark.parametrize("phase", [0, 0.8, 1.6, 2.4])
def test_weaving_in_the_lane_does_not_delay_the_alert(phase):
    results = STOPPED_CAR.but(ego=Weaving(speed=12, phase=phase), inputs=("poses",)).run()
    assert first(results, "alert") <= first(STOPPED_CAR.run(), "alert") + 0.21


@pytest.mark.parametrize("seed", range(3))
def test_noisy_fixes_alone_do_not_delay_the_alert(seed):
    results = STOPPED_CAR.but(inputs=("fix",), fix_sigma=0.5, seed=seed).run()
    assert first(results, "alert") <= first(STOPPED_CAR.run(), "alert") + 0.11


def test_the_alert_lasts_while_the_bonnet_hides_the_cars_wheels():
    scene = Scene(Body(speed=5), (car_ahead(25),), duration=4.8, bonnet_px=530)
    results = scene.run()
    assert levels(results) == [None, "advisory", "alert"]
    assert results[-1].objects[0].position_m == pytest.approx(scene.position(0, 4.8), abs=0.4)


@pytest.mark.parametrize("every", [2, 3])
def test_a_car_that_is_found_only_now_and_then_still_gets_its_alert(every):
    flickering = car_ahead(72, score=lambda t: 0.6 * (round(10 * t) % every == 0))
    assert 6 - first(STOPPED_CAR.but(others=(flickering,)).run(), "alert") >= 1.8


def test_a_warning_outlasts_its_cause_for_a_moment():
    results = STOPPED_CAR.but(gaze=watching(0, start=2.8)).run()
    noticed = next(r for r in results if r.objects and r.objects[0].awareness)
    assert noticed.warnings
    assert not at(results, seconds(noticed) + 0.4).warnings


def frozen(sample):
    if isinstance(sample, Odometry):
        return replace(sample, odom_from_base=Rigid.identity(), twist=None)
    return sample


def in_kmh(sample):
    is_twist = isinstance(sample, Twist)
    return replace(sample, linear_mps=3.6 * sample.linear_mps) if is_twist else sample


def in_map_axes(sample):
    is_twist = isinstance(sample, Twist)
    return replace(sample, linear_mps=yawed(1.2) @ sample.linear_mps) if is_twist else sample


def from_north(sample):
    is_imu = isinstance(sample, ImuReading)
    return replace(sample, enu_from_base=yawed(np.pi / 2)) if is_imu else sample


@pytest.mark.parametrize(
    ("inputs", "spoil", "cause"),
    [
        ("fix odometry", frozen, "distrusted speed"),
        ("fix twist", in_kmh, "distrusted speed"),
        ("twist", in_map_axes, "twist not in the vehicle's axes"),
        ("fix imu", from_north, "distrusted heading"),
    ],
)
def test_a_plausible_but_wrong_ego_input_is_counted_and_costs_no_alert(inputs, spoil, cause):
    pipeline = Pipeline(Settings())
    results = play(map(spoil, STOPPED_CAR.but(inputs=inputs.split()).stream()), pipeline)
    assert at(results, 4.1).warnings[0].level == "alert"
    assert pipeline.skipped[cause]


HARMLESS = {
    "a bend with parked cars": Scene(
        Body(speed=12, curvature=1 / 60), tuple(on_bend(1 / 60, s, -2.8) for s in (25, 40, 55, 70))
    ),
    "cross traffic at a standstill": Scene(
        Body(), tuple(Body(x, -y, speed=9, heading=np.pi / 2) for x, y in [(7, 12), (10, 28)])
    ),
    "oncoming traffic": Scene(Body(speed=14), (Body(100, 3.2, speed=14, heading=np.pi),)),
    "following closely": Scene(Body(speed=20), (car_ahead(12, speed=20),)),
    "a person who has crossed in time": Scene(
        Body(speed=8), (person(FRONT_M + 40, -2, speed=1.4, heading=np.pi / 2),)
    ),
    "a person waiting at the kerb": Scene(Body(speed=8), (person(FRONT_M + 36, -2),)),
}


@pytest.mark.parametrize("scene", HARMLESS.values(), ids=HARMLESS)
def test_harmless_traffic_raises_nothing_even_for_a_distracted_driver(scene):
    results = scene.but(gaze=distracted).run()
    assert any(result.objects for result in results)
    assert levels(results) == [None]


def test_a_glance_at_the_mirror_does_not_count_for_the_car_behind_it():
    settings = Settings(gaze=GazeSettings(regions="radio: -30, -20, -30, -20; mirror: 5 -5 -3 4"))
    results = STOPPED_CAR.but(gaze=watching(0, 0.3)).run(settings)
    assert levels(results) == [None, "advisory", "alert"]
    assert (at(results, 3).gaze.region, at(results, 3).objects[0].awareness) == ("mirror", 0)


def test_a_car_that_changes_into_our_lane_is_expected_to_stay_there():
    merging = Body(FRONT_M + 32, 5, speed=10, heading=-0.2)
    results = Scene(Body(speed=16), (merging,), duration=1.6, box_noise=0.005).run()
    # Straight on, it would be 4 m beyond our lane by the time that we reach it.
    assert results[-1].objects[0].ttc_s == pytest.approx(3.3, abs=0.7)


def test_a_car_beyond_the_one_that_we_follow_raises_nothing():
    lead = car_ahead(15, speed=12)
    van = car_ahead(45, y=0.3, speed=3, size=(5, 2, 2.4), label=Label.TRUCK)
    scene = Scene(Body(speed=12), (van,), duration=2)
    assert levels(scene.run())[-1] == "advisory"
    assert levels(scene.but(others=(van, lead)).run()) == [None]


def test_a_braking_lead_is_named_as_such():
    lead = car_ahead(20, speed=14, braking=5, brakes_at=2)
    results = Scene(Body(speed=14), (lead,), duration=3.6, box_noise=0.005).run()
    assert [(w.level, w.reason) for w in results[-1].warnings] == [("alert", "braking ahead")]


def test_a_muted_advisory_is_listed_as_held_back():
    attentive = at(STOPPED_CAR.but(gaze=watching(0, 0.3)).run(), 3.2)
    assert [(w.level, w.reason) for w in attentive.held_back] == [("advisory", "standing ahead")]
    assert not attentive.warnings
    assert not any(result.held_back for result in STOPPED_CAR.run())
