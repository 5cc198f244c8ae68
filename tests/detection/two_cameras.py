"""One check of a GPU back end in a drive, for the real ones and for their stand-ins."""

from functools import cache, partial
from itertools import islice

import cv2
import numpy as np

from benchmarks.fixtures.scene import CAMERA, stamp
from gaze_fusion_ros.adapters.run import Run
from gaze_fusion_ros.adapters.settings_file import settings_from
from gaze_fusion_ros.geometry.boxes import iou
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.samples import CameraImage
from gaze_fusion_ros.simulation.pictures.training import labelled_images

SIZES = {"camera": (960, 540), "camera2": (640, 480)}
SHAPES = 3
"""Of the network's input: a coarse view for each camera, and one band for both."""


def assert_two_cameras_agree_with_the_cpu(backend):
    """Four workers meet images at 30 Hz, for which no network has been loaded."""
    loaded = []
    found = _frames({"device": "gpu", "backend": backend}, loaded.append)
    expected = _frames({"device": "cpu", "precision": "fp32", "search_rate_hz": 30})
    assert sum(note.startswith("detector: ") for note in loaded) == SHAPES
    assert all(frame.is_searched for frame in found)
    overlaps = []
    for ours, theirs in zip(found, expected, strict=True):
        sure = theirs.detections.boxes[theirs.detections.scores > 0.4]
        overlaps.extend(iou(sure, ours.detections.boxes).max(axis=1, initial=0))
    assert len(overlaps) > 10
    assert np.mean(np.array(overlaps) > 0.95) > 0.95


def _frames(detector, report=print):
    values = {
        f"detector.{key}": value
        for key, value in {"model": "demo", "input_side_px": 448, **detector}.items()
    }
    frames = []
    for frame, _ in Run(settings_from(values), 4, report).frames(_images(), took=frames.append):
        frames.append(frame)
    return frames


@cache
def _images():
    images = []
    for number, drawn in enumerate(islice(labelled_images(seed=3), 4)):
        picture = cv2.imdecode(np.frombuffer(drawn.jpeg, np.uint8), cv2.IMREAD_COLOR)
        for source, size in SIZES.items():
            camera = Camera(CAMERA.lens.resized(*size), CAMERA.base_from_camera)
            decode = partial(_resized, picture, size)
            images.append(CameraImage(stamp(number / 30), camera, decode, source=source))
    return images


def _resized(picture, size, _shrink):
    return cv2.resize(picture, size)
