from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.fixtures.headset import pinhole
from benchmarks.fixtures.scene import CAMERA, detections, stamp
from gaze_fusion_ros.geometry.box_motion import box_motions
from gaze_fusion_ros.samples import Frame, Label
from gaze_fusion_ros.vision.flow import FlowImage, FlowTracker

SIZE = 640, 360
CAR = np.array([200.0, 150, 280, 220])


def texture(size=SIZE, seed=0):
    coarse = np.random.default_rng(seed).integers(0, 256, (size[1] // 8 + 1, size[0] // 8 + 1))
    return cv2.resize(coarse.astype(np.uint8), size, interpolation=cv2.INTER_CUBIC)


def warped(image, shift_px, scale=1.0):
    matrix = np.array([[scale, 0, shift_px[0]], [0, scale, shift_px[1]]], float)
    return cv2.warpAffine(image, matrix, image.shape[::-1], borderMode=cv2.BORDER_REFLECT)


def with_car(shift_px):
    image, (left, top, right, bottom) = texture(), CAR.astype(int)
    image[top:bottom, left + shift_px : right + shift_px] = texture((80, 70), seed=1)
    return image


def update(tracker, time_s, image, *boxes, full_size=None):
    camera = replace(CAMERA, lens=pinhole(*(full_size or image.shape[1::-1]), 500))
    found = detections(*((box, 0.9, Label.CAR) for box in boxes))
    return tracker.update(Frame(stamp(time_s), camera, found), FlowImage.of(image))


def flow_between(first, second, step_s=0.1, **options):
    tracker = FlowTracker()
    assert update(tracker, 0, first, **options) is None
    return update(tracker, step_s, second, **options)


@pytest.mark.parametrize("size", [SIZE, (360, 640), (1280, 720), (1921, 1081)])
def test_the_background_is_followed_to_a_fraction_of_a_pixel_at_any_size(size):
    image = texture(size)
    flow = flow_between(image, warped(image, (-2.5, 1.25), 1.005))
    errors = np.hypot(*(flow.after - (1.005 * flow.before + (-2.5, 1.25))).T)
    assert flow.since_ns == stamp(0)
    assert len(errors) > 100
    assert np.median(errors) < 2 * flow.noise_px


def test_an_image_that_was_decoded_smaller_gives_pixels_of_the_full_one():
    flow = flow_between(texture(), warped(texture(), (3, 0)), full_size=(1280, 720))
    assert np.median(flow.after - flow.before, axis=0) == pytest.approx((6, 0), abs=0.1)
    assert (flow.before.max(axis=0) > (1200, 640)).all()


def test_a_road_user_keeps_its_points_between_detections():
    tracker, box = FlowTracker(), CAR[None]
    update(tracker, 0, with_car(0), CAR)
    for step in range(1, 9):
        flow = update(tracker, step / 10, with_car(6 * step))
        box = box_motions(box, flow.before, flow.after, flow.noise_px).moved(box)
    assert box[0] == pytest.approx(CAR + np.array([48, 0, 48, 0]), abs=1)


def test_a_box_that_is_never_detected_again_loses_its_points():
    tracker, image = FlowTracker(), texture()
    update(tracker, 0, image, CAR)
    counts = [len(update(tracker, step / 4, image).before) for step in range(1, 10)]
    assert counts[0] > counts[-1] == len(flow_between(image, image).before)


@pytest.mark.parametrize("step_s", [-0.1, 0, 1])
def test_there_is_no_flow_backwards_in_time_or_across_a_gap(step_s):
    assert flow_between(texture(), texture(), step_s) is None


@pytest.mark.parametrize("size", [(320, 180), SIZE], ids=["as decoded", "only in full"])
def test_flow_starts_afresh_where_the_image_size_changes(size):
    tracker = FlowTracker()
    update(tracker, 0, texture(), CAR, full_size=(1280, 720))
    assert update(tracker, 0.1, texture(size)) is None
    assert update(tracker, 0.2, texture(size)) is not None


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_chance_matches_across_a_cut_give_a_box_no_sharp_motion(seed):
    tracker = FlowTracker()
    update(tracker, 0, texture(), CAR)
    flow = update(tracker, 0.1, texture(seed=seed))
    motions = box_motions(CAR[None], flow.before, flow.after, flow.noise_px)
    assert not motions.is_known[0] or motions.shift_sigmas_px[0] > 5 * flow.noise_px


@pytest.mark.parametrize("size", [SIZE, (16, 16), (2, 2), (4000, 1)])
def test_a_blank_image_has_no_points_even_in_a_box(size):
    tracker, blank = FlowTracker(), np.full((*size[::-1], 3), 90, np.uint8)
    update(tracker, 0, blank, CAR)
    assert update(tracker, 0.1, blank).before.shape == (0, 2)
