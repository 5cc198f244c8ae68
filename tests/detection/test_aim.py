import math
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from benchmarks.fixtures.scene import CAMERA, INTRINSICS, stamp
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.config import DetectorSettings, Settings
from gaze_fusion_ros.detection.aim import Aim, Focus, Schedule
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.errors import BadMessageError
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.samples import CameraImage


@pytest.mark.parametrize(
    ("camera_hz", "rate_hz", "every"), [(10, 10, 1), (30, 10, 3), (60, 10, 6), (60, math.inf, 1)]
)
def test_images_are_searched_at_the_rate_despite_jitter(camera_hz, rate_hz, every):
    schedule, jitter_s = Schedule(rate_hz), np.random.default_rng(0).uniform(-3e-3, 3e-3, 60)
    picked = [n for n in range(60) if schedule.picks(stamp(n / camera_hz + jitter_s[n]))]
    assert picked == list(range(0, 60, every))


def test_the_first_image_of_a_bag_that_has_looped_is_searched():
    schedule = Schedule(10)
    assert [schedule.picks(stamp(t)) for t in (5, 5.03, 0, 0.03)] == [True, False, True, False]


def test_a_camera_that_faces_backwards_is_focused_on_its_horizon():
    backwards = Rigid(np.diag([-1, -1, 1]) @ CAMERA.base_from_camera.rotation, np.zeros(3))
    focus = Aim().focus(replace(CAMERA, base_from_camera=backwards))
    assert focus.horizon == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    ("top", "bottom", "horizon"),
    [(0.5, 0.55, 0.5), (0.1, 0.9, 0.5), (0.79, 0.84, 0.77)],
    ids=["they agree", "a near truck", "a tilted camera"],
)
def test_only_far_road_users_that_clearly_disagree_move_the_horizon(top, bottom, horizon):
    boxes = np.array([[0.4, top, 0.5, bottom]] * 3)
    assert Focus(0.5).corrected_horizon(boxes, 0.375) == pytest.approx(horizon)


@pytest.fixture
def short_sighted(small, monkeypatch):
    """Settings for a network that finds white patches, if they are over 14 px wide."""

    def run(picture):
        patches = cv2.connectedComponentsWithStats((picture[..., 0] > 127).astype(np.uint8))[2]
        corner, size = np.hsplit(patches[1:, :4][patches[1:, 2] > 14], 2)
        boxes = np.hstack([corner + size / 2, size]) / (picture.shape[1::-1] * 2)
        scores = [0.9 * (kind.name == "CAR") for kind in small.kinds.values()]
        return np.hstack([boxes, np.tile(scores, (len(boxes), 1))])

    monkeypatch.setattr(Detector, "backend", lambda *_: SimpleNamespace(run=run))
    return {"model": str(small.weights), "input_side_px": 320, "device": "cpu"}


def street(row):
    """A near car, and a far one that is 10 px wide in the coarse view."""
    picture = np.zeros((INTRINSICS.height, INTRINSICS.width, 3), np.uint8)
    picture[row : row + 32, 180:220] = picture[row : row + 64, 800:900] = 255
    return lambda _: picture


def frames(detector, decoders, camera_hz=10, workers=1):
    images = [CameraImage(stamp(n / camera_hz), CAMERA, each) for n, each in enumerate(decoders)]
    run = Run(Settings(detector=DetectorSettings(**detector)), workers)
    return [frame for frame, _ in run.frames(images)]


@pytest.mark.parametrize(("focus", "count"), [(True, 2), (False, 1)])
def test_only_the_band_finds_a_far_car(short_sighted, focus, count):
    (frame,) = frames(short_sighted | {"focus": focus}, [street(360)])
    assert len(frame.detections) == count


@pytest.mark.parametrize("workers", [1, 3])
def test_the_band_finds_the_road_under_a_wrong_pitch_and_past_a_bad_image(short_sighted, workers):
    def damaged(_):
        raise BadMessageError("undecodable image", "no JPEG")

    found = frames(short_sighted, [street(600), damaged, *[street(600)] * 20], workers=workers)
    assert [len(frame.detections) for frame in found] == [1, 1, *[2] * 19]


@pytest.mark.parametrize(("rate_hz", "every"), [(0, 3), (30, 1)])
def test_an_image_that_is_left_out_still_gives_a_frame_with_its_flow(short_sighted, rate_hz, every):
    found = frames(short_sighted | {"search_rate_hz": rate_hz}, [street(360)] * 7, camera_hz=30)
    assert [frame.is_searched for frame in found] == [n % every == 0 for n in range(7)]
    assert all(bool(len(frame.detections)) == frame.is_searched for frame in found)
    assert all(frame.flow and frame.quality for frame in found[1:])
