"""A frame and its result as one picture."""

from __future__ import annotations

import numpy as np

from gaze_fusion_ros.arrays import Image
from gaze_fusion_ros.display.backdrop import backdrop
from gaze_fusion_ros.display.canvas import Canvas
from gaze_fusion_ros.display.gaze_marks import draw_gaze
from gaze_fusion_ros.display.gaze_patch import fuse_gaze_patch
from gaze_fusion_ros.display.panels import draw_status, draw_warnings
from gaze_fusion_ros.display.road_users import draw_road_users
from gaze_fusion_ros.results import FrameResult
from gaze_fusion_ros.samples import Frame


def draw_overlay(frame: Frame, result: FrameResult) -> Image:
    """Return a new picture. What comes first here has first claim to room for its labels."""
    picture, camera = backdrop(frame)
    canvas, gaze, lens = Canvas(picture), result.gaze, frame.camera.lens
    zoom = np.array([canvas.width / lens.width, canvas.height / lens.height])
    pixel = (np.array(gaze.pixel) + 0.5) * zoom - 0.5 if gaze and gaze.pixel else None
    if pixel is not None and canvas.shows(pixel):
        fuse_gaze_patch(picture, camera, pixel, frame.scene)
    draw_warnings(canvas, result)
    draw_status(canvas, result)
    draw_road_users(canvas, camera, result, zoom)
    if gaze:
        draw_gaze(canvas, camera, gaze, pixel)
    return canvas.finish()
