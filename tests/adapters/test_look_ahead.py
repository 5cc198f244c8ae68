import math
from dataclasses import replace

import cv2
import numpy as np
import pytest

from gaze_fusion_ros.adapters.look_ahead import look_ahead
from gaze_fusion_ros.ego.mounting import angles_of
from gaze_fusion_ros.vision.vanishing_point import vanishing_point
from tests.ego.street import SIZE, Street, mounted


def road(rng, point=(240, 135)):
    """Lane marks on a surface that is another in every image."""
    image = cv2.GaussianBlur(rng.uniform(60, 140, (270, 480)).astype(np.uint8), (0, 0), 1)
    for column in (-200, 100, 400, 700):
        cv2.line(image, point, (column, 270), 230, 2, cv2.LINE_AA)
    return image


def found(speed_mps, paint):
    rng, guess = np.random.default_rng(0), mounted(horizon_sigma_rad=0.1)
    frames = Street(speed_mps, declared=guess, rate_hz=10).frames()
    return look_ahead(replace(frame, image=paint(road(rng))) for frame in frames)


def test_the_angles_come_from_the_flow_alone():
    street = Street(true=mounted(-12, 5), declared=mounted(horizon_sigma_rad=0.1))
    camera = look_ahead(street.frames())
    assert np.degrees(angles_of(camera)) == pytest.approx([-12, 5], abs=0.5)
    assert 0 < camera.horizon_sigma_rad < 0.01
    assert look_ahead([]) is None


def test_a_curved_bonnet_is_found_while_driving_and_an_open_road_has_none():
    camera = found(10, lambda image: cv2.ellipse(image, (240, 290), (400, 80), 0, 0, 360, 40, -1))
    assert camera.bonnet_row_px / SIZE[1] == pytest.approx(211 / 270, abs=0.025)
    assert found(10, lambda image: image).bonnet_row_px == math.inf


def test_at_a_standstill_a_black_border_is_found_and_a_stop_line_is_no_bonnet():
    def paint(image):
        image[190:196], image[240:] = 255, 0
        return image

    assert found(0, paint).bonnet_row_px / SIZE[1] == pytest.approx(240 / 270, abs=0.01)


def test_lane_marks_lead_from_a_rough_point_to_where_they_meet():
    rng, start = np.random.default_rng(0), np.array([240.0, 135])
    point = vanishing_point([road(rng, (222, 130)) for _ in range(10)], start, 270)
    assert point.pixel == pytest.approx([222, 130], abs=2)
    assert vanishing_point([np.zeros((270, 480), np.uint8)] * 10, start, 270) is None
