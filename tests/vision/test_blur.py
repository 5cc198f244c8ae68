from dataclasses import replace

import cv2
import numpy as np
import pytest

from benchmarks.fixtures.scene import CAMERA, INTRINSICS, detections
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.display.canvas import backdrop
from gaze_fusion_ros.samples import Frame, Label, SceneView
from gaze_fusion_ros.vision.blur import blur

NOISE = np.random.default_rng(0).integers(0, 255, (INTRINSICS.height, INTRINSICS.width, 3), "u1")
TEXTURE = cv2.normalize(cv2.GaussianBlur(NOISE, (0, 0), 2), None, 0, 255, cv2.NORM_MINMAX)
STEP_PX, FOUND_AT = 8, 12


class Recording(list):
    start_s = 0.0


def passing(number):
    """The camera pans past someone whom the detector finds once, and weakly."""
    box = np.array([300, 300, 340, 400]) + np.array([STEP_PX, 0, STEP_PX, 0]) * number
    found = detections(*[(box, 0.11, Label.PERSON)] * (number == FOUND_AT))
    image = np.roll(TEXTURE, STEP_PX * number, axis=1)
    scene = SceneView(TEXTURE, INTRINSICS, np.eye(3))
    return box, Frame(number * 10**8, CAMERA, found, image, scene, is_searched=number % 3 == 0)


def detail(picture, box):
    left, top, right, bottom = box
    return np.abs(np.diff(picture[top:bottom, left:right].astype(int), axis=1)).mean()


@pytest.mark.parametrize(("source", "first"), [(Recording, 2), (iter, FOUND_AT)])
def test_one_weak_box_is_blurred_for_a_second_each_way_but_live_no_frame_waits(source, first):
    boxes, frames = zip(*map(passing, range(25)), strict=True)
    shown = list(Run(settings_from({"outputs.blur": True})).frames(source(frames)))
    assert not any(result.objects for _, result in shown)
    pictures = [backdrop(frame)[0] for frame, _ in shown]
    is_blurred = [
        detail(picture, box) < 0.5 * detail(frame.image, box)
        for picture, box, frame in zip(pictures, boxes, frames, strict=True)
    ]
    assert np.flatnonzero(is_blurred).tolist() == list(range(first, FOUND_AT + 11))
    assert all((p[:200] == f.image[:200]).all() for p, f in zip(pictures, frames, strict=True))
    assert not any(frame.scene for frame, _ in shown)


@pytest.mark.parametrize("width", [150, 400, 1200])
def test_two_number_plates_cannot_be_told_apart(width):
    def car(text):
        plate = np.full((110, 520, 3), 255, np.uint8)
        cv2.putText(plate, text, (15, 90), cv2.FONT_HERSHEY_SIMPLEX, 3.2, (0, 0, 0), 10)
        rear = cv2.copyMakeBorder(plate, 600, 300, 640, 640, cv2.BORDER_CONSTANT, value=(90,) * 3)
        rear = cv2.resize(rear, (width, width * 5 // 9), interpolation=cv2.INTER_AREA)
        picture = np.zeros((720, 1280, 3), np.uint8)
        picture[: len(rear), :width] = rear
        blur(picture, np.array([[0.0, 0, width, len(rear)]]))
        return picture.astype(int)

    assert np.abs(car("AB 3589") - car("BA 8953")).max() < 20


def test_boxes_beyond_the_picture_and_frames_without_an_image_do_no_harm():
    picture = TEXTURE.copy()
    blur(picture, np.array([[-90.0, -90, -5, -5], [1e5, 0, 2e5, 50]]))
    blur(picture, np.empty((0, 4)))
    assert (picture == TEXTURE).all()
    bare = replace(passing(0)[1], image=None)
    marked = replace(bare, to_blur=np.array([[0.0, 0, 900, 700]]))
    assert (backdrop(marked)[0] == backdrop(bare)[0]).all()
