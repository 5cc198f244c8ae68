from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.fixtures.scene import CAMERA, detections
from benchmarks.road_course import with_lane_marks
from benchmarks.warning_times import count, warnings_of
from gaze_fusion_ros.samples import Frame, GazePoint, Label
from gaze_fusion_ros.simulation.drive import drive_through
from gaze_fusion_ros.simulation.scenarios import bend_parked
from gaze_fusion_ros.vision.lane_marks import find_lane_marks

FRAME = Frame(0, CAMERA, detections())


def road():
    """Two marks, a post and a stop line, at half of the camera's size."""
    grey = np.full((360, 640), 90, np.uint8)
    for ends in ((100, 356), (300, 196)), ((540, 356), (340, 196)), ((30, 190), (30, 300)):
        cv2.line(grey, *ends, 220, 3, cv2.LINE_AA)
    return cv2.line(grey, (260, 320), (380, 320), 220, 3)


def test_the_pieces_are_the_marks_and_point_at_the_vanishing_point():
    x1, y1, x2, y2 = find_lane_marks(FRAME, road()).T
    assert x1 + (x2 - x1) * (360 - y1) / (y2 - y1) == pytest.approx(640, abs=12)
    assert x1.min() < 250 < 1030 < x1.max()


def test_edges_within_a_road_user_or_on_the_bonnet_are_left_out():
    camera = replace(CAMERA, bonnet_row_px=600)
    frame = Frame(0, camera, detections(([640, 300, 1280, 720], 0.9, Label.TRUCK)))
    marks = find_lane_marks(frame, road())
    assert 0 < marks[:, ::2].max() < 640
    assert marks[:, 1::2].max() < 600


@pytest.mark.parametrize("shape", [(360, 640), (2, 2)])
def test_a_blank_image_has_none(shape):
    assert find_lane_marks(FRAME, np.zeros(shape, np.uint8)).shape == (0, 4)


def one_parked_car(rng):
    scene = bend_parked(rng)
    return replace(scene, actors=scene.actors[:1])


def test_the_pictures_of_a_bend_spare_the_alert_for_a_car_that_is_parked_on_it():
    drive = drive_through(one_parked_car, 12, "distracted", with_flow=True)
    end_ns = drive.inputs[0].stamp_ns + 2 * 10**9
    start = [s for s in drive.inputs if s.stamp_ns < end_ns and not isinstance(s, GazePoint)]
    assert count(warnings_of(start), "alert") == 1
    assert count(warnings_of(with_lane_marks(replace(drive, inputs=start), 12)), "alert") == 0
