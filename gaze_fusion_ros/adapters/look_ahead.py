"""A video's camera, found from its first seconds before the replay begins."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import chain

import cv2
import numpy as np

from gaze_fusion_ros.ego.epipolar import YAW
from gaze_fusion_ros.ego.mounting import Mounting
from gaze_fusion_ros.ego.visual_odometry import CameraMotion, VisualOdometry
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.support.arrays import Image
from gaze_fusion_ros.vision.bonnet import bonnet_share
from gaze_fusion_ros.vision.vanishing_point import vanishing_point

_PICTURE_SIZE, _PICTURE_EVERY_NS = (480, 270), 90_000_000
_STRAIGHT_RPS = 0.04
# The vanishing point's standard deviation, times the share of the edges that agree on it. A vehicle
# is off the direction of its lane by the second.
_VANISHING_SIGMA_RAD, _LANE_SIGMA_RAD = math.radians(0.12), math.radians(0.5)


def look_ahead(frames: Iterable[Frame]) -> Camera | None:
    """Return the first frame's camera with its angles and its bonnet, or None without frames.

    The frames need flow and detections, and their images for the bonnet and the lane marks.
    Three to five seconds are enough. A measured camera keeps its angles.
    """
    frames = iter(frames)
    if (first := next(frames, None)) is None:
        return None
    declared = first.camera
    mounting, odometry = Mounting(declared), VisualOdometry()
    motions, pictures, due_ns = [], {}, 0
    # Each frame is used as it comes, while the workers are busy with the next ones.
    for frame in chain([first], frames):
        if frame.image is not None and frame.stamp_ns >= due_ns:
            pictures[frame.stamp_ns] = _picture(frame.image)
            due_ns = frame.stamp_ns + _PICTURE_EVERY_NS
        if motion := mounting.update(frame, odometry):
            motions.append(motion)
    to_picture = np.divide(_PICTURE_SIZE, (declared.lens.width, declared.lens.height))
    driving = {each.stamp_ns: each for each in motions if each.travel and each.stamp_ns in pictures}
    ahead_px = mounting.best.pixels(np.array([[1.0, 0, 0]]))[0] * to_picture
    if math.isnan(ahead_px[1]):
        return declared
    moving, height = [pictures[stamp_ns] for stamp_ns in driving], _PICTURE_SIZE[1]
    bonnet = bonnet_share(list(pictures.values()), moving, ahead_px[1] / height)
    camera = declared
    if mounting.is_guessed:
        straight = [pictures[ns] for ns, motion in driving.items() if _is_straight(motion)]
        if point := vanishing_point(straight, ahead_px, bonnet * height):
            sigma_rad = math.hypot(_VANISHING_SIGMA_RAD / point.share, _LANE_SIGMA_RAD)
            mounting.take_vanishing_point(point.pixel / to_picture, sigma_rad)
        camera = mounting.best
    return replace(camera, bonnet_row_px=min(bonnet * camera.lens.height, camera.bonnet_row_px))


def _picture(image: Image) -> Image:
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if image.ndim == 3 else image
    return np.asarray(cv2.resize(grey, _PICTURE_SIZE, interpolation=cv2.INTER_AREA), np.uint8)


def _is_straight(motion: CameraMotion) -> bool:
    return bool(abs(motion.rotation_rad[YAW]) < _STRAIGHT_RPS * motion.dt_s)
