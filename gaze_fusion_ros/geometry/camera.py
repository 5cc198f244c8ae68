"""From pixels to directions and back, in the optical frame: x right, y down, z forward."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from gaze_fusion_ros.arrays import Floats
from gaze_fusion_ros.geometry.rigid import Rigid

# OpenCV's default of five iterations leaves an error of many pixels in a wide lens's corners.
_UNTIL_CONVERGED = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-4)


@dataclass(frozen=True, slots=True, eq=False)
class Lens:
    """A camera's intrinsic model, with the names and order of `sensor_msgs/CameraInfo`."""

    width: int
    height: int
    matrix: Floats
    model: Literal["plumb_bob", "rational_polynomial", "equidistant"]
    distortion: Floats

    def rays(self, pixels: Floats) -> Floats:
        """Return the direction (x, y, 1) of each row of pixels."""
        ideal = (pixels - self.matrix[:2, 2]) / self.matrix.diagonal()[:2]
        if len(pixels) and self.model == "equidistant":
            ideal = cv2.fisheye.undistortPoints(ideal[:, None], np.eye(3), self.distortion)[:, 0]
        elif len(pixels) and self.distortion.any():
            ideal = cv2.undistortImagePoints(
                pixels[:, None], self.matrix, self.distortion, None, _UNTIL_CONVERGED
            )[:, 0]
            ideal = (ideal - self.matrix[:2, 2]) / self.matrix.diagonal()[:2]
        return np.column_stack([ideal, np.ones(len(ideal))])

    def pixels(self, points: Floats) -> Floats:
        """Return the pixel of each row of points, or NaN for one that the lens cannot see."""
        depth = np.where(points[:, 2:] > 0, points[:, 2:], np.nan)
        ideal = points[:, :2] / depth
        if len(points) and self.model == "equidistant":
            ideal = cv2.fisheye.distortPoints(ideal[:, None], np.eye(3), self.distortion)[:, 0]
        elif len(points) and self.distortion.any():
            ideal = cv2.projectPoints(
                points / depth, np.zeros(3), np.zeros(3), np.eye(3), self.distortion
            )[0][:, 0]
        return ideal * self.matrix.diagonal()[:2] + self.matrix[:2, 2]


@dataclass(frozen=True, slots=True, eq=False)
class Camera:
    """A lens and its place on the vehicle."""

    lens: Lens
    base_from_camera: Rigid
