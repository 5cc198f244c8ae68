import math
from dataclasses import dataclass, replace

import numpy as np
import pytest

from benchmarks.fixtures.scene import (
    CAMERA,
    FRONT_M,
    Body,
    Scene,
    at,
    car_ahead,
    person,
    play,
    seconds,
    stamp,
    yawed,
)
from gaze_fusion_ros.config import TrackingSettings
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.hazards.curves import HEADING, KNOTS_M, coordinates, curve_of
from gaze_fusion_ros.hazards.ego_paths import EgoPathPredictor
from gaze_fusion_ros.hazards.road_course import road_course
from gaze_fusion_ros.hazards.road_cues import Cues
from gaze_fusion_ros.parameters import load_parameters
from gaze_fusion_ros.samples import Frame, GazePoint, TurnSignal
from gaze_fusion_ros.simulation.drive import simulate

NONE = np.empty((0, 5))


@dataclass(frozen=True)
class Bending(Body):
    """Drives from `x` along a road that is straight up to `bend_m`."""

    bend_m: float = 40.0
    bend: float = 1 / 70

    def place(self, along_m, left_m=0.0):
        arc = Body(self.bend_m, speed=1, curvature=self.bend * (along_m > self.bend_m))
        return arc.pose(along_m - self.bend_m) @ Rigid(np.eye(3), np.array([0, left_m, 0]))

    def pose(self, t):
        return self.place(self.x + self.speed * t)

    def parked(self, along_m, left_m):
        pose = self.place(along_m, left_m)
        return Body(*pose.translation[:2], heading=math.atan2(*pose.rotation[1::-1, 0]))


@dataclass(frozen=True)
class ChangingLane(Body):
    starts_s: float = 0.5

    def pose(self, t):
        phase = math.pi * np.clip((t - self.starts_s) / 3, 0, 1)
        place = np.array([self.x + self.speed * t, 1.75 * (1 - math.cos(phase)), 0])
        return Rigid(yawed(1.75 * math.pi / 3 * math.sin(phase) / self.speed), place)


ROAD, STRAIGHT = Bending(speed=10), Bending(speed=10, bend=0)


def marked(scene, road, lefts_m=(-1.75, 1.75), pitch_deg=0.0):
    """Return the stream with the road's marks, as a camera that is wrongly pitched shows them."""
    spans = [(s + d, left) for left in lefts_m for s in range(0, 130, 4) for d in (0, 4)]
    ends = np.array([road.place(*each).translation for each in spans])

    def with_marks(frame):
        camera = scene.ego.pose(seconds(frame)) @ CAMERA.base_from_camera
        points = camera.inverse().apply(ends)
        pixels = CAMERA.lens.pixels(points) + np.array([0, 800 * math.radians(pitch_deg)])
        is_near = ((points[:, 2] > 3) & (points[:, 2] < 45)).reshape(-1, 2).all(axis=1)
        return replace(frame, lane_marks=pixels.reshape(-1, 4)[is_near])

    return [with_marks(each) if isinstance(each, Frame) else each for each in scene.stream()]


def signalling(scene, side):
    signals = [TurnSignal(stamp(t), side) for t in np.arange(0, scene.duration, 0.1)]
    return play(sorted(signals + scene.stream(), key=lambda each: each.stamp_ns))


def first_s(results, level=None):
    times = (seconds(r) for r in results for w in r.warnings if level in (None, w.level))
    return next(times, math.inf)


@pytest.mark.parametrize("curvature", [0.0, 0.004, -0.05])
def test_without_cues_the_course_is_the_arc(curvature):
    road = road_course(Cues(NONE, NONE, NONE), curvature, 10.0)
    assert road.curve[:, HEADING] == pytest.approx(curvature * KNOTS_M)
    assert not road.known_shares.any()


@pytest.mark.parametrize("along_m", [-3, 12, 33, 95])
def test_a_curve_of_one_curvature_measures_as_its_circle_does(along_m):
    x, y, _ = Body(speed=1, curvature=0.02).pose(along_m).apply(np.array([0, 2.5, 0]))
    found = coordinates(curve_of(0.02 * KNOTS_M, 0.02), x, y)
    assert found == pytest.approx((along_m, 2.5, 0.02 * along_m))


def test_marks_show_a_straight_road_that_bends_30_m_ahead_and_the_error_is_within_its_sigma():
    road = Bending(bend_m=30)
    marks = [
        [*road.place(s, left).translation[:2], *road.place(s + 2, left).translation[:2], 0.02]
        for s in range(4, 50, 2)
        for left in (-1.75, 1.75)
    ]
    course = road_course(Cues(np.array(marks), NONE, NONE), 0.0, 10.0)
    errors_m = np.abs(
        [coordinates(course.curve, *road.place(s).translation[:2])[1] for s in KNOTS_M]
    )
    assert errors_m[KNOTS_M <= 50].max() < 0.4
    assert (errors_m <= 2 * course.offset_sigmas_m + 1e-9).all()


@pytest.mark.parametrize("pitch_deg", [0, -1, 1])
def test_a_car_parked_outside_a_marked_bend_is_dead_ahead_but_raises_no_alert(pitch_deg):
    scene = Scene(replace(ROAD, x=10), (ROAD.parked(58, -3),), duration=2.9)
    assert first_s(scene.run(), "alert") < math.inf
    results = play(marked(scene, ROAD, pitch_deg=pitch_deg))
    assert first_s(results, "alert") == math.inf


def test_a_car_that_has_stopped_round_the_bend_is_warned_of_before_we_steer():
    scene = Scene(replace(ROAD, x=10), (ROAD.parked(65, 0),), duration=2.9)
    assert first_s(play(marked(scene, ROAD))) < first_s(scene.run()) == math.inf


@pytest.mark.parametrize("side", [-1, 1])
def test_early_in_a_bend_the_path_meets_a_car_in_the_lane_and_not_one_at_the_kerb(side):
    road = Bending(speed=10, bend_m=10, bend=side / 90)

    def probability(left_m):
        scene = Scene(
            road, (road.parked(76, left_m),), duration=3.5, box_noise=0, inputs=("poses",)
        )
        return scene.run()[-1].objects[0].collision_probability

    assert probability(0) > 0.55 > 0.3 > probability(-3 * side)


def test_a_driver_who_misses_the_bend_is_alerted_to_what_lies_straight_on():
    scene = Scene(Body(x=20, speed=10), (ROAD.parked(64, -4),), duration=3.2)
    assert first_s(play(marked(scene, ROAD)), "alert") <= first_s(scene.run(), "alert") + 0.5 < 3


@pytest.mark.parametrize(("ahead", "level"), [(person(54, 0), "alert"), (car_ahead(50), None)])
def test_a_marked_bend_delays_no_advisory_and_no_alert_for_a_person(ahead, level):
    scene = Scene(Body(speed=10), (ahead,), duration=3.6)
    results = play(marked(scene, Bending(bend_m=38)))
    assert first_s(results, level) <= first_s(scene.run(), level) + 0.11 < 3.5


@pytest.mark.parametrize("ahead", [person(54, 0), car_ahead(50)])
def test_a_parked_row_that_veers_off_does_not_take_our_path_with_it(ahead):
    alone = Scene(Body(speed=10), (ahead,), duration=3.6)
    row = tuple(Body(29 + 7 * i, -3 - 1.2 * i, heading=-0.17) for i in range(5))
    among = alone.but(others=(ahead, *row))
    assert first_s(among.run(), "alert") == pytest.approx(first_s(alone.run(), "alert"), abs=0.21)


def test_a_driver_who_turns_off_a_marked_road_is_warned_as_early_as_without_marks():
    ego = Body(speed=5, curvature=-0.08)
    scene = Scene(ego, (person(*ego.pose(2.8).translation[:2]),), duration=1.8)
    assert first_s(play(marked(scene, STRAIGHT))) == first_s(scene.run()) < math.inf


def test_the_edge_of_a_slip_road_does_not_bend_our_path():
    scene = Scene(Body(speed=10), (car_ahead(50),), duration=3.6)
    slip_road = Bending(bend_m=30, bend=-1 / 70)
    stream = marked(scene, slip_road, lefts_m=(-1.75, -2))
    assert first_s(play(stream), "alert") == first_s(scene.run(), "alert") < math.inf


def test_a_parked_row_shows_the_bend_without_marks():
    row = tuple(ROAD.parked(along_m, -3) for along_m in range(60, 100, 8))
    alone, in_row = (Scene(replace(ROAD, x=10), cars, duration=2.9) for cars in (row[:1], row))
    chances = [
        min(each.run()[-1].objects, key=lambda user: user.position_m[0]).collision_probability
        for each in (alone, in_row)
    ]
    assert chances[0] > 0.9 > 0.6 > chances[1]


@pytest.mark.parametrize(
    "others",
    [
        (ChangingLane(x=20, speed=12),),
        tuple(Body(x, -3) for x in (30, 38, 46)),
        (Body(38, -3), Body(48, -3), Body(68, 3)),
        (Body(48, -3), Body(68, 3)),
    ],
    ids=["a lead that goes round it", "a row before it", "cars to both sides", "three in a line"],
)
def test_other_cars_do_not_explain_a_stopped_car_away(others):
    alone = Scene(Body(speed=12), (Body(58),), duration=3.6)
    among = alone.but(others=alone.others + others)
    assert first_s(among.run(), "alert") <= first_s(alone.run(), "alert") + 0.15 < 3


@pytest.mark.parametrize("seed", [1001, 1011])
def test_a_far_stopped_car_that_seems_to_near_lays_no_trail_across_the_bend(seed):
    drive = simulate("bend-stopped", seed, "distracted", with_flow=True)
    results = play([each for each in drive.inputs if not isinstance(each, GazePoint)])
    assert drive.scene.impact_s - first_s(results, "alert") > 1.5


def test_the_forecast_of_a_lead_takes_the_bend_that_the_marks_show():
    scene = Scene(ROAD, (replace(ROAD, x=18),), duration=2)
    truth_m = (ROAD.pose(2).inverse() @ scene.others[0].pose(4)).translation[1]
    plain, bent = (
        abs(at(play(stream), 2).objects[0].path[4, 2] - truth_m)
        for stream in (scene.stream(), marked(scene, ROAD))
    )
    assert bent < 0.7 < 1.5 < plain


@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize("speed", [6, 15])
def test_a_signal_never_delays_the_alert_for_a_stopped_car(side, speed):
    scene = Scene(Body(speed=speed), (car_ahead(4 * speed),), duration=3)
    assert first_s(signalling(scene, side), "alert") == first_s(scene.run(), "alert") < math.inf


def test_a_signal_at_speed_advises_of_a_slow_car_in_that_lane_only():
    scene = Scene(Body(speed=20), (car_ahead(50, y=3.5, speed=10),), duration=2.5)
    results = signalling(scene, 1)
    assert first_s(results, "advisory") < first_s(results, "alert") == math.inf
    assert first_s(signalling(scene, -1)) == first_s(scene.run()) == math.inf


def test_a_signal_and_the_first_steering_advise_of_a_person_in_the_side_street():
    scene = Scene(Body(speed=3, curvature=-0.03), (person(FRONT_M + 7.5, -6),), duration=1)
    assert first_s(signalling(scene, -1), "advisory") < first_s(scene.run()) == math.inf


def test_a_signal_beside_parked_cars_warns_of_nothing():
    for speed in 5, 12:
        scene = Scene(Body(speed=speed), tuple(Body(x, -3) for x in range(15, 60, 7)), duration=2)
        assert first_s(signalling(scene, -1)) == math.inf


def test_the_path_follows_the_steering_before_the_yaw_rate_does():
    ego = Scene(Body(speed=8), duration=0.5).run()[-1].ego
    predictor = EgoPathPredictor(load_parameters(TrackingSettings()).hazards)
    predictor.observe(0, ego)
    plain, steered = (
        predictor.predict(replace(ego, steering_curvature=each)).curve[2, HEADING]
        for each in (None, 0.03)
    )
    assert abs(plain) < 0.01 < 0.25 < steered
