from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from benchmarks.fixtures.scene import CAMERA, FOCAL_PX, INTRINSICS, stamp
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.config import DetectorSettings, Settings, TrackingSettings, WarningSettings
from gaze_fusion_ros.detection.aim import Aim
from gaze_fusion_ros.detection.detector import Detector
from gaze_fusion_ros.evaluation.evaluate import paired_results
from gaze_fusion_ros.geometry.rotations import Rigid
from gaze_fusion_ros.samples import CameraImage, GazePoint, GazeRay, ImuReading, Odometry, Twist

CENTRE_X, CENTRE_Y = INTRINSICS.matrix[:2, 2]
LOOK = (200.0, CENTRE_Y)
STREET = np.zeros((INTRINSICS.height, INTRINSICS.width, 3), np.uint8)
STREET[360:392, 180:220] = 255  # A far car, 10 px wide in the plain input.


def image(t, camera=CAMERA):
    return CameraImage(stamp(t), camera, lambda _: STREET)


def foci(stream, settings=None):
    settings = (settings or Settings()).model_copy(
        update={"detector": DetectorSettings(focus=True)}
    )
    aim, found = Aim(settings), []
    for item in stream:
        if isinstance(item, CameraImage):
            found.append(aim.focused(item).focus)
        else:
            aim.add(item)
    return found


def twist(stamp_ns, rates):
    return Twist(stamp_ns, np.array([10.0, 0, 0]), rates)


@pytest.mark.parametrize(
    "sample",
    [
        twist,
        lambda stamp_ns, rates: ImuReading(stamp_ns, None, rates),
        lambda stamp_ns, rates: Odometry(stamp_ns, None, twist(stamp_ns, rates)),
    ],
)
def test_the_focus_follows_a_left_bend_and_returns_when_ego_motion_falls_silent(sample):
    bend = [sample(stamp(n / 10), np.array([0, 0, 0.1])) for n in range(11)]
    turning, silent = foci([*bend, image(1), image(3)])
    assert turning.path_column_px == pytest.approx(CENTRE_X - FOCAL_PX * np.tan(0.15))
    assert (silent.path_column_px, silent.horizon_row_px) == pytest.approx((CENTRE_X, CENTRE_Y))


def test_a_camera_that_faces_backwards_is_focused_on_its_middle():
    backwards = Rigid(np.diag([-1, -1, 1]) @ CAMERA.base_from_camera.rotation, np.zeros(3))
    (focus,) = foci([image(0, replace(CAMERA, base_from_camera=backwards))])
    assert (focus.path_column_px, focus.horizon_row_px) == pytest.approx(
        (INTRINSICS.width / 2, CENTRE_Y)
    )


def test_a_blink_keeps_the_look_and_lost_gaze_is_no_gaze():
    stream = [GazePoint(stamp(0), LOOK), GazePoint(stamp(0.1), None), image(0.3), image(0.6)]
    blinking, lost = foci(stream)
    assert blinking.gaze_px == LOOK
    assert [lost] == foci([image(0.6)])


def test_a_ray_counts_as_its_pixel_and_one_out_of_view_as_no_look():
    ray = CAMERA.directions(np.array([LOOK]))[0]
    ahead, behind = foci([GazeRay(stamp(0), ray), image(0), GazeRay(stamp(0.1), -ray), image(0.1)])
    assert ahead.gaze_px == pytest.approx(LOOK)
    assert behind.gaze_px is None


def test_a_sample_stamped_after_the_image_waits_for_the_next():
    early, late = foci([GazePoint(stamp(0.05), LOOK), image(0), image(0.1)])
    assert (early.gaze_px, late.gaze_px) == (None, LOOK)


def test_a_look_from_before_the_bag_looped_is_forgotten():
    assert foci([GazePoint(stamp(9), LOOK), image(0), image(9)])[1].gaze_px is None


@pytest.mark.parametrize(
    "settings",
    [
        Settings(tracking=TrackingSettings(fuse_gaze=False)),
        Settings(warnings=WarningSettings(mode="gaze-blind")),
    ],
)
def test_gaze_does_not_steer_the_detector_where_it_must_not_be_used(settings):
    assert foci([GazePoint(stamp(0), LOOK), image(0)], settings) == foci([image(0)])


def darting():
    for n in range(6):
        yield GazePoint(stamp(n / 10), (1000.0, CENTRE_Y) if n == 4 else LOOK)
        yield twist(stamp(n / 10), np.array([0, 0, n / 20]))
        yield image(n / 10)


def test_dropped_images_do_not_change_the_focus_of_the_others():
    *earlier, last = darting()
    samples = [item for item in earlier if not isinstance(item, CameraImage)]
    assert foci([*samples, last]) == foci([*earlier, last])[-1:]


@pytest.fixture
def short_sighted(small, monkeypatch):
    """Settings for a network that finds a white patch, if it is over 14 px wide."""

    def run(picture):
        x, y, width, height = cv2.boundingRect((picture[..., 0] > 127).astype(np.uint8))
        box = np.array([x + width / 2, y + height / 2, width, height]) / (picture.shape[1::-1] * 2)
        scores = [0.9 * (kind.name == "CAR" and width > 14) for kind in small.kinds.values()]
        return np.r_[box, scores][None]

    monkeypatch.setattr(Detector, "backend", lambda *_: SimpleNamespace(run=run))
    detector = DetectorSettings(model=str(small.weights), input_side_px=320, focus=True)
    return Settings(detector=detector)


def found(settings, workers=1):
    return [len(frame.detections) for frame, _ in Run(settings, workers).frames(darting())]


@pytest.mark.parametrize("workers", [1, 3])
def test_a_far_car_is_found_while_it_is_looked_at(short_sighted, workers):
    assert found(short_sighted, workers) == [1, 1, 1, 1, 0, 1]


def test_switched_off_the_focus_finds_nothing_more(short_sighted):
    detector = short_sighted.detector.model_copy(update={"focus": False})
    assert found(Settings(detector=detector)) == [0] * 6


def test_the_twin_without_gaze_gets_no_help_from_gaze_through_the_detector(short_sighted):
    assert any(result.objects for result in Run(short_sighted).results(darting()))
    pairs = paired_results(short_sighted, darting())
    assert [len(pair.detector.objects) for pair in pairs] == [0] * 6
