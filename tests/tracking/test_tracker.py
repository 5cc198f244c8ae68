import itertools
import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.stats import chi2

from benchmarks.fixtures.reference_data import ROOT
from benchmarks.fixtures.scene import (
    BASE_FROM_OPTICAL,
    CAMERA,
    CAR_M,
    INTRINSICS,
    Body,
    Scene,
    at,
    missed,
    person,
    play,
    seconds,
    without,
)
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.samples import Detections, Frame, Label
from gaze_fusion_ros.simulation.drive import simulate

FOLLOWING = Scene(Body(speed=10), (Body(25, 0, speed=11),))
WHOLE_METRES = Camera(INTRINSICS, Rigid(BASE_FROM_OPTICAL, np.array([2, 0, 2])))
STORIES = {
    "lead car": FOLLOWING,
    "parked car": Scene(Body(speed=8), (Body(48, -3),)),
    "oncoming car": Scene(Body(speed=8), (Body(80, 3.5, speed=8, heading=np.pi),)),
    "crossing car": Scene(Body(), (Body(28, -15, speed=7, heading=np.pi / 2),)),
    "crossing person": Scene(Body(speed=3), (person(28, -4, speed=1.4, heading=np.pi / 2),)),
    "40 frames a second": FOLLOWING.but(frame_hz=40),
}


def ids(results):
    return {o.id for result in results for o in result.objects}


def relabelled(scene, label, start, end):
    return [
        replace(s, detections=replace(s.detections, labels=np.full(len(s.detections), label)))
        if isinstance(s, Frame) and start <= seconds(s) < end
        else s
        for s in scene.stream()
    ]


@pytest.mark.parametrize("scene", STORIES.values(), ids=STORIES)
def test_position_velocity_and_path_are_found(scene):
    (found,) = scene.run()[-1].objects
    later = scene.ego.pose(4).inverse() @ scene.others[0].pose(6)
    assert found.position_m == pytest.approx(scene.position(0, 4), abs=1.2)
    assert found.velocity_mps == pytest.approx(scene.velocity(0, 4), abs=1.0)
    assert found.path[4] == pytest.approx([2, *later.translation[:2]], abs=3.0)


def test_a_tilted_camera_with_a_distorting_lens_gives_the_same_metres():
    tilt = Rotation.from_euler("ZYX", [8, 6, 1], degrees=True).as_matrix()
    intrinsics = replace(INTRINSICS, distortion=np.array([-0.25, 0.08, 0, 0, 0]))
    camera = Camera(
        intrinsics, Rigid(tilt @ BASE_FROM_OPTICAL, CAMERA.base_from_camera.translation)
    )
    scene = STORIES["parked car"].but(camera=camera)
    assert scene.run()[-1].objects[0].position_m == pytest.approx(scene.position(0, 4), abs=1.0)


def test_driving_past_a_tall_van_reveals_its_size():
    scene = Scene(Body(speed=8), (Body(46, -4, size=(4.8, 1.9, 1.9)),), box_noise=0.01)
    assert scene.run()[-1].objects[0].size_m[2] == pytest.approx(1.9, abs=0.15)


def test_covariances_cover_the_error_although_sizes_are_unknown():
    rng, squared_errors = np.random.default_rng(0), []
    for seed in range(12):
        cars = tuple(
            Body(rng.uniform(22, 35), y, speed=10, size=np.multiply(CAR_M, rng.normal(1, 0.07)))
            for y in (-8, 0, 8)
        )
        scene = Scene(Body(speed=10), cars, duration=3, seed=seed)
        for index, found in enumerate(scene.run()[-1].objects):
            error = found.position_m - scene.position(index, 3)
            squared_errors.append(error @ np.linalg.solve(found.covariance[:2, :2], error))
    assert len(squared_errors) == 36
    # A consistent filter gives 2. These boxes lack the lasting errors that it allows for.
    assert 0.25 < np.mean(squared_errors) < 2.5


def test_a_path_grows_less_certain_and_a_braking_car_does_not_reverse():
    scene = Scene(Body(speed=5), (Body(20, 0, speed=10, braking=3, brakes_at=1.5),))
    (car,) = scene.run()[-1].objects
    assert (np.diff(car.path[:, 1]) >= -0.01).all()
    assert (np.diff(np.linalg.det(car.path_covariance)) > 0).all()
    np.testing.assert_allclose(car.path_covariance[0], car.covariance[:2, :2])


def test_a_missed_road_user_coasts_with_its_predicted_box():
    scene = Scene(Body(), (Body(28, -15, speed=7, heading=np.pi / 2, score=missed(2, 2.15)),))
    (car,) = at(scene.run(), 2.1).objects
    assert not car.seen
    assert car.box == pytest.approx(scene.box(0, 2.1), abs=8)


def test_a_road_user_that_leaves_the_image_loses_its_box_and_then_ends():
    results = Scene(Body(speed=10), (Body(25, -6),), duration=5).run()
    assert [o for result in results for o in result.objects][-1].box is None
    assert (ids(results), results[-1].objects) == ({1}, ())


def test_the_id_holds_through_an_occlusion():
    hidden = person(20, -4, speed=1.4, heading=np.pi / 2, score=missed(1.5, 3))
    results = Scene(Body(), (hidden,)).run()
    assert (ids(results), len(results[-1].objects)) == ({1}, 1)


def test_the_id_holds_through_dropped_frames():
    assert ids(play(without(STORIES["crossing car"].stream(), Frame, 1.5, 2.3))) == {1}


def test_two_people_who_pass_each_other_keep_their_ids():
    left, right = (
        person(x, y, speed=1.4, heading=-np.sign(y) * np.pi / 2) for x, y in [(15, 3), (16, -3)]
    )
    found = {o.id: o.position_m[1] for o in Scene(Body(), (left, right)).run()[-1].objects}
    assert found == pytest.approx({1: -2.6, 2: 2.6}, abs=0.5)


def test_low_scores_continue_a_track_but_start_none():
    fading = Body(25, 0, speed=10, score=lambda t: 0.15 if 2 <= t < 2.4 else 0.9)
    results = Scene(Body(speed=10), (fading, Body(25, 6, speed=10, score=lambda _: 0.15))).run()
    assert all([(o.id, o.seen) for o in result.objects] == [(1, True)] for result in results)


def test_traffic_lights_are_no_road_users():
    assert not ids(play(relabelled(FOLLOWING, Label.TRAFFIC_LIGHT, 0, 9)))


def test_a_brief_change_of_class_is_ignored_and_a_lasting_one_keeps_the_id():
    brief = play(relabelled(FOLLOWING, Label.TRUCK, 2, 2.3))
    lasting = play(relabelled(FOLLOWING, Label.TRUCK, 0.5, 9))
    assert {o.label for result in brief for o in result.objects} == {Label.CAR}
    assert (ids(lasting), lasting[-1].objects[0].label) == ({1}, Label.TRUCK)


def test_a_cyclist_whose_bicycle_is_missed_stays_a_cyclist():
    cyclist = Body(12, -2, speed=5, label=Label.CYCLIST, size=(1.75, 0.6, 1.7))
    results = play(relabelled(Scene(Body(speed=5), (cyclist,)), Label.PERSON, 1, 9))
    assert results[-1].objects[0].label == Label.CYCLIST


def test_a_box_that_the_border_cuts_does_not_drag_the_track():
    scene = Scene(Body(speed=4), (Body(22, -5),), duration=3.5)
    (car,) = scene.run()[-1].objects
    assert scene.box(0, 3.5)[2] > INTRINSICS.width + 300
    assert car.position_m == pytest.approx(scene.position(0, 3.5), abs=0.6)
    assert np.linalg.norm(car.velocity_mps) < 0.5


@pytest.mark.parametrize(
    "turning",
    [Body(12, 0, speed=7, curvature=1 / 40), Body(45, 3, speed=6, heading=np.pi, curvature=1 / 25)],
    ids=["ahead", "oncoming"],
)
def test_the_path_of_a_turning_car_bends_with_it(turning):
    scene = Scene(Body(), (turning,), duration=3, box_noise=0.005)
    (car,) = scene.run()[-1].objects
    bent_m, straight_m = car.path[4, 1:], car.position_m + 2 * car.velocity_mps
    assert math.dist(bent_m, scene.position(0, 5)) < 0.8 * math.dist(
        straight_m, scene.position(0, 5)
    )


def test_a_side_that_a_nearer_car_hides_drags_the_track_less():
    scene = Scene(Body(), (Body(30, 4, speed=2, heading=-np.pi / 2), Body(14, -0.8)), duration=1.9)

    def error_m(boxes):
        """The detector draws only what it sees of the far car, and these of the two boxes."""
        stream = scene.stream()
        for index, frame in enumerate(stream):
            if isinstance(frame, Frame):
                far, near = frame.detections.boxes
                far[2] = min(far[2], near[0])
                stream[index] = replace(frame, detections=frame.detections[boxes])
        return abs(play(stream)[-1].objects[0].position_m[1] - scene.position(0, 1.9)[1])

    assert error_m(np.array([0, 1])) < 0.8 * error_m(np.array([0]))


def test_errors_in_simulated_drives_are_as_large_as_the_covariances_say():
    squared_errors, scenarios = [], ("left-turn", "cut-in", "cyclist", "bend-parked")
    for scenario, seed in itertools.product(scenarios, range(200, 206)):
        drive = simulate(scenario, seed)
        for frame, result in enumerate(play(drive.inputs)):
            for found in (o for o in result.objects if o.seen):
                actor = np.nanargmax(iou(found.box[None], drive.truth.boxes[frame]))
                if drive.truth.scored[frame, actor]:
                    error = found.position_m - drive.truth.positions_m[frame, actor]
                    squared_errors.append(error @ np.linalg.solve(found.covariance[:2, :2], error))
    inside_50, inside_95 = np.less.outer(squared_errors, chi2.ppf([0.5, 0.95], 2)).mean(axis=0)
    assert 0.35 < inside_50 < 0.7
    assert 0.88 < inside_95 < 0.99


@pytest.mark.parametrize("label", [Label.PERSON, Label.CYCLIST, Label.TRUCK, Label.BUS])
def test_a_box_that_fits_no_road_user_still_gives_a_real_size_in_front_of_the_camera(label):
    box = np.array([[0.47, 0.83, 0.5, 0.89]]) * ([INTRINSICS.width, INTRINSICS.height] * 2)
    (result,) = play([Frame(1, CAMERA, Detections(box, np.array([0.95]), np.array([label])))])
    (found,) = result.objects
    assert found.size_m.min() > 0
    assert found.position_m[0] > CAMERA.base_from_camera.translation[0]


def test_no_frame_waits_for_the_compiler():
    script = """
import numba.core.event
from tests.tracking.test_gaze_lock import SCENE, Settings, watching
from benchmarks.fixtures.scene import Pipeline, play
from tests.tracking.test_tracker import FOLLOWING, WHOLE_METRES
pipeline = Pipeline(Settings())
with numba.core.event.install_recorder("numba:compiler_lock") as loads:
    assert play(SCENE.but(gaze=watching(0), inputs=("fix", "imu", "twist")).stream(), pipeline)
    assert play(FOLLOWING.but(camera=WHOLE_METRES).stream())
assert not loads.buffer
"""
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
