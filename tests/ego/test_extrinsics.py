from dataclasses import replace
from itertools import cycle

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from benchmarks.fixtures.scene import BASE_FROM_OPTICAL, Body, Scene, play
from gaze_fusion_ros.adapters.settings_file import load_settings
from gaze_fusion_ros.config import Settings
from gaze_fusion_ros.ego.extrinsics import Extrinsics
from gaze_fusion_ros.ego.mounting import angles_of
from gaze_fusion_ros.ego.visual_odometry import VisualOdometry
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.live.extrinsics_file import ExtrinsicsFile
from gaze_fusion_ros.pipeline import Pipeline
from gaze_fusion_ros.samples import Detections, Frame, GazeRay, Label
from tests.ego.street import Street, mounted, played


def cameras(frames):
    extrinsics, odometry = Extrinsics(), VisualOdometry()
    return [extrinsics.correct(frame, odometry)[0].camera for frame in frames]


def degrees(camera):
    return np.degrees(angles_of(camera)).tolist()


@pytest.mark.parametrize(("speed_mps", "turn_rps"), [(10, 0), (4, 0.15), (-3, 0)])
@pytest.mark.parametrize("declared", [mounted(12, 2), mounted(horizon_sigma_rad=0.1)])
def test_wrong_angles_are_mended_within_three_seconds_in_a_few_steps(declared, speed_mps, turn_rps):
    used = cameras(Street(speed_mps, turn_rps, true=mounted(2, -1), declared=declared).frames())
    assert degrees(used[-1]) == pytest.approx([2, -1], abs=0.5)
    assert len(set(used)) <= 6


def test_a_wrong_angle_is_told_and_a_guess_is_not():
    wrong, _ = played(Street(declared=mounted(0, 3)).frames())
    (sentence,) = wrong.extrinsics.latest.advice
    assert "yaw_deg is given as 3.00" in sentence
    guessed, _ = played(Street(declared=mounted(0, 3, horizon_sigma_rad=0.1)).frames())
    assert guessed.extrinsics.latest.advice == []


def test_a_sound_camera_is_kept_through_bends_and_bumps():
    street = Street(6, lambda t: 0.25 * np.sin(t), lambda t: 0.1 * np.sin(9 * t), seconds=8)
    frames = replace(street, declared=mounted(0.5, -0.4)).frames()
    assert set(cameras(frames)) == {frames[0].camera}
    assert played(frames)[0].extrinsics.latest.advice == []


def test_road_users_give_the_pitch_at_a_standstill():
    true = mounted(-8)
    corners = [[[x, y + 0.9, 0.13], [x, y - 0.9, -1.4]] for x, y in ((12, 0), (20, 4), (30, -4))]
    boxes = true.pixels(np.reshape(corners, (-1, 3))).reshape(-1, 4)
    cars = Detections(boxes, np.ones(3), np.full(3, Label.CAR))
    frames = Street(0, true=true, declared=mounted(), seconds=1).frames()
    used = cameras([replace(frame, detections=cars) for frame in frames])
    assert degrees(used[-1]) == pytest.approx([-8, 0], abs=0.7)


def after_parked_cars(count, sizes_m, true, declared, sides=(1, -1), then_s=0):
    """Return each frame's extrinsics, and the names of the settings that the advice calls wrong."""
    lefts_m, heights_m = cycle(4 * side for side in sides), cycle(sizes_m)
    cars = [Body(20 + 7 * n, next(lefts_m), size=(4.1, 1.7, next(heights_m))) for n in range(count)]
    scene = Scene(Body(speed=14), tuple(cars), count / 2 + then_s, frame_hz=10 / 3, camera=true)
    stream = [replace(s, camera=declared) if isinstance(s, Frame) else s for s in scene.stream()]
    pipeline = Pipeline(Settings())
    used = [each.base_from_camera or declared.base_from_camera for each in play(stream, pipeline)]
    return used, [sentence.split()[2] for sentence in pipeline.extrinsics.latest.advice]


def placed(height_m, roll_deg=0):
    rolled = Rotation.from_euler("x", roll_deg, degrees=True).as_matrix() @ BASE_FROM_OPTICAL
    return replace(mounted(), base_from_camera=Rigid(rolled, np.array([1.5, 0, height_m])))


@pytest.mark.parametrize(
    ("declared", "sides", "wrong"),
    [(placed(2.1), (1,), "height_m"), (placed(1.4, roll_deg=7), (1, -1), "roll_deg")],
)
def test_a_wrong_height_or_roll_is_mended_gently_after_fifty_cars(declared, sides, wrong):
    used, told = after_parked_cars(62, [1.53], placed(1.4), declared, sides, then_s=24)
    assert np.abs(np.diff([each.translation[2] for each in used])).max() < 0.03
    assert used[-1].translation[2] == pytest.approx(1.4, abs=0.15)
    assert used[-1].rotation == pytest.approx(BASE_FROM_OPTICAL, abs=0.025)
    assert told == [wrong]


@pytest.mark.parametrize(
    ("count", "cars_m", "camera", "advice"),
    [
        pytest.param(62, [1.9], placed(1.4), ["height_m"], id="pickups"),
        pytest.param(22, [1.3, 2.4], placed(1.4), ["height_m"], id="vans on one side"),
        pytest.param(22, [1.53], placed(2.8), [], id="roofs seen from a lorry"),
    ],
)
def test_unusual_cars_replace_no_right_height_or_roll(count, cars_m, camera, advice):
    used, told = after_parked_cars(count, cars_m, camera, camera)
    assert used[-1] is camera.base_from_camera
    assert told == advice


def test_a_gaze_ray_stays_on_its_pixel_when_the_camera_is_corrected():
    wrong, pixel = mounted(8, 3), np.array([[700.0, 300.0]])
    (direction,) = wrong.directions(pixel)
    frames = [
        replace(frame, rays=(GazeRay(frame.stamp_ns, direction + 1e-6 * (n % 2)),))
        for n, frame in enumerate(Street(declared=wrong).frames())
    ]
    result = played(frames)[1][-1]
    assert result.base_from_camera.rotation[:, 2] == pytest.approx([1, 0, 0], abs=0.01)
    assert result.gaze.pixel == pytest.approx(pixel[0], abs=3)


def test_a_transform_that_is_sent_again_keeps_the_estimate():
    frames = Street(declared=mounted(5)).frames()
    frames[-1] = replace(frames[-1], camera=mounted(5), flow=None)
    assert degrees(cameras(frames)[-1]) == pytest.approx([0, 0], abs=0.5)


def test_the_node_stores_what_it_finds_beside_its_own_settings(tmp_path):
    path, notes = tmp_path / "found.yaml", []
    settings = load_settings(None, [f"recording.extrinsics_file={path}", "vehicle.width_m=2.1"])
    estimate = played(Street(true=mounted(3, -2), declared=mounted()).frames())[0].extrinsics.latest
    for _ in range(2):
        ExtrinsicsFile(settings, notes.append).offer(estimate, 0)
    stored = load_settings(path, None)
    found = stored.camera.pitch_deg, stored.camera.yaw_deg, stored.camera.height_m
    assert found == pytest.approx((3, -2, 1.4), abs=0.2)
    assert (stored.vehicle.width_m, notes) == (2.1, [])

    path.write_text("the user's own")
    ExtrinsicsFile(settings, notes.append).store(estimate)
    assert path.read_text() == "the user's own"
    assert "Name another file" in notes[0]
