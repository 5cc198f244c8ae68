"""Where things lie in a picture."""

from __future__ import annotations

import math
from collections.abc import Callable

import cv2
import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.display.fusion import Window
from gaze_fusion_ros.geometry.camera import Camera

_GRID_PX = 8  # A lens bends so little over this distance that interpolation does not show.


def ground_pixels(camera: Camera, positions_m: Floats) -> Floats:
    """Return the pixel of each place on the ground, or NaN."""
    points = np.column_stack([positions_m, np.zeros(len(positions_m))])
    return camera.pixels(points - camera.base_from_camera.translation)


def at_each_pixel(window: Window, function: Callable[[Floats], Floats]) -> Floats:
    """Return a smooth function of rows of pixels for the whole window, from a coarse grid."""
    height, width = (span.stop - span.start for span in window)
    rows, columns = (
        span.start - 0.5 + _GRID_PX * (np.arange(math.ceil(size / _GRID_PX) + 2) - 0.5)
        for span, size in zip(window, (height, width), strict=True)
    )
    values = function(np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2))
    coarse = values.astype(np.float32).reshape(len(rows), len(columns), -1)
    fine = np.asarray(cv2.resize(coarse, None, fx=_GRID_PX, fy=_GRID_PX), np.float32)
    return fine[_GRID_PX : _GRID_PX + height, _GRID_PX : _GRID_PX + width]
