import math
from contextlib import suppress
from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.fixtures.headset import Headset, head, patchwork, pinhole
from benchmarks.fixtures.scene import CAMERA, detections, seconds, stamp
from gaze_fusion_ros.config import GazeSettings
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.eye.glasses import Glasses
from gaze_fusion_ros.geometry.angles import azimuth_elevation, unit_vector
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.results import EgoState
from gaze_fusion_ros.samples import Frame, HeadGaze, SceneImage

ROAD, ELSEWHERE = patchwork(0), patchwork(1)
INTRINSICS = pinhole(480, 270, 260)
TARGET_DEG = (8.0, -2.0)


def wear(pose_at, duration=1.0, outside=lambda _: ROAD, target=lambda _: TARGET_DEG, **changes):
    """Return the looks of a driver who holds a target, at 100 Hz, and the glasses."""
    headset, glasses = Headset(intrinsics=INTRINSICS), Glasses(GazeSettings(), None)
    lag_s, intrinsics = changes.get("scene_lag_s", 0), changes.get("intrinsics", INTRINSICS)
    events, tremor = [], changes.get("tremor_rad", 1e-5)
    for t in np.arange(0, duration, 0.01):
        in_scene = unit_vector(*np.radians(target(t)) + tremor * math.sin(99 * t)) @ pose_at(t)
        events.append((t, 0, HeadGaze(stamp(t), in_scene)))
    for t in np.arange(0.004, duration, 1 / changes.get("scene_hz", 30)):
        image = changes.get("distort", lambda i: i)(headset.see(outside(t), CAMERA, pose_at, t))
        scene = SceneImage(stamp(t + changes.get("clock_s", 0)), intrinsics, lambda _, i=image: i)
        events.append((t + lag_s, 1, scene))
    road, frames_s = changes.get("road", ROAD), np.arange(0.1, duration, 0.1)
    road_lag_s = changes.get("road_lag_s", 0)
    events += [(t + road_lag_s, 2, Frame(stamp(t), CAMERA, detections(), road)) for t in frames_s]
    rays = []
    for *_, item in sorted(events, key=lambda event: event[:2]):
        if isinstance(item, Frame):
            looks = glasses.complete(item, changes.get("ego")).rays
            assert all(ray.stamp_ns <= item.stamp_ns for ray in looks)
            rays += looks
        else:
            with suppress(BadMessageError):
                glasses.add(item)
    return rays, glasses


def errors_deg(rays, target=TARGET_DEG):
    found = azimuth_elevation(np.array([ray.direction for ray in rays]))
    return np.hypot(*(np.degrees(found) - target).T)


def shaking(t):
    return head(28 * math.sin(3.5 * t - 1), 5 * math.sin(5 * t), 4 * math.cos(2 * t))


def between(rays, start, end=math.inf):
    chosen = [ray for ray in rays if start <= seconds(ray) < end]
    assert chosen
    return chosen


def test_a_target_stays_put_while_the_head_turns():
    rays = between(wear(shaking, duration=1.6)[0], 0.05)
    assert np.percentile(errors_deg(rays), 95) < 0.5
    assert all(1.5 <= ray.sigma_deg < 1.6 for ray in rays)


def test_scene_images_that_arrive_late_lose_no_look():
    rays = between(wear(shaking, scene_lag_s=0.13)[0], 0.25)
    assert np.diff([seconds(ray) for ray in rays]).max() < 0.011
    assert errors_deg(rays).max() < 0.7


def test_a_fast_scene_camera_loses_no_look_while_the_road_frames_are_late():
    rays = between(wear(shaking, 0.5, scene_hz=200, road_lag_s=0.12)[0], 0.15)
    assert all(ray.direction is not None for ray in rays)
    assert errors_deg(rays).max() < 0.5


def test_the_scene_cameras_distortion_is_taken_out():
    bent = replace(INTRINSICS, model="equidistant", distortion=np.zeros(4))
    grid = np.indices((480, 270)).reshape(2, -1).T
    sources = (
        INTRINSICS.pixels(bent.rays(grid)).reshape(480, 270, 2).swapaxes(0, 1).astype(np.float32)
    )
    rays, _ = wear(shaking, 0.5, intrinsics=bent, distort=lambda i: cv2.remap(i, sources, None, 1))
    assert errors_deg(between(rays, 0.1)).max() < 0.5


@pytest.mark.parametrize("outside", [ELSEWHERE, np.zeros_like(ROAD)], ids=["elsewhere", "dark"])
def test_a_view_that_does_not_overlap_gives_no_gaze(outside):
    rays, _ = wear(shaking, outside=lambda _: outside)
    assert all(ray.direction is None for ray in between(rays, 0))


def test_gaze_becomes_unknown_soon_after_the_views_part_and_returns_with_them():
    rays, _ = wear(lambda _: head(), 1.9, lambda t: ELSEWHERE if 0.35 < t < 1.2 else ROAD)
    assert all(ray.direction is None for ray in between(rays, 0.65, 1.2))
    assert errors_deg(between(rays, 1.6)).max() < 0.5


def test_a_look_out_of_the_side_window_is_known_and_less_sure():
    def turn_deg(t):
        return 85 * np.clip((t - 0.25) / 0.6, 0, 1)

    rays, _ = wear(lambda t: head(turn_deg(t)), 1.6, target=lambda t: (turn_deg(t) + 5, 0))
    aside = between(rays, 1.3)
    assert errors_deg(aside, (90, 0)).max() < 3
    assert all(ray.sigma_deg > 2 for ray in aside)


@pytest.mark.parametrize(
    ("changes", "advice"),
    [({"road": None}, "road camera's images"), ({"clock_s": 50}, "on the camera's clock")],
)
def test_what_rules_out_registration_is_named(changes, advice):
    rays, glasses = wear(lambda _: head(), 0.3, **changes)
    assert all(ray.direction is None for ray in between(rays, 0))
    assert advice in glasses.advice[0]


def test_a_frozen_scene_camera_is_no_head_that_keeps_still():
    images = []

    def freezing(image):
        images.append(image)
        return images[:9][-1]

    rays, _ = wear(shaking, 1.2, distort=freezing)
    assert all(ray.direction is None for ray in between(rays, 0.35))


def test_a_frozen_tracker_is_no_eye_that_keeps_still():
    rays, _ = wear(lambda _: head(), 0.9, tremor_rad=0)
    assert list(map(seconds, rays)) == [0]


def test_a_slip_widens_the_uncertainty_and_a_new_calibration_is_advised(monkeypatch):
    monkeypatch.setattr("gaze_fusion_ros.eye.line_of_sight._SAMPLES", 2)  # In place of a minute's.
    ego = EgoState(Rigid.identity(), np.array([15.0, 0]), 0.0, 0.0, np.eye(6))
    rays, glasses = wear(lambda _: head(), 1.3, target=lambda t: (6 * (t > 0.45), 0), ego=ego)
    assert between(rays, 0.2)[0].sigma_deg < 1.6 < 3 < rays[-1].sigma_deg
    assert errors_deg(rays[-1:], (3, 0)) < 0.3
    assert "Calibrate again" in glasses.advice[0]


def test_a_head_is_not_sure_between_scene_images_that_are_too_few():
    rays, _ = wear(shaking, 2.0, scene_hz=5)
    assert errors_deg([ray for ray in rays if ray.direction is not None]).max() < 1.3


def test_images_that_stay_unmatched_are_named():
    rays, glasses = wear(shaking, 3.4, road=ELSEWHERE, scene_hz=2)
    assert all(ray.direction is None for ray in rays)
    assert "do not match" in glasses.why_head_is_lost
    assert glasses.advice == [glasses.why_head_is_lost]


def test_a_scene_image_of_one_pixel_does_not_hang():
    rays, _ = wear(shaking, 0.3, intrinsics=pinhole(1, 1, 300), distort=lambda image: image[:1, :1])
    assert all(ray.direction is None for ray in between(rays, 0))
