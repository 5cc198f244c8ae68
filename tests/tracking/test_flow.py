"""Tracking with optical flow, on drawn points that move exactly as their road users' boxes do."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.fixtures.scene import (
    CAMERA,
    Body,
    Scene,
    at,
    car_ahead,
    detections,
    missed,
    numerical_jacobian,
    person,
    play,
    seconds,
    watching,
)
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.geometry.view import Viewpoint
from gaze_fusion_ros.samples import Flow, Frame, Label
from gaze_fusion_ros.tracking.flow import expect_flow
from gaze_fusion_ros.tracking.motion import Step
from gaze_fusion_ros.tracking.state import AY, LENGTH, SLOPE, STATES

GRID = np.stack(np.meshgrid(*[np.linspace(0.25, 0.75, 4)] * 2), axis=-1).reshape(-1, 2)


def with_flow(scene, shown_at=lambda t: t):
    """Return the scene's stream. `shown_at` gives the time of the picture that a frame holds."""
    rng, stream, last = np.random.default_rng(1), [], None

    def points(t):
        boxes = [scene.box(index, shown_at(t)) for index in range(len(scene.others))]
        return np.vstack([box[:2] + GRID * (box[2:] - box[:2]) for box in boxes])

    for item in scene.stream():
        flow = None
        if isinstance(item, Frame):
            if last:
                after = points(seconds(item))
                after += rng.normal(0, 0.08, after.shape)
                flow = Flow(last.stamp_ns, points(seconds(last)), after, 0.08)
            last = item
        stream.append(replace(item, flow=flow) if flow else item)
    return stream


def each_frame(stream, change):
    return [change(item) if isinstance(item, Frame) else item for item in stream]


def thinned(frame):
    """Search every third frame of a camera at 30 Hz, as a CPU does."""
    is_searched = round(30 * seconds(frame)) % 3 == 0
    return frame if is_searched else replace(frame, detections=detections(), is_searched=False)


def ids(results):
    return {user.id for result in results for user in result.objects}


def test_the_jacobian_agrees_with_a_numerical_one():
    state = np.zeros(STATES)
    state[: AY + 1], state[LENGTH:SLOPE] = (20, 3, -4, 2, 1, -0.5), (4, 1.8, 1.5)
    step = Step(0.1, 1.0, 0.0, 0.02, 0.0, 0.0, True, 0.0, 10.0, 0.0, 0.1, True)
    point, jacobian = Viewpoint(1.5, 0.0, 1.4, 0.1), np.zeros((2, STATES))

    def expected(state):
        expect_flow(state, -0.05, point, step, values := np.zeros(2), jacobian)
        return values

    numerical = numerical_jacobian(expected, state)
    np.testing.assert_allclose(jacobian[:, : AY + 1], numerical[:, : AY + 1], atol=1e-6)


def test_growth_gives_the_closing_speed_long_before_rough_boxes_do():
    def error_mps(stream):
        return abs(at(play(stream), 0.6).objects[0].velocity_mps[0] - 8)

    scene = Scene(Body(speed=15), (car_ahead(25, speed=8),), duration=1, box_noise=0.04)
    scenes = [scene.but(seed=seed) for seed in range(4)]
    assert max(error_mps(with_flow(each)) for each in scenes) < 1.2
    assert np.mean([error_mps(each.stream()) for each in scenes]) > 2


def test_a_video_that_repeats_every_third_picture_gives_the_same_closing_speed():
    scene = Scene(Body(speed=10), (car_ahead(30),), duration=1.5, frame_hz=30, inputs=())
    stream = with_flow(scene, lambda t: t - (round(30 * t) % 3 == 2) / 30)
    speeds_mps = [result.objects[0].velocity_mps[0] for result in play(stream)[-15:]]
    assert np.mean(speeds_mps) == pytest.approx(-10, abs=2)


def test_a_camera_that_does_not_judder_gives_the_closing_speed_with_its_second_frame():
    scene = Scene(Body(speed=10), (car_ahead(12),), duration=1 / 30, frame_hz=30, inputs=())
    assert play(with_flow(scene))[1].objects[0].velocity_mps[0] == pytest.approx(-10, abs=2.5)


def test_a_far_lead_s_slowing_shows_within_a_second():
    scene = Scene(Body(speed=20), (car_ahead(50, speed=20, braking=4, brakes_at=2),), duration=2.7)
    assert play(with_flow(scene))[-1].objects[0].velocity_mps[0] < 18.9


def test_one_flow_that_grows_as_a_standing_car_would_does_not_stop_a_fast_lead():
    def grown(frame):
        if round(10 * seconds(frame)) != 21:
            return frame
        after = frame.flow.before + 0.06 * (frame.flow.before - frame.flow.before.mean(axis=0))
        return replace(frame, flow=replace(frame.flow, after=after))

    scene = Scene(Body(speed=20), (car_ahead(35, speed=20),), duration=2.6)
    results = play(each_frame(with_flow(scene), grown))
    assert at(results, 2.1).objects[0].velocity_mps[0] > 18
    assert not any(result.warnings for result in results)


def test_a_fast_lead_that_runs_into_a_pile_up_is_still_warned_of():
    lead = car_ahead(35, speed=20, braking=1000, brakes_at=2)
    assert at(play(with_flow(Scene(Body(speed=20), (lead,), duration=2.4))), 2.3).warnings


def test_a_person_whose_points_scatter_most_when_they_move_most_does_not_seem_slower():
    rng = np.random.default_rng(0)

    def blurred(frame):
        if frame.flow and round(10 * seconds(frame)) % 2:
            after = frame.flow.after + rng.normal(0, 1, frame.flow.after.shape)
            return replace(frame, flow=replace(frame.flow, after=after))
        return frame

    scene = Scene(Body(speed=10), (person(30, 0),), duration=1.6, inputs=(), box_noise=0.04)
    stream = each_frame(with_flow(scene, lambda t: t + 0.05 * (round(10 * t) % 2)), blurred)
    speeds_mps = [result.objects[0].velocity_mps[0] for result in play(stream)[-8:]]
    assert np.mean(speeds_mps) == pytest.approx(-10, abs=2)


def test_a_lost_box_in_front_does_not_take_the_flow_of_a_rider_who_is_in_view():
    size = (1.75, 0.6, 1.7)
    rider = Body(30, 0, 6, np.pi, label=Label.CYCLIST, size=size, score=missed(0, 0.45))
    ghost = Body(14, speed=4, size=(4.1, 1.7, 1.9), score=missed(0.45, 1))
    scene = Scene(Body(speed=4), (rider,), duration=0.8, box_noise=0.04)
    haunted = scene.but(others=(rider, ghost)).stream()
    found = (each.detections for each in haunted if isinstance(each, Frame))
    stream = each_frame(with_flow(scene), lambda frame: replace(frame, detections=next(found)))
    assert play(stream)[-1].objects[-1].velocity_mps[0] == pytest.approx(-6, abs=1.5)


@pytest.mark.parametrize(("left_m", "is_warned"), [(-7.5, True), (-16, False)])
def test_one_weak_box_is_enough_for_a_rider_whom_the_flow_shows_crossing_into_our_path(
    left_m, is_warned
):
    size = (1.75, 0.6, 1.7)
    rider = Body(19, left_m, 5, np.pi / 2, label=Label.CYCLIST, size=size, score=lambda _: 0.25)
    scene = Scene(Body(speed=10), (rider,), duration=0.17, frame_hz=30)
    results = play(each_frame(with_flow(scene), thinned))
    assert bool(at(results, 2 / 30).objects) == bool(results[-1].warnings) == is_warned


@pytest.mark.parametrize(("score", "alerts"), [(0.2, 1), (0.8, 2)])
def test_a_weak_box_within_a_car_s_is_taken_for_a_part_of_it(score, alerts):
    def with_part(frame):
        left, top, right, bottom = car = frame.detections.boxes[0]
        part = left + (right - left) * 0.3, top, left + (right - left) * 0.6, (top + 4 * bottom) / 5
        own = score if seconds(frame) > 0.55 else 0.95
        found = detections((car, 0.95, Label.CAR), (part, own, Label.PERSON))
        return replace(frame, detections=found)

    scene = Scene(Body(speed=10), (car_ahead(30),), duration=1.8)
    last = play(each_frame(with_flow(scene), with_part))[-1]
    assert len(last.objects) == 2
    assert [warning.level for warning in last.warnings].count("alert") == alerts


@pytest.mark.parametrize(
    ("host", "part", "score", "lower", "count"),
    [
        (Label.PERSON, Label.PERSON, 0.3, 0.0, 1),
        (Label.CAR, Label.CAR, 0.3, 0.0, 1),
        (Label.CAR, Label.CAR, 0.8, 0.0, 2),
        (Label.CAR, Label.CAR, 0.3, 0.25, 2),
        (Label.CAR, Label.PERSON, 0.3, 0.0, 2),
    ],
    ids=["legs", "door", "as sure", "in front", "steps out"],
)
def test_a_weak_second_box_on_a_road_user_is_not_published(host, part, score, lower, count):
    def with_part(frame):
        left, top, right, bottom = whole = frame.detections.boxes[0]
        box = left, top + 0.2 * (bottom - top), (left + right) / 2, bottom + lower * (bottom - top)
        own = score if seconds(frame) > 0.55 else 0.95
        return replace(frame, detections=detections((whole, 0.95, host), (box, own, part)))

    scene = Scene(Body(), (Body(20, 3),), duration=1.5, box_noise=0)
    results = play(each_frame(with_flow(scene), with_part))
    assert (len(at(results, 0.5).objects), len(results[-1].objects)) == (2, count)


def test_a_look_at_someone_who_is_lost_mutes_no_advisory_for_another_on_our_path():
    others = person(40, -2.6, score=missed(1.2, 9)), person(34, -1.2, score=missed(0, 2.2))
    scene = Scene(Body(speed=7), others, duration=2.6, gaze=watching(0, 0, 1.2))
    assert [warning.level for warning in play(with_flow(scene))[-1].warnings] == ["advisory"]


@pytest.mark.parametrize(("gap_m", "speed"), [(62, 0), (25, 20)], ids=["stands", "brakes"])
def test_a_weakly_detected_car_that_follows_a_truck_is_no_part_of_it(gap_m, speed):
    car = car_ahead(gap_m, speed=speed, braking=6, brakes_at=1, score=lambda _: 0.5)
    truck = Body(9 + 1.3 * gap_m, speed=speed, label=Label.TRUCK, size=(10, 2.5, 3.6))
    scene = Scene(Body(speed=20), (car, truck), duration=1.7)
    assert (1, "alert") in [(each.id, each.level) for each in play(with_flow(scene))[-1].warnings]


def test_flow_carries_a_box_through_missed_detections():
    walker = person(20, -3, speed=1.5, heading=np.pi / 2, score=missed(2, 2.9))
    scene = Scene(Body(speed=2), (walker,), duration=3.5)
    results = play(with_flow(scene))
    (carried,) = at(results, 2.7).objects
    assert not carried.seen
    assert carried.box == pytest.approx(scene.box(0, 2.7), abs=3)
    assert len(ids(results)) == 1
    assert not at(scene.run(), 2.7).objects


def test_an_image_that_is_not_searched_is_no_missed_detection():
    scene = Scene(Body(speed=5), (car_ahead(20),), duration=2, frame_hz=30)
    for result in play(each_frame(with_flow(scene), thinned)):
        (car,) = result.objects
        assert car.seen
        assert car.box == pytest.approx(scene.box(0, seconds(result)), abs=5)


@pytest.mark.parametrize("pitch_deg", [-12, -4, 4, 12])
def test_a_wrong_horizon_keeps_the_id_and_the_box(pitch_deg):
    tilt = Rotation.from_euler("y", pitch_deg, degrees=True).as_matrix()
    pose = CAMERA.base_from_camera
    wrong = replace(CAMERA, base_from_camera=Rigid(tilt @ pose.rotation, pose.translation))
    scene = Scene(Body(speed=4), (person(25, -3, speed=1.3, heading=np.pi / 2),), duration=3)
    results = play(each_frame(with_flow(scene), lambda frame: replace(frame, camera=wrong)))
    assert len(ids(results)) == 1
    assert results[-1].objects[0].box == pytest.approx(scene.box(0, 3), abs=5)
    assert results[-1].objects[0].position_m == pytest.approx(scene.position(0, 3), abs=2.5)


@pytest.mark.parametrize(("left_m", "is_published"), [(0.3, True), (6, False)])
def test_weak_boxes_add_up_on_our_path_but_not_beside_the_road(left_m, is_published):
    scene = Scene(Body(speed=8), (person(35, left_m, score=lambda _: 0.22),), duration=1.5)
    assert bool(play(with_flow(scene))[-1].objects) == is_published


@pytest.mark.parametrize(("speed", "labels"), [(4, [Label.CYCLIST]), (0, [])])
def test_a_bicycle_alone_is_a_cyclist_once_it_moves(speed, labels):
    bicycle = Body(25, -9, speed, np.pi / 2, label=Label.BICYCLE, size=(1.75, 0.6, 1.2))
    results = play(with_flow(Scene(Body(speed=5), (bicycle,), duration=1.2)))
    assert [user.label for user in results[-1].objects] == labels


def test_a_child_is_placed_by_the_ground_and_the_parallax():
    child = replace(person(30, -3), size=(0.4, 0.4, 1.15))
    scene = Scene(Body(speed=8), (child,), duration=1.5)
    (found,) = play(with_flow(scene))[-1].objects
    assert found.position_m[0] == pytest.approx(scene.position(0, 1.5)[0], rel=0.12)


def corrected_from(time_s, stream):
    """Tilt the camera's extrinsics, which starts every filter again."""
    tilt = Rotation.from_euler("y", 0.5, degrees=True).as_matrix()
    pose = CAMERA.base_from_camera
    corrected = replace(CAMERA, base_from_camera=Rigid(tilt @ pose.rotation, pose.translation))
    return each_frame(stream, lambda f: replace(f, camera=corrected) if seconds(f) > time_s else f)


def test_a_correction_of_the_extrinsics_leaves_a_coasting_track_where_it_is():
    crossing = Body(30, -18, speed=8, heading=np.pi / 2, score=missed(1.7, 2.3))
    scene = Scene(Body(speed=3), (crossing,), duration=2.05)
    (car,) = at(play(corrected_from(1.95, scene.stream())), 2).objects
    assert car.position_m[1] == pytest.approx(scene.position(0, 2)[1], abs=0.8)


def test_a_filter_that_starts_again_keeps_a_lead_s_braking():
    scene = Scene(Body(speed=20), (car_ahead(30, speed=20, braking=3, brakes_at=2),), duration=3.3)
    results = play(corrected_from(2.85, with_flow(scene)))
    assert [warning.level for warning in at(results, 3.2).warnings] == ["alert"]


def test_a_filter_that_has_lost_its_box_starts_again_without_the_swerve_that_it_made_up():
    class Yanked(Body):
        """Its box and its flow go with something that passes in front."""

        def pose(self, t):
            return super().pose(t) @ Rigid(
                np.eye(3), np.array([0, -np.clip(15 * (t - 1), 0, 3), 0])
            )

    scene = Scene(Body(speed=10), (Yanked(20, 8, speed=7),), duration=1.3)
    (car,) = at(play(with_flow(scene)), 1.2).objects
    assert car.path[4, 1:] == pytest.approx(car.position_m + 2 * car.velocity_mps, abs=0.2)
