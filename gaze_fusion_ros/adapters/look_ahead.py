"""A video's camera, found from its first seconds before the replay begins."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from gaze_fusion_ros.ego.mounting import Mounting
from gaze_fusion_ros.ego.visual_odometry import VisualOdometry
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.vision.bonnet import BonnetFinder

_PICTURE_EVERY_NS = 90_000_000


def look_ahead(frames: Iterable[Frame]) -> Camera | None:
    """Return the first frame's camera with its pitch, yaw and bonnet, or None without frames.

    The frames need flow and detections, and their images for the bonnet. Three to five seconds
    are enough. Images are not kept.
    """
    kept, thumbnails, due_ns = [], {}, 0
    for frame in frames:
        if frame.image is not None and frame.stamp_ns >= due_ns:
            thumbnails[frame.stamp_ns] = BonnetFinder.thumbnail(frame.image)
            due_ns = frame.stamp_ns + _PICTURE_EVERY_NS
        kept.append(replace(frame, image=None, features=None))
    if not kept:
        return None
    mounting, odometry, bonnet = Mounting(kept[0].camera), VisualOdometry(), BonnetFinder()
    for frame in kept:
        motion = mounting.update(frame, odometry)
        if frame.stamp_ns in thumbnails:
            bonnet.add(thumbnails[frame.stamp_ns], is_driving=bool(motion and motion.travel))
    camera = mounting.best if mounting.is_guessed else mounting.camera
    height, horizon_px = camera.lens.height, camera.pixels(np.array([[1.0, 0, 0]]))[0, 1]
    if math.isnan(horizon_px):
        return camera
    return replace(camera, bonnet_row_px=height * bonnet.share(float(horizon_px) / height))
