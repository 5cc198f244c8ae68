"""The picture to draw on, and where things lie in it."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache

import cv2
import numpy as np

from gaze_fusion_ros.display.canvas import Canvas
from gaze_fusion_ros.display.fusion import Window
from gaze_fusion_ros.geometry.camera import Camera
from gaze_fusion_ros.samples import Frame
from gaze_fusion_ros.support.arrays import Floats, Image

_GRID_PX = 8  # A lens bends so little over this distance that interpolation does not show.

_LEGIBLE_WIDTH_PX = 640
_RESTORED_WIDTH_PX = 1280  # An image that was shrunk for the detector grows back as far as this.
_AMPLE_WIDTH_PX = 1920  # A multiple of this shows no more, and takes far longer to encode.
_SKY, _GROUND, _RING, _HORIZON = (84, 66, 52), (44, 42, 42), (70, 66, 66), (140, 124, 112)
_RINGS_M = (10, 20, 40)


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


def backdrop(frame: Frame) -> tuple[Image, Camera]:
    """Return a picture that may be drawn on, and the camera as it would be at that size."""
    intrinsics, image = frame.camera.lens, frame.image
    width = max(min(intrinsics.width, _RESTORED_WIDTH_PX), _LEGIBLE_WIDTH_PX)
    height = max(round(intrinsics.height * width / intrinsics.width), 1)
    if image is None:
        picture = _plain(frame.camera, width, height).copy()
    elif image.shape[1] < width:
        picture = np.asarray(cv2.resize(image, (width, height)), np.uint8)
    else:
        # OpenCV averages quickly only by a whole factor.
        scale = 1 / max(image.shape[1] // _AMPLE_WIDTH_PX, 1)
        shrunk = cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
        picture = np.asarray(shrunk, np.uint8)
    return picture, _at_size(frame.camera, picture.shape[1], picture.shape[0])


def _at_size(camera: Camera, width: int, height: int) -> Camera:
    return Camera(camera.lens.resized(width, height), camera.base_from_camera)


@lru_cache(maxsize=1)
def _plain(full_camera: Camera, width: int, height: int) -> Image:
    camera = _at_size(full_camera, width, height)
    whole = slice(0, height), slice(0, width)
    is_sky = at_each_pixel(whole, lambda pixels: camera.directions(pixels)[:, 2]) > 0
    canvas = Canvas(np.array([_GROUND, _SKY], np.uint8)[is_sky.astype(np.uint8)])
    azimuths = np.radians(np.arange(361))
    around = np.column_stack([np.cos(azimuths), np.sin(azimuths), np.zeros_like(azimuths)])
    for range_m in _RINGS_M:
        canvas.curve(ground_pixels(camera, around[:, :2] * range_m), _RING, 1, halo=False)
    canvas.curve(camera.pixels(around), _HORIZON, 1.5, halo=False)
    return canvas.picture
