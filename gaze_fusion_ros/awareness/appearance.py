"""What only the pixels tell: each road user's contrast, and the traffic light's colour."""

from __future__ import annotations

import cv2
import numpy as np

from gaze_fusion_ros.arrays import Floats, Image
from gaze_fusion_ros.geometry.boxes import area
from gaze_fusion_ros.samples import Frame, Label

# Places to sample, in shares of the box: a grid on the road user, and a ring round it.
_STEPS = np.array([-0.2, 0.2, 0.35, 0.5, 0.65, 0.8, 1.2])
_GRID = np.stack(np.meshgrid(_STEPS, _STEPS), axis=-1).reshape(-1, 2)
_IS_RING = (np.abs(_GRID - 0.5) > 0.5).any(axis=1)
_PLACES, _RING = np.concatenate([_GRID[_IS_RING], _GRID[~_IS_RING]]), int(_IS_RING.sum())
# Where medium and high contrast begin, in shares of the range from black to white.
_CONTRASTS = (0.15, 0.3)
# Lit lamps in OpenCV's hue, saturation and value. Signal green is bluish, and amber counts as red.
_GREEN = ((40, 80, 130), (95, 255, 255))
_NOT_GREEN = (((0, 80, 130), (35, 255, 255)), ((160, 80, 130), (180, 255, 255)))
_LEAST_LAMP_SHARE = 0.02


def contrast_levels(frame: Frame, boxes: Floats) -> Floats:
    """Return indicators of low, medium and high contrast. All are 0 where there are no pixels.

    Contrast is the root mean square difference of a road user's colours from its surround's mean.
    """
    levels = np.zeros((len(boxes), 3))
    if frame.image is None:
        return levels
    (rows,) = np.isfinite(boxes[:, 0]).nonzero()
    corners = _in_image(frame, frame.image, boxes[rows])
    places = corners[:, :1] + _PLACES * (corners[:, 1:] - corners[:, :1])
    height, width = frame.image.shape[:2]
    x, y = places[..., 0].clip(0, width - 1), places[..., 1].clip(0, height - 1)
    colours = frame.image[y.astype(int), x.astype(int)] / 255
    differences = colours[:, _RING:] - colours[:, :_RING].mean(axis=1, keepdims=True)
    levels[rows, np.searchsorted(_CONTRASTS, np.sqrt((differences**2).mean(axis=(1, 2))))] = 1
    return levels


def shows_green(frame: Frame) -> bool:
    """Tell whether the largest traffic light is green. As in the paper, unknown counts as red."""
    if frame.image is None:
        return False
    lights = frame.detections.boxes[frame.detections.labels == Label.TRAFFIC_LIGHT]
    if not len(lights):
        return False
    corners = _in_image(frame, frame.image, lights[area(lights).argmax()])
    left, top, right, bottom = corners.round().clip(0).astype(int).ravel().tolist()
    pixels = frame.image[top:bottom, left:right]
    if not pixels.size:
        return False
    hsv = cv2.cvtColor(pixels, cv2.COLOR_BGR2HSV)
    green, *others = (
        cv2.inRange(hsv, np.array(least), np.array(most)).mean() / 255
        for least, most in (_GREEN, *_NOT_GREEN)
    )
    return bool(green > max(sum(others), _LEAST_LAMP_SHARE))


def _in_image(frame: Frame, image: Image, boxes: Floats) -> Floats:
    """Return each box's two corners in the decoded image, which may have been shrunk."""
    corners: Floats = boxes.reshape(-1, 2, 2) * (image.shape[1] / frame.camera.lens.width)
    return corners
